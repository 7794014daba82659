//! What an approval covers, and the plans that need approval whatever the spec says.

use serde_json::json;

use super::step::{OutsideEvent, ProviderState, Step, User};
use super::world::World;
use crate::api::names::APPROVE;
use crate::api::{PlanDecision, Reason};
use crate::model::run::review::{Review, ReviewDecision};

const EDIT: Step = Step::User(User::Edit { value: 1 });
const APPROVAL: Step = Step::User(User::Review { reject: false });
const PUSH: Step = Step::OutsideEvent(OutsideEvent::PushCommit);

#[test]
fn an_approval_does_not_outlast_a_change_of_the_inputs_or_the_account_but_does_a_rotation() {
    let edits = [
        json!({"JobEnv": {"A": "b"}}),
        json!({"customRegion": "east"}),
        json!({"providerRef": {"name": "other"}}),
        json!({"runner": {"image": "another"}}),
        json!({"runner": {"serviceAccountName": "another"}}),
        json!({"variable": {"v": "0", "for_a_provisioner": "x"}}),
    ];
    let approved = || {
        let mut world = World::after(&[Step::User(User::Edit { value: 0 })]);
        world.edit(json!({"requireApproval": "Always", "inlineCredentials": false}));
        world.play(&[Step::RECONCILE]);
        world.take(&APPROVAL);
        world
    };
    for edit in edits {
        let mut world = approved();
        world.edit(edit.clone());
        assert_eq!(
            (world.play(&[Step::RECONCILE]), world.cloud.len()),
            (Some(Reason::AwaitingApproval), 0),
            "{edit}"
        );
    }
    let rotation = Step::OutsideEvent(OutsideEvent::SetProvider(ProviderState::Ready { token: 1 }));
    assert_eq!(approved().play(&[rotation]), Some(Reason::Applied));
}

#[test]
fn a_plan_in_another_account_or_region_waits_and_says_what_differs() {
    for (edit, words) in [
        (json!({"customRegion": "east"}), "the region is \"east\", and was \"north\""),
        (json!({"providerRef": {"name": "other"}}), "the Provider is default/other, and was default/default"),
        (json!({"JobEnv": {"ARM_SUBSCRIPTION_ID": "private"}}), "ARM_SUBSCRIPTION_ID has changed"),
    ] {
        let mut world = World::applied(json!({"inlineCredentials": false}));
        world.edit(edit);
        assert_eq!(world.play(&[EDIT]), Some(Reason::AwaitingApproval));
        let message = world.message();
        assert!(
            message.contains(words)
                && message.contains("with Provider default/")
                && !message.contains("private"),
            "{message}"
        );
        assert_eq!(world.play(&[APPROVAL, Step::User(User::Edit { value: 2 })]), Some(Reason::Applied));
    }
}

#[test]
fn a_targeted_run_does_not_settle_a_change_of_account() {
    let mut world = World::applied(json!({"inlineCredentials": false}));
    world.edit(json!({"customRegion": "east", "variable": {"v": "1"}}));
    assert_eq!(world.play(&[Step::User(User::RequestTargetedRun)]), Some(Reason::PartiallyApplied));
    assert_eq!(
        world.play(&[Step::User(User::RequestRun { replace: false })]),
        Some(Reason::AwaitingApproval)
    );
}

#[test]
fn a_commit_that_comes_along_unasked_is_named_and_may_destroy_nothing() {
    let mut world = World::applied(json!({"hcl": null, "remote": "https://host/m"}));
    assert_eq!(world.play(&[PUSH, EDIT]), Some(Reason::Applied));
    assert_eq!(world.history().last().unwrap(), "apply Succeeded: changed variable.v; new commit");

    let replace = Step::User(User::RequestRun { replace: true });
    assert_eq!(world.play(&[PUSH, replace]), Some(Reason::AwaitingApproval));
    assert_eq!(world.play(&[APPROVAL]), Some(Reason::Applied));
}

#[test]
fn a_targeted_run_does_not_make_its_commit_one_that_was_asked_for() {
    let mut world = World::applied(json!({"hcl": null, "remote": "https://host/m"}));
    world.play(&[PUSH, Step::User(User::RequestTargetedRun)]);
    world.play(&[EDIT]);
    assert!(world.history().last().unwrap().ends_with("new commit"), "{:?}", world.history());
}

#[test]
fn a_rejection_leaves_the_run_of_a_later_edit_alone() {
    let mut world = World::applied(json!({"requireApproval": "Always"}));
    world.play(&[EDIT]);
    let id = world.waiting_plan().unwrap();
    world.edit(json!({"variable": {"v": "2"}}));
    world.take(&Step::RECONCILE);
    world.answer("bob", Review { decision: ReviewDecision::Rejected, ..Review::by_annotation(&id) });
    world.play(&[Step::RECONCILE]);
    assert!(world.history().iter().all(|run| !run.contains("Withdrawn")), "{:?}", world.history());
}

#[test]
fn a_rejection_counts_until_the_apply_begins_and_is_in_the_history_either_way() {
    let mut answers = Vec::new();
    for progress in 0..9 {
        let mut world = World::applied(json!({"requireApproval": "Always"}));
        world.play(&[EDIT]);
        let id = world.waiting_plan().unwrap();
        [APPROVAL, Step::RECONCILE]
            .iter()
            .chain(vec![&Step::Progress; progress])
            .for_each(|step| world.take(step));
        let has_begun = world.record.as_ref().unwrap().applying;
        world.answer("bob", Review { decision: ReviewDecision::Rejected, ..Review::by_annotation(&id) });
        world.take(&Step::RECONCILE);
        let shown = world.configuration.as_ref().unwrap().status.as_ref().unwrap().plan.clone().unwrap();

        let expected = if has_begun {
            (Reason::Applied, "1", "Approved by ann; RejectedTooLate by bob", PlanDecision::Approved)
        } else {
            (Reason::Rejected, "0", "Rejected by bob", PlanDecision::Rejected)
        };
        assert_eq!((world.play(&[Step::RECONCILE]), &world.cloud[0][..1]), (Some(expected.0), expected.1));
        assert!(world.history().last().unwrap().ends_with(expected.2), "{progress}: {:?}", world.history());
        assert!(shown.id.is_none() || shown.decision == Some(expected.3), "{progress}: {shown:?}");
        answers.push(has_begun);
    }
    assert!(answers.contains(&true) && answers.contains(&false));
}

#[test]
fn deleting_and_creating_again_does_not_remove_the_need_for_approval() {
    let mut world = World::applied(json!({"requireApproval": "Always"}));
    assert_eq!(world.play(&[Step::User(User::Delete { keep: true })]), None);
    assert_eq!((world.play(&[EDIT]), &world.cloud[0][..1]), (Some(Reason::AwaitingApproval), "0"));
    assert!(world.message().contains("with requireApproval Always"), "{}", world.message());

    assert_eq!(world.play(&[APPROVAL]), Some(Reason::Applied));
    world.annotate(APPROVE, None);
    assert_eq!(world.play(&[Step::User(User::Edit { value: 2 })]), Some(Reason::Applied));
}
