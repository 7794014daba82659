//! What becomes of the resources that a killed run has created and its state lacks.

use serde_json::{Value, json};

use super::cases::killed_after_applying;
use super::runner::NOT_IMPORTABLE;
use super::step::{Fault, OutsideEvent, Step, User};
use super::world::World;
use crate::api::names::IMPORT;
use crate::api::{Operation, Reason};
use crate::model::run::creation::Creation;
use crate::model::run::kind::RunKind;

/// Longer than any delay after a failure.
const LATER: Step = Step::Wait { seconds: 1000 };

/// The state lists `t.saved`. The run has also reported a resource for each of `ids`. The resource called
/// `value` cannot exist outside the state.
fn killed_with(ids: &[&str], spec: Value) -> World {
    let created = |id: &&str| -> Creation {
        let creation = json!({
            "address": format!("t.{id}"), "progress": "created", "id": id,
            "isIdPublic": *id != "secret", "hasNoPredecessor": true, "isStateOnly": *id == "value",
        });
        serde_json::from_value(creation).unwrap()
    };
    let mut world = killed_after_applying(|world| {
        world.record.as_mut().unwrap().unrecorded = ["saved"].iter().chain(ids).map(created).collect();
    });
    world.edit(spec);
    world
}

/// Waiting is the default.
fn waiting() -> Value {
    json!({})
}

fn recreating() -> Value {
    json!({"onUnrecordedResources": "Recreate"})
}

impl World {
    /// Oldest first.
    fn operations(&self) -> Vec<Operation> {
        self.configuration.as_ref().unwrap().runs().iter().rev().map(|run| run.operation).collect()
    }

    fn after_a_while(&mut self) -> Option<Reason> {
        self.play(&[LATER, LATER, LATER])
    }

    /// Lets the next recovery run, and makes the run report `obstacle` for the import of `t.refused`.
    fn recover_against(&mut self, obstacle: &str) {
        let is_over = |world: &Self| {
            let run = world
                .ledger
                .as_ref()
                .and_then(|ledger| ledger.runs.current.as_ref())
                .filter(|run| run.kind == RunKind::Recovery);
            run.zip(world.record.as_ref())
                .is_some_and(|(run, record)| record.run == run.job.name && record.applying)
        };
        for _ in 0..50 {
            if is_over(self) {
                let left = json!([{"address": "t.refused", "progress": "created", "obstacle": obstacle}]);
                self.record.as_mut().unwrap().unrecorded = serde_json::from_value(left).unwrap();
                self.play(&[Step::RECONCILE]);
                return;
            }
            if self.noted_job().is_none() {
                self.take(&LATER);
            }
            self.take(&Step::RECONCILE);
            self.take(&Step::Progress);
        }
        panic!("no recovery has run: {}", self.message());
    }
}

#[test]
fn what_the_state_lacks_is_imported_before_anything_is_applied_again() {
    for spec in [recreating(), waiting()] {
        let mut world = killed_with(&["lost"], spec);
        assert_eq!(world.after_a_while(), Some(Reason::Applied));
        assert_eq!(world.operations(), [Operation::Apply, Operation::Import, Operation::Apply]);
        assert_eq!(world.configuration.unwrap().runs()[2].unrecorded, [""; 0]);
    }
}

#[test]
fn nothing_is_imported_or_waited_for_if_the_state_has_it_all() {
    let mut world = killed_with(&[], waiting());
    assert_eq!(world.after_a_while(), Some(Reason::Applied));
    assert_eq!(world.operations(), [Operation::Apply, Operation::Apply]);
}

#[test]
fn what_cannot_be_imported_is_waited_for_unless_asked_to_create_it_again() {
    let mut world = killed_with(&["lost", NOT_IMPORTABLE], recreating());
    assert_eq!(world.after_a_while(), Some(Reason::Applied));
    assert_eq!(world.configuration.unwrap().runs()[2].unrecorded, ["t.refused"]);

    let mut world = killed_with(&["lost", NOT_IMPORTABLE], waiting());
    assert_eq!(world.after_a_while(), Some(Reason::UnrecordedResources));
    assert!(world.message().contains("t.refused refused`"), "{}", world.message());
    assert!(!world.message().contains("t.lost lost`"), "{}", world.message());
    assert_eq!(world.play(&[Step::User(User::Edit { value: 2 }), LATER]), Some(Reason::UnrecordedResources));
    assert_eq!(world.operations(), [Operation::Apply, Operation::Import]);
}

