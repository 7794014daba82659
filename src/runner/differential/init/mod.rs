//! What `init` sets up: modules, providers and the backend.

mod downloads;
mod versions;

use serde_json::json;

use super::case::{Case, module, witnessed};

const V: &str = r#"variable "v" {}"#;

/// The module's source is `./modules/<var.v>`.
fn chosen_module(declaration: &str) -> Case {
    let child = |name: &str| {
        format!("resource \"terraform_data\" \"{name}\" {{}}\noutput \"name\" {{ value = \"{name}\" }}")
    };
    module(
        r#"
        module "chosen" { source = "./modules/${var.v}" }
        output "name" { value = module.chosen.name }"#,
    )
    .file("variables.tf", declaration)
    .file("terraform.tfvars", "other = 1")
    .file("modules/one/main.tf", &child("one"))
    .file("modules/two/main.tf", &child("two"))
}

table! {
    nested_modules_with_for_each_read_their_own_files: module(r#"
        variable "v" {}
        module "outer" {
          for_each = toset(["a", var.v])
          source   = "./outer"
        }
        output "texts" { value = module.outer }"#)
        .file("outer/main.tf", "module \"inner\" { source = \"../inner\" }\noutput \"text\" { value = module.inner.text }")
        .file("inner/main.tf", "resource \"terraform_data\" \"a\" {}\noutput \"text\" { value = file(\"${path.module}/text\") }")
        .file("inner/text", "from a file");

    a_variable_in_a_modules_source: chosen_module(V).tofu(1, 8);

    a_constant_in_a_modules_source: chosen_module(r#"variable "v" { const = true }"#).terraform(1, 15);

    a_constant_in_a_modules_source_on_an_external_backend:
        chosen_module(r#"variable "v" { const = true }"#).external().terraform(1, 15);

    a_provider_with_for_each: module(r#"
        variable "v" { type = set(string) }
        provider "null" {
          alias    = "each"
          for_each = setunion(var.v, ["a", "b"])
        }
        resource "null_resource" "a" {
          for_each = var.v
          provider = null.each[each.key]
        }
        output "v" { value = var.v }"#)
        .values(json!({"v": ["a"]}), json!({"v": ["b"]}))
        .tofu(1, 9);

    the_module_has_a_backend_and_a_required_version: witnessed(V)
        .file("backend.tf", "terraform {\nrequired_version = \">= 1.3\"\nbackend \"local\" { path = \"terraform.tfstate\" }\n}")
        .on_every_version();

    a_lock_file_is_committed: witnessed(V).file("null.tf", r#"resource "null_resource" "a" {}"#).file(".terraform.lock.hcl", r#"
        provider "registry.terraform.io/hashicorp/null" { version = "3.3.0" }
        provider "registry.terraform.io/hashicorp/unused" { version = "1.0.0" }"#);

    a_provider_is_added_later: witnessed(V).then_file("more.tf", r#"resource "random_pet" "a" {}"#);

    tests_queries_and_editors_leftovers_lie_beside_the_module: witnessed(V)
        .file("tests/main.tftest.hcl", "run \"plan\" {\ncommand = plan\n}")
        .file("find.tfquery.hcl", "variable \"pattern\" { default = \"\" }")
        .file(".#main.tf", "not HCL {")
        .file("main.tf~", r#"variable "v" { type = list(string) }"#);
}
