//! Starts a run: passes the gates, records the run in the ledger, and creates the Job.

use super::gates::{self, Cleared, Stage};
use super::{causes, conclude, upgrade};
use crate::api::names::ObjectName;
use crate::api::{ApprovalPolicy, non_empty};
use crate::controller::configuration::decide::approval::doubt::Doubts;
use crate::controller::configuration::decide::approval::{self, scope};
use crate::controller::configuration::decide::candidate::{Candidate, RunSpec};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{
    Effect, RunnerEffect, RunnerNeeds, StateEffect,
};
use crate::controller::configuration::decide::decision::halt::{Halt, Step};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::source::engines;
use crate::controller::configuration::decide::state::lock::LockStatus;
use crate::controller::configuration::decide::state::verify::VerifiedState;
use crate::controller::configuration::decide::state::{external, ownership, relocation};
use crate::controller::configuration::decide::{authors, policies, pull_requests, record};
use crate::model::data::MAX_SECRET;
use crate::model::gzip::gzip;
use crate::model::invalid::{Checked, Invalid};
use crate::model::key::Key;
use crate::model::ledger::{Ledger, Run, StateStore};
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::run::engines::Engines;
use crate::model::run::inputs::{
    InSecrets, Inputs, ReviewInputs, SetupInputs, StateInputs, TimeLimits, Work,
};
use crate::model::run::kind::RunKind;
use crate::model::run::record::AwsRegion;
use crate::model::run::rules::YieldsTo;
use crate::model::state::tfstate::Version;
use crate::model::state::{MAX_PIECES, piece_count};
use crate::text;

/// Returns [`Halt::Running`] if the run has started, and otherwise what blocks the run.
pub fn start(facts: &Facts, draft: &mut Draft, candidate: &Candidate, state: &VerifiedState) -> Halt {
    match try_to_start(facts, draft, candidate, state) {
        Ok(run) => running(&draft.ledger, &run),
        Err(halt) => halt,
    }
}

/// What is wrong with the candidate's spec, or with something that the spec refers to.
pub fn why_unwanted(facts: &Facts, ledger: &Ledger, candidate: &Candidate) -> Option<Halt> {
    let closed = gates::pass(facts, ledger, candidate, &LockStatus::Free).err()?;
    (closed.stage == Stage::Inputs).then_some(closed.halt)
}

fn try_to_start(facts: &Facts, draft: &mut Draft, candidate: &Candidate, state: &VerifiedState) -> Step<Run> {
    let wanted = gates::wanted(facts, &draft.ledger, candidate);
    let change = wanted.filter(|spec| spec.operation().writes_state());
    if let Some(spec) = change {
        upgrade::carry_over(facts, &mut draft.ledger, spec);
    }
    let passed = gates::pass(facts, &draft.ledger, candidate, &state.lock);
    let has_reached = |stage| passed.as_ref().err().is_none_or(|closed| closed.stage >= stage);

    let obstacle = passed.as_ref().err().map(|closed| &closed.halt);
    if draft.ledger.runs.current_read_only().is_some_and(|reader| must_yield(&reader.kind, obstacle)) {
        conclude::withdraw_read_only_run(facts, draft);
    }
    // A recovery must not clear the retry delay of the run that follows the killed run.
    if let Some(spec) = change.filter(|spec| has_reached(Stage::Timing) && spec.kind != RunKind::Recovery) {
        draft.ledger.sync.forget_failure_unless_of(&spec.attempt);
    }
    if wanted.is_some_and(|spec| spec.backend.is_some() && !spec.operation().is_preview())
        && has_reached(Stage::Queue)
    {
        relocation::discard_if_empty(&mut draft.ledger, state.content)?;
    }
    let cleared = passed.map_err(|closed| closed.halt)?;
    if cleared.spec().backend.is_none() && !candidate.kind.operation().is_preview() {
        create_state_if_absent(facts, draft)?;
    }

    let run = next_run(facts, &draft.ledger, cleared.spec());
    if let Some(digest) = cleared.spec().work.recipe.source.artifact() {
        draft.ledger.source.record_artifact(digest);
    }
    draft.ledger.start_run(run.clone(), &facts.settings.image);
    draft.commit();
    draft.emit_all(create_job(facts, &draft.ledger, &run, &cleared));
    Ok(run)
}

