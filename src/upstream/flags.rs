//! The flags and variables of kubevela/terraform-controller that have no other name here.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::api::{Engine, RunnerSpec, non_empty};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "As in kubevela/terraform-controller")]
pub struct Flags {
    /// The image for runs with Terraform that name none
    #[arg(long, env = "TERRAFORM_IMAGE")]
    terraform_image: Option<String>,
    /// Fetch repositories from their copies on Gitee instead of GitHub
    #[arg(long, env = "GITHUB_BLOCKED", value_name = "BOOL")]
    github_blocked: Option<String>,
    /// How often a failed run is retried [default: for ever]
    #[arg(long, env = "JOB_BACKOFF_LIMIT")]
    job_backoff_limit: Option<String>,
    /// The runner pods' node selector, as JSON
    #[arg(long, env = "JOB_NODE_SELECTOR")]
    job_node_selector: Option<String>,
    #[arg(long, env = "RESOURCES_LIMITS_CPU")]
    resources_limits_cpu: Option<String>,
    #[arg(long, env = "RESOURCES_LIMITS_MEMORY")]
    resources_limits_memory: Option<String>,
    #[arg(long, env = "RESOURCES_REQUESTS_CPU")]
    resources_requests_cpu: Option<String>,
    #[arg(long, env = "RESOURCES_REQUESTS_MEMORY")]
    resources_requests_memory: Option<String>,
    #[arg(long, env = "BUSYBOX_IMAGE", hide = true)]
    busybox_image: Option<String>,
    #[arg(long, env = "GIT_IMAGE", hide = true)]
    git_image: Option<String>,
    #[arg(long, hide = true)]
    informer_re_sync_interval: Option<String>,
    #[arg(long, hide = true)]
    feature_gates: Option<String>,
}

impl Flags {
    pub fn is_github_blocked(&self) -> bool {
        matches!(non_empty(&self.github_blocked), Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
    }

    pub fn retry_limit(&self) -> Option<u32> {
        non_empty(&self.job_backoff_limit)?.parse().ok()
    }

    fn node_selector(&self) -> Option<BTreeMap<String, String>> {
        serde_json::from_str(non_empty(&self.job_node_selector)?).ok()
    }

    /// Fills in what `defaults` leave open.
    pub fn complete(&self, mut defaults: RunnerSpec, engine: Engine) -> RunnerSpec {
        let image = if engine == Engine::Terraform { non_empty(&self.terraform_image) } else { None };
        defaults.image = non_empty(&defaults.image).or(image).map(str::to_owned);
        defaults.node_selector = defaults.node_selector.or(self.node_selector());
        for (is_limit, name, quantity) in [
            (true, "cpu", &self.resources_limits_cpu),
            (true, "memory", &self.resources_limits_memory),
            (false, "cpu", &self.resources_requests_cpu),
            (false, "memory", &self.resources_requests_memory),
        ] {
            let Some(quantity) = non_empty(quantity) else { continue };
            let resources = defaults.resources.get_or_insert_default();
            let side = if is_limit { &mut resources.limits } else { &mut resources.requests };
            side.get_or_insert_default().entry(name.into()).or_insert(Quantity(quantity.into()));
        }
        defaults
    }

    /// A sentence for each setting that is given and has no effect.
    pub fn notes(&self) -> Vec<&'static str> {
        let notes = [
            (&self.busybox_image, "BUSYBOX_IMAGE has no effect: a run is one container"),
            (&self.git_image, "GIT_IMAGE has no effect: the runner calls git itself"),
            (&self.informer_re_sync_interval, "--informer-re-sync-interval has no effect: nothing is polled"),
            (
                &self.feature_gates,
                "--feature-gates has no effect: a deletion always waits for a run, and then destroys",
            ),
        ];
        let unreadable = [
            (
                &self.job_backoff_limit,
                self.retry_limit().is_none(),
                "JOB_BACKOFF_LIMIT is ignored: it is not a number",
            ),
            (
                &self.job_node_selector,
                self.node_selector().is_none(),
                "JOB_NODE_SELECTOR is ignored: it is not a JSON object of strings",
            ),
        ];
        let unreadable = unreadable
            .into_iter()
            .filter(|(_, is_unreadable, _)| *is_unreadable)
            .map(|(setting, _, note)| (setting, note));
        notes
            .into_iter()
            .chain(unreadable)
            .filter(|(setting, _)| non_empty(setting).is_some())
            .map(|(_, note)| note)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controller::Settings;

    #[test]
    fn old_settings_keep_their_meaning_or_get_a_note() {
        let inherited = Settings::parse(&[
            "--terraform-image=old",
            "--github-blocked=True",
            "--job-backoff-limit=many",
            r#"--job-node-selector={"a":"b"}"#,
            "--resources-requests-memory=1Gi",
            "--feature-gates=AllowDeleteProvisioningResource=true",
            "--git-image=",
        ])
        .upstream;
        let pod = json!(inherited.complete(RunnerSpec::default(), Engine::Terraform));
        assert_eq!(
            json!([pod["image"], pod["nodeSelector"], pod["resources"]]),
            json!(["old", {"a": "b"}, {"requests": {"memory": "1Gi"}}])
        );
        assert_eq!(inherited.complete(RunnerSpec::default(), Engine::OpenTofu).image, None);
        assert!(inherited.is_github_blocked());
        let noted: Vec<_> = inherited.notes().iter().filter_map(|note| note.split(' ').next()).collect();
        assert_eq!(noted, ["--feature-gates", "JOB_BACKOFF_LIMIT"]);
    }
}
