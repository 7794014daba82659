//! The data for the screens of one Configuration. The spec is never passed on, since it may hold secrets.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use serde::Deserialize;
use serde_json::{Value, json};

use super::problem::{Problem, Result};
use super::viewer::{Console, Viewer};
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec, Operation, Reason, non_empty};
use crate::model::plan::Diff;
use crate::model::pull_request::texts;
use crate::model::run::history::{Part, PastRun};
use crate::model::run::report::{CHECK_LOG, LOG};
use crate::model::run::review::Review;
use crate::model::source::git::for_display;
use crate::text;
use crate::view::cluster::Cluster;
use crate::view::error::Error;
use crate::view::plan::Shown;
use crate::view::policies::PolicyStanding;
use crate::view::report::ReportSecret;
use crate::view::{self, status};

/// The Configuration that the path names, as the viewer has just read it.
pub struct Subject {
    pub cluster: Cluster,
    pub configuration: Configuration,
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
        Ok(Self { configuration: cluster.configuration_named(&name).await?, cluster })
    }
}

impl Subject {
    async fn report(&self) -> view::error::Result<ReportSecret> {
        ReportSecret::of(&self.cluster, &self.configuration).await
    }
}

/// With neither `run` nor `pr`, the latest run.
#[derive(Deserialize)]
pub struct ScreenQuery {
    run: Option<String>,
    pr: Option<String>,
}

impl ScreenQuery {
    /// The numbers of the run and of the pull request.
    fn numbers(&self) -> Result<(Option<u32>, Option<u32>)> {
        let parse = |given: &Option<String>, what: &str| {
            let unknown = |given| {
                Problem(
                    StatusCode::NOT_FOUND,
                    format!("{:?} is not the number of a {what}.", text::line(given, 40)),
                )
            };
            given.as_deref().map(|given| given.parse().map_err(|_| unknown(given))).transpose()
        };
        Ok((parse(&self.run, "run")?, parse(&self.pr, "pull request")?))
    }
}

#[derive(Deserialize)]
pub struct PlanId {
    id: String,
}

pub async fn overview(Subject { configuration, .. }: Subject) -> Json<Value> {
    Json(json!({
        "reason": status::reason(&configuration), "kind": configuration.reason().map(Reason::kind),
        "attention": status::attention(&configuration), "attentionMessage": status::further_message(&configuration),
        "deletion": status::deletion_notice(&configuration), "runToRead": run_to_read(&configuration),
        "headline": status::headline(&configuration), "message": status::message(&configuration), "next": status::next_step(&configuration),
        "source": source(&configuration.spec), "engine": configuration.spec.engine, "provider": configuration.spec.provider().map(|name| name.to_string()),
        "connectionSecret": configuration.connection_secret().map(|name| name.to_string()),
        "isSuspended": configuration.spec.suspend == Some(true), "followsPullRequests": configuration.spec.pull_requests().is_some(),
        "waitingId": view::plan::waiting_id(&configuration), "unappliedId": view::plan::unapplied_id(&configuration),
        "status": configuration.status.clone().unwrap_or_default(),
    }))
}

/// The run whose log explains a failure. The logs of later previews do not explain the failure.
fn run_to_read(configuration: &Configuration) -> Option<u32> {
    let last_check =
        configuration.runs().iter().find(|run| run.operation == Operation::Check && run.result.is_some());
    let has_check_failed =
        configuration.condition("Drifted").is_some_and(|drifted| drifted.reason == "CheckFailed");
    let failed_check = if has_check_failed { last_check.map(|run| run.number) } else { None };
    configuration.status.as_ref()?.failed_run.or(failed_check)
}

fn source(spec: &ConfigurationSpec) -> Value {
    let reference = spec.git_ref.as_ref().and_then(|git_ref| {
        non_empty(&git_ref.commit).or(non_empty(&git_ref.tag)).or(non_empty(&git_ref.branch))
    });
    let other = spec.source.clone().unwrap_or_default();
    let (address, version) = if let Some(oci) = &other.oci {
        (for_display(&oci.url), non_empty(&oci.tag).or(non_empty(&oci.digest)))
    } else if let Some(registry) = &other.registry {
        (registry.module.clone(), non_empty(&registry.version))
    } else if let Some(flux) = &other.flux_ref {
        (format!("{} {}", flux.kind.name(), flux.name), None)
    } else if let Some(config_map) = &other.config_map_ref {
        (format!("ConfigMap {}", config_map.name), None)
    } else if let Some(secret) = &other.secret_ref {
        (format!("Secret {}", secret.name), None)
    } else if let Some(url) = non_empty(&spec.remote)
        && non_empty(&spec.hcl).is_none()
    {
        (for_display(url), reference)
    } else {
        ("Inline in the spec".into(), None)
    };
    json!({"address": address, "version": version, "path": non_empty(&spec.path)})
}

