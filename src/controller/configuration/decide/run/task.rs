//! Records a task's result in the ledger. A task writes only the state, so what is applied stays applied.

use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::state::history;
use crate::controller::configuration::decide::unrecorded;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::Run;
use crate::model::run::kind::RunKind;
use crate::model::run::options::{Options, Task};
use crate::model::run::record::{Outcome, Record};

pub fn record_result(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    let ledger = &mut draft.ledger;
    if record.applying {
        ledger.runs.applies = ledger.runs.applies.wrapping_add(1);
        ledger.state.in_secrets_mut().into_iter().for_each(|known| known.in_use = true);
    }
    if run.kind == RunKind::Recovery {
        if !matches!(outcome, Outcome::AwaitingApproval | Outcome::WaitingForWindow | Outcome::Withdrawn) {
            ledger.runs.plan.iter_mut().for_each(|plan| plan.id = None);
        }
        return unrecorded::record_recovery(facts, draft, run, record, outcome);
    }
    if let (Outcome::Succeeded, Some(Task::Import { address, .. })) = (outcome, &ledger.request.options.task)
    {
        ledger.runs.remove_from_unrecorded(std::slice::from_ref(address));
    }
    let what = format!("Run {} ({})", run.number, run.operation());
    let event = match outcome {
        Outcome::AwaitingApproval | Outcome::WaitingForWindow | Outcome::Withdrawn => return,
        Outcome::Succeeded => EventMessage::normal("StateChanged", format!("{what} has succeeded.")),
        Outcome::Failed { reason, message } => EventMessage::warning(
            &reason.to_string(),
            format!("{what} has failed, and is not retried: {message}"),
        ),
    };
    ledger.request.options = Options::default();
    ledger.runs.plan.iter_mut().for_each(|plan| plan.id = None);
    draft.emit_event(event);
    if record.applying
        && run.operation().edits_state()
        && let Some(packed) = &record.backup
    {
        history::copy_external(facts, draft, packed.0[..].into());
    }
}
