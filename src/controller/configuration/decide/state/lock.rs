//! The state lock: when to wait for the lock, and when a force-unlock is safe.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::Reason;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, StateEffect};
use crate::controller::configuration::decide::decision::halt::{Blocked, Step, Waiting};
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::observed::StateView;
use crate::controller::configuration::observed::pod::PodView;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::Ledger;
use crate::model::run::record::Record;
use crate::model::state::lock::Runner;
use crate::text;

/// Nodes are not watched, so an unreachable Node is checked again after this long.
const NODE_RECHECK: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub enum LockStatus {
    Free,
    /// A pod of this Configuration holds the lock, and is about to end.
    BeingReleased(Waiting),
    /// Somebody else holds the lock, or a pod on an unreachable Node does.
    Held(Waiting),
}

impl LockStatus {
    pub fn free(&self) -> Result<(), Waiting> {
        match self {
            Self::Free => Ok(()),
            Self::BeingReleased(waiting) | Self::Held(waiting) => Err(waiting.clone()),
        }
    }
}

/// Releases the lock if the holder is a pod of this Configuration whose engine cannot still be running.
pub fn recover(facts: &Facts, draft: &mut Draft, view: &StateView) -> LockStatus {
    let Some(lock) = &view.lock else { return LockStatus::Free };
    let Some(runner) = own_holder(facts) else {
        let message = format!(
            "The state is locked by {}. If that run has died, release it with `terraform force-unlock`, \
             or delete Lease {}.",
            lock.holder(),
            view.location.lease()
        );
        return LockStatus::Held(Waiting::new(Reason::StateLocked, message));
    };
    let pod = facts.observed.runner.pods.iter().find(|pod| pod.name.name == runner.pod);
    if view.holder_is_unreachable && !pod.is_some_and(PodView::was_seen_to_end) {
        let waiting = unreachable(&runner.pod, &runner.node, facts.now);
        draft.requeue_at(waiting.recheck_at);
        return LockStatus::Held(waiting);
    }
    if pod.is_some_and(|pod| !pod.has_ended()) {
        let message = format!("Waiting for pod {} to release the state.", runner.pod);
        return LockStatus::BeingReleased(Waiting::new(Reason::Queued, message));
    }
    if lock.not_saved.is_some() {
        // Releasing the lock erases the only record that the state was not saved.
        record_state_is_behind(&mut draft.ledger, view);
        draft.commit();
    }
    draft.emit(StateEffect::ReleaseLock { at: view.location.clone(), id: lock.id.clone() });
    let message = format!("Released the lock that pod {} held when it ended.", text::line(&runner.pod, 100));
    draft.emit(Effect::CreateEvent(EventMessage::normal("LockRecovered", message)));
    LockStatus::Free
}

/// The holder of the lock, if the holder is a runner of this Configuration.
pub fn own_holder<'a>(facts: &Facts<'a>) -> Option<&'a Runner> {
    let lock = facts.observed.state.current.as_ref()?.lock.as_ref()?;
    lock.info.runner.as_ref().filter(|runner| runner.configuration == facts.observed.name)
}

/// Fails if the running pod cannot save its state, or is unreachable.
pub fn check_holder(facts: &Facts, pod: &PodView, record: &Record) -> Step {
    let mut why = record.unsaved.as_ref().map(|unsaved| &unsaved.why);
    if let Some((view, runner)) = facts.observed.state.current.as_ref().zip(own_holder(facts)) {
        if view.holder_is_unreachable {
            return Err(unreachable(&runner.pod, &runner.node, facts.now).into());
        }
        why = why.or(view.lock.as_ref().and_then(|lock| lock.not_saved.as_ref()));
    }
    why.map_or(Ok(()), |why| Err(not_saved(pod, why).into()))
}

/// For a pod that has ended with a state that it could not save.
pub fn record_state_is_behind(ledger: &mut Ledger, view: &StateView) {
    if let Some(known) = ledger.state.in_secrets_mut() {
        known.mark_behind(view.content().map(|content| &content.summary.version));
    }
}

pub fn not_saved(pod: &PodView, why: &str) -> Blocked {
    let why = text::line(why, 800);
    let message =
        format!("Pod {} cannot save the state, and keeps trying: {why}. Do not delete the pod.", pod.name);
    Blocked::new(Reason::StateNotSaved, message)
}

pub fn unreachable(pod: &str, node: &str, now: Timestamp) -> Waiting {
    let message = format!(
        "The state is locked by pod {} on Node {node}, which is not Ready, so the engine may still be running. \
         This resolves itself when the Node is back or is deleted.",
        text::line(pod, 100)
    );
    Waiting::new(Reason::StateLocked, message).recheck_at(after(now, NODE_RECHECK))
}

/// There are never two runner pods, and no state is moved while a runner pod exists, even a terminating one.
pub fn no_pod_left(facts: &Facts) -> Result<(), Waiting> {
    match facts.observed.runner.pods.iter().find(|pod| pod.blocks_next_run(facts.now)) {
        Some(pod) => Err(Waiting::new(
            Reason::Queued,
            format!("Waiting for pod {} of an earlier run to end.", pod.name),
        )),
        None => Ok(()),
    }
}
