//! Starting a run: pass the gates, note it in the ledger, and create its Job.

use super::candidate::{Candidate, RunSpec};
use super::gates::{self, Cleared, Stage};
use super::{conclude, upgrade};
use crate::api::names::{APPROVE, ObjectName};
use crate::api::{Approval, Operation, Reason};
use crate::controller::configuration::decide::draft::Draft;
use crate::controller::configuration::decide::effect::Effect;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::halt::{Halt, Step};
use crate::controller::configuration::decide::state::verify::VerifiedState;
use crate::controller::configuration::decide::state::{external, ownership, relocation};
use crate::model::data::MAX_SECRET;
use crate::model::gzip::gzip;
use crate::model::inputs::{ApprovalRule, InSecrets, Inputs, Key};
use crate::model::invalid::{Checked, Invalid};
use crate::model::ledger::{Ledger, Run, StateStore};
use crate::model::record::AwsRegion;
use crate::model::state::{MAX_PIECES, piece_count};
use crate::model::tfstate::Version;
use crate::text;

/// Returns [`Halt::Running`] if the run has started, and otherwise what holds it up.
pub fn start(facts: &Facts, draft: &mut Draft, candidate: &Candidate, state: &VerifiedState) -> Halt {
    match try_to_start(facts, draft, candidate, state) {
        Ok(run) => running(&draft.ledger, &run),
        Err(halt) => halt,
    }
}

fn try_to_start(facts: &Facts, draft: &mut Draft, candidate: &Candidate, state: &VerifiedState) -> Step<Run> {
    let wanted = gates::wanted(facts, &draft.ledger, candidate);
    let change = wanted.filter(|spec| spec.operation.writes_state());
    if let Some(spec) = change {
        upgrade::carry_over(facts, &mut draft.ledger, spec);
    }
    let passed = gates::pass(facts, &draft.ledger, candidate, &state.lock);
    let has_reached = |stage| passed.as_ref().err().is_none_or(|closed| closed.stage >= stage);

    // A check gives way to a change, except to one that waits for approval: it may find that plan outdated.
    if !passed.as_ref().is_err_and(|closed| closed.halt.reason() == Reason::AwaitingApproval) {
        conclude::cancel_check(facts, draft);
    }
    if let Some(spec) = change.filter(|_| has_reached(Stage::Timing)) {
        draft.ledger.sync.forget_failure_unless_of(&spec.attempt);
    }
    if wanted.is_some_and(|spec| spec.backend.is_some()) && has_reached(Stage::Queue) {
        relocation::discard_if_empty(&mut draft.ledger, state.content)?;
    }
    let cleared = passed.map_err(|closed| closed.halt)?;
    if cleared.spec().backend.is_none() {
        create_state_if_absent(facts, draft)?;
    }

    let run = next_run(facts, &draft.ledger, cleared.spec());
    draft.ledger.start_run(run.clone(), &facts.settings.image);
    draft.commit();
    draft.emit_all(create_job(facts, &draft.ledger, &run, &cleared));
    Ok(run)
}

/// The first run needs a valid state to exist, since the runner may not create Secrets.
fn create_state_if_absent(facts: &Facts, draft: &mut Draft) -> Checked {
    let Some(view) = facts.seen.state.as_ref().filter(|view| view.stored.is_none()) else { return Ok(()) };
    ownership::may_create(&facts.seen.name, &view.location)?;
    let known = draft.ledger.state.in_secrets().cloned().unwrap_or_else(|| {
        let hex = draft.ledger.key.digest(&("lineage", &facts.seen.fresh_key));
        let lineage = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-");
        view.known_as(&Version { lineage, serial: 0 })
    });
    let packed = gzip(&known.version.empty_state())
        .map_err(|error| Invalid::new(format!("No state can be made: {error}.")))?;
    // It is noted first, so that it is found again wherever the spec may point by then.
    draft.ledger.state.store = StateStore::Secrets(known);
    draft.commit();
    draft.emit(Effect::CreateState { at: view.location.clone(), packed: packed.into() });
    Ok(())
}

fn next_run(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> Run {
    let number = ledger.runs.last_number().map_or(1, |last| last.saturating_add(1));
    let name = facts.seen.name.job(spec.operation, number, &ledger.key.digest(&("job", number)));
    Run {
        job: ObjectName::new(&spec.namespace, name),
        number,
        operation: spec.operation,
        recipe: ledger.key.digest(&spec.work.recipe),
        attempt: spec.attempt.clone(),
        started_at: facts.now,
        backend: spec.backend.clone(),
    }
}

/// Harmless to repeat: the Job's name is fixed, and only one pod can claim the run.
pub fn create_job(facts: &Facts, ledger: &Ledger, run: &Run, cleared: &Cleared) -> Vec<Effect> {
    let (spec, mut effects) = (cleared.spec(), Vec::new());
    let state = ledger.state.in_secrets().map(|known| known.location.clone());
    // Room made now lets a large state be saved, and grow, while the controller is away.
    let size = facts.state_content().map_or(0, |it| it.packed.len());
    let may_grow = size > MAX_SECRET / 2 && run.operation.writes_state();
    if let Some(at) = state.clone().filter(|_| may_grow && facts.seen.refusals.pieces.is_none()) {
        effects.push(Effect::AddPieces { at, count: MAX_PIECES.min(piece_count(size) + 1) });
    }
    let lends_token = spec.pod.service_account_name.is_some();
    effects.extend([
        Effect::WriteInputs(Box::new(inputs(facts, ledger, run, spec))),
        Effect::PrepareRunner { namespace: run.job.namespace.clone(), state, lends_token },
        Effect::CreateJob { job: run.job.clone(), pod: Box::new(spec.pod.clone()) },
    ]);
    effects
}

fn inputs(facts: &Facts, ledger: &Ledger, run: &Run, spec: &RunSpec) -> Inputs {
    let approval = ApprovalRule {
        policy: match run.operation {
            // A check finds its plan's id only to compare it with that of a plan that waits.
            Operation::Check if ledger.sync.awaiting_approval().is_none() => Approval::Never,
            _ if ledger.state.is_unverified() => Approval::Always,
            _ => spec.approval,
        },
        key: Key(ledger.key.digest(&("plan", ledger.runs.applies))),
        approved: facts.annotation(APPROVE).map(|id| text::line(id, 64)),
    };
    let has_made_nothing = ledger.deployed.work.is_none() && ledger.upstream.is_none();
    Inputs {
        run: run.job.name.clone(),
        operation: run.operation,
        work: spec.work.clone(),
        is_github_blocked: facts.settings.upstream.is_github_blocked(),
        binds_region: has_made_nothing || ledger.deployed.aws_region == Some(AwsRegion::AsSpecified),
        state: ledger
            .state
            .in_secrets()
            .map(|it| InSecrets { location: it.location.clone(), version: it.version.clone() }),
        external: spec.backend.as_ref().map(|backend| external::for_run(ledger, backend)),
        pins: ledger.deployed.pins.clone(),
        approval,
        options: spec.options.clone(),
        timeout: spec.timeout,
        grace: facts.settings.grace_period,
    }
}

pub fn running(ledger: &Ledger, run: &Run) -> Halt {
    let doing = match run.operation {
        Operation::Apply => "applying",
        Operation::Destroy => "destroying",
        Operation::Check => "checking",
    };
    let mut message = format!("Run {} is {doing} in Job {}.", run.number, run.job);
    if let Some(failure) = ledger.sync.failure() {
        message += &format!(" This is attempt {}. {}", failure.count + 1, failure.message);
    }
    Halt::Running { operation: run.operation, message }
}
