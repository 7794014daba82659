//! How long the runner keeps trying the API server.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::store::{Error, Result};

const PAUSE: Duration = Duration::from_millis(500);
/// A refusal may be temporary, because a new Role takes a moment to reach every API server.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Retries an outage indefinitely, and a refusal for a limited time. An internal error counts as an outage:
/// the API server returns one when etcd or a webhook is unavailable.
pub async fn with_retries<T, F: Future<Output = Result<T>>>(mut call: impl FnMut() -> F) -> Result<T> {
    let mut refused_since = None;
    let mut has_warned = false;
    loop {
        let error = match call().await {
            Ok(value) => return Ok(value),
            Err(Error::LostRace) => continue,
            Err(error) => error,
        };
        match error {
            Error::Unavailable(_) | Error::Refused { code: 500, .. } => refused_since = None,
            Error::Refused { .. }
                if refused_since.get_or_insert_with(Instant::now).elapsed() < REFUSAL_TIMEOUT => {}
            _ => return Err(error),
        }
        if !std::mem::replace(&mut has_warned, true) {
            warn!("retrying: {error}");
        }
        sleep(PAUSE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_outage_is_waited_out_but_a_lasting_refusal_is_not() {
        let start = Instant::now();
        let is_back = || start.elapsed() > Duration::from_secs(3600);
        let outage =
            with_retries(|| async { is_back().then_some(()).ok_or(Error::Unavailable(String::new())) });
        assert!(outage.await.is_ok());
        let has_recovered = || start.elapsed() > Duration::from_secs(7200);
        let error = || Error::Refused { code: 500, message: String::new() };
        assert!(with_retries(|| async { has_recovered().then_some(()).ok_or_else(error) }).await.is_ok());
        let refusal =
            with_retries(|| async { Err::<(), _>(Error::Refused { code: 403, message: String::new() }) });
        assert!(refusal.await.is_err());
    }
}
