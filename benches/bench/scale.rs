//! Many Configurations on a real API server and etcd, with simulated runs.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, Secret};
use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::ListParams;
use kube::{Api, Client};
use serde_json::json;

use crate::api::Configuration;
use crate::controller::Controller;
use crate::processes::peak_memory;
use crate::stand_in::StandIn;
use crate::store::objects::{self, Object};
use crate::support::*;

pub const NAMESPACES: usize = 100;
const UNRELATED_SECRETS: usize = 10_000;
/// A single cluster grows, and is measured at each of these sizes.
const SIZES: [usize; 4] = [100, 1000, 10_000, 30_000];
/// The size that most targets are set for.
const USUAL: usize = 10_000;
const EDITS: usize = 200;
/// The number of runs that may be active at once.
const IN_FLIGHT: usize = 20;
const KEYS: &str = "etcd_debugging_mvcc_keys_total";
const BYTES: &str = "etcd_mvcc_db_total_size_in_use_in_bytes";
const QUIET: Duration = Duration::from_secs(3);

struct Fleet {
    client: Client,
    stand_in: StandIn,
    controller: Controller,
    size: usize,
    /// Counts up, so that each edit is a change.
    edits: usize,
    /// How many bytes etcd held before there was a Configuration.
    bytes_when_empty: f64,
    peak_memory: f64,
    /// The median time of a runner's request in the smallest fleet.
    first_request: Option<f64>,
}

pub async fn measure(count: usize) {
    let client = Client::try_default().await.unwrap();
    prepare(&client).await;
    let stand_in = StandIn::new(&client);
    let controller = Controller::start("first").await;
    let mut fleet = Fleet {
        client,
        stand_in: stand_in.clone(),
        controller,
        size: 0,
        edits: 0,
        bytes_when_empty: etcd_metric(BYTES),
        peak_memory: 0.0,
        first_request: None,
    };
    let all = async {
        for size in SIZES.into_iter().filter(|size| *size < count).chain([count]) {
            fleet.measure_at(size, size == count.min(USUAL)).await;
        }
    };
    tokio::select! { () = stand_in.serve() => panic!("the stand-in has ended"), () = all => {} }
}

pub fn namespace(index: usize) -> String {
    format!("team-{}", index % NAMESPACES)
}

async fn prepare(client: &Client) {
    for name in (0..NAMESPACES).map(namespace).chain([HOME.into()]) {
        create_namespace(client, &name).await;
    }
    let unrelated = async |index| {
        let secret = json!({"metadata": {"namespace": namespace(index), "name": format!("other-{index}")}, "stringData": {"a": "x".repeat(10_000)}});
        objects::create(client, &from::<Secret>(secret)).await.unwrap();
    };
    stream::iter(0..UNRELATED_SECRETS).for_each_concurrent(8, unrelated).await;
}

impl Fleet {
    /// The idle and upgrade measurements take minutes, so they are made at only one size, with `in_full`.
    async fn measure_at(&mut self, size: usize, in_full: bool) {
        heading(&format!("{size} Configurations"));
        let added = size - self.size;
        let objects = self.objects().await;
        self.grow_to(size).await;
        self.footprint((self.objects().await - objects) / added as f64).await;
        self.restart().await;
        if in_full {
            self.rest().await;
        }
        self.single_edits().await;
        if in_full {
            self.edits_during_an_upgrade().await;
        }
        let peak = self.peak_memory.max(peak_memory(self.controller.pid).unwrap());
        row("the controller's peak memory, restarts included", peak, "MiB", Some(80.0));
    }

    fn target(&self, at_most: f64) -> Option<f64> {
        (self.size <= USUAL).then_some(at_most)
    }

