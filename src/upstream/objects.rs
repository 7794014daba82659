//! The relevant facts from the objects of kubevela/terraform-controller.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, ContainerStatus, Pod};
use kube::ResourceExt;

use super::names::CONTAINER;
use crate::api::names::ObjectName;
use crate::model::module::backend::Backend;
use crate::model::state::Location;

/// The ConfigMap: an inline module with a backend block appended, or that block alone.
#[derive(Clone, Debug)]
pub struct Rendered {
    pub hcl: String,
    pub backend: Backend,
    pub changed_at: Timestamp,
}

impl Rendered {
    pub fn of(config_map: &ConfigMap) -> Option<Self> {
        let data = config_map.data.as_ref().filter(|data| data.contains_key("kubeconfig"))?;
        let text = data.get("main.tf").or(data.get("terraform-backend.tf"))?;
        let (start, _) = text.rmatch_indices("terraform").find(|(at, word)| {
            text[at + word.len()..].trim_start().starts_with('{')
                && text[..*at].ends_with(char::is_whitespace) | (*at == 0)
        })?;
        let writes = config_map.managed_fields().iter().filter_map(|entry| entry.time.clone());
        Some(Self {
            hcl: text[..start].to_owned(),
            backend: Backend::parse(&text[start..]).ok()?,
            changed_at: writes.chain(config_map.creation_timestamp()).max()?.0,
        })
    }

    /// `None` if the state is not in a Secret. The engine takes an empty namespace for `default`.
    pub fn location(&self) -> Option<Location> {
        if self.backend.type_ != "kubernetes" {
            return None;
        }
        let suffix = self.backend.text("secret_suffix")?;
        let namespace =
            self.backend.text("namespace").filter(|namespace| !namespace.is_empty()).unwrap_or("default");
        Some(Location { namespace: namespace.into(), suffix: suffix.into() })
            .filter(|location| location.piece(0).is_valid())
    }
}

#[derive(Clone, Debug)]
pub struct UpstreamJob {
    pub name: ObjectName,
    pub created_at: Timestamp,
    pub has_succeeded: bool,
    /// The Job will create no further pod.
    pub is_over: bool,
    /// The names in the engine's environment.
    pub env: BTreeSet<String>,
}

impl UpstreamJob {
    /// `None` for a Job that merely has the same name.
    pub fn of(job: &Job) -> Option<Self> {
        let engine = job
            .spec
            .as_ref()?
            .template
            .spec
            .as_ref()?
            .containers
            .iter()
            .find(|container| container.name == CONTAINER)?;
        let status = job.status.clone().unwrap_or_default();
        let has_succeeded = status.succeeded.unwrap_or_default() > 0;
        let has_failed = status
            .conditions
            .iter()
            .flatten()
            .any(|condition| condition.type_ == "Failed" && condition.status == "True");
        Some(Self {
            name: ObjectName::of(&job.metadata),
            created_at: job.creation_timestamp()?.0,
            has_succeeded,
            is_over: has_succeeded || has_failed || job.metadata.deletion_timestamp.is_some(),
            env: engine.env.iter().flatten().map(|variable| variable.name.clone()).collect(),
        })
    }
}

#[derive(Clone, Debug)]
pub struct UpstreamPod {
    pub name: ObjectName,
    pub job: String,
    pub has_ended: bool,
    /// The engine has begun to apply or destroy at least once.
    pub has_run: bool,
    /// No engine runs in the pod before this time.
    pub idle_until: Option<Timestamp>,
}

impl UpstreamPod {
    pub fn of(pod: &Pod) -> Option<Self> {
        pod.spec.as_ref()?.containers.iter().find(|container| container.name == CONTAINER)?;
        let status = pod.status.clone().unwrap_or_default();
        let engine = status.container_statuses.iter().flatten().find(|container| container.name == CONTAINER);
        let end = |container: &ContainerStatus| {
            container.state.as_ref()?.terminated.as_ref().map(|end| end.exit_code)
        };
        let has_run = engine.is_some_and(|container| {
            container.restart_count > 0
                || container
                    .state
                    .as_ref()
                    .is_some_and(|state| state.running.is_some() || state.terminated.is_some())
        });
        let mut containers = status.init_container_statuses.iter().flatten().chain(engine);
        let is_unscheduled = status
            .conditions
            .iter()
            .flatten()
            .any(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
        Some(Self {
            name: ObjectName::of(&pod.metadata),
            job: pod.labels().get("job-name").cloned().unwrap_or_default(),
            // A sidecar may keep the pod running after its engine has succeeded.
            has_ended: matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
                || engine.and_then(end) == Some(0),
            has_run,
            idle_until: containers.find_map(idle_until).or(is_unscheduled.then_some(Timestamp::MAX)),
        })
    }
}

fn idle_until(container: &ContainerStatus) -> Option<Timestamp> {
    match container.state.as_ref()?.waiting.as_ref()?.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => None,
        // The kubelet waits 10 seconds, doubling up to 300. Counting on half of that leaves a margin.
        "CrashLoopBackOff" => {
            let doublings = container.restart_count.clamp(1, 6) - 1;
            let ended = container.last_state.as_ref()?.terminated.as_ref()?.finished_at.as_ref()?.0;
            ended.checked_add(Duration::from_secs((5 << doublings).min(150))).ok()
        }
        _ => Some(Timestamp::MAX),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_appended_backend_is_told_from_a_module_that_mentions_one() {
        let hcl = "terraform { required_version = \">= 1\" }\n# terraform {\nbroken {";
        let block = "\nterraform {\n backend \"kubernetes\" {\n secret_suffix = \"terraform\"\n namespace = \"\"\n }\n}\n";
        let data = json!({"main.tf": format!("{hcl}\n{block}"), "kubeconfig": ""});
        let config_map = json!({"metadata": {"creationTimestamp": "2025-01-01T00:00:00Z"}, "data": data});
        let rendered = Rendered::of(&serde_json::from_value(config_map).unwrap()).unwrap();
        assert_eq!(rendered.hcl.trim_end(), hcl);
        assert_eq!(rendered.location().unwrap().to_string(), "default/tfstate-default-terraform");
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn any_module_is_told_from_the_backend_after_it(start in crate::testing::awkward_text(), end in crate::testing::awkward_text()) {
            let hcl = format!("{start}terraform {{{end}");
            let text = format!("{hcl}\nterraform {{\nbackend \"kubernetes\" {{\nsecret_suffix = \"a\"\n}}\n}}\n");
            let object = serde_json::json!({"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z"}, "data": {"main.tf": text, "kubeconfig": ""}});
            let rendered = Rendered::of(&serde_json::from_value(object).unwrap()).unwrap();
            assert_eq!((rendered.location().unwrap().suffix, rendered.hcl), ("a".into(), hcl + "\n"));
        }
    }
}
