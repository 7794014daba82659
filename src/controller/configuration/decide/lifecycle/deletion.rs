//! A Configuration that is being deleted, or is gone: destroy or keep the infrastructure, and clean up.
//!
//! The steps return `Ok`, with the final status, once the controller has released the Configuration.

use jiff::Timestamp;
use kube::ResourceExt;

use super::{adoption, read_only};
use crate::api::names::{DELETION_PROTECTION, FINALIZER};
use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::candidate::{self, Candidate};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{
    Effect, OutputsEffect, ReportEffect, RunnerEffect, StateEffect,
};
use crate::controller::configuration::decide::decision::halt::{Halt, Step, Waiting};
use crate::controller::configuration::decide::decision::verdict::Verdict;
use crate::controller::configuration::decide::desired::dependencies;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::run::{follow, pods, start};
use crate::controller::configuration::decide::source::artifacts;
use crate::controller::configuration::decide::state::history;
use crate::controller::configuration::decide::state::lock::LockStatus;
use crate::controller::configuration::decide::state::verify::{self, VerifiedState};
use crate::controller::configuration::decide::{request, unrecorded};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{Destroy, Ledger, StateStore};
use crate::model::run::options::Options;
use crate::model::state::Content;

/// How long `forceDelete` lets a running engine take to stop and save its state.
const FORCED_GRACE_SECONDS: u32 = 120;

pub fn hold(facts: &Facts, draft: &mut Draft) -> Halt {
    begin_deletion(facts, draft);
    let message = format!(
        "Deletion is protected. Unset spec.deletionProtection and the annotation {DELETION_PROTECTION} to go on."
    );
    follow::follow(facts, draft, None)
        .err()
        .unwrap_or(Waiting::new(Reason::DeletionProtected, message).into())
}

pub fn destroy(facts: &Facts, draft: &mut Draft, configuration: &Configuration) -> Step<Verdict> {
    begin_deletion(facts, draft);
    adoption::account_for_past(facts, draft)?;
    let candidate = Candidate::destroy(facts, &draft.ledger, configuration);
    follow::follow(facts, draft, Some(&candidate))?;
    // After the first attempt, a new request asks for another attempt with the current spec.
    if draft.ledger.deletion.destroy.spec().is_some() {
        request::accept_run_request(facts, draft, configuration)?;
    }
    let state = match verify::verify(facts, draft) {
        Ok(state) => state,
        Err(halt)
            if halt.is_brief()
                || draft.ledger.state.in_secrets().is_some()
                || draft.ledger.state.rollback.is_some() =>
        {
            return Err(halt);
        }
        // The trouble is with a state that never was this Configuration's.
        Err(_) => return Ok(erase(facts, draft)),
    };
    let ledger = &draft.ledger;
    let is_empty = is_nothing_left(ledger, state.content) && !unrecorded::blocks_deletion(facts, ledger);
    // Even with no resources, the Configuration may have outputs that others read, or dependencies of its own.
    if !is_empty || ledger.outputs.exist || ledger.deployed.consumed.is_some() {
        dependencies::no_dependants(facts)?;
    }
    if is_empty {
        state.lock_on_content()?;
        return Ok(erase(facts, draft));
    }
    let spec = candidate::spec_digest(facts, ledger, configuration);
    if ledger.deletion.destroy == Destroy::NotBegun {
        // Requests made before the deletion must not block the destroy.
        (draft.ledger.request.options, draft.ledger.request.is_pending) = (Options::default(), false);
        (draft.ledger.sync.streak, draft.ledger.sync.failed_run) = (None, None);
    }
    draft.ledger.deletion.destroy.begin(spec);
    let candidate = Candidate::destroy(facts, &draft.ledger, configuration);
    Err(start::start(facts, draft, &candidate, &state))
}

/// A destroy is skipped only on this proof.
fn is_nothing_left(ledger: &Ledger, content: Option<&Content>) -> bool {
    match content.map(|content| content.summary.resources) {
        Some(Some(resources)) => resources == 0,
        None if ledger.state.external().is_none() => true,
        // The controller cannot read an encrypted or an external state.
        Some(None) | None => ledger.deletion.destroy.has_succeeded(),
    }
}

