//! How the controller is set up: its flags.

use std::net::{AddrParseError, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use clap::ArgAction;
use k8s_openapi::api::core::v1::{EnvVar, PodSecurityContext, Volume, VolumeMount};
use serde::Deserialize;

use crate::api::names::ObjectName;
use crate::api::{ApprovalPolicy, DriftPolicy, Engine, RunnerSpec, UnrecordedPolicy, duration};
use crate::model::module::backend::Backend;
use crate::model::run::engines::Offer;
use crate::model::run::inputs::ProviderCache;
use crate::model::run::releases::Releases;
use crate::model::run::tool::Tool;
use crate::server::address;
use crate::upstream::Flags;

#[derive(clap::Args, Clone, Debug)]
#[group(skip)]
pub struct Settings {
    /// The controller's own namespace, where it keeps ledgers, inputs, records and history
    #[arg(long = "home", env = "POD_NAMESPACE")]
    pub own_namespace: String,
    /// The image that holds this program and both engines
    #[arg(long, env = "RUNNER_IMAGE")]
    pub image: String,
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: String,
    /// The engine of Configurations that name none
    #[arg(long, default_value = "terraform")]
    pub engine: Engine,
    /// Where new states are stored [default: the controller's namespace]
    #[arg(long, env = "TERRAFORM_BACKEND_NAMESPACE")]
    pub backend_namespace: Option<String>,
    /// A backend block for Configurations that name no backend, with ${namespace} and ${name}, or ${id}
    #[arg(long, env = "DEFAULT_BACKEND", hide_env_values = true, default_value = "")]
    pub default_backend: String,
    /// Serve only the Configurations and Providers of this namespace [default: all]
    #[arg(long)]
    pub namespace: Option<String>,
    /// Where Jobs run [default: each Configuration's namespace]
    #[arg(long)]
    pub controller_namespace: Option<String>,
    /// Defaults for runner pods, as JSON: the fields of spec.runner, and env, volumes, volumeMounts and securityContext
    #[arg(long, env = "RUNNER_DEFAULTS", default_value = "{}", value_parser = runner_defaults)]
    pub runner: Box<RunnerDefaults>,
    /// A ConfigMap in the controller's namespace, with certificates that runs trust besides the image's
    #[arg(long)]
    pub ca_bundle_config_map: Option<String>,
    /// How long a run may take before it is stopped gracefully
    #[arg(long, default_value = "3h", value_parser = duration::timeout)]
    pub timeout: Duration,
    /// The most that a Configuration's own timeout can allow
    #[arg(long, default_value = "12h", value_parser = duration::timeout)]
    pub max_timeout: Duration,
    /// How long a stopped run may take to save its state
    #[arg(long, default_value = "30m", value_parser = duration::timeout)]
    pub grace_period: Duration,
    /// How long a pod may take to start before the attempt counts as failed
    #[arg(long, default_value = "10m", value_parser = duration::timeout)]
    pub start_timeout: Duration,
    /// The delay after a first failure; it doubles with each further one
    #[arg(long, default_value = "10s", value_parser = duration::timeout)]
    pub retry_initial: Duration,
    /// The longest delay between attempts
    #[arg(long, default_value = "15m", value_parser = duration::timeout)]
    pub retry_max: Duration,
    /// How many runs may go at once
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_runs: u16,
    /// How many of them may be for one namespace
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    pub max_runs_per_namespace: u16,
    /// For Configurations that set no requireApproval
    #[arg(long, default_value = "Never")]
    pub require_approval: ApprovalPolicy,
    /// A floor that no Configuration can lower
    #[arg(long, default_value = "Never")]
    pub minimum_approval: ApprovalPolicy,
    /// For Configurations that set no checkInterval; 0s is never
    #[arg(long, default_value = "0s", value_parser = duration::interval)]
    pub check_interval: Duration,
    /// For Configurations that set no drift
    #[arg(long, default_value = "Report")]
    pub drift: DriftPolicy,
    /// For Configurations that set no onUnrecordedResources
    #[arg(long, default_value = "Wait")]
    pub on_unrecorded_resources: UnrecordedPolicy,
    /// How long finished Jobs are kept
    #[arg(long, default_value = "1h", value_parser = duration::timeout)]
    pub job_ttl: Duration,
    /// How many copies of each state are kept
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    pub history_limit: u8,
    /// How much the states of one namespace may take in Secrets, with their copies
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u64).range(1..))]
    pub state_mib_per_namespace: u64,
    /// How many past runs of each Configuration are kept, with their plans and logs
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=100))]
    pub run_history_limit: u8,

    /// Keep a Role in each namespace that can read its Configurations' plans and logs
    #[arg(long, default_value_t = false, action = ArgAction::Set)]
    pub reviewer_roles: bool,

    /// The hosts that Notifiers may post to: each a name, or *.domain, with :port unless that is the scheme's own
    #[arg(long, value_delimiter = ',')]
    pub notification_hosts: Vec<String>,

    /// The address of the console, which notifications and comments then link to
    #[arg(long)]
    pub console_url: Option<String>,

    /// The hosts whose repositories may be polled, in the same form
    #[arg(long, value_delimiter = ',')]
    pub git_hosts: Vec<String>,
    /// The hosts that serve Flux's artifacts, in the same form; with none, Flux is not used
    #[arg(long, value_delimiter = ',')]
    pub flux_hosts: Vec<String>,
    /// The proxy for notifications and polls that go by https
    #[arg(long, env = "OUTBOUND_PROXY", hide_env_values = true)]
    pub proxy: Option<String>,
    /// The hosts that are reached without it
    #[arg(long, env = "OUTBOUND_NO_PROXY", default_value = "")]
    pub no_proxy: String,
    /// What forges sign their news of a push with; with none, no such news is received
    #[arg(long, env = "WEBHOOK_TOKEN", hide_env_values = true)]
    pub webhook_token: Option<String>,
    /// The address for that news
    #[arg(long, default_value = ":38082", value_parser = address)]
    pub webhook_addr: SocketAddr,
    /// Engine versions besides the image's, as JSON: the chart's engines
    #[arg(long, env = "ENGINES", default_value = "[]", value_parser = engines, hide_env_values = true)]
    pub engines: Arc<[Offer]>,
    /// Let a run download a version that neither its image nor the chart has, from the engine's releases
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub engine_downloads: bool,
    /// The URL of a mirror of Terraform's releases
    #[arg(long, value_parser = mirror)]
    pub terraform_mirror: Option<String>,
    /// The URL of a mirror of OpenTofu's releases
    #[arg(long, value_parser = mirror)]
    pub opentofu_mirror: Option<String>,
    /// The URL of a mirror of Terragrunt's releases
    #[arg(long, value_parser = mirror)]
    pub terragrunt_mirror: Option<String>,
    /// The https URL of the provider cache
    #[arg(long, requires = "provider_cache_authority")]
    pub provider_cache_url: Option<String>,
    /// Who has signed its certificate, as PEM
    #[arg(long, env = "PROVIDER_CACHE_AUTHORITY", hide_env_values = true)]
    pub provider_cache_authority: Option<String>,
    /// The registries whose providers it has
    #[arg(long, value_delimiter = ',')]
    pub provider_cache_registries: Vec<String>,
    /// Install missing CRDs and upgrade older ones
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub manage_crds: bool,
    /// Act only while holding a Lease, so that several replicas can run
    #[arg(long, default_value_t = false, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    pub enable_leader_election: bool,
    /// The address of /healthz and /readyz
    #[arg(long, default_value = ":38081", value_parser = address)]
    pub health_addr: SocketAddr,
    /// The address of /metrics; 0 turns it off
    #[arg(long, default_value = ":38080", value_parser = metrics_addr)]
    pub metrics_addr: MetricsAddr,
    /// Namespaces whose Providers are offered to those that their allowedNamespaces selects
    #[arg(long, default_value = "default", value_delimiter = ',')]
    pub shared_provider_namespaces: Vec<String>,
    #[command(flatten)]
    pub upstream: Flags,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunnerDefaults {
    #[serde(flatten)]
    pub pod: RunnerSpec,
    #[serde(default)]
    pub env: Vec<EnvVar>,
    #[serde(default)]
    pub volumes: Vec<Volume>,
    #[serde(default)]
    pub volume_mounts: Vec<VolumeMount>,
    pub security_context: Option<PodSecurityContext>,
}

