//! Finishes each run as a runner would, with the runner's permissions and through the real storage code,
//! but with no pod and no engine.

use std::collections::HashSet;
use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Secret;
use kube::client::Body;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::api::Plan;
use crate::api::names::{ObjectName, RunnerKind};
use crate::model::gzip::gzip;
use crate::model::run::inputs::Inputs;
use crate::model::run::record::{Outcome, Record};
use crate::model::state::lock::Info;
use crate::store::document::Document;
use crate::store::meta::Meta;
use crate::store::state_writer::StateWriter;
use crate::store::{Error, Result, lock, objects, record, state};
use crate::support::{HOME, timed};

#[derive(Clone)]
pub struct StandIn {
    admin: Client,
    /// How many seconds each request of a runner has taken.
    requests: Arc<Mutex<Vec<f64>>>,
}

impl StandIn {
    pub fn new(admin: &Client) -> Self {
        Self { admin: admin.clone(), requests: Arc::default() }
    }

    /// The durations of the requests since the last call.
    pub fn request_times(&self) -> Vec<f64> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub async fn serve(&self) {
        let jobs = watcher::watcher(Api::<Meta<Job>>::all(self.admin.clone()), Default::default());
        let mut known = HashSet::new();
        let new = jobs.into_stream().filter_map(move |event| {
            ready(match event {
                Ok(Event::Apply(job) | Event::InitApply(job)) if known.insert(job.uid()) => Some(job),
                _ => None,
            })
        });
        new.for_each_concurrent(None, async |job| {
            let owner = ObjectName::owner_of(&job.metadata).unwrap();
            run(&self.as_runner_of(&owner), &owner).await.unwrap();
            // Delete the Job, as its TTL would.
            objects::remove::<Job>(&self.admin, &ObjectName::of(&job.metadata)).await.unwrap();
        })
        .await;
    }

    /// A client that impersonates the run's ServiceAccount, so RBAC authorizes each request as a runner's.
    fn as_runner_of(&self, owner: &ObjectName) -> Client {
        let account = owner.runner(RunnerKind::Usual, &owner.namespace);
        let user = format!("system:serviceaccount:{}:{}", account.namespace, account.name);
        let this = self.clone();
        let send = move |mut request: http::Request<Body>| {
            request.headers_mut().insert("Impersonate-User", user.parse().unwrap());
            let this = this.clone();
            async move {
                let (seconds, response) = timed(this.admin.send(request)).await;
                this.requests.lock().unwrap().push(seconds);
                response
            }
        };
        Client::new(tower::service_fn(send), HOME)
    }
}

async fn run(client: &Client, owner: &ObjectName) -> Result<()> {
    let seen: Secret = loop {
        match objects::get(client, &owner.record(HOME)).await {
            // The API server has not seen the RoleBinding yet.
            Err(Error::Refused { code: 403, .. }) => tokio::time::sleep(Duration::from_millis(20)).await,
            found => break found?.unwrap(),
        }
    };
    let inputs =
        Inputs::from_secret(&objects::get(client, &owner.inputs(RunnerKind::Usual, HOME)).await?.unwrap())?;
    // The record names no pod yet, since the controller would look for the pod and abandon the run.
    let claim = Record { run: inputs.run.clone(), ..Record::default() };
    let claimed = record::replace(client, &seen, &claim).await?;
    let location = inputs.state.in_secrets.unwrap().location;
    let holder = Info { id: inputs.run.clone(), ..Default::default() };
    assert_eq!(lock::acquire(client, &location, &holder).await?, None);

    let stored = state::read_content(client, &location).await?.unwrap();
    let found = stored.content.unwrap();
    let version = &found.summary.version;
    let id = &inputs.run;
    let resource = json!({"mode": "managed", "type": "random_id", "name": "id", "instances": [{"attributes": {"id": id}}]});
    let state = json!({"version": 4, "lineage": version.lineage, "serial": version.serial + 1, "outputs": {"id": {"value": id, "type": "string"}}, "resources": [resource]});
    let packed = gzip(state.to_string().as_bytes()).unwrap();
    StateWriter::new(client.clone(), location.clone(), &found)
        .with_pieces(&stored.pieces)
        .write(packed.into())
        .await?;
    lock::release(client, &location, &holder.id).await?;

    let record = Record {
        pod: Some("stand-in".into()),
        applying: true,
        plan: Some(Plan { add: 1, addresses: vec!["random_id.id".into()], ..Plan::default() }),
        log: "random_id.id: create done\n".repeat(20),
        outcome: Some(Outcome::Succeeded),
        ..claim
    };
    record::replace(client, &claimed, &record).await.map(drop)
}
