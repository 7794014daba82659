//! Which gate blocks which run.

use serde_json::json;

use super::*;
use crate::api::Plan;
use crate::api::names::APPROVE;
use crate::controller::configuration::decide::desired::DesiredState;
use crate::controller::configuration::observed::Observed;
use crate::controller::configuration::simulation::World;
use crate::model::invalid::Invalid;
use crate::model::ledger::LastAttempt;
use crate::model::policy::Policy;

struct Case {
    observed: Observed,
    ledger: Ledger,
    candidate: Candidate,
    lock: LockStatus,
}

fn waiting(reason: Reason) -> Waiting {
    Waiting::new(reason, "")
}

impl Case {
    fn attempt(&self) -> String {
        self.candidate.spec.as_ref().map(|spec| spec.attempt.clone()).unwrap_or_default()
    }

    fn suspend(&mut self) {
        self.observed.configuration.as_mut().unwrap().spec.suspend = Some(true);
    }

    fn await_approval(&mut self) {
        self.ledger.sync.last_attempt = LastAttempt::AwaitingApproval { attempt: self.attempt() };
        self.ledger.runs.plan = Some(Plan { id: Some("id".into()), ..Plan::default() });
    }

    fn approve(&mut self, id: &str) {
        self.await_approval();
        self.observed.configuration.as_mut().unwrap().metadata.annotations =
            Some([(APPROVE.into(), id.into())].into());
    }

    fn select_by(&mut self, policy: serde_json::Value) {
        self.observed.controller.policies.push(Policy::from_json("p", policy).into());
    }

    fn plan_in_a_freeze(&mut self) {
        let freeze = json!({"from": "1969-01-01T00:00:00Z", "to": "1971-01-01T00:00:00Z"});
        self.select_by(json!({"namespaceSelector": {}, "freezes": [freeze]}));
        self.approve("id");
    }

    fn fail(&mut self, attempt: &str, seconds_ago: i64) {
        let at = jiff::Timestamp::from_second(-seconds_ago).unwrap();
        self.ledger.sync.fail(attempt, Reason::ApplyFailed, String::new(), at);
    }
}

/// The reasons that block an apply, a destroy and a check.
fn held_up_by(change: fn(&mut Case)) -> [Option<Reason>; 3] {
    let world = World::applied(json!({}));
    let observed = world.observe();
    let now = jiff::Timestamp::UNIX_EPOCH;
    let facts = Facts::new(&observed, &world.settings, now);
    let ledger = observed.ledger.clone().unwrap();
    let configuration = observed.configuration.as_ref().unwrap();
    let desired = DesiredState::of(&facts, &ledger, configuration).unwrap();
    let candidates = [
        Candidate::change(&facts, &ledger, configuration, &desired),
        Candidate::destroy(&facts, &ledger, configuration),
        Candidate::drift_check(&facts, &ledger, configuration, &desired),
    ];
    candidates.map(|candidate| {
        let mut case =
            Case { observed: observed.clone(), ledger: ledger.clone(), candidate, lock: LockStatus::Free };
        change(&mut case);
        let facts = Facts::new(&case.observed, &world.settings, now);
        pass(&facts, &case.ledger, &case.candidate, &case.lock).err().map(|closed| closed.halt.reason())
    })
}

#[test]
fn each_gate_holds_up_the_runs_that_it_is_for() {
    use Reason::*;
    let all = |reason| [Some(reason); 3];
    let changes = |reason| [Some(reason), Some(reason), None];
    assert_eq!(held_up_by(|_| {}), [None; 3]);
    assert_eq!(held_up_by(Case::suspend), [Some(Suspended), None, Some(Suspended)]);
    assert_eq!(
        held_up_by(|case| case.candidate.spec = Err(waiting(ProviderNotReady).into())),
        all(ProviderNotReady)
    );
    assert_eq!(
        held_up_by(|case| case.candidate.dependencies = Err(waiting(DependencyNotReady))),
        [Some(DependencyNotReady), None, Some(DependencyNotReady)]
    );
    assert_eq!(held_up_by(|case| case.candidate.spec = Err(Invalid::new("").into())), all(InvalidSpec));
    assert_eq!(
        held_up_by(|case| case.observed.lifecycle.dependants.push("app".into())),
        [None, Some(DependencyNotReady), None]
    );
    assert_eq!(held_up_by(Case::await_approval), changes(AwaitingApproval));
    assert_eq!(held_up_by(|case| case.approve("another")), changes(AwaitingApproval));
    assert_eq!(held_up_by(|case| case.approve("id")), [None; 3]);
    assert_eq!(held_up_by(|case| case.lock = LockStatus::Held(waiting(StateLocked))), all(StateLocked));
    assert_eq!(
        held_up_by(|case| case.observed.namespace.state_bytes = 256 << 20),
        [Some(JobRejected), None, None]
    );
    assert_eq!(held_up_by(Case::plan_in_a_freeze), changes(WaitingForWindow));
    assert_eq!(
        held_up_by(
            |case| case.select_by(json!({"namespaceSelector": {}, "windows": [{"from": "", "to": ""}]}))
        ),
        all(PolicyDenied)
    );
    assert_eq!(held_up_by(|case| case.fail(&case.attempt(), 9)), changes(ApplyFailed));
    assert_eq!(held_up_by(|case| case.fail(&case.attempt(), 10)), [None; 3]);
    assert_eq!(held_up_by(|case| case.fail("of other inputs", 0)), [None; 3]);
    assert_eq!(held_up_by(|case| case.lock = LockStatus::BeingReleased(waiting(Queued))), all(Queued));
    assert_eq!(
        held_up_by(|case| case.observed.runner.pods[0].runner_state =
            crate::controller::configuration::observed::pod::RunnerState::Running),
        all(Queued)
    );
    assert_eq!(held_up_by(|case| case.observed.controller.slot = SlotGrant::NotGranted), all(Queued));
}

#[test]
fn status_names_the_gate_that_a_user_can_do_most_about() {
    use Reason::*;
    let cases: [(fn(&mut Case), _); 5] = [
        (
            |case| (_, case.candidate.spec) = (case.suspend(), Err(waiting(ProviderNotReady).into())),
            Suspended,
        ),
        (
            |case| {
                (case.candidate.dependencies, case.candidate.spec) =
                    (Err(waiting(DependencyNotReady)), Err(Invalid::new("").into()))
            },
            DependencyNotReady,
        ),
        (
            |case| (_, case.lock) = (case.await_approval(), LockStatus::Held(waiting(StateLocked))),
            AwaitingApproval,
        ),
        (
            |case| (_, case.lock) = (case.fail(&case.attempt(), 0), LockStatus::Held(waiting(StateLocked))),
            StateLocked,
        ),
        (
            |case| {
                (_, case.observed.controller.slot) = (case.fail(&case.attempt(), 0), SlotGrant::NotGranted)
            },
            ApplyFailed,
        ),
    ];
    for (change, expected) in cases {
        assert_eq!(held_up_by(change)[0], Some(expected));
    }
}

#[test]
fn the_gates_are_listed_by_stage() {
    assert!(GATES.is_sorted_by_key(|(stage, ..)| *stage));
}
