//! A unit's state in its own backend, and the outputs of its dependencies.

use serde_json::{Value, json};

use super::{UNIT, hook, unit};
use crate::api::{Operation, Reason};
use crate::model::key::Key;
use crate::model::module::outputs::Outputs;
use crate::model::run::inputs::{Inputs, StateInputs};
use crate::model::run::record::Outcome;
use crate::model::state::tfstate::Summary;
use crate::runner::differential::case::Case;
use crate::runner::differential::direct::Direct;
use crate::runner::differential::failures::assert_failed;
use crate::runner::differential::machine::Build;
use crate::runner::differential::ours::Ours;
use crate::runner::differential::state::s3::{self, serve_s3};
use crate::runner::differential::tasks::text;

const DB: &str = r#"
    resource "terraform_data" "db" {}
    output "zones" { value = toset(["b", "a"]) }
    output "shape" { value = { list = [1, null], big = 12345678901234567890 } }
    output "password" {
      value     = "hunter2"
      sensitive = true
    }"#;

const READER: &str = r#"
dependency "db" {
  config_path  = "../db"
  mock_outputs = {
    zones = ["mock"], shape = {}, password = "", new = "mock"
  }
  mock_outputs_merge_strategy_with_state  = "shallow"
  mock_outputs_allowed_terraform_commands = ["init", "plan", "apply"]
}
inputs = {
  v = jsonencode([{ for key, zone in dependency.db.outputs.zones : key => zone }, dependency.db.outputs.shape])
  password = dependency.db.outputs.password
}
"#;

/// `live/app` reads `live/db`, whose unit has this text.
fn reader(db: &str) -> Case {
    unit(READER)
        .file("live/db/terragrunt.hcl", db)
        .file("live/db/main.tf", DB)
        .file("modules/app/more.tf", "variable \"password\" {}\noutput \"repeated\" { value = var.password }")
}

fn given(ours: &Ours, operation: Operation, case: &Case, outputs: Option<Outputs>) -> Inputs {
    let mut inputs = ours.inputs(operation, case);
    inputs.work.recipe.units.insert("live/db".into(), outputs);
    inputs
}

fn remote_state(url: &str, bucket: &str) -> String {
    format!(
        "remote_state {{\nbackend = \"s3\"\ngenerate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n\
         config = {{\nbucket = \"{bucket}\"\nkey = path_relative_to_include()\n{}\n}}\n}}\n",
        s3::settings(url)
    )
}

