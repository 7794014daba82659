//! The installation, the servers and the Configurations that the faults hit, and what was done to them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

use super::cloud::{Cloud, MODULE};
use crate::support::api::{NAMESPACES, NOTIFIERS};
use crate::support::git::Git;
use crate::support::postgres::Postgres;
use crate::support::receiver::Receiver;
use crate::support::*;

/// Each Configuration is named after its engine and what is special about it.
pub const NAMES: [&str; 8] = [
    "terraform-plain",
    "opentofu-plain",
    "terraform-approved",
    "opentofu-approved",
    "terraform-external",
    "opentofu-external",
    "terraform-git",
    WINDOWED,
];
pub const WINDOWED: &str = "opentofu-windowed";
pub const REPOSITORY: &str = "module";
/// The most windows that a spec may have.
const WINDOWS: i64 = 20;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

pub struct Stage {
    pub s: Scenario,
    pub cloud: Cloud,
    pub git: Git,
    pub receiver: Receiver,
    postgres: Postgres,
    /// Counts up, for edits and names.
    pub round: usize,
    pub commit: String,
    pub is_upgraded: bool,
    pub kubelet_returns_at: Option<Instant>,
    pub receiver_returns_at: Option<Instant>,
    /// The window of `WINDOWED` is open in every other minute from this time on.
    first_window: Timestamp,
    windows_removed_at: Option<Timestamp>,
    pub freezes: Vec<Closure>,
    /// The ids of the plans that were approved, by Configuration and round.
    pub approved: BTreeMap<(String, String), BTreeSet<String>>,
    /// How many resources a person has deleted because status named them.
    pub deleted_by_hand: usize,
}

/// A span in which no apply may start.
#[derive(Clone, Copy, Debug)]
pub struct Closure {
    pub from: Timestamp,
    pub to: Timestamp,
    /// The time by which the controller had observed the closure.
    pub known_since: Option<Timestamp>,
}

impl Stage {
    pub async fn set() -> Self {
        let cloud = Cloud::create();
        let git = Git::start().await;
        let receiver = Receiver::start().await;
        let runner = json!({
            "volumes": [{"name": "cloud", "hostPath": {"path": cloud.directory}}],
            "volumeMounts": [{"name": "cloud", "mountPath": "/cloud"}],
        });
        let values = json!({
            "image": {"tag": cluster::image_tag()}, "runner": runner,
            "caBundle": servers::certificate(), "git": {"allowedHosts": git.hosts()},
            "notifications": {"allowedHosts": [receiver.host()]}, "engineDownloads": {"enabled": false},
        });
        let s = Scenario::alone("chaos").await;
        // All else is as the chart has it, without the other scenarios' short retries and small requests.
        cluster::helm_install_with_only(&values).await;
        let labels = json!({"pod-security.kubernetes.io/enforce": "privileged"});
        s.api_in(NAMESPACES, "").patch(&s.namespace, json!({"metadata": {"labels": labels}})).await;
        s.put("Secret", "git", git.https_credentials()).await;
        s.put("Secret", "all", json!({"url": format!("{}/all", receiver.url)})).await;
        let spec = json!({"format": "cloudevents", "secretRef": {"name": "all"}});
        s.api(NOTIFIERS).create(resource("Notifier", "all", spec)).await;
        s.api(NOTIFIERS).until("all", "ready", |notifier| notifier.reason() == "Ready").await;

        let mut stage = Self {
            s,
            cloud,
            git,
            receiver,
            postgres: Postgres::start().await,
            round: 0,
            commit: String::new(),
            is_upgraded: false,
            kubelet_returns_at: None,
            receiver_returns_at: None,
            first_window: Timestamp::from_second(Timestamp::now().as_second() / 60 * 60).unwrap(),
            windows_removed_at: None,
            freezes: Vec::new(),
            approved: BTreeMap::new(),
            deleted_by_hand: 0,
        };
        stage.push_a_commit().await;
        for name in NAMES {
            stage.s.create(name, stage.spec(name, "0", 2)).await;
        }
        stage
    }

    pub fn spec(&self, name: &str, round: &str, size: u8) -> Value {
        let (engine, kind) = name.split_once('-').unwrap();
        let mut spec = json!({
            "engine": engine, "hcl": format!("{MODULE}locals {{ commit = \"\" }}"),
            "variable": {"name": name, "round": round, "size": size},
        });
        let special = match kind {
            "approved" => json!({"requireApproval": "Always"}),
            "windowed" => json!({"windows": self.windows()}),
            "external" => {
                let settings = format!("conn_str = {:?}\nschema_name = {engine:?}", self.postgres.url());
                json!({"backend": {"inline": format!("backend \"pg\" {{\n{settings}\n}}")}})
            }
            "git" => json!({
                "hcl": null, "remote": self.git.https_url(REPOSITORY), "git": {"pollInterval": "10s"},
                "gitCredentialsSecretReference": self.s.reference("git"),
            }),
            _ => json!({}),
        };
        json_patch::merge(&mut spec, &special);
        spec
    }

    pub async fn push_a_commit(&mut self) {
        let module = format!("{MODULE}locals {{ commit = \"@{}\" }}", self.round);
        self.commit = self.git.commit(REPOSITORY, &[("main.tf", &module)]).await;
    }

    fn openings(&self) -> impl Iterator<Item = Timestamp> {
        (0..WINDOWS).map(|index| self.first_window + SignedDuration::from_mins(2 * index))
    }

    fn windows(&self) -> Value {
        let clock = |time: Timestamp| time.strftime("%H:%M").to_string();
        self.openings().map(|from| json!({"from": clock(from), "to": clock(from + MINUTE)})).collect()
    }

    /// The minutes between the windows of `WINDOWED`.
    pub fn closures(&self) -> Vec<Closure> {
        let removed_at = self.windows_removed_at.unwrap_or(Timestamp::MAX);
        let after = |opening: Timestamp| Closure {
            from: opening + MINUTE,
            to: removed_at.min(opening + MINUTE * 2),
            known_since: Some(Timestamp::UNIX_EPOCH),
        };
        self.openings().map(after).collect()
    }

    pub async fn remove_windows(&mut self) {
        self.windows_removed_at = Some(Timestamp::from_second(Timestamp::now().as_second()).unwrap());
        // The Configuration may be gone.
        self.try_patch(WINDOWED, json!({"spec": {"windows": null}})).await;
    }

    pub async fn try_patch(&self, name: &str, patch: Value) -> Option<Value> {
        self.s.api(CONFIGURATIONS).send("PATCH", &format!("/{name}"), &patch).await.ok()
    }

    /// The resources that the Configuration's state lists.
    pub async fn listed(&self, configuration: &Value) -> BTreeSet<String> {
        let state = match configuration.name().strip_suffix("-external") {
            Some(schema) => {
                let data = self.postgres.query(&format!("select data from {schema}.states")).await;
                if data.is_empty() { Value::Null } else { serde_json::from_str(&data).unwrap() }
            }
            None => self.s.state(configuration.name()).await,
        };
        let files = state["resources"].items().iter().filter(|resource| resource["type"] == "local_file");
        let paths = files
            .flat_map(|resource| resource["instances"].items())
            .map(|instance| instance["attributes"]["filename"].text());
        paths.map(|path| path.trim_start_matches("/cloud/resources/").to_owned()).collect()
    }
}

pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": kind, "metadata": {"name": name}, "spec": spec})
}
