//! Following the run that the ledger notes, until it is over.

use std::time::Duration;

use super::effect::Effect;
use super::intent::Intent;
use super::{Pass, Step, Verdict, after, conclusion, launch, lock};
use crate::api::names::ObjectName;
use crate::api::{Operation, Reason};
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::controller::configuration::observed::{RunView, StateView};
use crate::model::ledger::Run;
use crate::model::record::{Outcome, Record};
use crate::model::state::MAX_PIECES;
use crate::text;

/// The grace for a pod in which no engine runs.
const BRIEF_SECONDS: u32 = 2;
/// Quotas are not watched, and the pod has the only copy of the state.
const PIECES_RETRY: Duration = Duration::from_secs(5);

/// Returns `Ok` once no run is under way. A run that has begun is never called off.
pub fn follow(pass: &mut Pass, wanted: Option<&Intent>) -> Step {
    let result = match (pass.ledger.run.clone(), &pass.seen.run) {
        (Some(run), Some(view)) => follow_to_its_end(pass, &run, view, wanted),
        _ => Ok(()),
    };
    note_shortage(pass);
    remove_idle_pods(pass);
    result
}

/// The kubelet says that a pod ran out of memory or disk only after the run has reported its failure.
fn note_shortage(pass: &mut Pass) {
    let last =
        pass.ledger.runs.first().filter(|run| run.finished_at.is_some() && run.operation != Operation::Check);
    let advice = pass
        .seen
        .pods
        .iter()
        .filter(|pod| last.is_some_and(|run| run.job == pod.run))
        .find_map(|pod| pod.shortage);
    if let Some((failure, advice)) = pass.ledger.failure.as_mut().zip(advice)
        && !failure.message.contains(advice)
    {
        failure.message += &format!(" {advice}");
    }
}

/// Ends the check that is under way, if one is. It holds no lock and writes nothing.
pub fn call_off(pass: &mut Pass) {
    let Some(run) = pass.ledger.run.clone().filter(|run| run.operation == Operation::Check) else { return };
    let record = Record { run: run.job.name.clone(), outcome: Some(Outcome::Withdrawn), ..Record::default() };
    pass.emit(Effect::CloseRun(Box::new(record.clone())));
    pass.emit(Effect::DeleteJob(run.job.clone()));
    for pod in pass.seen.pods.iter().filter(|pod| pod.run == run.job.name) {
        hurry(pass, pod, 1);
    }
    conclusion::conclude(pass, &run, &record, None);
}

fn follow_to_its_end(pass: &mut Pass, run: &Run, view: &RunView, wanted: Option<&Intent>) -> Step {
    let mut record =
        view.record.clone().unwrap_or_else(|| Record { run: run.job.name.clone(), ..Record::default() });
    let is_its_pod =
        |pod: &&PodView| pod.run == run.job.name && record.pod.as_ref().is_none_or(|it| *it == pod.name.name);
    let pod = pass.seen.pods.iter().filter(is_its_pod).min_by_key(|pod| pod.has_ended());
    let has_stopped = record.outcome.is_some()
        || pod.is_some_and(|it| matches!(it.runner_state, RunnerState::Ended { witnessed: true, .. }));
    if record.outcome.is_none() {
        let outcome = match record.pod {
            Some(_) => claimed(pass, run, view, &record, pod)?,
            None => unclaimed(pass, run, view, pod, wanted)?,
        };
        record.outcome = Some(outcome);
        pass.emit(Effect::CloseRun(Box::new(record.clone())));
    }
    // A Job whose pod never ran must not try again. One that has ended stays, for its log.
    if record.pod.is_none() && view.job.is_some() && !pod.is_some_and(PodView::has_ended) {
        pass.emit(Effect::DeleteJob(run.job.clone()));
    }
    match &record.outcome {
        _ if run.backend.is_none() || run.operation == Operation::Check => {}
        Some(Outcome::Failed { reason: Reason::StateLocked, .. }) => {}
        Some(Outcome::Failed { .. }) if has_stopped => {
            pass.ledger.dead_pod =
                record.pod.as_deref().map(|name| text::line(name, 253)).or(pass.ledger.dead_pod.take());
        }
        _ => pass.ledger.dead_pod = None,
    }
    conclusion::conclude(pass, run, &record, view.work.as_ref());
    Ok(())
}

