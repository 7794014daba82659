//! The environment variables that `get_env` and feature flags read.

use std::collections::BTreeMap;

use super::value::Value;

/// A Provider or the cluster may give a run any variable that starts like this.
const OF_CLOUDS: [&str; 5] = ["AWS_", "ARM_", "AZURE_", "GOOGLE_", "ALICLOUD_"];

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// `None` for a value that is unknown.
    pub variables: BTreeMap<String, Option<String>>,
    /// It is a run's whole environment, and not just what a spec says.
    pub is_complete: bool,
}

impl Environment {
    /// `None` if the variable is unset.
    pub(super) fn get(&self, name: &str) -> Option<Value> {
        match self.variables.get(name) {
            Some(value) => Some(value.as_ref().map_or(Value::Unknown, Value::text)),
            None if !self.is_complete && OF_CLOUDS.iter().any(|prefix| name.starts_with(prefix)) => {
                Some(Value::Unknown)
            }
            None => None,
        }
    }

    /// A flag that is set takes the type of its default.
    pub(super) fn feature(&self, name: &str, default: Value) -> Value {
        let Some(flags) = self.get("TG_FEATURE") else { return default };
        let Some(flags) = flags.known_text() else { return Value::Unknown };
        let mut flags = flags.split(',').filter_map(|flag| flag.split_once('='));
        let Some((_, text)) = flags.rfind(|(flag, _)| flag.trim() == name) else { return default };
        match default {
            Value::Bool(_) => text.trim().parse().map_or(Value::Unknown, Value::Bool),
            Value::Text(_) => Value::text(text.trim()),
            _ => Value::Unknown,
        }
    }
}