impl Settings {
    pub fn check(&self) -> Result<(), String> {
        if self.default_backend.trim().is_empty() {
            return Ok(());
        }
        let owners = [("a-b", "c"), ("a", "b-c"), ("a", "c"), ("a", "bc"), ("ab", "c")];
        let backends = owners.map(|(namespace, name)| {
            Backend::from_template(&self.default_backend, &ObjectName::new(namespace, name))
        });
        let backends = backends
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map_err(|why| format!("the default backend {why}"))?;
        if backends.iter().any(|backend| ["local", "kubernetes"].contains(&backend.type_.as_str())) {
            return Err("the default backend must be outside the cluster".into());
        }
        if backends.iter().enumerate().any(|(index, backend)| backends[..index].contains(backend)) {
            return Err(
                "the default backend must tell Configurations apart: use ${id}, or ${namespace}/${name}"
                    .into(),
            );
        }
        Ok(())
    }

    pub fn default_backend(&self, owner: &ObjectName) -> Option<Backend> {
        Backend::from_template(&self.default_backend, owner).ok()
    }

    pub fn provider_cache(&self) -> Option<ProviderCache> {
        let (url, authority) = self.provider_cache_url.clone().zip(self.provider_cache_authority.clone())?;
        Some(ProviderCache { url, authority, registries: self.provider_cache_registries.clone() })
    }

