//! flux-iac/tofu-controller. Its docs have no advice on speed, so it has its chart's values but for the limits, and
//! does not upgrade providers. Each module's artifact is ready beforehand, so Flux's own time is not counted.

use std::path::Path;

use kube::Client;
use serde_json::{Value, json};

use super::{Controller, Module, Objects};
use crate::scenarios::api::{self, Kind};
use crate::scenarios::cluster::{run, try_run};
use crate::scenarios::registries::{Files, pack, sha256};
use crate::scenarios::{Read, names, servers};
use crate::support::*;

pub struct Tofu {
    objects: Objects,
    /// A runner's pod stays between runs, so that only the first waits for one.
    pub keeps_pods: bool,
}

pub async fn install(client: &Client, directory: &Path, modules: &[Module]) -> Tofu {
    let flux = run("flux install --export --components source-controller").await;
    let crds: Vec<_> =
        flux.split("\n---\n").filter(|text| text.contains("\nkind: CustomResourceDefinition\n")).collect();
    try_run("kubectl apply --server-side -f -", &crds.join("\n---\n")).await.unwrap();
    let values = json!({
        "image": {"repository": "localhost/tofu-controller", "tag": "bench"},
        "runner": {"image": {"repository": "localhost/tf-runner", "tag": "bench"}, "serviceAccount": {"allowedNamespaces": [NAMESPACE]}},
        "resources": null, "awsPackage": {"install": false}, "eventsAddress": "",
    });
    let install = format!(
        "helm install tofu {}/chart -n flux-system --create-namespace --wait -f -",
        directory.display()
    );
    try_run(&install, &values.to_string()).await.unwrap();
    for module in modules {
        publish(client, module).await;
    }
    Tofu {
        objects: Objects::new(client, "infra.contrib.fluxcd.io", "v1alpha2", "Terraform"),
        keeps_pods: false,
    }
}

/// The controller reaches a runner by a name such as `10-244-0-2.default.pod.cluster.local`.
pub async fn resolve_pods() -> impl Sized {
    let name = r"^(?P<a>\d+)-(?P<b>\d+)-(?P<c>\d+)-(?P<d>\d+)\.[\w-]+\.pod\.cluster\.local\.$";
    let answer = "{{.Name}} 30 IN A {{.Group.a}}.{{.Group.b}}.{{.Group.c}}.{{.Group.d}}";
    names::start("", &format!("template IN A {{\nmatch {name}\nanswer \"{answer}\"\nfallthrough\n}}")).await
}

/// Does the work of Flux's source controller.
async fn publish(client: &Client, module: &Module) {
    let packed = pack(&[("main.tf", &module.hcl)], "flux build artifact --path . --output ../out").await;
    let files = Files::default();
    let artifact = json!({
        "url": servers::serve(files.router()).await + "/module.tar.gz", "path": "module.tar.gz", "revision": format!("main@sha1:{}", "1".repeat(40)),
        "digest": format!("sha256:{}", sha256(&packed)), "lastUpdateTime": jiff::Timestamp::now(),
    });
    files.put("/module.tar.gz", packed);
    let sources =
        api::Objects::new(client, Kind("apis/source.toolkit.fluxcd.io/v1", "gitrepositories"), NAMESPACE);
    let spec = json!({"url": "https://forge.test/module", "interval": "1h"});
    sources.create(json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": module.name}, "spec": spec})).await;
    sources.patch(&format!("{}/status", module.name), json!({"status": {"artifact": artifact}})).await;
}

impl Controller for Tofu {
    async fn create(&self, name: &str, module: &Module) {
        let env: Vec<_> = module
            .env
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
        let spec = json!({
            "interval": "1h", "approvePlan": "auto", "sourceRef": {"kind": "GitRepository", "name": module.name},
            "vars": variables(name, "one"), "upgradeOnInit": false, "alwaysCleanupRunnerPod": !self.keeps_pods,
            "runnerPodTemplate": {"spec": {"env": env}},
        });
        self.objects.create(name, spec, is_applied).await;
    }

    async fn edit(&self, name: &str) {
        self.objects.patch(name, json!({"spec": {"vars": variables(name, "two")}}), is_applied).await;
    }

    async fn check(&self, name: &str) {
        let request = json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "now"}}});
        self.objects.patch(name, request, |now| now.reason() == "NoDrift").await;
    }
}

fn variables(name: &str, value: &str) -> Value {
    json!([{"name": "name", "value": name}, {"name": "v", "value": value}])
}

fn is_applied(terraform: &Value) -> bool {
    let ready = terraform.condition("Ready");
    ready["status"] == "True"
        && terraform["status"]["observedGeneration"] == terraform["metadata"]["generation"]
}
