//! The runner's side of the record.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use tokio::sync::watch;

use super::stop::{Cause, Stop};
use super::{Args, Error, retry};
use crate::api::names::ObjectName;
use crate::storage::document::Document;
use crate::storage::inputs::Inputs;
use crate::storage::record::Record;
use crate::storage::{self, objects};

/// The least time between two reports of progress.
const PACE: Duration = Duration::from_millis(500);

pub struct Reporter {
    client: Client,
    name: ObjectName,
    record: watch::Sender<Record>,
    /// The Secret as the last write left it, which spares the next one a read. If it has changed
    /// since, that write loses the race and reads it after all.
    stored: Cell<Option<Secret>>,
}

impl Reporter {
    /// The record is read before the inputs and swapped after. So a claim succeeds only if the
    /// controller did not move on to another run in between.
    pub async fn claim(client: &Client, args: &Args) -> Result<(Self, Inputs), Error> {
        let name = args.configuration.record(&args.home);
        let claim = Record { run: args.run.clone(), pod: Some(args.pod.clone()), ..Record::default() };
        let attempt = || async {
            let seen = fetch(client, &name).await?;
            let inputs = Inputs::from_secret(&fetch(client, &args.configuration.inputs(&args.home)).await?)?;
            let earlier = Record::from_secret(&seen).unwrap_or_default();
            if inputs.run != claim.run || (earlier.run == claim.run && earlier != claim) {
                return Ok(None);
            }
            Ok(Some((claim.replace(client, &seen).await?, inputs)))
        };
        let (stored, inputs) = retry::patiently(attempt).await?.ok_or(Error::Fenced)?;
        let (record, stored) = (watch::Sender::new(claim), Cell::new(Some(stored)));
        Ok((Self { client: client.clone(), name, record, stored }, inputs))
    }

    pub fn update(&self, change: impl FnOnce(&mut Record)) {
        self.record.send_if_modified(|record| {
            let before = record.clone();
            change(record);
            *record != before
        });
    }

    /// Returns once every update so far is stored.
    pub async fn store(&self) -> Result<(), Error> {
        let attempt = || async {
            let seen = match self.stored.take() {
                Some(stored) => stored,
                None => fetch(&self.client, &self.name).await?,
            };
            let ours = self.record.borrow().clone();
            // A record that names no run was damaged or made anew, and is ours to fill.
            let theirs = Record::from_secret(&seen).unwrap_or_default();
            let is_open = theirs.run.is_empty() || (theirs.run == ours.run && theirs.outcome.is_none());
            if is_open {
                self.stored.set(Some(ours.replace(&self.client, &seen).await?));
            }
            Ok(is_open || theirs == ours)
        };
        retry::patiently(attempt).await?.then_some(()).ok_or(Error::Fenced)
    }

    /// Stores updates as they come, for as long as it is polled.
    pub async fn follow(&self, stop: &Stop) -> Infallible {
        let mut updates = self.record.subscribe();
        loop {
            tokio::time::sleep(PACE).await;
            let _ = updates.changed().await;
            match self.store().await {
                Ok(()) => {}
                Err(Error::Fenced) => stop.request(Cause::Unsafe),
                Err(_) => updates.mark_changed(),
            }
        }
    }
}

async fn fetch(client: &Client, name: &ObjectName) -> storage::Result<Secret> {
    Ok(objects::api(client, &name.namespace).get(&name.name).await?)
}
