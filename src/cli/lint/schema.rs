//! Checking an object against a CRD's schema, as strict validation does.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use serde_json::Value;

use super::Finding;
use super::yaml::{Content, Node};
use crate::api::{crd, names};
use crate::text;

pub fn check(object: &Node, schema: &JSONSchemaProps) -> Vec<Finding> {
    let mut findings = Vec::new();
    let metadata = object.get("metadata").unwrap_or(object);
    match metadata.text_of("name") {
        Some(name) if !names::is_dns_subdomain(name) => {
            findings.push(Finding::error(metadata.line, format!("No object can be called {name:?}.")))
        }
        None if metadata.get("generateName").is_none() => {
            findings.push(Finding::error(metadata.line, "metadata.name is not set."))
        }
        _ => {}
    }
    for (key, node) in
        ["labels", "annotations"].iter().filter_map(|it| metadata.get(it)).flat_map(Node::fields)
    {
        if !matches!(node.value(), Value::String(_) | Value::Null) {
            findings
                .push(Finding::error(node.line, format!("The value of {key} must be a string; quote it.")));
        }
    }
    visit(object, schema, "", &mut findings);
    findings
}

fn visit(node: &Node, schema: &JSONSchemaProps, path: &str, findings: &mut Vec<Finding>) {
    let subject = if path.is_empty() { "The object" } else { path.trim_start_matches('.') };
    if let Some(complaint) = complaint(node, schema) {
        return findings.push(Finding::error(node.line, format!("{subject} {complaint}.")));
    }
    let element = crd::element(schema).map(|(_, it)| it);
    for (index, item) in node.items().iter().enumerate() {
        element.into_iter().for_each(|schema| visit(item, schema, &format!("{path}[{index}]"), findings));
    }
    for (name, field) in node.fields() {
        let is_free = schema.x_kubernetes_preserve_unknown_fields == Some(true)
            || (path.is_empty() && ["apiVersion", "kind", "metadata", "status"].contains(&name.as_str()));
        let path = format!("{path}.{name}");
        match schema.properties.as_ref().and_then(|it| it.get(name)).or(element) {
            _ if is_free => {}
            Some(schema) => visit(field, schema, &path, findings),
            None => {
                let meant = text::lookalike(name, schema.properties.iter().flat_map(|it| it.keys()));
                let hint = meant.map(|it| format!(" Is it {it:?}?")).unwrap_or_default();
                findings.push(Finding::error(field.line, format!("{} is not a field.{hint}", &path[1..])));
            }
        }
    }
}

fn complaint(node: &Node, schema: &JSONSchemaProps) -> Option<String> {
    let is_over = |length: usize, limit: Option<i64>| {
        limit.is_some_and(|it| i64::try_from(length).is_ok_and(|length| length > it))
    };
    let type_ = schema.type_.as_deref().filter(|_| schema.x_kubernetes_int_or_string.is_none());
    Some(match (type_?, &node.content) {
        (_, Content::Scalar(Value::Null)) => return None,
        ("object", Content::Map(_)) => {
            format!("needs the field {}", schema.required.iter().flatten().find(|it| node.get(it).is_none())?)
        }
        ("array", Content::List(items)) if is_over(items.len(), schema.max_items) => {
            format!("may have {} entries", schema.max_items?)
        }
        ("string", Content::Scalar(value @ Value::String(text))) => match &schema.enum_ {
            Some(all) if !all.iter().any(|it| it.0 == *value) => {
                format!(
                    "must be one of {}",
                    all.iter().filter_map(|it| it.0.as_str()).collect::<Vec<_>>().join(", ")
                )
            }
            // The only pattern in the schemas is that of a name.
            _ if schema.pattern.is_some() && !names::is_dns_subdomain(text) => {
                format!("is {text:?}, which no object can be called")
            }
            _ if is_over(text.chars().count(), schema.max_length) => {
                format!("may have {} characters", schema.max_length?)
            }
            _ if text.is_empty() && schema.min_length.is_some() => "must not be empty".into(),
            _ => return None,
        },
        ("array", Content::List(_))
        | ("boolean", Content::Scalar(Value::Bool(_)))
        | ("integer", Content::Scalar(Value::Number(_))) => return None,
        ("boolean", _) => "must be true or false, with no quotes".into(),
        ("integer", _) => "must be a number, with no quotes".into(),
        ("string", Content::Scalar(_)) => "must be a string; quote it".into(),
        ("string", _) => "must be a string".into(),
        ("array", _) => "must be a list".into(),
        _ => "must be a mapping".into(),
    })
}
