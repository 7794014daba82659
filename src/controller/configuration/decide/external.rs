//! A state that the engine stores outside the cluster. Only runs can see it, and they report.

use super::effect::Effect;
use super::{Pass, Step, Verdict, history, placement};
use crate::api::names::{ABANDON_STATE, ObjectName};
use crate::api::{Operation, Reason};
use crate::controller::reporting::notice::Notice;
use crate::model::inputs::{Expected, External};
use crate::model::ledger::{ExternalState, Run};
use crate::model::module::backend::Backend;
use crate::model::record::{Outcome, Record};
use crate::model::spec::placement::Wanted;
use crate::model::state::RequestedLocation;
use crate::text;

/// The backend for a run, or `None` for Secrets. A state never moves because a default did.
pub fn backend(pass: &Pass, named: Option<&Backend>) -> Option<Backend> {
    let default = || pass.settings.default_backend(&pass.seen.name);
    let is_unplaced = pass.ledger.state.is_none()
        && pass
            .seen
            .state
            .as_ref()
            .is_some_and(|site| site.stored.is_none() && site.request == RequestedLocation::default());
    named.cloned().or_else(|| match &pass.ledger.external {
        Some(known) => default().filter(|_| known.is_default).or(Some(known.backend.clone())),
        None => default().filter(|_| is_unplaced),
    })
}

/// For a Configuration that has had a state there, although the ledger does not know it.
pub fn expect_a_state(pass: &mut Pass, backend: Backend) {
    let is_default = pass.settings.default_backend(&pass.seen.name).as_ref() == Some(&backend);
    pass.ledger.external = Some(ExternalState {
        backend,
        expected: Expected::Something,
        resources: None,
        unverified: true,
        is_default,
    });
}

pub fn for_run(pass: &Pass, backend: &Backend) -> External {
    let ledger = &pass.ledger;
    let otherwise = if ledger.state.is_some() { Expected::Anything } else { Expected::Nothing };
    // With no lineage to go by, another backend must at least agree on whether there is a state.
    let expected = |known: &ExternalState| match (&known.expected, known.resources) {
        (Expected::Anything, Some(0)) if known.backend != *backend => Expected::Nothing,
        (Expected::Anything, _) if known.backend != *backend => Expected::Something,
        (expected, _) => expected.clone(),
    };
    External {
        backend: backend.clone(),
        expected: ledger.external.as_ref().map_or(otherwise, expected),
        dead_pod: ledger.dead_pod.clone(),
        wants_backup: ledger.predecessor.is_some() && ledger.is_unverified() && !ledger.has_backup,
    }
}

/// `abandon` is the value of the annotation, if it has not been acted on.
pub fn secure(pass: &mut Pass, known: &ExternalState, abandon: Option<String>) -> Step {
    let claim = known.lineage().map(|lineage| ObjectName::claim(&pass.settings.own_namespace, lineage));
    if let Some(former) = pass.ledger.claim.take_if(|it| Some(&*it) != claim.as_ref()) {
        pass.emit(Effect::Unclaim(former));
    }
    if known.lineage() != pass.seen.ledger.as_ref().and_then(|it| it.external.as_ref()?.lineage())
        && claim.is_some()
    {
        return Err(pass.look_again("Finding out whether the state is another Configuration's."));
    }
    let problem = problem(pass, known);
    let has_failed = pass.ledger.failure.as_ref().is_some_and(|it| is_about_state(it.reason));
    let is_empty = known.expected == Expected::Anything && known.resources == Some(0);
    if (problem.is_some() && is_empty) || ((problem.is_some() || has_failed) && abandon == Some(token(pass)))
    {
        return Err(forget(pass, known, is_empty));
    }
    if let Some(problem) = problem {
        return Err(Verdict::new(Reason::StateConflict, problem + &way_out(pass)));
    }
    // One that has only found the state may have seen another's first run under way.
    let is_entitled = !known.unverified || pass.ledger.predecessor.is_some();
    if let Some(claim) = claim.filter(|_| is_entitled && pass.seen.claimant.is_none() && !pass.is_leaving()) {
        pass.ledger.claim = Some(claim.clone());
        pass.commit();
        pass.emit(Effect::Claim(claim));
    }
    Ok(())
}

