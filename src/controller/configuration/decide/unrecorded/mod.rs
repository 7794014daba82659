//! Resources that a killed run has created and the state lacks. The controller imports these resources, and
//! waits for a person rather than create the rest again, unless the spec asks to create them again.

mod advice;

use super::decision::draft::Draft;
use super::decision::halt::Blocked;
use super::facts::Facts;
use crate::api::{Configuration, Reason, UnrecordedPolicy};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{Ledger, Recovery, Run, Unrecorded};
use crate::model::run::creation::Creation;
use crate::model::run::options::Task;
use crate::model::run::record::{Outcome, Record};
use crate::model::run::rules::Writes;
use crate::text;

/// For an apply or a destroy that has ended.
pub fn record_resources(facts: &Facts, ledger: &mut Ledger, run: &Run, resources: &[Creation], is_cut: bool) {
    if run.operation().writes() != Writes::Infrastructure || resources.is_empty() {
        return;
    }
    let cut_to_size = |resource: &Creation| Creation {
        address: text::line(&resource.address, 200),
        id: resource.id.as_deref().map(|id| text::line(id, 500)),
        obstacle: None,
        ..*resource
    };
    let mut unrecorded = Unrecorded {
        run: run.number,
        failure: None,
        resources: resources.iter().map(cut_to_size).collect(),
        is_cut,
        request: facts.requested_run(),
        recovery: Recovery::Due { failures: 0 },
    };
    unrecorded.drop_needless_values();
    ledger.runs.set_unrecorded(unrecorded);
}

/// Emits the failure as an Event. An import or a wait follows at once, so the failure may never appear as the
/// reason of `Ready`.
pub fn announce_failure(draft: &mut Draft, run: &Run, outcome: &Outcome) {
    if let Outcome::Failed { reason, message } = outcome
        && let Some(unrecorded) =
            draft.ledger.runs.unrecorded.as_mut().filter(|unrecorded| unrecorded.run == run.number)
    {
        unrecorded.failure = Some(text::line(message, 500));
        draft.emit_event(EventMessage::warning(&reason.to_string(), text::line(message, 1500)));
    }
}

/// The task that imports the unrecorded resources, if due. A task that a person requested takes priority.
pub fn recovery(ledger: &Ledger) -> Option<Task> {
    let resources = ledger.runs.unrecorded.as_ref()?.to_recover();
    (!resources.is_empty() && ledger.request.options.task.is_none()).then_some(Task::Recover { resources })
}

/// Records the result of the run that has tried [`recovery`].
pub fn record_recovery(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    let Ledger { runs, sync, .. } = &mut draft.ledger;
    let Some(mut unrecorded) = runs.unrecorded.take() else { return };
    let what = format!("Run {}, which imports what run {} has created,", run.number, unrecorded.run);
    let event = match outcome {
        Outcome::AwaitingApproval | Outcome::WaitingForWindow | Outcome::Withdrawn => None,
        Outcome::Succeeded => {
            let tried = unrecorded.to_recover();
            let count = tried.iter().filter(|resource| record.recovered.contains(&resource.address)).count();
            let message = format!("{what} has brought {count} of {} resources into the state.", tried.len());
            unrecorded.resources.retain(|resource| !record.recovered.contains(&resource.address));
            unrecorded.record_obstacles(&record.unrecorded);
            unrecorded.recovery = if unrecorded.is_worth_a_retry() {
                unrecorded.recovery.after_a_failure()
            } else {
                Recovery::Over
            };
            if unrecorded.recovery != Recovery::Over {
                let why = format!(
                    "{message} An import has failed for a reason that may pass. The details are in Secret {}.",
                    facts.report_secret()
                );
                sync.fail(&run.attempt, Reason::ApplyFailed, why, facts.now);
            }
            Some(EventMessage::normal("ResourcesRecovered", message))
        }
        Outcome::Failed { reason, message } => {
            let is_final = matches!(reason, Reason::Cancelled | Reason::PolicyDenied);
            unrecorded.recovery =
                if is_final { Recovery::Over } else { unrecorded.recovery.after_a_failure() };
            let message = format!("{what} has failed: {}", text::line(message, 1500));
            if unrecorded.recovery == Recovery::Over {
                Some(EventMessage::warning("UnrecordedResources", message))
            } else {
                sync.fail(&run.attempt, *reason, message, facts.now);
                None
            }
        }
    };
    unrecorded.drop_needless_values();
    runs.set_unrecorded(unrecorded);
    event.into_iter().for_each(|event| draft.emit_event(event));
}

/// A request for a run ends a recovery that is failing. The request also counts as consent to continue
/// without the resources, unless consent is required and the status showed another reason, such as `Cancelled`.
pub fn accept_run_request(facts: &Facts, ledger: &mut Ledger, token: &str) {
    let is_rejected = ledger.runs.current_rejection().is_some();
    let Some(unrecorded) = &mut ledger.runs.unrecorded else { return };
    let is_going_well = !unrecorded.to_recover().is_empty()
        && unrecorded.recovery == Recovery::Due { failures: 0 }
        && !is_rejected;
    if unrecorded.request.as_deref() == Some(token) || is_going_well {
        return;
    }
    unrecorded.recovery = Recovery::Over;
    unrecorded.drop_needless_values();
    let shown = facts.observed.configuration.as_ref().and_then(Configuration::reason);
    if !waits_for_a_person(facts) || shown == Some(Reason::UnrecordedResources) {
        ledger.runs.give_up_unrecorded();
    }
}

fn waits_for_a_person(facts: &Facts) -> bool {
    let asked = facts
        .observed
        .configuration
        .as_ref()
        .and_then(|configuration| configuration.spec.on_unrecorded_resources);
    asked.unwrap_or(facts.settings.on_unrecorded_resources) == UnrecordedPolicy::Wait
}

/// Whether unrecorded resources block a deletion, even if the state is empty.
pub fn blocks_deletion(facts: &Facts, ledger: &Ledger) -> bool {
    let is_recoverable =
        ledger.runs.unrecorded.as_ref().is_some_and(|unrecorded| !unrecorded.to_recover().is_empty());
    is_recoverable || may_go_on(facts, ledger).is_err()
}

pub fn may_go_on(facts: &Facts, ledger: &Ledger) -> Result<(), Blocked> {
    match &ledger.runs.unrecorded {
        Some(unrecorded) if waits_for_a_person(facts) => {
            Err(Blocked::new(Reason::UnrecordedResources, advice::message(facts, unrecorded)))
        }
        _ => Ok(()),
    }
}
