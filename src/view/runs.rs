//! A Configuration's runs, past and present.

use std::collections::BTreeSet;

use crate::api::{Configuration, RunStatus};
use crate::model::run::history::PastRun;
use crate::model::run::review::{Review, ReviewDecision};
use crate::text;

/// Newest first. Only the status has the run in progress, and the runs of a release that kept no `history`.
pub fn all(configuration: &Configuration, history: Vec<PastRun>) -> Vec<PastRun> {
    let is_missing = |run: &&RunStatus| {
        (run.result.is_none() || history.is_empty()) && history.iter().all(|past| past.job != run.job)
    };
    let missing: Vec<_> = configuration.runs().iter().filter(is_missing).map(from_status).collect();
    [missing, history].concat()
}

pub fn reviewer(review: &Review) -> String {
    match review.decision {
        ReviewDecision::Approved if review.emergency => format!("{} (emergency)", review.who()),
        ReviewDecision::Approved => review.who(),
        ReviewDecision::Rejected => format!("rejected by {}", review.who()),
        ReviewDecision::RejectedTooLate => format!("rejected too late by {}", review.who()),
        ReviewDecision::Outdated => format!("{}, for another plan", review.who()),
    }
}

fn from_status(run: &RunStatus) -> PastRun {
    PastRun {
        number: run.number,
        operation: run.operation,
        job: run.job.clone(),
        causes: Vec::new(),
        authors: Vec::new(),
        targets: Vec::new(),
        revision: None,
        plan: None,
        has_changes: false,
        started_at: run.started_at.0,
        finished_at: run.finished_at.as_ref().map(|time| time.0),
        result: run.result.clone(),
        message: None,
        reviews: Vec::new(),
    }
}

/// The causes of the run, followed by their authors.
pub fn causes(run: &PastRun) -> Vec<String> {
    run.causes.iter().map(ToString::to_string).chain(run.authors.iter().map(ToString::to_string)).collect()
}

/// A sentence on the numbers that are missing between those of `runs`, if any are.
pub fn explain_gaps(runs: &[PastRun]) -> Option<String> {
    let numbers: BTreeSet<_> = runs.iter().map(|run| run.number).collect();
    let gaps =
        numbers.iter().zip(numbers.iter().skip(1)).filter_map(|(earlier, later)| match later - earlier {
            1 => None,
            2 => Some((earlier + 1).to_string()),
            _ => Some(format!("{} to {}", earlier + 1, later - 1)),
        });
    let gaps: Vec<_> = gaps.collect();
    (!gaps.is_empty()).then(|| {
        format!(
            "Not listed: {}. Those were plans of pull requests, previews or checks that have made room, or runs that \
             were called off. None of them changed anything.",
            text::list(&gaps, 10)
        )
    })
}
