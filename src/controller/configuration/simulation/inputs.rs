//! What a run is given, and what stays stored, for specs that leave something unspecified.

use serde_json::{Value, json};

use super::step::{Step, User};
use super::world::World;
use crate::api::Reason;
use crate::api::names::ObjectName;
use crate::controller::configuration::decide::{Decision, Effect, RunnerEffect, decide};
use crate::controller::configuration::observed::Observed;
use crate::model::run::inputs::Inputs;
use crate::store::ledger::LedgerV1;

fn created(spec: Value) -> World {
    let mut world = World::after(&[Step::User(User::Edit { value: 0 })]);
    world.edit(spec);
    world
}

impl World {
    fn decide_with(&self, change: impl FnOnce(&mut Observed)) -> Decision {
        let mut observed = self.observe();
        change(&mut observed);
        decide(&observed, &self.settings, self.now)
    }
}

fn inputs_of(decision: Decision) -> Option<Inputs> {
    decision.effects.into_iter().find_map(|effect| match effect {
        Effect::Runner(RunnerEffect::WriteInputs(inputs)) => Some(*inputs),
        _ => None,
    })
}

#[test]
fn a_new_module_with_a_backend_of_its_own_runs_only_once_the_spec_has_chosen() {
    let hcl = "terraform {\n  backend \"s3\" {}\n}";
    for choice in [json!({"fromModule": false}), json!({"fromModule": true}), json!({"secretSuffix": "s0"})] {
        let mut world = created(json!({"hcl": hcl}));
        assert_eq!((world.play(&[Step::RECONCILE]), world.jobs.len()), (Some(Reason::InvalidSpec), 0));
        world.edit(json!({"backend": choice}));
        assert_eq!(world.play(&[Step::RECONCILE]), Some(Reason::Applied));
    }

    let mut world = World::applied(json!({}));
    world.edit(json!({"hcl": hcl}));
    assert_eq!(world.play(&[Step::RECONCILE]), Some(Reason::Applied));

    let from_git = created(json!({"hcl": null, "remote": "https://host/m"}));
    assert!(inputs_of(from_git.decide_with(|_| {})).unwrap().state.refuses_module_backend);
}

#[test]
fn a_provider_that_could_be_either_of_two_stops_only_a_new_configuration() {
    let with_a_namesake = |observed: &mut Observed| {
        observed.references.provider.as_mut().unwrap().namesake = Some(ObjectName::new("n", "default"));
    };
    let spec = json!({"inlineCredentials": false});
    let verdict = created(spec.clone()).decide_with(with_a_namesake).verdict.unwrap();
    assert_eq!(verdict.reason, Reason::InvalidSpec);
    assert!(
        verdict.message.contains("Provider n/default or Provider default/default"),
        "{}",
        verdict.message
    );
    assert_eq!(World::applied(spec).decide_with(with_a_namesake).verdict.unwrap().reason, Reason::Applied);
}

#[test]
fn an_environment_variable_gets_the_value_that_it_refers_to() {
    let with_the_secret = |observed: &mut Observed| {
        observed.references.secrets.insert("s".into(), [("k".into(), b"value".to_vec())].into());
    };
    let from = |source: Value| created(json!({"JobEnv": {"TF_VAR_t": {"valueFrom": source}}}));
    let world = from(json!({"secretKeyRef": {"name": "s", "key": "k"}}));
    let recipe = inputs_of(world.decide_with(with_the_secret)).unwrap().work.recipe;
    assert!(recipe.env["TF_VAR_t"] == "value" && recipe.sensitive.contains("t"));

    for (source, expected) in [
        (json!({"secretKeyRef": {"name": "s", "key": "absent"}}), Reason::ReferenceNotFound),
        (json!({"configMapKeyRef": {"name": "s", "key": "k"}}), Reason::ReferenceNotFound),
        (json!({"secretKeyRef": {"name": "absent", "key": "k", "optional": true}}), Reason::Applying),
        (json!({"secretKeyRef": {"name": "s"}}), Reason::InvalidSpec),
        (json!({"fieldRef": {"fieldPath": "metadata.name"}}), Reason::InvalidSpec),
    ] {
        assert_eq!(
            from(source.clone()).decide_with(with_the_secret).verdict.unwrap().reason,
            expected,
            "{source}"
        );
    }
}

#[test]
fn the_chart_caps_a_timeout() {
    let world = created(json!({"timeout": "8760h"}));
    let decision = world.decide_with(|_| {});
    assert!(decision.verdict.as_ref().unwrap().message.contains("runner.maxTimeout"));
    assert_eq!(inputs_of(decision).unwrap().limits.timeout, world.settings.max_timeout);
}

#[test]
fn outputs_go_to_the_own_namespace_unless_they_are_in_default_already() {
    let place =
        |world: &World| world.ledger.as_ref().unwrap().outputs.published.as_ref().unwrap().secret.to_string();
    assert_eq!(place(&World::applied(json!({}))), "n/out");

    let mut world =
        World::applied(json!({"writeConnectionSecretToRef": {"name": "out", "namespace": "default"}}));
    world.edit(json!({"writeConnectionSecretToRef": {"name": "out"}}));
    world.play(&[Step::User(User::Edit { value: 1 })]);
    assert_eq!(place(&world), "default/out");
}

#[test]
fn a_kept_ledger_has_no_credentials_and_its_successor_brings_its_own() {
    let spec = json!({
        "hcl": "# canary", "inlineCredentials": false, "JobEnv": {"KEY": "canary"}, "variable": {"v": "0", "password": "canary"},
        "backend": {"inline": "backend \"s3\" {\nbucket = \"b\"\nsecret_key = \"canary\"\n}"},
    });
    let stored = |world: &World| json!(LedgerV1::from(world.ledger.clone().unwrap())).to_string();
    let mut world = World::applied(spec.clone());
    assert!(stored(&world).contains("TOKEN"));
    assert_eq!(world.play(&[Step::User(User::Delete { keep: true })]), None);
    assert!(!stored(&world).contains("canary") && !stored(&world).contains("TOKEN"), "{}", stored(&world));

    world.take(&Step::User(User::Edit { value: 0 }));
    world.edit(spec);
    assert_eq!((world.play(&[Step::RECONCILE]), world.jobs.len()), (Some(Reason::Applied), 0));
    [Step::User(User::Delete { keep: false }), Step::RECONCILE].iter().for_each(|step| world.take(step));
    assert_eq!(world.inputs.unwrap().state.external.unwrap().backend.text("secret_key"), Some("canary"));
}

#[test]
fn a_later_namespace_of_the_same_name_sees_nothing_of_a_kept_state_until_it_is_handed_on() {
    let mut world = World::applied(json!({}));
    world.play(&[Step::User(User::Delete { keep: true })]);
    world.take(&Step::User(User::Edit { value: 0 }));
    let refused = world.decide_with(|observed| observed.namespace.is_newer_than_state = true);
    assert!(refused.effects.is_empty() && refused.outputs.is_none() && refused.ledger == Default::default());
    assert_eq!(refused.verdict.unwrap().reason, Reason::StateConflict);

    world.configuration.as_mut().unwrap().metadata.finalizers =
        Some(vec![crate::api::names::FINALIZER.into()]);
    let handed_on = world.decide_with(|observed| observed.namespace.is_newer_than_state = true);
    assert_eq!(
        (handed_on.verdict.unwrap().reason, handed_on.ledger.handed_to.as_deref()),
        (Reason::Applied, Some("n"))
    );
}
