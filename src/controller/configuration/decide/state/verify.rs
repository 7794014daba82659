//! Checks, between runs, that the stored state matches the state that the ledger records.

use kube::api::ObjectMeta;

use super::lock::{self, LockStatus};
use super::{external, history, ownership, relocation, rollback};
use crate::api::Reason;
use crate::api::names::{ABANDON_STATE, STATE_FINALIZER};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, StateEffect};
use crate::controller::configuration::decide::decision::halt::{Blocked, Halt, Step, Waiting};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{History, KnownState, Ledger, StateStore};
use crate::model::state::{Content, Location, Stored, piece_count};
use crate::text;

/// A state that a run may be started on.
pub struct VerifiedState<'a> {
    /// `None` if the state is external, or if there has never been a state.
    pub content: Option<&'a Content>,
    pub lock: LockStatus,
}

impl VerifiedState<'_> {
    /// An empty state must not be removed while locked: the lock holder may be about to add resources.
    pub fn lock_on_content(&self) -> Result<(), Waiting> {
        self.content.map_or(Ok(()), |_| self.lock.free())
    }
}

pub fn verify<'a>(facts: &Facts<'a>, draft: &mut Draft) -> Step<VerifiedState<'a>> {
    rollback::resolve(facts, draft)?;
    let destination = facts.observed.state.destination.as_ref().map(|view| &view.location);
    let discarded = draft.ledger.state.discarded.clone().filter(|location| Some(location) != destination);
    if let Some(location) = discarded
        && !is_known_state_lost(facts, &draft.ledger)
    {
        // A run that was cancelled after moving the state ends before its pod has released the lock.
        lock::no_pod_left(facts)?;
        relocation::remove_discarded(draft, location);
        draft.ledger.state.discarded = None;
        return Err(Halt::LookAgain(relocation::REMOVING.into()));
    }
    match (draft.ledger.state.external().cloned(), &facts.observed.state.current) {
        (None, Some(view)) => return verify_secrets(facts, draft, view),
        (Some(known), _) => external::verify(facts, draft, &known)?,
        (None, None) => {}
    }
    Ok(VerifiedState { content: None, lock: LockStatus::Free })
}

/// If the known state is lost, a discarded state may be the last copy.
fn is_known_state_lost(facts: &Facts, ledger: &Ledger) -> bool {
    let is_there = |known: &KnownState| {
        facts.state_content().is_some_and(|content| content.summary.version.continues(&known.version))
    };
    ledger.state.in_secrets().is_some_and(|known| known.in_use && !is_there(known))
}

fn verify_secrets<'a>(facts: &Facts<'a>, draft: &mut Draft, view: &'a StateView) -> Step<VerifiedState<'a>> {
    let lock = lock::recover(facts, draft, view);
    if view.is_unreadable() {
        // Whoever holds the lock may be halfway through a write.
        lock.free()?;
    }
    relocation::follow_if_moved(facts, draft, view)?;

    let abandon = draft.ledger.state.take_abandon_request(facts.annotation(ABANDON_STATE));
    let content = compare(facts, &mut draft.ledger, view)
        .map_err(|problem| abandon_or_block(facts, draft, view, problem, abandon))?;
    if let (Some(stored), Some(content)) = (&view.stored, content) {
        draft.emit_all(repair_secrets(&view.location, stored, content, &lock));
        if stored.is_deleted() {
            draft.add_to_message(format!(
                "Secret {} is being deleted, and only a finalizer keeps it. Change spec.backend to move it.",
                view.location
            ));
        }
        history::copy(facts, draft, content);
        relocation::move_if_asked(facts, draft, view, content, &lock)?;
    }
    Ok(VerifiedState { content, lock })
}

