//! Finding a plan: the latest, that of a past run, or that of a pull request.

use super::error::{Error, Result, fail};
use super::report::ReportSecret;
use super::status;
use crate::api::{Configuration, Plan, PullRequestResult, PullRequestStatus, Reason};
use crate::model::pull_request::texts;
use crate::model::run::history::Part;
use crate::model::run::report::PLAN;

pub struct Shown {
    pub run: u32,
    pub text: String,
    pub summary: Option<Plan>,
}

/// With no `number`, returns the plan awaiting approval, or else the latest plan. Status and report are two
/// objects, so a summary is returned only with the text of the same run.
pub fn of_run(configuration: &Configuration, report: &ReportSecret, number: Option<u32>) -> Result<Shown> {
    let latest = report.latest(PLAN);
    // A check that was cancelled or has failed may have left a later text.
    let is_superseded = |run: &u32| latest.as_ref().is_some_and(|text| text.run > *run);
    let waiting = waiting_id(configuration).and_then(|_| summary(configuration)?.run).filter(is_superseded);
    let (run, text) = match (number.or(waiting), latest) {
        (Some(number), _) => (number, report.text(number, Part::Plan, &[PLAN])?),
        (None, Some(latest)) => (latest.run, latest.body),
        (None, None) => return Err(Error::NotFound("no run has made a plan yet".into())),
    };
    let current = summary(configuration).filter(|plan| plan.run == Some(run));
    Ok(Shown { run, text, summary: current.cloned().or_else(|| report.run(run).ok()?.plan) })
}

/// The plan or the log.
pub fn of_pull_request(
    configuration: &Configuration,
    report: &ReportSecret,
    number: u32,
    part: texts::Part,
) -> Result<Shown> {
    let unknown = || {
        Error::NotFound(format!(
            "it knows no pull request {number}; see {}",
            status::command(configuration, "previews")
        ))
    };
    let request =
        pull_requests(configuration).iter().find(|request| request.number == number).ok_or_else(unknown)?;
    let found = if request.result == PullRequestResult::Pending {
        None
    } else {
        report.of_pull_request(number, part)
    };
    let (run, text) = match (found, &request.plan, &request.message) {
        (Some(found), ..) => found,
        (None, Some(plan), _) if part == texts::Part::Plan && plan.is_empty() => {
            (plan.run.unwrap_or_default(), "No changes.\n".into())
        }
        (None, _, Some(message)) => return fail(format!("{}: {message}", request.result)),
        (None, None, None) => return fail(format!("pull request {number} has no plan yet")),
        (None, Some(_), None) => return fail("there was no room to keep that"),
    };
    Ok(Shown { run, text, summary: request.plan.clone() })
}

pub fn pull_requests(configuration: &Configuration) -> &[PullRequestStatus] {
    configuration.status.as_ref().map_or(&[], |status| &status.pull_requests)
}

pub fn summary(configuration: &Configuration) -> Option<&Plan> {
    configuration.status.as_ref()?.plan.as_ref()
}

pub fn origin(configuration: &Configuration) -> String {
    summary(configuration).map(Plan::origin).unwrap_or_default()
}

pub fn waiting_id(configuration: &Configuration) -> Option<&str> {
    if configuration.reason() == Some(Reason::AwaitingApproval) {
        summary(configuration)?.id.as_deref()
    } else {
        None
    }
}

/// A plan that someone has approved can still be rejected, until its run starts.
pub fn unapplied_id(configuration: &Configuration) -> Option<&str> {
    let is_running =
        configuration.runs().first().is_some_and(|run| run.result.is_none() && run.operation.writes_state());
    if is_running { None } else { summary(configuration)?.id.as_deref() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names::ObjectName;
    use crate::model::gzip::gzip;
    use crate::model::run::report::heading;

    #[test]
    fn the_plan_that_waits_is_shown_though_a_later_run_has_left_a_text() {
        let report = ReportSecret::from([
            (PLAN, (heading(3, &ObjectName::new("n", "job")) + "the check's").into()),
            ("run-2.plan.gz", gzip(b"the one that waits").unwrap()),
        ]);
        for (reason, expected) in
            [("AwaitingApproval", (2, "the one that waits", true)), ("Applied", (3, "the check's", false))]
        {
            let ready = json!({"type": "Ready", "status": "False", "reason": reason, "message": "",
                "lastTransitionTime": "2026-01-01T00:00:00Z"});
            let plan = json!({"id": "abc", "run": 2, "add": 1, "change": 0, "destroy": 0});
            let configuration =
                json!({"metadata": {}, "spec": {}, "status": {"conditions": [ready], "plan": plan}});
            let shown = of_run(&serde_json::from_value(configuration).unwrap(), &report, None).unwrap();
            assert_eq!((shown.run, &*shown.text, shown.summary.is_some()), expected, "{reason}");
        }
    }
}
