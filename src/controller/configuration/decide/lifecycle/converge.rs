//! A live Configuration: make the infrastructure match the spec.

use super::read_only;
use crate::api::{Configuration, Reason, duration};
use crate::controller::configuration::decide::candidate::Candidate;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::Effect;
use crate::controller::configuration::decide::decision::halt::{Halt, Step};
use crate::controller::configuration::decide::decision::verdict::Verdict;
use crate::controller::configuration::decide::desired::preferences::Preferences;
use crate::controller::configuration::decide::desired::{DesiredState, dependencies};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::pull_requests::merges;
use crate::controller::configuration::decide::run::{follow, start};
use crate::controller::configuration::decide::source::commits;
use crate::controller::configuration::decide::state::verify::{self, VerifiedState};
use crate::controller::configuration::decide::{drift, outputs, request};
use crate::model::invalid::{Checked, Invalid};
use crate::model::ledger::{Deletion, Ledger, StateStore};
use crate::model::policy::results;
use crate::model::run::inputs::Work;
use crate::model::run::record::AwsRegion;
use crate::model::run::rules::Writes;
use crate::model::spec::{ignored, placement};
use crate::text;

/// Returns `Ok` once the spec is applied and its outputs are published.
pub fn converge(facts: &Facts, draft: &mut Draft, configuration: &Configuration) -> Step<Verdict> {
    draft.ledger.deletion = Deletion::default();
    if !configuration.has_finalizer() {
        draft.emit(Effect::AddFinalizer);
    }
    // A spec that is invalid must not keep a run from being concluded, so its errors come later.
    let preferences = Preferences::of(configuration, facts.settings);
    finish_change(facts, draft, configuration)?;
    merges::record_merge_results(&mut draft.ledger);
    read_only::follow_or_cancel(
        facts,
        draft,
        preferences.as_ref().is_ok_and(|preferences| preferences.check_interval.is_some()),
    );
    commits::record_poll(facts, draft);
    commits::record_rollout(draft, &configuration.spec);
    request::accept_run_request(facts, draft, configuration)?;
    for sentence in ignored_fields(facts, &draft.ledger, configuration)? {
        draft.add_to_message(sentence);
    }
    if let Some(limit) = preferences.as_ref().ok().and_then(|preferences| preferences.timeout_cut_to) {
        draft.add_to_message(format!(
            "A run is stopped after {}, which is the chart's runner.maxTimeout.",
            duration::show(limit)
        ));
    }
    let state = verify::verify(facts, draft)?;
    let result = apply(facts, draft, configuration, preferences, &state);
    if !result.as_ref().is_err_and(Halt::is_brief) {
        read_only::start_preview(facts, draft, configuration, &state);
        read_only::start_pull_request_plan(facts, draft, configuration, &state);
    }
    result
}

fn apply(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    preferences: Checked<Preferences>,
    state: &VerifiedState,
) -> Step<Verdict> {
    let published = outputs::publish(facts, draft, configuration, state.content);
    let desired = DesiredState::of(facts, &draft.ledger, configuration)?;
    let preferences = preferences?;

    if desired.dependencies.is_ok() {
        record_watched_outputs(facts, &mut draft.ledger, configuration);
    }

    let recipe = draft.ledger.key.digest(&desired.recipe);
    request::drop_lapsed_options(draft, &recipe);
    if draft.ledger.request.options.task.is_some() {
        let candidate = Candidate::change(facts, &draft.ledger, configuration, &desired);
        return Err(start::start(facts, draft, &candidate, state));
    }
    let corrects_drift = drift::wants_correction(facts, &draft.ledger, configuration, &desired, &preferences);
    if corrects_drift {
        draft.ledger.sync.want_correction();
    } else {
        draft.ledger.sync.drop_correction();
    }
    if corrects_drift || draft.ledger.sync.applied.recipe() != Some(&recipe) {
        let candidate = Candidate::change(facts, &draft.ledger, configuration, &desired);
        let halt = start::start(facts, draft, &candidate, state);
        // Drift checks continue while a plan waits, since a new commit or drift may make the plan stale.
        if halt.is_about_a_plan() {
            read_only::start_drift_check(facts, draft, configuration, &desired, &preferences, state);
        }
        return Err(halt);
    }

    draft.ledger.sync.forget_failures();
    let missing = record_deployed(facts, draft, configuration, &desired);
    published?;
    read_only::start_drift_check(facts, draft, configuration, &desired, &preferences, state);
    for sentence in caveats(&draft.ledger, configuration) {
        draft.add_to_message(sentence);
    }
    Ok(Verdict {
        missing,
        ..Verdict::new(Reason::Applied, "The module is applied and its outputs are current.")
    })
}

