//! `previews`, and `plan --pr` and `logs --pr`.

use serde_json::json;

use super::plan;
use super::session::Session;
use super::terminal::{self, BAD, GOOD, NOTABLE, Span};
use crate::api::{PullRequestResult, PullRequestStatus};
use crate::model::pull_request::texts::Part;
use crate::text;
use crate::view::error::Result;
use crate::view::plan::{Shown, of_pull_request, pull_requests};
use crate::view::report::ReportSecret;

pub async fn list(session: &Session, name: &str) -> Result {
    let configuration = session.configuration(name).await?;
    session.print(&json!({"items": pull_requests(&configuration)}), || {
        match configuration.condition("PullRequests") {
            None if configuration.spec.pull_requests().is_none() => {
                terminal::note("spec.git.pullRequests is not set.")
            }
            condition => terminal::note(
                condition.map_or("The forge has not been asked yet.", |condition| &condition.message),
            ),
        }
        terminal::table(
            &["PR", "HEAD", "RESULT", "PLAN", "MERGED", "URL"],
            pull_requests(&configuration).iter().map(row).collect(),
        )
    })
}

fn row(status: &PullRequestStatus) -> Vec<Span> {
    let style = match status.result {
        PullRequestResult::Planned => GOOD,
        PullRequestResult::Pending => NOTABLE,
        _ => BAD,
    };
    let plan = status
        .plan
        .as_ref()
        .map(ToString::to_string)
        .or(status.message.as_deref().map(|message| text::line(message, 60)));
    let merged = status.merged_at.as_ref().map(|at| {
        format!(
            "{} ago, {}",
            terminal::age(at.0),
            status.applied.as_ref().map_or("no run yet".into(), ToString::to_string)
        )
    });
    let or_dash = |text: Option<String>| Span::from(text.unwrap_or("-".into()));
    vec![
        status.number.to_string().into(),
        format!("{:.8}", status.head).into(),
        Span(style, status.result.to_string()),
        or_dash(plan),
        or_dash(merged),
        status.url.as_str().into(),
    ]
}

pub async fn show(session: &Session, name: &str, number: u32, part: Part) -> Result {
    let configuration = session.configuration(name).await?;
    let Shown { run, text, summary } =
        of_pull_request(&configuration, &ReportSecret::of(session, &configuration).await?, number, part)?;
    session.print(&plan::data(run, summary.as_ref(), &text), || plan::print(&text))
}
