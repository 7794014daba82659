//! Receiving a forge's push webhook. A webhook can only make a poll happen now.
//!
//! Any replica may get the request, so the replica relays the push through an annotation that the leader
//! watches.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use serde::Deserialize;
use serde_json::json;
use sha2::Sha256;
use subtle::ConstantTimeEq;
use tokio::sync::Semaphore;
use tracing::warn;

use super::metrics::GitMetrics;
use super::repositories::push_key;
use crate::api::ResourceKind;
use crate::api::names::{ObjectName, PUSHED, PUSHES};
use crate::controller::context::Context;
use crate::controller::kernel::watch::event::WatchEvent;
use crate::controller::settings::Settings;
use crate::store::objects;

/// A body must be read before its signature can be checked, so these limits bound the memory that an
/// unauthenticated client can use.
const MAX_BODY: usize = 2 << 20;
const MAX_REQUESTS: usize = 16;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

struct Receiver {
    client: Client,
    metrics: GitMetrics,
    secret: ObjectName,
    token: String,
    permits: Semaphore,
}

/// GitHub and Gitea describe the `repository`. GitLab describes the `project`, and in some events both.
#[derive(Deserialize)]
struct Push {
    repository: Option<Urls>,
    project: Option<Urls>,
}

/// GitLab sends each URL under several names.
#[derive(Deserialize)]
struct Urls {
    clone_url: Option<String>,
    ssh_url: Option<String>,
    git_http_url: Option<String>,
    git_ssh_url: Option<String>,
}

type Refusal = (StatusCode, &'static str);

/// The keys of the pushed repository, if `event` relays a webhook that a replica has just received.
pub fn pushed_keys<'a>(event: &'a WatchEvent, settings: &Settings) -> Option<&'a str> {
    let secret = event.object(ResourceKind::Secret)?;
    let is_the_relay = secret.name.name == PUSHES && secret.name.namespace == settings.own_namespace;
    is_the_relay.then(|| secret.annotation(PUSHED).unwrap_or_default())
}

pub fn router(Context { client, settings }: &Context, metrics: &GitMetrics, token: &str) -> Router {
    let receiver = Receiver {
        client: client.clone(),
        metrics: metrics.clone(),
        secret: ObjectName::new(&settings.own_namespace, PUSHES),
        token: token.trim().into(),
        permits: Semaphore::new(MAX_REQUESTS),
    };
    Router::new().fallback(post(receive)).with_state(Arc::new(receiver))
}

async fn receive(State(receiver): State<Arc<Receiver>>, request: Request) -> Result<StatusCode, Refusal> {
    let result = receiver.relay_push(request).await;
    receiver.metrics.count_webhook(result.is_ok());
    result.map(|()| StatusCode::ACCEPTED)
}

impl Receiver {
    async fn relay_push(&self, request: Request) -> Result<(), Refusal> {
        let _permit = self
            .permits
            .try_acquire()
            .map_err(|_| (StatusCode::TOO_MANY_REQUESTS, "Too many requests at once.\n"))?;
        let (parts, body) = request.into_parts();
        let body = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(body, MAX_BODY))
            .await
            .ok()
            .and_then(Result::ok);
        let body =
            body.ok_or((StatusCode::PAYLOAD_TOO_LARGE, "The body is over 2 MiB, or came too slowly.\n"))?;
        let annotation_value = format!(
            "{} {}",
            parse_push_keys(&self.token, &parts.headers, &body)?.join(" "),
            Timestamp::now()
        );
        let patch = json!({"metadata": {"annotations": {PUSHED: annotation_value}}});
        objects::merge::<Secret>(&self.client, &self.secret, &patch).await.map(drop).map_err(|error| {
            warn!("cannot note a push in Secret {}: {error}", self.secret);
            (StatusCode::SERVICE_UNAVAILABLE, "The push cannot be noted.\n")
        })
    }
}

