//! What the API server requires of any object's metadata.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps;
use kube::api::ObjectMeta;
use schemars::generate::SchemaSettings;

use super::finding::Finding;
use super::node::Node;
use super::schema;
use crate::api::names;

const MAX_ANNOTATIONS: usize = 256 * 1024;
const WORD: &str = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";

static SCHEMA: LazyLock<Option<JSONSchemaProps>> = LazyLock::new(|| {
    let generator =
        SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true).into_generator();
    serde_json::from_value(generator.into_root_schema_for::<ObjectMeta>().to_value()).ok()
});

pub fn check(object: &Node) -> Vec<Finding> {
    let Some(metadata) = object.get("metadata") else {
        return vec![Finding::error(object.line, "metadata.name is not set.")];
    };
    let mut findings: Vec<_> = SCHEMA
        .iter()
        .flat_map(|metadata_schema| schema::check(metadata, metadata_schema, "metadata"))
        .collect();
    for rule in [identity, labels_and_annotations, finalizers, owners] {
        rule(metadata, &mut findings);
    }
    findings.extend(size(object, metadata));
    findings
}

fn identity(metadata: &Node, findings: &mut Vec<Finding>) {
    if metadata.get("name").is_none_or(|name| name.text() == Some("")) {
        findings.push(Finding::error(metadata.line, "metadata.name is not set."));
    }
    let is_prefix = |text: &str| match text.strip_suffix('-') {
        Some(prefix) => !prefix.is_empty() && names::is_dns_subdomain(&format!("{prefix}a")),
        None => names::is_dns_subdomain(text),
    };
    for (field, is_valid, error_message) in [
        ("name", names::is_dns_subdomain as fn(&str) -> bool, "No object can be called"),
        ("generateName", is_prefix, "No name can begin with"),
        ("namespace", names::is_dns_label, "No namespace can be called"),
    ] {
        let text = metadata.text_of(field).filter(|text| !text.is_empty() && !is_valid(text));
        if let Some((node, text)) = metadata.get(field).zip(text) {
            findings.push(Finding::error(node.line, format!("{error_message} {text:?}.")));
        }
    }
}

fn labels_and_annotations(metadata: &Node, findings: &mut Vec<Finding>) {
    for (key, node) in metadata.fields_of("labels").filter(|(_, value)| !value.is_null()) {
        findings.extend((!is_qualified(key)).then(|| unqualified(node, "label key", key)));
        if let Some(value) = node.text().filter(|text| !text.is_empty() && !is_word(text)) {
            findings.push(Finding::error(node.line, format!("The label value {value:?} must be {WORD}.")));
        }
    }
    for (key, node) in metadata.fields_of("annotations").filter(|(_, value)| !value.is_null()) {
        findings
            .extend((!is_qualified(&key.to_lowercase())).then(|| unqualified(node, "annotation key", key)));
    }
}

fn finalizers(metadata: &Node, findings: &mut Vec<Finding>) {
    let all = metadata.items_of("finalizers");
    for node in all {
        findings.extend(
            node.text().filter(|name| !is_qualified(name)).map(|name| unqualified(node, "finalizer", name)),
        );
    }
    let find = |name| all.iter().find(|finalizer| finalizer.text() == Some(name));
    if let Some(node) = find("orphan").and(find("foregroundDeletion")) {
        findings.push(Finding::error(
            node.line,
            "The finalizers orphan and foregroundDeletion exclude each other.",
        ));
    }
}

fn owners(metadata: &Node, findings: &mut Vec<Finding>) {
    let all = metadata.items_of("ownerReferences");
    for owner in all {
        let empty =
            ["apiVersion", "kind", "name", "uid"].into_iter().find(|field| owner.text_of(field) == Some(""));
        findings.extend(
            empty.map(|field| Finding::error(owner.line, format!("An owner's {field} must not be empty."))),
        );
    }
    let second = all
        .iter()
        .filter(|owner| owner.get("controller").is_some_and(|controller| controller.value() == true))
        .nth(1);
    findings.extend(second.map(|owner| Finding::error(owner.line, "Only one owner can be the controller.")));
}

fn size(object: &Node, metadata: &Node) -> Option<Finding> {
    let annotations = metadata.fields_of("annotations");
    let own: usize = annotations.map(|(key, value)| key.len() + value.text().map_or(0, str::len)).sum();
    if own > MAX_ANNOTATIONS {
        return Some(Finding::error(metadata.line, "The annotations may have 256 KiB in all."));
    }
    // This is only a warning, because server-side apply, Helm and Flux do not copy the object into an
    // annotation.
    let message =
        "kubectl apply copies the object into an annotation, where it does not fit; pass --server-side.";
    (own + object.value().to_string().len() > MAX_ANNOTATIONS).then(|| Finding::warning(object.line, message))
}

fn unqualified(node: &Node, what: &str, text: &str) -> Finding {
    Finding::error(
        node.line,
        format!("The {what} {text:?} must be {WORD}, after an optional domain and '/'."),
    )
}

fn is_qualified(text: &str) -> bool {
    text.split_once('/')
        .map_or(is_word(text), |(domain, name)| names::is_dns_subdomain(domain) && is_word(name))
}

fn is_word(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(|c| is_alphanumeric(c) || "-_.".contains(c))
}
