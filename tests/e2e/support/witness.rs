//! Watches a namespace throughout a scenario, for what must hold at every moment.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{Config, Event, watcher};
use kube::{Api, Client};

use super::{Read, Value, json};

#[derive(Clone, Default)]
pub struct Witness(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    /// Every version of every Configuration.
    configurations: Vec<Value>,
    pods: Vec<Value>,
    /// The metadata of each pod whose runner is running.
    running: BTreeMap<String, Value>,
    overlaps: Vec<String>,
    most_at_once: usize,
}

impl Witness {
    pub fn start(client: &Client, namespace: &str) -> Self {
        let witness = Self::default();
        let configurations = GroupVersionKind::gvk("terraform.core.oam.dev", "v1beta2", "Configuration");
        witness.watch(client, namespace, &configurations, |seen, object, _| seen.configurations.push(object));
        witness.watch(client, namespace, &GroupVersionKind::gvk("", "v1", "Pod"), Seen::note_pod);
        witness
    }

    fn watch(
        &self,
        client: &Client,
        namespace: &str,
        kind: &GroupVersionKind,
        note: fn(&mut Seen, Value, bool),
    ) {
        let api =
            Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &ApiResource::from_gvk(kind));
        let seen = self.0.clone();
        tokio::spawn(watcher(api, Config::default()).default_backoff().for_each(move |event| {
            match event {
                Ok(Event::Apply(object) | Event::InitApply(object)) => {
                    note(&mut seen.lock().unwrap(), json!(object), true)
                }
                Ok(Event::Delete(object)) => note(&mut seen.lock().unwrap(), json!(object), false),
                Ok(Event::Init) => seen.lock().unwrap().running.clear(),
                _ => {}
            }
            std::future::ready(())
        }));
    }

    pub fn history(&self) -> Vec<Value> {
        self.0.lock().unwrap().configurations.clone()
    }

    pub fn pods(&self) -> Vec<Value> {
        self.0.lock().unwrap().pods.clone()
    }

    pub fn most_runs_at_once(&self) -> usize {
        self.0.lock().unwrap().most_at_once
    }

    /// Every version of one Configuration, from the first version that is ready.
    pub fn since_ready(&self, name: &str) -> Vec<Value> {
        self.history()
            .into_iter()
            .filter(|version| version.name() == name)
            .skip_while(|version| version.reason() != "Applied")
            .collect()
    }

    pub fn check(&self) {
        assert_eq!(self.0.lock().unwrap().overlaps, [""; 0], "two runs of one Configuration ran at once");
        for object in self.history().iter().filter(|version| !version.reason().is_empty()) {
            let status = &object["status"];
            let conditions = status["conditions"].items();
            let holding = conditions.iter().filter(|condition| {
                condition["status"] == "True"
                    && !["Drifted", "Polled", "PullRequests"].contains(&condition["type"].text())
            });
            assert_eq!(holding.count(), 1, "{status}");
            assert!(
                conditions
                    .iter()
                    .all(|condition| condition["observedGeneration"] == status["observedGeneration"]),
                "{status}"
            );
            assert_eq!(
                object.condition("Ready")["status"] == "True",
                status["apply"]["state"] == "Available",
                "{status}"
            );
            assert!(!object.message().is_empty() && !status.to_string().contains("canary"), "{status}");
        }
    }
}

impl Seen {
    fn note_pod(&mut self, pod: Value, exists: bool) {
        let metadata = &pod["metadata"];
        let mut containers = pod["status"]["containerStatuses"].items().iter();
        self.pods.push(pod.clone());
        self.running.remove(pod.name());
        if exists
            && containers
                .any(|container| container["name"] == "runner" && container["state"]["running"].is_object())
        {
            let others = self.running.values().filter(|other| is_overlap(other, metadata));
            self.overlaps.extend(others.map(|other| format!("{other} and {metadata}")));
            self.running.insert(pod.name().into(), metadata.clone());
            self.most_at_once = self.most_at_once.max(self.running.len());
        }
    }
}

fn is_overlap(first: &Value, second: &Value) -> bool {
    const OWNER: &str = "terraform.core.oam.dev/configuration";
    let seconds = |time: &Value| time.text().parse::<jiff::Timestamp>().ok().map(|time| time.as_second());
    // The controller waits 30 seconds past a grace period for a kubelet to say that it has killed the pod.
    let was_given_up = seconds(&first["deletionTimestamp"])
        .zip(seconds(&second["creationTimestamp"]))
        .is_some_and(|(killed, created)| created >= killed + 30);
    // Kubernetes may start two pods for one Job. Only one of them can claim the run.
    let is_of_one_job = first["labels"]["job-name"] == second["labels"]["job-name"];
    first["annotations"][OWNER] == second["annotations"][OWNER] && !is_of_one_job && !was_given_up
}
