//! Histories that are too specific for the random search to find.

use jiff::Timestamp;
use k8s_openapi::ByteString;
use serde_json::json;

use super::step::{OutsideEvent, ProviderState, Step, User};
use super::world::World;
use crate::api::Reason;
use crate::api::names::ObjectName;
use crate::controller::configuration::decide::{Effect, RunnerEffect, decide};
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::controller::settings::Settings;
use crate::model::run::record::{AwsRegion, Outcome};

#[test]
fn a_run_that_died_with_unsaved_state_stops_everything_wherever_the_controller_crashes() {
    for crash_after in 0..8 {
        let mut world = killed_after_applying(|world| {
            world.locks.values_mut().for_each(|lock| lock.not_saved = Some("refused".into()));
        });
        world.take(&Step::Reconcile { crash_after });
        world.settle();
        assert_eq!(world.reason(), Some(Reason::StateNotSaved), "crash after {crash_after} effects");
    }
}

#[test]
fn a_move_keeps_the_state_wherever_it_is_cut_off_and_however_late_a_write_lands() {
    let move_to = |suffix| Step::User(User::MoveState { suffix });
    for (crashes, last_suffix) in (0..4 * 4 * 4).flat_map(|crashes| [(crashes, 0), (crashes, 1)]) {
        let [first, second, third] =
            [crashes % 4, crashes / 4 % 4, crashes / 16].map(|crash_after| Step::Reconcile { crash_after });
        let mut world = World::applied(json!({}));
        let history = [move_to(0), first, second, move_to(last_suffix), third, Step::LandLateWrite];
        history.iter().for_each(|step| world.take(step));
        world.settle();
        assert_eq!(world.reason(), Some(Reason::Applied), "{history:?}");
        assert!(world.states.keys().eq([&format!("s{last_suffix}")]), "{history:?}");
    }
}

#[test]
fn a_pod_that_outlives_its_grace_period_holds_up_the_next_run_but_not_for_ever() {
    let mut world = World::new();
    world.take(&Step::User(User::Edit { value: 0 }));
    let mut observed = world.observe();
    let settings = Settings::for_tests();
    let deadline = Timestamp::UNIX_EPOCH;
    observed.runner.pods.push(PodView {
        name: ObjectName::new("n", "check-pod"),
        run: "check".into(),
        runner_state: RunnerState::Running,
        has_running_sidecar: false,
        node: None,
        shortage: None,
        deleted_by: Some(deadline),
    });
    let waiting = decide(&observed, &settings, deadline);
    assert_eq!(waiting.verdict.unwrap().reason, Reason::Queued);
    assert_eq!(
        decide(&observed, &settings, waiting.requeue_at.unwrap()).verdict.unwrap().reason,
        Reason::Applying
    );
}

#[test]
fn a_runner_that_hangs_past_its_time_limit_is_named_and_left_to_a_person() {
    let mut world = World::after(&[Step::User(User::Edit { value: 0 }), Step::RECONCILE]);
    while world.cloud.is_empty() {
        world.take(&Step::Progress);
    }
    let observed = world.observe();
    let settings = &world.settings;
    let in_time = decide(&observed, settings, world.now);
    assert_eq!(in_time.verdict.unwrap().reason, Reason::Applying);
    let deadline = in_time.requeue_at.unwrap();
    assert!(deadline > world.now + settings.timeout + settings.grace_period);

    let overdue = decide(&observed, settings, deadline);
    let verdict = overdue.verdict.unwrap();
    assert_eq!(verdict.reason, Reason::TimedOut);
    assert!(verdict.message.contains(&observed.runner.pods[0].name.to_string()), "{}", verdict.message);
    let ends_run = |effect: &Effect| {
        matches!(
            effect,
            Effect::Runner(RunnerEffect::StopPod(_))
                | Effect::Runner(RunnerEffect::DeletePod { .. })
                | Effect::Runner(RunnerEffect::CloseRun(_))
        )
    };
    assert!(!overdue.effects.iter().any(ends_run));
}

#[test]
fn a_run_that_died_while_it_had_only_some_of_the_secrets_for_its_state_stops_everything() {
    let world = killed_after_applying(|world| world.record.as_mut().unwrap().pieces = 2);
    for (staged, expected) in [(1, Reason::StateNotSaved), (2, Reason::Interrupted)] {
        let mut observed = world.observe();
        observed.state.current.as_mut().unwrap().stored.as_mut().unwrap().staged = staged;
        let decision = decide(&observed, &Settings::for_tests(), Timestamp::UNIX_EPOCH);
        assert_eq!(decision.verdict.unwrap().reason, expected);
    }
}

#[test]
fn only_a_run_that_applies_gives_up_the_region_of_the_cluster() {
    let of_the_pod = AwsRegion::OfThePod("north".into());
    let world = killed_after_applying(|_| {});
    for (applying, expected) in [(false, &of_the_pod), (true, &AwsRegion::AsSpecified)] {
        let mut observed = world.observe();
        observed.ledger.as_mut().unwrap().deployed.aws_region = Some(of_the_pod.clone());
        let record = observed.runner.current.as_mut().unwrap().record.as_mut().unwrap();
        (record.applying, record.aws_region) = (applying, Some(AwsRegion::AsSpecified));
        record.outcome = Some(Outcome::failed(Reason::ApplyFailed, "no"));
        let decision = decide(&observed, &Settings::for_tests(), Timestamp::UNIX_EPOCH);
        assert_eq!(decision.ledger.deployed.aws_region.as_ref(), Some(expected));
    }
}

pub fn killed_after_applying(just_before: impl FnOnce(&mut World)) -> World {
    let mut world = World::new();
    world.take(&Step::User(User::Edit { value: 0 }));
    world.take(&Step::RECONCILE);
    while world.cloud.is_empty() {
        world.take(&Step::Progress);
    }
    just_before(&mut world);
    world.take(&Step::OutsideEvent(OutsideEvent::KillPod));
    world
}

#[test]
fn a_failure_waits_out_its_delay_across_an_upgrade_but_not_across_an_edit_made_meanwhile() {
    for (is_edited, expected) in [(false, Reason::Interrupted), (true, Reason::Applying)] {
        let mut world = killed_after_applying(|_| {});
        world.take(&Step::RECONCILE);
        if is_edited {
            world.take(&Step::User(User::Edit { value: 1 }));
        }
        let upgraded = Settings { image: "later".into(), ..Settings::for_tests() };
        let decision = decide(&world.observe(), &upgraded, Timestamp::UNIX_EPOCH);
        assert_eq!(decision.verdict.unwrap().reason, expected);
    }
}

#[test]
fn new_files_never_meet_the_credentials_of_a_provider_that_is_no_longer_offered() {
    let mut world = World::new();
    world.take(&Step::User(User::Edit { value: 0 }));
    world.settle();
    world.take(&Step::User(User::UseProvider(true)));
    world.settle();
    world.take(&Step::User(User::Delete { keep: false }));
    for (provider, files) in [(ProviderState::Ready { token: 0 }, 1), (ProviderState::Withheld, 0)] {
        world.provider = provider;
        let mut observed = world.observe();
        observed.references.files = Ok([(".terraformrc".into(), ByteString("new".into()))].into());
        let effects = decide(&observed, &Settings::for_tests(), Timestamp::UNIX_EPOCH).effects;
        let inputs = effects.iter().find_map(|effect| {
            if let Effect::Runner(RunnerEffect::WriteInputs(inputs)) = effect { Some(inputs) } else { None }
        });
        assert_eq!(inputs.unwrap().work.files.len(), files);
    }
}
