//! Leader election on a Lease, by compare-and-swap.
//!
//! Clocks are never compared. A follower takes over when the Lease has not changed for
//! [`DURATION`] by its own clock; the leader stops when it has not renewed for [`DEADLINE`] by its.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::Client;
use kube::api::ObjectMeta;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{debug, warn};

use crate::api::names::{LEADER_LEASE, ObjectName};
use crate::store::{Result, objects};

const DURATION: Duration = Duration::from_secs(12);
const DEADLINE: Duration = Duration::from_secs(9);
const PERIOD: Duration = Duration::from_secs(2);

pub struct Candidate {
    client: Client,
    name: ObjectName,
    identity: String,
}

impl Candidate {
    pub fn new(client: Client, namespace: &str) -> Self {
        let identity =
            format!("{}_{}", std::env::var("HOSTNAME").unwrap_or_default(), Timestamp::now().as_nanosecond());
        Self { client, name: ObjectName::new(namespace, LEADER_LEASE), identity }
    }

    /// Returns when the leader began.
    pub async fn win(&self) -> Instant {
        let mut last_change = (None, Instant::now());
        loop {
            let began = Instant::now();
            let attempt = self.take(|spec| {
                if last_change.0.as_ref() != Some(spec) {
                    last_change = (Some(spec.clone()), Instant::now());
                }
                let stated =
                    spec.lease_duration_seconds.and_then(|it| it.try_into().ok()).map(Duration::from_secs);
                spec.holder_identity.as_deref().is_none_or(str::is_empty)
                    || last_change.1.elapsed() > stated.unwrap_or(DURATION)
            });
            match timeout(PERIOD * 2, attempt).await {
                Ok(Ok(true)) => return began,
                Ok(Ok(false) | Err(crate::store::Error::LostRace)) => {}
                Ok(Err(error)) => warn!("cannot stand for leader: {error}"),
                Err(_) => warn!("cannot stand for leader: no answer"),
            }
            sleep(PERIOD / 2).await;
        }
    }

    /// Returns when this process may no longer act.
    pub async fn hold(&self, mut renewed: Instant) {
        loop {
            let renewal = async {
                sleep(PERIOD).await;
                (Instant::now(), timeout(PERIOD * 2, self.take(|_| false)).await)
            };
            match timeout_at(renewed + DEADLINE, renewal).await {
                Ok((began, Ok(Ok(true)))) => renewed = began,
                Ok((_, Ok(Ok(false)))) | Err(_) => return,
                Ok((_, failed)) => debug!("the Lease is not renewed: {failed:?}"),
            }
        }
    }

    /// Spares the successor the wait.
    pub async fn resign(&self) -> Result<()> {
        let lease: Option<Lease> = objects::get(&self.client, &self.name).await?;
        if let Some(lease) = lease.filter(|lease| lease.spec.as_ref().is_some_and(|spec| self.holds(spec))) {
            objects::merge_unchanged(&self.client, &lease, json!({"spec": {"holderIdentity": null}})).await?;
        }
        Ok(())
    }

    /// Takes or renews the Lease, unless it is another's and not `is_free`.
    async fn take(&self, is_free: impl FnOnce(&LeaseSpec) -> bool) -> Result<bool> {
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        };
        let Some(lease) = objects::get::<Lease>(&self.client, &self.name).await? else {
            let metadata = ObjectMeta {
                namespace: Some(self.name.namespace.clone()),
                name: Some(LEADER_LEASE.into()),
                ..ObjectMeta::default()
            };
            return objects::create(&self.client, &Lease { metadata, spec: Some(spec) }).await.map(|_| true);
        };
        let current = lease.spec.clone().unwrap_or_default();
        if !self.holds(&current) && !is_free(&current) {
            return Ok(false);
        }
        objects::merge_unchanged(&self.client, &lease, json!({"spec": spec})).await.map(|_| true)
    }

    fn holds(&self, spec: &LeaseSpec) -> bool {
        spec.holder_identity.as_ref() == Some(&self.identity)
    }
}
