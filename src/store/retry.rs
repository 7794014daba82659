//! Repeating a request that the API server answered with 429 or 5xx.
//!
//! A write may have been carried out in spite of such a response. If the write creates an object or names a
//! resource version, the retry then gets a 409, which callers treat as a lost race.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, Request, Response, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use kube::Client;
use kube::client::Body;
use tokio::time::{Instant, sleep};

/// The delays are short, so that a lasting failure soon shows in a status.
const DELAYS: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(150), Duration::from_millis(400)];
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);
/// A failure that takes this long is a timeout, such as a webhook's, and each repetition would cost as much.
const SLOW: Duration = Duration::from_secs(1);

pub fn wrap(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    Client::new(tower::service_fn(move |request| send(client.clone(), request)), namespace)
}

async fn send(client: Client, request: Request<Body>) -> kube::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let mut delays = DELAYS.into_iter();
    loop {
        let began = Instant::now();
        let answer = client.send(Request::from_parts(head.clone(), body.clone().into())).await?;
        if answer.status() != StatusCode::TOO_MANY_REQUESTS && !answer.status().is_server_error() {
            return Ok(answer);
        }
        // Read the body now, since the connection may not outlast the wait.
        let (answer, response_body) = answer.into_parts();
        let response_body = response_body.collect_bytes().await?;
        let asked = retry_after(&answer.headers, Timestamp::now());
        let delay = if asked.is_some() || began.elapsed() < SLOW { delays.next() } else { None };
        // Wait after the last attempt too, because the caller cannot see the header and may retry at once.
        if let Some(wait) = asked.max(delay) {
            sleep(wait).await;
        }
        if delay.is_none() {
            return Ok(Response::from_parts(answer, response_body.into()));
        }
    }
}

/// The API server gives seconds. A gateway in front of it may give a date.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until_date = || DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(now).try_into().ok();
    Some(text.parse().ok().map(Duration::from_secs).or_else(until_date)?.min(MAX_RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    /// The times in milliseconds at which each request arrives, then the time the caller gets its response.
    async fn times(code: u16, retry_after: Option<&'static str>, latency: Duration) -> Vec<u128> {
        let start = Instant::now();
        let times = Arc::new(Mutex::new(Vec::new()));
        let noted = times.clone();
        let server = tower::service_fn(move |_| {
            noted.lock().unwrap().push(start.elapsed().as_millis());
            let answer =
                retry_after.iter().fold(Response::builder(), |builder, at| builder.header(RETRY_AFTER, *at));
            async move {
                sleep(latency).await;
                answer.status(code).body(Body::empty())
            }
        });
        let answer = wrap(Client::new(server, "default")).send(Request::new(Body::empty())).await.unwrap();
        assert_eq!(answer.status(), code);
        times.lock().unwrap().iter().copied().chain([start.elapsed().as_millis()]).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_is_sent_or_handed_back_before_the_time_that_the_server_names() {
        assert_eq!(times(429, Some("2"), Duration::ZERO).await, [0, 2000, 4000, 6000, 8000]);
        assert_eq!(times(503, Some("86400"), Duration::ZERO).await, [0, 60_000, 120_000, 180_000, 240_000]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_that_lasts_comes_back_less_than_a_second_later_than_with_no_retry() {
        for retry_after in [None, Some("0"), Some("soon")] {
            assert_eq!(times(500, retry_after, Duration::ZERO).await, [0, 50, 200, 600, 600]);
        }
        assert_eq!(times(500, None, Duration::from_secs(10)).await, [0, 10_000]);
    }

    #[test]
    fn the_time_may_be_a_date() {
        let headers = HeaderMap::from_iter([(RETRY_AFTER, "Sat, 31 Jan 2026 12:00:30 GMT".parse().unwrap())]);
        let at = |now: &str| retry_after(&headers, now.parse().unwrap());
        assert_eq!(at("2026-01-31T12:00:00Z"), Some(Duration::from_secs(30)));
        assert_eq!(at("2026-01-31T12:01:00Z"), None);
    }
}
