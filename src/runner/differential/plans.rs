//! What a plan can hold.

use super::case::{module, witnessed};

const V: &str = "variable \"v\" {}\nvariable \"cloud\" {}\n";

/// Has `var.v` and `var.cloud`, and shows the former.
fn resources(text: &str) -> crate::runner::differential::Case {
    module(text).file("variables.tf", &format!("{V}output \"v\" {{ value = var.v }}"))
}

const FILE: &str = r#"
    resource "local_file" "a" {
      filename = "${var.cloud}/a"
      content  = var.v
    }"#;

table! {
    outputs_alone: resources("").on_every_version();

    a_resource_that_drifts: resources(FILE).on_every_version();

    a_check_block_reads_a_data_source_in_every_run: resources(r#"
        resource "terraform_data" "a" { input = var.v }
        check "has_module" {
          data "local_file" "module" { filename = "${path.module}/main.tf" }
          assert {
            condition     = data.local_file.module.content == "something else"
            error_message = "Only a warning."
          }
        }"#)
        .terraform(1, 5).tofu(1, 6);

    a_data_source_is_read_during_the_apply: resources(FILE).file("read.tf", r#"
        data "local_file" "a" { filename = local_file.a.id == "" ? "" : local_file.a.filename }
        output "read" { value = data.local_file.a.content }"#);

    conditions_and_lifecycle_rules: resources(r#"
        resource "terraform_data" "trigger" { input = var.v }
        resource "terraform_data" "a" {
          input = timestamp()
          provisioner "local-exec" { command = "echo made >>$CLOUD/a" }
          lifecycle {
            create_before_destroy = true
            ignore_changes        = [input]
            replace_triggered_by  = [terraform_data.trigger]
            precondition {
              condition     = var.v != ""
              error_message = "Empty."
            }
            postcondition {
              condition     = self.id != ""
              error_message = "No id."
            }
          }
        }"#);

    a_plan_that_never_settles: resources(r#"resource "terraform_data" "a" { input = timestamp() }"#);

    the_time_of_the_plan_is_the_same_in_the_apply: resources(r#"
        resource "terraform_data" "a" {
          input = plantimestamp()
          lifecycle { ignore_changes = [input] }
        }"#);

    an_import_with_for_each: resources("").then_file("main.tf", r#"
        import {
          for_each = { a = "41", b = "42" }
          to       = random_integer.n[each.key]
          id       = "${each.value},1,100"
        }
        resource "random_integer" "n" {
          for_each = toset(["a", "b"])
          min      = 1
          max      = 100
        }
        output "numbers" { value = values(random_integer.n)[*].result }"#);

    a_move_and_nothing_else: witnessed(V)
        .file("a.tf", r#"resource "terraform_data" "old" {}"#)
        .then_file("a.tf", r#"
            resource "terraform_data" "new" { count = 1 }
            moved {
              from = terraform_data.old
              to   = terraform_data.new[0]
            }"#)
        .values(serde_json::json!({"v": "same"}), serde_json::json!({"v": "same"}));

    a_move_to_another_type: resources(r#"resource "null_resource" "a" {}"#).then_file("main.tf", r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo made again >$CLOUD/a" }
        }
        moved {
          from = null_resource.a
          to   = terraform_data.a
        }"#)
        .terraform(1, 9).tofu(1, 10);

    a_resource_is_forgotten_and_nothing_else: witnessed(V)
        .then_file("witness.tf", r#"
            removed {
              from = terraform_data.witness
              lifecycle { destroy = false }
            }
            output "v" { value = var.v }"#)
        .values(serde_json::json!({"v": "same"}), serde_json::json!({"v": "same"}))
        .terraform(1, 7).tofu(1, 10);

    a_removed_block_has_a_provisioner: resources(r#"resource "terraform_data" "a" {}"#).then_file("main.tf", r#"
        removed {
          from = terraform_data.a
          lifecycle { destroy = true }
          provisioner "local-exec" {
            when    = destroy
            command = "echo farewell >$CLOUD/a"
          }
        }"#)
        .terraform(1, 9).tofu(1, 10);

    an_ephemeral_resource_is_opened_in_every_run: resources(r#"
        ephemeral "random_password" "p" { length = 12 }
        resource "terraform_data" "a" {
          triggers_replace = var.v
          provisioner "local-exec" {
            command     = "printf %s \"$P\" | wc -c >$CLOUD/length"
            environment = { P = ephemeral.random_password.p.result }
          }
        }"#)
        .terraform(1, 10).tofu(1, 11);

    a_module_knows_that_it_is_being_applied: resources(r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo ${terraform.applying} ${terraform.workspace} >$CLOUD/a" }
        }"#)
        .terraform(1, 10);

    an_action_follows_a_change: resources(r#"
        action "local_command" "note" {
          config {
            command   = "sh"
            arguments = ["-c", "echo ${var.v} >>$CLOUD/actions"]
          }
        }
        resource "terraform_data" "a" {
          input = var.v
          lifecycle {
            action_trigger {
              events  = [after_create, after_update]
              actions = [action.local_command.note]
            }
          }
        }"#)
        .terraform(1, 14);

    a_resource_is_switched_off: resources(r#"
        resource "terraform_data" "a" {
          lifecycle { enabled = var.v == "one" }
        }"#)
        .tofu(1, 11);

    functions_of_providers_and_templates: resources(r#"
        terraform {
          required_providers {
            local = { source = "hashicorp/local" }
          }
        }
        locals { template = "is $${v}" }
        output "found" {
          value = [provider::local::direxists(var.cloud), templatestring(local.template, { v = var.v })]
        }"#);
}
