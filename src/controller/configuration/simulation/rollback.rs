//! Putting the Secrets in the controller's namespace back to an earlier time.

use std::collections::BTreeMap;

use serde_json::json;

use super::step::{Disaster, OutsideEvent, Step, User};
use super::world::{World, state};
use crate::api::Reason;
use crate::api::names::ABANDON_STATE;
use crate::model::ledger::Ledger;
use crate::model::run::inputs::Inputs;
use crate::model::run::record::Record;
use crate::model::state::Content;
use crate::model::state::tfstate::Version;

#[derive(Clone)]
pub struct SecretsSnapshot {
    /// The Configuration's UID at the time of the snapshot.
    uid: Option<String>,
    ledger: Option<Ledger>,
    inputs: Option<Inputs>,
    record: Option<Record>,
    states: BTreeMap<String, Content>,
    copies: BTreeMap<u32, Content>,
}

impl World {
    fn uid(&self) -> Option<String> {
        self.configuration.as_ref()?.metadata.uid.clone()
    }

    pub fn snapshot_secrets(&mut self) {
        self.secrets_snapshot = Some(SecretsSnapshot {
            uid: self.uid(),
            ledger: self.ledger.clone(),
            inputs: self.inputs.clone(),
            record: self.record.clone(),
            states: self.states.clone(),
            copies: self.snapshots.clone(),
        });
    }

    /// A rollback happens between runs, while status is current. With no status and no Job, the rollback
    /// could not be detected.
    pub fn roll_back(&mut self) {
        (self.stale, self.late_write) = (None, None);
        self.reconcile(usize::MAX);
        let Some((snapshot, ledger)) = self.secrets_snapshot.clone().zip(self.ledger.as_ref()) else {
            return;
        };
        let is_shown = self
            .configuration
            .as_ref()
            .is_some_and(|configuration| configuration.runs() == ledger.runs.recent);
        let is_same_life =
            snapshot.uid == self.uid() && snapshot.ledger.as_ref().is_some_and(|old| old.key == ledger.key);
        if !(is_shown && is_same_life && self.is_idle() && ledger.runs.current.is_none()) {
            return;
        }
        let SecretsSnapshot { ledger, inputs, record, states, copies, .. } = snapshot;
        (self.ledger, self.inputs, self.record) = (ledger, inputs, record);
        (self.states, self.snapshots) = (states, copies);
        self.reconcile(usize::MAX);
    }
}

const SNAPSHOT: Step = Step::OutsideEvent(OutsideEvent::SnapshotSecrets);
const ROLL_BACK: Step = Step::Disaster(Disaster::RollBack);

/// Run 1 failed before creating anything, and run 2 created the resource. The Secrets are from between
/// the two runs.
fn rolled_back() -> World {
    let trouble = |trouble| Step::OutsideEvent(OutsideEvent::SetTrouble(trouble));
    let mut world = World::after(&[trouble(Some(super::step::Fault::PlanFails))]);
    world.play(&[
        Step::User(User::Edit { value: 0 }),
        SNAPSHOT,
        trouble(None),
        Step::User(User::Edit { value: 1 }),
    ]);
    assert_eq!(world.play(&[ROLL_BACK, Step::Wait { seconds: 1000 }]), Some(Reason::StateConflict));
    world
}

#[test]
fn nothing_runs_on_a_state_that_is_older_than_a_run_and_nothing_is_let_go() {
    let mut world = rolled_back();
    assert!(world.message().contains("rolled back to before run 2"), "{}", world.message());
    let further = [
        User::WipeStatus,
        User::DeleteJobs,
        User::RequestRun { replace: false },
        User::Delete { keep: false },
    ];
    assert_eq!(world.play(&further.map(Step::User)), Some(Reason::StateConflict));
    let runs = world.configuration.as_ref().unwrap().runs();
    assert_eq!(
        (runs[0].number, runs[0].result.clone(), world.cloud.len()),
        (2, Some(crate::api::RunResult::Succeeded), 1)
    );
}

#[test]
fn a_job_alone_is_proof_of_a_rollback() {
    let mut world = World::applied(json!({}));
    world.take(&SNAPSHOT);
    world.play(&[Step::User(User::Edit { value: 1 })]);
    let snapshot = world.secrets_snapshot.take().unwrap();
    (world.ledger, world.states) = (snapshot.ledger, snapshot.states);
    assert_eq!(world.play(&[Step::User(User::WipeStatus)]), Some(Reason::StateConflict));
}

#[test]
fn a_later_state_or_the_annotation_ends_it_and_the_latter_needs_approval() {
    let mut world = rolled_back();
    for stored in world.states.values_mut() {
        *stored = state(&Version { serial: 5, ..stored.summary.version.clone() }, Some("1@0"));
    }
    assert_eq!((world.play(&[Step::RECONCILE]), world.cloud.len()), (Some(Reason::Applied), 1));

    let mut world = rolled_back();
    world.annotate(ABANDON_STATE, Some("run-2".into()));
    assert_eq!((world.play(&[Step::RECONCILE]), world.cloud.len()), (Some(Reason::AwaitingApproval), 1));
}

#[test]
fn a_rollback_past_runs_that_changed_nothing_stops_nothing() {
    let mut world = World::applied(json!({}));
    world.edit(json!({"requireApproval": "Always"}));
    world.play(&[SNAPSHOT, Step::User(User::Edit { value: 1 })]);
    assert_eq!(world.play(&[ROLL_BACK]), Some(Reason::AwaitingApproval));
    assert_eq!(world.configuration.unwrap().runs()[0].number, 3);
}

#[test]
fn what_a_move_has_left_behind_is_kept_once_the_state_itself_is_lost() {
    let mut world = World::applied(json!({"backend": {"secretSuffix": "s0"}}));
    [Step::User(User::MoveState { suffix: 1 }), Step::RECONCILE].iter().for_each(|step| world.take(step));
    assert_eq!((world.known_suffix().as_deref(), world.states.len()), (Some("s1"), 2));
    world.witness.had_disaster = true;
    world.states.remove("s1");
    assert_eq!(world.play(&[Step::RECONCILE]), Some(Reason::StateMissing));
    assert!(world.states.contains_key("s0") && world.message().contains("tfstate-default-s0 has a copy"));
    assert_eq!(world.play(&[Step::User(User::MoveState { suffix: 0 })]), Some(Reason::Applied));
}
