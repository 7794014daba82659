//! Every path, field, flag and value that a page names in backticks, or in a `kubectl tf` command, exists.

use std::collections::BTreeSet;
use std::path::Path;

use clap::{Args, Command};
use regex::Regex;
use serde_json::Value;

use super::pages;
use crate::api::crd;

const FOLDERS: [&str; 8] = [".github", "src", "charts", "crds", "examples", "tests", "benches", "docs"];
/// Names that belong to other programs, or that a walk-through makes up.
const NOT_OURS: [&str; 9] = [
    "--field-selector",
    "--platform",
    "--skip-crds",
    "CLICOLOR_FORCE",
    "InvalidGitCredentialsSecretReference",
    "TF_REATTACH_PROVIDERS",
    "payments",
    "spec.ignore",
    "spec.parallelism",
];
const METRIC_PREFIXES: [&str; 3] = ["terraform_controller_", "provider_cache_", "console_"];

struct Product {
    paths: Vec<String>,
    /// Every word in the programs, the chart, the examples and the tests.
    words: BTreeSet<String>,
    fields: BTreeSet<String>,
    values: BTreeSet<String>,
    plugin: Command,
    controller: Command,
}

impl Product {
    fn read() -> Self {
        let mut paths = Vec::new();
        FOLDERS.iter().for_each(|folder| list(Path::new(folder), &mut paths));
        let sources = paths.iter().filter(|path| !path.starts_with("docs") && !path.starts_with("src/docs"));
        let texts = sources
            .map(String::as_str)
            .chain(["Makefile", "Dockerfile"])
            .filter_map(|path| std::fs::read_to_string(path).ok());
        let words = texts.flat_map(|text| Vec::from_iter(words_of(&text).map(str::to_owned))).collect();

        let crds = crd::all();
        let schemas = crds.iter().flat_map(|crd| &crd.spec.versions).filter_map(crd::schema);
        let fields = schemas.flat_map(crd::fields).map(|(path, _)| without_indexes(&path)).collect();

        let schema = std::fs::read_to_string("charts/terraform-controller/values.schema.json").unwrap();
        let mut values = BTreeSet::new();
        list_values(&serde_json::from_str(&schema).unwrap(), "", &mut values);

        let mut plugin = crate::cli::command();
        plugin.build();
        let controller = crate::controller::Settings::augment_args(Command::new("controller"));
        Self { paths, words, fields, values, plugin, controller }
    }

    /// `text` stands in backticks. Prose, code and other programs' commands pass.
    fn has(&self, text: &str) -> bool {
        let name = &without_indexes(text.split([' ', '=', ':']).next().unwrap());
        let (head, _) = name.split_once(['.', '/']).unwrap_or((name, ""));
        let is_dotted = name.contains('.') && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '.');
        if NOT_OURS.contains(&name.as_str()) {
            true
        } else if let Some(arguments) = text.strip_prefix("kubectl tf ") {
            self.has_command(arguments)
        } else if name.ends_with(".rs") || (FOLDERS.contains(&head) && name.contains('/')) {
            self.paths.iter().any(|path| Path::new(path).ends_with(name))
        } else if name.starts_with("--") && name.len() > 2 {
            has_flag_anywhere(&self.plugin, name) || has_flag_anywhere(&self.controller, name)
        } else if is_dotted && matches!(head, "spec" | "status") {
            self.fields.contains(name)
        } else if is_dotted && self.values.contains(head) {
            self.values.contains(name) || self.has_field_ending_in(name)
        } else if let Some(annotation) = name.strip_prefix("terraform.core.oam.dev/") {
            annotation.is_empty() || self.words.contains(annotation)
        } else if text.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
            let metric = METRIC_PREFIXES.iter().fold(text, |rest, prefix| rest.trim_start_matches(prefix));
            self.words.contains(text)
                || self.words.contains(metric.trim_end_matches("_total"))
                || self.words.contains(&snake_case(text))
        } else {
            true
        }
    }

    fn has_field_ending_in(&self, name: &str) -> bool {
        self.fields.iter().any(|field| field.ends_with(&format!(".{name}")))
    }

    fn has_command(&self, arguments: &str) -> bool {
        let own = arguments.split(['#', '|', '>', '\'', '"']).next().unwrap();
        let mut command = &self.plugin;
        let mut words = own.split_whitespace().peekable();
        while command.has_subcommands()
            && let Some(name) = words.next_if(|word| word.starts_with(|c: char| c.is_ascii_lowercase()))
        {
            let Some(subcommand) = command.find_subcommand(name) else { return false };
            command = subcommand;
        }
        words
            .filter(|word| word.starts_with("--"))
            .all(|flag| has_flag(command, flag.split('=').next().unwrap()))
    }
}

