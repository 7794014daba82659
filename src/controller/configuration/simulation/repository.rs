//! The branch that the Configuration and its dependency both follow, each at its own pace.

use std::time::Duration;

use serde_json::json;

use super::step::{DependencyState, Fault, OutsideEvent, Step, User};
use super::world::World;
use crate::api::{DriftPolicy, PollReason, Reason};
use crate::controller::configuration::observed::Polling;
use crate::controller::configuration::observed::follower::Follower;
use crate::model::ledger::PollResult;
use crate::model::poll::{Base, NewCommit, Poll};
use crate::model::spec::source;

fn hash(commit: u32) -> String {
    format!("{commit:040}")
}

impl World {
    pub fn follow(&mut self, on: bool) {
        if on {
            self.edit(json!({"hcl": null, "remote": "https://host/m"}));
        }
        self.edit(json!({"git": on.then(|| json!({"pollInterval": "1m"}))}));
    }

    pub fn polling(&self) -> Polling {
        let live = self.configuration.as_ref().filter(|configuration| !configuration.is_deleted());
        if live.and_then(|configuration| source::poll_interval(&configuration.spec).ok()?).is_none() {
            return Polling::Off;
        }
        let tracked = self.ledger.as_ref().and_then(|ledger| ledger.source.tracked.clone());
        let new_commit =
            tracked.filter(|tracked| tracked.commit < hash(self.polled_head)).map(|tracked| NewCommit {
                // Every other commit leaves the module as it is.
                is_relevant: tracked.commit.parse::<u32>().unwrap() / 2 != self.polled_head / 2,
                commit: hash(self.polled_head),
                base: Base { commit: tracked.commit, since: tracked.since, paths: Default::default() },
            });
        let result = PollResult { reason: PollReason::Succeeded, message: String::new() };
        Polling::Done(Box::new(Poll {
            default_branch: None,
            head: None,
            result,
            interval: Duration::from_secs(60),
            new_commit,
        }))
    }

    /// The dependency spells the repository's URL differently from the Configuration.
    pub fn dependency_as_follower(&self) -> Follower {
        let spec = json!({"remote": "git@HOST:m.git", "git": {"pollInterval": "1h"}});
        let follower =
            Follower::of(&serde_json::from_value(spec).unwrap(), &Default::default(), &self.settings);
        Follower { commit: Some(hash(self.dependency_head)), ..follower.unwrap() }
    }

    /// Called before a commit is applied. A commit applied before the dependency was added may stay.
    pub fn check_order(&self, job: &str, commit: &str) {
        let is_new = self.witness.applied_commit.as_deref() != Some(commit);
        let is_ahead = is_new && self.witness.ordered.contains(job) && *commit > *hash(self.dependency_head);
        assert!(!is_ahead, "applied a commit that its dependency has not passed");
    }
}

const PUSH: Step = Step::OutsideEvent(OutsideEvent::PushCommit);
const POLL: Step = Step::OutsideEvent(OutsideEvent::Poll);
const ADVANCE: Step = Step::OutsideEvent(OutsideEvent::AdvanceDependency);

fn following() -> World {
    let mut world = World::after(&[Step::User(User::Edit { value: 0 })]);
    world.take(&Step::User(User::Follow(true)));
    assert_eq!(world.play(&[Step::User(User::UseDependency(true))]), Some(Reason::Applied));
    world
}

#[test]
fn a_commit_waits_until_the_dependency_has_passed_it_and_stops_where_that_fails() {
    let mut world = following();
    assert_eq!(world.play(&[PUSH, PUSH, POLL]), Some(Reason::DependencyNotReady));
    assert!(world.message().contains("network follows the same branch"), "{}", world.message());

    let state = |state| Step::OutsideEvent(OutsideEvent::SetDependency(state));
    assert_eq!(world.play(&[state(DependencyState::Failing), ADVANCE]), Some(Reason::DependencyNotReady));
    assert_eq!(world.cloud, ["0,0@0"]);
    assert_eq!(world.play(&[state(DependencyState::Ready { output: 0 })]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["0,0@1"]);
}

#[test]
fn an_edit_does_not_bring_along_a_commit_that_nobody_has_polled_yet() {
    let mut world = following();
    assert_eq!(world.play(&[PUSH, PUSH, Step::User(User::Edit { value: 1 })]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["1,0@0"]);
}

#[test]
fn an_edit_does_not_wait_for_a_commit_that_leaves_the_module_as_it_is() {
    let mut world = following();
    world.play(&[PUSH, POLL]);
    assert_eq!(world.play(&[Step::User(User::Edit { value: 1 })]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["1,0@0"]);
}

#[test]
fn a_dependency_that_is_added_later_and_lags_behind_takes_no_commit_back() {
    let mut world = World::after(&[Step::User(User::Edit { value: 0 }), PUSH, PUSH]);
    world.play(&[Step::User(User::Follow(true))]);
    assert_eq!(world.play(&[Step::User(User::UseDependency(true))]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["0,0@1"]);
}

fn following_by_checks() -> World {
    let mut world = following();
    world.play(&[Step::User(User::Follow(false)), Step::User(User::SetChecks(Some(DriftPolicy::Correct)))]);
    world.play(&[Step::Wait { seconds: 1000 }]);
    world
}

#[test]
fn with_no_polls_an_edit_stays_at_its_commit_and_a_request_takes_that_of_the_dependency() {
    let mut world = following_by_checks();
    assert_eq!(world.play(&[PUSH, PUSH, Step::User(User::Edit { value: 1 })]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["1,0@0"]);
    world.play(&[ADVANCE, PUSH, PUSH, Step::User(User::RequestRun { replace: false })]);
    assert_eq!(world.cloud, ["1,0@1"]);
}

#[test]
fn with_no_polls_a_failed_apply_is_retried_with_the_fix_that_the_dependency_has_passed() {
    let mut world = following_by_checks();
    let later = Step::Wait { seconds: 1000 };
    let trouble = |trouble| Step::OutsideEvent(OutsideEvent::SetTrouble(trouble));
    world.play(&[trouble(Some(Fault::ApplyFails)), PUSH, PUSH, ADVANCE]);
    assert_eq!(world.play(std::slice::from_ref(&later)), Some(Reason::ApplyFailed));
    assert_eq!(world.play(&[PUSH, PUSH, ADVANCE, trouble(None), later]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["0,0@2"]);
}

#[test]
fn a_commit_that_a_drift_check_finds_waits_for_the_dependency_too() {
    let mut world = following();
    let later = Step::Wait { seconds: 1000 };
    world.play(&[Step::User(User::Follow(false)), Step::User(User::SetChecks(Some(DriftPolicy::Correct)))]);
    world.play(&[PUSH, PUSH, later.clone(), later]);
    assert_eq!(world.cloud, ["0,0@0"]);
    assert_eq!(world.play(&[ADVANCE]), Some(Reason::Applied));
    assert_eq!(world.cloud, ["0,0@1"]);
}
