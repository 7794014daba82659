//! A message for Notifiers, before it has the form that a receiver expects.

pub mod links;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::run::history::PastRun;
use crate::api::NotifierEvent;
use crate::api::names::ObjectName;

/// Everything in a notification could be in the Configuration's status, except who approved and why. A
/// notification is stored in an outbox and is the `data` of a CloudEvent, so fields may only be added.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    /// The same if the message is sent again.
    pub id: String,
    pub event: NotifierEvent,
    pub time: Timestamp,
    pub configuration: ObjectName,
    pub message: String,
    /// What a person would run next.
    pub command: String,
    /// Where the console shows the event, if there is a console.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The run that led to the notification, if any.
    pub run: Option<PastRun>,
}

impl Notification {
    /// The notification's key in an outbox. Keys sort by time.
    pub fn key(&self) -> String {
        format!("{:020}-{}", self.time.as_nanosecond(), self.id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_stored_message_and_the_past_run_in_it_open_whole() {
        let stored: Value =
            serde_json::from_str(&std::fs::read_to_string("tests/formats/notification-1.json").unwrap())
                .unwrap();
        assert_eq!(json!(serde_json::from_value::<Notification>(stored.clone()).unwrap()), stored);
    }
}