fn claimed(
    pass: &mut Pass,
    run: &Run,
    view: &RunView,
    record: &Record,
    pod: Option<&PodView>,
) -> Step<Outcome> {
    let is_forced = pass.seen.configuration.as_ref().is_some_and(|it| it.is_forced());
    let how = match pod.map(|pod| (&pod.runner_state, pod)) {
        None => "The pod was removed before it reported.".to_owned(),
        Some((RunnerState::Ended { how, .. }, _)) => format!("The pod ended before it reported: {how}."),
        Some((_, pod)) if is_forced && is_overdue(pass, pod) => "The pod did not stop in time.".to_owned(),
        Some(_) if view.is_unreachable && run.operation == Operation::Check => {
            "The pod's Node does not answer.".to_owned()
        }
        Some((_, pod)) if view.is_unreachable => {
            return Err(lock::unreachable(pass, &pod.name.name, pod.node.as_deref().unwrap_or_default()));
        }
        Some((_, pod)) => {
            crate::controller::configuration::decide::report::write_log(pass, run, record);
            make_room_for_state(pass, pod, record)?;
            lock::check_on_holder(pass, pod, record)?;
            return Err(under_way(pass, run));
        }
    };
    // It died waiting for room for its state, perhaps before it could leave word of that in the lock.
    let room = |site: &StateView| site.stored.as_ref().map_or(0, |it| it.staged).max(1);
    if let Some(site) = pass.seen.state.as_ref().filter(|site| record.pieces > room(site)) {
        lock::note_state_is_behind(pass, site);
    }
    Ok(Outcome::failed(Reason::Interrupted, how))
}

fn make_room_for_state(pass: &mut Pass, pod: &PodView, record: &Record) -> Step {
    let Some(state) = pass.ledger.state.as_ref().filter(|_| record.pieces > 1) else { return Ok(()) };
    if let Some(words) = &pass.seen.refusals.pieces {
        pass.wake_at(after(pass.now, PIECES_RETRY));
        return Err(lock::not_saved(pod, &format!("it needs more Secrets, which are refused: {words}")));
    }
    pass.emit(Effect::AddPieces { at: state.location.clone(), count: record.pieces.min(MAX_PIECES) });
    Ok(())
}

fn unclaimed(
    pass: &mut Pass,
    run: &Run,
    view: &RunView,
    pod: Option<&PodView>,
    wanted: Option<&Intent>,
) -> Step<Outcome> {
    let same = wanted.filter(|intent| intent.attempt == run.attempt);
    let trouble = match (pod.map(|pod| &pod.runner_state), &view.job) {
        (Some(RunnerState::Ended { how, .. }), _) => {
            return Ok(Outcome::failed(
                Reason::PodNotStarting,
                format!("The pod ended before the run began: {how}."),
            ));
        }
        (Some(RunnerState::Starting { trouble }), _) => trouble
            .as_ref()
            .map(|why| Verdict::new(Reason::PodNotStarting, format!("The pod cannot start: {why}."))),
        (Some(RunnerState::Running), _) => None,
        (None, Some(job)) if job.is_over => {
            return Ok(Outcome::failed(Reason::Interrupted, "The pod was removed before the run began."));
        }
        (None, Some(job)) => job.refusal.as_ref().map(|words| {
            // Unlike the quota `pods`, this one also counts those that have ended.
            if words.contains("count/pods") {
                pass.last.push(Effect::RemoveFinishedJobs { namespace: run.job.namespace.clone() });
            }
            Verdict::new(Reason::JobRejected, format!("The pod was refused: {words}."))
        }),
        (None, None) if run.operation == Operation::Check => {
            return Ok(Outcome::failed(
                Reason::JobRejected,
                "The check's Job was not created. The Events may say why.",
            ));
        }
        (None, None) => {
            let Some(intent) = same.filter(|it| is_state_as_noted(pass) && launch::is_unhindered(pass, it))
            else {
                return Ok(Outcome::Withdrawn);
            };
            launch::wait_for_turn(pass, run.operation)?;
            launch::create_job(pass, run, intent);
            return Err(under_way(pass, run));
        }
    };
    // Edits do not overtake a pod that is starting well, or a stream of them would let none begin.
    if same.is_none() && run.operation != Operation::Check && (trouble.is_some() || pass.is_leaving()) {
        return Ok(Outcome::Withdrawn);
    }
    let deadline = after(run.started_at, pass.settings.start_timeout);
    if pass.now >= deadline {
        let late = match pod.filter(|pod| pod.runner_state == RunnerState::Running) {
            Some(pod) => format!(
                "Pod {} runs, but has not reached the API server. Is a NetworkPolicy in the way?",
                pod.name
            ),
            None => format!("The pod did not start in time. See the Events of Job {} and its pod.", run.job),
        };
        let Verdict { reason, message, .. } = trouble.unwrap_or(Verdict::new(Reason::PodNotStarting, late));
        return Ok(Outcome::failed(reason, message));
    }
    pass.wake_at(deadline);
    let failures = pass.ledger.failure.as_ref().map_or(0, |failure| failure.count);
    Err(trouble.map_or_else(|| under_way(pass, run), |trouble| Verdict { failures, ..trouble }))
}

