//! The request to end a run early. The first cause is the one that is reported.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tracing::info;

use super::error::Abort;
use crate::api::{Reason, duration};
use crate::model::run::record::Outcome;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopCause {
    Signal,
    Timeout(Duration),
    /// Fetching the module, its engine and its providers took this long.
    Stalled(Duration),
    /// The run was closed, or its state cannot be stored.
    Unsafe,
}

impl StopCause {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Signal => {
                Outcome::failed(Reason::Interrupted, "The pod was evicted or deleted. The state is saved.")
            }
            Self::Timeout(limit) => Outcome::failed(
                Reason::TimedOut,
                format!("The run was stopped after {}. The state is saved.", duration::show(limit)),
            ),
            Self::Stalled(limit) => Outcome::failed(
                Reason::InitFailed,
                format!(
                    "The module, its engine and its providers were not downloaded within {}.",
                    duration::show(limit)
                ),
            ),
            Self::Unsafe => {
                Outcome::failed(Reason::Interrupted, "The run was stopped: its work could not be recorded.")
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Stop(watch::Sender<Option<StopCause>>);

impl Stop {
    pub fn on_signal() -> std::io::Result<Self> {
        let stop = Self::default();
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let mut signals = signal(kind)?;
            let stop = stop.clone();
            tokio::spawn(async move {
                signals.recv().await;
                stop.request(StopCause::Signal);
            });
        }
        Ok(stop)
    }

    /// Aborting the returned task cancels the request.
    pub fn after(&self, limit: Duration, cause: fn(Duration) -> StopCause) -> AbortHandle {
        let stop = self.clone();
        let wait = async move {
            tokio::time::sleep(limit).await;
            stop.request(cause(limit));
        };
        tokio::spawn(wait).abort_handle()
    }

    pub fn check(&self) -> Result<(), Abort> {
        self.cause().map_or(Ok(()), |cause| Err(Abort::With(cause.outcome())))
    }

    /// For work that can be dropped at any point.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T, Abort>>) -> Result<T, Abort> {
        tokio::select! {
            result = work => result,
            () = self.requested() => Err(Abort::With(self.cause().unwrap_or(StopCause::Signal).outcome())),
        }
    }

    pub fn request(&self, cause: StopCause) {
        if self.0.send_if_modified(|first| first.is_none() && first.replace(cause).is_none()) {
            info!("stopping: {cause:?}");
        }
    }

    pub fn cause(&self) -> Option<StopCause> {
        *self.0.borrow()
    }

    pub async fn requested(&self) {
        // Cannot fail: `self` keeps the channel open.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
    }
}
