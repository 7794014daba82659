//! Measurement helpers for the suites.

use std::io::{Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ListParams, Patch, WatchEvent, WatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Configuration, Operation, Reason};
use crate::store::objects::{self, Object};

pub const HOME: &str = "terraform-system";
/// The namespace of the suites that have a node.
pub const NAMESPACE: &str = "bench";
/// Longer than a pod's exit takes to be observed, so that no measurement is slowed by the previous one.
const SETTLING: Duration = Duration::from_millis(2500);

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap()
}

pub fn from<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

pub async fn create_namespace(client: &Client, name: &str) {
    Api::<Namespace>::all(client.clone())
        .create(&Default::default(), &from(json!({"metadata": {"name": name}})))
        .await
        .unwrap();
}

/// Creates a Configuration in `NAMESPACE`, with no Provider.
pub async fn create(client: &Client, name: &str, mut spec: Value) -> Configuration {
    spec["inlineCredentials"] = json!(true);
    let configuration = from(json!({"metadata": {"namespace": NAMESPACE, "name": name}, "spec": spec}));
    objects::create(client, &configuration).await.unwrap()
}

/// Adds values to those that the chart is installed with.
pub async fn upgrade_chart(values: &Value) {
    let line = format!(
        "helm upgrade terraform-controller charts/terraform-controller -n {HOME} --reuse-values --wait -f -"
    );
    crate::scenarios::cluster::try_run(&line, &values.to_string()).await.unwrap();
}

pub async fn edit(client: &Client, configuration: &Configuration, spec: Value) -> Configuration {
    let api = objects::api(client, &configuration.namespace().unwrap());
    api.patch(&configuration.name_any(), &Default::default(), &Patch::Merge(json!({"spec": spec})))
        .await
        .unwrap()
}

/// Watches `object` from the version that was just written.
pub async fn until<K: Object>(client: &Client, object: &K, holds: impl Fn(&K) -> bool) -> K {
    let api = objects::api::<K>(client, &object.namespace().unwrap());
    let only = WatchParams::default().fields(&format!("metadata.name={}", object.name_any()));
    let mut version = object.resource_version().unwrap();
    // A watch lasts about five minutes, and so does the API server's history of versions.
    for _ in 0..4 {
        let mut events = api.watch(&only, &version).await.unwrap().boxed_local();
        while let Some(event) = events.next().await {
            match event.unwrap() {
                WatchEvent::Modified(now) if holds(&now) => return now,
                WatchEvent::Modified(now) => version = now.resource_version().unwrap(),
                WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
                WatchEvent::Error(error) => panic!("{error}"),
                WatchEvent::Added(_) | WatchEvent::Deleted(_) => {}
            }
        }
    }
    panic!("{} took too long", object.name_any())
}

pub async fn until_ready(client: &Client, configuration: &Configuration) -> Configuration {
    until(client, configuration, |now| now.reason() == Some(Reason::Applied)).await
}

/// Runs `rounds` drift checks, and returns the seconds from each check's Job to its result.
pub async fn checks(client: &Client, configuration: &Configuration, rounds: usize) -> Vec<f64> {
    let is_checking = |configuration: &Configuration| {
        configuration
            .runs()
            .first()
            .is_some_and(|run| run.operation == Operation::Check && run.result.is_none())
    };
    let mut configuration = edit(client, configuration, json!({"checkInterval": "10s"})).await;
    let mut seconds = Vec::new();
    for _ in 0..rounds {
        let begun = until(client, &configuration, is_checking).await;
        let taken;
        (taken, configuration) =
            timed(until(client, &begun, |configuration| !is_checking(configuration))).await;
        assert_eq!(configuration.condition("Drifted").unwrap().reason, "NoDrift");
        seconds.push(taken);
    }
    edit(client, &configuration, json!({"checkInterval": null})).await;
    seconds
}

pub async fn count<K>(api: &Api<K>, params: ListParams) -> usize
where
    K: Resource + Clone + std::fmt::Debug + serde::de::DeserializeOwned,
{
    objects::list(api, params).await.unwrap().len()
}

/// In seconds.
pub async fn timed<T>(work: impl Future<Output = T>) -> (f64, T) {
    let start = Instant::now();
    let result = work.await;
    (start.elapsed().as_secs_f64(), result)
}

/// Returns the time that `work` took, its result, and the requests until all was quiet again.
pub async fn settled<T>(work: impl Future<Output = T>) -> (f64, T, Vec<Request>) {
    let mut audit = Audit::from_now();
    let (seconds, result) = timed(work).await;
    (seconds, result, audit.until_quiet(SETTLING).await)
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() as f64 * share).ceil() as usize).max(1) - 1]
}

pub fn median(values: &[f64]) -> f64 {
    quantile(values, 0.5)
}

pub fn heading(title: &str) {
    println!("\n| {title} | Measured | Target | |\n|---|---|---|---|");
}

pub fn row(what: &str, value: f64, unit: &str, at_most: Option<f64>) {
    let digits = if value.fract() == 0.0 || value >= 100.0 { 0 } else { 2 };
    let target =
        at_most.map(|limit| format!("≤ {limit} | {}", if value <= limit { "met" } else { "MISSED" }));
    println!("| {what} | {value:.digits$} {unit} | {} |", target.unwrap_or("|".into()));
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    user: Value,
    #[serde(default)]
    object_ref: Value,
    /// When the response was complete.
    pub stage_timestamp: Timestamp,
}

impl Request {
    pub fn is_by_the_controller(&self) -> bool {
        self.user["username"]
            .as_str()
            .is_some_and(|user| user == "controller" || user.ends_with(":tf-controller-service-account"))
    }

    pub fn is_by_a_runner(&self) -> bool {
        self.user["username"].as_str().is_some_and(|user| user.contains(":tf-runner-"))
    }

    pub fn about(&self, field: &str) -> &str {
        self.object_ref[field].as_str().unwrap_or_default()
    }

    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }

    /// Neither a watch nor the renewal of the leader's Lease.
    pub fn is_work(&self) -> bool {
        self.is_by_the_controller()
            && self.verb != "watch"
            && self.about("name") != crate::api::names::LEADER_LEASE
    }
}

/// The audit log from some point on.
pub struct Audit {
    file: std::fs::File,
    /// The start of a line that the API server was still writing at the last read.
    unfinished: Vec<u8>,
}

impl Audit {
    pub fn from_now() -> Self {
        let mut file = std::fs::File::open(setting("CLUSTER_DIR") + "/audit.log").unwrap();
        file.seek(SeekFrom::End(0)).unwrap();
        Self { file, unfinished: Vec::new() }
    }

    /// The requests since the last call.
    pub fn requests(&mut self) -> Vec<Request> {
        let mut log = std::mem::take(&mut self.unfinished);
        self.file.read_to_end(&mut log).unwrap();
        let mut lines = log.split(|byte| *byte == b'\n');
        self.unfinished = lines.next_back().unwrap_or_default().to_vec();
        lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// Returns all requests, once the controller has made none for `pause`.
    pub async fn until_quiet(&mut self, pause: Duration) -> Vec<Request> {
        let mut all = Vec::new();
        loop {
            tokio::time::sleep(pause).await;
            let new = self.requests();
            let is_quiet = !new.iter().any(Request::is_work);
            all.extend(new);
            if is_quiet {
                return all;
            }
        }
    }
}
