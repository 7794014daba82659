//! Copies of a state: one that a new backend holds already, and one that is kept before an edit.

use std::fs;

use super::encrypted;
use crate::api::{Operation, Reason};
use crate::model::gzip::gunzip;
use crate::model::run::options::Task;
use crate::model::state::tfstate::Summary;
use crate::runner::differential::case::module;
use crate::runner::differential::failures::assert_failed;
use crate::runner::differential::machine::Build;
use crate::runner::differential::ours::Ours;
use crate::runner::differential::tasks::task;

/// The id of every `random_password` is `none`.
const PASSWORD: &str = r#"
    variable "v" {}
    resource "random_password" "p" {
      length  = 12
      keepers = { v = var.v }
    }"#;

#[tokio::test]
async fn a_state_does_not_move_onto_an_older_copy_of_itself() {
    let mut ours = Ours::new(Build::TERRAFORM).await;
    let case = module(PASSWORD);
    let backend = ours.machine.directory("backend").join("state");
    let edited = case.edited();
    let stored =
        |ours: &Ours| String::from_utf8(gunzip(&ours.stored.state.lock().unwrap(), u64::MAX)).unwrap();
    ours.apply(&case).await;
    let older = stored(&ours);
    ours.apply(&edited).await;
    let moving = ours.inputs(Operation::Apply, &edited.external());

    // Some backends give a pushed state a lineage of their own.
    for copy in [older.clone(), older.replace("seeded", "another")] {
        fs::write(&backend, &copy).unwrap();
        let record = ours.run(&moving).await;
        assert_failed(&record, Reason::StateConflict, &["The state cannot move", "serial"]);
        assert_eq!((record.state, fs::read_to_string(&backend).unwrap()), (None, copy));
    }
    fs::write(&backend, stored(&ours).replace("seeded", "another")).unwrap();
    assert!(!ours.succeed(&moving).await.has_changes);
}

#[tokio::test]
async fn the_copy_of_an_encrypted_state_is_encrypted_and_the_module_can_read_it() {
    let mut ours = Ours::new(Build::TOFU).await;
    let case = encrypted().external();
    let applied = ours.succeed(&ours.inputs(Operation::Apply, &case)).await;
    let mut inputs = ours.inputs(Operation::StateMove, &case);
    inputs.state.external.iter_mut().for_each(|backend| backend.wants_backup = true);
    inputs.options =
        task(Task::StateMove { from: "terraform_data.witness".into(), to: "terraform_data.b".into() });
    let copy = gunzip(&ours.succeed(&inputs).await.backup.unwrap().0, u64::MAX);
    assert!(!String::from_utf8_lossy(&copy).contains("witness"), "the copy is plain");
    assert!(Summary::read(&copy[..]).unwrap().version.continues(&applied.state.unwrap().version.unwrap()));

    assert_eq!(ours.plan(Operation::Check, &case).await, Some([1, 0, 1]));
    fs::write(ours.machine.directory("backend").join("state"), copy).unwrap();
    assert_eq!(ours.plan(Operation::Check, &case).await, None);
}
