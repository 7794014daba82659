//! The Jobs of outside checks. These Jobs get no token, and run in the controller's namespace, where no tenant
//! can reach them and no tenant's identity exists.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    ConfigMapVolumeSource, Container, EnvVar, KeyToPath, Pod, PodSpec, PodTemplateSpec, Secret,
    SecretVolumeSource, Volume,
};
use kube::api::{DeleteParams, ListParams, LogParams, ObjectMeta};

use super::Actor;
use super::job::{container, layered, mount, scratch, security_context, words};
use crate::api::names::{CHECK_CONTAINER, CHECK_LABEL, ID_LABEL, ObjectName};
use crate::api::{OutsideCheck, RunnerSpec};
use crate::controller::configuration::decide::CheckEffect;
use crate::controller::settings::Settings;
use crate::model::policy::checks::{CheckResult, Expected};
use crate::store::{Error, Result, checks, objects};

/// Kubernetes ends a check this long after its timeout, which gives the controller time to read the log.
const DEADLINE_MARGIN_SECONDS: u64 = 60;
const MAX_LOG_LINES: i64 = 1000;
const MAX_LOG_BYTES: i64 = 1024 * 1024;

impl Actor<'_> {
    pub(super) async fn perform_on_checks(&self, effect: &CheckEffect) -> Result<()> {
        match effect {
            CheckEffect::CreateCheckJob { job, run, check } => self.create_check_job(job, run, check).await,
            CheckEffect::ReportChecks { run, reports } => self.report_checks(run, reports).await,
            CheckEffect::RemoveChecks => self.remove_checks().await,
        }
    }
    async fn create_check_job(&self, name: &ObjectName, run: &str, check: &OutsideCheck) -> Result<()> {
        objects::create(self.client, &job(self.name, name, run, check, self.settings)).await.map(drop)
    }

    /// Each report comes with the pod whose log is its output.
    async fn report_checks(&self, run: &str, reports: &[(CheckResult, Option<ObjectName>)]) -> Result<()> {
        let room = checks::MAX_OUTPUT / reports.len().max(1);
        let mut whole = Vec::new();
        for (report, pod) in reports {
            let log = match pod {
                Some(pod) => self.log_of(pod).await?,
                None => String::new(),
            };
            // In JSON, an escaped control character would take six times the space.
            let log = crate::text::escape_controls(&anstream::adapter::strip_str(&log).to_string());
            let output = log[log.ceil_char_boundary(log.len().saturating_sub(room))..].to_owned();
            whole.push(CheckResult { output, ..report.clone() });
        }
        checks::write_reports(self.client, &self.name.checks(&self.settings.own_namespace), run, &whole).await
    }

    async fn log_of(&self, pod: &ObjectName) -> Result<String> {
        let params = LogParams {
            container: Some(CHECK_CONTAINER.into()),
            tail_lines: Some(MAX_LOG_LINES),
            limit_bytes: Some(MAX_LOG_BYTES),
            ..LogParams::default()
        };
        let api = objects::api::<Pod>(self.client, &pod.namespace);
        let mut bytes = Vec::new();
        match api.log_stream(&pod.name, &params).await.map_err(Error::from) {
            Ok(mut stream) => drop(futures::AsyncReadExt::read_to_end(&mut stream, &mut bytes).await),
            Err(error) if error.is_transient() => return Err(error),
            // The container never started, or its Node does not answer. The result is valid without the log.
            Err(_) => {}
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    async fn remove_checks(&self) -> Result<()> {
        let home = &self.settings.own_namespace;
        let ours = ListParams::default().labels(&format!("{ID_LABEL}={},{CHECK_LABEL}", self.name.id()));
        objects::api::<Job>(self.client, home).delete_collection(&DeleteParams::background(), &ours).await?;
        objects::remove::<Secret>(self.client, &self.name.checks(home)).await
    }
}

fn job(owner: &ObjectName, name: &ObjectName, run: &str, check: &OutsideCheck, settings: &Settings) -> Job {
    let mut metadata = owner.mark(name);
    metadata.labels.get_or_insert_default().insert(CHECK_LABEL.into(), name.name.clone());
    let none = None::<BTreeMap<_, _>>;
    let template = PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: layered(&super::job::LABELS, &none, &metadata.labels),
            annotations: layered(&super::job::ANNOTATIONS, &none, &metadata.annotations),
            ..ObjectMeta::default()
        }),
        spec: Some(pod_spec(&owner.checks(&name.namespace), run, check, settings)),
    };
    let spec = JobSpec {
        backoff_limit: Some(0),
        active_deadline_seconds: (Expected::of(check).timeout.as_secs() + DEADLINE_MARGIN_SECONDS)
            .try_into()
            .ok(),
        template,
        ..JobSpec::default()
    };
    Job { metadata, spec: Some(spec), status: None }
}

/// Takes scheduling and image pull settings from the chart's defaults for runs, but nothing that could be an
/// identity.
fn pod_spec(secret: &ObjectName, run: &str, check: &OutsideCheck, settings: &Settings) -> PodSpec {
    let defaults = &settings.runner.pod;
    let pod = RunnerSpec {
        resources: check.resources.clone().or(defaults.resources.clone()),
        ..RunnerSpec::default()
    };
    let items = Some(vec![KeyToPath {
        key: checks::plan_key(run),
        path: "plan.json.gz".into(),
        ..KeyToPath::default()
    }]);
    let packed =
        SecretVolumeSource { secret_name: Some(secret.name.clone()), items, ..SecretVolumeSource::default() };
    let mut volumes = vec![
        scratch("scratch"),
        scratch("plan"),
        Volume { name: "packed".into(), secret: Some(packed), ..Volume::default() },
    ];
    let mut mounts = vec![mount("scratch", "/tmp"), mount("plan", "/plan")];
    if let Some(files) = &check.config_map_ref {
        let source = ConfigMapVolumeSource { name: files.name.clone(), ..ConfigMapVolumeSource::default() };
        volumes.push(Volume { name: "config".into(), config_map: Some(source), ..Volume::default() });
        mounts.push(mount("config", "/config"));
    }
    let unpack = words(&["sh", "-c", "gzip -dc /packed/plan.json.gz >/plan/plan.json"]);
    let unpacker = Container {
        volume_mounts: Some(vec![mount("packed", "/packed"), mount("plan", "/plan")]),
        ..container("unpack-plan", unpack, &pod, settings)
    };
    let home = EnvVar { name: "HOME".into(), value: Some("/tmp".into()), value_from: None };
    let checker = Container {
        image: Some(check.image.clone()),
        image_pull_policy: None,
        command: check.command.clone(),
        args: check.args.clone(),
        env: Some([home].into_iter().chain(check.env.clone()).collect()),
        volume_mounts: Some(mounts),
        termination_message_policy: None,
        ..container(CHECK_CONTAINER, Vec::new(), &pod, settings)
    };
    PodSpec {
        init_containers: Some(vec![unpacker]),
        containers: vec![checker],
        volumes: Some(volumes),
        restart_policy: Some("Never".into()),
        termination_grace_period_seconds: Some(1),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        security_context: Some(security_context(settings)),
        node_selector: defaults.node_selector.clone(),
        tolerations: defaults.tolerations.clone(),
        image_pull_secrets: defaults.image_pull_secrets.clone(),
        ..PodSpec::default()
    }
}