/// Whether a run of this kind is cancelled in favour of a due run. `obstacle` is what blocks the due run.
fn must_yield(kind: &RunKind, obstacle: Option<&Halt>) -> bool {
    match kind.rules().yields_to {
        YieldsTo::Nothing => false,
        YieldsTo::Writers => obstacle.is_none_or(Halt::is_brief),
        // A drift check may find that a waiting plan is outdated.
        YieldsTo::AnyRun => !obstacle.is_some_and(Halt::is_about_a_plan),
    }
}

/// The first run needs a valid state to exist, since the runner may not create Secrets.
fn create_state_if_absent(facts: &Facts, draft: &mut Draft) -> Checked {
    let Some(view) = facts.observed.state.current.as_ref().filter(|view| view.stored.is_none()) else {
        return Ok(());
    };
    ownership::may_create(&facts.observed.name, &view.location)?;
    let known = draft.ledger.state.in_secrets().cloned().unwrap_or_else(|| {
        let hex = draft.ledger.key.digest(&("lineage", &facts.observed.controller.fresh_key));
        let lineage = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-");
        view.known_as(&Version { lineage, serial: 0 })
    });
    let packed = gzip(&known.version.empty_state())
        .map_err(|error| Invalid::new(format!("No state can be made: {error}.")))?;
    // The state is recorded before it is created, so that the controller finds it even if the spec changes.
    draft.ledger.state.store = StateStore::Secrets(known);
    draft.commit();
    draft.emit(StateEffect::CreateState { at: view.location.clone(), packed: packed.into() });
    Ok(())
}

fn next_run(facts: &Facts, ledger: &Ledger, spec: &RunSpec) -> Run {
    let number = ledger.runs.last_number().map_or(1, |last| last.saturating_add(1));
    let name = facts.observed.name.job(spec.operation(), number, &ledger.job_salt(number));
    let causes = causes::causes(ledger, spec);
    Run {
        job: ObjectName::new(&spec.namespace, name),
        number,
        kind: spec.kind.clone(),
        recipe: ledger.key.digest(&spec.work.recipe),
        attempt: spec.attempt.clone(),
        started_at: facts.now,
        backend: spec.backend.clone(),
        authors: if spec.operation().writes_state() {
            authors::of_new_run(facts, ledger, &causes)
        } else {
            Vec::new()
        },
        causes,
        targets: record::cut_addresses(&spec.options.target),
        approvals: if spec.operation().writes_state() {
            approval::approvals(facts, ledger)
        } else {
            Vec::new()
        },
        follows_engine_change: match spec.kind {
            RunKind::PullRequest(_) => pull_requests::lacked_engine(ledger, &spec.kind).is_some(),
            _ => ledger.runs.lacked_engine,
        },
        is_cancelled: false,
        provider: spec.work.recipe.provider.clone(),
        region: non_empty(&spec.work.recipe.region).map(|region| text::line(region, 64)),
        other_provider: spec.other_provider.clone(),
        policies: policies::digest(facts, ledger, spec.other_provider.as_ref()),
        is_called_off: false,
        has_checks: policies::has_checks(spec),
        may_have_token: spec.pod.service_account_name.is_some(),
    }
}

