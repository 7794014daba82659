//! Runs under a policy, with the plans that the engines really make. Expressions need the real program for
//! their child process, so expressions are tested in the scenarios.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::case::{Case, module, witnessed};
use super::failures::assert_failed;
use super::machine::Build;
use super::ours::Ours;
use super::tasks::{task, text};
use crate::api::{Operation, Reason};
use crate::model::policy::Policy;
use crate::model::run::inputs::{Inputs, PolicyRules, WindowRule};
use crate::model::run::options::Task;
use crate::model::run::record::{Outcome, Record};

pub fn with_rules(rules: Value, mut inputs: Inputs) -> Inputs {
    inputs.review.policies.rule_sets =
        vec![Policy::from_json("p", json!({"rules": rules})).rule_set().unwrap()];
    inputs
}

/// Each rule that has matched, with its addresses.
fn matched_rules(record: &Record) -> Vec<String> {
    let results = &record.plan.as_ref().expect(&record.log).policy_results;
    results.iter().map(|result| format!("{}: {}", result.rule, result.addresses.join(" "))).collect()
}

#[tokio::test]
async fn rules_see_every_kind_of_change_in_a_plan_and_in_an_edit_of_the_state() {
    let resources = |names: &str| -> String {
        names.split(' ').map(|name| format!("resource \"terraform_data\" \"{name}\" {{}}\n")).collect()
    };
    let changing = r#"variable "v" {}
        resource "terraform_data" "updated" { input = var.v }
        resource "terraform_data" "replaced" { triggers_replace = var.v }
        "#;
    let refactoring = r#"
        moved {
          from = terraform_data.old
          to   = terraform_data.moved
        }
        removed {
          from = terraform_data.forgotten
          lifecycle { destroy = false }
        }
        import {
          to = terraform_data.imported
          id = "x"
        }
        "#;
    let case = module(&(changing.to_owned() + &resources("deleted old forgotten")))
        .then_file("main.tf", &[changing, refactoring, &resources("created moved imported")].concat());
    let actions = ["create", "update", "delete", "replace", "import", "move", "forget"];
    let rules = json!(actions.map(
|action| json!({"name": action, "match": {"actions": [action], "types": ["terraform_*"]}, "effect": "Warn"})
    ));
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        ours.apply(&case).await;
        let record =
            ours.succeed(&with_rules(rules.clone(), ours.inputs(Operation::Apply, &case.edited()))).await;
        assert_eq!(
            matched_rules(&record).join("; ").replace("terraform_data.", ""),
            "create: created replaced; update: updated; delete: deleted replaced; replace: replaced; import: imported; \
             move: moved; forget: forgotten",
            "{build:?}"
        );
        assert!(
            text(&record).contains(
                "Policy results:\n  Warn: p/create: The rule matches.\n      terraform_data.created"
            )
        );

        let forbidden = json!([{"name": "r", "match": {"actions": ["move", "forget"], "addresses": ["*.moved"]}, "effect": "Deny"}]);
        for edit in [
            Task::StateRemove { addresses: vec!["terraform_data.moved".into()] },
            Task::StateMove {
                from: "terraform_data.moved".into(),
                to: "terraform_data.other[\"a b\"]".into(),
            },
        ] {
            let inputs =
                Inputs { options: task(edit.clone()), ..ours.inputs(edit.operation(), &case.edited()) };
            let record = ours.run(&with_rules(forbidden.clone(), inputs)).await;
            assert_failed(&record, Reason::PolicyDenied, &["Denied by p/r (terraform_data."]);
            assert!(!record.applying);
        }
    }
}

