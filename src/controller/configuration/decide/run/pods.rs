//! Pods that block a run, or that are no longer needed.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::Reason;
use crate::api::names::ObjectName;
use crate::controller::configuration::decide::decision::effect::{Effect, RunnerEffect};
use crate::controller::configuration::decide::decision::halt::Waiting;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::state::lock;
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::Ledger;

/// The grace period for a pod in which no engine runs.
const BRIEF_SECONDS: u32 = 2;
/// The Jobs and pods of kubevela/terraform-controller have no label that a watch could select.
const UPSTREAM_RECHECK: Duration = Duration::from_secs(2);

/// The Jobs of kubevela/terraform-controller take no lock. A Job that is between two attempts is stopped,
/// since the Job might retry for ever.
pub fn no_upstream_job(facts: &Facts) -> Result<(), Waiting> {
    let Some(leftovers) = &facts.observed.lifecycle.leftovers else { return Ok(()) };
    let Some(job) = leftovers.unfinished_job() else { return Ok(()) };
    let stop = |job: &ObjectName| {
        let message = format!("Stopped Job {job} of kubevela/terraform-controller between two attempts.");
        [
            Effect::Runner(RunnerEffect::DeleteJob(job.clone())),
            Effect::CreateEvent(EventMessage::normal("JobStopped", message)),
        ]
    };
    let message = format!(
        "Waiting for Job {job} of kubevela/terraform-controller to end. If it never will, delete it."
    );
    let waiting = Waiting::new(Reason::Queued, message).recheck_at(after(facts.now, UPSTREAM_RECHECK));
    Err(Waiting { remedies: leftovers.idle_jobs(facts.now).flat_map(stop).collect(), ..waiting })
}

/// Removes the pods of past runs that a sidecar keeps running, or that will never start.
pub fn remove_idle(facts: &Facts, ledger: &Ledger) -> Vec<Effect> {
    let is_idle = |pod: &&PodView| {
        let is_past = ledger.runs.current.as_ref().is_none_or(|run| run.job.name != pod.run);
        is_past
            && match &pod.runner_state {
                // Status lags: a pod that seems to be starting well may already have done its run.
                RunnerState::Starting { trouble } => trouble.is_some(),
                RunnerState::Running => false,
                RunnerState::Ended { .. } => pod.has_running_sidecar,
            }
    };
    let remove = |pod: &PodView| {
        let job = Some(pod.name.beside(&pod.run)).filter(ObjectName::is_valid);
        Some(
            [delete_within(pod, BRIEF_SECONDS, facts.now)?]
                .into_iter()
                .chain(job.map(RunnerEffect::DeleteJob).map(Effect::Runner)),
        )
    };
    facts.observed.runner.pods.iter().filter(is_idle).filter_map(remove).flatten().collect()
}

/// Deletes the pods when the Configuration is deleted. Pods that were deleted with their Jobs would get the
/// long grace period that is meant for a running engine.
pub fn delete_unfinished(facts: &Facts) -> Vec<Effect> {
    let holder = lock::own_holder(facts).map(|runner| &runner.pod);
    let is_needless =
        |pod: &&PodView| (!pod.has_ended() || pod.has_running_sidecar) && holder != Some(&pod.name.name);
    facts
        .observed
        .runner
        .pods
        .iter()
        .filter(is_needless)
        .filter_map(|pod| delete_within(pod, BRIEF_SECONDS, facts.now))
        .collect()
}

/// `None` if the pod is already due to be deleted within that time.
pub fn delete_within(pod: &PodView, grace_seconds: u32, now: Timestamp) -> Option<Effect> {
    let limit = after(now, Duration::from_secs(u64::from(grace_seconds) + 1));
    pod.deleted_by
        .is_none_or(|by| by > limit)
        .then(|| Effect::Runner(RunnerEffect::DeletePod { pod: pod.name.clone(), grace_seconds }))
}
