//! `approve` and `reject`.

use super::args::{Verdict, Wait};
use super::plan::{self, origin, summary, waiting_id};
use super::session::Session;
use super::{status, terminal, wait};
use crate::api::Configuration;
use crate::api::names::RECONCILE;
use crate::model::run::rules::Writes;
use crate::view::error::{Error, Result, fail};
use crate::view::plan::of_run;
use crate::view::report::ReportSecret;
use crate::view::review::{self, Answer, Recorded};

pub async fn approve(session: &Session, verdict: &Verdict, is_emergency: bool, wait: &Wait) -> Result {
    let answer = if is_emergency { Answer::Override } else { Answer::Approve };
    let (configuration, id) = show_and_answer(session, verdict, answer).await?;
    if review::has_named_approvers(&configuration) && !wait.wait {
        terminal::note(&format!(
            "Its policies may need more approvals: {}",
            status::command(&configuration, "policy explain")
        ));
    }
    let is_task = configuration
        .runs()
        .iter()
        .find(|run| run.operation.writes_state())
        .is_some_and(|run| run.operation.writes() == Writes::State);
    let request = if is_task { configuration.annotation(RECONCILE) } else { None };
    wait::follow(session, &configuration, wait, request, |now| {
        // If the plan needs more approvals, this approval is handled once the status counts it.
        let [before, after] = [&configuration, now]
            .map(|configuration| configuration.status.as_ref().and_then(|status| status.approval.as_ref()));
        let lacks_others = after != before && after.is_some_and(|approval| !approval.missing.is_empty());
        waiting_id(now) != Some(&id) || lacks_others
    })
    .await
}

pub async fn reject(session: &Session, verdict: &Verdict) -> Result {
    show_and_answer(session, verdict, Answer::Reject).await.map(drop)
}

/// Returns the Configuration, and the id of the plan that was shown.
async fn show_and_answer(
    session: &Session,
    verdict: &Verdict,
    answer: Answer,
) -> Result<(Configuration, String)> {
    let configuration = session.configuration(&verdict.name).await?;
    let id = review::answerable_id(&configuration, answer, verdict.id.as_deref())?.to_owned();
    show(session, &configuration, &id).await?;
    if let Some(notice) = crate::view::status::deletion_notice(&configuration) {
        terminal::note(notice);
    }
    let question = match answer {
        Answer::Approve => "Approve",
        Answer::Override => "Override the windows for",
        Answer::Reject => "Reject",
    };
    let plan = format!("plan {id}{}", origin(&configuration));
    let done = answer.past_tense();
    session.confirm(&format!("{question} {plan}?"))?;
    match review::give(session, &configuration, &id, answer, verdict.comment.clone()).await? {
        Recorded::As(who) => terminal::say(format!("{done} {plan} as {who}."))?,
        Recorded::Anonymously(why) => {
            terminal::note(&format!(
                "warning: this is recorded as anonymous, since no Approval can be created: {why}"
            ));
            terminal::say(format!("{done} {plan}."))?;
        }
    }
    Ok((configuration, id))
}

async fn show(session: &Session, configuration: &Configuration, id: &str) -> Result {
    let report = match (ReportSecret::of(session, configuration).await, summary(configuration)) {
        (Err(error @ Error::Forbidden(_)), Some(counts)) => {
            terminal::note(&format!("Only the plan's summary is shown, as {error}"));
            return terminal::say(format!("{counts}: {}", counts.addresses.join(", ")));
        }
        (report, _) => report?,
    };
    match of_run(configuration, &report, None)
        .ok()
        .filter(|shown| shown.summary.as_ref() == summary(configuration))
    {
        Some(shown) => plan::print(&shown.text),
        None => fail(format!(
            "the report does not hold plan {id}. Try again, or plan anew: {}",
            status::command(configuration, "run")
        )),
    }
}
