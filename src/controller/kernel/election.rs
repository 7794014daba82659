//! Leader election on a Lease, by compare-and-swap.
//!
//! Clocks are never compared. A follower takes over when the Lease has not changed for [`DURATION`] by
//! the follower's clock; the leader stops when it has not renewed for [`DEADLINE`] by the leader's clock.
//!
//! The election has a thread and connections of its own, so that no work can delay a renewal.

use std::pin::pin;
use std::time::Duration;
use std::{io, thread};

use futures::future::RemoteHandle;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, Patch};
use kube::{Client, Config};
use serde_json::json;
use tokio::runtime::{Builder, Handle};
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, sleep_until, timeout};
use tracing::{debug, warn};

use crate::api::names::{LEADER_LEASE, ObjectName};
use crate::store::{Result, client, objects};

const DURATION: Duration = Duration::from_secs(12);
const DEADLINE: Duration = Duration::from_secs(9);
const PERIOD: Duration = Duration::from_secs(2);

/// The thread lasts as long as the process.
#[derive(Clone)]
pub struct ElectionThread(Handle);

impl ElectionThread {
    pub fn start() -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new()
            .name("election".into())
            .spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self(handle))
    }

    /// Dropping the result stops the task.
    fn run<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> RemoteHandle<T> {
        let (task, result) = task.remote_handle();
        self.0.spawn(task);
        result
    }
}

/// This replica in the election, as the thread that does the work sees it.
pub struct Elector {
    thread: ElectionThread,
    claim: LeaseClient,
}

impl Elector {
    pub fn new(thread: &ElectionThread, config: Config, namespace: &str) -> kube::Result<Self> {
        // A client's own tasks run on the runtime where the client is created.
        let _entered = thread.0.enter();
        let identity =
            format!("{}_{}", std::env::var("HOSTNAME").unwrap_or_default(), Timestamp::now().as_nanosecond());
        let claim = LeaseClient {
            client: client::new(config)?,
            name: ObjectName::new(namespace, LEADER_LEASE),
            identity,
        };
        Ok(Self { thread: thread.clone(), claim })
    }

    /// Returns when the leader began.
    pub async fn win(&self) -> Instant {
        let claim = self.claim.clone();
        self.thread.run(async move { claim.win().await }).await
    }

    /// Returns when this process may no longer act. The deadline is checked by the thread that acts, so that
    /// this thread does nothing more after a pause of the whole process.
    pub async fn hold(&self, began: Instant) {
        let claim = self.claim.clone();
        let (renewals, renewed) = watch::channel(began);
        let mut lost = pin!(self.thread.run(async move { claim.keep_renewing(&renewals).await }));
        let deadline = || *renewed.borrow() + DEADLINE;
        while Instant::now() < deadline() {
            tokio::select! {
                () = &mut lost => return,
                () = sleep_until(deadline()) => {}
            }
        }
    }

    /// Releases the Lease, so that the successor need not wait.
    pub async fn resign(&self) -> Result<()> {
        let claim = self.claim.clone();
        self.thread.run(async move { claim.resign().await }).await
    }
}

/// This replica's requests about the Lease.
#[derive(Clone)]
struct LeaseClient {
    client: Client,
    name: ObjectName,
    identity: String,
}

