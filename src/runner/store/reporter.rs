//! The runner's copy of the record, which the steps update as they go.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{Mutex, watch};

use super::{Store, retry};
use crate::model::run::record::{Creation, Record};
use crate::runner::error::Error;
use crate::runner::stop::{Stop, StopCause};

/// The least time between two reports of progress.
const PACE: Duration = Duration::from_millis(500);

pub struct Reporter {
    record: watch::Sender<Record>,
    /// Held for each write, so that an older record never takes the place of what was appended.
    writing: Mutex<()>,
}

impl Reporter {
    pub fn new(record: Record) -> Self {
        Self { record: watch::Sender::new(record), writing: Mutex::default() }
    }

    pub fn read<T>(&self, look: impl FnOnce(&Record) -> T) -> T {
        look(&self.record.borrow())
    }

    /// Returns whether the record has changed.
    pub fn update(&self, change: impl FnOnce(&mut Record)) -> bool {
        self.record.send_if_modified(|record| {
            let before = record.clone();
            change(record);
            *record != before
        })
    }

    /// Returns once every update so far is stored.
    pub async fn save(&self, store: &impl Store) -> Result<(), Error> {
        let attempt = || async {
            let _turn = self.writing.lock().await;
            let latest = self.record.borrow().clone();
            store.save_record(&latest).await
        };
        retry::with_retries(attempt).await?.then_some(()).ok_or(Error::Fenced)
    }

    /// Stores the created resources at once. If the write fails, they are saved like any other update.
    pub async fn add_created(&self, store: &impl Store, created: Vec<Creation>) {
        let _turn = self.writing.lock().await;
        let is_stored = store.append_to_record(&created).await.unwrap_or(false);
        self.record.send_if_modified(|record| {
            record.add_created(created.into_iter());
            !is_stored
        });
    }

    /// Saves updates as they come, for as long as the future is polled.
    pub async fn follow(&self, store: &impl Store, stop: &Stop) -> Infallible {
        let mut updates = self.record.subscribe();
        loop {
            tokio::time::sleep(PACE).await;
            let _ = updates.changed().await;
            match self.save(store).await {
                Ok(()) => {}
                Err(Error::Fenced) => stop.request(StopCause::Unsafe),
                Err(_) => updates.mark_changed(),
            }
        }
    }
}
