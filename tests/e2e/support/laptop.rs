//! Real Terraform, outside the cluster, with its own `kubernetes` backend.

use tempfile::TempDir;

use super::cluster::{attempt, run, setting};
use super::{Read, Value};

pub struct Laptop(TempDir);

impl Laptop {
    pub async fn new(namespace: &str, suffix: &str, hcl: &str) -> Self {
        let laptop = Self(TempDir::new().unwrap());
        let backend = format!(
            "namespace = {namespace:?}\nsecret_suffix = {suffix:?}\nconfig_path = {:?}",
            setting("KUBECONFIG")
        );
        laptop.write("backend.tf", &format!("terraform {{\nbackend \"kubernetes\" {{\n{backend}\n}}\n}}\n"));
        // A state that OpenTofu wrote names the providers by its own registry.
        let mirror = laptop.0.path().join("mirror").display().to_string();
        run(&format!("cp -Rs {}/plugins {mirror}", setting("CLUSTER_TOOLS"))).await;
        run(&format!("cp -R {mirror}/registry.terraform.io {mirror}/registry.opentofu.org")).await;
        laptop.write(
            "rc",
            &format!("provider_installation {{\nfilesystem_mirror {{\npath = {mirror:?}\n}}\n}}\n"),
        );
        laptop.write("main.tf", hcl);
        laptop.run("init").await.unwrap();
        laptop
    }

    /// A laptop that works on the state of a Configuration.
    pub async fn on(configuration: &Value, hcl: &str) -> Self {
        let backend = &configuration["status"]["backend"];
        Self::new(
            backend["namespace"].text(),
            backend["secretName"].text().trim_start_matches("tfstate-default-"),
            hcl,
        )
        .await
    }

    pub fn write(&self, file: &str, text: &str) {
        std::fs::write(self.0.path().join(file), text).unwrap();
    }

    pub async fn run(&self, args: &str) -> Result<String, String> {
        let directory = self.0.path().display();
        let rc = format!("TF_CLI_CONFIG_FILE={directory}/rc");
        let chdir = format!("-chdir={directory}");
        let start = ["CHECKPOINT_DISABLE=1", &rc, "terraform", &chdir];
        attempt("env", &start.into_iter().chain(args.split(' ')).collect::<Vec<_>>(), "").await
    }

    pub async fn pull(&self) -> Value {
        serde_json::from_str(&self.run("state pull").await.unwrap()).unwrap()
    }
}
