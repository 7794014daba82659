//! The status of a `Configuration`.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::rule::PolicyResult;
use super::run_result::{PullRequestResult, RunResult};

/// What the controller last saw. It is only a view: changing or removing it starts no run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The conditions `Ready`, `Reconciling` and `Stalled`, with a `checkInterval` also `Drifted`, and with a
    /// `git.pollInterval` also `Polled`. With `git.pullRequests` there is `PullRequests`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The outputs, and `Ready` in the form that KubeVela reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<ApplyStatus>,
    /// Present while the Configuration is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destroy: Option<DestroyStatus>,
    /// The most recent plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Who has approved the plan that waits, and who still must. Present if a policy names approvers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalStatus>,
    /// Why it needs a person, if it does. `Failed` lasts until a run succeeds, and `Stalled` is the condition of that name.
    /// From Kubernetes 1.31 on, `--field-selector status.attention!=` lists all that do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attention: Option<Attention>,
    /// The error, the missing object or the difference that `attention` is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attention_message: Option<String>,
    /// The number of the last apply or destroy that has failed, until one succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_run: Option<u32>,
    /// An apply or a destroy has begun and was not completed, so `revision` is only partly in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partially_applied: Option<bool>,
    /// The open pull requests that touch it, and those that were merged in the last week.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<PullRequestStatus>,

    /// Where the state is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendStatus>,
    /// The Secret that has the outputs, as `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_secret: Option<String>,
    /// The exact revision of the source that was last applied: a commit, a digest or a version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The newest commit that it is known to be up to date with: it has applied that commit, or is untouched by it.
    /// Unset while a commit has yet to be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_commit: Option<String>,
    /// What its ConfigurationSet needs to know. Present with `spec.git.rollout`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<MemberStatus>,
    /// The version of the engine that made the last apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine_version: Option<String>,
    /// The value of the `reconcile` annotation that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile: Option<String>,
    /// The last few runs, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<RunStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ApplyStatus {
    /// `Available` when `Ready` is true; otherwise the state nearest to its reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The message of `Ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The module's outputs, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, OutputStatus>,
    /// How many more outputs there are than status has room for. `kubectl tf outputs` lists them all.
    #[serde(rename = "outputsLeftOut", skip_serializing_if = "Option::is_none")]
    pub outputs_left_out: Option<u32>,
    /// The region that the infrastructure was applied in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberStatus {
    /// It has a state, even if it has never been applied.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_state: bool,
    /// A keyed digest of its outputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs_digest: Option<String>,
    /// For each dependency, the `outputsDigest` that this Configuration is up to date with.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub dependencies: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct OutputStatus {
    /// A string as it is, anything else as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The output is sensitive, so its value is only in the connection Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitive: Option<bool>,
    /// The value is too large for status, so it is only in the connection Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<bool>,
    /// Never set.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct DestroyStatus {
    /// `Destroying` or `DestroyFailed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The message of `Ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Plan {
    /// What an Approval or the `approve` annotation must name. Set when the plan waits for approval or for a window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The number of the run that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    /// The exact revision of the source that it was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The Provider that it is applied with, as `namespace/name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// The region that it is applied in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The answer that has counted, if it has had a rejection: `Approved` means that its apply had begun by then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<PlanDecision>,
    /// How many resources it creates.
    pub add: u32,
    /// How many resources it changes in place.
    pub change: u32,
    /// How many resources it destroys.
    pub destroy: u32,
    /// How many existing resources it takes into the state.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub import: u32,
    /// How many resources get another address.
    #[serde(default, rename = "move", skip_serializing_if = "is_zero")]
    pub move_: u32,
    /// How many resources it takes out of the state without destroying them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub forget: u32,
    /// How many outputs it adds, changes or removes.
    #[serde(default, rename = "changedOutputs", skip_serializing_if = "is_zero")]
    pub changed_outputs: u32,
    /// The first 20 resources that it touches, or actions that it invokes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    /// After a change of Provider or region, the first 20 resources that are not found in the new place. They would
    /// stay where they are, with nothing to manage them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orphaned: Vec<String>,
    /// The strictest 20 things that the rules and checks of policies have found.
    #[serde(default, rename = "policyResults", skip_serializing_if = "Vec::is_empty")]
    pub policy_results: Vec<PolicyResult>,
    /// The module calls `plantimestamp()`, so the next plan may have other changes, and with them another id.
    #[serde(default, rename = "usesPlantimestamp", skip_serializing_if = "std::ops::Not::not")]
    pub uses_plantimestamp: bool,
    /// What a check expects it to add to the monthly bill, such as `+12.50`.
    #[serde(rename = "monthlyCostChange", skip_serializing_if = "Option::is_none")]
    pub monthly_cost_change: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum PlanDecision {
    Approved,
    Rejected,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalStatus {
    /// Those whose Approval counts.
    #[serde(default)]
    pub approved_by: Vec<String>,
    /// A sentence for each policy that needs more.
    #[serde(default)]
    pub missing: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestStatus {
    /// Its number in the forge.
    pub number: u32,
    /// Its page in the forge.
    pub url: String,
    /// The commit that its branch is at.
    pub head: String,
    /// `Pending`, `Planned`, `Outdated`, or the reason that its plan has failed for.
    #[schemars(with = "String")]
    pub result: PullRequestResult,
    /// The number of the run that has made its plan, or has failed to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    /// Why it waits, or has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The counts of what merging it would do, and the strictest three results of policies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// When it was merged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merged_at: Option<Time>,
    /// The result of the last run since the merge. A failure stays until a run succeeds.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub applied: Option<RunResult>,
}

impl Plan {
    pub const MAX_ADDRESSES: usize = 20;

    /// A copy of the plan without its lists.
    pub fn counts(&self) -> Self {
        Self { addresses: Vec::new(), orphaned: Vec::new(), policy_results: Vec::new(), ..self.clone() }
    }

    /// Whether the plan changes no resource.
    pub fn is_empty(&self) -> bool {
        [self.add, self.change, self.destroy, self.import, self.move_, self.forget] == [0; 6]
    }

    /// Clauses that name the plan's revision, Provider and region, each after a comma.
    pub fn origin(&self) -> String {
        let revision = self
            .revision
            .iter()
            .map(|revision| format!(", from {} {revision}", revision_noun(revision).to_lowercase()));
        let provider = self.provider.iter().map(|provider| format!(", with Provider {provider}"));
        let region = self.region.iter().map(|region| format!(", in region {region}"));
        revision.chain(provider).chain(region).collect()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to add, {} to change, {} to destroy", self.add, self.change, self.destroy)?;
        let rare = [(self.import, "import"), (self.move_, "move"), (self.forget, "forget")];
        rare.iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, verb)| write!(f, ", {count} to {verb}"))
    }
}

/// What to call a revision at the start of a sentence.
pub fn revision_noun(revision: &str) -> &'static str {
    if revision.bytes().all(|byte| byte.is_ascii_hexdigit()) { "Commit" } else { "Revision" }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendStatus {
    /// The kind of backend, such as `kubernetes` or `s3`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The namespace of the state Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the state Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// Rises by one with each run.
    pub number: u32,
    /// What the run does. A `Check` changes nothing, and neither does a run for a Preview.
    pub operation: Operation,
    /// The name of its Job.
    pub job: String,
    /// When it was started.
    pub started_at: Time,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// `Succeeded`, `Withdrawn` if it was called off, or the reason it stopped for.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub result: Option<RunResult>,
    /// Resources that may exist without being in the state, because the run was killed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrecorded: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum Attention {
    AwaitingApproval,
    Failed,
    Stalled,
    MissingReference,
    Drifted,
}

impl Attention {
    pub const ALL: [Self; 5] =
        [Self::AwaitingApproval, Self::Failed, Self::Stalled, Self::MissingReference, Self::Drifted];
}

impl fmt::Display for Attention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
