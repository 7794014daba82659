//! The messages for Notifiers that a change of status gives rise to.

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::names::ObjectName;
use crate::api::{Attention, Configuration, ConfigurationStatus, NotifierEvent, ReasonKind};
use crate::controller::configuration::decide::decision::verdict::Verdict;
use crate::model::key::Key;
use crate::model::notification::Notification;
use crate::model::notification::links::{Screen, link};
use crate::text;

/// The messages for Notifiers about a change of status that no run has led to. `is_refusal` says that the API
/// server refuses a write, which is retried.
pub fn of_status_change(
    configuration: &Configuration,
    after: &ConfigurationStatus,
    verdict: &Verdict,
    is_refusal: bool,
    console_url: Option<&str>,
    now: Timestamp,
) -> Vec<Notification> {
    let reason = verdict.reason.to_string();
    let was = |type_, status| {
        configuration
            .condition(type_)
            .is_some_and(|condition| condition.status == status && condition.reason == reason)
    };
    let is_stalled = after.attention == Some(Attention::Stalled);
    // Objects may be applied in any order, so a missing object that the Configuration never had is not notified.
    let has_lost_a_reference = after.attention == Some(Attention::MissingReference)
        && !after.runs.is_empty()
        && configuration.status.as_ref().is_some_and(|before| before.attention != after.attention);
    let has_failed = has_lost_a_reference
        || (is_refusal && verdict.reason.kind() == ReasonKind::Failed && !was("Ready", "False"));
    let has_stalled = is_stalled && (is_refusal || verdict.failures == 0) && !was("Stalled", "True");
    let name = ObjectName::of(&configuration.metadata);
    let notification = |event| Notification {
        id: format!(
            "{:.32}",
            Key::default().digest(&(configuration.uid(), configuration.resource_version(), event))
        ),
        event,
        time: now,
        configuration: name.clone(),
        message: text::line(&format!("{reason}: {}", verdict.message), 2000),
        command: name.command("status"),
        link: link(console_url, &name, Screen::Overview),
        run: None,
    };
    let events = [has_failed.then_some(NotifierEvent::Failed), has_stalled.then_some(NotifierEvent::Stalled)];
    events.into_iter().flatten().map(notification).collect()
}
