//! The one trait that joins a reconciler to the kernel.

use std::time::Duration;

use super::queue::Queue;
use super::queue::worker::DEFAULT_CONCURRENCY;
use super::watch::Watch;
use super::watch::event::WatchEvent;
use crate::api::names::ObjectName;
use crate::store::Result;

/// A reconciler is created each time this replica begins to lead, and dropped when the replica stops leading.
///
/// All reconcilers run on one thread, so nothing else happens between two `await`s, and shared state needs only a `RefCell`.
pub trait Reconciler: 'static {
    /// The reconciled kind, as named in logs.
    const NAME: &str;
    /// How many reconciles may run at once. Two reconciles of the same object never run at once.
    const CONCURRENCY: usize = DEFAULT_CONCURRENCY;

    fn queue(&self) -> &Queue;

    /// Reconcilers that ask for the same watch share one connection.
    fn watches(&self) -> Vec<Watch> {
        Vec::new()
    }

    /// Gets every event of [`Self::watches`], and enqueues the objects that need a reconcile. Must not block.
    fn on_event(&self, _event: &WatchEvent) {}

    /// Returns how soon to reconcile again even if nothing changes. An error is retried with backoff, and
    /// `failures` counts consecutive errors. The future may be dropped at any `await`.
    async fn reconcile(&self, name: &ObjectName, failures: u32) -> Result<Option<Duration>>;
}
