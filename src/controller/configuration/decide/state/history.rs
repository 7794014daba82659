//! Copies of the last few states, kept in the controller's namespace where no run can reach them.

use std::sync::Arc;

use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, StateEffect};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{History, Ledger, Snapshot};
use crate::model::state::Content;
use crate::model::state::tfstate::{Summary, Version};

/// Copies the state, unless it has never been in use or has a copy already.
pub fn copy(facts: &Facts, draft: &mut Draft, content: &Content) {
    let Ledger { state, history, .. } = &mut draft.ledger;
    let version = &content.summary.version;
    if !state.in_secrets().is_some_and(|known| known.in_use) || history.copy_of(version).is_some() {
        return;
    }
    let refusal = facts.observed.controller.refusals.history.as_ref();
    let was_behind = std::mem::replace(&mut history.is_behind, refusal.is_some());
    match refusal {
        Some(words) => {
            let message = format!("The history has no copy of the latest state: {words}.");
            draft.retry_refused_write("StateNotCopied", message, !was_behind);
        }
        None => add(facts, draft, version.clone(), content.packed.clone()),
    }
}

/// Copies an external state as it was before a run edited the state.
pub fn copy_external(facts: &Facts, draft: &mut Draft, packed: Arc<[u8]>) {
    match (&facts.observed.controller.refusals.history, Summary::unpack(&packed)) {
        (Some(words), _) => {
            let message = format!("The history has no copy of the state from before the edit: {words}.");
            draft.emit_event(EventMessage::warning("StateNotCopied", message));
        }
        (None, Some((summary, ..))) => add(facts, draft, summary.version, packed),
        (None, None) => {}
    }
}

fn add(facts: &Facts, draft: &mut Draft, version: Version, packed: Arc<[u8]>) {
    let Ledger { history, outputs, runs, .. } = &mut draft.ledger;
    // The copy from before an edit must not be rotated out by the copy from after the edit.
    let least = if runs.last_writer().is_some_and(|run| run.operation.edits_state()) { 2 } else { 1 };
    let number = history.next_number();
    let snapshot = Snapshot { number, version, bytes: packed.len() };
    let rotated = history.add(snapshot, facts.settings.history_limit.max(least), outputs.last_good_copy());
    draft.emit(StateEffect::SaveSnapshot { number, packed });
    draft.emit_all(rotated.into_iter().map(|number| StateEffect::RemoveSnapshot { number }));
}

/// Keeps an adopted state as it was before this controller's first write.
pub fn back_up(draft: &mut Draft, packed: Arc<[u8]>) {
    draft.emit(StateEffect::SaveSnapshot { number: History::BACKUP, packed });
    draft.ledger.history.has_backup = true;
}

/// Includes the next snapshot, which an interrupted reconcile may have written without recording it.
pub fn remove_all(history: &History) -> Vec<Effect> {
    let noted = history.snapshots.iter().map(|snapshot| snapshot.number);
    let numbers = noted.chain([history.next_number()]).chain(history.has_backup.then_some(History::BACKUP));
    numbers.map(|number| Effect::State(StateEffect::RemoveSnapshot { number })).collect()
}
