//! What the screens of one Configuration read. No spec is passed on, since it may hold secrets.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::{Problem, Result};
use super::viewer::{Console, Viewer};
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec, Reason, given};
use crate::model::module::git::for_display;
use crate::model::pull_request::texts;
use crate::model::report::{CHECK_LOG, CUT, LOG};
use crate::model::run_history::{Part, PastRun};
use crate::view::cluster::Cluster;
use crate::view::error::Error;
use crate::view::plan::Shown;
use crate::view::policies::Standing;
use crate::view::report::Report;
use crate::view::{self, plan_text, status};

/// The Configuration that the path names, as the viewer has just read it.
pub struct Subject {
    pub cluster: Cluster,
    pub it: Configuration,
}

impl FromRequestParts<Arc<Console>> for Subject {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self> {
        let Viewer { cluster, .. } = Viewer::from_request_parts(request, console).await?;
        let path = Path::<(String, String)>::from_request_parts(request, console).await;
        let name = path
            .ok()
            .map(|Path((namespace, name))| ObjectName::new(namespace, name))
            .filter(ObjectName::is_valid);
        let name =
            name.ok_or(Problem(StatusCode::NOT_FOUND, "That is no name of a Configuration.".into()))?;
        Ok(Self { it: cluster.configuration_named(&name).await?, cluster })
    }
}

impl Subject {
    async fn report(&self) -> view::error::Result<Report> {
        Report::of(&self.cluster, &self.it).await
    }
}

/// With neither, the latest.
#[derive(Deserialize)]
pub struct Which {
    run: Option<u32>,
    pr: Option<u32>,
}

pub async fn overview(Subject { it, .. }: Subject) -> Json<Value> {
    Json(json!({
        "reason": status::reason(&it), "kind": it.reason().map(Reason::kind),
        "attention": status::attention(&it),
        "headline": status::headline(&it), "message": status::message(&it), "next": status::next_step(&it),
        "source": source(&it.spec), "engine": it.spec.engine, "provider": it.spec.provider().map(|it| it.to_string()),
        "connectionSecret": it.connection_secret().map(|it| it.to_string()),
        "isSuspended": it.spec.suspend == Some(true), "followsPullRequests": it.spec.pull_requests().is_some(),
        "waitingId": view::plan::waiting_id(&it), "unappliedId": view::plan::unapplied_id(&it),
        "status": it.status.clone().unwrap_or_default(),
    }))
}

fn source(spec: &ConfigurationSpec) -> Value {
    let reference =
        spec.git_ref.as_ref().and_then(|it| given(&it.commit).or(given(&it.tag)).or(given(&it.branch)));
    let other = spec.source.clone().unwrap_or_default();
    let (address, version) = match () {
        () if let Some(it) = &other.oci => (for_display(&it.url), given(&it.tag).or(given(&it.digest))),
        () if let Some(it) = &other.registry => (it.module.clone(), given(&it.version)),
        () if let Some(it) = &other.flux_ref => (format!("{} {}", it.kind.name(), it.name), None),
        () if let Some(it) = &other.config_map_ref => (format!("ConfigMap {}", it.name), None),
        () if let Some(it) = &other.secret_ref => (format!("Secret {}", it.name), None),
        () if let Some(url) = given(&spec.remote).filter(|_| given(&spec.hcl).is_none()) => {
            (for_display(url), reference)
        }
        () => ("Inline in the spec".into(), None),
    };
    json!({"address": address, "version": version, "path": given(&spec.path)})
}

pub async fn rights(Subject { cluster, it }: Subject) -> Result<impl IntoResponse> {
    Ok(Json(view::rights::missing(&cluster, &it).await?))
}

pub async fn policies(Subject { cluster, it }: Subject) -> Result<impl IntoResponse> {
    Ok(Json(Standing::of(&cluster, &it).await?))
}

pub async fn graph(Subject { cluster, it }: Subject) -> Result<impl IntoResponse> {
    Ok(Json(view::graph::around(&cluster, &it).await?))
}

pub async fn resources(subject: Subject) -> Result<impl IntoResponse> {
    Ok(Json(subject.report().await?.resources()))
}

/// Whoever may not read the report still sees the runs that status has.
pub async fn runs(subject: Subject) -> Result<Json<Value>> {
    let (history, withheld) = match subject.report().await {
        Err(Error::Forbidden(why)) => (Vec::new(), Some(why)),
        report => (report?.runs(), None),
    };
    let row = |run: &PastRun| {
        let mut row = json!(run);
        row["operation"] = json!(run.operation.to_string());
        row["causes"] = run.causes.iter().map(ToString::to_string).collect();
        row["reviews"] = run
            .reviews
            .iter()
            .map(|it| json!({"who": view::runs::reviewer(it), "comment": it.comment}))
            .collect();
        row
    };
    Ok(Json(
        json!({"runs": Vec::from_iter(view::runs::all(&subject.it, history).iter().map(row)), "withheld": withheld}),
    ))
}

pub async fn log(subject: Subject, Query(which): Query<Which>) -> Result<Json<Value>> {
    let (it, report) = (&subject.it, subject.report().await?);
    let is_under_way = |number| it.runs().iter().any(|run| run.number == number && run.result.is_none());
    let text = match (which.pr, which.run.or(it.runs().first().map(|it| it.number))) {
        (Some(number), _) => view::plan::of_pull_request(it, &report, number, texts::Part::Log)?.text,
        (None, Some(number)) => match report.text(number, Part::Log, &[LOG, CHECK_LOG]) {
            Err(_) if is_under_way(number) => String::new(),
            text => text?,
        },
        (None, None) => String::new(),
    };
    Ok(Json(json!({"progress": view::log::progress(&text), "text": text})))
}

/// Whoever may not read the report still sees the summary that status has, and can answer it.
pub async fn plan(subject: Subject, Query(which): Query<Which>) -> Result<Response> {
    #[derive(serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Plan<'a> {
        run: u32,
        summary: Option<crate::api::Plan>,
        text: &'a str,
        is_cut: bool,
        withheld: Option<String>,
        #[serde(flatten)]
        parsed: plan_text::Parsed<'a>,
    }
    let it = &subject.it;
    let in_status = view::plan::summary(it)
        .filter(|plan| which.pr.is_none() && which.run.is_none_or(|run| plan.run == Some(run)));
    let (Shown { run, text, summary }, withheld) = match (subject.report().await, which.pr) {
        (Err(Error::Forbidden(why)), _) if let Some(plan) = in_status => {
            let run = plan.run.unwrap_or_default();
            (Shown { run, text: String::new(), summary: Some(plan.clone()) }, Some(why))
        }
        (report, Some(number)) => {
            (view::plan::of_pull_request(it, &report?, number, texts::Part::Plan)?, None)
        }
        (report, None) => (view::plan::of_run(it, &report?, which.run)?, None),
    };
    let (is_cut, parsed) = (text.contains(CUT), plan_text::parse(&text));
    Ok(Json(Plan { run, summary, text: &text, is_cut, withheld, parsed }).into_response())
}
