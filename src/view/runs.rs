//! A Configuration's runs, past and present.

use crate::api::{Configuration, RunStatus};
use crate::model::review::{Decision, Review};
use crate::model::run_history::PastRun;

/// Newest first. Status alone has the run under way, and those of a release that kept no `history`.
pub fn all(it: &Configuration, history: Vec<PastRun>) -> Vec<PastRun> {
    let is_missing = |run: &&RunStatus| {
        (run.result.is_none() || history.is_empty()) && history.iter().all(|it| it.job != run.job)
    };
    let missing: Vec<_> = it.runs().iter().filter(is_missing).map(from_status).collect();
    [missing, history].concat()
}

pub fn reviewer(it: &Review) -> String {
    match it.decision {
        Decision::Approved if it.emergency => format!("{} (emergency)", it.who()),
        Decision::Approved => it.who(),
        Decision::Rejected => format!("rejected by {}", it.who()),
        Decision::RejectedTooLate => format!("rejected too late by {}", it.who()),
        Decision::Outdated => format!("{}, for another plan", it.who()),
    }
}

fn from_status(run: &RunStatus) -> PastRun {
    PastRun {
        number: run.number,
        operation: run.operation,
        job: run.job.clone(),
        causes: Vec::new(),
        targets: Vec::new(),
        revision: None,
        plan: None,
        has_changes: false,
        started_at: run.started_at.0,
        finished_at: run.finished_at.as_ref().map(|it| it.0),
        result: run.result.clone(),
        message: None,
        reviews: Vec::new(),
    }
}
