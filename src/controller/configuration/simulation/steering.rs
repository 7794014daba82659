//! How users of the model request runs, cancel runs and review plans, and the expected result of each.

use serde_json::json;

use super::step::{Fault, OutsideEvent, ProviderState, Step, User};
use super::world::World;
use crate::api::names::{APPROVE, CANCEL, IMPORT, RECONCILE, REFRESH_ONLY, REPLACE, STATE_MV};
use crate::api::{ApprovalPolicy, DriftPolicy, NotifierEvent, Preview, PreviewSpec, Reason};
use crate::controller::configuration::observed::ApprovalView;
use crate::model::run::history::{self, PastRun};
use crate::model::run::options;
use crate::model::run::review::{Identity, Review, ReviewDecision};

impl World {
    /// A `replace` annotation is left on the object where possible, because users leave the annotation too.
    pub fn request(&mut self, option: Option<(&str, String)>) {
        let keeps_replace = option.as_ref().is_none_or(|option| option.0 == REPLACE);
        for key in options::ANNOTATIONS.into_iter().filter(|key| *key != REPLACE || !keeps_replace) {
            self.annotate(key, None);
        }
        self.annotate(RECONCILE, Some(self.serial.to_string()));
        option.into_iter().for_each(|(key, value)| self.annotate(key, Some(value)));
    }

    pub fn waiting_plan(&self) -> Option<String> {
        let waiting = self
            .configuration
            .as_ref()
            .filter(|configuration| configuration.reason() == Some(Reason::AwaitingApproval));
        waiting?.status.as_ref()?.plan.as_ref()?.id.clone()
    }

    pub fn approve(&mut self) {
        if let Some(id) = self.waiting_plan() {
            self.witness.approved.insert(id.clone());
            self.annotate(APPROVE, Some(id));
        }
    }

    pub fn review(&mut self, reject: bool) {
        let Some(plan) = self.waiting_plan() else { return };
        let decision = if reject { ReviewDecision::Rejected } else { ReviewDecision::Approved };
        self.answer("ann", Review { decision, ..Review::by_annotation(&plan) });
    }

    pub fn approve_as(&mut self, by: u8, emergency: bool) {
        let shown = self
            .configuration
            .as_ref()
            .and_then(|configuration| configuration.status.as_ref()?.plan.as_ref()?.id.clone());
        if let Some(plan) = shown {
            self.answer(&format!("user-{by}"), Review { emergency, ..Review::by_annotation(&plan) });
        }
    }

    pub fn answer(&mut self, approver: &str, review: Review) {
        if review.decision == ReviewDecision::Approved {
            self.witness.approved.insert(review.plan.clone());
            self.witness.approvers.entry(review.plan.clone()).or_default().insert(approver.into());
            self.witness.emergencies.extend(review.emergency.then(|| review.plan.clone()));
        }
        let review = Review {
            approver: Some(approver.into()),
            identity: Identity::Proven,
            at: Some(self.now),
            ..review
        };
        self.approvals.push(ApprovalView { name: self.serial.to_string(), review, groups: Vec::new() });
    }

    pub fn cancel(&mut self) {
        if let Some(job) = self
            .configuration
            .as_ref()
            .and_then(|configuration| Some(configuration.runs().first()?.job.clone()))
        {
            self.witness.cancelled.push(job.clone());
            self.annotate(CANCEL, Some(job));
        }
    }

