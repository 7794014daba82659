//! Plans on pull requests. Like previews, these plans never delay a change.
//!
//! | When | A reconcile calls |
//! |---|---|
//! | first of all | [`record_forge_update`] |
//! | when no other run is due | [`planning`] |
//! | as any run starts | [`inputs`], [`lacked_engine`] |
//! | when the run for a pull request ends | [`result::record_result`] |
//! | when a plan waits, or an apply has ended | [`merges`] |

pub mod merges;
pub mod planning;
pub mod result;

use jiff::Timestamp;

use super::decision::draft::Draft;
use super::decision::effect::ReportEffect;
use super::facts::Facts;
use crate::api::names::PLAN_PULL_REQUEST;
use crate::controller::configuration::observed::Following;
use crate::model::key::Key;
use crate::model::ledger::{Ledger, PullRequest, PullRequests};
use crate::model::pull_request::{PullRequestUpdate, Touching, texts};
use crate::model::run::inputs::PullRequestInputs;
use crate::model::run::kind::{Fate, PullRequestRef, RunKind};
use crate::text;

pub fn record_forge_update(facts: &Facts, draft: &mut Draft) {
    // Pull requests must not cause a ledger to be created.
    if facts.observed.ledger.is_none() {
        return;
    }
    let before: Vec<_> = draft
        .ledger
        .pull_requests
        .entries
        .iter()
        .map(|(number, entry)| (*number, entry.preview.is_some()))
        .collect();
    let known = &mut draft.ledger.pull_requests;
    match &facts.observed.git.pull_requests {
        Following::Off => *known = PullRequests::default(),
        Following::Pending => {}
        Following::Impossible(health) => known.health = Some(health.clone()),
        Following::Updated(report) => {
            known.health = Some(report.health.clone());
            known.account = report.account.or(known.account);
            report
                .updates
                .iter()
                .for_each(|(number, update)| record_update(known, *number, update, facts.now));
            for entry in known.entries.values_mut().filter(|entry| entry.merge.is_some()) {
                entry.awaits_rollout = report.awaits_rollout && entry.post_merge_apply.is_none();
            }
            accept_plan_request(known, facts.annotation(PLAN_PULL_REQUEST));
        }
    }
    let merged = known
        .entries
        .iter()
        .filter_map(|(number, entry)| Some((entry.merge.as_ref()?.expires_at(), *number)));
    let mut merged: Vec<_> = merged.collect();
    merged.sort_by_key(|expiry_and_number| std::cmp::Reverse(*expiry_and_number));
    for (index, (expiry, number)) in merged.into_iter().enumerate() {
        if index >= PullRequests::MAX_MERGED || facts.now >= expiry {
            draft.ledger.pull_requests.entries.remove(&number);
        } else {
            draft.requeue_at(expiry);
        }
    }
    let entries = &draft.ledger.pull_requests.entries;
    let is_dropped = |(number, had_plan): &(u32, bool)| {
        *had_plan && entries.get(number).is_none_or(|entry| entry.preview.is_none())
    };
    let removals: Vec<_> = before.into_iter().filter(is_dropped).map(|(number, _)| number).collect();
    // A report is deleted with its Configuration, and cannot be written in a namespace that is being deleted.
    if !removals.is_empty() && !facts.is_deleted() && facts.observed.controller.refusals.report.is_none() {
        let entries = removals.into_iter().flat_map(texts::removal).collect();
        draft.emit(ReportEffect::WriteReport { secret: facts.report_secret(), entries });
    }
}

fn record_update(known: &mut PullRequests, number: u32, update: &PullRequestUpdate, now: Timestamp) {
    let Some(touching @ Touching { url, head, merge, shown_run, fate, command }) = update.touching() else {
        return drop(known.entries.remove(&number));
    };
    let new = || PullRequest {
        fate: fate.clone(),
        command: *command,
        ..PullRequest::new(url.clone(), head.clone())
    };
    if merge.is_some() && !known.entries.contains_key(&number) {
        return;
    }
    let entry = known.entries.entry(number).or_insert_with(new);
    if !touching.is_recorded_in(entry) {
        *entry = PullRequest { command: entry.command.max(*command), ..new() };
    }
    entry.merge = merge.clone().or(entry.merge.take());
    if entry.merge.is_some() {
        entry.obstacle = None;
    }
    if let Some(shown) = entry.preview.as_mut().filter(|plan| *shown_run == Some(plan.run)) {
        shown.shown_at.get_or_insert(now);
    }
}

fn accept_plan_request(known: &mut PullRequests, annotation: Option<&str>) {
    let request = annotation.map(|value| text::line(value, 256));
    if std::mem::replace(&mut known.handled_request, request.clone()) == request {
        return;
    }
    let number = request.and_then(|request| request.split(' ').next()?.parse().ok());
    if let Some(entry) =
        number.and_then(|number| known.entries.get_mut(&number)).filter(|entry| entry.merge.is_none())
    {
        (entry.preview, entry.obstacle) = (None, None);
    }
}

/// Whether this run's pull request is still open, and at that head.
pub fn is_wanted(ledger: &Ledger, wanted: &PullRequestRef) -> bool {
    ledger
        .pull_requests
        .entries
        .get(&wanted.number)
        .is_some_and(|entry| entry.head == wanted.head && entry.fate == wanted.fate && entry.merge.is_none())
}

/// `scope` is the digest of what an approval covers besides the plan.
pub fn inputs(facts: &Facts, ledger: &Ledger, kind: &RunKind, scope: &str) -> PullRequestInputs {
    let fingerprint_key = Some(Key(ledger.key.digest(&("fingerprint", scope))));
    let has_plans =
        facts.observed.configuration.as_ref().is_some_and(|live| live.spec.pull_requests().is_some());
    match kind {
        // No merge approves a destroy, so its plan needs no fingerprint.
        RunKind::PullRequest(planned) if planned.fate == Some(Fate::Removed) => {
            PullRequestInputs { plans_destroy: true, ..PullRequestInputs::default() }
        }
        RunKind::PullRequest(planned) => PullRequestInputs {
            head_to_merge: Some(planned.head.clone()),
            fingerprint_key,
            plans_destroy: false,
        },
        // The apply's plan is compared with the plan that a merged pull request showed.
        RunKind::Apply if has_plans => PullRequestInputs { fingerprint_key, ..PullRequestInputs::default() },
        _ => PullRequestInputs::default(),
    }
}

/// A pull request may need a different engine version than its branch, and must not change the version that
/// other runs use.
pub fn lacked_engine(ledger: &Ledger, kind: &RunKind) -> Option<semver::Version> {
    ledger.pull_requests.entries.get(&kind.pull_request()?.number)?.lacked_engine.clone()
}