/// The keys of the repository that a signed request is about.
fn parse_push_keys(token: &str, headers: &HeaderMap, body: &[u8]) -> Result<Vec<String>, Refusal> {
    if token.is_empty() || !is_signed(token.as_bytes(), headers, body) {
        return Err((StatusCode::UNAUTHORIZED, "The signature or the token is missing or wrong.\n"));
    }
    // By default, GitHub sends a form.
    let form = body.starts_with(b"payload=").then(|| form_urlencoded::parse(body).next()).flatten();
    let json = form.as_ref().map_or(body, |(_, payload)| payload.as_bytes());
    let push: Push = serde_json::from_slice(json)
        .map_err(|_| (StatusCode::BAD_REQUEST, "The body is no event of a forge.\n"))?;
    let described = [push.repository, push.project].into_iter().flatten();
    let urls = described.flat_map(|urls| [urls.clone_url, urls.ssh_url, urls.git_http_url, urls.git_ssh_url]);
    Ok(urls.filter_map(|url| push_key(&url?)).collect::<BTreeSet<_>>().into_iter().collect())
}

/// Gitea sends GitHub's header too. GitLab sends the token itself.
fn is_signed(token: &[u8], headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name| headers.get(name).map(|value| value.as_bytes());
    match header("X-Hub-Signature-256").and_then(|value| hex::decode(value.strip_prefix(b"sha256=")?).ok()) {
        Some(signature) => Hmac::<Sha256>::new_from_slice(token)
            .is_ok_and(|mac| mac.chain_update(body).verify_slice(&signature).is_ok()),
        None => header("X-Gitlab-Token").is_some_and(|value| value.ct_eq(token).into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signed(key: &str, body: &str) -> (&'static str, String) {
        let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(body);
        ("x-hub-signature-256", format!("sha256={}", hex::encode(mac.finalize().into_bytes())))
    }

    #[test]
    fn whole_events_in_each_forges_documented_shape_name_their_repository() {
        let events = std::fs::read_to_string("tests/forges/webhooks.json").unwrap();
        let events: serde_json::Value = serde_json::from_str(&events).unwrap();
        for (name, event) in events["events"].as_object().unwrap() {
            let body = event.to_string();
            let (header, value) =
                if name.starts_with("gitlab") { ("x-gitlab-token", "k".into()) } else { signed("k", &body) };
            let headers = HeaderMap::from_iter([(header.parse().unwrap(), value.parse().unwrap())]);
            let expected = vec![push_key("https://forge.test/shop/platform").unwrap()];
            assert_eq!(parse_push_keys("k", &headers, body.as_bytes()), Ok(expected), "{name}");
        }
    }

    #[test]
    fn only_a_request_with_the_right_signature_or_token_names_its_repository() {
        let github = r#"{"repository": {"clone_url": "https://forge.test/a/b.git", "ssh_url": null}}"#;
        let form = &form_urlencoded::Serializer::new(String::new()).append_pair("payload", github).finish();
        let gitlab = r#"{"project": {"git_ssh_url": "git@forge.test:a/b.git"}, "repository": {"url": "x"}}"#;
        let token = |text: &str| ("x-gitlab-token", text.to_owned());
        for (key, (header, value), body, expected) in [
            ("k", signed("k", github), github, Ok(())),
            ("k", signed("k", form), form, Ok(())),
            ("k", token("k"), gitlab, Ok(())),
            ("k", signed("other", github), github, Err(401)),
            ("k", signed("k", gitlab), github, Err(401)),
            ("k", token("kk"), gitlab, Err(401)),
            ("k", ("x-other", "k".into()), github, Err(401)),
            ("", token(""), gitlab, Err(401)),
            ("k", token("k"), "no JSON", Err(400)),
        ] {
            let headers = HeaderMap::from_iter([(header.parse().unwrap(), value.parse().unwrap())]);
            let found = parse_push_keys(key, &headers, body.as_bytes()).map_err(|refusal| refusal.0.as_u16());
            assert_eq!(
                found,
                expected.map(|()| vec![push_key("https://forge.test/a/b").unwrap()]),
                "{header} {body}"
            );
        }
    }
}
