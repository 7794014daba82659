//! kubevela/terraform-controller. Its docs have no advice on speed, so it has its chart's values but for the limits.

use std::path::Path;

use kube::Client;
use serde_json::{Value, json};

use super::{Controller, Module, Objects, configurations};
use crate::scenarios::cluster::{run, try_run};

pub struct KubeVela(Objects);

pub async fn install(client: &Client, directory: &Path) -> KubeVela {
    let image = "localhost/kubevela-terraform:bench";
    let values = json!({
        "image": {"repository": "localhost/kubevela-terraform-controller", "tag": "bench", "pullPolicy": "Never"},
        "terraformImage": image, "busyboxImage": image,
        "resources": {"limits": {"cpu": "", "memory": ""}, "requests": {"cpu": "", "memory": ""}},
    });
    let install = format!(
        "helm install vela {}/chart -n vela-system --create-namespace --wait -f -",
        directory.display()
    );
    try_run(&install, &values.to_string()).await.unwrap();
    KubeVela(configurations(client))
}

impl KubeVela {
    pub async fn uninstall(self) {
        run("helm uninstall vela -n vela-system --wait").await;
    }
}

impl Controller for KubeVela {
    const CHECKS_DRIFT: bool = false;

    async fn create(&self, name: &str, module: &Module) {
        create(&self.0, name, module).await;
    }

    async fn edit(&self, name: &str) {
        edit(&self.0, name).await;
    }

    async fn check(&self, _: &str) {
        unreachable!("it has no drift checks")
    }
}

/// Both controllers take the same manifest.
pub async fn create(objects: &Objects, name: &str, module: &Module) {
    let spec = json!({"hcl": module.hcl, "inlineCredentials": true, "variable": {"name": name, "v": "one"}, "JobEnv": module.env});
    objects.create(name, spec, |now| shows(now, "one")).await;
}

pub async fn edit(objects: &Objects, name: &str) {
    objects.patch(name, json!({"spec": {"variable": {"v": "two"}}}), |now| shows(now, "two")).await;
}

fn shows(configuration: &Value, value: &str) -> bool {
    let apply = &configuration["status"]["apply"];
    apply["state"] == "Available" && apply["outputs"]["v"]["value"] == value
}
