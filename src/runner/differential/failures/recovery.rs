//! What a killed engine has left, and which of those resources the next run imports.

use std::process::Command;
use std::time::Duration;

use super::assert_failed;
use crate::api::{Operation, Reason};
use crate::model::run::creation::Creation;
use crate::model::run::options::Task;
use crate::model::run::record::Record;
use crate::runner::differential::case::{Case, module};
use crate::runner::differential::machine::{Build, Server, run, tools};
use crate::runner::differential::ours::Ours;
use crate::runner::differential::state::encrypted;
use crate::runner::differential::tasks::task;
use crate::runner::stop::StopCause;

const PROVISIONER: &str = r#"provisioner "local-exec" { command = "true" }"#;

/// A resource whose creation kills the engine.
pub fn kill_after(others: &str) -> String {
    format!(
        r#"
        resource "terraform_data" "kill" {{
          depends_on = [{others}]
          provisioner "local-exec" {{ command = "kill -KILL $PPID" }}
        }}"#
    )
}

/// OpenTofu has stored nothing by the time it is killed.
async fn run_until_killed(ours: &mut Ours, case: &Case) -> Vec<Creation> {
    let record = ours.run(&ours.inputs(Operation::Apply, case)).await;
    assert_failed(&record, Reason::Interrupted, &["SIGKILL"]);
    record.unrecorded
}

async fn recover(ours: &mut Ours, case: &Case, resources: Vec<Creation>) -> Record {
    let mut inputs = ours.inputs(Operation::Import, case);
    inputs.options = task(Task::Recover { resources });
    let mut record = ours.succeed(&inputs).await;
    record.recovered.sort();
    record
}

/// Each address with the value of a field, as the record stores it.
fn by_address(resources: &[Creation], field: &str) -> serde_json::Value {
    resources
        .iter()
        .map(|creation| (creation.address.clone(), serde_json::json!(creation)[field].clone()))
        .collect()
}

fn created(address: &str, id: &str) -> Creation {
    let json =
        serde_json::json!({"address": address, "progress": "created", "id": id, "hasNoPredecessor": true});
    serde_json::from_value(json).unwrap()
}

#[tokio::test]
async fn what_cannot_exist_outside_the_state_is_listed_only_to_keep_its_value() {
    let root = format!(
        r#"
        resource "random_id" "plain" {{ byte_length = 4 }}
        resource "random_password" "plain" {{ length = 12 }}
        resource "terraform_data" "this" {{ count = 600 }}
        resource "random_id" "provisioned" {{
          byte_length = 4
          {PROVISIONER}
        }}
        resource "terraform_data" "later" {{ depends_on = [terraform_data.kill] }}
        module "child" {{
          source   = "./child"
          for_each = toset(["a.module.b"])
        }}"#
    );
    let case = module(&(root + &kill_after("random_id.plain, random_id.provisioned, module.child")))
        .file("child/main.tf", &format!("resource \"terraform_data\" \"this\" {{\n{PROVISIONER}\n}}"));
    let unrecorded = run_until_killed(&mut Ours::new(Build::TOFU).await, &case).await;
    assert_eq!(unrecorded.len(), 4);
    let expected = serde_json::json!({
        "random_id.plain": true, "random_id.provisioned": null, "terraform_data.kill": null,
        "module.child[\"a.module.b\"].terraform_data.this": null,
    });
    assert_eq!(by_address(&unrecorded, "isStateOnly"), expected);
}

/// Only `terraform_data.whole` is fully restored by an import.
fn mixed() -> String {
    format!(
        r#"
        variable "cloud" {{}}
        resource "terraform_data" "whole" {{
          input = "an update restores this"
          {PROVISIONER}
        }}
        resource "terraform_data" "triggered" {{
          triggers_replace = ["an import cannot know this"]
          {PROVISIONER}
        }}
        resource "local_file" "f" {{
          filename = "${{var.cloud}}/f"
          content  = "f"
        }}
        {}"#,
        kill_after("terraform_data.whole, terraform_data.triggered, local_file.f")
    )
}

async fn import_only_what_is_whole(build: Build, case: &Case) {
    let mut ours = Ours::new(build).await;
    let ids = [("terraform_data.whole", "a"), ("terraform_data.triggered", "b"), ("local_file.f", "c")];
    let record = recover(&mut ours, case, ids.map(|(address, id)| created(address, id)).into()).await;
    assert_eq!(record.recovered, ["terraform_data.whole"], "{build:?}: {}", record.log);
    assert_eq!(ours.result(case, &record).resources, 1);
    let expected =
        serde_json::json!({"terraform_data.triggered": "wouldBeReplaced", "local_file.f": "unsupported"});
    assert_eq!(by_address(&record.unrecorded, "obstacle"), expected, "{}", record.log);
}