    /// `None` if runs may not download the engine from its releases.
    pub fn releases(&self, tool: Tool) -> Option<Releases> {
        let mirror = match tool {
            Tool::Terraform => &self.terraform_mirror,
            Tool::OpenTofu => &self.opentofu_mirror,
            Tool::Terragrunt => &self.terragrunt_mirror,
        };
        self.engine_downloads.then(|| Releases::new(tool, mirror.as_deref()))
    }

    pub fn serves(&self, namespace: &str) -> bool {
        crate::api::non_empty(&self.namespace).is_none_or(|only| only == namespace)
    }

    pub fn backend_namespace(&self) -> &str {
        crate::api::non_empty(&self.backend_namespace).unwrap_or(&self.own_namespace)
    }

    pub fn job_namespace<'a>(&'a self, own: &'a str) -> &'a str {
        crate::api::non_empty(&self.controller_namespace).unwrap_or(own)
    }

    /// The delay after `failures` in a row.
    pub fn retry_delay(&self, failures: u32) -> Duration {
        self.retry_initial
            .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
            .min(self.retry_max)
    }
}

#[derive(Clone, Debug)]
pub struct MetricsAddr(pub Option<SocketAddr>);

fn metrics_addr(text: &str) -> Result<MetricsAddr, AddrParseError> {
    (text != "0").then(|| address(text)).transpose().map(MetricsAddr)
}

fn engines(json: &str) -> serde_json::Result<Arc<[Offer]>> {
    serde_json::from_str::<Vec<_>>(json).map(Into::into)
}

/// Every run is given the URL and may show it in a message, so it must hold no secret.
fn mirror(text: &str) -> Result<String, String> {
    let url = reqwest::Url::parse(text).map_err(|error| error.to_string())?;
    if !matches!(url.scheme(), "http" | "https") || text.contains(['@', '?', '#']) {
        return Err("expected an http or https URL with no credentials, query or fragment".into());
    }
    Ok(url.into())
}

fn runner_defaults(json: &str) -> serde_json::Result<Box<RunnerDefaults>> {
    serde_json::from_str(json)
}

#[cfg(test)]
impl Settings {
    pub fn for_tests() -> Self {
        Self::parse(&[])
    }

    pub fn parse(more: &[&str]) -> Self {
        use clap::{Args, FromArgMatches};
        let words = [&["test", "--home=home", "--image=ours"], more].concat();
        Self::from_arg_matches(&Self::augment_args(clap::Command::new("test")).get_matches_from(words))
            .unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_its_limit() {
        let delays =
            [1, 2, 3, 8, u32::MAX].map(|failures| Settings::for_tests().retry_delay(failures).as_secs());
        assert_eq!(delays, [10, 20, 40, 900, 900]);
    }

    #[test]
    fn engines_come_from_their_releases_unless_a_flag_names_a_mirror_or_forbids_downloads() {
        let mirrored = Settings::parse(&["--opentofu-mirror=https://mirror.test/tofu"]);
        for (engine, url) in [(Tool::Terraform, None), (Tool::OpenTofu, Some("https://mirror.test/tofu"))] {
            assert_eq!(mirrored.releases(engine), Some(Releases::new(engine, url)));
            assert_eq!(Settings::parse(&["--engine-downloads=false"]).releases(engine), None);
        }
        for url in
            ["mirror.test", "ftp://mirror.test", "https://a:b@mirror.test", "https://mirror.test/?key=a"]
        {
            assert!(mirror(url).is_err(), "{url}");
        }
    }

    #[test]
    fn a_default_backend_must_give_each_configuration_a_state_of_its_own() {
        let check = |key: &str| {
            let default_backend = format!("backend \"s3\" {{ key = \"{key}\" }}");
            Settings { default_backend, ..Settings::for_tests() }.check().is_ok()
        };
        assert!(check("${namespace}/${name}") && check("${id}"));
        assert!(
            !check("one")
                && !check("${name}")
                && !check("${namespace}")
                && !check("${namespace}-${name}")
                && !check("${other}")
        );
    }
}