    async fn grow_to(&mut self, size: usize) {
        let client = &self.client;
        let added = (size - self.size) as f64;
        let idle = self.controller.cpu_time();
        let create = async |index: usize| {
            until_ready(client, &objects::create(client, &manifest(index)).await.unwrap()).await;
        };
        let mut most_bindings = 0.0;
        let count_bindings = async {
            loop {
                tokio::time::sleep(Duration::from_secs(1)).await;
                most_bindings = total(&objects::api::<RoleBinding>(client, HOME)).await.max(most_bindings);
            }
        };
        let fill = timed(stream::iter(self.size..size).for_each_concurrent(IN_FLIGHT, create));
        let (seconds, ()) = tokio::select! { filled = fill => filled, never = count_bindings => never };
        Audit::from_now().until_quiet(QUIET).await;
        self.size = size;
        row("creating one more, 20 at a time", seconds * 1000.0 / added, "ms", None);
        row(
            "the controller's CPU for each",
            (self.controller.cpu_time() - idle) * 1000.0 / added,
            "ms",
            None,
        );
        row("RoleBindings in the controller's namespace, at most", most_bindings, "", None);
    }

    async fn events(&self) -> f64 {
        total(&Api::<Event>::all(self.client.clone())).await
    }

    /// The number of objects in etcd, excluding Events.
    async fn objects(&self) -> f64 {
        etcd_metric(KEYS) - self.events().await
    }

    async fn footprint(&self, objects_of_a_new_one: f64) {
        let size = self.size as f64;
        let bindings = total(&objects::api::<RoleBinding>(&self.client, HOME)).await;
        let objects = (objects_of_a_new_one * 10.0).round() / 10.0;
        let bytes = etcd_metric(BYTES) - self.bytes_when_empty;
        row("RoleBindings there at rest", bindings, "", Some(0.0));
        row("objects in etcd for each new one, Events aside", objects, "", Some(7.0));
        row("Events for each", self.events().await / size, "", None);
        row("bytes in etcd for each, old versions included", bytes / size / 1024.0, "KiB", None);
    }

    /// Returns the seconds until the new controller is serving.
    async fn replace_controller(&mut self, image: &str) -> f64 {
        self.peak_memory = self.peak_memory.max(peak_memory(self.controller.pid).unwrap());
        self.controller.stop().await;
        let seconds;
        (seconds, self.controller) = timed(Controller::start(image)).await;
        seconds
    }

    async fn restart(&mut self) {
        let mut audit = Audit::from_now();
        let seconds = self.replace_controller(&self.controller.image.clone()).await;
        let requests: Vec<_> = audit.until_quiet(QUIET).await.into_iter().filter(Request::is_work).collect();
        let is_a_read = |request: &&Request| {
            request.verb == "get" && request.about("resource") != "customresourcedefinitions"
        };
        row("restart: until serving", seconds, "s", self.target(15.0));
        row(
            "restart: writes and Jobs",
            requests.iter().filter(|request| request.is_write()).count() as f64,
            "",
            Some(0.0),
        );
        row(
            "restart: reads of single objects",
            requests.iter().filter(is_a_read).count() as f64,
            "",
            Some(0.0),
        );
    }

    /// Measures the idle controller for longer than a watch lasts.
    async fn rest(&self) {
        let rest = Duration::from_secs(300);
        let mut audit = Audit::from_now();
        let before = self.controller.cpu_time();
        tokio::time::sleep(rest).await;
        let requests = audit.requests().iter().filter(|request| request.is_work()).count();
        let share = (self.controller.cpu_time() - before) / rest.as_secs_f64();
        row("at rest for 5 minutes: requests", requests as f64, "", Some(0.0));
        row("at rest: share of a core", share * 100.0, "%", Some(1.0));
    }

