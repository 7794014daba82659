//! What can be wrong with a ConfigurationSet that fits the schema.

use super::finding::Finding;
use super::node::Node;
use super::policy;
use crate::api::ConfigurationSet;
use crate::api::names::ObjectName;
use crate::model::set::template::Template;
use crate::model::{pull_request, spec};

pub fn check(object: &Node) -> Vec<Finding> {
    let node = object.get("spec").unwrap_or(object);
    let set = match serde_json::from_value(node.value()) {
        Ok(spec) => ConfigurationSet::new("set", spec),
        Err(error) => return vec![Finding::error(node.line, format!("spec cannot be read: {error}."))],
    };
    let template = match Template::new(&set) {
        Ok(template) => template,
        Err(invalid) if invalid.message.starts_with("spec.") => {
            return vec![policy::error_at_field(object, invalid.message)];
        }
        Err(invalid) => {
            let field = invalid.fields.first().and_then(|field| node.get(field));
            return vec![Finding::error(field.unwrap_or(node).line, invalid.message)];
        }
    };
    let mut problems = Vec::new();
    for (field, sample) in template.samples() {
        let problem = match (
            spec::recipe(&ObjectName::new("default", "any"), &sample, Default::default(), None),
            sample.pull_requests(),
        ) {
            (Err(invalid), _) => Some(invalid.message),
            (Ok(_), options) => options.and_then(|options| pull_request::target(&sample, options).err()),
        };
        // An override has the template's problems too.
        if let Some(problem) = problem.filter(|problem| !problems.iter().any(|(_, known)| known == problem)) {
            problems.push((field, problem));
        }
    }
    let finding = |(field, problem)| {
        policy::error_at_field(object, format!("{field} would give a member that is not valid: {problem}"))
    };
    problems.into_iter().map(finding).collect()
}
