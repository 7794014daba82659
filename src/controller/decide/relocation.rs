//! Moving a state: copy it, note the new place, and only then remove the old one.

use super::state::readable;
use super::{Effect, Notice, Pass, Step, Verdict, run};
use crate::api::Reason;
use crate::controller::observed::Site;
use crate::storage::state::Content;

/// The state is gone from where it was, and is found where the spec now says.
pub fn follow_if_moved(pass: &mut Pass, site: &Site) -> Step {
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

pub fn move_if_asked(pass: &mut Pass, from: &Site, content: &Content, lock: &Step) -> Step {
    let Some(to) = &pass.seen.destination else { return Ok(()) };
    if to.location == from.location {
        pass.ledger.state.iter_mut().for_each(|known| known.request = to.request.clone());
        return Ok(());
    }
    lock.clone()?;
    run::wait_for_pods(pass)?;
    let ours = &content.summary.version;
    let copy = Effect::CreateState { at: to.location.clone(), packed: content.packed.clone() };
    match to
        .stored
        .as_ref()
        .map(|stored| readable(pass, to, stored))
        .transpose()?
        .map(|it| &it.summary.version)
    {
        None => pass.emit(copy),
        Some(theirs) if theirs.continues(ours) => {}
        // An earlier move was cut off, and the state has gone on since.
        Some(theirs)
            if ours.continues(theirs) && to.stored.as_ref().is_some_and(|it| it.owner().is_some()) =>
        {
            pass.effects.extend([Effect::RemoveState(to.location.clone()), copy]);
        }
        Some(_) => {
            let message = format!(
                "The state cannot move from Secret {} to {}, which holds another.",
                from.location, to.location
            );
            return Err(Verdict::new(Reason::StateConflict, message));
        }
    }
    Err(switch(pass, from, to))
}

fn switch(pass: &mut Pass, from: &Site, to: &Site) -> Verdict {
    if let Some(known) = &mut pass.ledger.state {
        (known.location, known.request) = (to.location.clone(), to.request.clone());
    }
    pass.ledger.discarded = Some(from.location.clone());
    pass.commit();
    let message = format!("Moved the state from Secret {} to {}.", from.location, to.location);
    pass.emit(Effect::Announce(Notice::normal("StateMoved", message.clone())));
    pass.look_again(message)
}
