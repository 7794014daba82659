//! What the runner refuses, explains or rescues, with the real engines.

mod leaks;
mod recovery;

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{Method, StatusCode};
use serde_json::json;

use super::case::{Case, module, witnessed};
use super::machine::Build;
use super::ours::{Ours, external};
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::module::backend::Backend;
use crate::model::run::inputs::{Inputs, SetupInputs, StateInputs};
use crate::model::run::record::{AwsRegion, CreationProgress, Outcome, Record};
use crate::model::state::tfstate::Summary;
use crate::runner::workspace::Workspace;

const V: &str = r#"variable "v" {}"#;
const CURRENT: [Build; 2] = Build::CURRENT;
const NULL: &str = r#"resource "null_resource" "a" {}"#;
const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:\
    4d7a214614ab2935c943f9e0ff69d22eadbb8f32b1258daaa5e2ca24d17e2393\nsize 12345\n";

#[track_caller]
pub fn assert_failed(record: &Record, expected: Reason, words: &[&str]) {
    let Some(Outcome::Failed { reason, message }) = &record.outcome else { panic!("{:?}", record.outcome) };
    assert!(
        *reason == expected && words.iter().all(|word| message.contains(word)),
        "{reason}: {message}\n{}",
        record.log
    );
}

pub async fn attempt(build: Build, case: &Case, change: impl FnOnce(&mut Inputs)) -> Record {
    let mut ours = Ours::new(build).await;
    let mut inputs = ours.inputs(Operation::Apply, case);
    change(&mut inputs);
    ours.run(&inputs).await
}

