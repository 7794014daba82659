//! The `Preview` resource.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::configuration::ConfigurationSpec;
use super::operation::Operation;
use super::status::Plan;

use super::names::NAME_PATTERN;

/// What to look at. With only `configuration`, it plans that Configuration as it is.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "terraform.core.oam.dev",
    version = "v1beta2",
    kind = "Preview",
    doc = "Asks for one run that reads a Configuration's state and changes nothing. What it shows goes into the \
           run history. The controller removes a Preview an hour after it has finished.",
    namespaced,
    status = "PreviewStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name": "Configuration", "type": "string", "jsonPath": ".spec.configuration"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Run", "type": "integer", "jsonPath": ".status.run"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "self.configuration == oldSelf.configuration", "message": "configuration cannot be changed"},
    {"rule": "!has(self.configurationSpec) || !has(self.showAddress)", "message": "set configurationSpec or showAddress, not both"},
]))]
pub struct PreviewSpec {
    /// The name of a Configuration in this namespace.
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub configuration: String,
    /// Plan as if the Configuration had this spec. That needs the rights that the edit itself would.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration_spec: Option<ConfigurationSpec>,
    /// Instead of planning, show this resource instance from the state, with sensitive values masked.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub show_address: Option<String>,
}

/// How far the run has come.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewStatus {
    /// The generation that this status describes. An edit asks for another run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The condition `Ready`. Its reason is `Pending`, `Running`, `Succeeded`, or what the run failed for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The run's number, for `kubectl tf plan --run` and `logs --run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    /// When it succeeded or failed. It is not retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// What the plan would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

impl Preview {
    pub fn operation(&self) -> Operation {
        match (&self.spec.configuration_spec, &self.spec.show_address) {
            (Some(_), _) => Operation::Diff,
            (None, Some(_)) => Operation::Show,
            (None, None) => Operation::Plan,
        }
    }

    /// The status, if it describes the current generation.
    pub fn current_status(&self) -> Option<&PreviewStatus> {
        self.status.as_ref().filter(|status| status.observed_generation == self.metadata.generation)
    }

    pub fn readiness(&self) -> Option<&Condition> {
        self.current_status()?.conditions.first()
    }

    pub fn finished_at(&self) -> Option<&Time> {
        self.current_status()?.finished_at.as_ref()
    }
}
