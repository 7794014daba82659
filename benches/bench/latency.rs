//! From a change to Ready, on a real node, against Jobs written by hand.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::api::Configuration;
use crate::api::names::RUN_LABEL;
use crate::bare;
use crate::processes::{PARTS, cpu_during, peak_memory, runners};
use crate::store::objects;
use crate::support::*;

const ROUNDS: usize = 15;
const CONCURRENCY: usize = 20;
pub const MODULE: &str = r#"
variable "v" { default = "0" }
resource "random_id" "id" {
  byte_length = 8
  keepers     = { v = var.v }
}
output "id" { value = random_id.id.hex }
"#;

struct Bench {
    client: Client,
}

#[derive(Default)]
struct Rounds {
    a: Vec<f64>,
    b: Vec<f64>,
    create: Vec<f64>,
    edit: Vec<f64>,
    chain: Vec<f64>,
    share: Vec<f64>,
    writes: Vec<f64>,
    requests: Vec<f64>,
}

pub async fn measure() {
    let bench = Bench::start().await;
    let memory = bench.runner_memory().await;
    let rounds = bench.rounds().await;
    let pods =
        count(&objects::api::<Pod>(&bench.client, NAMESPACE), ListParams::default().labels(RUN_LABEL)).await;
    let a = median(&rounds.a);
    let b = median(&rounds.b);
    let one = median(&rounds.create);

    heading("Latency");
    row("A: one container", a, "s", None);
    row("B: two init containers", b, "s", None);
    for (what, seconds, target) in [("create", one, 0.51), ("edit", median(&rounds.edit), 0.75)] {
        row(&format!("{what} to Ready"), seconds, "s", None);
        row(&format!("{what} to Ready, against A"), seconds / a, "×", Some(target));
        row(&format!("{what} to Ready, against B"), seconds / b, "×", Some(0.45));
    }
    row("the controller's share of an edit", median(&rounds.share) * 1000.0, "ms", Some(150.0));
    // A round has a create, an edit and a chain. One more run measures memory.
    row("pods per change", pods as f64 / ((2 + 5) * ROUNDS + 1) as f64, "", Some(1.0));
    row(
        "the controller's writes from an edit to Ready, at most",
        quantile(&rounds.writes, 1.0),
        "",
        Some(14.0),
    );
    row("requests for one create, controller and runner", median(&rounds.requests), "", Some(35.0));
    row("the runner's own memory", memory, "MiB", Some(20.0));
    row("a chain of 5, against one", median(&rounds.chain) / one, "×", Some(5.5));
}

/// Creates fifty Configurations at once.
pub async fn burst() {
    let bench = Bench::start().await;
    settled(bench.create_ready("first")).await;
    let mut by_hand = Vec::new();
    let mut ours = Vec::new();
    let mut requests = Vec::new();
    let mut cpu_by_hand = Vec::new();
    let mut our_cpu = Vec::new();
    for round in 0..3 {
        let names = || stream::iter(0..50).map(|index| format!("many-{round}-{index}"));
        let all = names().for_each_concurrent(CONCURRENCY, |name| bench.baseline(name, false));
        let (cpu, (seconds, ..)) = cpu_during(settled(all)).await;
        by_hand.push(seconds);
        cpu_by_hand.push(cpu);
        let all = names().for_each_concurrent(None, async |name| drop(bench.create_ready(&name).await));
        let (cpu, (seconds, (), made)) = cpu_during(settled(all)).await;
        ours.push(seconds);
        our_cpu.push(cpu);
        requests.push(work_of_runs(&made) / 50.0);
    }
    heading("Fifty at once");
    row("50 of A, 20 at a time", median(&by_hand), "s", None);
    row("50 Configurations", median(&ours), "s", None);
    row("50 Configurations, against A", median(&ours) / median(&by_hand), "×", Some(1.25));
    row("requests for each, controller and runner", median(&requests), "", None);

    heading("CPU, until all is quiet");
    for (what, rounds) in [("50 of A", cpu_by_hand), ("50 Configurations", our_cpu)] {
        for (index, part) in PARTS.iter().enumerate() {
            let seconds = Vec::from_iter(rounds.iter().map(|cpu| cpu[index]));
            row(&format!("{what}: {part}"), median(&seconds), "s", None);
        }
    }
}