pub fn keep(facts: &Facts, draft: &mut Draft) -> Step<Verdict> {
    begin_deletion(facts, draft);
    match adoption::account_for_past(facts, draft) {
        Err(halt) if !halt.is_brief() => return Ok(leave_untouched(facts, draft, halt)),
        result => result?,
    }
    follow::follow(facts, draft, None)?;
    release(facts, draft)
}

pub fn force(facts: &Facts, draft: &mut Draft) -> Step<Verdict> {
    begin_deletion(facts, draft);
    if let Err(halt) = adoption::account_for_past(facts, draft) {
        return Ok(leave_untouched(facts, draft, halt));
    }
    let running = facts.observed.runner.pods.iter().filter(|pod| !pod.has_ended());
    draft.emit_all(running.filter_map(|pod| pods::delete_within(pod, FORCED_GRACE_SECONDS, facts.now)));
    follow::follow(facts, draft, None)?;
    // The finalizer is removed before any write that could be refused. A later reconcile cleans up the rest.
    draft.commit();
    remove_finalizer(facts, draft);
    release(facts, draft)
}

pub fn await_restore(draft: &mut Draft, until: Timestamp) -> Verdict {
    draft.requeue_at(until);
    released_verdict()
}

pub fn released(draft: &mut Draft) -> Verdict {
    // A kept state holds no credentials and no claim, even if its ledger was restored from before it was released.
    draft.ledger.remove_credentials();
    unclaim(draft);
    released_verdict()
}

/// Whether the object stays once our finalizer is gone, and the status does not yet say that this controller is done.
pub fn outlives_our_finalizer(configuration: &Configuration) -> bool {
    let is_final = |reason| matches!(reason, Reason::Destroyed | Reason::Released);
    let stays = configuration.metadata.deletion_timestamp.is_none()
        || configuration.finalizers().iter().any(|finalizer| finalizer != FINALIZER);
    stays && !configuration.reason().is_some_and(is_final)
}

/// A deleted Configuration is no longer checked for drift, or polled.
fn begin_deletion(facts: &Facts, draft: &mut Draft) {
    draft.ledger.deletion.is_released = false;
    (draft.ledger.drift, draft.ledger.source.poll) = (None, None);
    read_only::cancel(facts, draft);
}

/// For a Configuration with no ledger whose past cannot be accounted for.
fn leave_untouched(facts: &Facts, draft: &mut Draft, why: Halt) -> Verdict {
    draft.halt_quietly(why);
    remove_finalizer(facts, draft);
    released_verdict()
}

/// Destroys nothing. The state and the ledger stay for a Configuration of the same name, unless they
/// hold nothing.
fn release(facts: &Facts, draft: &mut Draft) -> Step<Verdict> {
    match verify::verify(facts, draft) {
        Err(halt) if halt.is_brief() => return Err(halt),
        // A cancelled run ends before its pod has released the lock, and the pod needs its Role to release it.
        Ok(VerifiedState { lock: LockStatus::BeingReleased(waiting), .. }) => return Err(waiting.into()),
        Ok(_) if draft.ledger.state.external().is_some_and(|external| external.resources != Some(0)) => {}
        Ok(state) if state.content.is_none_or(|content| content.summary.is_provably_empty()) => {
            state.lock_on_content()?;
            return Ok(erase(facts, draft));
        }
        Ok(_) | Err(_) => {}
    }
    let (place, location) = match &draft.ledger.state.store {
        StateStore::Secrets(known) => (format!("Secret {}", known.location), Some(known.location.clone())),
        StateStore::External(known) => (format!("the {} backend", known.backend.type_), None),
        StateStore::Unknown => return Ok(erase(facts, draft)),
    };
    let message = format!("Nothing was destroyed. The state is kept in {place}.");
    remove_helpers(facts, draft);
    // A Secret that is being deleted and could not be moved is removed now; its copy in the history stays.
    draft.emit_all(location.map(StateEffect::UnprotectState));
    draft.emit(Effect::CreateEvent(EventMessage::normal("StateKept", message.clone())));
    // So that a Configuration of another name can take the state over.
    unclaim(draft);
    draft.ledger.release();
    draft.commit();
    remove_finalizer(facts, draft);
    Ok(last_verdict(Reason::Released, &message))
}

