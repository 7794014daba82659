//! Watches that retry after an error.

use std::time::Duration;

use kube::runtime::watcher;
use tracing::{debug, warn};

use crate::text;

const RETRY: Duration = Duration::from_secs(2);

/// Returns false for a watch that has merely expired.
pub async fn pause_after(what: &str, error: &watcher::Error) -> bool {
    if matches!(error, watcher::Error::WatchError(status) if status.code == 410) {
        debug!("listing {what} anew");
        return false;
    }
    warn!("cannot watch {what}: {}", text::line(&text::causes(error), 500));
    tokio::time::sleep(RETRY).await;
    true
}