impl Bench {
    async fn start() -> Self {
        let client = Client::try_default().await.unwrap();
        create_namespace(&client, NAMESPACE).await;
        Self { client }
    }

    async fn rounds(&self) -> Rounds {
        let mut rounds = Rounds::default();
        for round in 0..ROUNDS {
            rounds.a.push(settled(self.baseline(format!("a-{round}"), false)).await.0);
            let (seconds, configuration, requests) = settled(self.create_ready(&format!("c-{round}"))).await;
            rounds.requests.push(work_of_runs(&requests));
            rounds.create.push(seconds);
            rounds.chain.push(settled(self.chain(round)).await.0);
            rounds.b.push(settled(self.baseline(format!("b-{round}"), true)).await.0);

            let change = async {
                let edited = edit(&self.client, &configuration, json!({"variable": {"v": "1"}})).await;
                (Timestamp::now(), until_ready(&self.client, &edited).await, Timestamp::now())
            };
            let (seconds, (edited_at, ready, ready_at), requests) = settled(change).await;
            assert_ne!(outputs(&ready), outputs(&configuration));
            let last = |is_wanted: fn(&Request) -> bool| {
                requests
                    .iter()
                    .rfind(|request| request.is_write() && request.verb != "delete" && is_wanted(request))
                    .unwrap()
                    .stage_timestamp
            };
            let launched_at = last(|request| request.about("resource") == "jobs");
            let reported_at = last(|request| request.about("name").starts_with("tf-record-"));
            rounds.edit.push(seconds);
            rounds.share.push(
                (launched_at.duration_since(edited_at) + ready_at.duration_since(reported_at)).as_secs_f64(),
            );
            rounds.writes.push(
                requests
                    .iter()
                    .filter(|request| {
                        request.is_work() && request.is_write() && request.about("resource") != "events"
                    })
                    .filter(|request| request.stage_timestamp <= ready_at)
                    .count() as f64,
            );
        }
        rounds
    }

    async fn create(&self, name: &str, sources: Value) -> Configuration {
        let secret = json!({"namespace": NAMESPACE, "name": name});
        create(
            &self.client,
            name,
            json!({"hcl": MODULE, "variablesFrom": sources, "writeConnectionSecretToRef": secret}),
        )
        .await
    }

    async fn create_ready(&self, name: &str) -> Configuration {
        until_ready(&self.client, &self.create(name, json!([])).await).await
    }

    async fn chain(&self, round: usize) {
        let mut last = self.create(&format!("chain-{round}-0"), json!([])).await;
        for link in 1..5 {
            let source = json!({"name": "v", "outputRef": {"name": last.metadata.name, "output": "id"}});
            last = self.create(&format!("chain-{round}-{link}"), json!([source])).await;
        }
        until_ready(&self.client, &last).await;
    }

    async fn baseline(&self, name: String, has_init_containers: bool) {
        let steps = [bare::WRITE_MODULE, bare::INIT, bare::APPLY];
        let scripts: &[&str] = if has_init_containers { &steps } else { &[&steps.join(" && ")] };
        bare::run(&self.client, &name, scripts, &json!({"MODULE": MODULE}), None).await;
    }

    /// Measured in a separate run, since sampling takes time. That run also warms the caches up.
    async fn runner_memory(&self) -> f64 {
        let mut peak = None::<f64>;
        let look = async {
            loop {
                peak = runners().filter_map(peak_memory).chain(peak).reduce(f64::max);
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! { _ = settled(self.create_ready("first")) => {}, () = look => {} }
        peak.unwrap()
    }
}

/// How many of the requests come from the controller or a runner.
fn work_of_runs(requests: &[Request]) -> f64 {
    requests.iter().filter(|request| request.is_work() || request.is_by_a_runner()).count() as f64
}

fn outputs(configuration: &Configuration) -> Value {
    json!(configuration.status)["apply"]["outputs"].clone()
}
