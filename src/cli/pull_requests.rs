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
use crate::view::report::Report;

pub async fn list(session: &Session, name: &str) -> Result {
    let it = session.configuration(name).await?;
    session.print(&json!({"items": pull_requests(&it)}), || {
        match it.condition("PullRequests") {
            None if it.spec.pull_requests().is_none() => terminal::note("spec.git.pullRequests is not set."),
            condition => terminal::note(
                condition.map_or("The forge has not been asked yet.", |condition| &condition.message),
            ),
        }
        terminal::table(
            &["PR", "HEAD", "RESULT", "PLAN", "MERGED", "URL"],
            pull_requests(&it).iter().map(row).collect(),
        )
    })
}

fn row(it: &PullRequestStatus) -> Vec<Span> {
    let style = match it.result {
        PullRequestResult::Planned => GOOD,
        PullRequestResult::Pending => NOTABLE,
        _ => BAD,
    };
    let plan = it
        .plan
        .as_ref()
        .map(ToString::to_string)
        .or(it.message.as_deref().map(|message| text::line(message, 60)));
    let merged = it.merged_at.as_ref().map(|at| {
        format!(
            "{} ago, {}",
            terminal::age(at.0),
            it.applied.as_ref().map_or("no run yet".into(), ToString::to_string)
        )
    });
    let or_dash = |text: Option<String>| Span::from(text.unwrap_or("-".into()));
    vec![
        it.number.to_string().into(),
        format!("{:.8}", it.head).into(),
        Span(style, it.result.to_string()),
        or_dash(plan),
        or_dash(merged),
        it.url.as_str().into(),
    ]
}

pub async fn show(session: &Session, name: &str, number: u32, part: Part) -> Result {
    let it = session.configuration(name).await?;
    let Shown { run, text, summary } = of_pull_request(&it, &Report::of(session, &it).await?, number, part)?;
    session.print(&plan::data(run, summary.as_ref(), &text), || plan::print(&text))
}
