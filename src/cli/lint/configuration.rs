//! What can be wrong with a Configuration that fits the schema.

use std::collections::BTreeMap;

use serde_json::Value;

use super::engine::{self, Verdict};
use super::finding::Finding;
use super::node::Node;
use super::policy;
use crate::api::names::{MOVE_TO, MOVED_FROM, ObjectName, is_dns_subdomain};
use crate::api::{ConfigurationSpec, Engine};
use crate::model::invalid::Invalid;
use crate::model::module::Declarations;
use crate::model::module::variables::{self, ENV_PREFIX};
use crate::model::policy::schedule::Schedule;
use crate::model::pull_request;
use crate::model::run::options::Options;
use crate::model::run::releases;
use crate::model::source::Source;
use crate::model::source::constraint::Constraint;
use crate::model::spec::{self, placement};
use crate::text;

pub fn check(object: &Node) -> Vec<Finding> {
    let node = object.get("spec").unwrap_or(object);
    let spec: ConfigurationSpec = match serde_json::from_value(node.value()) {
        Ok(spec) => spec,
        Err(error) => return vec![Finding::error(node.line, format!("spec cannot be read: {error}."))],
    };
    let mut findings = annotations(object);
    let schedule = Schedule::of_spec(spec.windows.as_deref().unwrap_or_default());
    findings.extend(schedule.err().map(|problem| policy::error_at_field(object, problem)));
    for (field, sentence) in spec::ignored::fields(&spec) {
        findings.push(Finding::warning(node.get(field).map_or(node.line, |child| child.line), sentence));
    }
    findings.extend(old_engine(node, &spec));
    match spec::recipe(&ObjectName::new("default", "any"), &spec, Engine::default(), None) {
        Ok(recipe) => {
            findings.extend(module(node, &spec, &recipe.source));
            // This is only a warning, since a Configuration that is already applied keeps working.
            let declared =
                if placement::is_chosen(&spec) { None } else { Declarations::read(&recipe.source) };
            let refusal = placement::refuse_module_backend(declared.as_ref()).err();
            findings.extend(refusal.map(|invalid| Finding::warning(node.line, invalid.message)));
            let error_message =
                spec.pull_requests().and_then(|options| pull_request::target(&spec, options).err());
            findings.extend(
                error_message.map(|message| Finding::error(node.get("git").unwrap_or(node).line, message)),
            );
        }
        Err(Invalid { message, fields }) => {
            let field = node
                .fields()
                .filter(|(name, _)| fields.iter().any(|field| field == name))
                .min_by_key(|(_, child)| child.line);
            findings.push(Finding::error(field.map_or(node.line, |(_, child)| child.line), message));
        }
    }
    findings
}

/// This is only a warning, since the image or the chart may have the version.
fn old_engine(node: &Node, spec: &ConfigurationSpec) -> Option<Finding> {
    let wanted: Constraint = spec.engine_version.as_ref()?.parse().ok()?;
    let engine = spec.engine.unwrap_or_default();
    let oldest = releases::oldest(engine.into());
    if !wanted.requires_older_than(&oldest) {
        return None;
    }
    let message = format!(
        "spec.engineVersion asks for a version of {} before {oldest}, which no run downloads. Ask for a newer \
         version, or add the old one to the chart's engines.",
        engine.program()
    );
    Some(Finding::warning(node.get("engineVersion")?.line, message))
}

fn annotations(object: &Node) -> Vec<Finding> {
    let Some(node) = object.get("metadata").and_then(|metadata| metadata.get("annotations")) else {
        return Vec::new();
    };
    let value = |key: &str| node.text_of(key).map(str::trim).filter(|text| !text.is_empty());
    // The controller reads these annotations only when a run is requested, and ignores those that an
    // earlier run has used.
    let mut findings = Vec::from_iter(
        Options::parse(value).err().map(|invalid| Finding::warning(node.line, invalid.message)),
    );
    for key in [MOVE_TO, MOVED_FROM] {
        let is_a_name = |text: &str| is_dns_subdomain(text) || text.parse::<ObjectName>().is_ok();
        if let Some(line) =
            value(key).filter(|text| !is_a_name(text)).and(node.get(key)).map(|annotation| annotation.line)
        {
            findings.push(Finding::error(
                line,
                format!("The annotation {key} must be a Configuration's namespace/name."),
            ));
        }
    }
    findings
}

