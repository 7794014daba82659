//! What follows the merge of a pull request: the usual run, which the merge may approve.

use crate::api::{Operation, Plan, Reason, ReasonKind, RunResult, RunStatus};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::record;
use crate::model::ledger::{Ledger, Merge, PostMergeApply, PullRequest, PullRequests};
use crate::model::run::record::Record;
use crate::model::run::review::Review;

/// The merge that approves the waiting plan: its pull request comment showed a plan with the same changes.
pub fn approval(facts: &Facts, ledger: &Ledger) -> Option<Review> {
    facts
        .observed
        .configuration
        .as_ref()?
        .spec
        .pull_requests()
        .filter(|options| options.approve_on_merge == Some(true))?;
    let (id, fingerprint) = ledger
        .pull_requests
        .waiting
        .as_ref()
        .filter(|waiting| Some(&*waiting.0) == ledger.runs.offered_plan())?;
    ledger.pull_requests.entries.iter().find_map(|(number, entry)| {
        let has_used_approval = entry.post_merge_apply.as_ref().is_some_and(|apply| apply.has_used_approval);
        if has_used_approval {
            return None;
        }
        let (merge, shown) = entry.merge.as_ref().zip(entry.preview.as_ref())?;
        let is_reviewed = !merge.is_time_unknown
            && shown.shown_at.is_some_and(|shown_at| shown_at <= merge.at)
            && shown.fingerprint.as_ref() == Some(fingerprint);
        is_reviewed.then(|| Review::by_merge(id, *number, &merge.by, merge.at))
    })
}

/// Records the fingerprint of the waiting plan, for comparison with the plans of merged pull requests.
pub fn record_waiting_plan(ledger: &mut Ledger, record: &Record) {
    ledger.pull_requests.waiting =
        ledger.runs.offered_plan().map(str::to_owned).zip(record::fingerprint(record));
}

/// Records the last finished apply on each merge that preceded the apply. The controller may learn of the
/// merge and the apply in either order.
pub fn record_merge_results(ledger: &mut Ledger) {
    let Ledger { runs, pull_requests: PullRequests { entries, waiting, .. }, .. } = ledger;
    let has_ended =
        |run: &&RunStatus| run.result.as_ref().is_some_and(|result| *result != RunResult::Withdrawn);
    let Some(run) = runs.recent.iter().filter(has_ended).find(|run| run.operation == Operation::Apply) else {
        return;
    };
    let Some(result) = &run.result else { return };
    let plan = runs.plan.as_ref().filter(|plan| plan.run == Some(run.number));
    for entry in entries.values_mut().filter(|entry| entry.awaits_rollout) {
        entry.last_earlier_run = Some(run.number);
    }
    let follows = |entry: &PullRequest, merge: &Merge| {
        (run.started_at.0 >= merge.at && entry.last_earlier_run < Some(run.number))
            || (merge.commit.is_some() && plan.is_some_and(|plan| plan.revision == merge.commit))
    };
    let is_behind = |entry: &PullRequest| {
        entry
            .post_merge_apply
            .as_ref()
            .is_none_or(|apply| apply.run < run.number && apply.result != RunResult::Succeeded)
    };
    for entry in entries
        .values_mut()
        .filter(|entry| entry.merge.as_ref().is_some_and(|merge| follows(entry, merge)) && is_behind(entry))
    {
        let shown = entry.preview.as_ref().and_then(|preview| preview.fingerprint.as_ref());
        let has_waited = *result == RunResult::AwaitingApproval;
        let may_have_applied = matches!(
            result,
            RunResult::Succeeded
                | RunResult::Failed(
                    Reason::ApplyFailed | Reason::Interrupted | Reason::TimedOut | Reason::Cancelled
                )
        );
        let own_failure = match result {
            RunResult::Failed(reason)
                if matches!(reason.kind(), ReasonKind::Failed | ReasonKind::Blocked) =>
            {
                Some(*reason)
            }
            _ => None,
        };
        let earlier_failure =
            entry.post_merge_apply.as_ref().and_then(|post_merge_apply| post_merge_apply.failure);
        let failure = own_failure.map(|reason| (run.number, reason)).or(earlier_failure);
        entry.post_merge_apply = Some(PostMergeApply {
            failure,
            has_recovered: failure.is_some() && *result == RunResult::Succeeded,
            run: run.number,
            plan: plan.map(Plan::counts),
            differs: has_waited && shown != waiting.as_ref().map(|waiting| &waiting.1),
            has_used_approval: may_have_applied
                || entry.post_merge_apply.as_ref().is_some_and(|apply| apply.has_used_approval),
            result: result.clone(),
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::controller::configuration::simulation::World;

    #[test]
    fn any_run_that_fails_or_is_stopped_after_a_merge_shows_until_one_succeeds() {
        let merged = json!({"url": "", "head": "", "merge": {"by": "ann", "at": "2027-01-01T10:00:00Z"}});
        let mut ledger = Ledger {
            pull_requests: serde_json::from_value(json!({"entries": {"7": merged}})).unwrap(),
            ..Ledger::default()
        };
        let results = ["AwaitingApproval", "PolicyDenied", "Cancelled", "AwaitingApproval", "Succeeded"];
        let standing = (1..).zip(results).map(|(number, result)| {
            let run = json!({"number": number, "job": "", "operation": "Apply", "startedAt": "2027-01-01T10:00:01Z", "result": result});
            ledger.runs.recent = vec![serde_json::from_value(run).unwrap()];
            record_merge_results(&mut ledger);
            ledger.pull_requests.entries[&7].post_merge_apply.as_ref().unwrap().standing_failure().map(|(run, _)| run)
        });
        assert_eq!(Vec::from_iter(standing), [None, Some(2), Some(3), Some(3), None]);
    }

    #[test]
    fn a_merge_approves_only_the_changes_that_were_shown_before_it_and_only_once() {
        let options = json!({"forge": "gitea", "secretRef": {"name": "s"}, "approveOnMerge": true});
        let world = World::applied(json!({}));
        let mut observed = world.observe();
        observed.configuration.as_mut().unwrap().spec.git =
            serde_json::from_value(json!({"pullRequests": options})).unwrap();
        let facts = Facts::new(&observed, &world.settings, jiff::Timestamp::UNIX_EPOCH);
        let approves = |edit: Value| {
            let preview = json!({"run": 1, "hasChanges": true, "fingerprint": "same", "shownAt": "2027-01-01T10:00:00Z", "basis": ""});
            let mut entry = json!({"url": "", "head": "", "preview": preview, "merge": {"by": "ann", "at": "2027-01-01T10:00:00Z"}});
            json_patch::merge(&mut entry, &edit);
            let mut ledger = Ledger::default();
            ledger.runs.plan = Some(Plan { id: Some("id".into()), ..Plan::default() });
            ledger.pull_requests =
                serde_json::from_value(json!({"entries": {"7": entry}, "waiting": ["id", "same"]})).unwrap();
            approval(&facts, &ledger).map(|review| review.who())
        };
        assert_eq!(approves(json!({})).unwrap(), "ann (merged pull request 7)");
        for edit in [
            json!({"merge": null}),
            json!({"preview": {"fingerprint": "other"}}),
            json!({"preview": {"shownAt": null}}),
            json!({"preview": {"shownAt": "2027-01-01T10:00:01Z"}}),
            json!({"sequel": {"run": 2, "result": "ApplyFailed", "differs": false, "isSpent": true}}),
        ] {
            assert_eq!(approves(edit.clone()), None, "{edit}");
        }
    }
}
