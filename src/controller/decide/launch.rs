//! Starting a run, once nothing stands in its way.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::intent::Intent;
use super::state::Secured;
use super::{Effect, Pass, Step, Verdict, after, run, state};
use crate::api::names::{APPROVE, ObjectName};
use crate::api::{Reason, RunStatus};
use crate::storage::inputs::{Gate, Inputs, Key};
use crate::storage::ledger::Run;
use crate::storage::objects::MAX_SECRET;
use crate::storage::state::{MAX_PIECES, piece_count};

const RUNS_SHOWN: usize = 5;

pub fn start(pass: &mut Pass, intent: &Intent, state: &Secured) -> Step<Verdict> {
    wait_for_approval(pass, intent)?;
    // Another's lock matters more than an earlier failure; that of our own ending pod matters less.
    if let Some(held) = state.lock.clone().err().filter(|held| held.reason == Reason::StateLocked) {
        return Err(held);
    }
    wait_out_failure(pass, intent)?;
    state.lock.clone()?;
    run::wait_for_pods(pass)?;
    state::seed_if_absent(pass)?;

    let number = pass.ledger.runs.first().map_or(1, |last| last.number.saturating_add(1));
    let name = pass.seen.name.job(intent.operation, number, &pass.ledger.key.digest(&("job", number)));
    let run = Run {
        job: ObjectName::new(&intent.namespace, name),
        number,
        operation: intent.operation,
        recipe: pass.ledger.key.digest(&intent.work.recipe),
        attempt: intent.attempt.clone(),
        started_at: pass.now,
    };
    note(pass, &run);
    pass.commit();
    create_job(pass, &run, intent);
    Ok(run::under_way(pass, &run))
}

fn wait_for_approval(pass: &Pass, intent: &Intent) -> Step {
    let plan = pass.ledger.plan.as_ref().filter(|_| pass.ledger.awaiting.as_ref() == Some(&intent.attempt));
    let Some((plan, id)) = plan.and_then(|plan| Some((plan, plan.id.as_deref()?))) else { return Ok(()) };
    if pass.annotation(APPROVE) == Some(id) {
        return Ok(());
    }
    let message = format!(
        "The state lists resources that no run of this Configuration is known to have made, and the plan would \
         change things ({plan}). Read it in Secret {}. To go ahead, set the annotation {APPROVE}={id}.",
        pass.report()
    );
    Err(Verdict::new(Reason::AwaitingApproval, message))
}

fn wait_out_failure(pass: &mut Pass, intent: &Intent) -> Step {
    pass.ledger.failure.take_if(|failure| failure.attempt != intent.attempt);
    let Some(failure) = pass.ledger.failure.clone() else { return Ok(()) };
    let due = after(failure.at, pass.settings.retry_delay(failure.count));
    if pass.now >= due {
        return Ok(());
    }
    pass.wake_at(due);
    let message = format!(
        "{} Attempt {} starts at {due:.0}, or when an input changes.",
        failure.message,
        failure.count + 1
    );
    Err(Verdict { reason: failure.reason, message, failures: failure.count })
}

fn note(pass: &mut Pass, run: &Run) {
    let ledger = &mut pass.ledger;
    (ledger.run, ledger.applied, ledger.awaiting, ledger.destroyed) = (Some(run.clone()), None, None, false);
    let shown = RunStatus {
        number: run.number,
        operation: run.operation,
        job: run.job.name.clone(),
        started_at: Time(run.started_at),
        finished_at: None,
        result: None,
        unrecorded: Vec::new(),
    };
    ledger.runs.insert(0, shown);
    ledger.runs.truncate(RUNS_SHOWN);
    if !ledger.namespaces.contains(&run.job.namespace) {
        ledger.namespaces.push(run.job.namespace.clone());
    }
}

/// Harmless to repeat: the Job's name is fixed, and only one pod can claim the run.
pub fn create_job(pass: &mut Pass, run: &Run, intent: &Intent) {
    let Some(state) = pass.ledger.state.clone() else { return };
    let gate = state.unverified.then(|| Gate {
        key: Key(pass.ledger.key.digest(&("plan", pass.ledger.applies))),
        approved: pass.annotation(APPROVE).map(str::to_owned),
    });
    // Room made now lets a large state be saved, and grow, while the controller is away.
    let size = pass.seen.state.as_ref().and_then(|site| site.content()).map_or(0, |it| it.packed.len());
    if size > MAX_SECRET / 2 {
        pass.emit(Effect::AddPieces {
            at: state.location.clone(),
            count: MAX_PIECES.min(piece_count(size) + 1),
        });
    }
    pass.emit(Effect::WriteInputs(Box::new(Inputs {
        run: run.job.name.clone(),
        operation: run.operation,
        work: intent.work.clone(),
        state: state.location.clone(),
        state_version: state.version,
        pins: pass.ledger.pins.clone(),
        gate,
        timeout: pass.settings.timeout,
        grace: pass.settings.grace_period,
    })));
    pass.emit(Effect::Launch {
        job: run.job.clone(),
        pod: Box::new(intent.pod.clone()),
        state: state.location,
    });
}
