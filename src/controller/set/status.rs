//! From a report to the status that shows it. Pure.

use jiff::Timestamp;

use super::decide::Report;
use crate::api::{ConfigurationSet, ConfigurationSetStatus, SetReason};
use crate::controller::reporting::condition::condition;
use crate::controller::reporting::event_message::EventMessage;
use crate::text;

pub fn render(
    set: &ConfigurationSet,
    report: Report,
    members: usize,
    now: Timestamp,
) -> ConfigurationSetStatus {
    let before = set.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let reason = report.verdict.reason;
    let message = text::line(&report.verdict.message, 2000);
    let generation = set.metadata.generation;
    let condition = |type_, holds: bool| {
        let message = if holds || type_ == "Ready" { message.as_str() } else { "" };
        condition(before, type_, holds, (&reason.to_string(), message), generation, now)
    };
    let is_ready = reason == SetReason::Applied;
    ConfigurationSetStatus {
        observed_generation: generation,
        conditions: vec![
            condition("Ready", is_ready),
            condition("Reconciling", !is_ready && !reason.is_stalled()),
            condition("Stalled", reason.is_stalled()),
        ],
        commit: report.commit,
        members: members.try_into().ok(),
        stages: report.stages,
        notes: report.notes,
    }
}

/// The Event for a change of reason.
pub fn transition(set: &ConfigurationSet, report: &Report) -> Option<EventMessage> {
    let reason = report.verdict.reason;
    let before = set.status.as_ref().and_then(|status| status.conditions.first());
    let is_new = before.is_none_or(|ready| ready.reason != reason.to_string());
    (is_new && reason != SetReason::Progressing).then(|| EventMessage {
        is_warning: reason.is_a_failure(),
        reason: reason.to_string(),
        message: report.verdict.message.clone(),
    })
}
