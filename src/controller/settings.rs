//! How the controller is set up: its flags.

use std::net::SocketAddr;
use std::time::Duration;

use clap::ArgAction;
use k8s_openapi::api::core::v1::{EnvVar, Volume, VolumeMount};
use serde::Deserialize;

use crate::api::{Engine, RunnerSpec};

#[derive(clap::Args, Clone, Debug)]
pub struct Settings {
    /// The controller's own namespace, where it keeps ledgers, inputs, records and history
    #[arg(long, env = "POD_NAMESPACE")]
    pub home: String,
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
    /// Where Jobs run [default: each Configuration's namespace]
    #[arg(long)]
    pub controller_namespace: Option<String>,
    /// Defaults for runner pods, as JSON: the fields of spec.runner, and env, volumes and volumeMounts
    #[arg(long, env = "RUNNER_DEFAULTS", default_value = "{}", value_parser = runner_defaults)]
    pub runner: Box<RunnerDefaults>,
    /// How long a run may take before it is stopped gracefully
    #[arg(long, default_value = "3h", value_parser = duration)]
    pub timeout: Duration,
    /// How long a stopped run may take to save its state
    #[arg(long, default_value = "30m", value_parser = duration)]
    pub grace_period: Duration,
    /// How long a pod may take to start before the attempt counts as failed
    #[arg(long, default_value = "10m", value_parser = duration)]
    pub start_timeout: Duration,
    /// The delay after a first failure; it doubles with each further one
    #[arg(long, default_value = "10s", value_parser = duration)]
    pub retry_initial: Duration,
    /// The longest delay between attempts
    #[arg(long, default_value = "15m", value_parser = duration)]
    pub retry_max: Duration,
    /// How long finished Jobs are kept
    #[arg(long, default_value = "1h", value_parser = duration)]
    pub job_ttl: Duration,
    /// How many copies of each state are kept
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    pub history_limit: u8,
    /// Install missing CRDs and upgrade older ones
    #[arg(long, default_value_t = true, action = ArgAction::Set)]
    pub manage_crds: bool,
    /// Act only while holding a Lease, so that several replicas can run
    #[arg(long, default_value_t = false, num_args = 0..=1, default_missing_value = "true", action = ArgAction::Set)]
    pub enable_leader_election: bool,
    /// The address of /healthz and /readyz
    #[arg(long, default_value = "0.0.0.0:38081")]
    pub health_addr: SocketAddr,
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
}

impl Settings {
    pub fn backend_namespace(&self) -> &str {
        crate::api::given(&self.backend_namespace).unwrap_or(&self.home)
    }

    pub fn job_namespace<'a>(&'a self, own: &'a str) -> &'a str {
        crate::api::given(&self.controller_namespace).unwrap_or(own)
    }

    /// The delay after `failures` in a row.
    pub fn retry_delay(&self, failures: u32) -> Duration {
        self.retry_initial
            .saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1)))
            .min(self.retry_max)
    }
}

fn runner_defaults(json: &str) -> serde_json::Result<Box<RunnerDefaults>> {
    serde_json::from_str(json)
}

fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let parsed = text.parse::<jiff::SignedDuration>().ok().and_then(|it| Duration::try_from(it).ok());
    let in_range = parsed.filter(|it| (Duration::from_secs(1)..=YEAR).contains(it));
    in_range.ok_or_else(|| "expected a duration from a second to a year, such as 90s, 10m or 1h30m".into())
}

#[cfg(test)]
impl Settings {
    pub fn for_tests() -> Self {
        use clap::{Args, FromArgMatches};
        let command = Self::augment_args(clap::Command::new("test"));
        Self::from_arg_matches(&command.get_matches_from(["test", "--home=home", "--image=ours"])).unwrap()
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
    fn a_duration_needs_a_unit_and_a_sensible_size() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        for text in ["", "10", "0s", "-5m", "99999999h", "soon"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
