//! kubevela/terraform-controller. Its docs have no advice on speed, so it has its chart's values but for the limits.

use std::path::Path;
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::api::Patch;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{Controller, Module, Objects, configurations};
use crate::scenarios::cluster::{run, try_run};
use crate::support::NAMESPACE;

pub struct KubeVela {
    objects: Objects,
    jobs: Api<Job>,
}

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
    // It passes `JobEnv` on only for a Configuration that has a Provider.
    run(&format!("kubectl create secret generic nothing -n {NAMESPACE} --from-literal credentials={{}}"))
        .await;
    let secret = json!({"namespace": NAMESPACE, "name": "nothing", "key": "credentials"});
    let provider = json!({
        "apiVersion": "terraform.core.oam.dev/v1beta1", "kind": "Provider", "metadata": {"name": "default", "namespace": "default"},
        "spec": {"provider": "custom", "credentials": {"source": "Secret", "secretRef": secret}},
    });
    try_run("kubectl create -f -", &provider.to_string()).await.unwrap();
    KubeVela { objects: configurations(client), jobs: Api::namespaced(client.clone(), NAMESPACE) }
}

impl KubeVela {
    pub async fn uninstall(self) {
        run("helm uninstall vela -n vela-system --wait").await;
    }

    /// The controller does not watch its Jobs, and may not look at one again for hours. So until `step` is done,
    /// this touches the Configuration as soon as its Job has succeeded or been deleted. It then touches it again
    /// every second, since the controller's cache may not have had the change yet.
    async fn keep_awake(&self, name: &str, step: impl Future<Output = ()>) {
        let only = watcher::Config::default().fields(&format!("metadata.name={name}-apply"));
        let mut events = watcher(self.jobs.clone(), only).boxed_local();
        let wake = async {
            let mut is_due = false;
            loop {
                if let Ok(event) = timeout(Duration::from_secs(1), events.next()).await {
                    is_due = match event.unwrap().unwrap() {
                        Event::InitApply(job) | Event::Apply(job) => has_succeeded(&job),
                        Event::Delete(_) => true,
                        Event::Init | Event::InitDone => continue,
                    };
                }
                if is_due {
                    let touch = json!({"metadata": {"annotations": {"touched-at": Timestamp::now()}}});
                    self.objects.0.patch(name, &Default::default(), &Patch::Merge(touch)).await.unwrap();
                }
            }
        };
        tokio::select! { () = step => {}, () = wake => {} }
    }
}

fn has_succeeded(job: &Job) -> bool {
    job.status.as_ref().is_some_and(|status| status.succeeded == Some(1))
}

impl Controller for KubeVela {
    const CHECKS_DRIFT: bool = false;

    async fn create(&self, name: &str, module: &Module) {
        // Without a region, it would first write one into the spec.
        self.keep_awake(name, create(&self.objects, name, module, json!({"customRegion": "eu-west-1"})))
            .await;
    }

    async fn edit(&self, name: &str) {
        self.keep_awake(name, edit(&self.objects, name)).await;
    }

    async fn check(&self, _: &str) {
        unreachable!("it has no drift checks")
    }
}

/// Both controllers take the same manifest, apart from what is in `spec` already.
pub async fn create(objects: &Objects, name: &str, module: &Module, mut spec: Value) {
    json_patch::merge(
        &mut spec,
        &json!({"hcl": module.hcl, "variable": {"name": name, "v": "one"}, "JobEnv": module.env}),
    );
    objects.create(name, spec, |now| shows(now, "one")).await;
}

pub async fn edit(objects: &Objects, name: &str) {
    objects.patch(name, json!({"spec": {"variable": {"v": "two"}}}), |now| shows(now, "two")).await;
}

fn shows(configuration: &Value, value: &str) -> bool {
    let apply = &configuration["status"]["apply"];
    apply["state"] == "Available" && apply["outputs"]["v"]["value"] == value
}
