//! Records the result of a pull request's run in the ledger. The run is not added to the history, and its Job
//! is deleted.

use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{ReportEffect, RunnerEffect};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::{attachments, record};
use crate::model::ledger::{HeadPlan, PlanFailure, Run};
use crate::model::pull_request::texts;
use crate::model::run::record::{Outcome, Record};
use crate::text;

pub fn record_result(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    let Some(wanted) = run.kind.pull_request() else { return };
    draft.emit_once(RunnerEffect::DeleteJob(run.job.clone()));
    let state = draft.ledger.state.in_secrets().map(|state| state.location.namespace.clone());
    let namespaces = state.into_iter().chain([run.job.namespace.clone()]).collect();
    draft.emit(RunnerEffect::RemovePullRequestRunner { namespaces });
    let entry = draft.ledger.pull_requests.entries.get_mut(&wanted.number);
    let Some(entry) =
        entry.filter(|entry| entry.merge.is_none() && entry.head == wanted.head && entry.fate == wanted.fate)
    else {
        return;
    };
    entry.lacked_engine = if record.needs_engine_image && *outcome == Outcome::Withdrawn {
        record::engine_version(record)
    } else {
        None
    };
    if *outcome == Outcome::Withdrawn {
        return;
    }
    let earlier = entry
        .preview
        .take()
        .filter(|plan| plan.basis == wanted.basis)
        .and_then(|plan| plan.failure)
        .map_or(0, |failure| failure.count);
    let failure = match outcome {
        Outcome::Failed { reason, message } => Some(PlanFailure {
            reason: *reason,
            message: text::line(message, 600),
            count: earlier + 1,
            at: facts.now,
        }),
        _ => None,
    };
    let mut plan = if failure.is_none() { record::plan(run, record) } else { None };
    if let Some(plan) = &mut plan {
        plan.addresses.clear();
        plan.policy_results.truncate(3);
        plan.policy_results.iter_mut().for_each(|result| result.addresses.truncate(3));
    }
    entry.obstacle = None;
    entry.preview = Some(HeadPlan {
        run: run.number,
        has_changes: record.has_changes && plan.is_some(),
        fingerprint: plan.as_ref().filter(|_| !record.has_mock_outputs).and(record::fingerprint(record)),
        has_mock_outputs: record.has_mock_outputs,
        plan,
        failure,
        has_last_outputs: wanted.has_last_outputs,
        is_outdated: false,
        shown_at: None,
        basis: wanted.basis.clone(),
    });
    if facts.observed.controller.refusals.report.is_none() {
        let entries = texts::entries(wanted.number, run.number, attachments::of(record));
        draft.emit(ReportEffect::WriteReport { secret: facts.report_secret(), entries });
    }
}
