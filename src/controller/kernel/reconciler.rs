//! The one trait that joins a reconciler to the kernel.

use std::time::Duration;

use super::queue::Queue;
use super::queue::worker::DEFAULT_CONCURRENCY;
use super::watch::Watch;
use super::watch::event::WatchEvent;
use crate::api::names::ObjectName;
use crate::store::Result;

/// A reconciler is made anew each time this replica begins to lead, and dropped when it stops.
///
/// All reconcilers run on one thread, so nothing else happens between two `await`s, and shared state needs only a `RefCell`.
pub trait Reconciler: 'static {
    /// What it reconciles, as logs name it.
    const NAME: &str;
    /// How many reconciles may run at once. Two of the same object never do.
    const CONCURRENCY: usize = DEFAULT_CONCURRENCY;

    fn queue(&self) -> &Queue;

    /// Reconcilers that ask for the same watch share one connection.
    fn watches(&self) -> Vec<Watch> {
        Vec::new()
    }

    /// Gets every event of [`Self::watches`], and enqueues the objects that need a reconcile. It must not block.
    fn on_event(&self, _event: &WatchEvent) {}

    /// Returns how soon to reconcile again even if nothing changes. An error is retried with backoff, and `failures`
    /// counts those in a row. The future may be dropped at any `await`.
    async fn reconcile(&self, name: &ObjectName, failures: u32) -> Result<Option<Duration>>;
}