impl LeaseClient {
    async fn win(&self) -> Instant {
        let mut last_change = (None, Instant::now());
        loop {
            let began = Instant::now();
            let attempt = self.take(|spec| {
                if last_change.0.as_ref() != Some(spec) {
                    last_change = (Some(spec.clone()), Instant::now());
                }
                let stated = spec
                    .lease_duration_seconds
                    .and_then(|seconds| seconds.try_into().ok())
                    .map(Duration::from_secs);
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

    /// Returns once another replica holds the Lease. `renewed` gets the start time of the latest successful
    /// renewal. No renewal waits for the previous renewal, and a slow renewal still counts.
    async fn keep_renewing(&self, renewed: &watch::Sender<Instant>) {
        let mut ticks = interval_at(*renewed.borrow() + PERIOD, PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut attempts = FuturesUnordered::new();
        loop {
            tokio::select! {
                _ = ticks.tick() => attempts.push(async { (Instant::now(), timeout(DEADLINE, self.renew()).await) }),
                Some((began, result)) = attempts.next() => match result {
                    Ok(Ok(true)) => renewed.send_modify(|latest| *latest = began.max(*latest)),
                    Ok(Ok(false)) => return,
                    failed => debug!("the Lease is not renewed: {failed:?}"),
                },
            }
        }
    }

    /// The patch tests the holder and not the version, so no read is needed, and renewals may overlap.
    async fn renew(&self) -> Result<bool> {
        let operations = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "add", "path": "/spec/renewTime", "value": MicroTime(Timestamp::now())},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let leases = objects::api::<Lease>(&self.client, &self.name.namespace);
        match leases.patch(&self.name.name, &objects::patch_params(), &patch).await {
            // The Lease is gone, or the test has failed.
            Err(kube::Error::Api(status)) if [404, 422].contains(&status.code) => self.take(|_| false).await,
            result => Ok(result.map(|_| true)?),
        }
    }

    async fn resign(&self) -> Result<()> {
        let lease: Option<Lease> = objects::get(&self.client, &self.name).await?;
        if let Some(lease) = lease.filter(|lease| lease.spec.as_ref().is_some_and(|spec| self.holds(spec))) {
            objects::merge_unchanged(&self.client, &lease, json!({"spec": {"holderIdentity": null}})).await?;
        }
        Ok(())
    }

    /// Takes or renews the Lease, unless another replica holds the Lease and `is_free` is false.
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

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use axum::{Json, Router};
    use http::{Method, StatusCode};
    use serde_json::Value;

    use super::*;

    /// A candidate that holds the Lease, and that Lease. The API server takes `latency` to answer.
    fn leader(latency: Duration) -> (Elector, Arc<Mutex<Value>>) {
        let lease = Arc::new(Mutex::new(Value::Null));
        let stored = lease.clone();
        let answer = async move |method: Method, body: String| {
            sleep(latency).await;
            let mut lease = stored.lock().unwrap();
            match serde_json::from_str::<json_patch::Patch>(&body) {
                _ if method == Method::GET => {}
                Ok(operations) if json_patch::patch(&mut lease, &operations).is_err() => {
                    let status =
                        json!({"status": "Failure", "reason": "Invalid", "message": "", "code": 422});
                    return (StatusCode::UNPROCESSABLE_ENTITY, Json(status));
                }
                Ok(_) => {}
                Err(_) => json_patch::merge(&mut lease, &serde_json::from_str(&body).unwrap()),
            }
            (StatusCode::OK, Json(lease.clone()))
        };
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let config = Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        ElectionThread::start().unwrap().0.spawn(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), Router::new().fallback(answer))
                .await
        });
        let candidate = Elector::new(&ElectionThread::start().unwrap(), config, "home").unwrap();
        let metadata = json!({"namespace": "home", "name": LEADER_LEASE});
        *lease.lock().unwrap() =
            json!({"metadata": metadata, "spec": {"holderIdentity": candidate.claim.identity}});
        (candidate, lease)
    }

    /// Whether the candidate still leads when `work` is done.
    async fn leads_throughout(candidate: &Elector, work: impl Future<Output = ()>) -> bool {
        tokio::select! {
            biased;
            () = candidate.hold(Instant::now()) => false,
            () = work => true,
        }
    }

    #[tokio::test]
    async fn work_that_never_lets_go_of_its_thread_does_not_cost_the_lease() {
        let work = async {
            thread::sleep(DEADLINE + PERIOD / 2);
            sleep(PERIOD / 10).await;
        };
        assert!(leads_throughout(&leader(Duration::ZERO).0, work).await);
    }

    #[tokio::test]
    async fn a_server_that_is_slower_than_the_renewals_come_does_not_cost_the_lease() {
        let (candidate, _) = leader(PERIOD * 2 + PERIOD / 10);
        assert!(leads_throughout(&candidate, sleep(DEADLINE + PERIOD / 2)).await);
    }

    #[tokio::test]
    async fn a_leader_stops_when_another_has_the_lease_or_no_renewal_is_answered() {
        let (replaced, lease) = leader(Duration::ZERO);
        let (unanswered, _) = leader(DURATION * 10);
        let successor = json!({"holderIdentity": "successor"});
        lease.lock().unwrap()["spec"] = successor.clone();
        let leads = tokio::join!(
            leads_throughout(&replaced, sleep(DEADLINE - PERIOD / 2)),
            leads_throughout(&unanswered, sleep(DURATION))
        );
        assert_eq!((leads, &lease.lock().unwrap()["spec"]), ((false, false), &successor));
    }
}
