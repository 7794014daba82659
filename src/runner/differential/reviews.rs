//! What a run gives to those who review its plan or follow its progress.

use serde_json::{Value, json};

use super::case::module;
use super::failures::assert_failed;
use super::machine::Build;
use super::ours::Ours;
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::gzip::gunzip;
use crate::model::run::record::Record;
use crate::model::source::{Source, git};

fn diff(record: &Record) -> Value {
    serde_json::from_slice(&gunzip(&record.diff.as_ref().expect(&record.log).0, u64::MAX)).unwrap()
}

#[tokio::test]
async fn the_diff_has_each_change_and_no_secret() {
    let case = module(
        r#"variable "v" {}
           resource "terraform_data" "a" {
             input = { given = var.v, marked = sensitive("canary-${length(var.v)}"), size = length(var.v) }
           }
           output "v" { value = "it is ${var.v}" }"#,
    )
    .values(json!({"v": "canary-first"}), json!({"v": "Terraform"}))
    .secret(&["v"]);
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        ours.apply(&case).await;
        let diff = diff(&ours.succeed(&ours.inputs(Operation::Apply, &case.edited())).await);
        assert!(["canary", "Terraform"].iter().all(|secret| !diff.to_string().contains(secret)), "{diff}");
        let change = &diff["changes"][0];
        assert_eq!([&change["action"], &change["address"]], ["update", "terraform_data.a"]);
        let paths: Vec<_> =
            change["attributes"].as_array().unwrap().iter().map(|attribute| &attribute["path"]).collect();
        assert!(paths.contains(&&json!("input.size")), "{diff}");
    }
}

#[tokio::test]
async fn a_replacement_that_stops_between_its_steps_is_not_done() {
    let case = module(
        r#"variable "v" {}
           resource "terraform_data" "a" {
             triggers_replace = var.v
             provisioner "local-exec" { command = "echo 'db: started'; test ${var.v} = one" }
           }"#,
    );
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        ours.apply(&case).await;
        let progress = ours.run(&ours.inputs(Operation::Apply, &case.edited())).await.progress;
        let resources = json!([{"address": "terraform_data.a", "action": "replace", "stage": "failed"}]);
        assert_eq!(json!(progress), json!({"planned": 1, "done": 0, "resources": resources}));
    }
}

#[tokio::test]
async fn an_action_that_many_resources_trigger_has_a_stable_id_and_a_readable_log() {
    let case = module(
        r#"action "local_command" "note" {
             config { command = "true" }
           }
           resource "terraform_data" "a" {
             count = 6
             lifecycle {
               action_trigger {
                 events  = [after_create]
                 actions = [action.local_command.note]
               }
             }
           }"#,
    );
    let mut ours = Ours::new(Build::TERRAFORM).await;
    let mut inputs = ours.inputs(Operation::Apply, &case);
    inputs.review.approval.policy = ApprovalPolicy::Always;
    inputs.review.approval.approved = ours.run(&inputs).await.plan.unwrap().id;
    let log = ours.succeed(&inputs).await.log;
    assert!(log.contains("action.local_command.note") && !log.contains("\"@level\""), "{log}");
}

#[tokio::test]
async fn a_target_that_is_nothing_is_refused_and_plantimestamp_is_noticed() {
    let case = module("resource \"terraform_data\" \"a\" { input = plantimestamp() }");
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let mut inputs = ours.inputs(Operation::Apply, &case);
        inputs.options.target = vec!["terraform_data.a".into(), "terraform_data.typo".into()];
        assert_failed(&ours.run(&inputs).await, Reason::InvalidSpec, &["the address terraform_data.typo"]);

        inputs.options.target.pop();
        inputs.review.approval.policy = ApprovalPolicy::Always;
        assert!(ours.run(&inputs).await.plan.unwrap().uses_plantimestamp);
    }
}

#[tokio::test]
async fn a_link_to_a_module_is_watched_as_well_as_its_target() {
    let case = module("")
        .file("root/main.tf", "module \"m\" { source = \"../modules/current\" }")
        .file("modules/v1/main.tf", "output \"v\" { value = 1 }");
    let mut ours = Ours::new(Build::TOFU).await;
    let source = ours.commit(&case);
    std::os::unix::fs::symlink("v1", ours.machine.directory("git/module").join("modules/current")).unwrap();
    for words in ["add --all", "commit --message=link"] {
        ours.git(words);
    }
    let module = git::Module { path: "root".into(), ..source.git().unwrap().clone() };
    let paths =
        ours.succeed(&ours.inputs_from(Source::Git(module), Operation::Apply, &case)).await.paths.unwrap();
    assert!(
        ["modules/current", "modules/v1"].iter().all(|path| paths.iter().any(|found| found == path)),
        "{paths:?}"
    );
}
