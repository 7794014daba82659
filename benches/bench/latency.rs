//! From a change to Ready, on a real node, against Jobs written by hand.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::Client;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::api::Configuration;
use crate::api::names::RUN_LABEL;
use crate::store::objects;
use crate::support::*;

const NAMESPACE: &str = "bench";
const ROUNDS: usize = 15;
const CONCURRENCY: usize = 20;
/// Longer than a pod takes to be seen to end, so that no measurement pays for the one before.
const SETTLING: Duration = Duration::from_millis(2500);
const MODULE: &str = r#"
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
}

pub async fn measure() {
    let bench = Bench::start().await;
    let memory = bench.runner_memory().await;
    let rounds = bench.rounds().await;
    let pods =
        count(&objects::api::<Pod>(&bench.client, NAMESPACE), ListParams::default().labels(RUN_LABEL)).await;
    let (a, b, one) = (median(&rounds.a), median(&rounds.b), median(&rounds.create));

    heading("Latency");
    row("A: one container", a, "s", None);
    row("B: two init containers", b, "s", None);
    for (what, seconds) in [("create", one), ("edit", median(&rounds.edit))] {
        row(&format!("{what} to Ready"), seconds, "s", None);
        row(&format!("{what} to Ready, against A"), seconds / a, "×", Some(0.75));
        row(&format!("{what} to Ready, against B"), seconds / b, "×", Some(0.45));
    }
    row("the controller's share of an edit", median(&rounds.share) * 1000.0, "ms", Some(150.0));
    // A round has a create, an edit and a chain. One more run measures memory.
    row("pods per change", pods as f64 / ((2 + 5) * ROUNDS + 1) as f64, "", Some(1.0));
    row("the controller's writes per edit, at most", quantile(&rounds.writes, 1.0), "", Some(14.0));
    row("the runner's own memory", memory, "MiB", Some(20.0));
    row("a chain of 5, against one", median(&rounds.chain) / one, "×", Some(5.5));
}

/// Fifty at once.
pub async fn burst() {
    let bench = Bench::start().await;
    settled(bench.create_ready("first")).await;
    let (mut by_hand, mut ours, mut requests) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..3 {
        let names = || stream::iter(0..50).map(|index| format!("many-{round}-{index}"));
        by_hand
            .push(settled(names().for_each_concurrent(CONCURRENCY, |it| bench.baseline(it, false))).await.0);
        let all = names().for_each_concurrent(None, async |it| drop(bench.create_ready(&it).await));
        let (seconds, (), made) = settled(all).await;
        ours.push(seconds);
        requests.push(made.iter().filter(|it| it.is_work()).count() as f64 / 50.0);
    }
    heading("Fifty at once");
    row("50 of A, 20 at a time", median(&by_hand), "s", None);
    row("50 Configurations", median(&ours), "s", None);
    row("50 Configurations, against A", median(&ours) / median(&by_hand), "×", Some(1.15));
    row("the controller's requests for each", median(&requests), "", None);
}

/// Returns the time that `work` took, its result, and the requests until all was quiet again.
async fn settled<T>(work: impl Future<Output = T>) -> (f64, T, Vec<Request>) {
    let mut audit = Audit::from_now();
    let (seconds, result) = timed(work).await;
    (seconds, result, audit.until_quiet(SETTLING).await)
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
            let (seconds, it, _) = settled(self.create_ready(&format!("c-{round}"))).await;
            rounds.create.push(seconds);
            rounds.chain.push(settled(self.chain(round)).await.0);
            rounds.b.push(settled(self.baseline(format!("b-{round}"), true)).await.0);

            let change = async {
                let edited = edit(&self.client, &it, json!({"variable": {"v": "1"}})).await;
                (Timestamp::now(), until_ready(&self.client, &edited).await, Timestamp::now())
            };
            let (seconds, (edited_at, ready, ready_at), requests) = settled(change).await;
            assert_ne!(outputs(&ready), outputs(&it));
            let last = |is_it: fn(&Request) -> bool| {
                requests.iter().rfind(|it| it.is_write() && is_it(it)).unwrap().stage_timestamp
            };
            let launched_at = last(|it| it.about("resource") == "jobs");
            let reported_at = last(|it| it.about("name").starts_with("tf-record-"));
            rounds.edit.push(seconds);
            rounds.share.push(
                (launched_at.duration_since(edited_at) + ready_at.duration_since(reported_at)).as_secs_f64(),
            );
            rounds.writes.push(
                requests
                    .iter()
                    .filter(|it| it.is_work() && it.is_write() && it.about("resource") != "events")
                    .count() as f64,
            );
        }
        rounds
    }

    async fn create(&self, name: &str, sources: Value) -> Configuration {
        let spec = json!({"hcl": MODULE, "inlineCredentials": true, "variablesFrom": sources, "writeConnectionSecretToRef": {"namespace": NAMESPACE, "name": name}});
        objects::create(
            &self.client,
            &from(json!({"metadata": {"namespace": NAMESPACE, "name": name}, "spec": spec})),
        )
        .await
        .unwrap()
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

    /// Its state stays in the pod, which spares it the time that storing takes.
    async fn baseline(&self, name: String, has_init_containers: bool) {
        let steps =
            ["printenv MODULE >main.tf", "terraform init", "terraform apply -auto-approve -lock=false"];
        let container = |name: &str, script: &str| {
            json!({
                "name": name, "image": setting("TEST_IMAGE"), "command": ["sh", "-c", script], "workingDir": "/tmp",
                "env": [{"name": "MODULE", "value": MODULE}, {"name": "CHECKPOINT_DISABLE", "value": "1"}],
                "volumeMounts": [{"name": "work", "mountPath": "/tmp"}],
                "resources": {"requests": {"cpu": "1m", "memory": "16Mi"}, "limits": {"memory": "1Gi"}},
            })
        };
        let (first, main) = match has_init_containers {
            true => (
                vec![container("prepare", steps[0]), container("init", steps[1])],
                container("apply", steps[2]),
            ),
            false => (Vec::new(), container("apply", &steps.join(" && "))),
        };
        let pod = json!({"initContainers": first, "containers": [main], "restartPolicy": "Never", "volumes": [{"name": "work", "emptyDir": {}}]});
        let job = from::<Job>(
            json!({"metadata": {"namespace": NAMESPACE, "name": name}, "spec": {"backoffLimit": 0, "template": {"spec": pod}}}),
        );
        let job = objects::create(&self.client, &job).await.unwrap();
        until(&self.client, &job, |now| now.status.as_ref().is_some_and(|it| it.completion_time.is_some()))
            .await;
    }

    /// In a run of its own, since looking takes time. That run also warms the caches up.
    async fn runner_memory(&self) -> f64 {
        let mut peak = None::<f64>;
        let look = async {
            loop {
                let pids = std::fs::read_dir("/proc")
                    .unwrap()
                    .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
                let is_runner = |pid: &u32| {
                    std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
                        .is_ok_and(|it| it.contains("\0--configuration\0bench/"))
                };
                peak = pids.filter(is_runner).filter_map(peak_memory).chain(peak).reduce(f64::max);
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::select! { _ = settled(self.create_ready("first")) => {}, () = look => {} }
        peak.unwrap()
    }
}

fn outputs(it: &Configuration) -> Value {
    json!(it.status)["apply"]["outputs"].clone()
}
