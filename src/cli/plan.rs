//! `plan` and `approve`.

use serde_json::json;

use super::args::Wait;
use super::error::{Result, fail};
use super::session::Session;
use super::terminal::{self, BAD, BOLD, GOOD, NOTABLE, PLAIN, Span};
use super::{run, status};
use crate::api::names::APPROVE;
use crate::api::{Configuration, Plan, Reason};
use crate::model::report::PLAN;

pub async fn show(session: &Session, name: &str) -> Result {
    let it = session.configuration(name).await?;
    let Some(plan) = session.report(&it, PLAN).await? else { return fail("no run has made a plan yet") };
    let summary = summary(&it);
    session.print(&json!({"run": plan.run, "summary": summary, "text": plan.body}), || {
        terminal::note(&format!("The plan of run {}{}:", plan.run, origin(&it)));
        print(&plan.body)
    })?;
    if let Some(id) = waiting_id(&it) {
        terminal::note(&format!("It waits for approval: {} --id {id}", status::command(&it, "approve")));
    }
    Ok(())
}

pub async fn approve(session: &Session, name: &str, expected: Option<&str>, wait: &Wait) -> Result {
    let it = session.configuration(name).await?;
    let Some(id) = waiting_id(&it) else {
        return fail(format!("no plan waits for approval; it is {}", status::health(&it).1));
    };
    if let Some(expected) = expected.filter(|expected| *expected != id) {
        return fail(format!("the plan that waits is {id}, not {expected}"));
    }
    // Status and report are two objects, and what is shown must be what the id stands for.
    let is_its_plan =
        |run| summary(&it).and_then(|it| it.run).or(it.runs().first().map(|it| it.number)) == Some(run);
    let Some(plan) = session.report(&it, PLAN).await?.filter(|plan| is_its_plan(plan.run)) else {
        return fail(format!(
            "the report does not hold plan {id}. Try again, or plan anew: {}",
            status::command(&it, "run")
        ));
    };
    print(&plan.body)?;
    session.confirm(&format!("Approve plan {id}{}?", origin(&it)))?;
    session.patch(&it, json!({"metadata": {"annotations": {APPROVE: id}}})).await?;
    terminal::say(format!("Approved plan {id}{}.", origin(&it)))?;
    let is_taken_up = |now: &Configuration| waiting_id(now) != Some(id);
    run::follow(session, &it, wait, is_taken_up).await
}

fn summary(it: &Configuration) -> Option<&Plan> {
    it.status.as_ref()?.plan.as_ref()
}

fn origin(it: &Configuration) -> String {
    summary(it).map(Plan::origin).unwrap_or_default()
}

fn waiting_id(it: &Configuration) -> Option<&str> {
    summary(it)?.id.as_deref().filter(|_| it.reason() == Some(Reason::AwaitingApproval))
}

fn print(plan: &str) -> Result {
    for line in plan.trim_matches('\n').lines() {
        let style = match line.split_whitespace().next() {
            Some("+") => GOOD,
            Some("-" | "-/+" | "+/-") => BAD,
            Some("~") => NOTABLE,
            Some("#" | "Plan:") if !line.starts_with("    ") => BOLD,
            _ => PLAIN,
        };
        terminal::say(Span(style, line.into()))?;
    }
    Ok(())
}
