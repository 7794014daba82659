//! The faults. Each returns `None` if there was nothing for it to hit.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

use super::stage::{Closure, NAMES, Stage, resource};
use crate::support::api::PREVIEWS;
use crate::support::cluster::{CHART, control, run, setting, sigkill};
use crate::support::*;

/// The round of every preview. It must never reach the cloud.
pub const PREVIEWED: &str = "previewed";
const POLICY: &str = "chaos-freezes";

impl Stage {
    /// Returns the fault's name.
    pub async fn inject(&mut self, random: &mut TestRng) -> Option<&'static str> {
        self.round += 1;
        let name = NAMES[random.random_range(0..NAMES.len())];
        let round = self.round.to_string();
        let size = random.random_range(1..4);
        let seconds = random.random_range(5..45);
        let draw = random.random_range(0..1000);
        let configuration = self.s.api(CONFIGURATIONS).get(name).await;
        if configuration.is_null() {
            self.s.create(name, self.spec(name, &round, size)).await;
            return Some("recreation");
        }
        let (fault, hit) = match draw {
            0..100 => ("edit", self.edit(name, &round, size).await),
            100..112 => ("deletion", self.delete(name).await),
            112..210 => ("eviction", self.evict(name).await),
            210..400 => ("SIGKILL of a runner", sigkill(&self.pod_of(name).await?).await.ok().map(drop)),
            400..450 => ("cancel", self.cancel(&configuration).await),
            450..890 => ("approval", self.approve(&configuration).await),
            890..925 => ("preview", self.preview(name, size).await),
            925..945 => ("commit", self.commit().await),
            945..970 => ("policy edit", self.edit_the_policy().await),
            970..980 => ("freeze", self.freeze().await),
            980..987 => ("receiver outage", self.stop_the_receiver(seconds / 3)),
            987..992 => ("SIGKILL of the leader", self.kill_the_leader().await),
            992..995 => ("upgrade", self.upgrade().await),
            995..997 => ("silent kubelet", self.stop_the_kubelet(seconds).await),
            _ => ("API server restart", restart_the_api_server().await),
        };
        hit.map(|()| fault)
    }

    /// Ends the outages that are scheduled to end by `now`.
    pub async fn end_outages(&mut self, now: Instant) {
        if self.kubelet_returns_at.take_if(|time| *time <= now).is_some() {
            control("start kubelet").await;
        }
        if self.receiver_returns_at.take_if(|time| *time <= now).is_some() {
            self.receiver.status.send_replace(Some(StatusCode::OK));
        }
        if let Some(freeze) = self.freezes.last_mut().filter(|freeze| freeze.known_since.is_none()) {
            let policy = self.s.policies().get(POLICY).await;
            let is_known = policy["status"]["observedGeneration"] == policy["metadata"]["generation"];
            freeze.known_since = is_known.then(Timestamp::now);
        }
    }

    async fn edit(&self, name: &str, round: &str, size: u8) -> Option<()> {
        self.try_patch(name, json!({"spec": self.spec(name, round, size)})).await.map(drop)
    }

    async fn commit(&mut self) -> Option<()> {
        self.push_a_commit().await;
        Some(())
    }

    async fn delete(&self, name: &str) -> Option<()> {
        self.s.api(CONFIGURATIONS).send("DELETE", &format!("/{name}"), &Value::Null).await.ok().map(drop)
    }

    async fn pod_of(&self, name: &str) -> Option<Value> {
        let running = self.s.api(PODS).send("GET", "?fieldSelector=status.phase=Running", &Value::Null).await;
        running.unwrap()["items"].items().iter().find(|pod| pod.name().starts_with(name)).cloned()
    }

    async fn evict(&self, name: &str) -> Option<()> {
        let pod = self.pod_of(name).await?;
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()}});
        self.s.api(PODS).send("POST", &format!("/{}/eviction", pod.name()), &eviction).await.ok().map(drop)
    }

    async fn cancel(&self, configuration: &Value) -> Option<()> {
        let run = configuration["status"]["runs"].items().first().filter(|run| run["result"].is_null())?;
        self.annotate(configuration, "cancel", run["job"].text()).await
    }

    /// Replaces the Configuration's last Preview, which may still be running.
    async fn preview(&self, name: &str, size: u8) -> Option<()> {
        self.s.api(PREVIEWS).delete(name).await;
        let edited = self.s.manifest(name, self.spec(name, PREVIEWED, size))["spec"].take();
        let spec = json!({"configuration": name, "configurationSpec": edited});
        self.s.api(PREVIEWS).create(resource("Preview", name, spec)).await;
        Some(())
    }

    /// Any change of the policy outdates the runs that have yet to apply.
    async fn edit_the_policy(&self) -> Option<()> {
        let freezes: Vec<_> = self
            .freezes
            .iter()
            .rev()
            .take(2)
            .map(|freeze| json!({"from": freeze.from, "to": freeze.to}))
            .collect();
        let rule = json!({"name": format!("round-{}", self.round), "effect": "Warn", "when": "false"});
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": self.s.namespace}});
        let spec = json!({"namespaceSelector": selector, "freezes": freezes, "rules": [rule]});
        let mut policy = resource("ConfigurationPolicy", POLICY, spec);
        policy["metadata"]["labels"] = json!({"scenario": self.s.namespace});
        cluster::apply(&policy).await;
        Some(())
    }

    async fn freeze(&mut self) -> Option<()> {
        let from = Timestamp::from_second(Timestamp::now().as_second() + 3).unwrap();
        if self.freezes.last().is_some_and(|freeze| freeze.to > from) {
            return None;
        }
        self.freezes.push(Closure { from, to: from + SignedDuration::from_secs(12), known_since: None });
        self.edit_the_policy().await
    }

    fn stop_the_receiver(&mut self, seconds: u64) -> Option<()> {
        self.receiver_returns_at.is_none().then(|| {
            self.receiver.status.send_replace(Some(StatusCode::SERVICE_UNAVAILABLE));
            self.receiver_returns_at = Some(Instant::now() + Duration::from_secs(seconds));
        })
    }

    async fn stop_the_kubelet(&mut self, seconds: u64) -> Option<()> {
        if self.kubelet_returns_at.is_some() {
            return None;
        }
        control("stop kubelet").await;
        self.kubelet_returns_at = Some(Instant::now() + Duration::from_secs(seconds));
        Some(())
    }

    async fn kill_the_leader(&self) -> Option<()> {
        let lease = self.s.api_in(LEASES, HOME).get("ce329a9c.core.oam.dev").await;
        let leader = lease["spec"]["holderIdentity"].as_str()?.split('_').next()?;
        sigkill(&self.s.api_in(PODS, HOME).get(leader).await).await.ok()?;
        // A new pod, so that the kubelet's back-off does not grow with each kill.
        self.s.api_in(PODS, HOME).delete(leader).await;
        Some(())
    }

    /// Upgrades to the tests' next release, or back.
    async fn upgrade(&mut self) -> Option<()> {
        self.is_upgraded = !self.is_upgraded;
        let image = setting("TEST_IMAGE") + if self.is_upgraded { "-next" } else { "" };
        let tag = image.rsplit(':').next()?;
        run(&format!(
            "helm upgrade terraform-controller {CHART} -n {HOME} --reuse-values --set image.tag={tag}"
        ))
        .await;
        Some(())
    }
}

async fn restart_the_api_server() -> Option<()> {
    control("stop kube-apiserver").await;
    control("start kube-apiserver").await;
    Some(())
}
