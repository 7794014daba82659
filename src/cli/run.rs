//! `run`, `suspend` and `resume`.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use super::args::{Targets, Wait};
use super::error::{Error, Result, fail};
use super::logs::{self, Follower};
use super::session::Session;
use super::{status, terminal};
use crate::api::names::{ObjectName, RECONCILE, REPLACE, UPGRADE_PROVIDERS};
use crate::api::{Configuration, Kind, Operation, Reason};
use crate::model::report::LOG;
use crate::store::configurations;

/// With an API server that does not answer.
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn start(
    session: &Session,
    name: &str,
    replace: &[String],
    upgrade_providers: bool,
    wait: &Wait,
) -> Result {
    let it = session.configuration(name).await?;
    if it.spec.suspend == Some(true) && !it.is_deleted() {
        return fail(format!("it is suspended: {}", status::command(&it, "resume")));
    }
    if let Some(other) =
        replace.iter().find(|address| !crate::model::spec::addresses(address).is_ok_and(|it| it.len() == 1))
    {
        return fail(format!("{other:?} is not a resource address, such as aws_instance.web"));
    }
    if it.is_deleted() && it.runs().first().is_none_or(|run| run.operation != Operation::Destroy) {
        return fail(format!(
            "it is being deleted, and its destroy has not begun: {}",
            status::command(&it, "status")
        ));
    }
    // The options of an earlier request must not ride along.
    let annotations = json!({
        RECONCILE: Timestamp::now().to_string(),
        REPLACE: (!replace.is_empty()).then(|| replace.join(", ")),
        UPGRADE_PROVIDERS: upgrade_providers.then_some("true"),
    });
    session.patch(&it, json!({"metadata": {"annotations": annotations}})).await?;
    terminal::say("Asked for a run.")?;
    let is_taken_up = |now: &Configuration| {
        let handled = now.status.as_ref().and_then(|it| it.last_handled_reconcile.as_deref());
        // Without a ledger, or with an unreadable one, the controller does not get to the request.
        let is_unheard = now.runs().is_empty() && now.reason().is_some_and(|it| it.kind() == Kind::Blocked);
        handled == now.annotation(RECONCILE) || is_unheard
    };
    follow(session, &it, wait, is_taken_up).await
}

/// `before` is the object as it was before the request. Status counts once that `is_taken_up`.
pub async fn follow(
    session: &Session,
    before: &Configuration,
    wait: &Wait,
    is_taken_up: impl Fn(&Configuration) -> bool,
) -> Result {
    if !wait.wait {
        return Ok(());
    }
    let progress = show_progress(session, before, is_taken_up);
    let result = tokio::time::timeout(wait.timeout.unwrap_or(Duration::MAX), progress).await;
    result.unwrap_or_else(|_| fail("the time is up; the controller goes on"))
}

async fn show_progress(
    session: &Session,
    before: &Configuration,
    is_taken_up: impl Fn(&Configuration) -> bool,
) -> Result {
    let name = ObjectName::of(&before.metadata);
    let mut follower = Some(Follower::from(before.runs().first().map_or(0, |run| run.number + 1)));
    let (mut shown, mut last_answer) = (before.reason(), Instant::now());
    loop {
        tokio::time::sleep(logs::POLL).await;
        let it = match configurations::get(&session.client, &name).await {
            Err(error) if error.is_passing() && last_answer.elapsed() < PATIENCE => continue,
            Ok(None) if before.is_deleted() => return terminal::say("It is destroyed and gone."),
            found => found?.filter(|it| it.metadata.uid == before.metadata.uid),
        };
        last_answer = Instant::now();
        let Some(it) = it else { return fail("the Configuration was deleted") };
        let Some(reason) = it.reason() else { continue };
        match (&mut follower, session.report(&it, LOG).await) {
            (Some(follower), Ok(Some(log))) => {
                let mut steps =
                    follower.new_lines(&log).into_iter().filter(|line| logs::step_of(line).is_some());
                steps.try_for_each(|line| terminal::line(["  ".into(), logs::paint(line)]))?;
            }
            (Some(_), Err(error @ Error::Forbidden(_))) => {
                terminal::note(&format!("No progress is shown, as {error}"));
                follower = None;
            }
            _ => {}
        }
        let message = status::message(&it).unwrap_or_default();
        match (reason.kind(), is_taken_up(&it)) {
            (Kind::Failed | Kind::Blocked, true) => return fail(format!("{reason}: {message}")),
            (_, true) if reason == Reason::Suspended => return fail(message),
            (_, true) if reason == Reason::AwaitingApproval => {
                return Err(Error::NeedsApproval(format!(
                    "the plan needs approval: {}",
                    status::command(&it, "approve")
                )));
            }
            _ if matches!(reason, Reason::Destroyed | Reason::Released) => return terminal::say(message),
            (Kind::Ready, true) => {
                return terminal::line([status::health(&it), format!(": {message}").into()]);
            }
            _ if shown.replace(reason) != Some(reason) => {
                terminal::line([status::health(&it), format!(": {message}").into()])?
            }
            _ => {}
        }
    }
}

pub async fn suspend(session: &Session, targets: &Targets, is_suspended: bool) -> Result {
    let mut all =
        if targets.names.is_empty() { session.select(&targets.selection).await? } else { Vec::new() };
    for name in &targets.names {
        all.push(session.configuration(name).await?);
    }
    if all.is_empty() {
        return fail("no Configuration matches");
    }
    for it in all {
        session.patch(&it, json!({"spec": {"suspend": is_suspended.then_some(true)}})).await?;
        terminal::say(format!(
            "{} {}",
            ObjectName::of(&it.metadata),
            if is_suspended { "suspended" } else { "resumed" }
        ))?;
    }
    Ok(())
}
