//! `status NAME`, and the words for a Configuration's state that other commands use too.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use super::session::Session;
use super::terminal::{self, BAD, BOLD, GOOD, NOTABLE, PLAIN, Span};
use crate::api::names::{ObjectName, SET, STAGE};
use crate::api::{
    Attention, Configuration, ConfigurationSet, Reason, ReasonKind, RunResult, RunStatus, SetReason,
    revision_noun,
};
use crate::view::error::Result;
use crate::view::sets;
pub use crate::view::status::{command, message, summary};
use crate::view::status::{deletion_notice, further_message, next_step, reason};

pub async fn one(session: &Session, name: &str) -> Result {
    let configuration = &session.configuration(name).await?;
    let status = configuration.status.clone().unwrap_or_default();
    session.print(&summary(configuration), || {
        let drifted = configuration
            .condition("Drifted")
            .map(|drift| Span(if drift.status == "True" { NOTABLE } else { PLAIN }, drift.message.clone()));
        let state = status.backend.map(|backend| match backend.namespace.zip(backend.secret_name) {
            Some((namespace, name)) => format!("Secret {namespace}/{name}"),
            None => format!("the {} backend", backend.type_),
        });
        let health_of = |condition: &Condition| {
            Span(if condition.status == "True" { PLAIN } else { BAD }, condition.message.clone())
        };
        let cost = status.plan.as_ref().and_then(|plan| plan.monthly_cost_change.clone());
        let approved_by =
            status.approval.map(|approval| approval.approved_by.join(", ")).filter(|names| !names.is_empty());
        let failure = if status.failed_run.is_some() { further_message(configuration) } else { None };
        let how_far =
            if status.partially_applied == Some(true) { "is partly applied" } else { "was last applied" };
        let fields = [
            ("Name", Some(Span(BOLD, ObjectName::of(&configuration.metadata).to_string()))),
            ("Status", Some(health(configuration))),
            ("Set", membership(configuration).map(Span::from)),
            ("Deleted", deletion_notice(configuration).map(|notice| Span(BAD, notice.into()))),
            ("Why", message(configuration).map(Span::from)),
            ("Failed", failure.map(|why| Span(BAD, why.into()))),
            ("Next", next_step(configuration).map(|step| Span(BOLD, step.with_command(configuration)))),
            ("Drift", drifted),
            ("Plan", status.plan.map(|plan| format!("{plan}{}", plan.origin()).into())),
            ("Cost", cost.map(|cost| format!("{cost} a month").into())),
            ("Reviews", approved_by.map(|approvers| format!("approved by {approvers}").into())),
            (
                revision_noun(status.revision.as_deref().unwrap_or_default()),
                status.revision.as_ref().map(|revision| format!("{revision} {how_far}").into()),
            ),
            ("Polling", configuration.condition("Polled").map(health_of)),
            ("Forge", configuration.condition("PullRequests").map(health_of)),
            ("Engine", status.engine_version.map(|version| format!("version {version}").into())),
            ("State", state.map(Span::from)),
            ("Outputs", configuration.connection_secret().map(|secret| format!("Secret {secret}").into())),
        ];
        print_fields(fields)?;
        if configuration.runs().is_empty() {
            return Ok(());
        }
        terminal::say("")?;
        terminal::table(
            &["RUN", "OPERATION", "RESULT", "STARTED", "TOOK"],
            configuration.runs().iter().map(run_row).collect(),
        )
    })
}

/// Prints each label that has a value.
pub fn print_fields(fields: impl IntoIterator<Item = (&'static str, Option<Span>)>) -> Result {
    let mut present = fields.into_iter().filter_map(|(label, value)| Some((format!("{label}:"), value?)));
    present.try_for_each(|(label, value)| terminal::line([format!("{label:8} ").into(), value]))
}

fn membership(configuration: &Configuration) -> Option<String> {
    let [set, stage] = [SET, STAGE].map(|key| configuration.labels().get(key));
    Some(format!("{}, in stage {}", set?, stage?))
}

pub fn health(configuration: &Configuration) -> Span {
    let style = match configuration.reason().map(Reason::kind) {
        _ if let Some(attention) = crate::view::status::attention(configuration) => {
            attention_span(attention).0
        }
        Some(ReasonKind::Ready) => GOOD,
        Some(ReasonKind::Failed | ReasonKind::Blocked) => BAD,
        Some(ReasonKind::Working | ReasonKind::Waiting) | None => NOTABLE,
    };
    Span(style, reason(configuration).into())
}

pub fn set_reason(reason: SetReason) -> Span {
    let style = match reason {
        SetReason::Applied => GOOD,
        _ if reason.is_a_failure() => BAD,
        _ => NOTABLE,
    };
    Span(style, reason.to_string())
}

pub fn set_health(set: &ConfigurationSet) -> Span {
    set.reason().map_or(Span(NOTABLE, sets::reason(set).into()), set_reason)
}

pub fn attention_span(attention: Attention) -> Span {
    let style = match attention {
        Attention::Failed | Attention::Stalled => BAD,
        Attention::AwaitingApproval | Attention::MissingReference | Attention::Drifted => NOTABLE,
    };
    Span(style, attention.to_string())
}

pub fn result(result: Option<&RunResult>) -> Span {
    match result {
        None => Span(NOTABLE, "under way".into()),
        Some(result @ RunResult::Succeeded) => Span(GOOD, result.to_string()),
        Some(result @ (RunResult::AwaitingApproval | RunResult::WaitingForWindow | RunResult::Withdrawn)) => {
            result.to_string().into()
        }
        Some(result) => Span(BAD, result.to_string()),
    }
}

fn run_row(run: &RunStatus) -> Vec<Span> {
    let took = run.finished_at.as_ref().map(|end| terminal::span_of(run.started_at.0, end.0));
    let started = terminal::age(run.started_at.0) + " ago";
    vec![
        run.number.to_string().into(),
        run.operation.to_string().into(),
        result(run.result.as_ref()),
        started.into(),
        took.unwrap_or_default().into(),
    ]
}
