//! A commit reaches the Configurations that follow one branch in the order of their dependencies.
//!
//! A dependency's readiness says nothing about a commit that the dependency has not seen yet. So an apply waits
//! until every such dependency is at the same commit as the Configuration, and then fetches exactly that commit.

use crate::api::{ConfigurationSpec, DriftReason, PollReason, Reason};
use crate::controller::configuration::decide::decision::halt::Waiting;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::dependency::on_the_branch_of;
use crate::controller::configuration::observed::follower::Follower;
use crate::model::ledger::Ledger;
use crate::model::spec::source;

/// `None` if no dependency constrains the commit, so the run takes the newest. A run that was not caused by a
/// commit does not wait for one, and stays at the applied commit.
pub fn commit_to_apply(
    facts: &Facts,
    ledger: &Ledger,
    spec: &ConfigurationSpec,
) -> Result<Option<String>, Waiting> {
    passed_commit(facts, ledger, spec).or_else(|waiting| {
        let wants_the_newest = ledger.source.has_new_commit || ledger.request.is_pending;
        let deployed = ledger
            .deployed
            .work
            .as_ref()
            .filter(|work| source::of(spec).is_ok_and(|source| source == work.recipe.source));
        if wants_the_newest {
            return Err(waiting);
        }
        deployed.and_then(|work| work.revision.clone()).map(Some).ok_or(waiting)
    })
}

/// Whether what the last check has found may be applied, as far as the order of commits goes.
pub fn may_correct(facts: &Facts, ledger: &Ledger, spec: &ConfigurationSpec) -> bool {
    found_by_a_check(ledger).is_none() || passed_commit(facts, ledger, spec).is_ok()
}

/// The newest commit that the Configuration itself has seen.
pub fn own_commit(own: &Follower, ledger: &Ledger) -> Option<String> {
    let found = if own.is_polled { None } else { found_by_a_check(ledger) };
    found.or(own.commit.clone())
}

fn passed_commit(
    facts: &Facts,
    ledger: &Ledger,
    spec: &ConfigurationSpec,
) -> Result<Option<String>, Waiting> {
    let all = &facts.observed.references.dependencies;
    if all.is_empty() {
        return Ok(None);
    }
    let Some(own) = Follower::of(spec, ledger, facts.settings) else { return Ok(None) };
    let mut followers = on_the_branch_of(&own, all).peekable();
    let Some((_, first)) = followers.peek() else { return Ok(None) };
    // Without polling, a retry or a request would otherwise never learn of the commit that it is meant for.
    let has_polls =
        own.is_polled && ledger.source.poll.as_ref().is_none_or(|poll| poll.reason == PollReason::Succeeded);
    let relies_on_dependencies = !has_polls && (ledger.request.is_pending || ledger.sync.failure().is_some());
    let seen = if relies_on_dependencies { None } else { own_commit(&own, ledger) };
    let wanted = seen.or(first.commit.clone());
    let Some(wanted) = wanted else { return Ok(None) };
    match followers.find(|(_, follower)| follower.commit.as_ref() != Some(&wanted)) {
        None => Ok(Some(wanted)),
        Some((name, follower)) => {
            let message = format!(
                "Configuration {name} follows the same branch, and is at commit {:.12}, where this one is at {wanted:.12}. \
                 It goes on once both have seen the same commit. `kubectl tf run` on that one makes it take the newest.",
                follower.commit.as_deref().unwrap_or("none")
            );
            Err(Waiting::new(Reason::DependencyNotReady, message))
        }
    }
}

fn found_by_a_check(ledger: &Ledger) -> Option<String> {
    ledger.drift.as_ref().filter(|drift| drift.reason == DriftReason::NewCommit && drift.has_changes)?;
    ledger.runs.plan.as_ref()?.revision.clone()
}
