//! This controller beside others, on one cluster, with one engine and with the providers in the image.
//!
//! `PEERS` names a directory. A peer counts as installed if that has a folder of its name, with:
//!
//! - `chart`, its Helm chart;
//! - `images.tar`, with `localhost/NAME:bench`, and the image of its runs on top of `TEST_IMAGE`. That is
//!   `localhost/tf-runner:bench`, or `localhost/kubevela-terraform:bench` with the working directory `/data`;
//! - `commit`, which is printed beside its figures.

mod kubevela;
mod tofu;

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use kube::Client;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, WatchEvent, WatchParams};
use serde_json::{Value, json};

use crate::scenarios::Read;
use crate::scenarios::cluster::{control, kubectl, run};
use crate::scenarios::moto::Moto;
use crate::support::*;

const ROUNDS: usize = 3;
const AT_ONCE: usize = 20;
const SMALL: &str = r#"
variable "name" {}
variable "v" {}
resource "random_id" "id" {
  byte_length = 8
  keepers     = { v = var.v }
}
output "v" { value = random_id.id.keepers.v }
"#;
/// The look-up of metadata is off in the module too, in case a controller drops the environment.
const AWS_ADDITIONS: &str = r#"
provider "aws" { skip_metadata_api_check = true }
variable "v" {}
resource "aws_ssm_parameter" "v" {
  name  = "/${var.name}/v"
  type  = "String"
  value = var.v
}
output "v" { value = nonsensitive(aws_ssm_parameter.v.value) }
"#;

/// Has the variables `name` and `v`, and the output `v`.
struct Module {
    name: &'static str,
    hcl: String,
    env: Value,
}

/// Each step returns once the object's status shows the result.
trait Controller {
    const CHECKS_DRIFT: bool = true;

    async fn create(&self, name: &str, module: &Module);
    async fn edit(&self, name: &str);
    async fn prepare_check(&self, _name: &str) {}
    async fn check(&self, name: &str);
}

/// Seconds, by the name of the row.
type Times = BTreeMap<String, f64>;

pub async fn measure() {
    let client = &Client::try_default().await.unwrap();
    create_namespace(client, NAMESPACE).await;
    let _names = tofu::resolve_pods().await;
    let moto = Moto::start().await;
    let modules = &[
        Module { name: "small", hcl: SMALL.into(), env: json!({}) },
        Module {
            name: "aws",
            hcl: [crate::aws::RESOURCES, AWS_ADDITIONS].concat(),
            env: crate::aws::account(&moto),
        },
    ];

    let ours = time("ours", &Ours(configurations(client)), modules).await;
    // kubevela/terraform-controller has the same CRDs.
    run(&format!("helm uninstall terraform-controller -n {HOME} --wait")).await;
    configurations(client).abandon_all().await;
    kubectl("delete -f crds").await;

    let mut peers = Vec::new();
    if let Some((directory, commit)) = installed("kubevela-terraform-controller").await {
        let peer = kubevela::install(client, &directory).await;
        peers.push((format!("kubevela/terraform-controller {commit}"), time("vela", &peer, modules).await));
        peer.uninstall().await;
    }
    if let Some((directory, commit)) = installed("tofu-controller").await {
        let mut peer = tofu::install(client, &directory, modules).await;
        peers.push((format!("tofu-controller {commit}"), time("tofu", &peer, modules).await));
        peer.keeps_pods = true;
        peers.push(("the same, keeping its pods".into(), time("kept", &peer, modules).await));
    }
    print(&ours, &peers);
}

/// Loads the peer's images. Returns its folder and its commit.
async fn installed(name: &str) -> Option<(PathBuf, String)> {
    let directory = PathBuf::from(setting("PEERS")).join(name);
    let Ok(commit) = std::fs::read_to_string(directory.join("commit")) else {
        println!("{name} is not installed in {}", setting("PEERS"));
        return None;
    };
    control(&format!("load {}/images.tar", directory.display())).await;
    Some((directory, commit.trim().into()))
}

async fn time<C: Controller>(prefix: &str, controller: &C, modules: &[Module]) -> Times {
    let mut samples = BTreeMap::<String, Vec<f64>>::new();
    for module in modules {
        for (round, count) in [1; ROUNDS].into_iter().chain([AT_ONCE]).enumerate() {
            // The peers use Terraform's `kubernetes` backend, which refuses a name that ends in a number.
            let names: Vec<_> =
                (0..count).map(|index| format!("{prefix}-{round}-{index}-{}", module.name)).collect();
            let mut keep = |step: &str, seconds| {
                samples.entry(format!("{}, {count} at once: {step}", module.name)).or_default().push(seconds)
            };
            keep(
                "create",
                until_idle(join_all(names.iter().map(|name| controller.create(name, module)))).await,
            );
            keep("edit", until_idle(join_all(names.iter().map(|name| controller.edit(name)))).await);
            if C::CHECKS_DRIFT {
                join_all(names.iter().map(|name| controller.prepare_check(name))).await;
                keep("check", until_idle(join_all(names.iter().map(|name| controller.check(name)))).await);
            }
        }
    }
    let times: Times = samples.into_iter().map(|(row, seconds)| (row, median(&seconds))).collect();
    eprintln!("{prefix}: {times:.1?}");
    times
}