#[test]
fn a_person_ends_the_wait_by_importing_or_by_asking_for_a_run() {
    for option in [Some((IMPORT, "t.refused other".to_owned())), None] {
        let mut world = killed_with(&[NOT_IMPORTABLE], waiting());
        world.after_a_while();
        world.serial += 1;
        world.request(option.clone());
        assert_eq!(world.after_a_while(), Some(Reason::Applied), "{option:?}");
    }
}

#[test]
fn a_run_that_is_asked_for_before_status_has_named_them_does_not_end_the_wait() {
    let mut world = killed_with(&[NOT_IMPORTABLE], waiting());
    world.after_a_while();
    assert_eq!(world.play(&[Step::User(User::Suspend(true))]), Some(Reason::Suspended));
    world.request(None);
    world.after_a_while();
    assert_eq!(world.play(&[Step::User(User::Suspend(false))]), Some(Reason::UnrecordedResources));
}

#[test]
fn a_recovery_that_keeps_failing_is_given_up_and_shows_no_sensitive_id() {
    let mut world = killed_with(&["secret"], waiting());
    world.take(&Step::OutsideEvent(OutsideEvent::SetTrouble(Some(Fault::PlanFails))));
    world.after_a_while();
    world.after_a_while();
    assert_eq!(world.after_a_while(), Some(Reason::UnrecordedResources));
    assert!(world.message().contains("t.secret ID`"), "{}", world.message());
}

#[test]
fn a_deletion_imports_first_and_waits_like_an_apply() {
    let delete = Step::User(User::Delete { keep: false });
    let mut world = killed_with(&[NOT_IMPORTABLE], waiting());
    assert_eq!(world.play(&[delete, LATER, LATER]), Some(Reason::UnrecordedResources));
    assert_eq!(world.operations(), [Operation::Apply, Operation::Import]);
    world.request(None);
    assert_eq!(world.after_a_while(), None);
}

#[test]
fn what_cannot_exist_outside_the_state_is_imported_only_along_with_what_can() {
    let mut world = killed_with(&["value"], waiting());
    assert_eq!(world.after_a_while(), Some(Reason::Applied));
    assert_eq!(world.operations(), [Operation::Apply, Operation::Apply]);
    assert!(!world.message().contains("second copy"), "{}", world.message());

    let mut world = killed_with(&["value", "lost"], waiting());
    world.take(&Step::OutsideEvent(OutsideEvent::SetTrouble(Some(Fault::PlanFails))));
    world.after_a_while();
    world.after_a_while();
    assert_eq!(world.after_a_while(), Some(Reason::UnrecordedResources));
    assert!(!world.message().contains("t.value"), "{}", world.message());
}

#[test]
fn the_message_says_why_an_import_did_not_count_and_gives_no_command_that_cannot_work() {
    for (obstacle, why, id) in [
        ("unsupported", "cannot import", None),
        ("losesSecret", "secret", None),
        ("wouldBeReplaced", "replace", None),
        ("hasPredecessor", "was to replace", None),
        ("needsOtherId", "another id", Some("ID")),
    ] {
        let mut world = killed_with(&[NOT_IMPORTABLE], waiting());
        world.recover_against(obstacle);
        assert_eq!(world.after_a_while(), Some(Reason::UnrecordedResources));
        assert_eq!(world.operations(), [Operation::Apply, Operation::Import]);
        let message = world.message();
        let command = message.split('`').find(|part| part.starts_with("kubectl tf import"));
        assert_eq!(command.and_then(|command| command.rsplit(' ').next()), id, "{message}");
        assert!(message.contains(why), "{message}");
    }
}

#[test]
fn an_import_that_fails_for_a_reason_that_may_pass_is_tried_five_times() {
    let mut world = killed_with(&[NOT_IMPORTABLE], waiting());
    for _ in 0..5 {
        world.recover_against("failed");
    }
    assert_eq!(world.after_a_while(), Some(Reason::UnrecordedResources));
    assert_eq!(world.configuration.as_ref().unwrap().runs()[0].number, 6);
    assert!(world.message().contains("t.refused refused`"), "{}", world.message());
}
