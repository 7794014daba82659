//! From a decision to the status that shows it. Pure.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::decide::{Decision, Verdict};
use crate::api::{
    ADOPTED, ApplyStatus, BackendStatus, Configuration, ConfigurationStatus, DestroyStatus, DriftReason,
    Kind, Operation, OutputStatus, Reason,
};
use crate::controller::reporting::condition::condition;
use crate::controller::reporting::notice::Notice;
use crate::model::ledger::{Drift, StateStore};
use crate::model::module::outputs::Outputs;
use crate::text;

const FAILURES_UNTIL_STALLED: u32 = 3;
/// These keep a Configuration well within the size that the API server accepts.
const MAX_MESSAGE: usize = 3000;
const MAX_OUTPUTS: usize = 1000;
const MAX_NAME_BYTES: usize = 32 * 1024;
const MAX_OUTPUT_BYTES: usize = 128 * 1024;

pub fn render(
    configuration: &Configuration,
    decision: &Decision,
    verdict: &Verdict,
    now: Timestamp,
) -> ConfigurationStatus {
    let before = configuration.status.clone().unwrap_or_default();
    let (ledger, reason, message) =
        (&decision.ledger, verdict.reason, text::line(&verdict.message, MAX_MESSAGE));
    let kind = reason.kind();
    let is_stalled =
        kind == Kind::Blocked || (kind == Kind::Failed && verdict.failures >= FAILURES_UNTIL_STALLED);
    let generation = configuration.metadata.generation;
    let condition = |type_, holds: bool| {
        // Whichever condition is true tells the story; the others need not repeat it.
        let message = if holds || type_ == "Ready" { message.as_str() } else { "" };
        condition(&before.conditions, type_, holds, (&reason.to_string(), message), generation, now)
    };
    let destroy_state =
        if matches!(kind, Kind::Failed | Kind::Blocked) { Reason::DestroyFailed } else { Reason::Destroying };
    ConfigurationStatus {
        observed_generation: generation,
        conditions: [
            condition("Ready", kind == Kind::Ready),
            condition("Reconciling", kind != Kind::Ready && !is_stalled),
            condition("Stalled", is_stalled),
        ]
        .into_iter()
        .chain(ledger.drift.as_ref().map(|it| drifted(&before.conditions, it, generation, now)))
        .chain((decision.is_inherited && reason == Reason::StateMissing).then(|| condition(ADOPTED, false)))
        .collect(),
        apply: Some(ApplyStatus {
            state: Some(reason.legacy_state().into()),
            message: Some(message.clone()),
            outputs: decision
                .outputs
                .as_ref()
                .map(outputs)
                .or(before.apply.clone().map(|it| it.outputs))
                .unwrap_or_default(),
            region: ledger
                .deployed
                .region()
                .filter(|region| !region.is_empty())
                .map(|it| text::line(it, 253)),
        }),
        destroy: configuration.is_deleted().then(|| DestroyStatus {
            state: Some(destroy_state.legacy_state().into()),
            message: Some(message.clone()),
        }),
        plan: ledger.runs.plan.clone(),
        // With the ledger lost, the old value may be the only sign that there ever was a state.
        backend: backend(&ledger.state.store)
            .or(before.backend.clone().filter(|_| reason == Reason::StateMissing)),
        revision: ledger.deployed.revision().cloned(),
        last_handled_reconcile: ledger.request.handled.clone(),
        runs: ledger.runs.recent.clone(),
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
            Some(BackendStatus { type_: known.backend.type_.clone(), namespace: None, secret_name: None })
        }
    }
}

fn drifted(before: &[Condition], drift: &Drift, generation: Option<i64>, now: Timestamp) -> Condition {
    let is_known = !matches!(drift.reason, DriftReason::NotChecked | DriftReason::CheckFailed);
    let story = (&*format!("{:?}", drift.reason), &*text::line(&drift.message, MAX_MESSAGE));
    condition(before, "Drifted", is_known.then_some(drift.has_changes), story, generation, now)
}

/// Small values go first, so that one large output does not crowd out the rest.
fn outputs(outputs: &Outputs) -> BTreeMap<String, OutputStatus> {
    let mut by_size: Vec<_> = outputs.iter().filter(|(name, _)| name.len() <= 253).collect();
    by_size.sort_by_key(|(_, output)| output.text.len());
    let (mut room, mut room_for_names) = (MAX_OUTPUT_BYTES, MAX_NAME_BYTES);
    let shown = by_size.into_iter().take(MAX_OUTPUTS).map_while(|(name, output)| {
        room_for_names = room_for_names.checked_sub(name.len())?;
        let mut shown = OutputStatus::default();
        match room.checked_sub(serde_json::Value::from(output.text.as_str()).to_string().len()) {
            _ if output.sensitive => shown.sensitive = Some(true),
            Some(left) => (room, shown.value) = (left, Some(output.text.clone())),
            None => shown.omitted = Some(true),
        }
        Some((name.clone(), shown))
    });
    shown.collect()
}

/// The Event for a change of reason, or for another run.
pub fn transition(
    before: Option<&ConfigurationStatus>,
    after: &ConfigurationStatus,
    reason: Reason,
) -> Option<Notice> {
    let ready =
        |status: &ConfigurationStatus| status.conditions.iter().find(|it| it.type_ == "Ready").cloned();
    let story = |status: &ConfigurationStatus| {
        (
            ready(status).map(|it| it.reason),
            status.runs.iter().find(|it| it.operation != Operation::Check).map(|it| it.number),
        )
    };
    (reason != Reason::Queued && before.map(story) != Some(story(after))).then(|| Notice {
        is_warning: matches!(reason.kind(), Kind::Failed | Kind::Blocked),
        reason: reason.to_string(),
        message: ready(after).map(|it| it.message).unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::module::outputs::Output;

    fn true_conditions(reason: Reason, failures: u32) -> Vec<String> {
        let decision = Decision::default();
        let verdict = Verdict { failures, ..Verdict::new(reason, "why") };
        let status =
            render(&Configuration::new("c", Default::default()), &decision, &verdict, Timestamp::UNIX_EPOCH);
        status.conditions.into_iter().filter(|it| it.status == "True").map(|it| it.type_).collect()
    }

    #[test]
    fn exactly_one_condition_is_true() {
        assert_eq!(true_conditions(Reason::Applied, 0), ["Ready"]);
        assert_eq!(true_conditions(Reason::ProviderNotReady, 9), ["Reconciling"]);
        assert_eq!(true_conditions(Reason::ApplyFailed, 2), ["Reconciling"]);
        assert_eq!(true_conditions(Reason::ApplyFailed, 3), ["Stalled"]);
        assert_eq!(true_conditions(Reason::InvalidSpec, 0), ["Stalled"]);
    }

    #[test]
    fn sensitive_and_oversized_values_are_listed_by_name_alone() {
        let output = |text: &str, sensitive| Output { text: text.into(), is_string: true, sensitive };
        let large = output(&"x".repeat(MAX_OUTPUT_BYTES), false);
        let shown = outputs(
            &[("a".into(), large), ("b".into(), output("", false)), ("c".into(), output("s", true))].into(),
        );
        let expected =
            serde_json::json!({"a": {"omitted": true}, "b": {"value": ""}, "c": {"sensitive": true}});
        assert_eq!(serde_json::json!(shown), expected);
    }
}
