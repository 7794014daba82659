//! All the rules for a Configuration. [`decide`] takes what was observed and the time, and returns the
//! writes to make, what status should say, and when to look again. It does no I/O.
//!
//! Two kinds of function do the work. A *rule* takes [`Facts`] and the ledger, or parts of them, and
//! returns what it has decided. A *step* calls rules, and writes their results into the [`Draft`] of
//! the decision. A step that cannot go on returns a [`Halt`], which says why.
//!
//! [`lifecycle`] has the steps for each phase, and [`run`] takes a run from the gates to its conclusion. Both
//! call the features, each of which has a folder and calls neither `lifecycle` nor `run`: [`approval`], [`drift`],
//! [`notifications`], [`policies`], [`previews`], [`pull_requests`] and [`unrecorded`].
//!
//! Nothing is carried from one reconcile to the next but what is stored, and a reconcile may be cut off
//! after any effect. So the order of effects matters: the ledger is saved before whatever it must
//! account for.

mod approval;
pub mod attachments;
mod authors;
mod candidate;
mod decision;
mod desired;
mod drift;
mod facts;
mod lifecycle;
mod notifications;
mod outputs;
mod policies;
mod previews;
mod provider;
mod pull_requests;
mod record;
mod request;
mod run;
mod source;
mod state;
mod unrecorded;

use jiff::Timestamp;

pub use self::decision::Decision;
use self::decision::draft::Draft;
pub use self::decision::effect::{
    CheckEffect, Effect, OutputsEffect, ReportEffect, RequestEffect, RunnerEffect, RunnerNeeds, StateEffect,
};
pub use self::decision::verdict::Verdict;
use self::desired::dependencies;
use self::facts::Facts;
use self::lifecycle::phase::Phase;
use self::lifecycle::{adoption, converge, deletion, transfer};
pub use self::notifications::status::of_status_change;
use self::run::{cleanup, report};
use self::source::artifacts;
use self::state::{ownership, rollback};
use super::observed::Observed;
use super::observed::dependency::is_foreign;
use crate::api::names::ObjectName;
use crate::api::{Configuration, Reason};
use crate::controller::settings::Settings;

/// The indirect dependencies, if nothing is due that they could block. If every Configuration in a chain watched
/// the one that runs, the cost of an edit would be quadratic in the length of the chain.
pub fn irrelevant_dependencies(observed: &Observed, decision: &Decision) -> Vec<ObjectName> {
    let ledger = &decision.ledger;
    let all = &observed.references.dependencies;
    let Some(configuration) = &observed.configuration else { return Vec::new() };
    if all.is_empty() {
        return Vec::new();
    }
    let is_check_overdue = ledger.drift.is_some() && decision.requeue_at.is_none();
    let has_nothing_due = decision.verdict.as_ref().is_some_and(|verdict| verdict.reason == Reason::Applied)
        && !is_check_overdue
        && !ledger.is_drifted()
        && observed.requests.previews.is_empty()
        && dependencies::has_consumed_all(observed, ledger, &configuration.spec);
    let direct = observed.dependencies_of(&configuration.spec);
    let indirect = all.keys().filter(|name| has_nothing_due && !direct.contains(*name) && !is_foreign(name));
    indirect.map(|name| observed.name.beside(name)).collect()
}

pub fn decide(observed: &Observed, settings: &Settings, now: Timestamp) -> Decision {
    let facts = &Facts::new(observed, settings, now);
    let mut draft = Draft::new(facts);
    if let Some(configuration) = &observed.configuration
        && ownership::is_of_an_earlier_namespace(observed)
    {
        if !configuration.has_finalizer() {
            // The status is derived from the ledger, and must show nothing of this ledger.
            let verdict = Verdict::new(Reason::StateConflict, ownership::how_to_transfer(&observed.name));
            return Decision { verdict: Some(verdict), ..Decision::default() };
        }
        if observed.ledger.is_some() {
            draft.ledger.handed_to.clone_from(&observed.namespace.uid);
        }
    }
    rollback::detect(facts, &mut draft);
    desired::refresh_credentials(facts, &mut draft.ledger.deployed);
    adoption::refresh_account(facts, &mut draft.ledger);
    report::retry_refused(facts, &mut draft);
    approval::record_requirement(facts, &mut draft.ledger);
    approval::record_late_rejection(facts, &mut draft);
    approval::record_rejection(facts, &mut draft);
    pull_requests::record_forge_update(facts, &mut draft);

    let result = match Phase::of(facts) {
        Phase::New(configuration) => adoption::begin(facts, &mut draft)
            .and_then(|()| converge::converge(facts, &mut draft, configuration)),
        Phase::Active(configuration) => converge::converge(facts, &mut draft, configuration),
        Phase::Protected => Err(deletion::hold(facts, &mut draft)),
        Phase::Destroying(configuration) => deletion::destroy(facts, &mut draft, configuration),
        Phase::Keeping => deletion::keep(facts, &mut draft),
        Phase::Forced => deletion::force(facts, &mut draft),
        Phase::Arriving(configuration) => Err(transfer::await_handover(configuration)),
        Phase::Leaving => transfer::hand_over(facts, &mut draft),
        Phase::Moved(to) => transfer::moved(facts, &mut draft, to),
        Phase::AwaitingRestore { until } => Ok(deletion::await_restore(&mut draft, until)),
        Phase::Released => Ok(deletion::released(&mut draft)),
    };

    let is_shown = observed.configuration.as_ref().is_some_and(|configuration| {
        !configuration.is_deleted() || result.is_err() || deletion::outlives_our_finalizer(configuration)
    });
    let verdict = result.unwrap_or_else(|halt| draft.halt(halt));
    approval::remove_stale(facts, &mut draft);
    artifacts::remove_unused(&mut draft);
    previews::update_statuses(facts, &mut draft, &verdict);
    cleanup::remove_runner(facts, &mut draft);
    let approval = approval::status(facts, &draft.ledger);
    Decision { approval, ..draft.finish(facts, is_shown.then_some(verdict)) }
}

/// With an unreadable ledger nothing is known, so nothing is done unless the deletion is forced.
pub fn decide_without_ledger(configuration: Option<&Configuration>, why: &str) -> Decision {
    let is_forced = configuration.is_some_and(|configuration| {
        configuration.is_forced() && configuration.has_finalizer() && !configuration.is_protected()
    });
    let message = format!("{why}. Restore that Secret, or delete it to have the state adopted anew.");
    Decision {
        effects: is_forced.then_some(Effect::RemoveFinalizer).into_iter().collect(),
        verdict: (!is_forced).then(|| Verdict::new(Reason::StateConflict, message)),
        ..Decision::default()
    }
}
