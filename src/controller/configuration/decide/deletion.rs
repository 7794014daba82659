//! A Configuration that is being deleted, or is gone: destroy, or keep the state, and clean up.

use std::time::Duration;

use kube::ResourceExt;

use super::effect::Effect;
use super::intent::Intent;
use super::{Pass, Step, Verdict, adoption, after, check, history, launch, order, request, run, state};
use crate::api::names::{DELETION_PROTECTION, FINALIZER};
use crate::api::{Configuration, Reason};
use crate::controller::reporting::notice::Notice;
use crate::model::ledger::Ledger;

/// How long a restored ledger waits for its Configuration to be restored too.
const RESTORE_WINDOW: Duration = Duration::from_secs(3600);
/// How long `forceDelete` lets a running engine take to stop and save its state.
const FORCED_GRACE_SECONDS: u32 = 120;

/// Whether another finalizer keeps the object, and its status has yet to say that our part is over.
pub fn needs_a_last_word(configuration: &Configuration) -> bool {
    let is_final = |reason| matches!(reason, Reason::Destroyed | Reason::Released);
    configuration.finalizers().iter().any(|it| it != FINALIZER)
        && !configuration.reason().is_some_and(is_final)
}

fn last_word(reason: Reason, what: &str) -> Verdict {
    Verdict::new(reason, format!("{what} Only others' finalizers keep this object."))
}

fn let_go() -> Verdict {
    last_word(Reason::Released, "The controller has let go of this Configuration.")
}

/// Returns `Ok`, with the last thing to say, once the Configuration is let go.
pub fn finish(pass: &mut Pass, configuration: Option<&Configuration>) -> Step<Verdict> {
    let is_held = configuration.is_some_and(Configuration::has_finalizer);
    if !is_held
        && (pass.seen.ledger.is_none() || pass.ledger.retired || is_being_restored(pass, configuration))
    {
        // Release 0.1.0 went on claiming a state that it had kept.
        pass.effects.extend(pass.ledger.claim.take_if(|_| pass.ledger.retired).map(Effect::Unclaim));
        return Ok(let_go());
    }
    (pass.ledger.retired, pass.ledger.checked) = (false, None);
    check::follow(pass, false);
    if let Some(it) = configuration.filter(|it| pass.seen.ledger.is_none() && !it.is_protected()) {
        let is_kept = it.spec.delete_resource == Some(false) || pass.seen.crd_is_deleted;
        match adoption::account_for_past(pass, it) {
            // Whatever is there is left exactly as it is.
            Err(trouble) if it.is_forced() || (is_kept && trouble.reason != Reason::Queued) => {
                remove_finalizer(pass);
                return Ok(let_go());
            }
            result => result?,
        }
    }
    // Whoever has removed our finalizer wants nothing destroyed, even if another keeps the object.
    match configuration.filter(|_| is_held) {
        Some(it) if it.is_protected() => {
            run::follow(pass, None)?;
            let message = format!(
                "Deletion is protected. Unset spec.deletionProtection and the annotation {DELETION_PROTECTION} to go on."
            );
            Err(Verdict::new(Reason::DeletionProtected, message))
        }
        Some(it) if it.is_forced() => force(pass),
        Some(it) if it.spec.delete_resource != Some(false) && !pass.seen.crd_is_deleted => destroy(pass, it),
        _ => {
            run::follow(pass, None)?;
            keep(pass)
        }
    }
}

fn is_being_restored(pass: &mut Pass, configuration: Option<&Configuration>) -> bool {
    let until =
        pass.seen.ledger_restored_at.filter(|_| configuration.is_none()).map(|at| after(at, RESTORE_WINDOW));
    let Some(until) = until.filter(|until| pass.now < *until) else { return false };
    pass.wake_at(until);
    true
}

fn destroy(pass: &mut Pass, configuration: &Configuration) -> Step<Verdict> {
    run::follow(pass, Intent::destroy(pass, configuration).as_ref().ok())?;
    // After the first attempt, a new value asks for another with the spec as it is by then.
    if pass.ledger.doomed.is_some() {
        request::take(pass, configuration)?;
    }
    let state = match state::secure(pass) {
        Ok(state) => state,
        Err(trouble) if trouble.reason == Reason::Queued || pass.ledger.state.is_some() => {
            return Err(trouble);
        }
        // The trouble is with a state that never was this Configuration's.
        Err(_) => return erase(pass),
    };
    let is_empty = match state.content.map(|content| content.summary.resources) {
        Some(Some(resources)) => resources == 0,
        None if pass.ledger.external.is_none() => true,
        _ => pass.ledger.destroyed,
    };
    // Even with no resources it may have outputs that others read, or dependencies of its own.
    if !is_empty || pass.ledger.has_outputs || pass.ledger.consumed.is_some() {
        order::wait_for_dependants(pass)?;
    }
    if is_empty {
        state.content.map_or(Ok(()), |_| state.lock)?;
        return erase(pass);
    }
    let doom = Intent::doom(pass, configuration);
    pass.ledger.doomed.get_or_insert(doom);
    let intent = Intent::destroy(pass, configuration)?;
    Err(launch::start(pass, &intent, &state)?)
}