/// Harmless to repeat: the Job's name is fixed, and only one pod can claim the run.
pub fn create_job(facts: &Facts, ledger: &Ledger, run: &Run, cleared: &Cleared) -> Vec<Effect> {
    let spec = cleared.spec();
    let mut effects = Vec::new();
    let state = ledger.state.in_secrets().map(|known| known.location.clone());
    // Creating the Secrets now lets a large state be saved, and grow, while the controller is down.
    let size = facts.state_content().map_or(0, |content| content.packed.len());
    let may_grow = size > MAX_SECRET / 2 && run.operation().writes_state();
    if may_grow
        && facts.observed.controller.refusals.pieces.is_none()
        && let Some(at) = state.clone()
    {
        effects
            .push(Effect::State(StateEffect::AddPieces { at, count: MAX_PIECES.min(piece_count(size) + 1) }));
    }
    let lends_token = spec.pod.service_account_name.is_some();
    let artifact = spec.work.recipe.source.artifact().map(str::to_owned);
    let (engines, engine) = engines::for_run(facts, ledger, spec);
    effects.extend(artifact.clone().map(|digest| {
        Effect::Runner(RunnerEffect::StoreArtifact { digest, url: spec.artifact_url.clone() })
    }));
    effects.extend([
        Effect::Runner(RunnerEffect::WriteInputs(Box::new(inputs(facts, ledger, run, spec, engines)))),
        Effect::Runner(RunnerEffect::PrepareRunner(RunnerNeeds {
            kind: run.kind.runner(),
            namespace: run.job.namespace.clone(),
            has_lease: facts
                .observed
                .state
                .current
                .as_ref()
                .is_some_and(|view| view.has_lease && Some(&view.location) == state.as_ref()),
            state,
            writes_state: run.operation().writes_state(),
            lends_token,
            artifact,
            has_checks: run.has_checks,
        })),
        Effect::Runner(RunnerEffect::CreateJob {
            job: run.job.clone(),
            kind: run.kind.runner(),
            pod: Box::new(spec.pod.clone()),
            engine,
        }),
    ]);
    effects
}

fn inputs(facts: &Facts, ledger: &Ledger, run: &Run, spec: &RunSpec, engines: Engines) -> Inputs {
    let rule = Doubts::about(facts, ledger, spec).rule(spec.approval);
    let scope = scope::digest(facts, ledger, spec);
    let approval = ApprovalRule {
        policy: match run.kind {
            RunKind::Apply | RunKind::Destroy | RunKind::Task(_) | RunKind::Recovery => rule.policy,
            // A drift check computes its plan's id only for comparison with the id of a waiting plan.
            RunKind::DriftCheck if ledger.sync.waiting_plan().is_some() => ApprovalPolicy::Always,
            RunKind::DriftCheck | RunKind::Preview(..) | RunKind::PullRequest(_) => ApprovalPolicy::Never,
        },
        key: Key(ledger.key.digest(&("plan", ledger.runs.applies, &scope))),
        approved: approval::approved_plan(facts, ledger, &run.approvals),
        ..rule
    };
    let has_made_nothing = ledger.deployed.work.is_none() && ledger.upstream.is_none();
    Inputs {
        run: run.job.name.clone(),
        operation: run.operation(),
        work: Work { revision: spec.commit.clone().or(spec.work.revision.clone()), ..spec.work.clone() },
        options: spec.options.clone(),
        setup: SetupInputs {
            pins: ledger.deployed.pins.clone(),
            engines,
            terragrunt: engines::for_terragrunt(facts, ledger),
            provider_cache: facts.settings.provider_cache(),
            is_github_blocked: facts.settings.upstream.is_github_blocked(),
            binds_region: has_made_nothing || ledger.deployed.aws_region == Some(AwsRegion::AsSpecified),
        },
        state: StateInputs {
            in_secrets: ledger
                .state
                .in_secrets()
                .map(|known| InSecrets { location: known.location.clone(), version: known.version.clone() }),
            external: spec.backend.as_ref().map(|backend| external::for_run(ledger, backend, &run.kind)),
            refuses_module_backend: spec.refuses_module_backend,
        },
        review: ReviewInputs { approval, policies: policies::for_run(facts, ledger, run, spec) },
        pull_request: pull_requests::inputs(facts, ledger, &run.kind, &scope),
        limits: TimeLimits { timeout: spec.timeout, grace: facts.settings.grace_period },
    }
}

pub fn running(ledger: &Ledger, run: &Run) -> Halt {
    let doing = run.operation().activity();
    let mut message = format!("Run {} is {doing} in Job {}.", run.number, run.job);
    if run.is_cancelled {
        message += " It is cancelled, and ends once the engine has stopped and the state is saved.";
    } else if let Some(failure) = ledger.sync.failure() {
        message += &format!(" This is attempt {}. {}", failure.count + 1, failure.message);
    }
    Halt::Running { operation: run.operation(), message }
}
