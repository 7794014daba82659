//! The environments of a root module: by a rule of the set, or by the names of its variables files.

use std::collections::BTreeMap;

use super::identity::slug;
use super::selector::Patterns;
use crate::api::EnvironmentRule;
use crate::model::invalid::{Checked, invalid};
use crate::model::source::path;
use crate::model::tree::{self, Module, Tree};
use crate::text;

/// The usual kinds of environment in the order of a roll-out, each with the words that name it.
pub const STAGES: [(&str, &[&str]); 4] = [
    ("dev", &["dev", "develop", "development", "sandbox"]),
    ("test", &["test", "testing", "qa", "uat", "integration", "demo"]),
    ("staging", &["stg", "stage", "staging", "preprod", "preproduction", "nonprod", "nonproduction"]),
    ("prod", &["prd", "prod", "production"]),
];
/// Any variables file in a directory of one of these names is for an environment.
const DIRECTORIES: [&str; 3] = ["env", "envs", "environments"];
/// A file with one of these words in its name is passed to no plan.
const NOT_FOR_PLANS: [&str; 5] = ["example", "sample", "template", "backend", "auto"];

#[derive(Debug)]
pub struct Rule {
    paths: Patterns,
    /// What comes before and after the `*`.
    var_file: Option<(String, String)>,
    workspaces: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Environment {
    /// `None` for a module's only member.
    pub name: Option<String>,
    /// From the repository's root.
    pub var_file: Option<String>,
    pub workspace: Option<String>,
}

pub fn is_var_file(path: &str) -> bool {
    stem(path).is_some()
}

fn stem(path: &str) -> Option<&str> {
    path.strip_suffix(".json").unwrap_or(path).strip_suffix(".tfvars")
}

impl Rule {
    pub fn new(index: usize, written: &EnvironmentRule) -> Checked<Self> {
        let field = format!("spec.environments[{index}]");
        let var_file = match written.var_file.as_deref().map(|pattern| (pattern, pattern.split_once('*'))) {
            None => None,
            Some((pattern, Some((before, after)))) if !after.contains('*') && is_var_file(pattern) => {
                Some((before.to_owned(), after.to_owned()))
            }
            Some(_) => {
                return invalid(format!(
                    "{field}.varFile must have one *, and end in .tfvars or .tfvars.json."
                ));
            }
        };
        if let Some(name) = written.workspaces.iter().find(|name| !is_valid_name(name)) {
            return invalid(format!(
                "{field}.workspaces has {name:?}, which is not letters, digits, '-', '_' and '.'."
            ));
        }
        let paths = Patterns::new(format!("{field}.match"), &written.paths)?;
        Ok(Self { paths, var_file, workspaces: written.workspaces.clone() })
    }

    /// With both fields, the workspaces are the environments, and each has its file if that exists.
    fn environments(&self, tree: &Tree, directory: &str) -> Vec<Environment> {
        let mut files = self.var_files(tree, directory);
        let in_workspace = |name: &String| Environment {
            name: Some(name.clone()),
            var_file: files.remove(name),
            workspace: Some(name.clone()),
        };
        match &self.workspaces[..] {
            [] => files.into_iter().map(|(name, file)| with_file(name, file)).collect(),
            workspaces => Vec::from_iter(
                std::collections::BTreeSet::from_iter(workspaces).into_iter().map(in_workspace),
            ),
        }
    }

