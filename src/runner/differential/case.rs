//! A module, its values, and an edit to either.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::machine::Build;
use crate::api::Engine;
use crate::runner::engine::version::Version;

/// Shows `var.v` as the output `v`, and in files that its creation and destruction leave.
const WITNESS: &str = r#"
resource "terraform_data" "witness" {
  triggers_replace = [var.v]
  provisioner "local-exec" {
    command     = "echo \"$V\" >$CLOUD/created"
    environment = { V = jsonencode(var.v) }
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo gone >>$CLOUD/destroyed"
  }
}
output "v" { value = var.v }
"#;

#[derive(Clone, Default)]
pub struct Case {
    pub files: BTreeMap<String, String>,
    /// The module's directory among the files.
    pub path: &'static str,
    pub values: Value,
    /// The values that come from a Secret.
    pub secret: Vec<&'static str>,
    pub var_files: Vec<&'static str>,
    pub env: BTreeMap<String, String>,
    /// What a person would add to the engine's command line, after `-var-file` with the values.
    pub flags: Vec<&'static str>,
    /// The engine stores the state, not the runner.
    pub is_external: bool,
    edited_files: BTreeMap<String, String>,
    edited_values: Value,
    /// The first version of each engine that has the feature. Empty means all that are current.
    since: Vec<(Engine, Version)>,
}

/// `main.tf`, whose `v` is "one" and then "two".
pub fn module(text: &str) -> Case {
    Case::default().file("main.tf", text).values(json!({"v": "one"}), json!({"v": "two"}))
}

/// A module with this declaration of `v`, and the [`WITNESS`].
pub fn witnessed(declaration: &str) -> Case {
    module(declaration).file("witness.tf", WITNESS)
}

impl Case {
    pub fn file(mut self, name: &str, text: &str) -> Self {
        self.files.insert(name.into(), text.into());
        self
    }

    pub fn at(self, path: &'static str) -> Self {
        Self { path, ..self }
    }

    pub fn is_unit(&self) -> bool {
        self.files.keys().any(|name| name.ends_with("terragrunt.hcl"))
    }

    pub fn then_file(mut self, name: &str, text: &str) -> Self {
        self.edited_files.insert(name.into(), text.into());
        self
    }

    pub fn values(self, values: Value, edited_values: Value) -> Self {
        Self { values, edited_values, ..self }
    }

    pub fn secret(self, names: &[&'static str]) -> Self {
        Self { secret: names.into(), ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn var_files(self, paths: &[&'static str]) -> Self {
        Self { var_files: paths.into(), ..self }
    }

    pub fn flags(self, flags: &[&'static str]) -> Self {
        Self { flags: flags.into(), ..self }
    }

    pub fn external(self) -> Self {
        Self { is_external: true, ..self }
    }

    pub fn terraform(mut self, major: u64, minor: u64) -> Self {
        self.since.push((Engine::Terraform, (major, minor)));
        self
    }

    pub fn tofu(mut self, major: u64, minor: u64) -> Self {
        self.since.push((Engine::OpenTofu, (major, minor)));
        self
    }

    /// Also the oldest engines, which take values in other ways.
    pub fn on_every_version(self) -> Self {
        self.terraform(1, 3).tofu(1, 6)
    }

    /// The `builds` that have the case's feature.
    pub fn builds(&self, builds: [Build; 2]) -> Vec<Build> {
        let has_feature = |build: &Build| {
            if self.since.is_empty() {
                !build.is_old
            } else {
                self.since.iter().any(|(engine, since)| *engine == build.engine && build.version() >= *since)
            }
        };
        builds.into_iter().filter(has_feature).collect()
    }

    pub fn for_build(&self, build: Build) -> Self {
        let mut case = self.clone();
        // Terraform 1.3 has no `terraform_data`, and starting a provider takes longer than all the rest.
        if build.is_old
            && let Some(witness) = case.files.get_mut("witness.tf")
        {
            *witness = witness.replace("terraform_data", "null_resource");
            *witness = witness.replace("triggers_replace = [var.v]", "triggers = { v = jsonencode(var.v) }");
        }
        case
    }

    /// The module as `spec.hcl` would have it, unless the names of its files matter.
    pub fn inline(&self) -> Option<String> {
        let is_plain =
            |name: &String| name.ends_with(".tf") && !name.contains('/') && !name.contains("override");
        let texts: Vec<_> = self.files.values().map(String::as_str).collect();
        self.files.keys().all(is_plain).then(|| texts.join("\n"))
    }

    pub fn is_encrypted(&self) -> bool {
        self.files.values().any(|text| text.contains("key_provider"))
    }

    pub fn edited(&self) -> Self {
        let files = self.files.clone().into_iter().chain(self.edited_files.clone()).collect();
        Self { files, values: self.edited_values.clone(), ..self.clone() }
    }
}
