//! `policy explain`: which policies apply to a Configuration, and what those policies block.

use serde_json::json;

use crate::cli::session::Session;
use crate::cli::terminal::{self, BAD, BOLD, Span};
use crate::cli::{plan, status};
use crate::model::policy::results;
use crate::view::error::{Error, Result};
use crate::view::policies::Standing;

pub async fn explain(session: &Session, name: &str) -> Result {
    let it = &session.configuration(name).await?;
    let standing = match Standing::of(session, it).await {
        Err(error @ Error::Forbidden(_)) => {
            terminal::note(&format!("Only what status says is shown, as {error}"));
            None
        }
        standing => Some(standing?),
    };
    let found = plan::summary(it).map_or(&[][..], |plan| &plan.policy_results);
    let data = json!({
        "reason": status::health(it).1,
        "message": status::message(it),
        "policies": standing.as_ref().map(|standing| &standing.policies),
        "window": standing.as_ref().map(|standing| &standing.window),
        "results": found,
        "approval": it.status.as_ref().map(|status| &status.approval),
    });
    session.print(&data, || {
        standing.iter().try_for_each(print)?;
        terminal::line([
            status::health(it),
            format!(": {}", status::message(it).unwrap_or_default()).into(),
        ])?;
        if !found.is_empty() {
            terminal::say("")?;
            plan::print(&results::text(found))?;
        }
        Ok(())
    })
}

fn print(standing: &Standing) -> Result {
    if standing.policies.is_empty() {
        terminal::say("No ConfigurationPolicy selects it.\n")?;
    }
    for it in &standing.policies {
        let mode = if it.enforced { "enforced" } else { "only audits" };
        terminal::line([
            Span(BOLD, it.name.clone()),
            format!(": selects its {}; {mode}", it.selected_by).into(),
        ])?;
        let list =
            |names: &[String]| Some(names.join(", ")).filter(|joined| !joined.is_empty()).map(Span::from);
        let fields = [
            ("Not valid", it.problem.clone().map(|problem| Span(BAD, problem))),
            ("Rules", list(&it.rules)),
            ("Checks", list(&it.checks)),
            ("Approvers", it.approvers.clone().map(Span::from)),
            ("Closed", it.closed.clone().map(Span::from)),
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