fn force(pass: &mut Pass) -> Step<Verdict> {
    for pod in pass.seen.pods.iter().filter(|pod| !pod.has_ended()) {
        run::hurry(pass, pod, FORCED_GRACE_SECONDS);
    }
    run::follow(pass, None)?;
    // Ahead of all that could be refused. What remains is then swept as a leftover.
    pass.commit();
    remove_finalizer(pass);
    keep(pass)
}

/// Destroys nothing. The state and the ledger stay for a successor, unless they hold nothing.
fn keep(pass: &mut Pass) -> Step<Verdict> {
    match state::secure(pass) {
        Err(moving) if moving.reason == Reason::Queued => return Err(moving),
        Ok(_) if pass.ledger.external.as_ref().is_some_and(|it| it.resources != Some(0)) => {}
        Ok(state) if state.content.is_none_or(|content| content.summary.is_provably_empty()) => {
            // Whoever holds the lock may be about to put something in it.
            state.content.map_or(Ok(()), |_| state.lock)?;
            return erase(pass);
        }
        Ok(_) | Err(_) => {}
    }
    let location = pass.ledger.state.as_ref().map(|known| known.location.clone());
    let place = match (&location, &pass.ledger.external) {
        (Some(location), _) => format!("Secret {location}"),
        (None, Some(known)) => format!("the {} backend", known.backend.type_),
        (None, None) => return erase(pass),
    };
    let message = format!("Nothing was destroyed. The state is kept in {place}.");
    remove_helpers(pass);
    // A Secret that is being deleted and could not be moved goes now; its copy in the history stays.
    pass.effects.extend(location.map(Effect::UnprotectState));
    pass.emit(Effect::Announce(Notice::normal("StateKept", message.clone())));
    // So that a Configuration of another name can take the state over.
    pass.effects.extend(pass.ledger.claim.take().map(Effect::Unclaim));
    let ledger = &mut pass.ledger;
    (ledger.retired, ledger.failure, ledger.awaiting) = (true, None, None);
    ledger.unreported = None;
    pass.commit();
    remove_finalizer(pass);
    Ok(last_word(Reason::Released, &message))
}

/// The ledger goes last: with the finalizer still on, its absence would look like a loss.
fn erase(pass: &mut Pass) -> Step<Verdict> {
    let what = if pass.ledger.destroyed {
        "The infrastructure is destroyed."
    } else {
        "There was nothing to destroy."
    };
    if pass.ledger.destroyed {
        pass.emit(Effect::Announce(Notice::normal("Destroyed", what.into())));
    }
    remove_helpers(pass);
    history::erase(pass);
    pass.effects.extend(pass.ledger.claim.take().map(Effect::Unclaim));
    pass.effects.extend(pass.ledger.has_kept_outputs.then_some(Effect::RemoveOutputs));
    let discarded = pass.ledger.state.take().map(|known| known.location);
    let Ledger { key, runs, saved_in, has_strays, .. } = pass.ledger.clone();
    pass.ledger =
        Ledger { key, runs, saved_in, has_strays, discarded: discarded.clone(), ..Ledger::default() };
    pass.commit();
    pass.effects.extend(discarded.map(Effect::RemoveState));
    remove_finalizer(pass);
    pass.emit(Effect::DeleteLedger);
    Ok(last_word(Reason::Destroyed, what))
}

fn remove_helpers(pass: &mut Pass) {
    // Workloads go on using the infrastructure after the controller is uninstalled.
    let retain = pass.seen.configuration.as_ref().map(|it| it.spec.retains_connection_secret());
    if !pass.seen.crd_is_deleted
        && let Some(published) = pass.ledger.published.take().filter(|it| !retain.unwrap_or(it.retain))
    {
        pass.emit(Effect::Unpublish(published.secret));
    }
    let state = pass.ledger.state.as_ref().map(|known| known.location.namespace.clone());
    let namespaces = std::mem::take(&mut pass.ledger.namespaces).into_iter().chain(state).collect();
    run::dismiss_pods(pass);
    if let Some(predecessor) = pass.ledger.predecessor.as_ref().filter(|_| !pass.seen.crd_is_deleted) {
        pass.emit(Effect::RemoveUpstreamObjects(predecessor.stems.clone()));
    }
    pass.emit(Effect::RemoveHelpers { namespaces });
    if pass.ledger.has_strays {
        let message = format!(
            "A killed run left resources that are in no state. Secret {} lists them, and is kept.",
            pass.report()
        );
        pass.emit(Effect::Announce(Notice::warning("UnrecordedResources", message)));
    } else {
        pass.emit(Effect::RemoveReport);
    }
}

fn remove_finalizer(pass: &mut Pass) {
    let is_held = pass.seen.configuration.as_ref().is_some_and(Configuration::has_finalizer);
    if is_held && !pass.effects.contains(&Effect::RemoveFinalizer) {
        pass.emit(Effect::RemoveFinalizer);
    }
}