#[tokio::test]
async fn what_may_not_be_used_is_found_in_called_modules_and_before_any_of_it_runs() {
    let in_json =
        r#"{"resource": {"terraform_data": {"a": {"provisioner": [{"remote-exec": {"inline": []}}]}}}}"#;
    let calling =
        module("module \"m\" { source = \"./m\" }\nresource \"random_id\" \"a\" { byte_length = 1 }");
    let key_provider = r#"terraform {
          encryption {
            key_provider "external" "k" { command = ["sh", "-c", "touch $CLOUD/ran"] }
            method "aes_gcm" "m" { keys = key_provider.external.k }
            state { method = method.aes_gcm.m }
          }
        }"#;
    let rules = json!([{"name": "r", "allowed": {"providers": ["hashicorp/null"], "provisioners": []}, "effect": "Deny"}]);
    let rows: [(_, Case, _); 3] = [
        (Build::TERRAFORM, witnessed("variable \"v\" {}"), "(provisioner local-exec)"),
        (
            Build::TOFU,
            calling.file("m/main.tf.json", in_json),
            "(provider hashicorp/random, provisioner remote-exec)",
        ),
        (Build::TOFU, module(key_provider), "(provisioner local-exec)"),
    ];
    for (build, case, words) in rows {
        let mut ours = Ours::new(build).await;
        let record = ours.run(&with_rules(rules.clone(), ours.inputs(Operation::Plan, &case))).await;
        assert_failed(&record, Reason::PolicyDenied, &[words]);
        assert!(!record.log.contains("== plan") && ours.machine.cloud().is_empty(), "{}", record.log);
    }
}

#[tokio::test]
async fn outside_its_window_a_run_applies_only_the_plan_of_an_emergency() {
    let mut ours = Ours::new(Build::TOFU).await;
    let case = witnessed("variable \"v\" {}");
    let mut inputs = ours.inputs(Operation::Apply, &case);
    let past = Timestamp::now() - SignedDuration::from_hours(1)..Timestamp::now();
    let mut with = async |emergency: Option<String>| {
        inputs.review.policies.window = Some(WindowRule { opening: Some(past.clone()), emergency });
        ours.run(&inputs).await
    };
    let waiting = with(Some("another".into())).await;
    assert_eq!((&waiting.outcome, waiting.applying), (&Some(Outcome::WaitingForWindow), false));
    let applied = with(waiting.plan.unwrap().id).await;
    assert_eq!((applied.outcome, applied.was_approved), (Some(Outcome::Succeeded), true));
    assert_eq!(with(None).await.outcome, Some(Outcome::Succeeded), "a plan with no changes has waited");
}

#[tokio::test]
async fn a_plan_that_was_rejected_waits_although_nothing_asks_for_an_approval() {
    let mut ours = Ours::new(Build::TOFU).await;
    let case = witnessed("variable \"v\" {}");
    let mut inputs = ours.inputs(Operation::Apply, &case);
    inputs.review.policies.window = Some(WindowRule { opening: None, emergency: None });
    let id = ours.run(&inputs).await.plan.unwrap().id;
    inputs.review.policies = PolicyRules { rejected: id.clone(), ..PolicyRules::default() };
    let again = ours.run(&inputs).await;
    assert_eq!((again.outcome, again.plan.unwrap().id), (Some(Outcome::AwaitingApproval), id));
    inputs.review.policies.rejected = Some("another".into());
    ours.succeed(&inputs).await;
}

#[tokio::test]
async fn moving_a_whole_module_in_the_state_is_a_move_of_each_resource_in_it() {
    let case = module("module \"database\" { source = \"./m\" }")
        .file("m/main.tf", "resource \"terraform_data\" \"a\" {}");
    let rules = json!([{"name": "r", "match": {"addresses": ["module.database.*"], "types": ["terraform_data"]}, "effect": "Deny"}]);
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        ours.apply(&case).await;
        let edit = Task::StateMove { from: "module.database".into(), to: "module.db".into() };
        let inputs = Inputs { options: task(edit.clone()), ..ours.inputs(edit.operation(), &case) };
        let record = ours.run(&with_rules(rules.clone(), inputs)).await;
        assert_failed(&record, Reason::PolicyDenied, &["(module.db.terraform_data.a)"]);
    }
}
