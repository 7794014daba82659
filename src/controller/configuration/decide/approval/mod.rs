//! Approvals and rejections of the plan that waits, from Approval objects and the `approve` annotation.

pub mod doubt;
pub mod scope;

use std::time::Duration;

use super::decision::draft::Draft;
use super::decision::effect::{Effect, ReportEffect, RequestEffect};
use super::desired::preferences::Preferences;
use super::facts::{Facts, after};
use super::pull_requests::merges;
use crate::api::names::{APPROVE, AUTHOR};
use crate::api::{ApprovalPolicy, ApprovalStatus, RunResult, RunStatus};
use crate::controller::configuration::observed::ApprovalView;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{LastAttempt, Ledger, RequiredApproval, Run};
use crate::model::policy::approvers::{Approver, Quorum};
use crate::model::run::history;
use crate::model::run::options::Options;
use crate::model::run::record::{Outcome, Record};
use crate::model::run::review::{Identity, MAX_REVIEWS, Review, ReviewDecision};
use crate::model::run::rules::Writes;
use crate::text;

/// How long an Approval that matches no plan is kept. If it were deleted at once, a GitOps tool would keep
/// recreating it.
const STALE_AFTER: Duration = Duration::from_secs(3600);

/// The approvals that a run would start with, all for the same plan.
///
/// A merge, or else the annotation, counts only if no Approval does and no policy names approvers. The
/// annotation may name any plan, since it stays on the object. If there are too few approvals, only emergency
/// approvals are kept: the plan may need no others.
pub fn approvals(facts: &Facts, ledger: &Ledger) -> Vec<Review> {
    let mut reviews: Vec<_> =
        answers(facts, ledger, ReviewDecision::Approved).map(|answer| answer.review.clone()).collect();
    let quorum = quorum(facts, ledger);
    match &quorum {
        None if reviews.is_empty() => {
            reviews.extend(
                merges::approval(facts, ledger).or(facts.annotation(APPROVE).map(Review::by_annotation)),
            );
        }
        None => {}
        Some(quorum) if quorum.missing.is_empty() => {}
        Some(_) => reviews.retain(|review| review.emergency),
    }
    reviews.retain(|review| {
        ledger.runs.rejection.as_ref().is_none_or(|rejection| rejection.plan != review.plan)
    });
    let counts = |review: &Review| {
        quorum
            .as_ref()
            .zip(review.approver.as_ref())
            .is_some_and(|(quorum, name)| quorum.counted.contains(name))
    };
    reviews.sort_by_key(|review| (!review.emergency, !counts(review)));
    reviews.truncate(MAX_REVIEWS);
    reviews
}

/// The id of the plan that `reviews` approve, if the reviews satisfy the policies.
pub fn approved_plan(facts: &Facts, ledger: &Ledger, reviews: &[Review]) -> Option<String> {
    let is_enough = quorum(facts, ledger).is_none_or(|quorum| quorum.missing.is_empty());
    if is_enough { reviews.first().map(|review| review.plan.clone()) } else { None }
}

/// The id of the plan that `reviews` allow to bypass a window.
pub fn emergency_plan(reviews: &[Review]) -> Option<String> {
    reviews.iter().find(|review| review.emergency).map(|review| review.plan.clone())
}

/// `None` if no policy names approvers.
pub fn quorum(facts: &Facts, ledger: &Ledger) -> Option<Quorum> {
    let proven = answers(facts, ledger, ReviewDecision::Approved)
        .filter(|answer| answer.review.identity == Identity::Proven);
    let approvers = proven.filter_map(|answer| {
        Some(Approver { name: answer.review.approver.as_ref()?, groups: &answer.groups })
    });
    let author = if facts.observed.requests.are_authors_proven { facts.annotation(AUTHOR) } else { None };
    Quorum::of(&facts.policies.policies, &Vec::from_iter(approvers), author)
}

pub fn status(facts: &Facts, ledger: &Ledger) -> Option<ApprovalStatus> {
    let Quorum { counted, missing } = ledger.sync.awaiting_approval().and_then(|_| quorum(facts, ledger))?;
    let cut = |text: &String| text::line(text, 1000);
    Some(ApprovalStatus {
        approved_by: counted.iter().take(MAX_REVIEWS).map(cut).collect(),
        missing: missing.iter().take(MAX_REVIEWS).map(cut).collect(),
    })
}

fn answers<'a>(
    facts: &Facts<'a>,
    ledger: &Ledger,
    decision: ReviewDecision,
) -> impl Iterator<Item = &'a ApprovalView> {
    let is_answer = move |approval: &&ApprovalView| {
        approval.review.decision == decision && Some(&*approval.review.plan) == ledger.runs.offered_plan()
    };
    facts.observed.requests.approvals.iter().filter(is_answer)
}

/// The rejection of the plan that `run` was started to apply.
pub fn rejection_of<'a>(facts: &Facts<'a>, ledger: &Ledger, run: &Run) -> Option<&'a Review> {
    let rejection = &answers(facts, ledger, ReviewDecision::Rejected).next()?.review;
    run.approvals.iter().any(|review| review.plan == rejection.plan).then_some(rejection)
}

/// For a `run` that a rejection cancelled before it began to apply. The plan is treated as never approved.
pub fn reject_after_start(facts: &Facts, draft: &mut Draft, run: &Run) {
    draft.ledger.sync.last_attempt = LastAttempt::AwaitingApproval { attempt: run.attempt.clone() };
    record_rejection(facts, draft);
}

