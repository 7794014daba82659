//! What can be wrong with a ConfigurationPolicy that fits the schema.

use super::finding::Finding;
use super::node::Node;
use super::rules;
use crate::api::ConfigurationPolicy;
use crate::model::policy::Policy;

pub fn check(object: &Node) -> Option<Finding> {
    let problem = match serde_json::from_value(object.get("spec")?.value()) {
        Ok(spec) => Policy::new(&ConfigurationPolicy::new("", spec)).problem?,
        Err(error) => format!("spec cannot be read: {error}."),
    };
    Some(error_at_field(object, problem))
}

/// For a sentence that begins with a field's path.
pub fn error_at_field(object: &Node, problem: String) -> Finding {
    Finding::error(rules::line_of(object, problem.split(' ').next().unwrap_or_default()), problem)
}
