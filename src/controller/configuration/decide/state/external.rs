//! A state that the engine stores outside the cluster. Only runs can read such a state, so runs report on it.

use super::{history, ownership};
use crate::api::Reason;
use crate::api::names::{ABANDON_STATE, ObjectName};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, StateEffect};
use crate::controller::configuration::decide::decision::halt::{Blocked, Halt, Step};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::StateView;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{ExternalState, Ledger, Run, StateRecord, StateStore};
use crate::model::module::backend::Backend;
use crate::model::run::inputs::{Expected, External};
use crate::model::run::kind::RunKind;
use crate::model::run::record::{Outcome, Record};
use crate::model::run::rules::Writes;
use crate::model::spec::placement;
use crate::model::state::RequestedLocation;
use crate::text;

/// The backend for a run, or `None` for Secrets. `named` is the backend in the spec. A state never moves
/// because the chart's default backend was set or removed.
pub fn backend(facts: &Facts, ledger: &Ledger, named: Option<&Backend>) -> Option<Backend> {
    let is_unplaced =
        |view: &StateView| view.stored.is_none() && view.request == RequestedLocation::default();
    named.cloned().or_else(|| match &ledger.state.store {
        StateStore::External(known) if known.is_default => {
            facts.default_backend().or(Some(known.backend.clone()))
        }
        StateStore::External(known) => Some(known.backend.clone()),
        StateStore::Unknown if facts.observed.state.current.as_ref().is_some_and(is_unplaced) => {
            facts.default_backend()
        }
        StateStore::Unknown | StateStore::Secrets(_) => None,
    })
}

/// For a Configuration that has had a state in `backend`, although the ledger has no record of the state.
pub fn presume(facts: &Facts, backend: Backend) -> StateStore {
    let is_default = facts.default_backend().as_ref() == Some(&backend);
    StateStore::External(ExternalState::presumed(backend, is_default))
}

/// For a Terragrunt unit that has a backend of its own. The empty state that its first run was given is discarded.
pub fn use_module_backend(ledger: &mut Ledger) {
    if ledger.may_have_made_something() {
        return;
    }
    let unused = ledger.state.in_secrets().map(|known| known.location.clone());
    ledger.state.discarded = unused.or(ledger.state.discarded.take());
    ledger.state.store =
        StateStore::External(ExternalState::blank(Backend::of_the_module(Default::default())));
    ledger.deployed.is_unit = true;
}

/// What a run is told about the backend.
pub fn for_run(ledger: &Ledger, backend: &Backend, kind: &RunKind) -> External {
    let operation = kind.operation();
    let expected = match &ledger.state.store {
        StateStore::Unknown => Expected::Nothing,
        StateStore::Secrets(_) => Expected::Anything,
        StateStore::External(known) if known.is_blank() => Expected::Nothing,
        // With no lineage to compare, a different backend must at least have a state.
        StateStore::External(known) if known.expected == Expected::Anything && known.backend != *backend => {
            Expected::Something
        }
        StateStore::External(known) => known.expected.clone(),
    };
    External {
        backend: backend.clone(),
        expected,
        dead_pod: if operation.is_preview() { None } else { ledger.state.dead_pod.clone() },
        // A recovery import takes no backup: it only adds resources, and a backup would fail on a large state.
        wants_backup: *kind != RunKind::Recovery && (operation.edits_state() || wants_backup(ledger)),
    }
}

fn wants_backup(ledger: &Ledger) -> bool {
    ledger.upstream.is_some() && ledger.state.is_unverified() && !ledger.history.has_backup
}

