//! The proxy, with providers that need no server.

use serde_json::{Value, json};

use super::{BothPaths, message};
use crate::api::{Engine, Operation};
use crate::model::run::record::Record;
use crate::runner::differential::case::module;
use crate::runner::differential::machine::Build;

const FIRST: &str = r#"
terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}
variable "cloud" {}
import {
  to = random_integer.imported
  id = "7,1,9"
}
resource "random_integer" "imported" {
  min = 1
  max = 9
}
resource "null_resource" "old" {}
resource "random_pet" "dropped" {}
ephemeral "random_password" "p" { length = 8 }
module "called" { source = "./called" }
output "imported" { value = random_integer.imported.result }
output "exists" { value = provider::local::direxists(var.cloud) }
"#;
const CALLED: &str = r#"{"resource": {"random_id": {"only_here": {"byte_length": 2}}}}"#;
/// `null_resource` and `random_integer` are only in the state.
const SECOND: &str = r#"
moved {
  from = null_resource.old
  to   = terraform_data.new
}
resource "terraform_data" "new" {}
output "id" { value = terraform_data.new.id }
"#;

async fn follow_types(build: Build) {
    let mut paths = BothPaths::new(build).await;
    let first = module(FIRST).file("called/main.tf.json", CALLED);
    assert_eq!(paths.apply(&first).await, json!({"imported": 7, "exists": true}));
    assert!(paths.apply(&module(SECOND)).await["id"].is_string());
}

#[tokio::test]
async fn terraform_finds_every_type_that_the_module_or_the_state_has() {
    follow_types(Build::TERRAFORM).await;
}

#[tokio::test]
async fn opentofu_finds_every_type_that_the_module_or_the_state_has() {
    follow_types(Build::TOFU).await;
}

#[tokio::test]
async fn the_engine_sees_only_the_types_in_use_and_those_that_it_would_suggest() {
    let mut paths = BothPaths::new(Build::TERRAFORM).await;
    let engine = Build::TERRAFORM.directory().join("terraform");
    let text = format!(
        r#"resource "random_pet" "p" {{
          provisioner "local-exec" {{ command = "{} providers schema -json >$CLOUD/schema" }}
        }}"#,
        engine.display()
    );
    let cloud = paths.0.apply(&module(&text)).await.cloud;
    let schema: Value = serde_json::from_str(&cloud["schema"]).unwrap();
    let types = &schema["provider_schemas"]["registry.terraform.io/hashicorp/random"]["resource_schemas"];
    assert_eq!(Vec::from_iter(types.as_object().unwrap().keys()), ["random_pet"]);

    let misspelt = paths
        .compare(Operation::Plan, &module(r#"resource "random_shufle" "s" {}"#).env("VALIDATE_ONLY", "1"))
        .await;
    assert!(misspelt.engine_json.to_string().contains(r#"Did you mean \"random_shuffle\""#), "{misspelt:?}");
}

#[tokio::test]
async fn a_provider_that_panics_is_reported_with_its_stack_trace() {
    let case = module("resource \"random_integer\" \"overflows\" {\nmin = 0\nmax = 9223372036854775807\n}");
    for build in Build::CURRENT {
        let mut paths = BothPaths::new(build).await;
        let (reported, Record { log, .. }) = paths.run(true, Operation::Apply, &case).await;
        // Also without a proxy, the message depends on whether the engine first notices the exit or the closed connection.
        let message = message(reported);
        assert!(
            ["Plugin did not respond", "Request cancelled"].iter().any(|words| message.contains(words)),
            "{message}"
        );
        let has_trace =
            log.contains("Stack trace from the terraform-provider-random") && log.contains("panic: ");
        // OpenTofu shows none, also without a proxy.
        assert!(has_trace || build.engine == Engine::OpenTofu, "{log}");
    }
}
