//! Detects that the controller's Secrets were restored to an earlier time.
//!
//! The ledger and the state then agree with each other, and both lack what later runs have created. But the
//! status and the Jobs are stored elsewhere, and neither is ever written before the ledger. So a run that is
//! in the status or the Jobs, but not in the ledger, proves a rollback.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::names::ABANDON_STATE;
use crate::api::{Operation, Reason, RunResult, RunStatus};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::halt::{Blocked, Step};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{Ledger, MAX_RECENT, Rollback};

/// Records a rollback in the ledger, since the next status update overwrites the proof.
pub fn detect(facts: &Facts, draft: &mut Draft) {
    // A Configuration that has moved has transferred its runs to its successor.
    if facts.observed.ledger.is_none() || draft.ledger.transfer.is_some() {
        return;
    }
    let later = later_runs(facts, &draft.ledger);
    let Some(newest) = later.first().map(|run| run.number) else { return };
    let changer = later.iter().find(|run| run.may_have_changed_something()).map(|run| run.number);
    // The status shows a limited number of runs, and earlier runs may have changed anything.
    let changer = changer.or((later.len() >= MAX_RECENT).then_some(newest));

    let ledger = &mut draft.ledger;
    ledger.runs.catch_up(later);
    ledger.sync.forget_attempts();
    if let Some(status) =
        facts.observed.configuration.as_ref().and_then(|configuration| configuration.status.as_ref())
    {
        // Otherwise a request to replace a resource would be carried out again.
        (ledger.request.handled, ledger.request.used_options) = (status.last_handled_reconcile.clone(), None);
    }
    if let Some(run) = changer {
        ledger.request.keep_only_targets();
        // A state outside the cluster was not rolled back, and each run checks that state.
        if facts.observed.state.current.is_some() {
            let serial = facts.state_content().map_or(0, |content| content.summary.version.serial);
            ledger.state.rollback = Some(Rollback { run, serial });
        }
    }
    draft.commit();
    let message =
        format!("The controller's Secrets are older than run {newest}, so they have been rolled back.");
    draft.emit_event(EventMessage::warning("RolledBack", message));
}

/// Newest first.
fn later_runs(facts: &Facts, ledger: &Ledger) -> Vec<RunStatus> {
    let last = ledger.runs.last_number().unwrap_or(0);
    let under_way = ledger.runs.current.as_ref().map(|run| run.number);
    let shown =
        facts.observed.configuration.iter().flat_map(|configuration| configuration.runs()).take(MAX_RECENT);
    let shown =
        shown.filter(|run| run.number > last || (Some(run.number) == under_way && run.result.is_some()));
    let of_pods = facts
        .observed
        .runner
        .pods
        .iter()
        .filter_map(|pod| run_of_job(facts, &pod.run))
        .filter(|run| run.number > last);

    let is_of_this_ledger = |run: &RunStatus| {
        run.job == facts.observed.name.job(run.operation, run.number, &ledger.job_salt(run.number))
    };
    let mut runs: Vec<_> = shown.cloned().chain(of_pods).filter(is_of_this_ledger).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.number));
    runs.dedup_by_key(|run| run.number);
    for run in &mut runs {
        run.result.get_or_insert(RunResult::Failed(Reason::Interrupted));
    }
    runs
}

/// What a Job's name reveals about an apply or a destroy.
fn run_of_job(facts: &Facts, job: &str) -> Option<RunStatus> {
    let mut parts = job.rsplit('-').skip(1);
    let number = parts.next()?.parse().ok()?;
    let verb = parts.next()?;
    let operation =
        [Operation::Apply, Operation::Destroy].into_iter().find(|operation| operation.to_string() == verb)?;
    Some(RunStatus {
        number,
        operation,
        job: job.into(),
        started_at: Time(facts.now),
        finished_at: None,
        result: None,
        unrecorded: Vec::new(),
    })
}

/// Returns `Ok` once someone has pushed a later state, or has chosen to continue with the current state.
pub fn resolve(facts: &Facts, draft: &mut Draft) -> Step {
    let Some(Rollback { run, serial }) = draft.ledger.state.rollback else { return Ok(()) };
    let token = format!("run-{run}");
    if draft.ledger.state.take_abandon_request(facts.annotation(ABANDON_STATE)).as_ref() == Some(&token) {
        draft.ledger.state.mark_unverified();
        let message = format!("Gave up the state that run {run} had left, as the annotation asks.");
        draft.emit_event(EventMessage::warning("StateAbandoned", message));
    } else if facts.state_content().is_none_or(|content| content.summary.version.serial <= serial) {
        let message = format!(
            "The controller's Secrets have been rolled back to before run {run}, so the state may lack what that has made. \
             Nothing runs until you push a later state with `{} FILE`. To go on with this one, set the annotation \
             {ABANDON_STATE}={token}. A plan with changes then waits for approval.",
            facts.observed.name.command("state push")
        );
        return Err(Blocked::new(Reason::StateConflict, message).into());
    }
    draft.ledger.state.rollback = None;
    // The ledger's record of what is applied was rolled back too.
    draft.ledger.sync.reset();
    Ok(())
}
