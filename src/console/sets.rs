//! The data and the actions for the screen of a ConfigurationSet.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::{Problem, Result};
use super::viewer::{Console, Viewer};
use crate::api::ConfigurationSet;
use crate::api::names::{ObjectName, is_dns_label};
use crate::view::cluster::Cluster;
use crate::view::error::fail;
use crate::view::{plan, sets, status};

/// The set that the path names, as the viewer has just read it.
pub struct Subject {
    cluster: Cluster,
    set: ConfigurationSet,
}

impl FromRequestParts<Arc<Console>> for Subject {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        let Viewer { cluster, .. } = Viewer::from_request_parts(request, console).await?;
        let path = Path::<(String, String)>::from_request_parts(request, console).await;
        let name = path.ok().map(|Path((namespace, name))| ObjectName::new(namespace, name));
        let name =
            name.ok_or(Problem(StatusCode::NOT_FOUND, "That is no name of a ConfigurationSet.".into()))?;
        Ok(Self { set: sets::get(&cluster, &name).await?, cluster })
    }
}

#[derive(Deserialize)]
pub struct Scope {
    namespace: Option<String>,
}

/// Someone who may not list them in all namespaces gets those of the namespace that they have named.
pub async fn list(viewer: Viewer, Query(Scope { namespace }): Query<Scope>) -> Result<Json<Value>> {
    let mut all = sets::visible(&viewer.cluster, None, ListParams::default()).await?;
    if let Some(namespace) = namespace.filter(|namespace| all.is_empty() && is_dns_label(namespace)) {
        all = sets::visible(&viewer.cluster, Some(&namespace), ListParams::default()).await?;
    }
    Ok(Json(all.iter().map(sets::summary).collect()))
}

pub async fn overview(Subject { set, .. }: Subject) -> Json<Value> {
    let promotable = set.stages().iter().filter(|stage| sets::waiting_commit(&set, stage).is_some());
    let mut overview = sets::summary(&set);
    overview["promotable"] = promotable.map(|stage| stage.name.as_str()).collect();
    Json(overview)
}

#[derive(Deserialize)]
pub struct Stage {
    stage: String,
}

/// The plans of one stage that wait for approval.
pub async fn waiting(
    Subject { cluster, set }: Subject,
    Query(Stage { stage }): Query<Stage>,
) -> Result<Json<Value>> {
    let members = sets::members(&cluster, &set, Some(&stage)).await?;
    let plans = members.iter().filter_map(|member| {
        let (id, run) = (plan::waiting_id(member)?, plan::summary(member)?.run?);
        let deletion = status::deletion_notice(member);
        Some(json!({"namespace": member.namespace(), "name": member.name_any(), "id": id, "run": run, "deletion": deletion}))
    });
    Ok(Json(plans.collect()))
}

#[derive(Deserialize)]
pub struct Promotion {
    stage: String,
    /// The commit on the screen.
    commit: String,
}

pub async fn promote(
    Subject { cluster, set }: Subject,
    Json(Promotion { stage, commit }): Json<Promotion>,
) -> Result<Json<String>> {
    let (_, waiting) = sets::promotable(&set, Some(&stage))?;
    if waiting != commit {
        fail::<()>(format!("the commit that waits is {waiting} by now"))?;
    }
    sets::promote(&cluster, &set, &stage, waiting).await?;
    Ok(Json(format!("Promoted commit {waiting:.12} to stage {stage}.")))
}
