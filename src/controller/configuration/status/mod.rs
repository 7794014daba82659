//! From a decision to the status that shows it. Pure.

mod pull_requests;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::decide::{Decision, Verdict};
use crate::api::{
    ADOPTED, ApplyStatus, Attention, BackendStatus, Configuration, ConfigurationStatus, DestroyStatus,
    DriftReason, MemberStatus, Plan, PollReason, Reason, ReasonKind,
};
use crate::controller::reporting::condition::condition;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{Drift, Ledger, PollResult, StateStore};
use crate::model::state::output_listing::OutputListing;
use crate::text;

/// Keeps a Configuration well within the size that the API server accepts.
const MAX_MESSAGE: usize = 3000;

pub fn render(
    configuration: &Configuration,
    decision: &Decision,
    verdict: &Verdict,
    now: Timestamp,
) -> ConfigurationStatus {
    let before = configuration.status.clone().unwrap_or_default();
    let ledger = &decision.ledger;
    let reason = verdict.reason;
    let message = text::line(&verdict.message, MAX_MESSAGE);
    let kind = reason.kind();
    let (attention, attention_message) = decision.attention().unzip();
    let is_stalled = attention == Some(Attention::Stalled);
    let OutputListing { outputs, left_out } = match (&decision.outputs, before.apply.clone()) {
        (Some(outputs), _) => OutputListing::for_status(outputs),
        (None, Some(apply)) => OutputListing { outputs: apply.outputs, left_out: apply.outputs_left_out },
        (None, None) => OutputListing::default(),
    };
    let generation = configuration.metadata.generation;
    let condition = |type_, holds: bool| {
        // The condition that is true carries the message, so the others need not repeat the message.
        let message = if holds || type_ == "Ready" { message.as_str() } else { "" };
        condition(&before.conditions, type_, holds, (&reason.to_string(), message), generation, now)
    };
    let destroy_state = if matches!(kind, ReasonKind::Failed | ReasonKind::Blocked) {
        Reason::DestroyFailed
    } else {
        Reason::Destroying
    };
    ConfigurationStatus {
        observed_generation: generation,
        conditions: [
            condition("Ready", kind == ReasonKind::Ready),
            condition("Reconciling", kind != ReasonKind::Ready && !is_stalled),
            condition("Stalled", is_stalled),
        ]
        .into_iter()
        .chain(ledger.drift.as_ref().map(|drift| drifted(&before.conditions, drift, generation, now)))
        .chain(polled(&before.conditions, ledger, generation, now))
        .chain(pull_requests::condition(&before.conditions, ledger, generation, now))
        .chain((decision.is_inherited && reason == Reason::StateMissing).then(|| condition(ADOPTED, false)))
        .collect(),
        apply: Some(ApplyStatus {
            state: Some(reason.legacy_state().into()),
            message: Some(message.clone()),
            outputs,
            outputs_left_out: left_out,
            region: ledger
                .deployed
                .region()
                .filter(|region| !region.is_empty())
                .map(|region| text::line(region, 253)),
        }),
        destroy: configuration.is_deleted().then(|| DestroyStatus {
            state: Some(destroy_state.legacy_state().into()),
            message: Some(message.clone()),
        }),
        plan: ledger.runs.plan.clone().map(|plan| Plan { decision: ledger.runs.decision(), ..plan }),
        connection_secret: ledger.outputs.published.as_ref().map(|published| published.secret.to_string()),
        approval: decision.approval.clone(),
        attention,
        attention_message: attention_message.map(|message| text::line(&message, MAX_MESSAGE)),
        failed_run: ledger.sync.failed_run.as_ref().map(|run| run.number),
        partially_applied: ledger.outputs.half_applied.is_some().then_some(true),
        pull_requests: pull_requests::all(ledger),
        // With the ledger lost, the old value may be the only sign that there ever was a state.
        backend: backend(&ledger.state.store).or(if reason == Reason::StateMissing {
            before.backend.clone()
        } else {
            None
        }),
        revision: ledger.deployed.revision().cloned(),
        applied_commit: ledger.applied_commit().cloned(),
        member: configuration.spec.rollout().map(|_| member(ledger)),
        engine_version: ledger.deployed.engine_version.as_ref().map(ToString::to_string),
        last_handled_reconcile: ledger.request.handled.clone(),
        runs: ledger.runs.recent.clone(),
    }
}

