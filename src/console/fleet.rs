//! All the Configurations that a viewer may list, and then each change, as lines of JSON.
//!
//! Each viewer has a list and a watch of their own, so that RBAC decides what they see. Nothing is kept: a
//! Configuration is cut down to its row as it arrives.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, Sender};

use super::problem::{Problem, Result};
use super::viewer::{Console, Viewer};
use crate::api::names::ObjectName;
use crate::api::{Attention, Configuration, Reason};
use crate::store::configurations::{Undecoded, cached};
use crate::store::{self, listing, objects};
use crate::text;
use crate::view::status;

/// Each new watch is authorised again, and shows the page that the console is still running.
const WATCH_SECONDS: u32 = 20;
const MAX_NAMESPACES: usize = 50;
/// How many lines may wait for a slow browser.
const BACKLOG: usize = 256;

#[derive(Deserialize)]
pub struct Hints {
    /// Comma-separated.
    #[serde(default)]
    namespaces: String,
}

pub async fn follow(
    State(console): State<Arc<Console>>,
    viewer: Viewer,
    Query(hints): Query<Hints>,
) -> Result<impl IntoResponse> {
    let client = viewer.cluster.client;
    let hinted = hints.namespaces.split(',').chain(console.namespaces.iter().map(String::as_str));
    let scopes = scopes(&client, hinted).await?;
    let (lines, mut receiver) = mpsc::channel(BACKLOG);
    tokio::spawn(async move {
        let session = viewer.signed_in_until.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        // However the stream ends, the page reconnects.
        tokio::select! {
            () = tokio::time::sleep(session) => {}
            Err(error) = relay(&client, &scopes, &lines) => {
                if !matches!(error, store::Error::Refused { code: 410, .. }) {
                    let _ = lines.send(line(&json!({"problem": Problem::from(error).sentence()}))).await;
                }
            }
            () = lines.closed() => {}
        }
    });
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context)).ready_chunks(BACKLOG);
    // The second header keeps ingress-nginx from holding lines back.
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    Ok((headers, Body::from_stream(chunks.map(|lines| Ok::<_, Infallible>(lines.concat())))))
}

/// `None` is all namespaces. Kubernetes cannot list the namespaces in which a user has rights, so the
/// `hinted` namespaces are tried.
async fn scopes<'a>(client: &Client, hinted: impl Iterator<Item = &'a str>) -> Result<Vec<Option<String>>> {
    let may_list = async |scope: Option<String>| {
        let nothing = cached(ListParams::default().fields("metadata.name=-"));
        match api(client, scope.as_deref()).list(&nothing).await.map_err(store::Error::from) {
            Err(store::Error::Refused { code: 403, .. }) => Ok(None),
            listed => listed.map(|_| Some(scope)),
        }
    };
    if may_list(None).await?.is_some() {
        return Ok(vec![None]);
    }
    let hinted: BTreeSet<_> = hinted
        .filter(|namespace| ObjectName::new(*namespace, "any").is_valid())
        .take(MAX_NAMESPACES)
        .collect();
    let allowed: Vec<_> = try_join_all(hinted.into_iter().map(|namespace| may_list(Some(namespace.into()))))
        .await?
        .into_iter()
        .flatten()
        .collect();
    if allowed.is_empty() {
        return Err(Problem(
            StatusCode::FORBIDDEN,
            "You may not list configurations across all namespaces.".into(),
        ));
    }
    Ok(allowed)
}

async fn relay(client: &Client, scopes: &[Option<String>], lines: &Sender<String>) -> store::Result<()> {
    let mut versions = Vec::new();
    for scope in scopes {
        // The few Configurations that need attention are sent first. Before Kubernetes 1.31, the field
        // selector for them does not work.
        let _ =
            list(client, scope.as_deref(), ListParams::default().fields("status.attention!="), lines).await;
    }
    for scope in scopes {
        versions.push(list(client, scope.as_deref(), ListParams::default(), lines).await?);
    }
    let _ = lines.send(line(&json!({"listed": Vec::from_iter(scopes.iter().flatten())}))).await;
    try_join_all(
        scopes.iter().zip(versions).map(|(scope, version)| watch(client, scope.as_deref(), version, lines)),
    )
    .await?;
    Ok(())
}

/// Returns the version to watch from.
async fn list(
    client: &Client,
    scope: Option<&str>,
    params: ListParams,
    lines: &Sender<String>,
) -> store::Result<String> {
    let request = kube::core::Request::new(Configuration::url_path(&(), scope)).list(&cached(params));
    let lines = lines.clone();
    listing::read(client, request.map_err(kube::Error::BuildRequest)?, move |object| {
        lines.blocking_send(row(object)).is_ok()
    })
    .await
}

async fn watch(
    client: &Client,
    scope: Option<&str>,
    mut version: String,
    lines: &Sender<String>,
) -> store::Result<()> {
    loop {
        let mut events =
            api(client, scope).watch(&WatchParams::default().timeout(WATCH_SECONDS), &version).await?.boxed();
        while let Some(event) = events.try_next().await? {
            let update;
            (version, update) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    (object.resource_version().unwrap_or_default(), row(object))
                }
                WatchEvent::Deleted(object) => (
                    object.resource_version().unwrap_or_default(),
                    line(&json!({"removed": ObjectName::of(object.meta()).to_string()})),
                ),
                WatchEvent::Bookmark(bookmark) => (bookmark.metadata.resource_version, String::new()),
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            let _ = lines.send(update).await;
        }
        let _ = lines.send(line(&json!({}))).await;
    }
}

fn api(client: &Client, scope: Option<&str>) -> Api<Undecoded> {
    scope.map_or_else(|| Api::all(client.clone()), |namespace| objects::api(client, namespace))
}

fn row(object: Undecoded) -> String {
    let configuration = object.decode_status();
    let attention = status::attention(&configuration);
    let message = match configuration.reason() {
        _ if attention.is_some_and(|attention| attention != Attention::AwaitingApproval) => {
            status::attention_message(&configuration).map(str::to_owned)
        }
        Some(Reason::AwaitingApproval | Reason::WaitingForWindow) => {
            configuration.status.as_ref().and_then(|status| Some(status.plan.as_ref()?.to_string()))
        }
        Some(Reason::Applied) => None,
        _ => status::message(&configuration).map(str::to_owned),
    };
    line(&json!({"row": {
        "namespace": configuration.namespace(), "name": configuration.name_any(),
        "labels": configuration.labels(), "reason": status::reason(&configuration),
        "kind": configuration.reason().map(Reason::kind), "attention": attention,
        "isDeleted": configuration.is_deleted(), "message": text::line(&message.unwrap_or_default(), 200),
        "lastRun": configuration.runs().first().map(|run| &run.started_at),
    }}))
}

fn line(value: &Value) -> String {
    format!("{value}\n")
}
