//! Moves a state between Secrets: copies the state, records the new location, and only then removes the old
//! Secret.

use super::lock::{self, LockStatus};
use super::ownership;
use crate::api::Reason;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, StateEffect};
use crate::controller::configuration::decide::decision::halt::{Blocked, Halt, Step};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::Ledger;
use crate::model::state::{Content, Location, Stored};

pub const REMOVING: &str = "Removing a state that is no longer used.";

/// For a state that is gone from its recorded location, and is found at the location that the spec now names.
pub fn follow_if_moved(facts: &Facts, draft: &mut Draft, from: &StateView) -> Step {
    let (None, Some(to), Some(known)) =
        (&from.stored, &facts.observed.state.destination, draft.ledger.state.in_secrets())
    else {
        return Ok(());
    };
    match ownership::readable(facts, &draft.ledger, to) {
        Ok(content) if content.summary.version.continues(&known.version) => Err(switch(draft, from, to)),
        Ok(_) | Err(_) => Ok(()),
    }
}

pub fn move_if_asked(
    facts: &Facts,
    draft: &mut Draft,
    from: &StateView,
    content: &Content,
    lock: &LockStatus,
) -> Step {
    let Some(to) = &facts.observed.state.destination else { return Ok(()) };
    if to.location == from.location {
        record_place(&mut draft.ledger, to);
        return Ok(());
    }
    lock.free()?;
    lock::no_pod_left(facts)?;
    let is_own_half_made_copy = |stored: &Stored| {
        draft.ledger.state.discarded.as_ref() == Some(&to.location)
            && stored.owner().as_ref() == Some(&facts.observed.name)
    };
    if to.stored.as_ref().is_none_or(is_own_half_made_copy) {
        ownership::may_create(&facts.observed.name, &to.location)?;
        if to.stored.is_some() {
            remove_discarded(draft, to.location.clone());
        }
        // Until the switch, the copy counts as discarded. So an interrupted move leaves nothing behind.
        (draft.ledger.state.discarded, draft.ledger.state.is_moving) = (Some(to.location.clone()), true);
        draft.commit();
        draft.emit(StateEffect::CreateState { at: to.location.clone(), packed: content.packed.clone() });
    } else if !ownership::readable(facts, &draft.ledger, to)?
        .summary
        .version
        .continues(&content.summary.version)
    {
        if content.summary.is_provably_empty() {
            return Err(discard(&mut draft.ledger, from.location.clone()));
        }
        let message = format!(
            "The state cannot move from Secret {} to {}, which holds another.",
            from.location, to.location
        );
        return Err(Blocked::new(Reason::StateConflict, message).into());
    }
    Err(switch(draft, from, to))
}

/// A state that lists no resources is discarded instead of moved to an external backend, so any state in that
/// backend is used.
pub fn discard_if_empty(ledger: &mut Ledger, content: Option<&Content>) -> Step {
    let is_empty = content.is_some_and(|content| content.summary.is_provably_empty());
    match ledger
        .state
        .in_secrets()
        .filter(|known| !known.in_use || is_empty)
        .map(|known| known.location.clone())
    {
        Some(location) => Err(discard(ledger, location)),
        None => Ok(()),
    }
}

/// A ledger write that switches to the copy may have timed out and still arrive. Writing the ledger first
/// makes that late write fail.
pub fn remove_discarded(draft: &mut Draft, location: Location) {
    draft.ledger.state.is_moving = false;
    draft.commit();
    draft.emit(StateEffect::RemoveState(location));
}

fn discard(ledger: &mut Ledger, location: Location) -> Halt {
    ledger.forget_state();
    ledger.state.discarded = Some(location);
    Halt::LookAgain(REMOVING.into())
}

fn switch(draft: &mut Draft, from: &StateView, to: &StateView) -> Halt {
    record_place(&mut draft.ledger, to);
    (draft.ledger.state.discarded, draft.ledger.state.is_moving) = (Some(from.location.clone()), false);
    draft.commit();
    let message = format!("Moved the state from Secret {} to {}.", from.location, to.location);
    draft.emit(Effect::CreateEvent(EventMessage::normal("StateMoved", message.clone())));
    Halt::LookAgain(message)
}

fn record_place(ledger: &mut Ledger, view: &StateView) {
    if let Some(known) = ledger.state.in_secrets_mut() {
        (known.location, known.request) = (view.location.clone(), view.request.clone());
    }
}
