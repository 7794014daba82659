//! `policy explain`: which policies apply to a Configuration, and what those policies block.

use serde_json::json;

use crate::cli::session::Session;
use crate::cli::terminal::{self, BAD, BOLD, Span};
use crate::cli::{plan, status};
use crate::model::policy::results;
use crate::view::error::{Error, Result};
use crate::view::policies::PolicyStanding;

pub async fn explain(session: &Session, name: &str) -> Result {
    let configuration = &session.configuration(name).await?;
    let standing = match PolicyStanding::of(session, configuration).await {
        Err(error @ Error::Forbidden(_)) => {
            terminal::note(&format!("Only what status says is shown, as {error}"));
            None
        }
        standing => Some(standing?),
    };
    let found = plan::summary(configuration).map_or(&[][..], |plan| &plan.policy_results);
    let data = json!({
        "reason": status::health(configuration).1,
        "message": status::message(configuration),
        "policies": standing.as_ref().map(|standing| &standing.policies),
        "window": standing.as_ref().map(|standing| &standing.window),
        "results": found,
        "approval": configuration.status.as_ref().map(|status| &status.approval),
    });
    session.print(&data, || {
        standing.iter().try_for_each(print)?;
        terminal::line([
            status::health(configuration),
            format!(": {}", status::message(configuration).unwrap_or_default()).into(),
        ])?;
        if !found.is_empty() {
            terminal::say("")?;
            plan::print(&results::text(found))?;
        }
        Ok(())
    })
}

fn print(standing: &PolicyStanding) -> Result {
    if standing.policies.is_empty() {
        terminal::say("No ConfigurationPolicy selects it.\n")?;
    }
    for policy in &standing.policies {
        let mode = if policy.enforced { "enforced" } else { "only audits" };
        terminal::line([
            Span(BOLD, policy.name.clone()),
            format!(": selects its {}; {mode}", policy.selected_by).into(),
        ])?;
        let list =
            |names: &[String]| Some(names.join(", ")).filter(|joined| !joined.is_empty()).map(Span::from);
        let fields = [
            ("Not valid", policy.problem.clone().map(|problem| Span(BAD, problem))),
            ("Rules", list(&policy.rules)),
            ("Checks", list(&policy.checks)),
            ("Approvers", policy.approvers.clone().map(Span::from)),
            ("Closed", policy.closed.clone().map(Span::from)),
        ];
        for (label, value) in fields {
            value.map_or(Ok(()), |value| {
                terminal::line([format!("  {:11}", format!("{label}:")).into(), value])
            })?;
        }
        terminal::say("")?;
    }
    standing.window.iter().try_for_each(|window| terminal::say(format!("Window: {}\n", window.message)))
}
