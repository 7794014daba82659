//! The changes that an approval covers. A plan's id is their digest.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::PlanJson;
use super::approval_rule::ApprovalRule;
use crate::api::{ApprovalPolicy, Operation};

/// The sections that say how a plan came about, and nothing of what applying the plan does. Any other section
/// counts as a change, so that a section which a later engine adds cannot bypass an approval.
const BACKGROUND: [&str; 13] = [
    "applyable",
    "checks",
    "complete",
    "configuration",
    "errored",
    "format_version",
    "planned_values",
    "prior_state",
    "relevant_attributes",
    "resource_drift",
    "terraform_version",
    "timestamp",
    "variables",
];

/// A plan's id is the digest of this struct, so its serialized text must be the same in every release.
#[derive(Default, Serialize)]
pub struct CoveredChanges {
    resource_changes: Vec<Value>,
    output_changes: serde_json::Map<String, Value>,
    /// Other sections, such as the actions that the plan invokes. Empty sections are left out.
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

impl CoveredChanges {
    pub fn of(plan: &PlanJson, operation: Operation) -> serde_json::Result<Self> {
        let mut changes = Self::default();
        for (name, section) in &plan.sections {
            match (name.as_str(), section.get()) {
                (_, "null" | "[]" | "{}") => {}
                // Drift is all that a refresh changes.
                ("resource_drift", json) if operation == Operation::Refresh => {
                    changes.others.insert(name.clone(), serde_json::from_str(json)?);
                }
                (name, _) if BACKGROUND.contains(&name) => {}
                ("resource_changes", json) => changes.resource_changes = serde_json::from_str(json)?,
                ("output_changes", json) => changes.output_changes = serde_json::from_str(json)?,
                // Terraform lists the invocations in any order.
                ("action_invocations", json) => {
                    let mut invocations: Vec<Value> = serde_json::from_str(json)?;
                    invocations.sort_by_cached_key(Value::to_string);
                    changes.others.insert(name.clone(), invocations.into());
                }
                (_, json) => drop(changes.others.insert(name.clone(), serde_json::from_str(json)?)),
            }
        }
        // Entries with no change may still differ from one refresh to the next.
        changes.output_changes.retain(|_, change| !has_action(change, "no-op"));
        changes.resource_changes.retain(|resource| {
            !has_action(&resource["change"], "no-op")
                || !resource["previous_address"].is_null()
                || !resource["change"]["importing"].is_null()
        });
        Ok(changes)
    }

    /// The engine plans to read the data source of a `check` block in every apply, and to open
    /// ephemeral resources. Neither changes anything by itself.
    pub fn is_empty(&self) -> bool {
        let only_looks =
            |resource: &Value| resource["mode"] == "ephemeral" || has_action(&resource["change"], "read");
        self.resource_changes.iter().all(only_looks)
            && self.output_changes.is_empty()
            && self.others.is_empty()
    }

    /// Records that the resources which the engine has not found still exist, in another account. Losing
    /// those resources then counts as a change that the id covers.
    pub fn add_orphans(&mut self, addresses: &[String]) {
        if !addresses.is_empty() {
            self.others.insert("orphans".into(), addresses.into());
        }
    }

    /// The plan's id, if the gate's policy requires approval of the plan.
    pub fn id(&self, gate: &ApprovalRule) -> Option<String> {
        // Forgetting a resource leaves the resource unmanaged.
        let destroys = |resource: &Value| {
            resource["mode"] != "data"
                && (has_action(&resource["change"], "delete") || has_action(&resource["change"], "forget"))
        };
        let is_needed = match gate.policy {
            ApprovalPolicy::Never => false,
            ApprovalPolicy::Destructive => self.resource_changes.iter().any(destroys),
            ApprovalPolicy::Always => true,
        };
        is_needed.then(|| format!("{:.12}", gate.key.digest(self)))
    }
}

fn has_action(change: &Value, action: &str) -> bool {
    change["actions"].as_array().is_some_and(|actions| actions.iter().any(|planned| planned == action))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use serde_json::value::RawValue;

    use super::*;
    use crate::model::key::Key;

    fn id(policy: ApprovalPolicy, plan: Value) -> Option<String> {
        let changes =
            CoveredChanges::of(&PlanJson::parse(plan.to_string().as_bytes()).unwrap(), Operation::Apply)
                .unwrap();
        changes.id(&ApprovalRule { policy, ..ApprovalRule::default() })
    }

    fn change(actions: &[&str], after: u8) -> Value {
        json!({"mode": "managed", "change": {"actions": actions, "after": after}})
    }

    #[test]
    fn only_deleting_replacing_and_forgetting_are_destructive() {
        for (actions, expected) in [
            (&["create"][..], false),
            (&["update"], false),
            (&["forget"], true),
            (&["create", "forget"], true),
            (&["delete"], true),
            (&["create", "delete"], true),
        ] {
            let plan = json!({"resource_changes": [change(actions, 0)]});
            assert_eq!(id(ApprovalPolicy::Destructive, plan).is_some(), expected, "{actions:?}");
        }
    }

    #[test]
    fn an_id_depends_on_what_changes_and_on_nothing_else() {
        let id = |changed, unchanged| {
            let changes = [change(&["update"], changed), change(&["no-op"], unchanged)];
            id(ApprovalPolicy::Always, json!({"resource_changes": changes, "timestamp": unchanged}))
        };
        assert_eq!(id(1, 1), id(1, 2));
        assert_ne!(id(1, 1), id(2, 1));
    }

    #[test]
    fn an_id_covers_actions_and_sections_that_are_yet_to_be_invented() {
        for section in ["action_invocations", "deferred_changes", "from_a_later_engine"] {
            let id = |content| id(ApprovalPolicy::Always, json!({section: content}));
            assert_ne!(id(json!([{"address": "a"}])), id(json!([{"address": "b"}])), "{section}");
        }
    }

    /// If this fails, an approval that is pending during an upgrade would be lost.
    #[test]
    fn an_id_is_the_digest_of_the_same_text_in_every_release() {
        let plan = json!({"resource_changes": [change(&["create"], 1)], "action_invocations": []});
        let text = r#"{"resource_changes":[{"change":{"actions":["create"],"after":1},"mode":"managed"}],"output_changes":{}}"#;
        let digest = Key::default().digest(&RawValue::from_string(text.into()).unwrap());
        assert_eq!(id(ApprovalPolicy::Always, plan).unwrap(), digest[..12]);
    }
}
