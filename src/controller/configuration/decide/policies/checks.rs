//! Running the outside checks that a run waits for, each in a Job of its own.

use crate::api::duration;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::CheckEffect;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::observed::RunView;
use crate::controller::configuration::observed::check::CheckState;
use crate::model::ledger::Run;
use crate::model::policy::checks::{CheckResult, Expected};
use crate::model::run::record::Record;
use crate::text;

/// Starts each check that has no Job, and reports the results to the run once all checks have ended.
pub fn run_outside_checks(facts: &Facts, draft: &mut Draft, run: &Run, view: &RunView, record: &Record) {
    if !(run.has_checks && record.awaits_checks) {
        return;
    }
    let mut reports = Vec::new();
    let mut pending = Vec::new();
    for (policy, check) in facts.policies_with(run.other_provider.as_ref()).checks() {
        let job = run.job.check(&facts.settings.own_namespace, policy, &check.name);
        let mut report =
            CheckResult { policy: policy.into(), check: check.name.clone(), ..CheckResult::default() };
        if let Some(words) = facts.observed.controller.refusals.checks.get(&job.name) {
            report.failure =
                Some(format!("The check's Job is refused: {}", text::sentence(&text::line(words, 600))));
            reports.push((report, None));
            continue;
        }
        let Some(found) = view.checks.get(&job.name) else {
            draft.defer(CheckEffect::CreateCheckJob {
                job,
                run: run.job.name.clone(),
                check: Box::new(check.clone()),
            });
            pending.push(check.name.as_str());
            continue;
        };
        let timeout = Expected::of(check).timeout;
        let deadline = after(found.created_at, timeout);
        let limit = duration::show(timeout);
        report.failure = match &found.state {
            CheckState::Exited { code, termination_message } => {
                report.record_cost(termination_message);
                (*code != 0).then(|| format!("The check has failed, with exit code {code}."))
            }
            CheckState::Broken(how) => Some(format!("The check has not run to its end: {how}.")),
            CheckState::Starting(_) | CheckState::Running if facts.now < deadline => {
                draft.requeue_at(deadline);
                pending.push(check.name.as_str());
                continue;
            }
            CheckState::Starting(Some(trouble)) => {
                Some(format!("The check has not started within {limit}: {trouble}."))
            }
            CheckState::Starting(None) => Some(format!("The check has not started within {limit}.")),
            CheckState::Running => Some(format!("The check has taken longer than {limit}.")),
        };
        reports.push((report, found.pod.clone()));
    }
    if pending.is_empty() {
        draft.emit(CheckEffect::ReportChecks { run: run.job.name.clone(), reports });
    } else if run.operation().writes_state() {
        draft.add_to_message(format!("Its plan waits for outside checks: {}.", text::list(&pending, 5)));
    }
}
