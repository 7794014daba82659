//! `run`, `import`, `state mv`, `state rm`, `cancel`, `suspend` and `resume`. Each sets an annotation or a field.

use std::time::Duration;

use super::args::{Targets, Wait};
use super::session::Session;
use super::{logs, status, terminal, wait};
use crate::api::names::{ObjectName, RECONCILE};
use crate::api::{Configuration, Reason, ReasonKind, RunResult};
use crate::model::run::options::{Options, Task};
use crate::store::configurations;
use crate::text;
use crate::view::error::{Error, Result, fail};
use crate::view::steering;

/// Always waits for the run, since the result is shown nowhere else as plainly.
pub async fn edit_state(session: &Session, name: &str, task: Task, timeout: Option<Duration>) -> Result {
    if let Task::StateRemove { addresses } = &task {
        session.confirm(&format!(
            "Forget {}? Nothing is destroyed, and the next apply may create it again.",
            text::list(addresses, 10)
        ))?;
    }
    start(session, name, Options { task: Some(task), ..Options::default() }, &Wait { wait: true, timeout })
        .await
}

pub async fn start(session: &Session, name: &str, options: Options, wait: &Wait) -> Result {
    let annotations = options.annotations();
    let read_back =
        Options::parse(|key| annotations.iter().find(|annotation| annotation.0 == key)?.1.as_deref());
    if read_back.map_err(|invalid| Error::Failed(invalid.message))? != options {
        return fail(
            "each address must be one word, such as aws_instance.web or 'aws_instance.web[\"a b\"]'",
        );
    }
    let configuration = session.configuration(name).await?;
    let request = steering::request_run(session, &configuration, &options).await?;
    terminal::say("Asked for a run.")?;
    let is_handled = |now: &Configuration| {
        let handled = now.status.as_ref().and_then(|status| status.last_handled_reconcile.as_deref());
        // Without a ledger, or with an unreadable one, the controller never handles the request.
        let is_never_handled =
            now.runs().is_empty() && now.reason().is_some_and(|reason| reason.kind() == ReasonKind::Blocked);
        handled == now.annotation(RECONCILE) || is_never_handled
    };
    wait::follow(session, &configuration, wait, options.task.as_ref().and(Some(&request)), is_handled).await
}

pub async fn cancel(session: &Session, name: &str, wait: &Wait) -> Result {
    let configuration = session.configuration(name).await?;
    let run = steering::cancel(session, &configuration, None).await?;
    terminal::say(format!("Asked to cancel run {}.", run.number))?;
    let ended = async {
        loop {
            tokio::time::sleep(logs::POLL).await;
            let now = configurations::get(&session.client, &session.name(name)).await?;
            let same = now
                .as_ref()
                .and_then(|configuration| configuration.runs().iter().find(|other| other.job == run.job));
            match same.map(|current| current.result.as_ref()) {
                Some(None) => {}
                Some(Some(RunResult::Failed(Reason::Cancelled) | RunResult::Withdrawn)) | None => {
                    return terminal::say(format!("Run {} has stopped.", run.number));
                }
                Some(Some(result)) => {
                    let command = status::command(&configuration, "status");
                    return fail(format!(
                        "run {} ended as {result} before it could be stopped; see what follows: {command}",
                        run.number
                    ));
                }
            }
        }
    };
    wait::within(wait, ended).await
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
    for configuration in all {
        steering::suspend(session, &configuration, is_suspended).await?;
        terminal::say(format!(
            "{} {}",
            ObjectName::of(&configuration.metadata),
            if is_suspended { "suspended" } else { "resumed" }
        ))?;
    }
    Ok(())
}
