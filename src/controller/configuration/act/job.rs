//! The Job for one run. The Job names the objects to read, and holds no input itself.

use std::collections::BTreeMap;

use clap::ValueEnum;
use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, EnvVarSource, KeyToPath, LimitRange,
    ObjectFieldSelector, PodSecurityContext, PodSpec, PodTemplateSpec, SeccompProfile, SecretVolumeSource,
    SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::api::ObjectMeta;

use crate::api::RunnerSpec;
use crate::api::names::{ObjectName, RUN_LABEL, RUNNER_CONTAINER, RunnerKind};
use crate::controller::settings::Settings;
use crate::model::run::engines::Offer;

const PROGRAM: &str = "/usr/local/bin/terraform-controller";
/// Where the program is put in a user's own image.
const COPIED_PROGRAM: &str = "/tmp/terraform-controller";
const TOKEN_DIRECTORY: &str = "/var/run/secrets/terraform-controller";
const USERS: &str = "/etc/passwd";
const USER: i64 = 65532;
/// The time that the runner needs to store the state, after the engine has used up its grace period.
const SAVING_SECONDS: u64 = 60;
const DISK: &str = "ephemeral-storage";
/// Enough for the largest providers. Some clusters, such as GKE Autopilot, give a pod only what it requests.
const DISK_REQUEST: &str = "2Gi";

/// Sidecars and autoscalers are asked to leave the pod alone. The user's own values win.
pub(super) const LABELS: [(&str, &str); 1] = [("sidecar.istio.io/inject", "false")];
pub(super) const ANNOTATIONS: [(&str, &str); 4] = [
    ("sidecar.istio.io/inject", "false"),
    ("linkerd.io/inject", "disabled"),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
];
const DEFAULT_CONTAINER: (&str, &str) = ("kubectl.kubernetes.io/default-container", RUNNER_CONTAINER);

pub fn build(
    owner: &ObjectName,
    name: &ObjectName,
    kind: RunnerKind,
    pod: &RunnerSpec,
    engine: Option<&Offer>,
    settings: &Settings,
) -> Job {
    let mut ours = owner.mark(name);
    ours.labels.get_or_insert_default().insert(RUN_LABEL.into(), name.name.clone());
    let template = PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: layered(&LABELS, &pod.labels, &ours.labels),
            annotations: layered(
                &[&ANNOTATIONS[..], &[DEFAULT_CONTAINER]].concat(),
                &pod.annotations,
                &ours.annotations,
            ),
            ..ObjectMeta::default()
        }),
        spec: Some(pod_spec(owner, name, kind, pod, engine, settings)),
    };
    let spec = JobSpec {
        // The controller does the retries, so that each retry is counted and makes a new plan.
        backoff_limit: Some(0),
        ttl_seconds_after_finished: settings.job_ttl.as_secs().try_into().ok(),
        template,
        ..JobSpec::default()
    };
    Job { metadata: ours, spec: Some(spec), status: None }
}

/// Adds the default request for disk, unless the pod or a LimitRange of its namespace has a value for
/// disk. A request above such a limit would get every pod refused.
pub fn with_disk_request(mut pod: RunnerSpec, limit_ranges: &[LimitRange]) -> RunnerSpec {
    let resources = pod.resources.get_or_insert_default();
    let limits = limit_ranges.iter().flat_map(|range| &range.spec).flat_map(|spec| &spec.limits);
    let of_the_namespace =
        limits.flat_map(|limit| [&limit.default, &limit.default_request, &limit.max, &limit.min]);
    let quantity_maps = of_the_namespace.chain([&resources.requests, &resources.limits]);
    if quantity_maps.flatten().all(|quantities| !quantities.contains_key(DISK)) {
        resources.requests.get_or_insert_default().insert(DISK.into(), Quantity(DISK_REQUEST.into()));
    }
    pod
}

type Map = Option<BTreeMap<String, String>>;

pub(super) fn layered(defaults: &[(&str, &str)], users: &Map, ours: &Map) -> Map {
    let defaults = defaults.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    Some(defaults.chain([users, ours].into_iter().flatten().flat_map(Clone::clone)).collect())
}

