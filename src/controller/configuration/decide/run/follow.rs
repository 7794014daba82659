//! Follows the ledger's current run until the run ends. Only a person can cancel a run that has begun to apply.

use std::time::Duration;

use super::gates::{self, Closed, Stage};
use super::phase::{CurrentRun, RunPhase, StartProblem};
use super::{conclude, pods, report, start};
use crate::api::Reason;
use crate::api::names::CANCEL;
use crate::controller::configuration::decide::approval;
use crate::controller::configuration::decide::candidate::Candidate;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{RunnerEffect, StateEffect};
use crate::controller::configuration::decide::decision::halt::{Failed, Step};
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::policies::{self, checks};
use crate::controller::configuration::decide::state::external;
use crate::controller::configuration::decide::state::lock::{self, LockStatus};
use crate::controller::configuration::observed::StateView;
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{LastAttempt, Ledger, Run};
use crate::model::run::record::Outcome;
use crate::model::state::MAX_PIECES;

/// Quotas are not watched, and until there is room the pod has the only copy of the state.
const PIECES_RETRY: Duration = Duration::from_secs(5);

/// Returns `Ok` once no run is under way. `due` is the run that would be started now, if any.
pub fn follow(facts: &Facts, draft: &mut Draft, due: Option<&Candidate>) -> Step {
    record_cancellation(facts, draft);
    let result = CurrentRun::of(facts.observed, &draft.ledger)
        .map_or(Ok(()), |current| advance(facts, draft, &current, due));
    add_advice_on_shortage(facts, &mut draft.ledger);
    draft.emit_all(pods::remove_idle(facts, &draft.ledger));
    result
}

/// The annotation names a run by its Job or its number, so the annotation can never cancel the next run.
fn record_cancellation(facts: &Facts, draft: &mut Draft) {
    let (Some(run), Some(named)) = (&mut draft.ledger.runs.current, facts.annotation(CANCEL)) else { return };
    run.is_cancelled |= named == run.job.name || named.parse() == Ok(run.number);
}

fn advance(facts: &Facts, draft: &mut Draft, current: &CurrentRun, due: Option<&Candidate>) -> Step {
    let is_the_same = |candidate: &&Candidate| {
        gates::wanted(facts, &draft.ledger, candidate).is_some_and(|spec| spec.attempt == current.run.attempt)
    };
    let still_due = due.filter(is_the_same);
    draft.requeue_at(current.forced_deadline(facts).filter(|deadline| facts.now < *deadline));

    let phase = current.phase(facts);
    let is_open = !matches!(phase, RunPhase::Lost(_) | RunPhase::Reported);
    let policies_now = policies::digest(facts, &draft.ledger, current.run.other_provider.as_ref());
    if is_open && !current.record.applying {
        if approval::rejection_of(facts, &draft.ledger, &current.run).is_some() {
            abort_before_apply(facts, draft, current);
            approval::reject_after_start(facts, draft, &current.run);
            return Ok(());
        }
        if current.run.policies != policies_now {
            abort_before_apply(facts, draft, current);
            let message = format!(
                "Run {} is called off, since its policies or windows have changed.",
                current.run.number
            );
            draft.emit_event(EventMessage::normal("PolicyChanged", message));
            return Ok(());
        }
    }
    let closing = match phase {
        RunPhase::JobMissing | RunPhase::Starting { .. } if current.run.is_cancelled => {
            Some(Outcome::Withdrawn)
        }
        RunPhase::JobMissing => Some(create_job_late(facts, draft, &current.run, still_due)?),
        RunPhase::Starting { trouble } => {
            Some(await_start(facts, draft, current, trouble, still_due.is_some())?)
        }
        RunPhase::Running(pod) => {
            // A pod that cannot save its state has the only copy, and must stay.
            support_runner(facts, draft, current, pod)?;
            checks::run_outside_checks(facts, draft, &current.run, current.view, &current.record);
            if current.run.is_cancelled && pod.deleted_by.is_none() {
                draft.commit();
                draft.emit(RunnerEffect::StopPod(pod.name.clone()));
            }
            check_time_limit(facts, draft, current, pod)?;
            return Err(start::running(&draft.ledger, &current.run));
        }
        RunPhase::Unreachable(pod) => {
            let node = pod.node.as_deref().unwrap_or_default();
            return Err(lock::unreachable(&pod.name.name, node, facts.now).into());
        }
        RunPhase::Lost(outcome) => Some(outcome),
        RunPhase::Reported => None,
    };
    finish(facts, draft, current, closing);
    Ok(())
}