fn member(ledger: &Ledger) -> MemberStatus {
    let consumed = ledger.deployed.consumed.iter().flat_map(|consumed| &consumed.outputs);
    MemberStatus {
        has_state: ledger.may_have_made_something(),
        outputs_digest: ledger.outputs.digest.clone(),
        dependencies: consumed.filter_map(|(name, digest)| Some((name.clone(), digest.clone()?))).collect(),
    }
}

fn backend(store: &StateStore) -> Option<BackendStatus> {
    match store {
        StateStore::Unknown => None,
        StateStore::Secrets(known) => Some(BackendStatus {
            type_: "kubernetes".into(),
            namespace: Some(known.location.namespace.clone()),
            secret_name: Some(known.location.piece(0).name),
        }),
        StateStore::External(known) => {
            let type_ = known.module_type.as_ref().unwrap_or(&known.backend.type_).clone();
            Some(BackendStatus { type_, namespace: None, secret_name: None })
        }
    }
}

fn drifted(before: &[Condition], drift: &Drift, generation: Option<i64>, now: Timestamp) -> Condition {
    let is_known = !matches!(drift.reason, DriftReason::NotChecked | DriftReason::CheckFailed);
    let reason_and_message = (&*format!("{:?}", drift.reason), &*text::line(&drift.message, MAX_MESSAGE));
    condition(before, "Drifted", is_known.then_some(drift.has_changes), reason_and_message, generation, now)
}

fn polled(
    before: &[Condition],
    ledger: &Ledger,
    generation: Option<i64>,
    now: Timestamp,
) -> Option<Condition> {
    let PollResult { reason, message } = ledger.source.poll.as_ref()?;
    let message = match (reason, ledger.source.tracked.clone()) {
        (PollReason::Succeeded, Some(tracked)) => {
            format!("The last commit that was seen is {}.", tracked.commit)
        }
        (PollReason::Succeeded, None) => "The repository answers.".into(),
        (PollReason::PollFailed | PollReason::HostNotAllowed, _) => {
            format!("{message} New commits start no run meanwhile.")
        }
    };
    let reason_and_message = (&*format!("{reason:?}"), &*text::line(&message, MAX_MESSAGE));
    Some(condition(before, "Polled", *reason == PollReason::Succeeded, reason_and_message, generation, now))
}

/// The Event for a change of reason, or for another run.
pub fn transition(
    before: Option<&ConfigurationStatus>,
    after: &ConfigurationStatus,
    reason: Reason,
) -> Option<EventMessage> {
    let ready = |status: &ConfigurationStatus| {
        status.conditions.iter().find(|condition| condition.type_ == "Ready").cloned()
    };
    let reason_and_run = |status: &ConfigurationStatus| {
        (
            ready(status).map(|condition| condition.reason),
            status.runs.iter().find(|run| run.operation.writes_state()).map(|run| run.number),
        )
    };
    (reason != Reason::Queued && before.map(reason_and_run) != Some(reason_and_run(after))).then(|| {
        EventMessage {
            is_warning: matches!(reason.kind(), ReasonKind::Failed | ReasonKind::Blocked),
            reason: reason.to_string(),
            message: ready(after).map(|condition| condition.message).unwrap_or_default(),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn true_conditions(reason: Reason, failures: u32) -> Vec<String> {
        let verdict = Verdict { failures, ..Verdict::new(reason, "why") };
        let decision = Decision { verdict: Some(verdict.clone()), ..Decision::default() };
        let status =
            render(&Configuration::new("c", Default::default()), &decision, &verdict, Timestamp::UNIX_EPOCH);
        status
            .conditions
            .into_iter()
            .filter(|condition| condition.status == "True")
            .map(|condition| condition.type_)
            .collect()
    }

    #[test]
    fn exactly_one_condition_is_true() {
        assert_eq!(true_conditions(Reason::Applied, 0), ["Ready"]);
        assert_eq!(true_conditions(Reason::ProviderNotReady, 0), ["Reconciling"]);
        assert_eq!(true_conditions(Reason::Applying, 3), ["Stalled"]);
        assert_eq!(true_conditions(Reason::ApplyFailed, 2), ["Reconciling"]);
        assert_eq!(true_conditions(Reason::ApplyFailed, 3), ["Stalled"]);
        assert_eq!(true_conditions(Reason::InvalidSpec, 0), ["Stalled"]);
    }
}
