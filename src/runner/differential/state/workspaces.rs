//! Workspaces in a real S3 server, under a key that OpenTofu computes from the workspace's name.

use super::s3::{self, serve_s3};

use crate::api::{Operation, Reason};
use crate::model::module::backend::Backend;
use crate::model::run::inputs::{Inputs, StateInputs};
use crate::model::run::options::Task;
use crate::runner::differential::case::module;
use crate::runner::differential::failures::assert_failed;
use crate::runner::differential::machine::{Build, Server};
use crate::runner::differential::ours::{Ours, external};
use crate::runner::workspace::files;

fn objects(ours: &Ours) -> Vec<String> {
    let bucket = ours.machine.directory("s3/states");
    let files = files::below(&bucket).unwrap();
    let key =
        |file: &std::path::Path| file.parent().unwrap().strip_prefix(&bucket).unwrap().display().to_string();
    let mut keys: Vec<_> = files.iter().map(|(file, _)| key(file)).collect();
    keys.sort();
    keys
}

fn inputs(ours: &Ours, s3: &Server, operation: Operation, key: &str, workspace: &str) -> Inputs {
    let hcl = format!(
        r#"
        terraform {{
          backend "s3" {{
            bucket                      = "states"
            key                         = "{key}"
            {}
          }}
        }}
        variable "v" {{}}
        resource "terraform_data" "only_in_blue" {{ count = terraform.workspace == "blue" ? 1 : 0 }}
        output "workspace" {{ value = terraform.workspace }}"#,
        s3::settings(&s3.url)
    );
    let case = s3::with_credentials(module(&hcl));
    let backend = Backend { workspace: Some(workspace.into()), ..Backend::of_the_module(Default::default()) };
    Inputs {
        state: StateInputs { external: Some(external(backend)), ..Default::default() },
        ..ours.inputs(operation, &case)
    }
}

async fn compute_the_key(build: Build) {
    let mut ours = Ours::new(build).await;
    let s3 = serve_s3(&ours).await;
    // Both names end in the same letter, so the second run finds that another workspace exists.
    let key = "${substr(terraform.workspace, -1, 1)}/${var.v}";
    let mut expected = Vec::new();
    for name in ["blue", "white"] {
        let preview = ours.run(&inputs(&ours, &s3, Operation::Plan, key, name)).await;
        assert_failed(&preview, Reason::PlanFailed, &["has no workspace"]);
        assert_eq!(objects(&ours), expected);

        let applied = ours.succeed(&inputs(&ours, &s3, Operation::Apply, key, name)).await;
        assert_eq!(applied.state.unwrap().outputs.unwrap()["workspace"].text, name);
        expected.push(format!("env:/{name}/e/one"));
        assert_eq!(objects(&ours), expected);
    }
    assert!(!ours.succeed(&inputs(&ours, &s3, Operation::Check, key, "blue")).await.has_changes);
}

#[tokio::test]
async fn opentofu_computes_a_backends_key_from_the_workspace_that_is_asked_for() {
    compute_the_key(Build::TOFU).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn so_does_the_oldest_opentofu() {
    compute_the_key(Build::OLDEST[1]).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn an_import_is_tried_under_the_name_of_the_workspace() {
    for build in Build::CURRENT {
        let mut ours = Ours::new(build).await;
        let s3 = serve_s3(&ours).await;
        let address = "terraform_data.only_in_blue[0]";
        let lost = serde_json::json!([{"address": address, "progress": "created", "id": "a"}]);
        let mut inputs = inputs(&ours, &s3, Operation::Import, "state", "blue");
        inputs.options.task = Some(Task::Recover { resources: serde_json::from_value(lost).unwrap() });
        let record = ours.succeed(&inputs).await;
        assert_eq!(record.recovered, [address], "{}", record.log);
        assert_eq!((record.state.unwrap().resources, objects(&ours)), (1, vec!["env:/blue/state".into()]));
    }
}