/// Checks that the state belongs only to this Configuration, and is still in the backend that the spec names.
pub fn verify(facts: &Facts, draft: &mut Draft, known: &ExternalState) -> Step {
    let abandon = draft.ledger.state.take_abandon_request(facts.annotation(ABANDON_STATE));
    let first = known.lineage().map(|lineage| ObjectName::claim(&facts.settings.own_namespace, lineage));
    let is_current =
        |claim: &ObjectName| first.as_ref().is_some_and(|first| claim.name.starts_with(&first.name));
    if let Some(former) = draft.ledger.state.claim.take_if(|claim| !is_current(claim)) {
        draft.emit(StateEffect::Unclaim(former));
    }
    // The observed claims are for the lineage that the ledger had when the claims were read.
    if first.is_some()
        && known.lineage()
            != facts.observed.ledger.as_ref().and_then(|ledger| ledger.state.external()?.lineage())
    {
        return Err(Halt::LookAgain("Finding out whether the state is another Configuration's.".into()));
    }
    let conflict = match conflict(facts, known, draft.ledger.deployed.is_unit) {
        Ok(note) => {
            note.into_iter().for_each(|sentence| draft.add_to_message(sentence));
            None
        }
        Err(sentence) => Some(sentence),
    };
    let has_failed = draft.ledger.sync.failure().is_some_and(|failure| is_about_state(failure.reason));
    let is_empty = known.is_blank();
    let is_abandoned = (conflict.is_some() || has_failed) && abandon == Some(abandon_token(facts, known));
    if is_abandoned || (conflict.is_some() && is_empty) {
        return Err(forget(draft, known, is_empty));
    }
    if let Some(sentence) = conflict {
        return Err(
            Blocked::new(Reason::StateConflict, sentence + &how_to_proceed(facts, &draft.ledger)).into()
        );
    }
    // A Configuration that has only found the state may have seen the first run of another Configuration.
    let is_entitled = !known.unverified || draft.ledger.upstream.is_some();
    if is_entitled
        && !facts.is_deleted()
        && let Some(first) = first
    {
        claim(facts, draft, known, &first);
    }
    Ok(())
}

/// Creates or updates this Configuration's claim. Two Configurations that race for one state choose the same
/// name, so only one succeeds.
fn claim(facts: &Facts, draft: &mut Draft, known: &ExternalState, first: &ObjectName) {
    let claims = &facts.observed.state.claims;
    let name = match claims.iter().find(|claim| claim.owner == facts.observed.name) {
        Some(own) if own.sample == known.sample => return,
        Some(own) => Some(own.name.clone()),
        None => {
            let further = (1..=claims.len()).map(|number| first.beside(format!("{}-{number}", first.name)));
            [first.clone()]
                .into_iter()
                .chain(further)
                .find(|name| claims.iter().all(|claim| claim.name != *name))
        }
    };
    if let Some(name) = name {
        draft.ledger.state.claim = Some(name.clone());
        draft.commit();
        draft.emit(StateEffect::Claim { name, first: first.name.clone(), sample: known.sample.clone() });
    }
}

/// Returns why the state cannot be used, or else a note about the state for the user.
fn conflict(facts: &Facts, known: &ExternalState, is_unit: bool) -> Result<Option<String>, String> {
    let type_ = &known.backend.type_;
    let claims = if known.lineage().is_some() { &facts.observed.state.claims[..] } else { &[] };
    if claims.iter().all(|claim| claim.owner != facts.observed.name)
        && let Some(rival) = claims.iter().find(|claim| !claim.sample.is_of_another_state_than(&known.sample))
    {
        return Err(format!(
            "The state in the {type_} backend belongs to {}, or is a copy of its state. Choose another spec.backend. \
             If the two were split from one, remove from each what the other manages, and run that Configuration.",
            ownership::describe_owner(facts, &rival.owner)
        ));
    }
    let live = facts.observed.configuration.as_ref().filter(|configuration| !configuration.is_deleted());
    let is_chosen = live.is_some_and(|configuration| placement::is_chosen(&configuration.spec));
    match live.and_then(|configuration| facts.wanted_place(configuration).ok()?.secret()) {
        Some((location, request)) if request != RequestedLocation::default() => Err(format!(
            "The state is in the {type_} backend, and the controller cannot move it to Secret {location}. Undo the \
             edit, or copy it there with `terraform init -migrate-state`."
        )),
        Some(_) if is_unit && known.backend.from_module && !is_chosen => Ok(None),
        Some(_) if is_unit && known.backend.from_module && known.is_blank() => {
            Err("The spec no longer leaves the backend to the unit.".into())
        }
        Some(_) if !known.is_default => {
            Ok(Some(format!("The state stays in the {type_} backend, which the spec no longer names.")))
        }
        Some(_) | None => Ok(None),
    }
}

