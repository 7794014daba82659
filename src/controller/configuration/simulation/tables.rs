//! Which edits and requests start a run, and which do not.

use serde_json::{Value, json};

use super::step::{Fault, OutsideEvent, ProviderState, Step, User};
use super::world::World;
use crate::api::Reason;
use crate::api::names::{CHECK_INTERVAL, RECONCILE, REPLACE};

impl World {
    /// The number of runs, checks included, once the controller has nothing left to do.
    fn runs(&mut self) -> u32 {
        self.settle();
        self.ledger.as_ref().unwrap().runs.last_number().unwrap()
    }

    pub fn message(&self) -> &str {
        &self.configuration.as_ref().unwrap().condition("Ready").unwrap().message
    }
}

#[test]
fn each_change_of_an_input_gives_exactly_one_run_and_any_other_change_none() {
    let edits: [(Value, u32); 19] = [
        (json!({"variable": {"v": "0", "x": "added"}}), 1),
        (json!({"variable": {"v": "0", "x": "changed"}}), 1),
        (json!({"variable": {"v": "0"}}), 1),
        (json!({"JobEnv": {"TF_VAR_v": "from the environment"}}), 1),
        (json!({"JobEnv": null}), 1),
        (json!({"hcl": "# edited"}), 1),
        (json!({"engine": "opentofu"}), 1),
        (json!({"hcl": null, "remote": "https://host/a"}), 1),
        (json!({"gitRef": {"branch": "v1"}}), 1),
        (json!({"gitRef": {"tag": "v1"}}), 1),
        (json!({"gitRef": {"commit": "abcdef12"}}), 1),
        (json!({"gitRef": null, "path": "sub dir"}), 1),
        (json!({"remote": "https://host/b"}), 1),
        (json!({"inlineCredentials": false}), 1),
        (json!({"customRegion": "east"}), 1),
        (json!({"runner": {"labels": {"a": "b"}, "image": "another"}}), 0),
        (json!({"timeout": "1h", "requireApproval": "Always", "deletionProtection": true}), 0),
        (json!({"backend": {"secretSuffix": "moved"}}), 0),
        (json!({"suspend": true}), 0),
    ];
    let mut world = World::applied(json!({}));
    let mut runs = 1;
    for (edit, more) in edits {
        world.edit(edit.clone());
        runs += more;
        assert_eq!((world.runs(), world.reason()), (runs, Some(Reason::Applied)), "{edit}");
    }
}

#[test]
fn each_new_value_of_the_reconcile_annotation_gives_one_run_and_an_option_serves_only_that() {
    let mut world = World::applied(json!({}));
    let next_run = |world: &mut World| {
        world.take(&Step::RECONCILE);
        let replaced = world.inputs.as_ref().unwrap().options.replace.clone();
        (world.runs(), replaced)
    };
    world.annotate(RECONCILE, Some("first".into()));
    assert_eq!(next_run(&mut world), (2, vec![]));

    world.annotate(REPLACE, Some("t.saved".into()));
    assert_eq!(world.runs(), 2);
    world.witness.replacements = 1;
    world.annotate(RECONCILE, Some("second".into()));
    assert_eq!(next_run(&mut world), (3, vec!["t.saved".into()]));
    world.take(&Step::User(User::Edit { value: 1 }));
    assert_eq!(next_run(&mut world), (4, vec![]));

    world.annotate(CHECK_INTERVAL, Some("hourly".into()));
    assert_eq!((world.runs(), world.reason()), (4, Some(Reason::InvalidSpec)));
    assert!(world.message().contains("check-interval is \"hourly\""), "{}", world.message());
    world.annotate(CHECK_INTERVAL, Some(String::new()));
    assert_eq!((world.runs(), world.reason()), (4, Some(Reason::Applied)));
}

#[test]
fn suspend_holds_back_applies_and_checks_but_no_deletion() {
    let mut world = World::applied(json!({}));
    world.edit(json!({"suspend": true, "checkInterval": "5s"}));
    [Step::RECONCILE, Step::Wait { seconds: 60 }].iter().for_each(|step| world.take(step));
    assert_eq!((world.runs(), world.reason()), (1, Some(Reason::Applied)));
    assert!(world.message().contains("spec.suspend"), "{}", world.message());
    world.take(&Step::User(User::Edit { value: 1 }));
    assert_eq!((world.runs(), world.reason()), (1, Some(Reason::Suspended)));

    world.edit(json!({"suspend": false, "checkInterval": null}));
    assert_eq!((world.runs(), &world.cloud[..]), (2, &["1@0".to_owned()][..]));
    world.edit(json!({"suspend": true}));
    world.take(&Step::User(User::Delete { keep: false }));
    world.settle();
    assert!(world.configuration.is_none() && world.cloud.is_empty());
}

#[test]
fn only_the_last_five_states_are_kept_as_copies() {
    let mut world = World::applied(json!({}));
    for value in 1..7 {
        world.take(&Step::User(User::Edit { value }));
        world.settle();
    }
    assert_eq!(Vec::from_iter(world.snapshots.keys().copied()), [3, 4, 5, 6, 7]);
}

#[test]
fn new_credentials_retry_a_failed_run_at_once_and_start_no_other() {
    let mut world = World::applied(json!({"inlineCredentials": false}));
    let rotate = |token| Step::OutsideEvent(OutsideEvent::SetProvider(ProviderState::Ready { token }));
    let trouble = |trouble| Step::OutsideEvent(OutsideEvent::SetTrouble(trouble));
    let steps = [
        trouble(Some(Fault::ApplyFails)),
        Step::User(User::Edit { value: 1 }),
        Step::Work(4),
        trouble(None),
        Step::Work(4),
    ];
    steps.iter().for_each(|step| world.take(step));
    assert_eq!(world.reason(), Some(Reason::ApplyFailed));
    [rotate(1), Step::Work(4)].iter().for_each(|step| world.take(step));
    assert_eq!(world.reason(), Some(Reason::Applied));
    world.take(&rotate(2));
    assert_eq!(world.runs(), 3);
}
