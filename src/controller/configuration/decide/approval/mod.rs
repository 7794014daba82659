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

/// An Approval that answers no plan stays this long. If it went at once, a GitOps tool would keep putting it back.
const STALE_AFTER: Duration = Duration::from_secs(3600);

/// The approvals that a run would start with. They are all of one plan.
///
/// A merge, or else the annotation, counts only if no Approval does and no policy names approvers. The latter may name any plan, since
/// it stays on the object. Approvals that are too few are left out, but for one that is for an emergency: the
/// plan may need no others.
pub fn approvals(facts: &Facts, ledger: &Ledger) -> Vec<Review> {
    let mut reviews: Vec<_> =
        answers(facts, ledger, ReviewDecision::Approved).map(|it| it.review.clone()).collect();
    let quorum = quorum(facts, ledger);
    match &quorum {
        None if reviews.is_empty() => {
            reviews.extend(
                merges::approval(facts, ledger).or(facts.annotation(APPROVE).map(Review::by_annotation)),
            );
        }
        None => {}
        Some(quorum) if quorum.missing.is_empty() => {}
        Some(_) => reviews.retain(|it| it.emergency),
    }
    reviews.retain(|it| ledger.runs.rejection.as_ref().is_none_or(|rejection| rejection.plan != it.plan));
    let counts = |it: &Review| {
        quorum.as_ref().zip(it.approver.as_ref()).is_some_and(|(it, name)| it.counted.contains(name))
    };
    reviews.sort_by_key(|it| (!it.emergency, !counts(it)));
    reviews.truncate(MAX_REVIEWS);
    reviews
}

/// The id of the plan that `reviews` approve, if they are all that the policies ask for.
pub fn approved_plan(facts: &Facts, ledger: &Ledger, reviews: &[Review]) -> Option<String> {
    let is_enough = quorum(facts, ledger).is_none_or(|it| it.missing.is_empty());
    reviews.first().filter(|_| is_enough).map(|it| it.plan.clone())
}

/// The id of the plan that `reviews` let pass a window.
pub fn emergency_plan(reviews: &[Review]) -> Option<String> {
    reviews.iter().find(|it| it.emergency).map(|it| it.plan.clone())
}

/// `None` if no policy names approvers.
pub fn quorum(facts: &Facts, ledger: &Ledger) -> Option<Quorum> {
    let proven =
        answers(facts, ledger, ReviewDecision::Approved).filter(|it| it.review.identity == Identity::Proven);
    let approvers =
        proven.filter_map(|it| Some(Approver { name: it.review.approver.as_ref()?, groups: &it.groups }));
    let author = facts.annotation(AUTHOR).filter(|_| facts.observed.requests.are_authors_proven);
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
    let is_answer = move |it: &&ApprovalView| {
        it.review.decision == decision && Some(&*it.review.plan) == ledger.runs.offered_plan()
    };
    facts.observed.requests.approvals.iter().filter(is_answer)
}

/// The rejection of the plan that `run` was started to apply.
pub fn rejection_of<'a>(facts: &Facts<'a>, ledger: &Ledger, run: &Run) -> Option<&'a Review> {
    let rejection = &answers(facts, ledger, ReviewDecision::Rejected).next()?.review;
    run.approvals.iter().any(|review| review.plan == rejection.plan).then_some(rejection)
}

/// For a `run` that a rejection has called off before it began to apply. Its plan is as if it had never been approved.
pub fn reject_after_start(facts: &Facts, draft: &mut Draft, run: &Run) {
    draft.ledger.sync.last_attempt = LastAttempt::AwaitingApproval { attempt: run.attempt.clone() };
    record_rejection(facts, draft);
}

/// A rejection that finds the run applying has not counted, and the history and status say so.
pub fn record_late_rejection(facts: &Facts, draft: &mut Draft) {
    let record = facts.observed.runner.current.as_ref().and_then(|view| view.record.as_ref());
    let run = draft.ledger.runs.current.as_ref().filter(|_| record.is_some_and(|record| record.applying));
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

/// Keeps the ledger's note of how much approval the Configuration asks for.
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

/// What an earlier Configuration with this state asked for, if that is more than this one does.
pub fn inherited_requirement(facts: &Facts, ledger: &Ledger) -> Option<ApprovalPolicy> {
    let configuration = facts.observed.configuration.as_ref()?;
    let required = ledger.runs.required_approval.as_ref()?;
    let own = Preferences::of(configuration, facts.settings).ok()?.approval;
    (required.uid != configuration.metadata.uid && required.policy > own).then_some(required.policy)
}

/// A rejection wins over any approval of the same plan that no run has begun to apply.
pub fn record_rejection(facts: &Facts, draft: &mut Draft) {
    let ledger = &draft.ledger;
    let rejection =
        answers(facts, ledger, ReviewDecision::Rejected).next().filter(|_| !ledger.runs.is_changing());
    let Some(ApprovalView { review, .. }) = rejection else { return };
    // A run that was called off is in no history.
    let is_in_the_history =
        |run: &&RunStatus| run.operation.writes_state() && run.result != Some(RunResult::Withdrawn);
    if let Some(run) = ledger
        .runs
        .recent
        .iter()
        .find(is_in_the_history)
        .filter(|_| facts.observed.controller.refusals.report.is_none())
    {
        let entries = history::rejection(run.number, review);
        draft.emit(ReportEffect::WriteReport { secret: facts.report_secret(), entries });
    }
    let ledger = &mut draft.ledger;
    // A task is asked for once, so its rejection ends it.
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

/// What the history says of the approvals that a finished run was started with. It is empty if the run
/// did not come to its plan or that waits for more, since the next attempt still needs them.
pub fn reviews_for_history(run: &Run, record: &Record, outcome: &Outcome) -> Vec<Review> {
    let has_planned = record.applying || matches!(outcome, Outcome::Succeeded | Outcome::AwaitingApproval);
    let waiting =
        record.plan.as_ref().and_then(|it| it.id.as_ref()).filter(|_| *outcome == Outcome::AwaitingApproval);
    if run.approvals.first().is_some_and(|it| Some(&it.plan) == waiting) {
        return Vec::new();
    }
    let decision = if record.was_approved { ReviewDecision::Approved } else { ReviewDecision::Outdated };
    // The annotation may be left over from any earlier plan.
    let is_told = |it: &&Review| has_planned && (record.was_approved || it.identity != Identity::Anonymous);
    let settle = |review: &Review| match review.decision {
        ReviewDecision::RejectedTooLate => review.clone(),
        _ => Review { decision, ..review.clone() },
    };
    run.approvals.iter().filter(is_told).map(settle).collect()
}

/// Removes every Approval of this plan.
pub fn remove(facts: &Facts, draft: &mut Draft, plan: &str) {
    for approval in facts.observed.requests.approvals.iter().filter(|it| it.review.plan == plan) {
        draft.emit_once(RequestEffect::RemoveApproval(approval.name.clone()));
    }
}

pub fn remove_stale(facts: &Facts, draft: &mut Draft) {
    let offered = draft
        .ledger
        .runs
        .offered_plan()
        .filter(|_| facts.observed.configuration.is_some())
        .map(str::to_owned);
    for ApprovalView { name, review, .. } in
        facts.observed.requests.approvals.iter().filter(|it| Some(&it.review.plan) != offered.as_ref())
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