pub async fn rights(Subject { cluster, configuration }: Subject) -> Result<impl IntoResponse> {
    Ok(Json(view::rights::missing(&cluster, &configuration).await?))
}

pub async fn policies(Subject { cluster, configuration }: Subject) -> Result<impl IntoResponse> {
    Ok(Json(PolicyStanding::of(&cluster, &configuration).await?))
}

pub async fn graph(Subject { cluster, configuration }: Subject) -> Result<impl IntoResponse> {
    Ok(Json(view::graph::around(&cluster, &configuration).await?))
}

pub async fn resources(subject: Subject) -> Result<impl IntoResponse> {
    Ok(Json(subject.report().await?.resources()))
}

/// A viewer who may not read the report still sees the runs in the status.
pub async fn runs(subject: Subject) -> Result<Json<Value>> {
    let (history, withheld) = match subject.report().await {
        Err(Error::Forbidden(why)) => (Vec::new(), Some(why)),
        report => (report?.runs(), None),
    };
    let row = |run: &PastRun| {
        let mut row = json!(run);
        row["operation"] = json!(run.operation.to_string());
        row["causes"] = json!(view::runs::causes(run));
        row["reviews"] = run
            .reviews
            .iter()
            .map(|review| json!({"who": view::runs::reviewer(review), "comment": review.comment}))
            .collect();
        row
    };
    let runs = view::runs::all(&subject.configuration, history);
    let gaps = view::runs::explain_gaps(&runs);
    Ok(Json(json!({"runs": Vec::from_iter(runs.iter().map(row)), "gaps": gaps, "withheld": withheld})))
}

pub async fn answers(
    Subject { cluster, configuration }: Subject,
    Query(plan): Query<PlanId>,
) -> Result<Json<Value>> {
    let answers = view::review::answers(&cluster, &configuration, &plan.id).await?;
    let row = |review: &Review| json!({"who": review.approver, "decision": review.decision, "comment": review.comment, "at": review.at});
    Ok(Json(answers.iter().map(row).collect()))
}

pub async fn log(subject: Subject, Query(which): Query<ScreenQuery>) -> Result<Json<Value>> {
    let configuration = &subject.configuration;
    let report = subject.report().await?;
    let is_under_way =
        |number| configuration.runs().iter().any(|run| run.number == number && run.result.is_none());
    let (run, pull_request) = which.numbers()?;
    let run = run.or(configuration.runs().first().map(|latest| latest.number));
    let text = match (pull_request, run) {
        (Some(number), _) => {
            view::plan::of_pull_request(configuration, &report, number, texts::Part::Log)?.text
        }
        (None, Some(number)) => match report.text(number, Part::Log, &[LOG, CHECK_LOG]) {
            Err(_) if is_under_way(number) => String::new(),
            text => text?,
        },
        (None, None) => String::new(),
    };
    let progress = if pull_request.is_none() { run.and_then(|number| report.progress(number)) } else { None };
    Ok(Json(json!({"progress": progress, "text": text})))
}

/// A viewer who may not read the report still sees the plan's summary in the status, and can review the plan.
pub async fn plan(subject: Subject, Query(which): Query<ScreenQuery>) -> Result<Json<Value>> {
    let configuration = &subject.configuration;
    let (run, pull_request) = which.numbers()?;
    let in_status = view::plan::summary(configuration)
        .filter(|plan| pull_request.is_none() && run.is_none_or(|run| plan.run == Some(run)));
    let report = match (subject.report().await, in_status) {
        (Err(Error::Forbidden(why)), Some(plan)) => {
            return Ok(Json(json!({"run": plan.run, "summary": plan, "text": "", "withheld": why})));
        }
        (report, _) => report?,
    };
    let (shown, diff) = match pull_request {
        Some(number) => {
            let diff = report.of_pull_request(number, texts::Part::Diff).map(|(_, json)| json);
            (
                view::plan::of_pull_request(configuration, &report, number, texts::Part::Plan)?,
                diff.and_then(|json| serde_json::from_str(&json).ok()),
            )
        }
        None => {
            let shown = view::plan::of_run(configuration, &report, run)?;
            let diff = report.attachment::<Diff>(shown.run, Part::Diff);
            (shown, diff)
        }
    };
    let Shown { run, text, summary } = shown;
    let is_destroy =
        configuration.runs().iter().any(|known| known.number == run && known.operation == Operation::Destroy);
    Ok(Json(json!({"run": run, "summary": summary, "isDestroy": is_destroy, "diff": diff, "text": text})))
}
