//! The runner's copy of the record, which the steps update as they go.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;

use super::error::Error;
use super::retry;
use super::stop::{Cause, Stop};
use super::store::Store;
use crate::model::record::Record;

/// The least time between two reports of progress.
const PACE: Duration = Duration::from_millis(500);

pub struct Reporter(watch::Sender<Record>);

impl Reporter {
    pub fn new(record: Record) -> Self {
        Self(watch::Sender::new(record))
    }

    pub fn update(&self, change: impl FnOnce(&mut Record)) {
        self.0.send_if_modified(|record| {
            let before = record.clone();
            change(record);
            *record != before
        });
    }

    /// Returns once every update so far is stored.
    pub async fn save(&self, store: &impl Store) -> Result<(), Error> {
        let attempt = || async {
            let latest = self.0.borrow().clone();
            store.save_record(&latest).await
        };
        retry::patiently(attempt).await?.then_some(()).ok_or(Error::Fenced)
    }

    /// Saves updates as they come, for as long as it is polled.
    pub async fn follow(&self, store: &impl Store, stop: &Stop) -> Infallible {
        let mut updates = self.0.subscribe();
        loop {
            tokio::time::sleep(PACE).await;
            let _ = updates.changed().await;
            match self.save(store).await {
                Ok(()) => {}
                Err(Error::Fenced) => stop.request(Cause::Unsafe),
                Err(_) => updates.mark_changed(),
            }
        }
    }
}
