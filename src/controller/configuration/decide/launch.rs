//! Starting a run, once nothing stands in its way.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::effect::Effect;
use super::intent::Intent;
use super::state::{self, Secured};
use super::{Pass, Step, Verdict, adoption, after, class_of, external, run, upgrade};
use crate::api::names::{APPROVE, ObjectName, RECONCILE};
use crate::api::{Approval, Operation, Reason, RunStatus};
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::slots::Turn;
use crate::model::data::MAX_SECRET;
use crate::model::inputs::{ApprovalRule, InSecrets, Inputs, Key};
use crate::model::ledger::Run;
use crate::model::record::AwsRegion;
use crate::model::state::{MAX_PIECES, piece_count};
use crate::text;

const RUNS_SHOWN: usize = 5;

pub fn start(pass: &mut Pass, intent: &Intent, state: &Secured) -> Step<Verdict> {
    let is_check = intent.operation == Operation::Check;
    if !is_check {
        wait_for_approval(pass, intent)?;
    }
    // Another's lock matters more than an earlier failure; that of our own ending pod matters less.
    if let Some(held) = state.lock.clone().err().filter(|held| held.reason == Reason::StateLocked) {
        return Err(held);
    }
    if !is_check {
        wait_out_failure(pass, intent)?;
    }
    state.lock.clone()?;
    run::wait_for_pods(pass)?;
    adoption::wait_for_jobs(pass)?;
    if intent.backend.is_some() {
        state::discard_if_empty(pass, state.content)?;
    }
    wait_for_turn(pass, intent.operation)?;
    if intent.backend.is_none() {
        state::seed_if_absent(pass)?;
    }

    let number = pass.ledger.runs.first().map_or(1, |last| last.number.saturating_add(1));
    let name = pass.seen.name.job(intent.operation, number, &pass.ledger.key.digest(&("job", number)));
    let run = Run {
        job: ObjectName::new(&intent.namespace, name),
        number,
        operation: intent.operation,
        recipe: pass.ledger.key.digest(&intent.work.recipe),
        attempt: intent.attempt.clone(),
        started_at: pass.now,
        backend: intent.backend.clone(),
    };
    note(pass, &run);
    pass.commit();
    create_job(pass, &run, intent);
    Ok(run::under_way(pass, &run))
}

/// For a run whose Job is still to be created. What would keep a new run from starting stops it too.
pub fn is_unhindered(pass: &Pass, intent: &Intent) -> bool {
    let failure = pass.ledger.failure.as_ref().filter(|it| it.attempt == intent.attempt);
    let is_delayed = failure.is_some_and(|it| {
        pass.settings.upstream.retry_limit().is_some_and(|limit| it.count > limit)
            || pass.now < after(it.at, pass.settings.retry_delay(it.count))
    });
    let has_upstream_job =
        pass.seen.leftovers.as_ref().is_some_and(|it| {
            it.pods.iter().any(|pod| !pod.has_ended) || it.jobs.iter().any(|job| !job.is_over)
        });
    !is_delayed
        && !has_upstream_job
        && run::wait_for_pods(pass).is_ok()
        && (intent.operation != Operation::Destroy
            || crate::controller::configuration::decide::order::wait_for_dependants(pass).is_ok())
}

pub fn wait_for_approval(pass: &mut Pass, intent: &Intent) -> Step {
    upgrade::carry_over(pass, intent);
    let plan = pass.ledger.plan.as_ref().filter(|_| pass.ledger.awaiting.as_ref() == Some(&intent.attempt));
    let Some((plan, id)) = plan.and_then(|plan| Some((plan, plan.id.as_deref()?))) else { return Ok(()) };
    if pass.annotation(APPROVE) == Some(id) {
        return Ok(());
    }
    let why = if pass.ledger.is_unverified() {
        "The state has resources that no run of this controller has vouched for, and the plan would change things"
    } else if intent.operation == Operation::Destroy {
        "The destroy needs approval"
    } else {
        "The plan needs approval"
    };
    let commit = plan.origin();
    let message = format!(
        "{why} ({plan}{commit}). Read it in Secret {}. To go ahead, set the annotation {APPROVE}={id}.",
        pass.report()
    );
    Err(Verdict::new(Reason::AwaitingApproval, message))
}