    /// By the name of their environment.
    fn var_files(&self, tree: &Tree, directory: &str) -> BTreeMap<String, String> {
        let Some((before, after)) = &self.var_file else { return BTreeMap::new() };
        // The `*` stands in for the name while `..` is resolved.
        let Ok(pattern) = path::within("", &format!("{directory}/{before}*")) else { return BTreeMap::new() };
        let prefix = pattern.trim_end_matches('*');
        let files = tree.files.range(prefix.to_owned()..).map(|(path, _)| path);
        let files = files.take_while(|path| path.starts_with(prefix)).filter(|path| !is_automatic(path));
        let named = files.filter_map(|path| Some((path[prefix.len()..].strip_suffix(after.as_str())?, path)));
        named
            .filter(|(name, _)| !name.contains('/'))
            .map(|(name, path)| (name.into(), path.clone()))
            .collect()
    }
}

fn with_file(name: String, file: String) -> Environment {
    Environment { name: Some(name), var_file: Some(file), workspace: None }
}

/// Whether the engine reads the file without being told to.
fn is_automatic(path: &str) -> bool {
    stem(tree::file_name(path)).is_some_and(|stem| stem == "terraform" || stem.ends_with(".auto"))
}

/// It must be a label's value and a workspace's name.
fn is_valid_name(name: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    name.len() <= 63
        && name.starts_with(is_end)
        && name.ends_with(is_end)
        && name.chars().all(|c| is_end(c) || "-_.".contains(c))
}

/// There is at least one. `is_passed` says whether the set already passes a file to the module. An error is a
/// sentence.
pub fn of(
    rules: &[Rule],
    tree: &Tree,
    modules: &BTreeMap<String, Module>,
    directory: &str,
    is_passed: impl Fn(&str) -> bool,
) -> Result<Vec<Environment>, String> {
    let found = match rules.iter().find(|rule| rule.paths.allows(directory)) {
        Some(rule) => rule.environments(tree, directory),
        None => {
            guess(candidates(tree, modules, directory).filter(|path| !is_passed(path)).collect(), directory)?
        }
    };
    if let Some(name) = found.iter().flat_map(|found| &found.name).find(|name| !is_valid_name(name)) {
        let name = text::line(name, 100);
        return Err(format!(
            "Its environment {name:?} must be at most 63 letters, digits, '-', '_' and '.'."
        ));
    }
    Ok(if found.is_empty() { vec![Environment::default()] } else { found })
}

/// The variables files in the directory, and in those directly below it that are no modules.
fn candidates<'a>(
    tree: &'a Tree,
    modules: &'a BTreeMap<String, Module>,
    directory: &'a str,
) -> impl Iterator<Item = &'a str> {
    let is_near = move |path: &&str| {
        let parent = tree::parent(path);
        let is_for_tests = matches!(tree::file_name(parent), "test" | "tests" | "example" | "examples");
        parent == directory
            || (tree::parent(parent) == directory && !modules.contains_key(parent) && !is_for_tests)
    };
    let files = tree.below(directory).map(|(path, _)| path.as_str());
    files
        .filter(|path| {
            is_var_file(path) && !is_automatic(path) && !has_word(tree::file_name(path), &NOT_FOR_PLANS)
        })
        .filter(is_near)
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let name = slug(name).replace("pre-prod", "preprod").replace("non-prod", "nonprod");
    name.split('-').any(|word| words.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit())))
}

/// The index in [`STAGES`] of the last kind of environment that the name has a word for.
pub fn stage_of(name: &str) -> Option<usize> {
    STAGES.iter().rposition(|(_, words)| has_word(name, words))
}

/// Leaving a file out could apply the module with wrong values, so any doubt is an error.
fn guess(files: Vec<&str>, directory: &str) -> Result<Vec<Environment>, String> {
    let is_environment = |path: &&str| {
        let parent = tree::parent(path);
        stage_of(tree::file_name(path)).is_some()
            || (parent != directory && DIRECTORIES.contains(&tree::file_name(parent)))
    };
    let name = |path: &str| stem(tree::file_name(path)).unwrap_or_default().to_owned();
    let named: BTreeMap<_, _> =
        files.iter().copied().filter(is_environment).map(|path| (name(path), path)).collect();
    if named.len() < files.len() {
        return Err(format!(
            "It is not clear what its variables files are for: {}. Say in spec.environments which of them are \
             environments, if any, and pass the others with varFiles.",
            text::list(&files, 4)
        ));
    }
    Ok(named.into_iter().map(|(name, path)| with_file(name, path.into())).collect())
}
