//! Starting, following and cancelling the runs that only read: previews, plans for pull requests, and drift checks.
//!
//! A read-only run never changes `Ready`, and can be cancelled at any time.

use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::candidate::Candidate;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::halt::Halt;
use crate::controller::configuration::decide::desired::DesiredState;
use crate::controller::configuration::decide::desired::preferences::Preferences;
use crate::controller::configuration::decide::drift;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::previews::{self, status};
use crate::controller::configuration::decide::pull_requests::{self, planning};
use crate::controller::configuration::decide::run::{conclude, follow, start};
use crate::controller::configuration::decide::state::verify::VerifiedState;
use crate::controller::configuration::slots::SlotGrant;
use crate::model::ledger::Run;
use crate::model::run::kind::RunKind;

/// Concludes the current read-only run if it has ended, and cancels the run if it may not continue.
pub fn follow_or_cancel(facts: &Facts, draft: &mut Draft, are_checks_on: bool) {
    let is_wanted = |run: &Run| match &run.kind {
        RunKind::PullRequest(planned) => pull_requests::is_wanted(&draft.ledger, planned),
        RunKind::Preview(..) => previews::is_wanted(facts, run),
        _ => are_checks_on,
    };
    let must_cancel =
        facts.observed.state.destination.is_some() || facts.observed.controller.slot == SlotGrant::Preempted;
    if draft.ledger.runs.current_read_only().is_some_and(is_wanted) && !must_cancel {
        follow_quietly(facts, draft);
    } else {
        cancel(facts, draft);
    }
    if !are_checks_on {
        draft.ledger.drift = None;
    }
}

/// Afterwards, no read-only run is in progress.
pub fn cancel(facts: &Facts, draft: &mut Draft) {
    follow_quietly(facts, draft);
    conclude::withdraw_read_only_run(facts, draft);
}

pub fn start_preview(facts: &Facts, draft: &mut Draft, configuration: &Configuration, state: &VerifiedState) {
    let Some(preview) = previews::next(facts, draft) else { return };
    let candidate = previews::candidate(facts, &draft.ledger, configuration, preview);
    // Someone waits for the answer, so a problem that only an edit can fix ends the Preview.
    if let Some(halt) = start::why_unwanted(facts, &draft.ledger, &candidate) {
        return status::refuse(facts, draft, preview, halt.reason(), halt.message());
    }
    let halt = start::start(facts, draft, &candidate, state);
    if !matches!(halt, Halt::Running { .. }) {
        status::set_pending(facts, draft, preview, halt.message());
    }
    draft.halt_quietly(halt);
}

pub fn start_pull_request_plan(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    state: &VerifiedState,
) {
    for number in planning::without_a_plan(facts, &draft.ledger) {
        let Some(candidate) = planning::candidate_if_due(facts, draft, configuration, number) else {
            continue;
        };
        // Trying to start the plan would cancel a drift check, even if the plan then could not start.
        let halt = start::why_unwanted(facts, &draft.ledger, &candidate)
            .unwrap_or_else(|| start::start(facts, draft, &candidate, state));
        let is_starting = matches!(halt, Halt::Running { .. }) || halt.is_brief();
        planning::record_obstacle(&mut draft.ledger, number, (!is_starting).then_some(&halt));
        draft.halt_quietly(halt);
        if is_starting {
            return;
        }
    }
}

/// For a Configuration that is applied, or whose plan waits.
pub fn start_drift_check(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    desired: &DesiredState,
    preferences: &Preferences,
    state: &VerifiedState,
) {
    let Some(interval) = preferences.check_interval else { return };
    let due = drift::next_check_at(facts, &mut draft.ledger, interval);
    let is_another_run_first = draft.ledger.runs.current.is_some()
        || facts.observed.next_preview().is_some()
        || planning::is_any_due(facts, &draft.ledger);
    if is_another_run_first || configuration.spec.suspend == Some(true) {
        return;
    }
    if facts.now < due {
        return draft.requeue_at(due);
    }
    // Whatever holds the check up is either watched, or named in the message of `Ready`.
    let candidate = Candidate::drift_check(facts, &draft.ledger, configuration, desired);
    let halt = start::start(facts, draft, &candidate, state);
    if halt.reason() == Reason::PolicyDenied {
        drift::record_denial(facts, draft, halt.message(), interval);
    }
    draft.halt_quietly(halt);
}

fn follow_quietly(facts: &Facts, draft: &mut Draft) {
    if draft.ledger.runs.current_read_only().is_some()
        && let Err(halt) = follow::follow(facts, draft, None)
    {
        draft.halt_quietly(halt);
    }
}