fn pod_spec(
    owner: &ObjectName,
    job: &ObjectName,
    kind: RunnerKind,
    pod: &RunnerSpec,
    engine: Option<&Offer>,
    settings: &Settings,
) -> PodSpec {
    let account = owner.runner(kind, &job.namespace).name;
    let program = if pod.image.is_some() { COPIED_PROGRAM } else { PROGRAM };
    let mut command = words(&[
        program,
        "run",
        "--configuration",
        &owner.to_string(),
        "--home",
        &settings.own_namespace,
        "--run",
        &job.name,
    ]);
    command.extend((kind == RunnerKind::PullRequest).then(|| "--kind=pull-request".into()));
    let mut volumes = vec![scratch("scratch")];
    let mut mounts = vec![mount("scratch", "/tmp")];
    if pod.service_account_name.is_some() {
        command.push(format!("--token-file={TOKEN_DIRECTORY}/token"));
        volumes.push(token_volume(&account));
        mounts.push(mount("runner-token", TOKEN_DIRECTORY));
    }
    command.extend(settings.ca_bundle_config_map.iter().map(|name| format!("--ca-bundle-config-map={name}")));
    let security_context = security_context(settings);
    let needs_program = pod.image.is_some() || engine.is_some();
    let needs_copies = needs_program || security_context.run_as_user != Some(USER);
    if needs_copies {
        // ssh refuses to run as a user that the image does not know. The runner adds itself to this copy of
        // /etc/passwd.
        let users =
            VolumeMount { sub_path: Some("passwd".into()), read_only: Some(true), ..mount("scratch", USERS) };
        mounts.push(users);
    }
    volumes.extend(settings.runner.volumes.clone());
    mounts.extend(settings.runner.volume_mounts.clone());

    let own_namespace = EnvVar { name: "HOME".into(), value: Some("/tmp".into()), value_from: None };
    let env = vec![field("POD_NAME", "metadata.name"), field("NODE_NAME", "spec.nodeName"), own_namespace];
    let runner = Container {
        image: Some(pod.image.clone().unwrap_or_else(|| settings.image.clone())),
        env: Some([env, settings.runner.env.clone()].concat()),
        volume_mounts: Some(mounts),
        ..container(RUNNER_CONTAINER, command, pod, settings)
    };
    let copy = words(if needs_program { &["cp", PROGRAM, USERS, "/tmp"] } else { &["cp", USERS, "/tmp"] });
    let engine_copier = engine.map(|offer| {
        let name =
            offer.engine.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let copier = container("copy-engine", words(&[COPIED_PROGRAM, "copy-engine", &name]), pod, settings);
        Container { image: offer.image().map(Into::into), ..copier }
    });
    let copiers = [container("copy-runner", copy, pod, settings)].into_iter().chain(engine_copier);
    PodSpec {
        containers: vec![runner],
        init_containers: needs_copies.then(|| copiers.collect()),
        volumes: Some(volumes),
        restart_policy: Some("Never".into()),
        termination_grace_period_seconds: (settings.grace_period.as_secs() + SAVING_SECONDS).try_into().ok(),
        service_account_name: Some(pod.service_account_name.clone().unwrap_or(account)),
        automount_service_account_token: Some(true),
        enable_service_links: Some(false),
        security_context: Some(security_context),
        node_selector: pod.node_selector.clone(),
        tolerations: pod.tolerations.clone(),
        affinity: pod.affinity.clone(),
        priority_class_name: pod.priority_class_name.clone(),
        image_pull_secrets: pod.image_pull_secrets.clone(),
        ..PodSpec::default()
    }
}

/// The chart chooses the ids, or leaves them to the cluster. The rest is fixed.
pub(super) fn security_context(settings: &Settings) -> PodSecurityContext {
    let usual =
        || PodSecurityContext { run_as_user: Some(USER), run_as_group: Some(USER), ..Default::default() };
    let chosen = settings.runner.security_context.clone().unwrap_or_else(usual);
    let seccomp = || SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None };
    PodSecurityContext { run_as_non_root: Some(true), seccomp_profile: Some(seccomp()), ..chosen }
}

pub(super) fn container(
    name: &str,
    command: Vec<String>,
    pod: &RunnerSpec,
    settings: &Settings,
) -> Container {
    Container {
        name: name.into(),
        image: Some(settings.image.clone()),
        image_pull_policy: Some(settings.image_pull_policy.clone()),
        command: Some(command),
        resources: pod.resources.clone(),
        volume_mounts: Some(vec![mount("scratch", "/tmp")]),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            ..SecurityContext::default()
        }),
        ..Container::default()
    }
}

/// Naming the key keeps the pod from starting until Kubernetes has put the token into the Secret.
fn token_volume(secret: &str) -> Volume {
    let items = Some(vec![KeyToPath { key: "token".into(), path: "token".into(), ..KeyToPath::default() }]);
    let source =
        SecretVolumeSource { secret_name: Some(secret.into()), items, ..SecretVolumeSource::default() };
    Volume { name: "runner-token".into(), secret: Some(source), ..Volume::default() }
}

pub(super) fn scratch(name: &str) -> Volume {
    Volume { name: name.into(), empty_dir: Some(EmptyDirVolumeSource::default()), ..Volume::default() }
}

pub(super) fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..VolumeMount::default() }
}

fn field(name: &str, path: &str) -> EnvVar {
    let field_ref = Some(ObjectFieldSelector { field_path: path.into(), api_version: None });
    EnvVar {
        name: name.into(),
        value: None,
        value_from: Some(EnvVarSource { field_ref, ..EnvVarSource::default() }),
    }
}

pub(super) fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| (*word).to_owned()).collect()
}