    /// Edits one Configuration; successive edits are spread over the fleet. Returns the milliseconds until the
    /// Job is created, and all requests until the Configuration is Ready.
    async fn edit_one(&mut self, audit: &mut Audit) -> (f64, Vec<Request>) {
        self.edits += 1;
        let configuration = manifest(self.edits * 7919 % self.size);
        let edited = edit(&self.client, &configuration, json!({"variable": {"v": self.edits}})).await;
        let edited_at = Timestamp::now();
        until_ready(&self.client, &edited).await;
        let requests = audit.requests();
        let launch = requests
            .iter()
            .find(|request| request.verb == "create" && request.about("resource") == "jobs")
            .unwrap();
        (launch.stage_timestamp.duration_since(edited_at).as_secs_f64() * 1000.0, requests)
    }

    async fn single_edits(&mut self) {
        let mut audit = Audit::from_now();
        let mut delays = Vec::new();
        self.stand_in.request_times();
        for _ in 0..EDITS {
            delays.push(self.edit_one(&mut audit).await.0);
            audit.until_quiet(Duration::from_millis(100)).await;
        }
        audit.until_quiet(QUIET).await;
        row("one edit to its Job, median", median(&delays), "ms", None);
        row("one edit to its Job, p99", quantile(&delays, 0.99), "ms", self.target(250.0));
        let request = median(&self.stand_in.request_times());
        row("a runner's request, median", request * 1000.0, "ms", None);
        let first = *self.first_request.get_or_insert(request);
        row("a runner's request, against the smallest fleet", request / first, "×", self.target(1.5));
    }

    /// Makes one edit after another until the controller has revisited nearly all Configurations.
    async fn edits_during_an_upgrade(&mut self) {
        let mut audit = Audit::from_now();
        let mut delays = Vec::new();
        let mut revisited = HashSet::new();
        self.replace_controller("next").await;
        let began = Instant::now();
        let mut count = 0;
        while revisited.len() < self.size * 99 / 100 {
            let (delay, requests) = self.edit_one(&mut audit).await;
            delays.push(delay);
            assert!(delays.len() < self.size / 2, "the upgrade revisits little but what is edited");
            count += requests.iter().filter(|request| request.is_work()).count();
            let reads = requests.iter().filter(|request| request.about("resource") == "configurations");
            revisited.extend(reads.map(|request| request.about("name").to_owned()));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        row("upgrade: until all are revisited", began.elapsed().as_secs_f64(), "s", None);
        row("upgrade: requests for each, the edits' included", count as f64 / self.size as f64, "", None);
        row(
            &format!("upgrade: one edit to its Job, p99 of {}", delays.len()),
            quantile(&delays, 0.99),
            "ms",
            Some(500.0),
        );
        audit.until_quiet(QUIET).await;
    }
}

/// Counts the objects without reading them all.
async fn total<K: Object>(api: &Api<K>) -> f64 {
    let page = api.list_metadata(&ListParams::default().limit(1)).await.unwrap();
    page.items.len() as f64 + page.metadata.remaining_item_count.unwrap_or(0) as f64
}

/// A Configuration with 2 KB of HCL and a connection Secret.
pub fn manifest(index: usize) -> Configuration {
    let noise = (0..24).map(|line| crate::model::key::Key(line.to_string()).digest(&index));
    let locals: String =
        noise.enumerate().map(|(line, text)| format!("  value_{line:02} = \"{text}\"\n")).collect();
    let hcl = format!(
        "variable \"v\" {{ default = 0 }}\nresource \"random_id\" \"id\" {{ byte_length = 8 }}\nlocals {{\n{locals}}}\n"
    );
    let reference = json!({"namespace": namespace(index), "name": format!("c-{index}")});
    from(
        json!({"metadata": reference, "spec": {"hcl": hcl, "inlineCredentials": true, "writeConnectionSecretToRef": reference}}),
    )
}

fn etcd_metric(name: &str) -> f64 {
    let page = std::process::Command::new("curl")
        .args(["-s", "http://127.0.0.1:2379/metrics"])
        .output()
        .unwrap()
        .stdout;
    let page = String::from_utf8(page).unwrap();
    page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok()).unwrap()
}