pub fn wait_for_turn(pass: &mut Pass, operation: Operation) -> Step {
    if pass.seen.turn == Turn::Granted {
        return Ok(());
    }
    pass.waits_for = Some(class_of(operation));
    let Settings { max_runs, max_runs_per_namespace, .. } = pass.settings;
    let message = format!(
        "Waiting for its turn: {max_runs} runs go at once, and {max_runs_per_namespace} for one namespace."
    );
    Err(Verdict::new(Reason::Queued, message))
}

fn wait_out_failure(pass: &mut Pass, intent: &Intent) -> Step {
    pass.ledger.failure.take_if(|failure| failure.attempt != intent.attempt);
    let Some(failure) = pass.ledger.failure.clone() else { return Ok(()) };
    if pass.settings.upstream.retry_limit().is_some_and(|limit| failure.count > limit) {
        let message = format!(
            "{} The retries are used up. Change an input, or set the annotation {RECONCILE}.",
            failure.message
        );
        return Err(Verdict { reason: failure.reason, message, failures: u32::MAX });
    }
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
    (ledger.run, ledger.unreported) = (Some(run.clone()), None);
    ledger.image = Some(pass.settings.image.clone());
    if run.operation != Operation::Check {
        (ledger.applied, ledger.awaiting, ledger.destroyed) = (None, None, false);
    }
    // Checks must not push the runs that changed something off the list.
    ledger.runs.retain(|shown| shown.operation != Operation::Check);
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
    let state = pass.ledger.state.clone().map(|it| InSecrets { location: it.location, version: it.version });
    let gate = ApprovalRule {
        policy: match run.operation {
            // A check finds its plan's id only to compare it with that of a plan that waits.
            Operation::Check if pass.ledger.awaiting.is_none() => Approval::Never,
            _ if pass.ledger.is_unverified() => Approval::Always,
            _ => intent.approval,
        },
        key: Key(pass.ledger.key.digest(&("plan", pass.ledger.applies))),
        approved: pass.annotation(APPROVE).map(|id| text::line(id, 64)),
    };
    // Room made now lets a large state be saved, and grow, while the controller is away.
    let size = pass.seen.state.as_ref().and_then(|site| site.content()).map_or(0, |it| it.packed.len());
    let may_grow = size > MAX_SECRET / 2 && run.operation != Operation::Check;
    if let Some(state) = state.as_ref().filter(|_| may_grow && pass.seen.refusals.pieces.is_none()) {
        pass.emit(Effect::AddPieces {
            at: state.location.clone(),
            count: MAX_PIECES.min(piece_count(size) + 1),
        });
    }
    let location = state.as_ref().map(|it| it.location.clone());
    pass.emit(Effect::WriteInputs(Box::new(Inputs {
        run: run.job.name.clone(),
        operation: run.operation,
        work: intent.work.clone(),
        is_github_blocked: pass.settings.upstream.is_github_blocked(),
        binds_region: pass.ledger.aws_region == Some(AwsRegion::AsSpecified)
            || (pass.ledger.retained.is_none() && pass.ledger.predecessor.is_none()),
        state,
        external: intent.backend.as_ref().map(|backend| external::for_run(pass, backend)),
        pins: pass.ledger.pins.clone(),
        approval: gate,
        options: intent.options.clone(),
        timeout: intent.timeout,
        grace: pass.settings.grace_period,
    })));
    let lends_token = intent.pod.service_account_name.is_some();
    pass.emit(Effect::PrepareRunner { namespace: run.job.namespace.clone(), state: location, lends_token });
    pass.emit(Effect::CreateJob { job: run.job.clone(), pod: Box::new(intent.pod.clone()) });
}
