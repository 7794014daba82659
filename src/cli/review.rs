//! `approve` and `reject`.

use kube::ResourceExt;

use super::args::{Verdict, Wait};
use super::plan::{self, origin, summary, waiting_id};
use super::session::Session;
use super::terminal::{self, BAD, BOLD, PLAIN, Span};
use super::{status, wait};
use crate::api::Configuration;
use crate::api::names::RECONCILE;
use crate::model::run::rules::Writes;
use crate::view::error::{Error, Result, fail};
use crate::view::plan::{of_run, unapplied_id};
use crate::view::report::ReportSecret;
use crate::view::review::{self, Answer, Recorded};
use crate::view::sets;

/// A plan that was shown, and has been answered.
struct Answered {
    configuration: Configuration,
    id: String,
}

pub async fn approve(session: &Session, verdict: &Verdict, is_emergency: bool, wait: &Wait) -> Result {
    let answer = if is_emergency { Answer::Override } else { Answer::Approve };
    let mut result = Ok(());
    for plan in show_and_answer(session, verdict, answer).await? {
        result = result.and(follow(session, &plan, wait).await);
    }
    result
}

async fn follow(session: &Session, Answered { configuration, id }: &Answered, wait: &Wait) -> Result {
    if review::has_named_approvers(configuration) && !wait.wait {
        terminal::note(&format!(
            "Its policies may need more approvals: {}",
            status::command(configuration, "policy explain")
        ));
    }
    let is_task = configuration
        .runs()
        .iter()
        .find(|run| run.operation.writes_state())
        .is_some_and(|run| run.operation.writes() == Writes::State);
    let request = if is_task { configuration.annotation(RECONCILE) } else { None };
    wait::follow(session, configuration, wait, request, |now| {
        // If the plan needs more approvals, this approval is handled once the status counts it.
        let [before, after] = [configuration, now]
            .map(|configuration| configuration.status.as_ref().and_then(|status| status.approval.as_ref()));
        let lacks_others = after != before && after.is_some_and(|approval| !approval.missing.is_empty());
        waiting_id(now) != Some(id) || lacks_others
    })
    .await
}

pub async fn reject(session: &Session, verdict: &Verdict) -> Result {
    show_and_answer(session, verdict, Answer::Reject).await.map(drop)
}

/// Shows every plan, asks once, and answers exactly the plans that were shown.
async fn show_and_answer(session: &Session, verdict: &Verdict, answer: Answer) -> Result<Vec<Answered>> {
    let mut plans = Vec::new();
    for configuration in subjects(session, verdict, answer).await? {
        let id = review::answerable_id(&configuration, answer, verdict.id.as_deref())?.to_owned();
        if verdict.set.is_some() {
            terminal::say(Span(BOLD, format!("\n{}", configuration.name_any())))?;
        }
        show(session, &configuration, &id).await?;
        if let Some(notice) = crate::view::status::deletion_notice(&configuration) {
            terminal::note(notice);
        }
        plans.push(Answered { configuration, id });
    }
    let describe = |Answered { configuration, id }: &Answered| {
        let owner =
            if verdict.set.is_some() { format!(" of {}", configuration.name_any()) } else { String::new() };
        format!("plan {id}{}{owner}", origin(configuration))
    };
    let question = match answer {
        Answer::Approve => "Approve",
        Answer::Override => "Override the windows for",
        Answer::Reject => "Reject",
    };
    match &plans[..] {
        [only] => session.confirm(&format!("{question} {}?", describe(only)))?,
        _ => {
            print_overview(&plans)?;
            session.confirm(&format!("{question} these {} plans?", plans.len()))?;
        }
    }
    for answered in &plans {
        let (done, plan) = (answer.past_tense(), describe(answered));
        match review::give(session, &answered.configuration, &answered.id, answer, verdict.comment.clone())
            .await?
        {
            Recorded::As(who) => terminal::say(format!("{done} {plan} as {who}."))?,
            Recorded::Anonymously(why) => {
                terminal::note(&format!(
                    "warning: this is recorded as anonymous, since no Approval can be created: {why}"
                ));
                terminal::say(format!("{done} {plan}."))?;
            }
        }
    }
    Ok(plans)
}

/// There is at least one.
async fn subjects(session: &Session, verdict: &Verdict, answer: Answer) -> Result<Vec<Configuration>> {
    let Some(name) = &verdict.set else {
        return Ok(vec![session.configuration(verdict.name.as_deref().unwrap_or_default()).await?]);
    };
    let set = sets::get(session, &session.name(name)).await?;
    let mut members = sets::members(session, &set, verdict.stage.as_deref()).await?;
    members.retain(|member| {
        if answer == Answer::Override { unapplied_id(member) } else { waiting_id(member) }.is_some()
    });
    if members.is_empty() {
        return fail(format!("no plan waits for approval there; the set is {}", sets::reason(&set)));
    }
    Ok(members)
}

/// So that a destroy does not go unnoticed among many long plans.
fn print_overview(plans: &[Answered]) -> Result {
    let row = |Answered { configuration, id }: &Answered| {
        let counts = summary(configuration);
        let style = if counts.is_some_and(|plan| plan.destroy > 0) { BAD } else { PLAIN };
        vec![
            configuration.name_any().into(),
            id.as_str().into(),
            Span(style, counts.map(ToString::to_string).unwrap_or_default()),
        ]
    };
    terminal::say("")?;
    terminal::table(&["NAME", "PLAN", "CHANGES"], plans.iter().map(row).collect())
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