/// Returns the seconds that `work` took, once the machine has finished what `work` has left it.
async fn until_idle(work: impl Future) -> f64 {
    let (seconds, _) = timed(work).await;
    let window = std::time::Duration::from_secs(1);
    for _ in 0..30 {
        if crate::processes::cpu_during(tokio::time::sleep(window)).await.0[4] < 0.4 {
            break;
        }
    }
    seconds
}

fn print(ours: &Times, peers: &[(String, Times)]) {
    let names: String = peers.iter().map(|(name, _)| format!(" {name} |")).collect();
    println!("\n| Seconds | This controller |{names} Against the fastest, target ≤ 0.5 |");
    println!("|---|---|{}---|", "---|".repeat(peers.len()));
    for (row, seconds) in ours {
        let theirs: Vec<_> = peers.iter().map(|(_, times)| times.get(row).copied()).collect();
        let cells: String =
            theirs.iter().map(|time| time.map_or(" |".into(), |time| format!(" {time:.1} |"))).collect();
        let ratio = theirs.into_iter().flatten().reduce(f64::min).map(|fastest| seconds / fastest);
        let verdict =
            ratio.map(|ratio| format!("{ratio:.2} ×: {}", if ratio <= 0.5 { "met" } else { "MISSED" }));
        println!("| {row} | {seconds:.1} |{cells} {} |", verdict.unwrap_or_default());
    }
}

/// The objects of one kind in the benchmark's namespace.
struct Objects(Api<DynamicObject>, ApiResource);

fn configurations(client: &Client) -> Objects {
    Objects::new(client, "terraform.core.oam.dev", "v1beta2", "Configuration")
}

impl Objects {
    fn new(client: &Client, group: &str, version: &str, kind: &str) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Self(Api::namespaced_with(client.clone(), NAMESPACE, &resource), resource)
    }

    async fn create(&self, name: &str, spec: Value, is_done: impl Fn(&Value) -> bool) {
        let object = DynamicObject::new(name, &self.1).data(json!({"spec": spec}));
        self.until(self.0.create(&Default::default(), &object).await.unwrap(), is_done).await;
    }

    async fn patch(&self, name: &str, patch: Value, is_done: impl Fn(&Value) -> bool) {
        self.until(self.0.patch(name, &Default::default(), &Patch::Merge(patch)).await.unwrap(), is_done)
            .await;
    }

    async fn until(&self, written: DynamicObject, is_done: impl Fn(&Value) -> bool) {
        let mut last = json!(written);
        let only = WatchParams::default().fields(&format!("metadata.name={}", last.name()));
        // A watch lasts about five minutes.
        for _ in 0..3 {
            let mut events =
                self.0.watch(&only, last["metadata"]["resourceVersion"].text()).await.unwrap().boxed_local();
            while let Some(event) = events.try_next().await.unwrap() {
                if let WatchEvent::Modified(now) = event {
                    last = json!(now);
                    if is_done(&last) {
                        return;
                    }
                }
            }
        }
        panic!("{} took too long: {}", last.name(), last["status"]);
    }

    /// With no controller left, lets the objects be deleted without a destroy.
    async fn abandon_all(&self) {
        for object in self.0.list(&Default::default()).await.unwrap() {
            let patch = Patch::Merge(json!({"metadata": {"finalizers": null}}));
            self.0.patch(&object.metadata.name.unwrap(), &Default::default(), &patch).await.unwrap();
        }
    }
}

struct Ours(Objects);

impl Controller for Ours {
    async fn create(&self, name: &str, module: &Module) {
        kubevela::create(&self.0, name, module, json!({"inlineCredentials": true})).await;
    }

    async fn edit(&self, name: &str) {
        kubevela::edit(&self.0, name).await;
    }

    /// Starts the interval, and lets one and a half of the shorter interval pass.
    async fn prepare_check(&self, name: &str) {
        self.0
            .patch(name, json!({"spec": {"checkInterval": "24h"}}), |now| {
                now.condition("Drifted").is_object()
            })
            .await;
        tokio::time::sleep(std::time::Duration::from_secs(15)).await;
    }

    /// A check that is overdue starts at once.
    async fn check(&self, name: &str) {
        let has_no_drift = |now: &Value| {
            now.condition("Drifted")["reason"] == "NoDrift"
                && now["status"]["runs"][0]["operation"] == "Check"
                && now["status"]["runs"][0]["result"] == "Succeeded"
        };
        self.0.patch(name, json!({"spec": {"checkInterval": "10s"}}), has_no_drift).await;
        self.0.patch(name, json!({"spec": {"checkInterval": null}}), |_| true).await;
    }
}
