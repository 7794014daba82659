//! The request to end a run early. The first cause is the one that is reported.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tracing::info;

use crate::api::Reason;
use crate::storage::record::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Signal,
    Timeout(Duration),
    /// The run was closed, or its state cannot be stored.
    Unsafe,
}

impl Cause {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Signal => {
                Outcome::failed(Reason::Interrupted, "The pod was evicted or deleted. The state is saved.")
            }
            Self::Timeout(limit) => {
                let limit = jiff::SignedDuration::try_from(limit).unwrap_or_default();
                Outcome::failed(
                    Reason::TimedOut,
                    format!("The run was stopped after {limit:#}. The state is saved."),
                )
            }
            Self::Unsafe => {
                Outcome::failed(Reason::Interrupted, "The run was stopped: its work could not be recorded.")
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Stop(watch::Sender<Option<Cause>>);

impl Stop {
    pub fn on_signal() -> std::io::Result<Self> {
        let stop = Self::default();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signals, stop) = (signal(kind)?, stop.clone());
            tokio::spawn(async move {
                signals.recv().await;
                stop.request(Cause::Signal);
            });
        }
        Ok(stop)
    }

    pub fn after(&self, timeout: Duration) {
        let stop = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(timeout).await;
            stop.request(Cause::Timeout(timeout));
        });
    }

    pub fn request(&self, cause: Cause) {
        if self.0.send_if_modified(|first| first.is_none() && first.replace(cause).is_none()) {
            info!("stopping: {cause:?}");
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        *self.0.borrow()
    }

    pub async fn requested(&self) {
        // Cannot fail: `self` keeps the channel open.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }
}
