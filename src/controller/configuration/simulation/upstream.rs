//! What kubevela/terraform-controller leaves in the model.

use jiff::Timestamp;

use super::world::{World, state};
use crate::api::names::{FINALIZER, ObjectName};
use crate::controller::configuration::observed::Connection;
use crate::model::ledger::{UpstreamNames, UpstreamServiceAccount};
use crate::model::module::backend::Backend;
use crate::model::state::tfstate::Version;
use crate::upstream::{Leftovers, Rendered, UpstreamJob, UpstreamPod};

const VALUE: &str = "0@0";

impl World {
    /// Sets up the model as if kubevela/terraform-controller had applied the Configuration with the value 0.
    pub fn inherit(&mut self, has_state: bool, is_job_running: bool) {
        self.configuration.as_mut().unwrap().metadata.finalizers = Some(vec![FINALIZER.into()]);
        self.cloud.push(VALUE.into());
        if has_state {
            let version = Version { lineage: "inherited".into(), serial: 3 };
            self.states.insert(self.name.id(), state(&version, Some(VALUE)));
            self.is_state_unmarked = true;
        }
        let data = [("v".into(), VALUE.into())].into();
        self.connection = Some(Connection {
            is_ours: false,
            is_claimable: true,
            content: crate::model::spec::connection::Content { data, ..Default::default() },
        });

        let at = Timestamp::UNIX_EPOCH;
        let block = format!(
            "backend \"kubernetes\" {{\nsecret_suffix = {:?}\nnamespace = \"home\"\n}}",
            self.name.id()
        );
        let job = UpstreamJob {
            name: self.name.beside("c-apply"),
            created_at: at,
            has_succeeded: !is_job_running,
            is_over: !is_job_running,
            env: ["TF_VAR_v".into()].into(),
        };
        let pod = UpstreamPod {
            name: self.name.beside("c-apply-pod"),
            job: "c-apply".into(),
            has_ended: !is_job_running,
            has_run: true,
            idle_until: Some(at + std::time::Duration::from_secs(60)),
        };
        let account = Some(UpstreamServiceAccount {
            name: ObjectName::new("n", "executor"),
            is_annotated: is_job_running,
        });
        self.upstream = Some(Leftovers {
            names: UpstreamNames { prefixes: vec![self.name.clone()], account },
            jobs: vec![job],
            pods: vec![pod],
            module: Some(Rendered {
                hcl: "#".into(),
                backend: Backend::parse(&block).unwrap(),
                changed_at: at,
            }),
            variables: Some(([("TF_VAR_v".into(), "0".into())].into(), at)),
            rivals: Vec::new(),
        });
    }

    /// The Job of kubevela/terraform-controller, unless deleted, fails permanently.
    pub fn end_upstream_job(&mut self) {
        if let Some(upstream) = &mut self.upstream {
            upstream.jobs.iter_mut().for_each(|job| job.is_over = true);
            upstream.pods.iter_mut().for_each(|pod| pod.has_ended = true);
        }
    }
}
