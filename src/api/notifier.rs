//! The `Notifier` resource.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube::core::{Selector, SelectorExt};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::ObjectName;

/// Which events of which Configurations are sent where.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "terraform.core.oam.dev",
    version = "v1beta2",
    kind = "Notifier",
    doc = "Posts a message to a webhook when something happens to a Configuration in its namespace.",
    namespaced,
    status = "NotifierStatus",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Format", "type": "string", "jsonPath": ".spec.format"}"#,
    printcolumn = r#"{"name": "Pending", "type": "integer", "jsonPath": ".status.pending"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message", "priority": 1}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct NotifierSpec {
    /// Only Configurations with these labels. Unset means all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// What to send. Unset means all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    pub events: Vec<NotifierEvent>,
    /// What the receiver expects.
    pub format: NotifierFormat,
    /// A Secret in this namespace with the key `url`, and optionally `signingKey`. The chart's
    /// `notifications.allowedHosts` must list the URL's host.
    pub secret_ref: NotifierSecretReference,
    /// Cover the Configurations of every namespace. Only a Notifier in the controller's own may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_namespaces: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NotifierSecretReference {
    /// The Secret's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum NotifierEvent {
    AwaitingApproval,
    Applied,
    Failed,
    Stalled,
    Drifted,
    Destroyed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NotifierFormat {
    CloudEvents,
    Slack,
    Teams,
}

/// Whether messages get through.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotifierStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The condition `Ready`. Its reason is `Ready`, `InvalidSpec`, `ReferenceNotFound`, `HostNotAllowed` or
    /// `DeliveryFailed`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// How many messages wait to be delivered.
    #[serde(default)]
    pub pending: u32,
    /// How many messages were given up, because too many waited or the receiver refused them as malformed.
    #[serde(default)]
    pub dropped: u32,
    /// When the receiver last accepted a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_delivered_at: Option<Time>,
}

impl Notifier {
    pub fn secret(&self) -> ObjectName {
        ObjectName::new(self.namespace().unwrap_or_default(), &self.spec.secret_ref.name)
    }

    pub fn selector(&self) -> Result<Selector, String> {
        Selector::try_from(self.spec.selector.clone().unwrap_or_default())
            .map_err(|error| format!("spec.selector is not a valid selector: {error}."))
    }

    /// Whether the Notifier subscribes to this event of a Configuration with these labels.
    pub fn wants(&self, event: NotifierEvent, labels: &BTreeMap<String, String>) -> bool {
        (self.spec.events.is_empty() || self.spec.events.contains(&event))
            && self.selector().is_ok_and(|selector| selector.matches(labels))
    }
}
