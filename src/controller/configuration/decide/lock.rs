//! The state's lock: when to wait for it, and when it is safe to break.

use std::time::Duration;

use super::effect::Effect;
use super::{Pass, Step, Verdict, after};
use crate::api::Reason;
use crate::controller::configuration::observed::StateView;
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::controller::reporting::notice::Notice;
use crate::model::lock::Runner;
use crate::model::record::Record;
use crate::text;

/// Nodes are not watched, so one that does not answer is looked at again after this long.
const NODE_RECHECK: Duration = Duration::from_secs(15);

/// Returns `Ok` if the lock is free once the effects are done. It is broken only if it is held by
/// a pod of this very Configuration whose engine cannot still be running.
pub fn free(pass: &mut Pass, site: &StateView) -> Step {
    let Some(lock) = &site.lock else { return Ok(()) };
    let Some(runner) = our_runner(pass, site) else {
        let message = format!(
            "The state is locked by {}. If that run has died, release it with `terraform force-unlock`, \
             or delete Lease {}.",
            lock.holder(),
            site.location.lease()
        );
        return Err(Verdict::new(Reason::StateLocked, message));
    };
    match pass.seen.pods.iter().find(|pod| pod.name.name == runner.pod).map(|pod| &pod.runner_state) {
        Some(RunnerState::Ended { witnessed: true, .. }) => {}
        _ if site.holder_is_unreachable => return Err(unreachable(pass, &runner.pod, &runner.node)),
        Some(RunnerState::Starting { .. } | RunnerState::Running) => {
            return Err(Verdict::new(
                Reason::Queued,
                format!("Waiting for pod {} to release the state.", runner.pod),
            ));
        }
        Some(RunnerState::Ended { .. }) | None => {}
    }
    if lock.not_saved.is_some() {
        // Releasing the lock erases the only trace of this.
        note_state_is_behind(pass, site);
        pass.commit();
    }
    pass.emit(Effect::ReleaseLock { at: site.location.clone(), id: lock.id.clone() });
    let message = format!("Released the lock that pod {} held when it ended.", text::line(&runner.pod, 100));
    pass.emit(Effect::Announce(Notice::normal("LockRecovered", message)));
    Ok(())
}

/// Says so if the pod that is running cannot store its state, or cannot be heard from.
pub fn check_on_holder(pass: &mut Pass, pod: &PodView, record: &Record) -> Step {
    let mut why = record.unsaved.as_ref().map(|it| &it.why);
    if let Some((site, runner)) =
        pass.seen.state.as_ref().and_then(|site| Some((site, our_runner(pass, site)?)))
    {
        if site.holder_is_unreachable {
            return Err(unreachable(pass, &runner.pod, &runner.node));
        }
        why = why.or(site.lock.as_ref().and_then(|lock| lock.not_saved.as_ref()));
    }
    why.map_or(Ok(()), |why| Err(not_saved(pod, why)))
}

pub fn not_saved(pod: &PodView, why: &str) -> Verdict {
    let why = text::line(why, 800);
    let message =
        format!("Pod {} cannot save the state, and keeps trying: {why}. Do not delete the pod.", pod.name);
    Verdict::new(Reason::StateNotSaved, message)
}

/// For a pod that has ended with a state that it could not save.
pub fn note_state_is_behind(pass: &mut Pass, site: &StateView) {
    let Some(state) = &mut pass.ledger.state else { return };
    (state.behind, state.in_use) = (true, true);
    // What the run did store must not later pass for a rescue of what it did not.
    if let Some(stored) = site.content().filter(|it| it.summary.version.continues(&state.version)) {
        state.version = stored.summary.version.clone();
    }
}

pub fn is_held_by(pass: &Pass, pod: &PodView) -> bool {
    pass.seen
        .state
        .as_ref()
        .and_then(|site| our_runner(pass, site))
        .is_some_and(|runner| runner.pod == pod.name.name)
}

fn our_runner<'a>(pass: &Pass, site: &'a StateView) -> Option<&'a Runner> {
    site.lock.as_ref()?.info.runner.as_ref().filter(|runner| runner.configuration == pass.seen.name)
}

pub fn unreachable(pass: &mut Pass, pod: &str, node: &str) -> Verdict {
    pass.wake_at(after(pass.now, NODE_RECHECK));
    let message = format!(
        "The state is locked by pod {} on Node {node}, which is not Ready, so the engine may still be running. \
         This resolves itself when the Node is back or is deleted.",
        text::line(pod, 100)
    );
    Verdict::new(Reason::StateLocked, message)
}