/// Cancels a run whose policies have changed, or whose plan was rejected. A run must write to its record
/// before applying, and cannot write to a closed record. So either the run began to apply before the
/// controller learned of the change, or the run applies nothing.
fn abort_before_apply(facts: &Facts, draft: &mut Draft, current: &CurrentRun) {
    let run = Run { is_called_off: true, ..current.run.clone() };
    draft.ledger.runs.current = Some(run.clone());
    draft.commit();
    finish(
        facts,
        draft,
        &CurrentRun { run, record: current.record.clone(), ..*current },
        Some(Outcome::Withdrawn),
    );
    let working = current.pod.filter(|pod| current.record.pod.is_some() && pod.deleted_by.is_none());
    draft.emit_all(working.map(|pod| RunnerEffect::StopPod(pod.name.clone())));
}

/// The run must pass the gates again. Returns the outcome if the run is withdrawn instead.
fn create_job_late(
    facts: &Facts,
    draft: &mut Draft,
    run: &Run,
    still_due: Option<&Candidate>,
) -> Step<Outcome> {
    let candidate = match still_due {
        Some(candidate) if is_state_untouched(facts, &draft.ledger) => candidate,
        _ => return Ok(Outcome::Withdrawn),
    };
    match gates::pass(facts, &draft.ledger, candidate, &LockStatus::Free) {
        Ok(cleared) => {
            draft.emit_all(start::create_job(facts, &draft.ledger, run, &cleared));
            Err(start::running(&draft.ledger, run))
        }
        Err(Closed { stage: Stage::Queue, halt }) => Err(halt),
        Err(_) => Ok(Outcome::Withdrawn),
    }
}

/// The state is maintained only between runs, so a run whose Job keeps being refused must be withdrawn when
/// the state needs maintenance.
fn is_state_untouched(facts: &Facts, ledger: &Ledger) -> bool {
    let view = facts.observed.state.current.as_ref();
    let exists = view.is_some_and(|view| view.stored.is_some());
    let is_locked = view.is_some_and(|view| view.lock.is_some());
    facts.observed.state.destination.is_none()
        && !is_locked
        && (exists || ledger.state.in_secrets().is_none())
}

/// Returns the run's outcome if the run is abandoned.
fn await_start(
    facts: &Facts,
    draft: &mut Draft,
    current: &CurrentRun,
    trouble: Option<StartProblem>,
    is_still_due: bool,
) -> Step<Outcome> {
    let run = &current.run;
    // Unlike the quota `pods`, `count/pods` also counts pods that have ended.
    if matches!(trouble, Some(StartProblem::PodRefused(words)) if words.contains("count/pods")) {
        draft.defer(RunnerEffect::RemoveFinishedJobs { namespace: run.job.namespace.clone() });
    }
    // An edit does not replace a pod that is starting normally. Otherwise constant edits would block every run.
    if !is_still_due && run.operation().writes_state() && (trouble.is_some() || facts.is_deleted()) {
        return Ok(Outcome::Withdrawn);
    }
    let deadline = after(run.started_at, facts.settings.start_timeout);
    match trouble.map(|problem| problem.explain()) {
        Some((reason, message)) if facts.now >= deadline => Ok(Outcome::failed(reason, message)),
        None if facts.now >= deadline => {
            Ok(Outcome::failed(Reason::PodNotStarting, explain_late_start(current)))
        }
        Some((reason, message)) => {
            let attempts = draft.ledger.sync.failure().map_or(0, |failure| failure.count);
            Err(Failed { reason, message, attempts, retry_at: Some(deadline) }.into())
        }
        None => {
            draft.requeue_at(deadline);
            Err(start::running(&draft.ledger, run))
        }
    }
}