/// Makes a run due if a dependency with `watchOutputs` has other outputs than when it was last seen.
fn record_watched_outputs(facts: &Facts, ledger: &mut Ledger, configuration: &Configuration) {
    let watched = dependencies::watched_outputs(facts.observed, &configuration.spec);
    let before = std::mem::replace(&mut ledger.source.watched_outputs, watched.clone());
    for (name, digest) in watched {
        if before.get(&name).is_some_and(|seen| *seen != digest) {
            ledger.sync.reset();
            ledger.source.changed_outputs.insert(name);
        }
    }
}

/// Returns `Ok` once no run that writes the state is under way.
fn finish_change(facts: &Facts, draft: &mut Draft, configuration: &Configuration) -> Step {
    let ledger = &draft.ledger;
    if ledger.runs.current_read_only().is_some() {
        return Ok(());
    }
    let desired =
        ledger.runs.is_changing().then(|| DesiredState::of(facts, ledger, configuration).ok()).flatten();
    let candidate = desired.map(|desired| Candidate::change(facts, ledger, configuration, &desired));
    follow::follow(facts, draft, candidate.as_ref())
        .inspect_err(|_| outputs::repair(facts, draft, configuration))
}

/// With no state yet, ignoring a backend would start a new state and create everything again, so that is an
/// error. A Configuration that has a state must keep that state, and so only gets a sentence in its status.
fn ignored_fields(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Checked<Vec<String>> {
    let is_stored = facts.observed.state.current.as_ref().is_some_and(|view| view.stored.is_some());
    let is_new = ledger.state.store == StateStore::Unknown && ledger.upstream.is_none() && !is_stored;
    match ignored::unselected_backend(&configuration.spec) {
        Some(sentence) if is_new => Err(Invalid::new(sentence + " Add that, or remove the field.")),
        _ => Ok(ignored::fields(&configuration.spec).into_iter().map(|(_, sentence)| sentence).collect()),
    }
}

/// Records the desired state as applied. A destroy will need this record, and the run's own inputs may have
/// been lost before the run was concluded. Returns what the next run would lack, if anything.
fn record_deployed(
    facts: &Facts,
    draft: &mut Draft,
    configuration: &Configuration,
    desired: &DesiredState,
) -> Option<String> {
    let mut missing = None;
    match desired.runnable_work() {
        Ok(work) if let Some(differences) = draft.ledger.deployed.differences_in_account(&work) => {
            draft.add_to_message(format!("The next plan would wait for approval, since {differences}."));
        }
        Ok(work) => {
            let revision = draft.ledger.deployed.revision().cloned();
            draft.ledger.record_work(Work { revision, ..work });
        }
        // Naming an indirect dependency would rewrite every status down a chain, for each of its links that runs.
        Err(_)
            if desired.work().is_ok()
                && dependencies::are_direct_ones_ready(facts.observed, &configuration.spec) => {}
        Err(waiting) => {
            missing = waiting.missing();
            draft.add_to_message(format!("The next run would wait: {}", waiting.message));
        }
    }
    if desired.dependencies.is_ok() {
        draft.ledger.deployed.consumed =
            dependencies::consumed(facts.observed, &draft.ledger.key, &configuration.spec);
    }
    missing
}

/// What a user should know of a Configuration that is applied.
fn caveats(ledger: &Ledger, configuration: &Configuration) -> Vec<String> {
    let mut sentences = Vec::new();
    if configuration.spec.suspend == Some(true) {
        sentences.push("No run starts while spec.suspend is set.".to_owned());
    }
    if let Some(run) = ledger.runs.last_writer().filter(|run| run.operation.writes() == Writes::State) {
        let result = run.result.as_ref().map(ToString::to_string).unwrap_or_default();
        sentences.push(format!(
            "Run {} ({}) has ended with {result}. No apply follows until an input changes or a run is asked for.",
            run.number, run.operation
        ));
    }
    let is_overridden = !placement::is_chosen(&configuration.spec)
        && ledger.state.external().is_none_or(|external| !external.backend.from_module);
    if is_overridden && let Some(backend) = &ledger.deployed.overridden_backend {
        let backend = text::line(backend, 40);
        sentences.push(format!(
            "The module's own backend {backend:?} is overridden; status.backend says where the state is."
        ));
    }
    sentences.extend(ledger.runs.plan.as_ref().and_then(|plan| results::warnings(&plan.policy_results)));
    if let Some(AwsRegion::OfThePod(region)) = &ledger.deployed.aws_region {
        sentences.push(format!(
            "The cluster sets AWS_REGION={region}, which earlier runs preferred to the specified region, so runs \
             go on using it. Set AWS_REGION in spec.JobEnv to settle which is meant."
        ));
    }
    if let Some(run) = ledger.runs.recent.iter().find(|run| !run.unrecorded.is_empty()) {
        let resources = text::list(&run.unrecorded, 5);
        sentences
            .push(format!("Run {} was killed, and may have left a second copy of {resources}.", run.number));
    }
    sentences
}