#[tokio::test]
async fn outputs_from_the_controller_are_as_from_the_dependency_and_none_of_its_code_runs() {
    let db = format!(
        "locals {{ a = run_cmd(\"sh\", \"-c\", \"touch $CLOUD/ran\") }}\nterraform {{\n{}}}",
        hook("before", "h", r#"["init"]"#, "touch $CLOUD/ran")
    );
    let case = reader(&db);
    // Merging turns a set into a list.
    compare_given(&case.clone().file(UNIT, &case.files[UNIT].replace("shallow", "no_merge"))).await;
    compare_given(&case).await;
}

async fn compare_given(case: &Case) {
    let direct = Direct::new(Build::TOFU);
    direct.apply(&case.clone().at("live/db"));
    let state = direct.state(&case.clone().at("live/db"));
    let mut expected = direct.apply(case);
    assert!(expected.cloud.remove("ran").is_some());

    let mut ours = Ours::new(Build::TOFU).await;
    let outputs = Summary::read(state.as_bytes()).unwrap().outputs;
    // As they are after the inputs have been stored.
    let outputs = serde_json::from_str(&serde_json::to_string(&outputs).unwrap()).unwrap();
    let record = ours.succeed(&given(&ours, Operation::Apply, case, outputs)).await;
    assert_eq!(ours.result(case, &record), expected);
    assert!(!format!("{}{}", record.log, text(&record)).contains("hunter2"));
}

#[tokio::test]
async fn mock_outputs_serve_only_a_pull_request_and_only_where_an_output_is_missing() {
    let case = reader("");
    let entry = |value: Value| json!({"value": value});
    let real: Outputs = serde_json::from_value(
        json!({"zones": entry(json!(["a"])), "shape": entry(json!(1)), "password": entry(json!("p"))}),
    )
    .unwrap();
    let reads_new = case.clone().file(UNIT, &case.files[UNIT].replace("outputs.shape", "outputs.new"));
    let mut ours = Ours::new(Build::TERRAFORM).await;
    for (case, outputs, words) in [
        (&case, None, Some("The dependency live/db has no outputs (live/app/terragrunt.hcl:3)")),
        (&reads_new, Some(real.clone()), Some("Unsupported attribute (live/app/terragrunt.hcl:12)")),
        (&case, Some(real), None),
    ] {
        let mut inputs = given(&ours, Operation::Plan, case, outputs);
        inputs.pull_request.head_to_merge = Some(ours.git("rev-parse HEAD"));
        inputs.pull_request.fingerprint_key = Some(Key::default());
        let planned = ours.succeed(&inputs).await;
        assert_eq!(
            [planned.has_mock_outputs, planned.fingerprint.is_none(), text(&planned).contains("mock")],
            [words.is_some(); 3]
        );

        let applied = ours
            .run(&Inputs { operation: Operation::Apply, pull_request: Default::default(), ..inputs })
            .await;
        assert_eq!(applied.applying, words.is_none());
        words.into_iter().for_each(|words| assert_failed(&applied, Reason::InitFailed, &[words]));
    }
}

#[tokio::test]
async fn no_way_of_writing_mock_outputs_gets_them_into_an_apply() {
    let block = |more: &str| format!("dependency \"db\" {{\nconfig_path = \"../db\"\n{more}\n}}\n");
    let mocks = "mock_outputs = { v = \"mock\" }\nmock_outputs_merge_strategy_with_state = \"shallow\"\n";
    let including = "include {\npath = \"../shared.hcl\"\nmerge_strategy = \"deep\"\n}\n";
    let through_its_file = "inputs = read_terragrunt_config(\"../db/terragrunt.hcl\").inputs\n";
    let of_db = format!(
        "dependency \"a\" {{\nconfig_path = \"../a\"\n{mocks}}}\ninputs = {{ v = dependency.a.outputs.v }}"
    );
    for case in [
        unit(&(block(&format!("{mocks}skip_outputs = true")) + "inputs = merge(dependency.db.outputs, {})")),
        unit(&format!("{including}{}inputs = {{ v = dependency.db.outputs.v }}", block("enabled = true")))
            .file("live/shared.hcl", &block(&format!("{mocks}enabled = false"))),
        unit(&(block("") + through_its_file))
            .file("live/db/terragrunt.hcl", &of_db)
            .file("live/a/terragrunt.hcl", ""),
    ] {
        let mut case = case.file("modules/app/main.tf", "variable \"v\" { default = \"\" }");
        case.files.entry("live/db/terragrunt.hcl".into()).or_default();
        let mut ours = Ours::new(Build::TOFU).await;
        let other: Outputs = serde_json::from_value(json!({"other": {"value": 1}})).unwrap();
        let mut inputs = given(&ours, Operation::Apply, &case, Some(other.clone()));
        inputs.work.recipe.units.insert("live/a".into(), Some(other));
        let record = ours.run(&inputs).await;
        assert_failed(&record, Reason::InitFailed, &["live/app/terragrunt.hcl"]);
        assert!(record.log.contains("Unsupported attribute"), "{}", record.log);
    }
}

#[tokio::test]
async fn what_terragrunt_has_applied_with_states_in_s3_plans_no_change() {
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let server = serve_s3(&ours).await;
        let include = "include {\npath = find_in_parent_folders(\"root.hcl\")\n}\n";
        let mut case =
            s3::with_credentials(reader(include)).file("root.hcl", &remote_state(&server.url, "states"));
        case.files.entry(UNIT.into()).and_modify(|text| *text += include);
        let direct = Direct::new(build);
        direct.apply(&case.clone().at("live/db"));
        direct.apply(&case);

        let mut inputs = ours.inputs(Operation::Plan, &case);
        inputs.state.refuses_module_backend = true;
        let previewed = ours.succeed(&inputs).await;
        assert!(!previewed.has_changes && !previewed.needs_module_backend, "{}", previewed.log);

        inputs.operation = Operation::Apply;
        let first = ours.run(&inputs).await;
        assert_eq!((first.outcome, first.needs_module_backend), (Some(Outcome::Withdrawn), true));
        let second = ours.succeed(&Inputs { state: StateInputs::in_module_backend(), ..inputs }).await;
        assert_eq!((second.has_changes, second.state.unwrap().resources), (false, 1), "{}", second.log);
    }
}

#[tokio::test]
async fn a_bucket_is_made_only_by_an_apply_whose_spec_asks_for_that() {
    let mut ours = Ours::new(Build::TOFU).await;
    let server = serve_s3(&ours).await;
    let skipped = ["root_access", "enforced_tls", "public_access_blocking", "ssencryption", "versioning"];
    let skips = String::from_iter(skipped.map(|what| format!("skip_bucket_{what} = true\n")));
    let state = remote_state(&server.url, "missing")
        .replace("key = path_relative_to_include()", &format!("{skips}key = \"app\""));
    let case = s3::with_credentials(unit(&format!("{state}inputs = {{ v = 1 }}")));
    let asking = case.clone().env("TG_BACKEND_BOOTSTRAP", "true");
    for (case, operation, is_made) in [
        (&case, Operation::Apply, false),
        (&asking, Operation::Plan, false),
        (&asking, Operation::Apply, true),
    ] {
        let record = ours
            .run(&Inputs { state: StateInputs::in_module_backend(), ..ours.inputs(operation, case) })
            .await;
        let found = (
            record.outcome == Some(Outcome::Succeeded),
            ours.machine.directory("s3").join("missing").exists(),
        );
        assert_eq!(found, (is_made, is_made), "{}", record.log);
    }
}