fn list(path: &Path, found: &mut Vec<String>) {
    found.push(path.display().to_string());
    for entry in std::fs::read_dir(path).into_iter().flatten() {
        list(&entry.unwrap().path(), found);
    }
}

fn list_values(schema: &Value, prefix: &str, found: &mut BTreeSet<String>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        found.insert(format!("{prefix}{name}"));
        list_values(property, &format!("{prefix}{name}."), found);
    }
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let hyphenated = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    hyphenated.flat_map(|word| word.split('-').chain([word]))
}

/// The Rust name of a field that serde writes in camel case.
fn snake_case(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_ascii_uppercase() { format!("_{}", c.to_ascii_lowercase()) } else { c.into() })
        .collect()
}

fn without_indexes(path: &str) -> String {
    path.split(['[', ']']).step_by(2).collect()
}

fn has_flag(command: &Command, flag: &str) -> bool {
    command.get_arguments().any(|argument| argument.get_long() == flag.strip_prefix("--"))
}

fn has_flag_anywhere(command: &Command, flag: &str) -> bool {
    has_flag(command, flag) || command.get_subcommands().any(|subcommand| has_flag_anywhere(subcommand, flag))
}

/// What stands in backticks, and each line of a code block that runs the plugin.
fn names_in(page: &str) -> Vec<String> {
    let span = Regex::new("`([^`]+)`").unwrap();
    let prose = page.split("```").step_by(2);
    let spans = prose.flat_map(|text| span.captures_iter(text).map(|found| found[1].replace('\n', " ")));
    let code = page.split("```").skip(1).step_by(2).flat_map(str::lines);
    let commands =
        code.map(|line| line.trim_start_matches([' ', '$'])).filter(|line| line.starts_with("kubectl tf "));
    spans.chain(commands.map(str::to_owned)).collect()
}

#[test]
fn every_name_in_the_manual_exists() {
    let product = Product::read();
    let mut unknown = Vec::new();
    // The changelog also names what has been removed.
    for (page, text) in pages().into_iter().filter(|(page, _)| !page.ends_with("CHANGELOG.md")) {
        let names = names_in(&text).into_iter().filter(|name| !product.has(name));
        unknown.extend(names.map(|name| format!("{}: {name}", page.display())));
    }
    assert!(unknown.is_empty(), "{unknown:#?}");
}

#[test]
fn a_wrong_name_of_each_sort_is_found() {
    let product = Product::read();
    for (right, wrong) in [
        ("src/docs/names.rs", "src/docs/nouns.rs"),
        ("spec.git.pollInterval: 1m", "spec.git.interval: 1m"),
        ("backend.historyLimit", "backend.history"),
        ("--needs-attention", "--needs-love"),
        ("kubectl tf state list db --namespace shop", "kubectl tf state lists db"),
        ("kubectl tf approve db --emergency", "kubectl tf status db --emergency"),
        ("terraform.core.oam.dev/approve", "terraform.core.oam.dev/approve-all"),
        ("WaitingForWindow", "WaitingForDoor"),
    ] {
        assert!(product.has(right) && !product.has(wrong), "{right}, {wrong}");
    }
}
