//! Watches that retry after an error.

use std::time::Duration;

use backon::ExponentialBuilder;
use futures::{Stream, TryStreamExt};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, ExponentialBackoff};
use tracing::{debug, warn};

use crate::text;

/// kube's default grows to 30 seconds, and no change would be noticed for that long after an outage.
const RETRY: Duration = Duration::from_secs(2);

/// Logs each error of `watch`, and pauses after the error. `what` is the plural of the watched kind.
pub fn retrying<T>(
    what: String,
    watch: impl Stream<Item = watcher::Result<T>>,
) -> impl Stream<Item = watcher::Result<T>> {
    let delays = ExponentialBuilder::new().with_min_delay(RETRY).with_max_delay(RETRY).without_max_times();
    let log = move |error: &watcher::Error| {
        if has_expired(error) {
            debug!("listing {what} anew");
        } else {
            warn!("cannot watch {what}: {}", text::line(&text::causes(error), 500));
        }
    };
    watch.inspect_err(log).backoff(ExponentialBackoff::from(delays))
}

/// The API server ends every watch sooner or later, so an expired watch is not a failure.
pub fn has_expired(error: &watcher::Error) -> bool {
    matches!(error, watcher::Error::WatchError(status) if status.code == 410)
}
