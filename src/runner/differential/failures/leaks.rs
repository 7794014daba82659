//! A password that the module generates reaches neither a plan nor a log.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::api::Operation;
use crate::model::run::record::Record;
use crate::runner::differential::case::{Case, module};
use crate::runner::differential::machine::{Build, until};
use crate::runner::differential::ours::Ours;
use crate::runner::differential::state::encrypted;
use crate::runner::differential::tasks::text;

/// The `output` of a `terraform_data` repeats its `input`, and is never sensitive.
const REPEATED: &str = r#"
    resource "random_password" "p" {
      length           = 24
      min_special      = 6
      override_special = "<&/+\\\""
    }
    locals { p = random_password.p.result }
    resource "terraform_data" "alone" { input = local.p }
    resource "terraform_data" "forms" {
      input = {
        public = "stays-readable"
        text   = "user:${local.p}"
      }
    }
    resource "terraform_data" "echo" {
      provisioner "local-exec" {
        command = "printf %s \"$P\" >$CLOUD/password; printf 'echoed %s\\n' \"$P\" \"$FORMS\""
        environment = {
          P = nonsensitive(local.p)
          FORMS = nonsensitive(join(" ", [
            urlencode(local.p), jsonencode(local.p), base64encode(local.p), base64encode("user:${local.p}"),
          ]))
        }
      }
    }"#;

/// Blocks the apply until the file `go` exists.
const GATE: &str = r#"
    resource "terraform_data" "gate" {
      depends_on = [terraform_data.echo]
      provisioner "local-exec" { command = "until [ -e $CLOUD/go ]; do sleep 0.05; done" }
    }"#;

#[track_caller]
fn assert_hidden(ours: &Ours, text: &str) {
    let password = &ours.machine.cloud()["password"];
    let json = serde_json::json!(password).to_string().replace('<', "\\u003c").replace('&', "\\u0026");
    let forms = [
        password.clone(),
        serde_json::json!(password).to_string().trim_matches('"').to_owned(),
        json.trim_matches('"').to_owned(),
        form_urlencoded::byte_serialize(password.as_bytes()).collect(),
        BASE64_STANDARD.encode(password),
        BASE64_STANDARD.encode(format!("user:{password}"))[8..].to_owned(),
    ];
    for form in forms {
        assert!(!text.contains(&form), "{:?}: {form} is in\n{text}", ours.build);
    }
}

async fn apply_and_preview_a_destroy(build: Build, case: &Case) {
    let mut ours = Ours::new(build).await;
    let applied = ours.succeed(&ours.inputs(Operation::Apply, case)).await;
    assert_hidden(&ours, &applied.log);
    assert!(applied.log.contains("echoed (hidden)"), "{}", applied.log);

    let mut emptied = case.clone();
    emptied.files.insert("main.tf".into(), "variable \"v\" {}".into());
    let plan = text(&ours.succeed(&ours.inputs(Operation::Plan, &emptied)).await);
    assert_hidden(&ours, &plan);
    assert!(plan.contains("(hidden)") && plan.contains("stays-readable"), "{plan}");
}

#[tokio::test]
async fn a_generated_password_is_hidden_in_the_log_and_in_later_plans() {
    for build in Build::CURRENT {
        apply_and_preview_a_destroy(build, &module(REPEATED)).await;
    }
}

#[tokio::test]
async fn a_generated_password_is_hidden_if_the_state_is_encrypted() {
    let mut case = encrypted().file("main.tf", REPEATED);
    case.files.remove("witness.tf");
    apply_and_preview_a_destroy(Build::TOFU, &case).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_generated_password_is_hidden_on_an_external_backend_and_by_the_oldest_opentofu() {
    for build in Build::CURRENT {
        apply_and_preview_a_destroy(build, &module(REPEATED).external()).await;
    }
    apply_and_preview_a_destroy(Build::OLDEST[1], &module(REPEATED)).await;
}

/// Returns the record as stored while the apply was blocked at [`GATE`].
async fn record_during_apply(ours: &mut Ours, case: &Case) -> Record {
    let inputs = ours.inputs(Operation::Apply, case);
    let stored = ours.stored.clone();
    let go = ours.machine.directory("cloud").join("go");
    let watch = async {
        let record = || stored.record.lock().unwrap().clone();
        until("the gate", async || record().log.contains("terraform_data.gate: create started")).await;
        let blocked = record();
        std::fs::write(go, "").unwrap();
        blocked
    };
    tokio::join!(ours.succeed(&inputs), watch).1
}

#[tokio::test]
async fn a_password_is_not_logged_while_the_apply_that_made_it_goes_on() {
    let mut ours = Ours::new(Build::TOFU).await;
    let record = record_during_apply(&mut ours, &module(&[REPEATED, GATE].concat()).external()).await;
    assert_hidden(&ours, &record.log);
}

#[tokio::test]
async fn an_apply_that_changes_nothing_sensitive_is_logged_as_it_goes() {
    let echo = "resource \"terraform_data\" \"echo\" {\nprovisioner \"local-exec\" { command = \"echo $((6 * 7))th\" }\n}";
    let record =
        record_during_apply(&mut Ours::new(Build::TERRAFORM).await, &module(&[echo, GATE].concat())).await;
    assert!(record.log.contains("42th"), "{}", record.log);
}

#[tokio::test]
async fn a_password_that_a_killed_engine_never_stored_is_not_logged() {
    let mut ours = Ours::new(Build::TOFU).await;
    let case = module(&[REPEATED, super::recovery::kill_after("terraform_data.echo").as_str()].concat());
    let record = ours.run(&ours.inputs(Operation::Apply, &case)).await;
    assert_hidden(&ours, &record.log);
}