/// Removes everything. The ledger is deleted last: while the finalizer is set, a missing ledger would look lost.
fn erase(facts: &Facts, draft: &mut Draft) -> Verdict {
    let is_destroyed = draft.ledger.deletion.destroy.has_succeeded();
    let message =
        if is_destroyed { "The infrastructure is destroyed." } else { "There was nothing to destroy." };
    draft.emit_all(
        is_destroyed.then(|| Effect::CreateEvent(EventMessage::normal("Destroyed", message.into()))),
    );
    remove_helpers(facts, draft);
    draft.emit_all(history::remove_all(&draft.ledger.history));
    artifacts::remove_all(draft);
    unclaim(draft);
    draft.emit_all(draft.ledger.outputs.are_kept.then_some(OutputsEffect::RemoveOutputs));
    draft.ledger.erase();
    draft.commit();
    draft.emit_all(draft.ledger.state.discarded.clone().map(StateEffect::RemoveState));
    remove_finalizer(facts, draft);
    draft.emit(Effect::DeleteLedger);
    last_verdict(Reason::Destroyed, message)
}

/// Removes the connection Secret, and all that was made for runs.
fn remove_helpers(facts: &Facts, draft: &mut Draft) {
    // The CRD is deleted when the controller is uninstalled. Workloads go on using the infrastructure
    // then, and kubevela/terraform-controller may be installed again.
    let is_uninstalled = facts.observed.lifecycle.crd_is_deleted;
    let retain = facts
        .observed
        .configuration
        .as_ref()
        .map(|configuration| configuration.spec.retains_connection_secret());
    let published = if is_uninstalled { None } else { draft.ledger.outputs.published.take() };
    draft.emit_all(
        published
            .filter(|connection| !retain.unwrap_or(connection.retain))
            .map(|connection| OutputsEffect::Unpublish(connection.secret)),
    );
    draft.emit_all(pods::delete_unfinished(facts));
    let upstream = if is_uninstalled { None } else { draft.ledger.upstream.as_ref() };
    draft.emit_all(upstream.map(|upstream| Effect::RemoveUpstreamObjects(upstream.prefixes.clone())));

    remove_runner(draft);
    if draft.ledger.runs.has_unrecorded_resources() {
        let message = format!(
            "A killed run left resources that are in no state. Secret {} lists them, and is kept.",
            facts.report_secret()
        );
        draft.emit_all([
            Effect::Report(ReportEffect::RemoveRunHistory),
            Effect::CreateEvent(EventMessage::warning("UnrecordedResources", message)),
        ]);
    } else {
        draft.emit(ReportEffect::RemoveReport);
    }
}

/// Removes the Jobs, and the runner's inputs, record, identity and rights.
pub fn remove_runner(draft: &mut Draft) {
    let mut namespaces = std::mem::take(&mut draft.ledger.runs.namespaces);
    namespaces.extend(draft.ledger.state.in_secrets().map(|known| known.location.namespace.clone()));
    draft.emit(RunnerEffect::RemoveHelpers { namespaces });
}

fn unclaim(draft: &mut Draft) {
    let claim = draft.ledger.state.claim.take();
    draft.emit_all(claim.map(StateEffect::Unclaim));
}

pub fn remove_finalizer(facts: &Facts, draft: &mut Draft) {
    if facts.observed.configuration.as_ref().is_some_and(Configuration::has_finalizer) {
        draft.emit_once(Effect::RemoveFinalizer);
    }
}

fn last_verdict(reason: Reason, message: &str) -> Verdict {
    Verdict::new(reason, format!("{message} Only others' finalizers keep this object."))
}

pub fn released_verdict() -> Verdict {
    last_verdict(Reason::Released, "The controller has let go of this Configuration.")
}
