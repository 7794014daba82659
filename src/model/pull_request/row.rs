//! What one Configuration reports on one pull request, in a table row and in a commit status.

use super::markdown::code;
use crate::api::names::ObjectName;
use crate::api::{CommentStyle, Plan, PolicyEffect, Reason, RunResult};
use crate::model::ledger::{HeadPlan, PostMergeApply, PullRequest};
use crate::model::policy::results;
use crate::model::run::kind::Fate;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub configuration: ObjectName,
    pub style: CommentStyle,
    pub entry: PullRequest,
    pub place: Place,
}

/// Where a Configuration stands among the others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Place {
    /// For a member of a set: the index and the name of its stage.
    pub stage: Option<(usize, String)>,
    /// Greater than that of each of its dependencies.
    pub wave: usize,
    /// The names of the Configurations in its namespace that read its outputs.
    pub readers: Vec<String>,
}

/// Ordered so that the greatest of several states is their combined state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Success,
    Pending,
    Failure,
}

impl State {
    pub fn of(entry: &PullRequest) -> Self {
        let is_denied = |plan: &Plan| results::strictest(&plan.policy_results) == Some(PolicyEffect::Deny);
        match &entry.preview {
            None => Self::Pending,
            Some(preview) if preview.failure.is_some() || preview.plan.as_ref().is_some_and(is_denied) => {
                Self::Failure
            }
            Some(_) => Self::Success,
        }
    }
}

impl Row {
    pub fn state(&self) -> State {
        if self.is_outdated() || self.failure_after_merge().is_some() {
            State::Failure
        } else {
            State::of(&self.entry)
        }
    }

    /// Merging the pull request itself outdates the plan too, which is not worth reporting.
    fn is_outdated(&self) -> bool {
        self.entry.merge.is_none() && self.entry.preview.as_ref().is_some_and(|preview| preview.is_outdated)
    }

    fn failure_after_merge(&self) -> Option<(u32, Reason)> {
        self.entry.post_merge_apply.as_ref()?.standing_failure()
    }

    /// A few words, none of which come from a run's output.
    pub fn result(&self) -> String {
        match self.entry.preview.as_ref().and_then(HeadPlan::caveat) {
            _ if self.is_outdated() => {
                format!("Outdated; update the branch or comment /terraform plan. It was: {}", self.outcome())
            }
            Some(caveat) => format!("{}, {caveat}", self.outcome()),
            None => self.outcome(),
        }
    }

    /// [`Self::result`], with what else the merge would bring about.
    pub fn plan_cell(&self) -> String {
        let fate = match &self.entry.fate {
            None => String::new(),
            Some(Fate::Removed) => "**Removed.** ".into(),
            Some(Fate::Moved { path, .. }) => format!("Moves to {}. ", code(path)),
        };
        let readers = Vec::from_iter(self.place.readers.iter().map(|name| code(name)));
        let is_read = !readers.is_empty() && self.plan().is_some_and(|plan| plan.changed_outputs > 0);
        let readers = if is_read {
            format!(". Its changed outputs are read by {}", text::list(&readers, 5))
        } else {
            String::new()
        };
        fate + &self.result() + &readers
    }

    pub fn has_changes(&self) -> bool {
        self.entry.preview.as_ref().is_some_and(|preview| preview.has_changes)
    }

    fn outcome(&self) -> String {
        match &self.entry.preview {
            None if self.entry.merge.is_some() => "Not planned before the merge".into(),
            None if self.entry.obstacle.is_some() => "Waiting".into(),
            None => "Planning".into(),
            Some(HeadPlan { failure: Some(failure), .. }) if failure.reason == Reason::MergeConflict => {
                "Conflicts with the branch".into()
            }
            Some(HeadPlan { failure: Some(failure), .. }) => format!("Failed: {}", failure.reason),
            Some(HeadPlan { plan: Some(plan), has_changes: true, .. }) => plan.to_string(),
            Some(_) => "No changes".into(),
        }
    }

    /// For a commit status.
    pub fn description(&self) -> String {
        match self.plan().and_then(|plan| results::strictest(&plan.policy_results)) {
            _ if let Some((run, reason)) = self.failure_after_merge() => {
                format!("Run {run} failed after the merge: {reason}")
            }
            Some(PolicyEffect::Deny) => format!("Denied by policy: {}", self.result()),
            Some(PolicyEffect::RequireApproval) => format!("Needs approval: {}", self.result()),
            Some(PolicyEffect::Warn) | None => self.result(),
        }
    }

    pub fn policy_cell(&self) -> String {
        let Some(plan) = self.plan() else { return String::new() };
        let found = plan.policy_results.iter().map(|result| {
            format!("{} {}", result.verdict(), code(&format!("{}/{}", result.policy, result.rule)))
        });
        let cost = plan.monthly_cost_change.iter().map(|amount| format!("{} a month", code(amount)));
        found.chain(cost).collect::<Vec<_>>().join(", ")
    }

    pub fn post_merge_cell(&self) -> String {
        let Some(PostMergeApply { run, result, differs, plan, .. }) = &self.entry.post_merge_apply else {
            return if self.entry.awaits_rollout { "Waits for its stage" } else { "No run has ended yet" }
                .into();
        };
        let counts = plan.as_ref().map(|plan| format!(": {plan}")).unwrap_or_default();
        let failure = self.failure_after_merge();
        let latest = match result {
            RunResult::Succeeded => format!("Applied by run {run}{counts}"),
            RunResult::AwaitingApproval if *differs => {
                format!("Run {run} has another plan, which awaits approval{counts}")
            }
            RunResult::AwaitingApproval => format!("The plan of run {run} awaits approval"),
            RunResult::WaitingForWindow => format!("The plan of run {run} waits for a window"),
            other => format!("Run {run} has ended with {}", code(&other.to_string())),
        };
        match failure {
            Some((failed, reason)) if failed == *run => format!("**Run {failed} failed** with `{reason}`"),
            Some((failed, reason)) => format!("**Run {failed} failed** with `{reason}`. {latest}"),
            None => latest,
        }
    }

    fn plan(&self) -> Option<&Plan> {
        self.entry.preview.as_ref()?.plan.as_ref()
    }
}