fn problem(pass: &mut Pass, known: &ExternalState) -> Option<String> {
    let type_ = &known.backend.type_;
    if let Some(other) =
        pass.seen.claimant.as_ref().filter(|it| **it != pass.seen.name && known.lineage().is_some())
    {
        return Some(format!(
            "The state in the {type_} backend belongs to Configuration {other}. Choose another spec.backend."
        ));
    }
    let live = pass.seen.configuration.as_ref().filter(|it| !it.is_deleted())?;
    match placement::wanted(&pass.seen.name, &live.spec, pass.settings).ok()? {
        Wanted::Secret((location, request)) if request != RequestedLocation::default() => Some(format!(
            "The state is in the {type_} backend, and the controller cannot move it to Secret {location}. Undo the \
             edit, or copy it there with `terraform init -migrate-state`."
        )),
        Wanted::Secret(_) if !known.is_default => {
            pass.notes
                .push(format!("The state stays in the {type_} backend, which the spec no longer names."));
            None
        }
        _ => None,
    }
}

fn forget(pass: &mut Pass, known: &ExternalState, is_empty: bool) -> Verdict {
    if !is_empty {
        let message =
            format!("Gave up the state in the {} backend, as the annotation asks.", known.backend.type_);
        pass.emit(Effect::Announce(Notice::warning("StateAbandoned", message)));
    }
    pass.effects.extend(pass.ledger.claim.take().map(Effect::Unclaim));
    pass.ledger.forget_state();
    pass.look_again("Starting afresh.")
}

pub fn is_about_state(reason: Reason) -> bool {
    matches!(reason, Reason::StateMissing | Reason::StateConflict)
}

/// With no lineage known, the UID stands in.
fn token(pass: &Pass) -> String {
    let lineage = pass.ledger.external.as_ref().and_then(ExternalState::lineage);
    let uid = pass.seen.configuration.as_ref().and_then(|it| it.metadata.uid.as_deref());
    text::line(lineage.or(uid).unwrap_or_default(), 64)
}

pub fn way_out(pass: &Pass) -> String {
    match pass.ledger.external {
        Some(_) => format!(
            " To go on with whatever spec.backend holds, set the annotation {ABANDON_STATE}={}.",
            token(pass)
        ),
        None => " Choose another spec.backend, or undo the edit.".into(),
    }
}

pub fn note_report(pass: &mut Pass, run: &Run, record: &Record, outcome: &Outcome) {
    let (Some(backend), Some(reported)) = (run.backend.clone(), &record.state) else { return };
    let is_vouched = record.applying || (*outcome == Outcome::Succeeded && run.operation != Operation::Check);
    let (before, moved) = (pass.ledger.external.take(), pass.ledger.state.take());
    let is_new = before.is_none() && moved.is_none();
    let version = record.unsaved.as_ref().map(|it| &it.version).or(reported.version.as_ref());
    let expected = match version.filter(|it| it.lineage.len() <= 64) {
        Some(version) => Expected::Continuing(version.clone()),
        None if is_new && !is_vouched => return,
        None => Expected::Anything,
    };
    let was_unverified =
        before.as_ref().is_some_and(|it| it.unverified) || moved.as_ref().is_some_and(|it| it.unverified);
    if let Some(moved) = moved {
        let message =
            format!("Moved the state from Secret {} to the {} backend.", moved.location, backend.type_);
        pass.last.push(Effect::Announce(Notice::normal("StateMoved", message)));
        pass.ledger.discarded = Some(moved.location);
    }
    if pass.ledger.predecessor.is_some() && was_unverified && !pass.ledger.has_backup {
        let too_large =
            "The state is too large to be backed up in the cluster. Keep a copy before you change anything.";
        match &record.backup {
            Some(packed) => history::back_up(pass, packed.0[..].into()),
            None => pass.last.push(Effect::Announce(Notice::warning("StateNotBackedUp", too_large.into()))),
        }
    }
    pass.ledger.external = Some(ExternalState {
        expected,
        resources: Some(reported.resources).filter(|_| record.is_state_final || !record.applying),
        unverified: !is_vouched && (was_unverified || (is_new && reported.resources > 0)),
        is_default: pass.settings.default_backend(&pass.seen.name).as_ref() == Some(&backend)
            || before.is_some_and(|it| it.is_default && it.backend == backend),
        backend,
    });
}
