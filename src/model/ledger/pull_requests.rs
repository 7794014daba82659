//! The pull requests that touch a Configuration, and what has come of each.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::api::{ForgeReason, Plan, Reason, RunResult};
use crate::model::run::kind::Fate;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PullRequests {
    /// How the forge has last answered. `None` while the spec asks for no plans.
    pub health: Option<ForgeHealth>,
    /// The id of the forge user whose token the Configuration last had.
    pub account: Option<i64>,
    /// By number.
    pub entries: BTreeMap<u32, PullRequest>,
    /// The id and the fingerprint of the last plan that has waited.
    pub waiting: Option<(String, String)>,
    /// The value of the `plan-pull-request` annotation that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handled_request: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ForgeHealth {
    pub reason: ForgeReason,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub url: String,
    pub head: String,
    /// The plan of this head.
    pub preview: Option<HeadPlan>,
    /// Why no run can start for the pull request.
    pub obstacle: Option<String>,
    /// The pull request's last run was withdrawn, because the pod did not have this version of the engine.
    pub lacked_engine: Option<Version>,
    pub merge: Option<Merge>,
    /// The last apply since the merge, until one has succeeded.
    #[serde(rename = "sequel")]
    pub post_merge_apply: Option<PostMergeApply>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
    /// The id of the last comment that has asked for a new plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<u64>,
    /// It is merged, and the branch has changes to this member that have not reached its stage.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_rollout: bool,
    /// The last run that has ended meanwhile, and so has applied an earlier commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_earlier_run: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HeadPlan {
    pub run: u32,
    pub plan: Option<Plan>,
    pub has_changes: bool,
    /// Equal for two plans of this Configuration exactly when they have the same changes.
    pub fingerprint: Option<String>,
    pub failure: Option<PlanFailure>,
    /// A dependency was not ready, so the plan uses that dependency's outputs from the last apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_last_outputs: bool,
    /// A Terragrunt unit's `mock_outputs` stood in for a dependency's. Such a plan has no fingerprint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_mock_outputs: bool,
    /// Since the plan was made, the base branch has had a commit that touches the module.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_outdated: bool,
    /// By this time the forge had accepted a comment that shows the plan.
    pub shown_at: Option<Timestamp>,
    /// The digest of everything besides the head that the plan's result depends on.
    pub basis: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PlanFailure {
    pub reason: Reason,
    pub message: String,
    /// The number of consecutive failures with this basis.
    pub count: u32,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Merge {
    pub by: String,
    pub at: Timestamp,
    /// The forge has not reported the time of the merge, so `at` may be later than the merge.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_time_unknown: bool,
    /// The commit that the branch was at after the merge. Not every forge reports this commit.
    pub commit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PostMergeApply {
    pub run: u32,
    pub result: RunResult,
    pub plan: Option<Plan>,
    /// The run's plan has waited, and its changes differ from the plan that was shown.
    pub differs: bool,
    /// An apply has begun since the merge, so the merge approves nothing more.
    #[serde(rename = "isSpent")]
    pub has_used_approval: bool,
    /// The number and the reason of the last run that has failed since the merge.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<(u32, Reason)>,
    /// A later run has got past that failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_recovered: bool,
}

impl HeadPlan {
    /// What a reader must know to judge the plan.
    pub fn caveat(&self) -> Option<&'static str> {
        if self.has_mock_outputs {
            return Some("with mock outputs, so a merge does not approve it");
        }
        self.has_last_outputs.then_some("with the last outputs of a dependency that was not ready")
    }
}

impl PostMergeApply {
    pub fn standing_failure(&self) -> Option<(u32, Reason)> {
        if self.has_recovered { None } else { self.failure }
    }
}

impl PullRequests {
    /// These limits bound the size of the ledger and of status.
    pub const MAX_OPEN: usize = 30;
    pub const MAX_MERGED: usize = 10;

    /// For a `commit` on the branch that touches the module.
    pub fn outdate_plans_before(&mut self, commit: &str) {
        for preview in self
            .entries
            .values_mut()
            .filter(|entry| entry.merge.is_none())
            .filter_map(|entry| entry.preview.as_mut())
        {
            preview.is_outdated |=
                preview.plan.as_ref().is_some_and(|plan| plan.revision.as_deref() != Some(commit));
        }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl PullRequest {
    pub fn new(url: String, head: String) -> Self {
        Self { url, head, ..Self::default() }
    }
}

impl Merge {
    /// One comment covers many Configurations, and each must keep its section until the slowest is applied.
    pub fn expires_at(&self) -> Timestamp {
        self.at.checked_add(SignedDuration::from_hours(7 * 24)).unwrap_or(Timestamp::MAX)
    }
}