fn forget(draft: &mut Draft, known: &ExternalState, is_empty: bool) -> Halt {
    if !is_empty {
        let message =
            format!("Gave up the state in the {} backend, as the annotation asks.", known.backend.type_);
        draft.emit(Effect::CreateEvent(EventMessage::warning("StateAbandoned", message)));
    }
    let claim = draft.ledger.state.claim.take();
    draft.emit_all(claim.map(StateEffect::Unclaim));
    draft.ledger.forget_state();
    Halt::LookAgain("Starting afresh.".into())
}

pub fn is_about_state(reason: Reason) -> bool {
    matches!(reason, Reason::StateMissing | Reason::StateConflict)
}

/// The value that the `abandon-state` annotation must have: the lineage, or the UID if no lineage is known.
fn abandon_token(facts: &Facts, known: &ExternalState) -> String {
    let uid =
        facts.observed.configuration.as_ref().and_then(|configuration| configuration.metadata.uid.as_deref());
    text::line(known.lineage().or(uid).unwrap_or_default(), 64)
}

/// The sentence, after a space, that tells a user how to proceed.
pub fn how_to_proceed(facts: &Facts, ledger: &Ledger) -> String {
    match ledger.state.external() {
        Some(known) => format!(
            " To go on with whatever spec.backend holds, set the annotation {ABANDON_STATE}={}.",
            abandon_token(facts, known)
        ),
        None => " Choose another spec.backend, or undo the edit.".into(),
    }
}

/// The next run may force-unlock the backend only if the lock names a pod that is known to have stopped.
pub fn record_dead_pod(state: &mut StateRecord, run: &Run, record: &Record, has_stopped: bool) {
    match &record.outcome {
        _ if run.backend.is_none() || !run.operation().writes_state() => {}
        // The run never held the lock.
        Some(Outcome::Failed { reason: Reason::StateLocked, .. }) => {}
        Some(Outcome::Failed { .. }) if has_stopped => {
            state.dead_pod =
                record.pod.as_deref().map(|name| text::line(name, 253)).or(state.dead_pod.take());
        }
        _ => state.dead_pod = None,
    }
}

/// Records what a finished run has reported about the state in its backend.
pub fn record_report(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    let (Some(backend), Some(reported)) = (run.backend.clone(), &record.state) else { return };
    let ledger = &draft.ledger;
    // Only a plan of the whole module shows what would become of each resource in the state.
    let is_whole = run.operation().writes() == Writes::Infrastructure && run.targets.is_empty();
    let has_written = record.applying || (*outcome == Outcome::Succeeded && run.operation().writes_state());
    let is_new = ledger.state.store == StateStore::Unknown;
    let is_filled_by_another = !has_written && ledger.state.external().is_some_and(ExternalState::is_blank);
    let version = record.unsaved.as_ref().map(|unsaved| &unsaved.version).or(reported.version.as_ref());
    let expected = match version.filter(|version| version.lineage.len() <= 64) {
        Some(version) => Expected::Continuing(version.clone()),
        None if is_new && !has_written => return,
        None => Expected::Anything,
    };
    let needs_backup = wants_backup(ledger);
    let known = ExternalState {
        expected,
        resources: (record.is_state_final || !record.applying).then_some(reported.resources),
        sample: reported.sample.bounded(),
        unverified: !(is_whole && has_written)
            && (ledger.state.is_unverified() || ((is_new || is_filled_by_another) && reported.resources > 0)),
        is_default: facts.default_backend().as_ref() == Some(&backend)
            || ledger.state.external().is_some_and(|known| known.is_default && known.backend == backend),
        module_type: if backend.from_module {
            record.overridden_backend.as_deref().map(|name| text::line(name, 40))
        } else {
            None
        },
        backend: backend.clone(),
    };
    if let StateStore::Secrets(moved) =
        std::mem::replace(&mut draft.ledger.state.store, StateStore::External(known))
    {
        let message =
            format!("Moved the state from Secret {} to the {} backend.", moved.location, backend.type_);
        draft.emit_event(EventMessage::normal("StateMoved", message));
        draft.ledger.state.discarded = Some(moved.location);
    }
    match &record.backup {
        _ if !needs_backup => {}
        Some(packed) => history::back_up(draft, packed.0[..].into()),
        None => {
            let message = "The state is too large to be backed up in the cluster. Keep a copy before you change anything.";
            draft.emit_event(EventMessage::warning("StateNotBackedUp", message.into()));
        }
    }
}