    pub fn preview(&mut self, is_diff: bool) {
        let mut edited = if is_diff {
            self.configuration.as_ref().map(|configuration| configuration.spec.clone())
        } else {
            None
        };
        edited
            .iter_mut()
            .for_each(|spec| spec.variable = serde_json::from_str(r#"{"v": "previewed"}"#).unwrap());
        let spec =
            PreviewSpec { configuration: "c".into(), configuration_spec: edited, ..PreviewSpec::default() };
        let mut preview = Preview::new(&self.serial.to_string(), spec);
        (preview.metadata.uid, preview.metadata.generation) = (Some(self.serial.to_string()), Some(1));
        self.previews.push(preview);
    }

    /// Takes the steps, and lets the controller and the runner work after each step with no user action.
    pub fn play(&mut self, steps: &[Step]) -> Option<Reason> {
        for step in steps {
            self.take(step);
            self.take(&Step::Work(8));
        }
        self.reason()
    }

    /// Oldest first.
    pub fn history(&self) -> Vec<String> {
        let describe = |run: &PastRun| {
            let causes = run.causes.iter().map(ToString::to_string);
            let reviews =
                run.reviews.iter().map(|review| format!("{:?} by {}", review.decision, review.who()));
            let remarks: Vec<_> = causes.chain(reviews).collect();
            format!("{} {}: {}", run.operation, run.result.as_ref().unwrap(), remarks.join("; "))
        };
        history::read(&self.report).iter().rev().map(describe).collect()
    }

    /// The events sent since the last call.
    fn events(&mut self) -> Vec<NotifierEvent> {
        let mut sent: Vec<_> = std::mem::take(&mut self.notifications).into_values().collect();
        sent.sort_by_key(|notification| {
            (notification.run.as_ref().map(|run| run.number), notification.event as u8)
        });
        sent.iter().map(|notification| notification.event).collect()
    }
}

const EDIT: Step = Step::User(User::Edit { value: 1 });
const RUN: Step = Step::User(User::RequestRun { replace: false });
const LATER: Step = Step::Wait { seconds: 1000 };
const APPROVAL: Step = Step::User(User::Review { reject: false });
const REJECTION: Step = Step::User(User::Review { reject: true });

fn trouble(trouble: Option<Fault>) -> Step {
    Step::OutsideEvent(OutsideEvent::SetTrouble(trouble))
}

#[test]
fn the_history_says_what_caused_each_run_and_who_approved_it() {
    let mut world = World::applied(json!({"hcl": null, "remote": "https://host/m"}));
    world.edit(json!({"JobEnv": {"A": "secret"}, "engine": "opentofu"}));
    let commit = Step::OutsideEvent(OutsideEvent::PushCommit);
    let drift = Step::OutsideEvent(OutsideEvent::Drift);
    world.play(&[EDIT, trouble(Some(Fault::PlanFails)), RUN, trouble(None), LATER]);
    world.play(&[
        Step::User(User::SetChecks(Some(DriftPolicy::Correct))),
        drift,
        LATER,
        commit.clone(),
        commit,
        LATER,
    ]);
    world.edit(json!({"requireApproval": "Always", "checkInterval": null}));
    world.play(&[Step::User(User::Edit { value: 2 }), APPROVAL, EDIT, Step::User(User::Approve), RUN]);
    let expected = [
        "apply Succeeded: created",
        "apply Succeeded: changed engine, variable.v, JobEnv.A",
        "apply PlanFailed: request",
        "apply Succeeded: request; retry",
        "check Succeeded: schedule",
        "apply Succeeded: drift",
        "check Succeeded: schedule",
        "apply Succeeded: new commit",
        "apply AwaitingApproval: changed variable.v",
        "apply Succeeded: changed variable.v; Approved by ann",
        "apply AwaitingApproval: changed variable.v",
        "apply Succeeded: changed variable.v; Approved by anonymous",
        "apply Succeeded: request",
    ];
    assert_eq!(world.history(), expected);
    assert!(world.approvals.is_empty());
}

#[test]
fn after_a_cancelled_or_a_targeted_run_only_an_input_or_a_request_starts_another() {
    let cancel =
        [EDIT, Step::RECONCILE, Step::Progress, Step::Progress, Step::Progress, Step::User(User::Cancel)];
    let cancel_before_it_begins = [EDIT, Step::RECONCILE, Step::User(User::Cancel)];
    let target = [EDIT, Step::User(User::RequestTargetedRun)];
    for (steps, held) in [
        (&cancel[..], Reason::Cancelled),
        (&cancel_before_it_begins, Reason::Cancelled),
        (&target, Reason::PartiallyApplied),
    ] {
        for release in [RUN, Step::User(User::Edit { value: 2 })] {
            let mut world = World::applied(json!({"inlineCredentials": false}));
            steps.iter().for_each(|step| world.take(step));
            let rotation = OutsideEvent::SetProvider(ProviderState::Ready { token: 1 });
            let [rotation, upgrade] = [rotation, OutsideEvent::UpgradeController].map(Step::OutsideEvent);
            assert_eq!(
                world.play(&[LATER, rotation, upgrade, Step::User(User::WipeStatus), LATER]),
                Some(held)
            );
            assert_eq!((world.history().len(), &world.cloud[0][..1]), (2, "0"));
            assert_eq!(world.play(&[Step::User(User::RequestTask)]), Some(held), "a task lifts no hold");
            assert_eq!(world.play(&[release]), Some(Reason::Applied));
        }
    }
}

#[test]
fn a_targeted_run_that_fails_is_retried_with_its_targets() {
    let mut world = World::applied(json!({}));
    world.play(&[trouble(Some(Fault::PlanFails)), Step::User(User::RequestTargetedRun)]);
    assert_eq!(world.play(&[trouble(None), LATER]), Some(Reason::PartiallyApplied));
}

#[test]
fn a_rejected_plan_is_not_applied_or_offered_again_until_it_changes() {
    let mut world = World::applied(json!({"requireApproval": "Always", "inlineCredentials": false}));
    world.play(&[EDIT]);
    let id = world.waiting_plan();
    world.take(&APPROVAL);
    assert_eq!(world.play(&[REJECTION]), Some(Reason::Rejected));
    assert!(world.approvals.is_empty() && world.history().last().unwrap().ends_with("Rejected by ann"));

    world.events();
    world.annotate(APPROVE, id.clone());
    let rotation = OutsideEvent::SetProvider(ProviderState::Ready { token: 1 });
    assert_eq!(world.play(&[Step::OutsideEvent(rotation), LATER]), Some(Reason::Rejected));
    assert_eq!((world.events(), &world.cloud[0][..1]), (vec![], "0"));

    world.annotate(APPROVE, None);
    assert_eq!(world.play(&[RUN]), Some(Reason::AwaitingApproval));
    assert_eq!((world.waiting_plan(), world.events()), (id, vec![NotifierEvent::AwaitingApproval]));
    assert_eq!(world.play(&[REJECTION, Step::User(User::Edit { value: 2 })]), Some(Reason::AwaitingApproval));
}

#[test]
fn a_task_passes_the_gates_is_tried_once_and_makes_no_apply_due() {
    for option in [(REFRESH_ONLY, "true"), (IMPORT, "t.a id"), (STATE_MV, "t.a t.b")] {
        let mut world = World::applied(json!({"requireApproval": "Always"}));
        let ask = |world: &mut World| {
            world.request(None);
            world.play(&[LATER]);
            world.request(Some((option.0, option.1.into())));
        };
        ask(&mut world);
        assert_eq!(world.play(&[Step::User(User::Suspend(true))]), Some(Reason::Suspended));
        assert_eq!(world.play(&[Step::User(User::Suspend(false))]), Some(Reason::AwaitingApproval));
        assert_eq!(world.play(&[REJECTION]), Some(Reason::Applied));

        for (trouble, result) in [(None, "Succeeded"), (Some(Fault::ApplyFails), "ApplyFailed")] {
            ask(&mut world);
            world.trouble = trouble;
            let before = world.history().len();
            assert_eq!(world.play(&[LATER, APPROVAL, LATER, LATER]), Some(Reason::Applied));
            let history = world.history();
            assert!(
                history.len() == before + 2
                    && history[before + 1].ends_with(&format!("{result}: request; Approved by ann")),
                "{history:?}"
            );
        }
    }
}

#[test]
fn a_task_can_help_a_destroy_that_fails() {
    let mut world = World::applied(json!({}));
    world.play(&[trouble(Some(Fault::PlanFails)), Step::User(User::Delete { keep: false }), trouble(None)]);
    world.events();
    assert_eq!(world.play(&[Step::User(User::RequestTask)]), None);
    assert_eq!(world.events(), [NotifierEvent::Applied, NotifierEvent::Destroyed]);
}

#[test]
fn a_preview_leaves_everything_as_it_is_and_gives_way_to_a_change() {
    let reason = |world: &World| world.previews.last().unwrap().readiness().unwrap().reason.clone();
    let mut world = World::applied(json!({"requireApproval": "Always"}));
    world.play(&[EDIT]);
    let before = (world.waiting_plan(), world.states.clone(), world.ledger.clone().unwrap().deployed);
    world.play(&[Step::User(User::Preview { is_diff: true })]);
    assert_eq!((world.waiting_plan(), world.states.clone(), world.ledger.clone().unwrap().deployed), before);
    assert_eq!(reason(&world), "Succeeded");

    for step in [
        Step::User(User::Preview { is_diff: false }),
        Step::RECONCILE,
        Step::Progress,
        APPROVAL,
        Step::RECONCILE,
    ] {
        world.take(&step);
    }
    assert_eq!(reason(&world), "Pending");
    assert_eq!(world.play(&[LATER]), Some(Reason::Applied));
    let operations: Vec<_> = world.history().iter().rev().take(2).map(|line| line[..5].to_owned()).collect();
    assert_eq!((operations, reason(&world)), (vec!["plan ".into(), "apply".into()], "Succeeded".into()));

    world.play(&[Step::User(User::Suspend(true)), Step::User(User::Preview { is_diff: true })]);
    assert_eq!(reason(&world), "Suspended");
}

#[test]
fn there_is_one_message_for_each_transition_however_often_a_run_is_repeated() {
    use NotifierEvent::*;
    let mut world = World::applied(json!({"inlineCredentials": false}));
    assert_eq!(world.events(), [Applied]);
    let rotation = Step::OutsideEvent(OutsideEvent::SetProvider(ProviderState::Ready { token: 1 }));
    let checks = Step::User(User::SetChecks(Some(DriftPolicy::Report)));
    let approvals = Step::User(User::RequireApproval(ApprovalPolicy::Always));
    let drift = Step::OutsideEvent(OutsideEvent::Drift);
    for (steps, expected) in [
        (
            &[trouble(Some(Fault::ApplyFails)), EDIT, LATER, rotation, LATER, LATER, LATER][..],
            &[Failed, Stalled][..],
        ),
        (&[trouble(None), LATER], &[Applied]),
        (&[checks, LATER, LATER], &[]),
        (&[approvals, Step::User(User::Edit { value: 2 }), LATER, LATER], &[AwaitingApproval]),
        (&[drift.clone(), LATER, LATER], &[AwaitingApproval]),
        (&[APPROVAL, drift, LATER, LATER, LATER], &[Applied, Drifted]),
        (&[Step::User(User::Delete { keep: false }), APPROVAL], &[AwaitingApproval, Destroyed]),
    ] {
        world.play(steps);
        assert_eq!(world.events(), expected, "{steps:?}");
    }
}

#[test]
fn a_plan_is_told_of_once_wherever_a_cancel_hits_the_run_that_first_made_it() {
    for progress in 0..8 {
        let mut world = World::applied(json!({"requireApproval": "Always"}));
        world.events();
        let steps = [&[EDIT, Step::RECONCILE][..], &vec![Step::Progress; progress]].concat();
        steps.iter().for_each(|step| world.take(step));
        assert_eq!(world.play(&[Step::User(User::Cancel), RUN, RUN]), Some(Reason::AwaitingApproval));
        assert_eq!(world.events(), [NotifierEvent::AwaitingApproval], "cancelled after {progress} steps");
    }
}

#[test]
fn a_task_does_not_turn_a_targeted_run_that_fails_into_a_whole_one() {
    let mut world = World::applied(json!({}));
    world.take(&EDIT);
    world.take(&trouble(Some(Fault::PlanFails)));
    world.play(&[Step::User(User::RequestTargetedRun), trouble(None)]);
    assert_eq!(world.play(&[Step::User(User::RequestTask), LATER]), Some(Reason::PartiallyApplied));
    assert_eq!(&world.cloud[0][..1], "0");
}

#[test]
fn a_destroy_that_fails_is_told_of_although_the_apply_was_failing_too() {
    let mut world = World::applied(json!({}));
    world.play(&[trouble(Some(Fault::ApplyFails)), EDIT, LATER, LATER, LATER]);
    world.events();
    world.play(&[Step::User(User::Delete { keep: false })]);
    assert_eq!(world.events(), [NotifierEvent::Failed]);
}

#[test]
fn one_that_waits_for_anothers_state_does_not_take_a_state_that_was_kept_under_its_name() {
    let mut world = World::applied(json!({}));
    assert_eq!(world.play(&[Step::User(User::Delete { keep: true })]), None);
    world.take(&EDIT);
    world.annotate(crate::api::names::MOVED_FROM, Some("n/other".into()));
    assert_eq!((world.play(&[LATER]), &world.cloud[0][..1]), (Some(Reason::Moving), "0"));
}
