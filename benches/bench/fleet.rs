//! How long `kubectl tf status -A` takes. No controller runs: each status is written as a controller would.

use futures::{StreamExt, stream};
use kube::Client;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::api::Configuration;
use crate::scale::{NAMESPACES, manifest, namespace};
use crate::store::objects;
use crate::support::*;

pub const COUNT: usize = 10_000;
const ROUNDS: usize = 5;

pub async fn fill(client: &Client) {
    for name in (0..NAMESPACES).map(namespace) {
        create_namespace(client, &name).await;
    }
    let create = async |index: usize| {
        objects::create(client, &manifest(index)).await.unwrap();
        let api = objects::api::<Configuration>(client, &namespace(index));
        let patch = Patch::Merge(status(index));
        api.patch_status(&format!("c-{index}"), &PatchParams::default(), &patch).await.unwrap();
    };
    stream::iter(0..COUNT).for_each_concurrent(8, create).await;
}

pub async fn measure() {
    fill(&Client::try_default().await.unwrap()).await;
    heading(&format!("kubectl tf status -A, with {COUNT} Configurations"));
    for (args, lines) in [(&[][..], COUNT + 1), (&["--failed"], COUNT / 100 + 1)] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let (seconds, output) =
                timed(Command::new(setting("PLUGIN")).args(["status", "-A"]).args(args).output()).await;
            assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap().lines().count(), lines);
            times.push(seconds);
        }
        row(&format!("median of {ROUNDS} {}", args.join(" ")), median(&times), "s", Some(3.0));
    }
}

/// One Configuration in a hundred has failed.
fn status(index: usize) -> Value {
    let is_ready = !index.is_multiple_of(100);
    let time = "2027-01-01T00:00:00Z";
    let reason = if is_ready { "Applied" } else { "ApplyFailed" };
    let message = "The module is applied and its outputs are current.";
    let condition = |type_, holds: bool| {
        let (status, message) = if holds { ("True", message) } else { ("False", "") };
        json!({"type": type_, "status": status, "reason": reason, "message": message, "observedGeneration": 1, "lastTransitionTime": time})
    };
    let run = |number| json!({"number": number, "operation": "Apply", "job": format!("c-{index}-apply-{number}-5e0c11d2"), "startedAt": time, "finishedAt": time, "result": "Succeeded"});
    json!({"status": {
        "observedGeneration": 1,
        "attention": (!is_ready).then_some("Failed"),
        "conditions": [condition("Ready", is_ready), condition("Reconciling", !is_ready), condition("Stalled", false)],
        "apply": {"state": "Available", "message": message, "outputs": {"id": {"value": "0123456789abcdef"}}},
        "plan": {"run": 3, "add": 1, "change": 0, "destroy": 0, "addresses": ["random_id.id"]},
        "backend": {"type": "kubernetes", "namespace": HOME, "secretName": format!("tfstate-default-team-c-{index}-abcdefghijklmnop")},
        "runs": [run(3), run(2), run(1)],
    }})
}
