//! The messages for Notifiers that a finished run gives rise to.
//!
//! The messages are put into the outboxes before the ledger records that the run is over. So a reconcile that
//! is cut off may send a message twice, with the same id, but never loses one.

use crate::api::{DriftReason, NotifierEvent, Operation, Reason, ReasonKind};
use crate::controller::configuration::decide::approval;
use crate::controller::configuration::decide::decision::attention::FAILURES_UNTIL_STALLED;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::Effect;
use crate::controller::configuration::decide::facts::Facts;
use crate::model::ledger::Ledger;
use crate::model::notification::Notification;
use crate::model::notification::links::{Screen, link};
use crate::model::run::history::PastRun;
use crate::model::run::record::Outcome;
use crate::model::run::review::Review;
use crate::model::run::rules::Writes;
use crate::text;

/// `before` is the ledger as the run found it, and `draft` has the run's result.
pub fn of_run(facts: &Facts, draft: &mut Draft, before: &Ledger, outcome: &Outcome, run: &PastRun) {
    for event in events(facts, before, &draft.ledger, outcome, run.operation) {
        let id = draft.ledger.runs.offered_plan().unwrap_or_default();
        let (verb, screen) = match event {
            NotifierEvent::AwaitingApproval => (format!("approve --id {id}"), Screen::WaitingPlan(id)),
            NotifierEvent::Failed | NotifierEvent::Stalled => {
                (format!("logs --run {}", run.number), Screen::Run(run.number))
            }
            NotifierEvent::Applied | NotifierEvent::Drifted => {
                (format!("plan --run {}", run.number), Screen::PlanOfRun(run.number))
            }
            NotifierEvent::Destroyed => ("status".into(), Screen::Overview),
        };
        let notification = Notification {
            id: format!("{:.32}", draft.ledger.key.digest(&("notification", &run.job, event))),
            event,
            time: facts.now,
            configuration: facts.observed.name.clone(),
            message: message(event, run),
            command: facts.observed.name.command(&verb),
            link: link(facts.settings.console_url.as_deref(), &facts.observed.name, screen),
            run: Some(run.clone()),
        };
        draft.emit(Effect::Notify(Box::new(notification)));
    }
}

fn events(
    facts: &Facts,
    before: &Ledger,
    after: &Ledger,
    outcome: &Outcome,
    operation: Operation,
) -> Vec<NotifierEvent> {
    let only_if = |holds: bool, event| Vec::from_iter(holds.then_some(event));
    match (operation.writes(), outcome) {
        (Writes::Nothing, _) => {
            let found = |ledger: &Ledger| {
                ledger.drift.clone().filter(|drift| drift.has_changes).map(|drift| drift.message)
            };
            let has_failed = |ledger: &Ledger| {
                ledger.drift.as_ref().is_some_and(|drift| drift.reason == DriftReason::CheckFailed)
            };
            [
                only_if(found(after).is_some() && found(after) != found(before), NotifierEvent::Drifted),
                only_if(has_failed(after) && !has_failed(before), NotifierEvent::Failed),
            ]
            .concat()
        }
        (_, Outcome::Succeeded) if operation == Operation::Destroy => vec![NotifierEvent::Destroyed],
        (_, Outcome::Succeeded) => vec![NotifierEvent::Applied],
        (_, Outcome::AwaitingApproval) => {
            let is_new = before.runs.plan_put_up_for_approval() != after.runs.offered_plan();
            let is_merged =
                approval::approvals(facts, after).iter().any(|review| review.pull_request.is_some());
            only_if(
                is_new && after.runs.current_rejection().is_none() && !is_merged,
                NotifierEvent::AwaitingApproval,
            )
        }
        // A cancelled run leaves `Ready` blocked, which is notified like any such change of status.
        (
            _,
            Outcome::WaitingForWindow
            | Outcome::Withdrawn
            | Outcome::Failed { reason: Reason::Cancelled, .. },
        ) => Vec::new(),
        (Writes::State, Outcome::Failed { .. }) => vec![NotifierEvent::Failed],
        (Writes::Infrastructure, Outcome::Failed { reason, .. }) => {
            let count = after.sync.streak.as_ref().map_or(1, |streak| streak.count);
            let last_attempt =
                facts.settings.upstream.retry_limit().map_or(u32::MAX, |limit| limit.saturating_add(1));
            let stalls_at = if reason.kind() == ReasonKind::Blocked {
                1
            } else {
                FAILURES_UNTIL_STALLED.min(last_attempt)
            };
            [only_if(count == 1, NotifierEvent::Failed), only_if(count == stalls_at, NotifierEvent::Stalled)]
                .concat()
        }
    }
}

fn message(event: NotifierEvent, run: &PastRun) -> String {
    let what = format!("Run {} ({})", run.number, run.operation);
    let why = run.message.as_deref().unwrap_or_default();
    let mut sentences = vec![match event {
        NotifierEvent::AwaitingApproval => format!("{what} has made a plan that needs approval."),
        NotifierEvent::Applied | NotifierEvent::Destroyed => format!("{what} has succeeded."),
        NotifierEvent::Failed => format!("{what} has failed: {why}"),
        NotifierEvent::Stalled => {
            format!("{what} has failed, and another attempt is unlikely to help: {why}")
        }
        NotifierEvent::Drifted => format!("{what} has found differences from the module."),
    }];
    sentences.extend(run.plan.iter().map(|plan| format!("Plan: {plan}{}.", plan.origin())));
    sentences.extend(
        (!run.targets.is_empty()).then(|| format!("It covers only {}.", text::list(&run.targets, 5))),
    );
    sentences.extend(run.reviews.iter().map(Review::to_string));
    sentences.extend(run.authors.iter().map(|author| format!("It was {author}.")));
    text::line(&sentences.join(" "), 2000)
}
