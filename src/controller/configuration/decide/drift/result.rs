//! What a finished drift check has found.

use crate::api::{DriftPolicy, DriftReason, Plan, Reason, revision_noun};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::record;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{Drift, Ledger, Run};
use crate::model::run::record::{Outcome, Record};
use crate::text;

pub fn record_check(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    if record.needs_engine_image && *outcome == Outcome::Withdrawn {
        return;
    }
    let has_succeeded = *outcome == Outcome::Succeeded;
    let is_plan_waiting = draft.ledger.sync.waiting_plan().is_some();
    if is_plan_waiting {
        compare_with_waiting_plan(draft, record, outcome);
    }
    let ledger = &mut draft.ledger;
    // A check that was cut short has not found the id of its plan.
    if has_succeeded && let Some(plan) = record::plan(run, record) {
        // Only a run that would apply a plan offers the plan for approval and has policies evaluate it.
        let previous = ledger.runs.plan.take();
        let waiting = if ledger.sync.waiting_plan().is_some() { previous } else { None };
        let Plan { id, policy_results, monthly_cost_change, .. } = waiting.unwrap_or_default();
        ledger.runs.plan = Some(Plan { id, policy_results, monthly_cost_change, ..plan });
    }
    // While the plan of an edit waits, any difference from the module is that edit, not drift.
    let is_inconclusive =
        is_plan_waiting && (ledger.sync.applied.pending_correction().is_none() || !has_succeeded);
    let found = if is_inconclusive { None } else { finding(facts, ledger, record, outcome) };
    let Some(drift) = found else {
        return ledger.postpone_check(facts.now);
    };

    // A commit that changes nothing needs no run in order to be followed.
    let policy = facts
        .observed
        .configuration
        .as_ref()
        .map(|configuration| configuration.spec.drift.unwrap_or(facts.settings.drift));
    let is_followed =
        policy == Some(DriftPolicy::Correct) && drift.reason == DriftReason::NewCommit && !drift.has_changes;
    if is_followed && let Some(work) = ledger.deployed.work.as_mut() {
        work.revision = record::revision(record);
    }
    let last = ledger.drift.replace(drift.clone());
    if drift.reason != DriftReason::NoDrift && last.is_none_or(|last| last.message != drift.message) {
        let is_warning = drift.reason != DriftReason::NewCommit;
        draft.emit_event(EventMessage {
            is_warning,
            reason: format!("{:?}", drift.reason),
            message: drift.message,
        });
    }
}

/// Withdraws the plan that waits for approval, unless the check has made the same plan. The run that is then
/// due makes a new plan, and finds what there is to approve, if anything.
fn compare_with_waiting_plan(draft: &mut Draft, record: &Record, outcome: &Outcome) {
    let id = draft.ledger.runs.plan.as_ref().and_then(|plan| plan.id.clone());
    let is_the_same = record.plan.as_ref().is_some_and(|plan| plan.id == id);
    if (*outcome == Outcome::Succeeded && !is_the_same) || record.is_request_refused {
        draft.ledger.sync.withdraw_plan();
        let message =
            format!("Plan {} is out of date, and can no longer be approved.", id.unwrap_or_default());
        draft.emit_event(EventMessage::normal("PlanWithdrawn", message));
    }
    if let Outcome::Failed { message, .. } = outcome {
        draft.emit_event(EventMessage::warning("CheckFailed", text::line(message, 1000)));
    }
}

/// `None` for a check that was cancelled.
fn finding(facts: &Facts, ledger: &Ledger, record: &Record, outcome: &Outcome) -> Option<Drift> {
    let has_changes = record.has_changes && *outcome == Outcome::Succeeded;
    let new_commit = record::revision(record)
        .filter(|commit| ledger.deployed.revision().is_some_and(|deployed| deployed != commit));
    let changed_plan = if has_changes { ledger.runs.plan.as_ref() } else { None };
    let changes = changed_plan.map(|plan| {
        let names =
            if plan.addresses.is_empty() { "outputs".into() } else { text::list(&plan.addresses, 10) };
        format!("{names} ({plan}). The plan is in Secret {}.", facts.report_secret())
    });
    let (reason, message) = match (outcome, new_commit, changes) {
        (
            Outcome::AwaitingApproval
            | Outcome::WaitingForWindow
            | Outcome::Withdrawn
            | Outcome::Failed { reason: Reason::Cancelled, .. },
            ..,
        ) => return None,
        (Outcome::Failed { message, .. }, ..) => (DriftReason::CheckFailed, text::line(message, 1500)),
        (_, Some(commit), Some(changes)) => {
            (DriftReason::NewCommit, format!("{} {commit} would change {changes}", revision_noun(&commit)))
        }
        (_, Some(commit), None) => {
            (DriftReason::NewCommit, format!("{} {commit} changes nothing.", revision_noun(&commit)))
        }
        (_, None, Some(changes)) => {
            (DriftReason::DriftDetected, format!("These differ from the module: {changes}"))
        }
        (_, None, None) => {
            (DriftReason::NoDrift, "The last check found everything as the module says.".into())
        }
    };
    Some(Drift { at: facts.now, reason, has_changes, message })
}