/// A rejection that arrives while the run is applying does not count, and the history and status say so.
pub fn record_late_rejection(facts: &Facts, draft: &mut Draft) {
    let record = facts.observed.runner.current.as_ref().and_then(|view| view.record.as_ref());
    let is_applying = record.is_some_and(|record| record.applying);
    let run = if is_applying { draft.ledger.runs.current.as_ref() } else { None };
    let Some(rejection) = run.and_then(|run| rejection_of(facts, &draft.ledger, run)) else { return };
    let late = Review { decision: ReviewDecision::RejectedTooLate, ..rejection.clone() };
    if let Some(run) = draft.ledger.runs.current.as_mut().filter(|run| !run.approvals.contains(&late)) {
        run.approvals.truncate(MAX_REVIEWS - 1);
        run.approvals.push(late.clone());
        let command = facts.observed.name.command("cancel");
        draft.emit_event(EventMessage::warning(
            "RejectedTooLate",
            format!("{late} To stop it, run `{command}`."),
        ));
    }
}

/// Updates the ledger's record of how much approval the Configuration requires.
pub fn record_requirement(facts: &Facts, ledger: &mut Ledger) {
    let Some(configuration) = &facts.observed.configuration else { return };
    if facts.observed.ledger.is_none()
        || ledger.transfer.is_some()
        || inherited_requirement(facts, ledger).is_some()
    {
        return;
    }
    if let Ok(Preferences { approval, .. }) = Preferences::of(configuration, facts.settings) {
        let required = RequiredApproval { policy: approval, uid: configuration.metadata.uid.clone() };
        ledger.runs.required_approval = (approval != ApprovalPolicy::Never).then_some(required);
    }
}

/// The approval that an earlier Configuration with this state required, if stricter than this Configuration's.
pub fn inherited_requirement(facts: &Facts, ledger: &Ledger) -> Option<ApprovalPolicy> {
    let configuration = facts.observed.configuration.as_ref()?;
    let required = ledger.runs.required_approval.as_ref()?;
    let own = Preferences::of(configuration, facts.settings).ok()?.approval;
    (required.uid != configuration.metadata.uid && required.policy > own).then_some(required.policy)
}

/// A rejection wins over any approval of the same plan that no run has begun to apply.
pub fn record_rejection(facts: &Facts, draft: &mut Draft) {
    let ledger = &draft.ledger;
    if ledger.runs.is_changing() {
        return;
    }
    let rejection = answers(facts, ledger, ReviewDecision::Rejected).next();
    let Some(ApprovalView { review, .. }) = rejection else { return };
    // A withdrawn run is not in the history.
    let is_in_the_history =
        |run: &&RunStatus| run.operation.writes_state() && run.result != Some(RunResult::Withdrawn);
    if let Some(run) = ledger.runs.recent.iter().find(is_in_the_history)
        && facts.observed.controller.refusals.report.is_none()
    {
        let entries = history::rejection(run.number, review);
        draft.emit(ReportEffect::WriteReport { secret: facts.report_secret(), entries });
    }
    let ledger = &mut draft.ledger;
    // A task is requested only once, so a rejection ends the task.
    if ledger.runs.last_writer().is_some_and(|run| run.operation.writes() == Writes::State) {
        ledger.request.options = Options::default();
        ledger.sync.withdraw_plan();
        ledger.runs.plan = None;
        draft.emit_event(EventMessage::warning("Rejected", review.to_string()));
    } else {
        ledger.runs.rejection = Some(review.clone());
    }
    draft.commit();
    remove(facts, draft, &review.plan);
}

/// What the history says of the approvals that a finished run was started with. Empty if the run did not get as
/// far as its plan, or if the plan waits for more approvals, since the next attempt still needs these approvals.
pub fn reviews_for_history(run: &Run, record: &Record, outcome: &Outcome) -> Vec<Review> {
    let has_planned = record.applying || matches!(outcome, Outcome::Succeeded | Outcome::AwaitingApproval);
    let waiting = if *outcome == Outcome::AwaitingApproval {
        record.plan.as_ref().and_then(|plan| plan.id.as_ref())
    } else {
        None
    };
    if run.approvals.first().is_some_and(|review| Some(&review.plan) == waiting) {
        return Vec::new();
    }
    let decision = if record.was_approved { ReviewDecision::Approved } else { ReviewDecision::Outdated };
    // The annotation may be left over from any earlier plan.
    let is_recorded =
        |review: &&Review| has_planned && (record.was_approved || review.identity != Identity::Anonymous);
    let with_final_decision = |review: &Review| match review.decision {
        ReviewDecision::RejectedTooLate => review.clone(),
        _ => Review { decision, ..review.clone() },
    };
    run.approvals.iter().filter(is_recorded).map(with_final_decision).collect()
}

/// Removes every Approval of this plan.
pub fn remove(facts: &Facts, draft: &mut Draft, plan: &str) {
    for approval in facts.observed.requests.approvals.iter().filter(|approval| approval.review.plan == plan) {
        draft.emit_once(RequestEffect::RemoveApproval(approval.name.clone()));
    }
}

pub fn remove_stale(facts: &Facts, draft: &mut Draft) {
    let offered = if facts.observed.configuration.is_some() {
        draft.ledger.runs.offered_plan().map(str::to_owned)
    } else {
        None
    };
    for ApprovalView { name, review, .. } in facts
        .observed
        .requests
        .approvals
        .iter()
        .filter(|approval| Some(&approval.review.plan) != offered.as_ref())
    {
        let removal = Effect::Request(RequestEffect::RemoveApproval(name.clone()));
        let expiry = after(review.at.unwrap_or_default(), STALE_AFTER);
        if facts.now >= expiry {
            draft.defer(removal);
        } else if !draft.has(&removal) {
            draft.requeue_at(expiry);
            if draft.ledger.sync.waiting_plan().is_some() {
                draft.add_to_message(format!("Approval {name} is for another plan, {}.", review.plan));
            }
        }
    }
}