fn explain_late_start(current: &CurrentRun) -> String {
    match current.pod.filter(|pod| pod.runner_state == RunnerState::Running) {
        Some(pod) => format!(
            "Pod {} runs, but has not reached the API server. Is a NetworkPolicy in the way?",
            pod.name
        ),
        None => {
            format!("The pod did not start in time. See the Events of Job {} and its pod.", current.run.job)
        }
    }
}

/// Forwards the log, and creates the Secrets that the runner requests. Fails if the runner cannot save its
/// state.
fn support_runner(
    facts: &Facts,
    draft: &mut Draft,
    CurrentRun { run, record, .. }: &CurrentRun,
    pod: &PodView,
) -> Step {
    if let Some(effect) = report::progress(facts, run, record) {
        draft.defer(effect);
    }
    if record.pieces > 1
        && let Some(known) = draft.ledger.state.in_secrets()
    {
        if let Some(words) = &facts.observed.controller.refusals.pieces {
            draft.requeue_at(after(facts.now, PIECES_RETRY));
            return Err(
                lock::not_saved(pod, &format!("it needs more Secrets, which are refused: {words}")).into()
            );
        }
        draft.emit(StateEffect::AddPieces {
            at: known.location.clone(),
            count: record.pieces.min(MAX_PIECES),
        });
    }
    lock::check_holder(facts, pod, record)
}

/// The runner enforces the time limit itself, which a hung runner cannot do. The pod may have the only copy
/// of the state, so removing the pod is left to a person.
fn check_time_limit(
    facts: &Facts,
    draft: &mut Draft,
    current: &CurrentRun,
    pod: &PodView,
) -> Result<(), Failed> {
    let Some(time_limit) = current.view.time_limit else { return Ok(()) };
    let deadline = after(after(current.run.started_at, facts.settings.start_timeout), time_limit);
    if facts.now < deadline {
        draft.requeue_at(deadline);
        return Ok(());
    }
    let message = format!(
        "Run {} should have ended by {deadline:.0}, and pod {} has not reported. Read its log and look at its \
         Node. If it hangs, delete the pod.",
        current.run.number, pod.name
    );
    let attempts = draft.ledger.sync.failure().map_or(0, |failure| failure.count);
    Err(Failed { reason: Reason::TimedOut, message, attempts, retry_at: None })
}

/// `closing` is the outcome that the controller gives a run which has not reported its own.
fn finish(facts: &Facts, draft: &mut Draft, current: &CurrentRun, closing: Option<Outcome>) {
    let CurrentRun { run, view, pod, .. } = current;
    let mut record = current.record.clone();
    let has_stopped = closing.is_none() || pod.is_some_and(PodView::was_seen_to_end);
    if let Some(outcome) = closing {
        // The runner died while waiting for room for its state, perhaps before recording that in the lock.
        let room = |view: &StateView| view.stored.as_ref().map_or(0, |stored| stored.staged).max(1);
        if let Some(view) = facts
            .observed
            .state
            .current
            .as_ref()
            .filter(|view| record.pod.is_some() && record.pieces > room(view))
        {
            lock::record_state_is_behind(&mut draft.ledger, view);
        }
        record.outcome = Some(outcome);
        draft.emit(RunnerEffect::CloseRun(Box::new(record.clone())));
    }
    // A Job whose pod never ran must not try again. A Job that has ended is kept for its log.
    if record.pod.is_none() && view.job.is_some() && !pod.is_some_and(PodView::has_ended) {
        draft.emit(RunnerEffect::DeleteJob(run.job.clone()));
    }
    external::record_dead_pod(&mut draft.ledger.state, run, &record, has_stopped);
    conclude::conclude(facts, draft, run, &record, view.work.as_ref());
}

/// The kubelet reports that a pod ran out of memory or disk only after the run has reported its failure.
fn add_advice_on_shortage(facts: &Facts, ledger: &mut Ledger) {
    let last =
        ledger.runs.recent.first().filter(|run| run.finished_at.is_some() && run.operation.writes_state());
    let mut its_pods =
        facts.observed.runner.pods.iter().filter(|pod| last.is_some_and(|run| run.job == pod.run));
    if let (LastAttempt::Failed(failure), Some(advice)) =
        (&mut ledger.sync.last_attempt, its_pods.find_map(|pod| pod.shortage))
        && !failure.message.contains(advice)
    {
        failure.message += &format!(" {advice}");
    }
}
