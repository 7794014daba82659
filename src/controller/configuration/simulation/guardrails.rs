//! The model's ConfigurationPolicy, and the expected result of each kind of policy.

use std::sync::Arc;

use serde_json::json;

use super::step::{OutsideEvent, Step, User};
use super::world::World;
use crate::api::{Action, ApprovalPolicy, DriftPolicy, PolicyEffect, Reason};
use crate::controller::configuration::slots::SlotGrant;
use crate::model::policy::change::Change;
use crate::model::policy::expression::Answer;
use crate::model::policy::{Policy, results, rules};
use crate::model::run::history;
use crate::model::run::inputs::Inputs;
use crate::model::run::rules::Writes;

/// The model's time begins at midnight.
const WINDOW: [&str; 2] = ["00:20", "00:40"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guardrail {
    DenyDeletions,
    /// Every plan needs two people.
    TwoApprovers,
    Window,
    Broken,
}

impl Guardrail {
    pub fn policy(self) -> Arc<Policy> {
        let mut spec = match self {
            Self::DenyDeletions => {
                json!({"rules": [{"name": "r", "match": {"actions": ["delete"]}, "effect": "Deny"}]})
            }
            Self::TwoApprovers => {
                json!({"rules": [{"name": "r", "effect": "RequireApproval"}], "approvers": {"count": 2}})
            }
            Self::Window => json!({"windows": [{"from": WINDOW[0], "to": WINDOW[1]}]}),
            Self::Broken => json!({"windows": [{"from": "soon", "to": "later"}]}),
        };
        spec["namespaceSelector"] = json!({});
        Policy::from_json("p", spec).into()
    }
}

/// The strictest effect that the run's rules have on the run's single change.
pub fn strictest(inputs: &Inputs, is_destructive: bool) -> Option<PolicyEffect> {
    let changes = [Change::of_state(if is_destructive { Action::Delete } else { Action::Update }, "t.saved")];
    let judged = inputs.review.policies.rule_sets.iter().flat_map(|set| {
        let matched = set.rules.iter().filter(|rule| !rules::matching(rule, &changes).is_empty());
        matched.flat_map(|rule| set.judge(rule, &[&changes[0]], &[Answer::Yes]))
    });
    results::strictest(&Vec::from_iter(judged))
}

impl World {
    /// Checks a change that is about to be applied. A policy counts once the controller has completed a
    /// reconcile with that policy.
    pub fn check_guardrail(&self, inputs: &Inputs, id: &str, is_destructive: bool) {
        let approvers = self.witness.approvers.get(id).map_or(0, |approvers| approvers.len());
        let time = self.now.strftime("%H:%M").to_string();
        let guardrail =
            if self.witness.is_guardrail_heard && !self.witness.had_disaster { self.guardrail } else { None };
        let is_kept = match guardrail {
            None => true,
            Some(Guardrail::DenyDeletions) => !is_destructive,
            Some(Guardrail::TwoApprovers) => approvers >= 2,
            Some(Guardrail::Window) => {
                (WINDOW[0]..WINDOW[1]).contains(&&*time)
                    || inputs.operation.writes() == Writes::State
                    || self.witness.emergencies.contains(id)
            }
            Some(Guardrail::Broken) => false,
        };
        assert!(is_kept, "applied against the policy {:?}", self.guardrail);
    }

    fn last_run(&self) -> u32 {
        self.ledger.as_ref().and_then(|ledger| ledger.runs.last_number()).unwrap_or(0)
    }
}

const EDIT: Step = Step::User(User::Edit { value: 1 });

fn set(guardrail: impl Into<Option<Guardrail>>) -> Step {
    Step::OutsideEvent(OutsideEvent::SetGuardrail(guardrail.into()))
}

fn approval(by: u8, emergency: bool) -> Step {
    Step::User(User::Vouch { by, emergency })
}

#[test]
fn no_policy_runs_what_is_applied() {
    for guardrail in [Guardrail::DenyDeletions, Guardrail::TwoApprovers, Guardrail::Window, Guardrail::Broken]
    {
        let mut world = World::applied(json!({}));
        assert_eq!(
            (world.play(&[set(guardrail)]), world.writes_of_another_reconcile()),
            (Some(Reason::Applied), 0)
        );
        assert_eq!(world.last_run(), 1);
    }
}

#[test]
fn a_denied_plan_is_not_retried_until_the_policy_changes_even_if_it_was_approved() {
    let mut world = World::applied(json!({"requireApproval": "Destructive"}));
    assert_eq!(world.play(&[Step::User(User::Delete { keep: false })]), Some(Reason::AwaitingApproval));
    world.take(&approval(0, false));
    assert_eq!(world.play(&[set(Guardrail::DenyDeletions)]), Some(Reason::PolicyDenied));
    let runs = world.last_run();
    world.play(&[Step::Wait { seconds: 3000 }, Step::OutsideEvent(OutsideEvent::UpgradeController)]);
    assert_eq!((world.reason(), world.last_run(), world.cloud.len()), (Some(Reason::PolicyDenied), runs, 1));
    assert_eq!((world.play(&[set(None)]), world.cloud.len()), (None, 0));
}

#[test]
fn approvals_that_are_too_few_wait_for_the_rest_and_the_annotation_is_none() {
    let mut world = World::applied(json!({}));
    let too_few = [
        set(Guardrail::TwoApprovers),
        EDIT,
        Step::User(User::Approve),
        approval(0, false),
        approval(0, false),
    ];
    assert_eq!((world.play(&too_few), world.last_run()), (Some(Reason::AwaitingApproval), 2));
    assert_eq!(world.play(&[approval(1, false)]), Some(Reason::Applied));
}

#[test]
fn a_plan_is_made_and_approved_outside_the_window_and_applied_when_that_opens() {
    for approval_policy in [ApprovalPolicy::Never, ApprovalPolicy::Always] {
        let mut world = World::applied(json!({}));
        world.edit(json!({"requireApproval": approval_policy}));
        world.play(&[set(Guardrail::Window), EDIT, Step::User(User::Review { reject: false })]);
        assert_eq!((world.reason(), world.last_run()), (Some(Reason::WaitingForWindow), 2));
        world.now = world.reconcile(usize::MAX).unwrap();
        assert_eq!(world.now.strftime("%H:%M:%S").to_string(), "00:20:00");

        // The window closes while the run waits for its turn, and again while the run plans.
        let no_turn = OutsideEvent::SetTurn(SlotGrant::NotGranted);
        let turn = OutsideEvent::SetTurn(SlotGrant::Granted);
        assert_eq!(world.play(&[Step::OutsideEvent(no_turn)]), Some(Reason::Queued));
        let closed = [Step::Wait { seconds: 1200 }, Step::OutsideEvent(turn)];
        assert_eq!((world.play(&closed), world.last_run()), (Some(Reason::WaitingForWindow), 2));
        world.now = world.reconcile(usize::MAX).unwrap();
        world.take(&Step::Work(1));
        assert_eq!(
            (world.play(&[Step::Wait { seconds: 1200 }]), world.last_run()),
            (Some(Reason::WaitingForWindow), 3)
        );

        world.now = world.reconcile(usize::MAX).unwrap();
        assert_eq!(world.play(&[Step::RECONCILE]), Some(Reason::Applied));
    }
}

#[test]
fn an_emergency_passes_the_window_for_one_plan_and_is_recorded() {
    let mut world = World::applied(json!({}));
    world.play(&[Step::User(User::SetChecks(Some(DriftPolicy::Report))), set(Guardrail::Window), EDIT]);
    assert_eq!(
        world.play(&[Step::Wait { seconds: 1000 }, approval(0, false)]),
        Some(Reason::WaitingForWindow)
    );
    assert!(world.last_run() > 2, "no drift check ran outside the window");
    assert_eq!(world.play(&[approval(1, true)]), Some(Reason::Applied));
    assert!(history::read(&world.report)[0].reviews[0].to_string().contains("as an emergency by user-1"));
    assert_eq!(world.play(&[Step::User(User::Edit { value: 2 })]), Some(Reason::WaitingForWindow));
}

#[test]
fn a_new_policy_calls_off_a_run_that_is_planning_and_none_that_is_applying() {
    for (steps, expected) in [(4, Reason::AwaitingApproval), (5, Reason::Applied)] {
        let mut world = World::applied(json!({}));
        [EDIT, Step::RECONCILE].iter().chain(vec![&Step::Progress; steps]).for_each(|step| world.take(step));
        assert_eq!(world.play(&[set(Guardrail::TwoApprovers)]), Some(expected), "after {steps} steps");
    }
}

#[test]
fn a_run_that_is_called_off_while_it_moves_the_state_keeps_its_lock_until_it_has_ended() {
    let mut world = World::applied(json!({}));
    [Step::User(User::UseExternalBackend), Step::RECONCILE].iter().for_each(|step| world.take(step));
    while world.bucket.is_none() {
        world.take(&Step::Progress);
    }
    [set(Guardrail::TwoApprovers), Step::RECONCILE, Step::RECONCILE].iter().for_each(|step| world.take(step));
    assert_eq!((world.locks.len(), world.states.len()), (1, 1));
    world.play(&[set(None)]);
    assert_eq!((world.reason(), world.states.len()), (Some(Reason::Applied), 0));
}

#[test]
fn a_state_that_is_kept_is_not_left_locked_by_a_run_that_was_called_off() {
    let mut world = World::applied(json!({}));
    [EDIT, Step::RECONCILE].iter().for_each(|step| world.take(step));
    while world.locks.is_empty() {
        world.take(&Step::Progress);
    }
    world.take(&Step::User(User::Delete { keep: true }));
    assert_eq!(world.play(&[set(Guardrail::TwoApprovers)]), None);
    assert_eq!((world.states.len(), world.locks.len()), (1, 0));
}
