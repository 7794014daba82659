//! Checking an object against a schema, as strict validation does.

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use regex::Regex;
use serde_json::Value;

use super::finding::Finding;
use super::node::{Content, Node};
use crate::api::{crd, names};
use crate::text;

/// `path` leads to `node` from its object, and is empty for the object itself.
pub fn check(node: &Node, schema: &JSONSchemaProps, path: &str) -> Vec<Finding> {
    // The API server drops a status before it validates values, but after it looks for unknown fields.
    let is_status = path == "status" || path.starts_with("status.");
    if !is_status && let Some(error_message) = error_message(node, schema) {
        let subject = if path.is_empty() { "The object" } else { path };
        return vec![Finding::error(node.line, format!("{subject} {error_message}."))];
    }
    let mut findings = Vec::new();
    let element = crd::element(schema).map(|(_, element)| element);
    for (index, item) in node.items().iter().enumerate() {
        findings.extend(
            element.into_iter().flat_map(|item_schema| check(item, item_schema, &format!("{path}[{index}]"))),
        );
    }
    let is_free = schema.x_kubernetes_preserve_unknown_fields == Some(true)
        || (schema.properties.is_none() && element.is_none());
    for (name, field) in node.fields() {
        if is_free || (path.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name)) {
            continue;
        }
        let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
        match schema.properties.as_ref().and_then(|properties| properties.get(name)).or(element) {
            Some(_) if field.is_null() => {}
            Some(schema) => findings.extend(check(field, schema, &path)),
            None => {
                let meant = text::closest_match(
                    name,
                    schema.properties.iter().flat_map(|properties| properties.keys()),
                );
                let hint = meant.map(|other| format!(" Is it {other:?}?")).unwrap_or_default();
                // kubectl does not send a field that is null.
                let finding = if field.is_null() { Finding::warning } else { Finding::error };
                findings.push(finding(field.line, format!("{path} is not a field.{hint}")));
            }
        }
    }
    findings
}

fn error_message(node: &Node, schema: &JSONSchemaProps) -> Option<String> {
    let is_over = |length: usize, limit: Option<i64>| {
        limit.is_some_and(|max| i64::try_from(length).is_ok_and(|length| length > max))
    };
    if schema.x_kubernetes_int_or_string == Some(true) {
        let fits = node.text().is_some() || node.value().is_i64();
        return (!fits).then(|| "must be a whole number or a string; quote it".into());
    }
    // With no type, any value will do.
    Some(match (schema.type_.as_deref()?, &node.content) {
        (_, Content::Scalar(Value::Null)) => "must not be empty".into(),
        ("object", Content::Map(_)) => {
            format!(
                "needs the field {}",
                schema.required.iter().flatten().find(|field| node.get(field).is_none())?
            )
        }
        ("array", Content::List(items)) if is_over(items.len(), schema.max_items) => {
            format!("may have {} entries", schema.max_items?)
        }
        ("array", Content::List(items)) if items.is_empty() && schema.min_items.is_some() => {
            "must not be empty; leave it out instead".into()
        }
        ("string", Content::Scalar(value @ Value::String(text))) => match &schema.enum_ {
            Some(all) if !all.iter().any(|allowed| allowed.0 == *value) => {
                format!(
                    "must be one of {}",
                    all.iter().filter_map(|allowed| allowed.0.as_str()).collect::<Vec<_>>().join(", ")
                )
            }
            _ if let Some(pattern) = schema
                .pattern
                .as_deref()
                .filter(|pattern| !Regex::new(pattern).is_ok_and(|regex| regex.is_match(text))) =>
            {
                match pattern {
                    names::NAME_PATTERN => format!("is {text:?}, which no object can be called"),
                    _ => format!("is {text:?}, which does not match {pattern}"),
                }
            }
            _ if is_over(text.chars().count(), schema.max_length) => {
                format!("may have {} characters", schema.max_length?)
            }
            _ if schema.format.as_deref() == Some("date-time") && text.parse::<Timestamp>().is_err() => {
                "must be a time such as 2026-01-31T12:00:00Z".into()
            }
            _ if text.is_empty() && schema.min_length.is_some() => "must not be empty".into(),
            _ => return None,
        },
        ("integer", Content::Scalar(Value::Number(number))) if !number.is_i64() => {
            "must be a whole number of up to 64 bits".into()
        }
        ("integer", Content::Scalar(Value::Number(number))) => match (schema.minimum, schema.maximum) {
            (Some(least), _) if number.as_f64()? < least => format!("must be at least {least}"),
            (_, Some(most)) if number.as_f64()? > most => format!("must be at most {most}"),
            _ => return None,
        },
        ("array", Content::List(_)) | ("boolean", Content::Scalar(Value::Bool(_))) => return None,
        ("boolean", _) => "must be true or false, with no quotes".into(),
        ("integer", _) => "must be a number, with no quotes".into(),
        ("string", Content::Scalar(_)) => "must be a string; quote it".into(),
        ("string", _) => "must be a string".into(),
        ("array", _) => "must be a list".into(),
        _ => "must be a mapping".into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cli::lint::read;

    #[test]
    fn a_value_with_no_type_is_held_only_to_its_extension() {
        for (extension, refused) in
            [("x-kubernetes-preserve-unknown-fields", 0), ("x-kubernetes-int-or-string", 2)]
        {
            let schema = json!({"type": "object", "additionalProperties": {extension: true}});
            let schema = serde_json::from_value(schema).unwrap();
            let mut findings = Vec::new();
            let text = "{cpu: 0.5, memory: 1Gi, pods: 1, other: [{a: b}]}";
            read::documents(text, &mut Vec::new(), |document| findings = check(document, &schema, "limits"))
                .unwrap();
            assert_eq!(findings.len(), refused, "{findings:?}");
        }
    }
}
