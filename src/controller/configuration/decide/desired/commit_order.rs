//! A commit reaches the Configurations that follow one branch in the order of their dependencies.
//!
//! That a dependency is ready says nothing about a commit which it has yet to hear of. So an apply waits until every
//! such dependency is at the same commit as itself, and then fetches just that commit.

use crate::api::{ConfigurationSpec, DriftReason, Reason};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::halt::Waiting;
use crate::controller::configuration::observed::dependency::on_the_branch_of;
use crate::controller::configuration::observed::follower::Follower;
use crate::model::ledger::Ledger;

/// `None` if no dependency has a say in it, and so the run takes the newest.
pub fn commit_to_apply(
    facts: &Facts,
    ledger: &Ledger,
    spec: &ConfigurationSpec,
) -> Result<Option<String>, Waiting> {
    let all = &facts.seen.references.dependencies;
    if all.is_empty() {
        return Ok(None);
    }
    let Some(own) = Follower::of(spec, ledger, facts.settings) else { return Ok(None) };
    let mut followers = on_the_branch_of(&own, all).peekable();
    let Some((_, first)) = followers.peek() else { return Ok(None) };
    let wanted =
        if own.is_polled { own.commit.clone().or(first.commit.clone()) } else { found_by_a_check(ledger) };
    let Some(wanted) = wanted else { return Ok(None) };
    match followers.find(|(_, follower)| follower.commit.as_ref() != Some(&wanted)) {
        None => Ok(Some(wanted)),
        Some((name, follower)) => {
            let message = format!(
                "Configuration {name} follows the same branch, and is at commit {:.12}, where this one is at {wanted:.12}. \
                 It goes on once both have seen the same commit.",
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
