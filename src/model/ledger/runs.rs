//! The run under way, and the last few.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::pull_requests::PullRequestRef;
use super::unrecorded::Unrecorded;
use crate::api::names::{ObjectName, RunnerKind};
use crate::api::{ApprovalPolicy, Operation, Plan, PlanDecision, Preview, RunStatus};
use crate::model::author::Author;
use crate::model::cause::Cause;
use crate::model::creation::Creation;
use crate::model::module::backend::Backend;
use crate::model::record::Outcome;
use crate::model::review::{Decision, Review};
use crate::text;

pub const MAX_RECENT: usize = 5;
/// How many unrecorded resources status names.
const MAX_NAMED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runs {
    /// The run under way. It is noted here before its Job is created.
    pub current: Option<Run>,
    /// Newest first, including the one under way.
    pub recent: Vec<RunStatus>,
    /// Every namespace in which a Job, ServiceAccount or Role may have been created.
    pub namespaces: Vec<String>,
    /// The last plan that any run made.
    pub plan: Option<Plan>,
    /// The plan that was last turned down. While a run makes that same plan, it is not offered again.
    pub rejection: Option<Review>,
    /// `None` while no plan needs approval.
    pub required_approval: Option<RequiredApproval>,
    /// The version of the engine that the last run chose, which the next is likely to choose too.
    pub engine_version: Option<Version>,
    /// That run gave way, since its pod did not have that version.
    pub lacked_engine: bool,
    /// How many applies have begun. It goes into a plan's id, so that an approval serves only once.
    pub applies: u32,
    /// The last run, if its report was refused. Its record still has all that goes into one.
    pub unreported: Option<Run>,
    pub unrecorded: Option<Unrecorded>,
    /// A killed run created resources that never reached the state. The report has their ids.
    pub left_unrecorded: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub job: ObjectName,
    pub number: u32,
    pub operation: Operation,
    /// The digest of its recipe.
    pub recipe: String,
    /// The digest of all that bears on its success: recipe, credentials and pod.
    pub attempt: String,
    pub started_at: Timestamp,
    /// The external backend that it was given.
    pub backend: Option<Backend>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<Author>,
    /// The first few addresses that it is limited to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// The approvals that it was started with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preview: Option<PreviewRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<PullRequestRef>,
    /// The run before it gave way so that this one's pod could have another engine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_engine_change: bool,
    /// Noted before its pod is told to stop, so that this is not taken for an eviction.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cancelled: bool,
    /// The Provider and the region that its plan is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<ObjectName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The Provider that it was given, if that is not the Configuration's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_provider: Option<ObjectName>,
    /// The digest of the policies and windows that it was started under, if there were any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guardrails: Option<String>,
    /// Those have changed since, or its plan was rejected. Noted before its record is closed for that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_overtaken: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_checks: bool,
    /// Its pod runs as its own ServiceAccount. Release 0.1.0 did not say.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub borrows_no_token: bool,
}

/// Admission sees that only an approver lowers `requireApproval` on an object. This carries it over to another
/// object that takes the state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct RequiredApproval {
    pub policy: ApprovalPolicy,
    /// Of the Configuration that asked for it.
    pub uid: Option<String>,
}

/// One version of a Preview.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PreviewRef {
    pub name: String,
    pub uid: Option<String>,
    pub generation: Option<i64>,
}

impl Run {
    pub fn is_a_recovery(&self) -> bool {
        self.operation == Operation::Import && self.causes == [Cause::Recovery]
    }

    pub fn kind(&self) -> RunnerKind {
        if self.pull_request.is_some() { RunnerKind::PullRequest } else { RunnerKind::Usual }
    }
}

impl PreviewRef {
    pub fn of(preview: &Preview) -> Self {
        let ObjectMeta { name, uid, generation, .. } = preview.metadata.clone();
        Self { name: name.unwrap_or_default(), uid, generation }
    }
}

impl Runs {
    /// A run that may change something is under way.
    pub fn is_changing(&self) -> bool {
        self.current.as_ref().is_some_and(|run| run.operation.writes_state())
    }

    /// The check or the preview under way.
    pub fn current_reader(&self) -> Option<&Run> {
        self.current.as_ref().filter(|run| !run.operation.writes_state())
    }

    /// The newest run that may write the state.
    pub fn last_writer(&self) -> Option<&RunStatus> {
        self.recent.iter().find(|run| run.operation.writes_state())
    }

