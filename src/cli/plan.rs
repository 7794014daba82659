//! `plan`, for a plan that a run has already made.

use serde_json::{Value, json};

use super::session::Session;
use super::status;
use super::terminal::{self, BAD, BOLD, GOOD, NOTABLE, PLAIN, Span};
use crate::view::error::Result;
use crate::view::report::ReportSecret;

use crate::api::Plan;
use crate::view::plan::{Shown, of_run};
pub use crate::view::plan::{origin, summary, waiting_id};

pub async fn show(session: &Session, name: &str, number: Option<u32>) -> Result {
    let configuration = session.configuration(name).await?;
    let Shown { run: number, text, summary: counts } =
        of_run(&configuration, &ReportSecret::of(session, &configuration).await?, number)?;
    session.print(&data(number, counts.as_ref(), &text), || {
        terminal::note(&format!(
            "The plan of run {number}{}:",
            counts.as_ref().map(Plan::origin).unwrap_or_default()
        ));
        print(&text)
    })?;
    if let Some(id) = waiting_id(&configuration)
        .filter(|id| counts.as_ref().and_then(|plan| plan.id.as_deref()) == Some(id))
    {
        terminal::note(&format!(
            "It waits for approval: {} --id {id}",
            status::command(&configuration, "approve")
        ));
    }
    Ok(())
}

/// What `-o json` prints of any plan.
pub fn data(run: u32, summary: Option<&Plan>, text: &str) -> Value {
    json!({"run": run, "summary": summary, "text": text})
}

pub fn print(plan: &str) -> Result {
    for line in plan.trim_matches('\n').lines() {
        let style = match line.split_whitespace().next() {
            Some("+") => GOOD,
            Some("-" | "-/+" | "+/-") => BAD,
            Some("Deny:") => BAD,
            Some("~" | "RequireApproval:" | "Warn:") => NOTABLE,
            Some("#" | "Plan:") if !line.starts_with("    ") => BOLD,
            _ => PLAIN,
        };
        terminal::say(Span(style, line.into()))?;
    }
    Ok(())
}
