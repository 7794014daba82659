//! Moving to another name or namespace.
//!
//! Both Configurations must agree: the old one has `move-to`, and the new one `moved-from`. The old one does all
//! the work. The new one writes nothing until it finds a ledger, and that is created last. So at any time at most
//! one of them starts runs, and a move that is cut off goes on from where it was.

use super::{deletion, read_only};
use crate::api::names::{MOVE_TO, MOVED_FROM, ObjectName};
use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, OutputsEffect, ReportEffect};
use crate::controller::configuration::decide::decision::halt::{Blocked, Halt, Step, Waiting};
use crate::controller::configuration::decide::decision::verdict::Verdict;
use crate::controller::configuration::decide::facts::{Facts, requested_run};
use crate::controller::configuration::decide::run::{follow, pods};
use crate::controller::configuration::decide::source::artifacts;
use crate::controller::configuration::decide::state::{history, lock, verify};
use crate::controller::configuration::observed::Successor;
use crate::model::invalid::Invalid;
use crate::model::ledger::Transfer;

pub fn await_handover(configuration: &Configuration) -> Halt {
    match configuration.named_by(MOVED_FROM) {
        Some(Ok(from)) => waiting(format!(
            "Waiting for Configuration {from} to hand over its state, which needs the annotation {MOVE_TO} on it. \
             To start with no state instead, remove the annotation {MOVED_FROM}."
        )),
        _ => malformed(MOVED_FROM),
    }
}

pub fn hand_over(facts: &Facts, draft: &mut Draft) -> Step<Verdict> {
    read_only::cancel(facts, draft);
    follow::follow(facts, draft, None)?;
    let (to, has_begun) = match (
        &draft.ledger.transfer,
        facts.observed.configuration.as_ref().and_then(|configuration| configuration.named_by(MOVE_TO)),
    ) {
        (Some(Transfer::Begun(to)), _) => (to.clone(), true),
        (_, Some(Ok(to))) if to != facts.observed.name && facts.settings.serves(&to.namespace) => (to, false),
        _ => return Err(malformed(MOVE_TO)),
    };
    if facts.observed.configuration.as_ref().is_some_and(Configuration::is_forced) {
        deletion::remove_finalizer(facts, draft);
    }
    if !has_begun {
        lock::no_pod_left(facts)?;
        verify::verify(facts, draft)?.lock.free()?;
    }
    let Successor { configuration, ledger_key } =
        facts.observed.lifecycle.successor.clone().unwrap_or_default();
    match ledger_key {
        Some(key) if has_begun && key == draft.ledger.key => {}
        Some(_) => {
            let message =
                format!("It cannot move to {to}, which has or had a state of its own. Choose another name.");
            return Err(Blocked::new(Reason::StateConflict, message).into());
        }
        None => {
            let agrees = |target: &Configuration| {
                target.is_arriving() && target.named_by(MOVED_FROM) == Some(Ok(facts.observed.name.clone()))
            };
            let Some(successor) = configuration.filter(agrees) else {
                let way_back = if has_begun {
                    String::new()
                } else {
                    format!(" To stay, remove the annotation {MOVE_TO}.")
                };
                return Err(waiting(format!(
                    "No run starts until Configuration {to} exists with the annotation {MOVED_FROM}={}.{way_back}",
                    facts.observed.name
                )));
            };
            draft.ledger.transfer = Some(Transfer::Begun(to.clone()));
            draft.commit();
            let ledger = draft.ledger.for_successor(requested_run(&successor));
            draft.emit(Effect::HandOver { to: to.clone(), ledger: Box::new(ledger) });
        }
    }
    remove_originals(facts, draft);
    draft.ledger.record_moved(to.clone());
    draft.commit();
    moved(facts, draft, &to)
}

fn remove_originals(facts: &Facts, draft: &mut Draft) {
    draft.emit_all(pods::delete_unfinished(facts));
    deletion::remove_runner(draft);
    draft.emit_all(history::remove_all(&draft.ledger.history));
    artifacts::remove_all(draft);
    draft.emit_all([
        Effect::Outputs(OutputsEffect::RemoveOutputs),
        Effect::Report(ReportEffect::RemoveReport),
    ]);
}

/// The ledger stays for as long as the object does, so that the Configuration never starts afresh.
pub fn moved(facts: &Facts, draft: &mut Draft, to: &ObjectName) -> Step<Verdict> {
    draft.outputs = Some(Default::default());
    if !facts.is_deleted() {
        let message =
            format!("Everything has moved to Configuration {to}. Delete this one; that destroys nothing.");
        return Err(Waiting::new(Reason::Moved, message).into());
    }
    deletion::remove_finalizer(facts, draft);
    draft.emit(Effect::DeleteLedger);
    Ok(deletion::released_verdict())
}

fn waiting(message: String) -> Halt {
    Waiting::new(Reason::Moving, message).into()
}

fn malformed(key: &str) -> Halt {
    Invalid::new(format!("The annotation {key} must be the namespace/name of another Configuration that this controller serves.")).into()
}