    /// The id of the last plan, if it needs approval and has not been applied.
    pub fn offered_plan(&self) -> Option<&str> {
        self.plan.as_ref()?.id.as_deref()
    }

    /// [`Self::offered_plan`], if its run ended by asking for approval. One that was cancelled, was killed or
    /// waits for a window leaves an id too, but has asked nobody.
    pub fn plan_put_up_for_approval(&self) -> Option<&str> {
        let writers = self.recent.iter().filter(|run| run.operation.writes_state());
        let last =
            writers.filter_map(|run| run.result.as_ref()).find(|it| **it != Outcome::Withdrawn.word())?;
        self.offered_plan().filter(|_| *last == Outcome::AwaitingApproval.word())
    }

    /// The rejection of [`Self::offered_plan`].
    pub fn current_rejection(&self) -> Option<&Review> {
        self.rejection.as_ref().filter(|it| Some(&*it.plan) == self.offered_plan())
    }

    /// The answer that has counted for [`Self::offered_plan`], if someone has rejected it.
    pub fn decision(&self) -> Option<PlanDecision> {
        let mut reviews = self.current.iter().flat_map(|run| &run.approvals);
        if reviews.any(|review| review.decision == Decision::RejectedTooLate) {
            return Some(PlanDecision::Approved);
        }
        self.current_rejection().map(|_| PlanDecision::Rejected)
    }

    pub fn last_number(&self) -> Option<u32> {
        self.recent.first().map(|run| run.number)
    }

    pub(super) fn start(&mut self, run: Run) {
        // Checks and previews must not push the runs that changed something off the list.
        self.recent.retain(|shown| shown.operation.writes_state());
        let shown = RunStatus {
            number: run.number,
            operation: run.operation,
            job: run.job.name.clone(),
            started_at: Time(run.started_at),
            finished_at: None,
            result: None,
            unrecorded: Vec::new(),
        };
        self.recent.insert(0, shown);
        self.recent.truncate(MAX_RECENT);
        if !self.namespaces.contains(&run.job.namespace) {
            self.namespaces.push(run.job.namespace.clone());
        }
        (self.current, self.unreported) = (Some(run), None);
    }

    /// Takes in runs that a ledger which was rolled back does not know, newest first. No later run gets the number
    /// of one of them, and no later plan the id.
    pub fn catch_up(&mut self, later: Vec<RunStatus>) {
        let skipped =
            later.first().map_or(0, |newest| newest.number.saturating_sub(self.last_number().unwrap_or(0)));
        self.applies = self.applies.wrapping_add(skipped).wrapping_add(1);
        self.recent.retain(|known| later.iter().all(|run| run.number != known.number));
        self.recent.splice(..0, later);
        self.recent.truncate(MAX_RECENT);
        (self.current, self.unreported, self.plan) = (None, None, None);
    }

    pub fn finish(&mut self, outcome: &Outcome, now: Timestamp) {
        self.current = None;
        if let Some(shown) = self.recent.first_mut() {
            (shown.finished_at, shown.result) = (Some(Time(now)), Some(outcome.word()));
        }
    }

    pub fn note_unrecorded(&mut self, unrecorded: Unrecorded) {
        self.give_up_unrecorded();
        if let Some(shown) = self.recent.iter_mut().find(|it| it.number == unrecorded.run) {
            let named = unrecorded.resources.iter().take(MAX_NAMED);
            shown.unrecorded = named.map(|it| text::line(&it.address, 200)).collect();
        }
        self.unrecorded = Some(unrecorded).filter(|it| it.is_cut || !it.resources.is_empty());
    }

    /// The state has these now.
    pub fn note_recorded(&mut self, addresses: &[String]) {
        if let Some(mut unrecorded) = self.unrecorded.take() {
            unrecorded.resources.retain(|it| !addresses.contains(&it.address));
            self.note_unrecorded(unrecorded);
        }
    }

    pub fn give_up_unrecorded(&mut self) {
        self.left_unrecorded = self.has_strays();
        self.unrecorded = None;
    }

    /// Whether a resource is known to exist that no state lists.
    pub fn has_strays(&self) -> bool {
        self.left_unrecorded || self.unrecorded.iter().flat_map(|it| &it.resources).any(Creation::exists)
    }
}
