//! `--wait`: following a request until its run has ended.

use std::time::Duration;

use tokio::time::Instant;

use super::args::Wait;
use super::logs::{self, Follower};
use super::session::Session;
use super::{status, terminal};
use crate::api::names::{ObjectName, RECONCILE};
use crate::api::{Configuration, Reason, ReasonKind, RunResult, RunStatus};
use crate::model::run::report::LOG;
use crate::model::run::rules::Writes;
use crate::store::configurations;
use crate::view::error::{Error, Result, fail};
use crate::view::report::ReportSecret;

/// How long to keep retrying an API server that does not answer.
const RETRY_TIMEOUT: Duration = Duration::from_secs(120);

/// `before` is the object as it was before the request. The status counts only once `is_taken_up` returns
/// true. If a task was requested, `task` is the task's `reconcile` annotation.
pub async fn follow(
    session: &Session,
    before: &Configuration,
    wait: &Wait,
    task: Option<&str>,
    is_taken_up: impl Fn(&Configuration) -> bool,
) -> Result {
    within(wait, show_progress(session, before, task, is_taken_up)).await
}

/// Does nothing unless the user has asked to wait.
pub async fn within(wait: &Wait, waiting: impl Future<Output = Result>) -> Result {
    if !wait.wait {
        return Ok(());
    }
    let result = tokio::time::timeout(wait.timeout.unwrap_or(Duration::MAX), waiting).await;
    result.unwrap_or_else(|_| fail("the time is up; the controller goes on"))
}

async fn show_progress(
    session: &Session,
    before: &Configuration,
    task: Option<&str>,
    is_taken_up: impl Fn(&Configuration) -> bool,
) -> Result {
    let name = ObjectName::of(&before.metadata);
    let mut follower = Some(Follower::from(before.runs().first().map_or(0, |run| run.number + 1)));
    let mut shown = before.reason();
    let mut last_answer = Instant::now();
    loop {
        tokio::time::sleep(logs::POLL).await;
        let current = match configurations::get(&session.client, &name).await {
            Err(error) if error.is_transient() && last_answer.elapsed() < RETRY_TIMEOUT => continue,
            Ok(None) if before.is_deleted() => return terminal::say("It is destroyed and gone."),
            found => found?.filter(|current| current.metadata.uid == before.metadata.uid),
        };
        last_answer = Instant::now();
        let Some(current) = current else { return fail("the Configuration was deleted") };
        let Some(reason) = current.reason() else { continue };
        match (&mut follower, ReportSecret::of(session, &current).await.map(|report| report.latest(LOG))) {
            (Some(follower), Ok(Some(log))) => {
                let mut steps =
                    follower.new_lines(&log).into_iter().filter(|line| logs::stage_of(line).is_some());
                steps.try_for_each(|line| terminal::line(["  ".into(), logs::paint(line)]))?;
            }
            (Some(_), Err(error @ Error::Forbidden(_))) => {
                terminal::note(&format!("No progress is shown, as {error}"));
                follower = None;
            }
            _ => {}
        }
        let message = status::message(&current).unwrap_or_default();
        if task.is_some_and(|asked| current.annotation(RECONCILE) != Some(asked)) {
            return fail(format!(
                "another request has come since; see whether yours ran: {}",
                status::command(&current, "runs")
            ));
        }
        let last = before.runs().first().map_or(0, |run| run.number);
        if let Some(task) =
            current.runs().iter().find(|run| run.number > last && run.operation.writes() == Writes::State)
            && let Some(result) = &task.result
            && !matches!(result, RunResult::AwaitingApproval | RunResult::Withdrawn)
        {
            return report_task_result(session, &current, task, result).await;
        }
        match (reason.kind(), is_taken_up(&current)) {
            (ReasonKind::Ready, true) if task.is_some() => {
                return fail("the request was dropped or rejected; the Events say why");
            }
            (ReasonKind::Failed | ReasonKind::Blocked, true) if task.is_some() => {
                let command = status::command(&current, "run");
                return fail(format!(
                    "{reason}: {message} The request may still be carried out later; `{command}` replaces it."
                ));
            }
            (_, true) if reason == Reason::PartiallyApplied => return terminal::say(message),
            (ReasonKind::Failed | ReasonKind::Blocked, true) => return fail(format!("{reason}: {message}")),
            (_, true) if reason == Reason::Suspended => return fail(message),
            (_, true) if reason == Reason::AwaitingApproval => {
                return Err(Error::NeedsApproval(format!(
                    "the plan needs approval: {}",
                    status::command(&current, "approve")
                )));
            }
            _ if matches!(reason, Reason::Destroyed | Reason::Released) => return terminal::say(message),
            (ReasonKind::Ready, true) => {
                return terminal::line([status::health(&current), format!(": {message}").into()]);
            }
            _ if shown.replace(reason) != Some(reason) => {
                terminal::line([status::health(&current), format!(": {message}").into()])?
            }
            _ => {}
        }
    }
}

/// A task leaves `Ready` as it was, so the run's own result counts.
async fn report_task_result(
    session: &Session,
    configuration: &Configuration,
    task: &RunStatus,
    result: &RunResult,
) -> Result {
    let what = format!("Run {} ({})", task.number, task.operation);
    if *result == RunResult::Succeeded {
        return terminal::say(format!("{what} has succeeded."));
    }
    let past = ReportSecret::of(session, configuration).await.and_then(|report| report.run(task.number)).ok();
    let command = status::command(configuration, &format!("logs --run {}", task.number));
    fail(format!(
        "{result}: {} See {command}",
        past.and_then(|run| run.message).unwrap_or(format!("{what} has failed."))
    ))
}