/// An `http` backend that answers with the status that `refusal` returns for the request's method, if any.
async fn serve_state(
    refusal: impl Fn(&Method) -> Option<StatusCode> + Clone + Send + Sync + 'static,
) -> (Backend, Arc<Mutex<Bytes>>) {
    let state = Arc::new(Mutex::new(Bytes::new()));
    let served = state.clone();
    let answer = move |method: Method, body: Bytes| {
        std::future::ready(match refusal(&method) {
            Some(status) => (status, Bytes::from(r#"{"ID": "theirs", "Who": "someone@laptop"}"#)),
            None if method == Method::POST => {
                (StatusCode::OK, std::mem::replace(&mut *served.lock().unwrap(), body))
            }
            None => (StatusCode::OK, served.lock().unwrap().clone()),
        })
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = json!(format!("http://{}/state", listener.local_addr().unwrap()));
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    let settings = ["address", "lock_address", "unlock_address"].map(|name| (name.into(), url.clone()));
    (Backend::new("http", settings.into()), state)
}

#[tokio::test]
async fn a_lock_that_is_held_is_told_from_one_that_is_forbidden() {
    let attempt = async |build, status, reason, words| {
        let (backend, _) = serve_state(move |method| (method == "LOCK").then_some(status)).await;
        let record =
            attempt(build, &witnessed(V), |inputs| inputs.state.external = Some(external(backend))).await;
        assert_failed(&record, reason, &[words]);
    };
    let forbidden = "state lock: HTTP remote state endpoint invalid auth";
    let attempts = CURRENT.into_iter().flat_map(|build| {
        [
            attempt(build, StatusCode::LOCKED, Reason::StateLocked, "locked by someone@laptop"),
            attempt(build, StatusCode::FORBIDDEN, Reason::PlanFailed, forbidden),
        ]
    });
    futures::future::join_all(attempts).await;
}

#[tokio::test]
async fn an_encrypted_state_that_its_backend_refused_is_pushed_once_it_can_be() {
    let mut ours = Ours::new(Build::TOFU).await;
    let stored = ours.stored.clone();
    let (backend, state) = serve_state(move |method| {
        let has_said_so = stored.record.lock().unwrap().unsaved.is_some();
        (method == Method::POST && !has_said_so).then_some(StatusCode::FORBIDDEN)
    })
    .await;
    let inputs = Inputs {
        state: StateInputs { external: Some(external(backend)), ..Default::default() },
        ..ours.inputs(Operation::Apply, &crate::runner::differential::state::encrypted())
    };
    let record = ours.run(&inputs).await;
    assert_failed(&record, Reason::ApplyFailed, &["Failed to save state"]);
    assert_eq!((record.unsaved, record.state.unwrap().resources), (None, 1));
    assert_eq!(Summary::read(&state.lock().unwrap()[..]).unwrap().resources, None, "it is stored in plain");
}

#[tokio::test]
async fn an_encrypted_state_moves_to_an_external_backend() {
    let mut ours = Ours::new(Build::TOFU).await;
    let case = crate::runner::differential::state::encrypted();
    ours.apply(&case).await;
    assert_eq!(ours.plan(Operation::Apply, &case.external()).await, None);
}

#[tokio::test]
async fn a_backends_settings_stay_text() {
    for build in CURRENT.into_iter().chain(Build::OLDEST) {
        let mut ours = Ours::new(build).await;
        let file = ours.machine.directory("backend").join("${a} %{b} $${c}");
        let inputs = ours.inputs(Operation::Apply, &module(r#"output "a" { value = 1 }"#));
        ours.succeed(&Inputs {
            state: StateInputs {
                external: Some(external(Workspace::local_backend(&file))),
                ..Default::default()
            },
            ..inputs
        })
        .await;
        assert!(file.exists(), "{build:?}");
    }
}

#[tokio::test]
async fn an_address_to_replace_must_be_that_of_an_instance() {
    for build in CURRENT {
        let mut ours = Ours::new(build).await;
        let case = module(r#"resource "terraform_data" "a" { for_each = { k = 1 } }"#);
        let mut inputs = ours.inputs(Operation::Apply, &case);
        ours.succeed(&inputs).await;
        for address in ["terraform_data.typo", "terraform_data.a", "a.b.c.d"] {
            inputs.options.replace = vec![address.into()];
            let record = ours.run(&inputs).await;
            assert_failed(&record, Reason::PlanFailed, &[address]);
            assert!(record.is_request_refused && !record.applying);
        }
        inputs.options.replace = vec![r#"terraform_data.a["k"]"#.into()];
        assert_eq!(ours.succeed(&inputs).await.plan.unwrap().destroy, 1);
    }
}

#[tokio::test]
async fn plans_that_differ_only_in_an_action_have_different_ids() {
    let case = module(
        r#"
        variable "v" {}
        action "local_command" "a" {
          config {
            command   = "echo"
            arguments = [var.v]
          }
        }
        resource "terraform_data" "a" {
          lifecycle {
            action_trigger {
              events  = [after_create]
              actions = [action.local_command.a]
            }
          }
        }"#,
    );
    let plan = async |case| {
        attempt(Build::TERRAFORM, case, |inputs| inputs.review.approval.policy = ApprovalPolicy::Always)
            .await
            .plan
            .unwrap()
    };
    let edited = case.edited();
    let first = plan(&case).await;
    let again = plan(&case).await;
    let other = plan(&edited).await;
    assert!(first.id == again.id && first.id != other.id, "{first:?} {other:?}");
    assert_eq!(first.addresses, ["terraform_data.a", "action.local_command.a"]);
}

#[tokio::test]
async fn provider_versions_stay_when_the_engine_changes() {
    for (from, to) in [(Build::TERRAFORM, Build::TOFU), (Build::TOFU, Build::TERRAFORM)] {
        let mut ours = Ours::new(from).await;
        let case = module(NULL);
        ours.apply(&case).await;
        // The same program, offered as a later version too.
        for registry in ["terraform.io", "opentofu.org"] {
            let versions = ours.machine.directory(&format!("mirror/registry.{registry}/hashicorp/null"));
            let first = versions.read_dir().unwrap().next().unwrap().unwrap().path();
            crate::runner::differential::machine::run(
                std::process::Command::new("cp").arg("-R").arg(first).arg(versions.join("99.0.0")),
            );
        }
        ours.build = to;
        let mut inputs = ours.inputs(Operation::Check, &case);
        let is_newest = |record: Record| json!(record.pins).to_string().contains("99.0.0");
        assert!(!is_newest(ours.run(&inputs).await), "{to:?}");
        inputs.options.upgrade_providers = true;
        assert!(is_newest(ours.run(&inputs).await), "{to:?}");
    }
}

#[tokio::test]
async fn what_a_crashed_provider_was_creating_is_named() {
    // The provider has begun once it writes to the pipe, and cannot finish before all its output is read.
    let case = module(
        r#"
        variable "cloud" {}
        resource "terraform_data" "pipe" {
          provisioner "local-exec" { command = "mkfifo $CLOUD/pipe" }
        }
        resource "local_file" "slow" {
          filename   = "${var.cloud}/pipe"
          content    = format("%200000s", "")
          depends_on = [terraform_data.pipe]
        }
        resource "terraform_data" "crash" {
          provisioner "local-exec" { command = "{ head -c 1; pkill -KILL -P $PPID terraform-prov; } <$CLOUD/pipe" }
          depends_on = [terraform_data.pipe]
        }"#,
    );
    for build in CURRENT {
        let record = attempt(build, &case, |_| {}).await;
        // The error text depends on whether the engine first notices the closed socket or the ended process.
        assert_failed(&record, Reason::ApplyFailed, &["local_file.slow"]);
        let named: Vec<_> =
            record.unrecorded.iter().map(|creation| (creation.address.as_str(), creation.progress)).collect();
        assert_eq!(named, [("local_file.slow", CreationProgress::Started)]);
    }
}

#[tokio::test]
async fn a_file_in_git_lfs_is_named_if_the_module_needs_it_and_is_no_trouble_otherwise() {
    let unused = witnessed(V).file("assets/app.zip", POINTER);
    for build in CURRENT {
        assert_eq!(attempt(build, &unused, |_| {}).await.outcome, Some(Outcome::Succeeded));
        let hashes =
            r#"output "hashes" { value = [for it in fileset("assets", "**") : filemd5("assets/${it}")] }"#;
        assert_failed(
            &attempt(build, &unused.clone().file("read.tf", hashes), |_| {}).await,
            Reason::PlanFailed,
            &["Git LFS", "assets/app.zip"],
        );
    }
    let values = unused.file("terraform.tfvars", POINTER);
    assert_failed(
        &attempt(Build::TERRAFORM, &values, |_| {}).await,
        Reason::InitFailed,
        &["Git LFS", "terraform.tfvars"],
    );
}

#[tokio::test]
async fn a_destroy_never_takes_a_pointer_to_git_lfs_for_the_content() {
    let case = module(
        r#"resource "terraform_data" "a" {
             input = "names.txt"
             provisioner "local-exec" {
               when    = destroy
               command = "echo ${filemd5(self.input)}"
             }
           }"#,
    );
    let case = case.file("names.txt", POINTER);
    let mut ours = Ours::new(Build::TERRAFORM).await;
    ours.apply(&case).await;
    let record = ours.run(&ours.inputs(Operation::Destroy, &case)).await;
    assert_failed(&record, Reason::DestroyFailed, &["names.txt", "spec.git.lfs"]);
    ours.destroy(&case.file("names.txt", "the content")).await;
}

#[tokio::test]
async fn a_repository_may_have_sha_256_hashes() {
    let mut ours = Ours::new(Build::TERRAFORM).await;
    ours.git("init --object-format=sha256");
    let mut inputs = ours.inputs_from(ours.commit(&witnessed(V)), Operation::Check, &witnessed(V));
    inputs.work.revision = ours.succeed(&inputs).await.revision;
    assert_eq!(ours.succeed(&inputs).await.revision.unwrap().len(), 64);
}

#[tokio::test]
async fn a_lock_file_from_another_platform_is_named_with_its_provider() {
    for (build, registry) in CURRENT.into_iter().zip(["terraform.io", "opentofu.org"]) {
        let lock_file = format!(
            "provider \"registry.{registry}/hashicorp/null\" {{\nversion = \"3.3.0\"\nhashes = [\"h1:{}=\"]\n}}",
            "A".repeat(43)
        );
        let record = attempt(build, &module(NULL).file(".terraform.lock.hcl", &lock_file), |_| {}).await;
        assert_failed(&record, Reason::InitFailed, &["hashicorp/null", "another platform"]);
    }
}

#[tokio::test]
async fn a_full_disk_is_named_with_the_value_to_raise() {
    let case = module("resource \"local_file\" \"a\" {\nfilename = \"/dev/full\"\ncontent = \"a\"\n}");
    assert_failed(
        &attempt(Build::TOFU, &case, |_| {}).await,
        Reason::ApplyFailed,
        &["Raise ephemeral-storage"],
    );
}

#[tokio::test]
async fn the_specified_region_wins_over_the_clusters_unless_resources_may_be_in_that() {
    let case = module(
        r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "printf %s \"$${AWS_REGION-inherited}\" >$CLOUD/region" }
        }"#,
    )
    .env("AWS_DEFAULT_REGION", "specified");
    for (of_the_pod, binds_region, used, reported) in [
        ("cluster", true, "specified", AwsRegion::AsSpecified),
        ("", false, "specified", AwsRegion::AsSpecified),
        ("cluster", false, "inherited", AwsRegion::OfThePod("cluster".into())),
    ] {
        let mut ours = Ours::new(Build::TERRAFORM).await;
        ours.home.aws_region = of_the_pod.into();
        let record = ours
            .succeed(&Inputs {
                setup: SetupInputs { binds_region, ..Default::default() },
                ..ours.inputs(Operation::Apply, &case)
            })
            .await;
        assert_eq!((ours.machine.cloud()["region"].as_str(), record.aws_region), (used, Some(reported)));
    }
}

#[tokio::test]
async fn a_login_is_offered_for_its_host_whichever_user_the_url_names() {
    let ours = Ours::new(Build::TERRAFORM).await;
    let mut inputs = ours.inputs(Operation::Apply, &module(""));
    let logins = "https://first:one@git.example\nhttps://second:two@git.example\n";
    inputs.work.files.insert(".ssh/.git-credentials".into(), k8s_openapi::ByteString(logins.into()));
    let env = ours.home.prepare_env(&inputs, None).unwrap();
    let password = |url: &str| {
        let script = format!("echo url={url} | git credential fill | sed -n s/password=//p");
        crate::runner::differential::machine::run(
            std::process::Command::new("sh").args(["-c", &script]).envs(&env),
        )
    };
    assert_eq!(password("https://second@git.example/a"), "two\n");
    assert_eq!(password("https://organisation@git.example/a"), "one\n");
    assert_eq!(password("https://first@other.example/a"), "");
}
