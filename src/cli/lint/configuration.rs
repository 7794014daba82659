//! What can be wrong with a Configuration that fits the schema.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Finding;
use super::yaml::Node;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Engine, duration};
use crate::module::variables::{self, ENV_PREFIX};
use crate::module::{Declarations, Source};
use crate::spec::{self, Invalid};
use crate::text;

/// `file` is the text that `object` was read from.
pub fn check(object: &Node, file: &str) -> Vec<Finding> {
    let node = object.get("spec").unwrap_or(object);
    let spec: ConfigurationSpec = match serde_json::from_value(node.value()) {
        Ok(spec) => spec,
        Err(error) => return vec![Finding::error(node.line, format!("spec cannot be read: {error}."))],
    };
    let mut findings = rules(node);
    match spec::recipe(&ObjectName::new("default", "any"), &spec, Engine::default(), None) {
        Ok(recipe) => findings.extend(module(node, &spec, &recipe.source, file)),
        Err(Invalid(message)) => {
            let is_named = |name: &str| {
                message.contains(&format!("spec.{name}")) || (name == "backend" && message.contains(name))
            };
            let field = node.fields().iter().find(|(name, _)| is_named(name));
            findings.push(Finding::error(field.map_or(node.line, |(_, it)| it.line), message));
        }
    }
    findings
}

/// Those that the API server has in CEL.
fn rules(spec: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (field, parse) in
        [("timeout", duration::timeout as fn(&str) -> _), ("checkInterval", duration::interval)]
    {
        if let Some((node, Err(why))) = spec.get(field).zip(spec.text_of(field).map(parse)) {
            findings.push(Finding::error(node.line, format!("spec.{field}: {why}.")));
        }
    }
    for (index, source) in spec.get("variablesFrom").map_or(&[][..], Node::items).iter().enumerate() {
        let count = |fields: &[&str]| fields.iter().filter(|it| source.get(it).is_some()).count();
        let kinds = (
            count(&["secretRef", "configMapRef"]),
            count(&["secretKeyRef", "configMapKeyRef", "outputRef"]),
            count(&["name"]),
        );
        if !matches!(kinds, (1, 0, 0) | (0, 1, 1)) {
            let forms = "secretRef or configMapRef alone, or name with one of secretKeyRef, configMapKeyRef and outputRef";
            findings
                .push(Finding::error(source.line, format!("spec.variablesFrom[{index}] must have {forms}.")));
        }
    }
    findings
}

fn module(node: &Node, spec: &ConfigurationSpec, source: &Source, file: &str) -> Vec<Finding> {
    let (field, text, mistake) = match source {
        Source::Git(_) => return Vec::new(),
        Source::Hcl(text) => {
            let error = hcl::edit::parser::parse_body(text.trim_start_matches('\u{feff}')).err();
            ("hcl", text, error.map(|it| (it.location().line(), "HCL", it.message().to_owned())))
        }
        Source::Json(text) => (
            "JSON",
            text,
            serde_json::from_str::<Value>(text).err().map(|it| (it.line(), "JSON", it.to_string())),
        ),
    };
    // Only in a literal block is each line of the module a line of the file.
    let start = node.get(field).map_or(node.line, |it| it.line);
    let header = file
        .lines()
        .nth(usize::try_from(start).unwrap_or(0).saturating_sub(1))
        .and_then(|it| it.split_once(':'));
    let is_literal = header.is_some_and(|(_, value)| value.trim_start().starts_with('|'));
    let in_file =
        |line: usize| if is_literal { start + line.min(text.lines().count()) as u64 } else { start };

    if let Some((line, language, why)) = mistake {
        let place = if is_literal { String::new() } else { format!(", at its line {line}") };
        return vec![Finding::error(
            in_file(line),
            format!("spec.{field} is not valid {language}{place}: {why}."),
        )];
    }
    let declared_at = |name: &str| {
        let declares = |line: &str| {
            line.split(['"', ' ', '\t', '{']).filter(|it| !it.is_empty()).take(2).eq(["variable", name])
        };
        text.lines().position(declares).map_or(start, |index| in_file(index + 1))
    };
    Declarations::read(source).map(|it| values(node, spec, &it, declared_at)).unwrap_or_default()
}

fn values(
    node: &Node,
    spec: &ConfigurationSpec,
    declared: &Declarations,
    declared_at: impl Fn(&str) -> u64,
) -> Vec<Finding> {
    let sources = node.get("variablesFrom").map_or(&[][..], Node::items);
    let plain =
        node.get("variable").map_or(&[][..], Node::fields).iter().map(|(name, it)| (name.as_str(), it.line));
    let given: BTreeMap<_, _> =
        sources.iter().filter_map(|it| Some((it.text_of("name")?, it.line))).chain(plain).collect();

    let (mut findings, mut meant) = (Vec::new(), Vec::new());
    for (name, line) in given.iter().filter(|(name, _)| !declared.variables.contains_key(**name)) {
        let lookalike =
            text::lookalike(name, declared.variables.keys().filter(|it| !given.contains_key(it.as_str())));
        meant.extend(lookalike);
        findings.push(match lookalike {
            Some(other) => {
                Finding::error(*line, format!("The module has no variable {name:?}. Is it {other:?}?"))
            }
            None => Finding {
                severity: "warning",
                ..Finding::error(*line, format!("The module has no variable {name:?}, so it is ignored."))
            },
        });
    }
    // A whole Secret or ConfigMap may have any key.
    if sources.iter().all(|it| it.get("name").is_some()) {
        let names = given.into_keys().chain(meant).map(|name| (name.to_owned(), Value::Null)).collect();
        let in_env = |name: &str| {
            name.starts_with(ENV_PREFIX) && spec.job_env.as_ref().is_some_and(|it| it.contains_key(name))
        };
        for (name, _) in variables::missing(&names, declared, in_env) {
            findings
                .push(Finding::error(declared_at(name), format!("The module needs a value for {name:?}.")));
        }
    }
    findings
}
