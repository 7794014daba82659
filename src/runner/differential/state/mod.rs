//! Where and how a state is stored.

mod copies;
pub mod s3;
mod workspaces;

use serde_json::json;

use super::case::{Case, module, witnessed};

const V: &str = r#"variable "v" {}"#;

/// Encrypts the state with `var.passphrase`, and accepts no unencrypted state.
pub fn encrypted() -> Case {
    let passphrase = "correct horse battery staple";
    witnessed(V)
        .file(
            "encryption.tf",
            r#"
            variable "passphrase" {}
            terraform {
              encryption {
                key_provider "pbkdf2" "main" {
                  passphrase = var.passphrase
                  iterations = 200000
                }
                method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
                state {
                  method   = method.aes_gcm.main
                  enforced = true
                }
              }
            }"#,
        )
        .values(json!({"v": "one", "passphrase": passphrase}), json!({"v": "two", "passphrase": passphrase}))
        .secret(&["passphrase"])
        .tofu(1, 8)
}

table! {
    an_external_backend: witnessed(V).external().on_every_version();

    encryption_is_enforced_from_the_first_run: encrypted()
        .env("TF_ENCRYPTION", "plan {\nmethod = method.aes_gcm.main\nenforced = true\n}");

    encryption_on_an_external_backend: encrypted().external();

    another_state_is_read: module(r#"
        variable "v" {}
        data "terraform_remote_state" "network" {
          backend = "local"
          config  = { path = "network.tfstate" }
        }
        output "both" { value = [var.v, data.terraform_remote_state.network.outputs.id] }"#)
        .file("network.tfstate", r#"{"version": 4, "terraform_version": "1.3.0", "serial": 1, "lineage": "network",
                                     "outputs": {"id": {"value": "net-1", "type": "string"}}, "resources": []}"#);
}
