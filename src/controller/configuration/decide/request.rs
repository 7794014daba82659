//! Runs that are requested with the `reconcile` annotation, and the options of such a request.
//!
//! An option such as `replace` applies to one run. The annotation stays on the object afterwards, so
//! the ledger records which options have been used.

use std::collections::BTreeMap;

use super::decision::draft::Draft;
use super::facts::Facts;
use super::unrecorded;
use crate::api::names::IMPORT;
use crate::api::{Configuration, Operation, Reason};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::invalid::Checked;
use crate::model::ledger::{Hold, Ledger, RunRequest};
use crate::model::run::options::{self, Options};

/// The digest of each option's annotation, by its key.
type Digests = BTreeMap<String, String>;

/// Makes a run due if the `reconcile` annotation has a new value. No run may be under way.
pub fn accept_run_request(facts: &Facts, draft: &mut Draft, configuration: &Configuration) -> Checked {
    let Ledger { key, request, sync, .. } = &mut draft.ledger;
    let digest = |name: &str| Some((name.to_owned(), key.digest(&configuration.annotation(name)?)));
    let present: Digests = options::ANNOTATIONS.into_iter().filter_map(digest).collect();
    let mut used = used_options(request, &present);

    let Some(token) = facts.requested_run().filter(|token| request.handled.as_ref() != Some(token)) else {
        request.used_options = request.handled.is_some().then_some(used);
        return Ok(());
    };
    // `kubectl tf run` sets or removes every option, and an option that is still due is not used up.
    used.retain(|name, _| !configuration.is_requested_by_the_plugin() && !request.options.has(name));
    let import = facts
        .observed
        .requests
        .import
        .as_ref()
        .filter(|(address, _)| configuration.annotation(IMPORT) == Some(address));
    let import = import.map(|(address, id)| format!("{address} {id}"));
    let value = |name: &str| {
        if name == IMPORT && import.is_some() { import.as_deref() } else { configuration.annotation(name) }
    };
    let options = Options::parse(|name| if used.contains_key(name) { None } else { value(name) })?;
    let is_pending = options.task.is_none();
    let is_targeted = request.options.task.is_none() && !request.options.target.is_empty();
    // The task replaces a targeted apply, which must not be followed by a full apply.
    if is_targeted
        && !is_pending
        && let Some(recipe) = request.options_for.clone()
    {
        let message = "A targeted run was set aside for a change to the state.".into();
        sync.hold =
            Some(Hold { operation: Operation::Apply, recipe, reason: Reason::PartiallyApplied, message });
    }
    *request = RunRequest {
        handled: Some(token.clone()),
        by: super::authors::requester(facts, configuration),
        is_pending,
        options,
        options_for: None,
        used_options: Some(present),
    };
    if is_pending {
        unrecorded::accept_run_request(facts, &mut draft.ledger, &token);
        draft.ledger.sync.reset();
        // The plan is offered anew, even if it is the one that was rejected.
        if draft.ledger.runs.rejection.is_some()
            && let Some(plan) = &mut draft.ledger.runs.plan
        {
            plan.id = None;
        }
        draft.ledger.runs.rejection = None;
    } else {
        draft.ledger.sync.withdraw_plan();
    }
    for name in used.keys() {
        let message = format!(
            "The annotation {name} has served its run, and is ignored. To use it again, remove it first."
        );
        draft.emit_event(EventMessage::normal("OptionIgnored", message));
    }
    Ok(())
}

/// The annotations in `present` that an earlier request has used.
fn used_options(request: &RunRequest, present: &Digests) -> Digests {
    // With no list, as after a move or a rollback, every option present on a handled request counts as used.
    let unlisted = request.handled.as_ref().map(|_| present);
    let mut used = request.used_options.as_ref().or(unlisted).cloned().unwrap_or_default();
    used.retain(|name, digest| present.get(name) == Some(digest));
    used
}

/// `recipe` is the digest of the inputs as they are now.
pub fn drop_lapsed_options(draft: &mut Draft, recipe: &str) {
    if draft.ledger.request.tie_options_to(recipe) {
        let message = "The inputs changed before the request was carried out, so its options are dropped. \
                       Ask again if they are still wanted.";
        draft.emit_event(EventMessage::warning("OptionIgnored", message.into()));
    }
}
