//! A real HTTP server for Notifiers to post to.

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use tokio::sync::watch;

use super::{Value, servers, until};

#[derive(Clone, Debug)]
pub struct Post {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

impl Post {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub struct Receiver {
    pub url: String,
    accepted: watch::Sender<Vec<Post>>,
    /// With `None` the server does not answer at all.
    pub status: watch::Sender<Option<StatusCode>>,
}

impl Receiver {
    /// Serves HTTPS. A redirect leads to `/redirected`, which accepts anything.
    pub async fn start() -> Self {
        let accepted = watch::Sender::new(Vec::new());
        let status = watch::Sender::new(Some(StatusCode::OK));
        let shared = (accepted.clone(), status.clone());
        let answer = move |uri: Uri, headers: HeaderMap, body: String| {
            let accepted = shared.0.clone();
            let status = *shared.1.borrow();
            async move {
                let status = if uri.path() == "/redirected" { Some(StatusCode::OK) } else { status };
                let Some(status) = status else { return std::future::pending().await };
                let post = Post { path: uri.path().into(), headers, body };
                accepted.send_modify(|posts| posts.extend(status.is_success().then_some(post)));
                (status, [(header::LOCATION, "/redirected")])
            }
        };
        Self { url: servers::serve_tls(Router::new().fallback(answer)).await, accepted, status }
    }

    pub fn host(&self) -> &str {
        self.url.trim_start_matches("https://")
    }

    pub fn accepted(&self, path: &str) -> Vec<Post> {
        self.accepted.borrow().iter().filter(|post| post.path == path).cloned().collect()
    }

    /// Returns as soon as a message with these words is accepted.
    pub async fn arrival_of(&self, words: &str) {
        let has_arrived = |posts: &Vec<Post>| posts.iter().any(|post| post.body.contains(words));
        self.accepted.subscribe().wait_for(has_arrived).await.unwrap();
    }

    pub async fn until_accepted(&self, path: &str, count: usize) -> Vec<Post> {
        until(&format!("{count} messages at {path}"), async || {
            let posts = self.accepted(path);
            if posts.len() >= count { Ok(posts) } else { Err(format!("{posts:?}")) }
        })
        .await
    }
}