/// Compares the stored state with the ledger's record, and updates the record.
fn compare<'a>(
    facts: &Facts,
    ledger: &mut Ledger,
    view: &'a StateView,
) -> Result<Option<&'a Content>, Blocked> {
    let location = &view.location;
    if view.stored.is_none() {
        let is_expected = ledger
            .state
            .in_secrets()
            .is_some_and(|known| known.in_use || facts.observed.state.destination.is_some());
        let missing = Blocked::new(Reason::StateMissing, format!("The state in Secret {location} is gone."));
        return if is_expected { Err(missing) } else { Ok(None) };
    }
    let content = ownership::readable(facts, ledger, view)?;
    let found = &content.summary.version;
    let has_resources = !content.summary.is_provably_empty();
    let mut known = ledger.state.in_secrets().cloned().unwrap_or_else(|| view.known_as(found));
    if !found.continues(&known.version) {
        let message =
            format!("The state in Secret {location} has {found}, but was left with {}.", known.version);
        return Err(Blocked::new(Reason::StateConflict, message));
    }
    // A later serial than at the time of the loss means that someone has pushed the lost file.
    let was_behind = facts
        .observed
        .ledger
        .as_ref()
        .and_then(|ledger| ledger.state.in_secrets())
        .is_some_and(|known| known.behind);
    let is_behind = known.behind && !(was_behind && found.serial > known.version.serial);
    // If no apply has begun on this state, someone else has added the resources.
    known.unverified |= has_resources && !known.in_use;
    known.in_use |= has_resources;
    if known.version != *found {
        // The plan was made for another state.
        ledger.sync.withdraw_plan();
    }
    ledger.state.store =
        StateStore::Secrets(KnownState { version: found.clone(), behind: is_behind, ..known });
    if is_behind {
        let message =
            format!("A run ended without saving its state, so Secret {location} is behind reality.");
        return Err(Blocked::new(Reason::StateNotSaved, message));
    }
    Ok(Some(content))
}

/// Forgets a state that has a problem if the state was never used, or if the annotation `abandon` names it.
fn abandon_or_block(
    facts: &Facts,
    draft: &mut Draft,
    view: &StateView,
    problem: Blocked,
    abandon: Option<String>,
) -> Halt {
    let Some(known) = draft.ledger.state.in_secrets() else { return problem.into() };
    if known.in_use {
        let lineage = text::line(&known.version.lineage, 64);
        if abandon.as_ref() != Some(&lineage) {
            let copy = draft
                .ledger
                .state
                .discarded
                .iter()
                .map(|location| format!(" Secret {location} has a copy from a move, and is kept."));
            let message = format!(
                "{}{} {}",
                problem.message,
                String::from_iter(copy),
                how_to_proceed(facts, &draft.ledger.history, &lineage)
            );
            return Blocked { message, ..problem }.into();
        }
        let message = format!("Gave up the state with {}, as the annotation asks.", known.version);
        draft.emit(Effect::CreateEvent(EventMessage::warning("StateAbandoned", message)));
        // The last copy is kept, for a person to remove.
        let copy = draft.ledger.state.discarded.take();
        draft.emit_all(copy.map(StateEffect::UnprotectState));
        draft.ledger.state.is_moving = false;
    }
    draft.ledger.forget_state();
    if view.is_unreadable() {
        draft.ledger.state.discarded = Some(view.location.clone());
    }
    Halt::LookAgain("Starting afresh.".into())
}

fn how_to_proceed(facts: &Facts, history: &History, lineage: &str) -> String {
    let newest = history
        .snapshots
        .first()
        .map(|snapshot| facts.observed.name.snapshot(&facts.settings.own_namespace, snapshot.number));
    let copy = newest.map(|secret| format!(" (the last copy is in Secret {secret})")).unwrap_or_default();
    let is_already_used = facts.annotation(ABANDON_STATE) == Some(lineage);
    let again = if is_already_used { " It has acted once already, so remove it first." } else { "" };
    format!(
        "Nothing runs until the right state is restored{copy}. To go on with whatever is there instead, \
         set the annotation {ABANDON_STATE}={lineage}.{again}"
    )
}

/// Restores labels and finalizers that the Secrets lack, and removes Secrets that the state no longer needs.
fn repair_secrets(at: &Location, stored: &Stored, content: &Content, lock: &LockStatus) -> Vec<Effect> {
    let count = piece_count(content.packed.len());
    let mut effects = Vec::new();
    let is_marked = |piece: &ObjectMeta| {
        let has_label =
            |(key, value)| piece.labels.as_ref().and_then(|labels| labels.get(key)) == Some(value);
        let is_protected = piece.finalizers.iter().flatten().any(|finalizer| finalizer == STATE_FINALIZER);
        at.labels().iter().all(has_label) && (is_protected || piece.deletion_timestamp.is_some())
    };
    if stored.owner().is_none() || !stored.pieces.iter().take(count).all(is_marked) {
        effects.push(Effect::State(StateEffect::ClaimState { at: at.clone(), count }));
    }
    if lock.free().is_ok() && !content.torn && (stored.staged > 0 || stored.pieces.len() > count) {
        let base_version = stored.pieces.first().and_then(|base| base.resource_version.clone());
        effects.push(Effect::State(StateEffect::TrimState { at: at.clone(), count, base_version }));
    }
    effects
}