#[tokio::test]
async fn an_import_that_the_next_plan_would_replace_does_not_reach_the_state() {
    import_only_what_is_whole(Build::TERRAFORM, &module(&mixed()).external()).await;
    import_only_what_is_whole(Build::TOFU, &module(&mixed())).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn imports_are_judged_on_every_kind_of_state() {
    import_only_what_is_whole(Build::TERRAFORM, &module(&mixed())).await;
    import_only_what_is_whole(Build::OLDEST[1], &module(&mixed())).await;
    let mut case = encrypted().file("main.tf", &mixed());
    case.files.remove("witness.tf");
    import_only_what_is_whole(Build::TOFU, &case).await;
    import_only_what_is_whole(Build::TOFU, &case.external()).await;
}

#[tokio::test]
async fn an_import_that_cannot_reach_its_server_may_be_tried_again() {
    let case = module(
        r#"
        terraform {
          required_providers {
            postgresql = { source = "hashicorp/postgresql" }
          }
        }
        provider "postgresql" {
          host = "127.0.0.1"
          port = 1
        }
        resource "postgresql_role" "r" { name = "r" }"#,
    );
    let resources = vec![created("postgresql_role.r", "r")];
    let record = recover(&mut Ours::new(Build::TERRAFORM).await, &case, resources).await;
    assert_eq!(
        by_address(&record.unrecorded, "obstacle"),
        serde_json::json!({"postgresql_role.r": "failed"})
    );
    assert!(record.log.contains("connection refused"), "{}", record.log);
}

const AWS: &str = r#"
    provider "aws" {
      region            = "us-east-1"
      s3_use_path_style = true
    }
    resource "aws_iam_user" "u" { name = "u" }
    resource "aws_iam_access_key" "k" { user = aws_iam_user.u.name }
    resource "aws_iam_group" "g" { name = "g" }
    resource "aws_iam_user_group_membership" "m" {
      user   = aws_iam_user.u.name
      groups = [aws_iam_group.g.name]
    }
    resource "aws_s3_object" "o" {
      bucket  = "ours"
      key     = "theirs/file"
      content = "content"
    }"#;

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn the_aws_provider_loses_the_secret_of_a_key_and_wants_another_id_for_a_membership() {
    let aws = format!("{}-aws", tools().display());
    let moto = Server::start("/moto-api/", |port| {
        let mut command = Command::new(format!("{aws}/bin/moto_server"));
        command.env("AWS_EC2_METADATA_DISABLED", "true").args(["-H", "127.0.0.1", "-p", &port.to_string()]);
        command
    })
    .await;
    assert!(moto.request("PUT", "/ours"));
    let others = "aws_iam_access_key.k, aws_iam_user_group_membership.m, aws_s3_object.o";
    let case = module(&[AWS, &kill_after(others)].concat())
        .env("AWS_ENDPOINT_URL", &moto.url)
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("AWS_ACCESS_KEY_ID", "test-access")
        .env("AWS_SECRET_ACCESS_KEY", "test-secret")
        .env("GOGC", "100");
    let mut ours = Ours::new(Build::TOFU).await;
    let provider = format!("{aws}/plugins/registry.terraform.io/hashicorp/aws");
    run(Command::new("cp")
        .args(["-RLs", &provider])
        .arg(ours.machine.directory("mirror/registry.opentofu.org/hashicorp")));

    let unrecorded = run_until_killed(&mut ours, &case).await;
    let record = recover(&mut ours, &case, unrecorded).await;
    assert_eq!(record.recovered, ["aws_iam_group.g", "aws_iam_user.u", "aws_s3_object.o"], "{}", record.log);
    assert_eq!(ours.result(&case, &record).addresses, record.recovered);
    let expected = serde_json::json!({"aws_iam_access_key.k": "losesSecret", "aws_iam_user_group_membership.m": "needsOtherId"});
    assert_eq!(by_address(&record.unrecorded, "obstacle"), expected, "{}", record.log);
}

#[tokio::test]
async fn an_apply_that_is_stopped_as_the_engine_starts_does_not_go_on_and_leaves_nothing_in_doubt() {
    let case = module(
        r#"resource "terraform_data" "first" {
             provisioner "local-exec" { command = "until test -e $CLOUD/stopped; do sleep 0.1; done; sleep 5" }
           }
           resource "random_id" "second" {
             depends_on  = [terraform_data.first]
             byte_length = 1
             provisioner "local-exec" { command = "touch $CLOUD/second" }
           }"#,
    )
    // As in a pod with one CPU, where the engine is likeliest to lose a signal.
    .env("GOMAXPROCS", "1");
    // The engine sets up its signal handler within some tens of milliseconds, and then loads the providers.
    for (build, delay) in Build::CURRENT.into_iter().cycle().zip([0, 0, 60, 60, 150, 150, 400, 400]) {
        let mut ours = Ours::new(build).await;
        let inputs = ours.inputs(Operation::Apply, &case);
        let stored = ours.stored.clone();
        let stop = ours.stop.clone();
        let stopped = ours.machine.directory("cloud").join("stopped");
        let stop_soon = async {
            while !stored.record.lock().unwrap().applying {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            tokio::time::sleep(Duration::from_millis(delay)).await;
            stop.request(StopCause::Timeout(Duration::from_secs(1)));
            std::fs::write(stopped, "").unwrap();
        };
        let (record, ()) = tokio::join!(ours.run(&inputs), stop_soon);
        assert_failed(&record, Reason::TimedOut, &[]);
        assert_eq!(record.unrecorded, []);
        assert!(!ours.machine.cloud().contains_key("second"), "{build:?} after {delay} ms: {}", record.log);
    }
}
