//! Moving a state: copy it, note the new place, and only then remove the old one.

use super::effect::Effect;
use super::state::{discard, readable, rule_out_squatting};
use super::{Pass, Step, Verdict, run};
use crate::api::Reason;
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::notice::Notice;
use crate::model::state::Content;

/// The state is gone from where it was, and is found where the spec now says.
pub fn follow_if_moved(pass: &mut Pass, site: &StateView) -> Step {
    let (None, Some(destination), Some(known)) = (&site.stored, &pass.seen.destination, &pass.ledger.state)
    else {
        return Ok(());
    };
    let found = destination.stored.as_ref().and_then(|stored| readable(pass, destination, stored).ok());
    if !found.is_some_and(|content| content.summary.version.continues(&known.version)) {
        return Ok(());
    }
    Err(switch(pass, site, destination))
}

pub fn move_if_asked(pass: &mut Pass, from: &StateView, content: &Content, lock: &Step) -> Step {
    let Some(to) = &pass.seen.destination else { return Ok(()) };
    if to.location == from.location {
        pass.ledger.state.iter_mut().for_each(|known| known.request = to.request.clone());
        return Ok(());
    }
    lock.clone()?;
    run::wait_for_pods(pass)?;
    let is_our_leftover = pass.ledger.discarded.as_ref() == Some(&to.location);
    match &to.stored {
        Some(stored) if !(is_our_leftover && stored.owner().as_ref() == Some(&pass.seen.name)) => {
            if !readable(pass, to, stored)?.summary.version.continues(&content.summary.version) {
                if content.summary.is_provably_empty() {
                    return Err(discard(pass, from.location.clone()));
                }
                let message = format!(
                    "The state cannot move from Secret {} to {}, which holds another.",
                    from.location, to.location
                );
                return Err(Verdict::new(Reason::StateConflict, message));
            }
        }
        leftover => {
            rule_out_squatting(pass, to)?;
            // Until the switch, the copy counts as rubbish. So a move that is cut off leaves none.
            pass.ledger.discarded = Some(to.location.clone());
            pass.commit();
            pass.effects.extend(leftover.as_ref().map(|_| Effect::RemoveState(to.location.clone())));
            pass.emit(Effect::CreateState { at: to.location.clone(), packed: content.packed.clone() });
        }
    }
    Err(switch(pass, from, to))
}

fn switch(pass: &mut Pass, from: &StateView, to: &StateView) -> Verdict {
    if let Some(known) = &mut pass.ledger.state {
        (known.location, known.request) = (to.location.clone(), to.request.clone());
    }
    pass.ledger.discarded = Some(from.location.clone());
    pass.commit();
    let message = format!("Moved the state from Secret {} to {}.", from.location, to.location);
    pass.emit(Effect::Announce(Notice::normal("StateMoved", message.clone())));
    pass.look_again(message)
}
