//! What status says of pull requests.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::api::{ForgeReason, PullRequestResult, PullRequestStatus, RunResult};
use crate::controller::reporting::condition;
use crate::model::ledger::{ForgeHealth, HeadPlan, Ledger, PullRequest};
use crate::text;

pub fn condition(
    before: &[Condition],
    ledger: &Ledger,
    generation: Option<i64>,
    now: Timestamp,
) -> Option<Condition> {
    let ForgeHealth { reason, message } = ledger.pull_requests.health.as_ref()?;
    let reason_and_message = (&*format!("{reason:?}"), &*text::line(message, 1000));
    Some(condition::condition(
        before,
        "PullRequests",
        *reason == ForgeReason::Succeeded,
        reason_and_message,
        generation,
        now,
    ))
}

pub fn all(ledger: &Ledger) -> Vec<PullRequestStatus> {
    ledger.pull_requests.entries.iter().map(|(number, entry)| render_entry(*number, entry)).collect()
}

fn render_entry(number: u32, entry: &PullRequest) -> PullRequestStatus {
    let (result, message) = match &entry.preview {
        None => (PullRequestResult::Pending, entry.obstacle.clone()),
        Some(HeadPlan { failure: Some(failure), .. }) => {
            (PullRequestResult::Failed(failure.reason), Some(failure.message.clone()))
        }
        Some(plan) if plan.is_outdated && entry.merge.is_none() => (
            PullRequestResult::Outdated,
            Some(
                "The branch that it is against has changed the module since. A push to it, or the comment /terraform plan, makes a new plan."
                    .into(),
            ),
        ),
        Some(plan) => {
            (PullRequestResult::Planned, plan.caveat().map(|caveat| format!("It was planned {caveat}.")))
        }
    };
    PullRequestStatus {
        number,
        url: entry.url.clone(),
        head: entry.head.clone(),
        result,
        run: entry.preview.as_ref().map(|preview| preview.run),
        message,
        plan: entry.preview.as_ref().and_then(|preview| preview.plan.clone()),
        merged_at: entry.merge.as_ref().map(|merge| Time(merge.at)),
        applied: entry.post_merge_apply.as_ref().map(|post_merge_apply| {
            post_merge_apply
                .standing_failure()
                .map_or_else(|| post_merge_apply.result.clone(), |(_, reason)| RunResult::Failed(reason))
        }),
    }
}
