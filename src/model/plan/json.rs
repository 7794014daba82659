//! The engines' JSON for a plan. Values stay text until they are compared, so no number passes through a float.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub struct PlanJson<'a> {
    /// Every section as the engine wrote it, including those that only a later engine has.
    pub(super) sections: BTreeMap<String, &'a RawValue>,
    pub resource_changes: Vec<ResourceChange<'a>>,
    pub resource_drift: Vec<ResourceChange<'a>>,
    pub output_changes: BTreeMap<String, ValueChange<'a>>,
    pub action_invocations: Vec<ActionInvocation<'a>>,
    pub checks: Vec<Check>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ResourceChange<'a> {
    pub address: String,
    #[serde(rename = "type")]
    pub type_: String,
    pub name: String,
    pub module_address: String,
    pub provider_name: String,
    pub previous_address: Option<String>,
    pub mode: String,
    pub deposed: Option<String>,
    pub action_reason: Option<String>,
    #[serde(borrow)]
    pub change: ValueChange<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ValueChange<'a> {
    pub actions: Vec<String>,
    #[serde(borrow)]
    pub before: Option<&'a RawValue>,
    #[serde(borrow)]
    pub after: Option<&'a RawValue>,
    #[serde(borrow)]
    pub after_unknown: Option<&'a RawValue>,
    #[serde(borrow)]
    pub before_sensitive: Option<&'a RawValue>,
    #[serde(borrow)]
    pub after_sensitive: Option<&'a RawValue>,
    pub replace_paths: Option<Vec<Vec<Value>>>,
    pub importing: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ActionInvocation<'a> {
    pub address: String,
    #[serde(rename = "type")]
    pub type_: String,
    pub name: String,
    pub module_address: String,
    pub provider_name: String,
    #[serde(borrow)]
    pub config_values: Option<&'a RawValue>,
    #[serde(borrow)]
    pub config_unknown: Option<&'a RawValue>,
    #[serde(borrow)]
    pub config_sensitive: Option<&'a RawValue>,
    pub lifecycle_action_trigger: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Check {
    pub instances: Option<Vec<Value>>,
}

impl<'a> PlanJson<'a> {
    pub fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        let sections = serde_json::from_slice(json)?;
        Ok(Self {
            resource_changes: decode(&sections, "resource_changes")?,
            resource_drift: decode(&sections, "resource_drift")?,
            output_changes: decode(&sections, "output_changes")?,
            action_invocations: decode(&sections, "action_invocations")?,
            checks: decode(&sections, "checks")?,
            sections,
        })
    }

    /// Decodes a section that most readers do not need.
    pub fn section<T: Default + Deserialize<'a>>(&self, name: &str) -> serde_json::Result<T> {
        decode(&self.sections, name)
    }

    /// Without this check, any other JSON object would be read as a plan with no changes.
    pub fn is_a_plan(&self) -> bool {
        self.sections.contains_key("planned_values")
    }

    pub fn has_errored(&self) -> bool {
        self.section("errored").unwrap_or(false)
    }

    /// The addresses of the resources that the state lists and the engine has not found.
    pub fn missing_resources(&self) -> Vec<String> {
        let is_missing = |resource: &&ResourceChange| {
            resource.mode == "managed" && resource.change.actions.iter().any(|action| action == "delete")
        };
        self.resource_drift.iter().filter(is_missing).map(|resource| resource.address.clone()).collect()
    }
}

/// A section that is absent or null is empty.
fn decode<'a, T: Default + Deserialize<'a>>(
    sections: &BTreeMap<String, &'a RawValue>,
    name: &str,
) -> serde_json::Result<T> {
    let json = sections.get(name).copied().map_or("null", RawValue::get);
    serde_json::from_str::<Option<T>>(json).map(Option::unwrap_or_default)
}