fn module(node: &Node, spec: &ConfigurationSpec, source: &Source) -> Vec<Finding> {
    let (field, language, text) = match source {
        Source::Hcl(text) => ("hcl", "HCL", text.trim_start_matches('\u{feff}')),
        Source::Json(text) => ("JSON", "JSON", text.as_str()),
        _ => return Vec::new(),
    };
    let start = node.get(field).map_or(node.line, |child| child.line);
    let block = node.get(field).and_then(|child| child.block_line);
    let in_file =
        |line: usize| block.map_or(start, |first_line| first_line + line.min(text.lines().count()) as u64);
    let place = |line: usize| if block.is_some() { String::new() } else { format!(", at its line {line}") };
    let invalid = |line: usize, why: &str| {
        vec![Finding::error(
            in_file(line),
            format!("spec.{field} is not valid {language}{}: {why}.", place(line)),
        )]
    };

    if let Source::Json(_) = source {
        if let Err(error) = serde_json::from_str::<Value>(text) {
            return invalid(error.line(), &error.to_string());
        }
    } else if let Err(error) = hcl::edit::parser::parse_body(text) {
        // Our parser refuses some valid HCL, so an error is reported only if an engine confirms it.
        match engine::judge(text, spec.engine.unwrap_or_default()) {
            Some(Verdict::Valid) => {}
            Some(Verdict::Invalid { line, why }) => return invalid(line, &why),
            None => {
                let line = error.location().line();
                let message = format!(
                    "spec.hcl may not be valid HCL{}: {}. This is unconfirmed, since no terraform or tofu on PATH could be asked.",
                    place(line),
                    error.message()
                );
                return vec![Finding::warning(in_file(line), message)];
            }
        }
    }
    let declared_at = |name: &str| {
        let declares = |line: &str| {
            line.split(['"', ' ', '\t', '{']).filter(|word| !word.is_empty()).take(2).eq(["variable", name])
        };
        text.lines().position(declares).map_or(start, |index| in_file(index + 1))
    };
    Declarations::read(source).map(|declared| values(node, spec, &declared, declared_at)).unwrap_or_default()
}

fn values(
    node: &Node,
    spec: &ConfigurationSpec,
    declared: &Declarations,
    declared_at: impl Fn(&str) -> u64,
) -> Vec<Finding> {
    let sources = node.items_of("variablesFrom");
    let plain = node.fields_of("variable").map(|(name, value)| (name, value.line));
    let given: BTreeMap<_, _> = sources
        .iter()
        .filter_map(|source| Some((source.text_of("name")?, source.line)))
        .chain(plain)
        .collect();

    let mut findings = Vec::new();
    let mut meant = Vec::new();
    for (name, line) in given.iter().filter(|(name, _)| !declared.variables.contains_key(**name)) {
        let closest_match = text::closest_match(
            name,
            declared.variables.keys().filter(|variable| !given.contains_key(variable.as_str())),
        );
        meant.extend(closest_match);
        findings.push(match closest_match {
            Some(other) => {
                Finding::error(*line, format!("The module has no variable {name:?}. Is it {other:?}?"))
            }
            None => {
                Finding::warning(*line, format!("The module has no variable {name:?}, so it is ignored."))
            }
        });
    }
    // A whole Secret or ConfigMap may have any key, and an image any environment.
    let has_flags =
        spec.job_env.iter().flatten().any(|(name, value)| variables::are_in_flags(name, &value.text()));
    let has_own_image = spec.runner.as_ref().is_some_and(|runner| runner.image.is_some());
    if sources.iter().all(|source| source.get("name").is_some()) && !has_flags && !has_own_image {
        let names = given.into_keys().chain(meant).map(|name| (name.to_owned(), Value::Null)).collect();
        let in_env = |name: &str| {
            name.starts_with(ENV_PREFIX) && spec.job_env.as_ref().is_some_and(|env| env.contains_key(name))
        };
        for (name, _) in variables::missing(&names, declared, in_env) {
            findings
                .push(Finding::error(declared_at(name), format!("The module needs a value for {name:?}.")));
        }
    }
    findings
}
