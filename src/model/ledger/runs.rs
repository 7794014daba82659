//! The run under way, and the last few.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::unrecorded::Unrecorded;
use crate::api::names::ObjectName;
use crate::api::{ApprovalPolicy, Operation, Plan, PlanDecision, RunResult, RunStatus};
use crate::model::module::backend::Backend;
use crate::model::run::author::Author;
use crate::model::run::cause::Cause;
use crate::model::run::creation::Creation;
use crate::model::run::kind::RunKind;
use crate::model::run::record::Outcome;
use crate::model::run::review::{Review, ReviewDecision};
use crate::model::run::rules::YieldsTo;
use crate::text;

pub const MAX_RECENT: usize = 5;
/// How many unrecorded resources status names.
const MAX_NAMED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runs {
    /// The run under way. A run is recorded here before its Job is created.
    pub current: Option<Run>,
    /// Newest first, including the one under way.
    pub recent: Vec<RunStatus>,
    /// Every namespace in which a Job, ServiceAccount or Role may have been created.
    pub namespaces: Vec<String>,
    /// The last plan that any run made.
    pub plan: Option<Plan>,
    /// The last plan that was rejected. While runs make the same plan, that plan is not offered again.
    pub rejection: Option<Review>,
    /// `None` while no plan needs approval.
    pub required_approval: Option<RequiredApproval>,
    /// The version of the engine that the last run chose, which the next is likely to choose too.
    pub engine_version: Option<Version>,
    /// The last run was withdrawn, because its pod did not have `engine_version`.
    pub lacked_engine: bool,
    /// The module of the last plan was a Terragrunt unit.
    pub found_unit: bool,
    /// How many applies have begun. The count goes into a plan's id, so that an approval is used only once.
    pub applies: u32,
    /// The last run, if its report was refused. The run's record still has everything that a report needs.
    pub unreported: Option<Run>,
    pub unrecorded: Option<Unrecorded>,
    /// A killed run created resources that never reached the state. The report has their ids.
    pub left_unrecorded: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub kind: RunKind,
    pub job: ObjectName,
    pub number: u32,
    /// The digest of the run's recipe.
    pub recipe: String,
    /// The digest of all that affects the run's success: recipe, credentials and pod.
    pub attempt: String,
    pub started_at: Timestamp,
    /// The external backend that the run was given.
    pub backend: Option<Backend>,
    pub causes: Vec<Cause>,
    pub authors: Vec<Author>,
    /// The first few addresses that the run is limited to.
    pub targets: Vec<String>,
    /// The approvals that the run was started with.
    pub approvals: Vec<Review>,
    /// The previous run was withdrawn so that this run's pod could have another engine.
    pub follows_engine_change: bool,
    /// Saved before the run's pod is told to stop, so that the stop is not mistaken for an eviction.
    pub is_cancelled: bool,
    /// The Provider and the region that the run's plan is for.
    pub provider: Option<ObjectName>,
    pub region: Option<String>,
    /// The Provider that the run was given, if different from the Configuration's Provider.
    pub other_provider: Option<ObjectName>,
    /// The digest of the policies and windows that the run was started under, if there were any.
    pub policies: Option<String>,
    /// The run's policies have changed since it started, or its plan was rejected. Saved before the run's
    /// record is closed for that reason.
    pub is_called_off: bool,
    pub has_checks: bool,
    /// The run's pod may run as another ServiceAccount, and so have a Secret with the runner's token.
    pub may_have_token: bool,
}

/// Admission ensures that only an approver lowers `requireApproval` on an object. This record carries the
/// requirement over to another object that takes over the state.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct RequiredApproval {
    pub policy: ApprovalPolicy,
    /// The UID of the Configuration that required the approval.
    pub uid: Option<String>,
}

impl Run {
    pub fn operation(&self) -> Operation {
        self.kind.operation()
    }
}

impl Runs {
    /// A run that may change something is under way.
    pub fn is_changing(&self) -> bool {
        self.current.as_ref().is_some_and(|run| run.operation().writes_state())
    }

    /// The check or the preview under way.
    pub fn current_read_only(&self) -> Option<&Run> {
        self.current.as_ref().filter(|run| !run.operation().writes_state())
    }

    /// No run is under way, or only a run that a preview would replace.
    pub fn has_room_for_preview(&self) -> bool {
        self.current.as_ref().is_none_or(|run| run.kind.rules().yields_to == YieldsTo::AnyRun)
    }

    /// The newest run that may write the state.
    pub fn last_writer(&self) -> Option<&RunStatus> {
        self.recent.iter().find(|run| run.operation.writes_state())
    }

    /// The id of the last plan, if it needs approval and has not been applied.
    pub fn offered_plan(&self) -> Option<&str> {
        self.plan.as_ref()?.id.as_deref()
    }

    /// [`Self::offered_plan`], if its run ended by asking for approval. A run that was cancelled, was killed
    /// or waits for a window leaves an id too, but has not asked for approval.
    pub fn plan_put_up_for_approval(&self) -> Option<&str> {
        let writers = self.recent.iter().filter(|run| run.operation.writes_state());
        let last =
            writers.filter_map(|run| run.result.as_ref()).find(|result| **result != RunResult::Withdrawn)?;
        if *last == RunResult::AwaitingApproval { self.offered_plan() } else { None }
    }

    /// The rejection of [`Self::offered_plan`].
    pub fn current_rejection(&self) -> Option<&Review> {
        self.rejection.as_ref().filter(|rejection| Some(&*rejection.plan) == self.offered_plan())
    }

    /// The decision that took effect for [`Self::offered_plan`], if someone has rejected the plan.
    pub fn decision(&self) -> Option<PlanDecision> {
        let mut reviews = self.current.iter().flat_map(|run| &run.approvals);
        if reviews.any(|review| review.decision == ReviewDecision::RejectedTooLate) {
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
            operation: run.operation(),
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

    /// Adds the runs that are missing from a ledger that was rolled back, newest first. No later run reuses
    /// the number of one of those runs, and no later plan reuses a plan id.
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
            (shown.finished_at, shown.result) = (Some(Time(now)), Some(outcome.result()));
        }
    }

    pub fn set_unrecorded(&mut self, unrecorded: Unrecorded) {
        self.give_up_unrecorded();
        if let Some(shown) = self.recent.iter_mut().find(|run| run.number == unrecorded.run) {
            let named = unrecorded.resources.iter().take(MAX_NAMED);
            shown.unrecorded = named.map(|resource| text::line(&resource.address, 200)).collect();
        }
        self.unrecorded =
            Some(unrecorded).filter(|unrecorded| unrecorded.is_cut || !unrecorded.resources.is_empty());
    }

    /// The state now has the resources at `addresses`.
    pub fn remove_from_unrecorded(&mut self, addresses: &[String]) {
        if let Some(mut unrecorded) = self.unrecorded.take() {
            unrecorded.resources.retain(|resource| !addresses.contains(&resource.address));
            self.set_unrecorded(unrecorded);
        }
    }

    pub fn give_up_unrecorded(&mut self) {
        self.left_unrecorded = self.has_unrecorded_resources();
        self.unrecorded = None;
    }

    /// Whether a resource is known to exist that no state lists.
    pub fn has_unrecorded_resources(&self) -> bool {
        self.left_unrecorded
            || self.unrecorded.iter().flat_map(|unrecorded| &unrecorded.resources).any(Creation::exists)
    }
}