/// A Job that keeps being refused must not keep the state from being looked after, or moved.
fn is_state_as_noted(pass: &Pass) -> bool {
    let is_there = pass.seen.state.as_ref().is_some_and(|site| site.stored.is_some());
    let is_locked = pass.seen.state.as_ref().is_some_and(|site| site.lock.is_some());
    pass.seen.destination.is_none() && !is_locked && (is_there || pass.ledger.state.is_none())
}

pub fn under_way(pass: &Pass, run: &Run) -> Verdict {
    let (reason, doing) = match run.operation {
        Operation::Apply => (Reason::Applying, "applying"),
        Operation::Destroy => (Reason::Destroying, "destroying"),
        Operation::Check => (Reason::Applied, "checking"),
    };
    let mut message = format!("Run {} is {doing} in Job {}.", run.number, run.job);
    if let Some(failure) = &pass.ledger.failure {
        message += &format!(" This is attempt {}. {}", failure.count + 1, failure.message);
    }
    Verdict::new(reason, message)
}

/// There are never two runner pods, even if one is only winding down.
pub fn wait_for_pods(pass: &Pass) -> Step {
    match pass.seen.pods.iter().find(|pod| pod.is_in_the_way(pass.now)) {
        Some(pod) => Err(Verdict::new(
            Reason::Queued,
            format!("Waiting for pod {} of an earlier run to end.", pod.name),
        )),
        None => Ok(()),
    }
}

/// Whether its grace period is over.
fn is_overdue(pass: &mut Pass, pod: &PodView) -> bool {
    let Some(deadline) = pod.deleted_by else { return false };
    if pass.now < deadline {
        pass.wake_at(deadline);
    }
    pass.now >= deadline
}

/// Those of past runs that a sidecar keeps running, or that will never start.
fn remove_idle_pods(pass: &mut Pass) {
    for pod in &pass.seen.pods {
        let is_past = pass.ledger.run.as_ref().is_none_or(|run| run.job.name != pod.run);
        let is_idle = match &pod.runner_state {
            // Status lags: a pod that seems to be starting well may already have done its run.
            RunnerState::Starting { trouble } => trouble.is_some(),
            RunnerState::Running => false,
            RunnerState::Ended { .. } => pod.has_running_sidecar,
        };
        if is_past && is_idle && hurry(pass, pod, BRIEF_SECONDS) {
            let job = ObjectName::new(&pod.name.namespace, &pod.run);
            pass.effects.extend(job.is_valid().then_some(Effect::DeleteJob(job)));
        }
    }
}

/// Left to go with their Jobs, they would get a grace period that is meant for a working engine.
pub fn dismiss_pods(pass: &mut Pass) {
    for pod in &pass.seen.pods {
        if (!pod.has_ended() || pod.has_running_sidecar) && !lock::is_held_by(pass, pod) {
            hurry(pass, pod, BRIEF_SECONDS);
        }
    }
}

/// Deletes the pod with this grace, unless it is to go that soon already. Returns whether it did.
pub fn hurry(pass: &mut Pass, pod: &PodView, grace_seconds: u32) -> bool {
    let limit = after(pass.now, Duration::from_secs(u64::from(grace_seconds) + 1));
    let is_needed = pod.deleted_by.is_none_or(|by| by > limit);
    pass.effects.extend(is_needed.then(|| Effect::DeletePod { pod: pod.name.clone(), grace_seconds }));
    is_needed
}
