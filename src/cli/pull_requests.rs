//! `previews`, and `plan --pr` and `logs --pr`.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use super::args::Selection;
use super::plan;
use super::session::Session;
use super::terminal::{self, BAD, GOOD, NOTABLE, Span};
use crate::api::names::{ObjectName, PLAN_PULL_REQUEST};
use crate::api::{Configuration, PullRequestResult, PullRequestStatus};
use crate::model::pull_request::texts::Part;
use crate::text;
use crate::view::error::{Error, Result, fail};
use crate::view::plan::{Shown, of_pull_request, pull_requests};
use crate::view::report::ReportSecret;

const POLL: Duration = Duration::from_millis(250);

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

/// With no `name`, for every Configuration of the namespace that the pull request touches.
pub async fn plan_again(
    session: &Session,
    name: Option<&str>,
    number: u32,
    timeout: Option<Duration>,
) -> Result {
    let mut all = match name {
        Some(name) => vec![session.configuration(name).await?],
        None => session.select(&Selection::default()).await?,
    };
    all.retain(|configuration| open(configuration, number).is_some());
    if all.is_empty() {
        return Err(Error::NotFound(format!("pull request {number} is not open, or touches nothing there")));
    }
    let request =
        json!({"metadata": {"annotations": {PLAN_PULL_REQUEST: format!("{number} {}", Timestamp::now())}}});
    for configuration in &all {
        session.patch(configuration, request.clone()).await?;
    }
    let all_planned = async {
        let mut results = Vec::new();
        for configuration in &all {
            results.push((configuration.name_any(), next_plan(session, configuration, number).await?));
        }
        Ok::<_, Error>(results)
    };
    let late = |_| {
        Error::Failed("the plans are not all made yet; they go on, and the comment will have them".into())
    };
    let results =
        tokio::time::timeout(timeout.unwrap_or(Duration::MAX), all_planned).await.map_err(late)??;
    if let Some(name) = name {
        show(session, name, number, Part::Plan).await?;
    } else {
        let items =
            Vec::from_iter(results.iter().map(|(name, status)| json!({"name": name, "pullRequest": status})));
        session.print(&json!({"items": items}), || {
            let named = |(name, status): &(String, _)| {
                [name.as_str().into()].into_iter().chain(row(status).into_iter().take(4)).collect()
            };
            terminal::table(&["NAME", "PR", "HEAD", "RESULT", "PLAN"], results.iter().map(named).collect())
        })?;
    }
    let failed =
        Vec::from_iter(results.iter().filter(|(_, status)| status.plan.is_none()).map(|(name, _)| name));
    if failed.is_empty() {
        Ok(())
    } else {
        fail(format!("no plan could be made for {}", text::list(&failed, 10)))
    }
}

fn open(configuration: &Configuration, number: u32) -> Option<&PullRequestStatus> {
    pull_requests(configuration).iter().find(|status| status.number == number && status.merged_at.is_none())
}

/// Waits for a result from another run than the one that `before` shows.
async fn next_plan(session: &Session, before: &Configuration, number: u32) -> Result<PullRequestStatus> {
    let last_run = open(before, number).and_then(|status| status.run);
    let mut last_obstacle = None;
    loop {
        let now = session.configuration_named(&ObjectName::of(&before.metadata)).await?;
        let Some(status) = open(&now, number) else {
            return fail(format!("pull request {number} no longer touches {}", now.name_any()));
        };
        if status.run > last_run {
            return Ok(status.clone());
        }
        if let (None, Some(obstacle)) = (status.run, &status.message)
            && last_obstacle.replace(obstacle.clone()).as_ref() != Some(obstacle)
        {
            terminal::note(&format!("{} waits: {obstacle}", now.name_any()));
        }
        tokio::time::sleep(POLL).await;
    }
}
