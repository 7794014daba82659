//! Which of a repository's modules are root modules.

use std::collections::{BTreeMap, BTreeSet};

use super::template::Template;
use crate::model::terragrunt::GENERATED;
use crate::model::terragrunt::unit::{Exclusion, Source, Unit};
use crate::model::tree::Module;
use crate::text;

/// What lies in such a directory is there to be called or copied, even if nothing in the repository does.
const NOT_DEPLOYED: [&str; 11] = [
    "module",
    "modules",
    "example",
    "examples",
    "template",
    "templates",
    "fixture",
    "fixtures",
    "testdata",
    "vendor",
    "node_modules",
];

#[derive(Debug, Default)]
pub struct Roots<'a> {
    /// Those that the set covers.
    pub selected: BTreeSet<&'a str>,
    /// Those that `include` and `exclude` leave out.
    pub others: BTreeSet<&'a str>,
    /// Modules that nothing calls, and that are taken for no root because of a directory's name.
    pub skipped: Vec<&'a str>,
    /// Modules that may be there for units to download, since the repository has units.
    pub beside_units: Vec<&'a str>,
    /// Units that an `exclude` block or a filter leaves out.
    pub excluded: Vec<&'a str>,
}

impl Roots<'_> {
    /// A sentence for each reason for which something that the set covers has no member.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        const ADVICE: &str = " To run one, name it in spec.include.";
        let reasons = [
            (&self.skipped, "These modules are taken for examples, tests or templates", ADVICE),
            (
                &self.beside_units,
                "These modules are no Terragrunt units, and may be there for units to use",
                ADVICE,
            ),
            (&self.excluded, "The repository leaves these units out of terragrunt run --all", ""),
        ];
        let found = reasons.into_iter().filter(|(directories, ..)| !directories.is_empty());
        found.map(|(directories, why, advice)| format!("{why}: {}.{advice}", text::list(directories, 5)))
    }
}

pub fn find<'a>(
    modules: &'a BTreeMap<String, Module>,
    units: &'a BTreeMap<String, Unit>,
    template: &Template,
) -> Roots<'a> {
    // An example that calls the module beside it does not make that module less of a root.
    let is_deployed =
        |directory: &str| unlikely_name(directory, modules).is_none_or(|name| template.include.names(name));
    let callers = modules.iter().filter(|(directory, _)| is_deployed(directory) || is_library(directory));
    let called: BTreeSet<_> = callers.flat_map(|(_, module)| &module.calls).collect();

    let mut roots = Roots::default();
    let mut of_units = BTreeSet::new();
    for (directory, unit) in units {
        of_units.insert(directory);
        of_units.extend(if let Source::Local(source) = &unit.source { Some(source) } else { None });
        match (is_deployed(directory), template.covers(directory)) {
            (true, true) if unit.exclusion != Exclusion::Yes => _ = roots.selected.insert(directory),
            (true, is_selected) => {
                roots.others.insert(directory);
                roots.excluded.extend(is_selected.then_some(directory.as_str()));
            }
            (false, true) => roots.skipped.push(directory),
            (false, false) => {}
        }
    }
    for (directory, module) in modules {
        let has_backend = module.outline.backend.is_some();
        if module.is_only_linked
            || module.has_terragrunt_file
            || of_units.contains(directory)
            || (called.contains(directory) && !has_backend)
        {
            continue;
        }
        match (is_deployed(directory), template.covers(directory)) {
            (true, true) if !units.is_empty() && template.include.is_empty() => {
                roots.beside_units.push(directory)
            }
            (true, true) => _ = roots.selected.insert(directory),
            (true, false) => _ = roots.others.insert(directory),
            (false, true) if has_backend || !is_library(directory) => roots.skipped.push(directory),
            (false, _) => {}
        }
    }
    roots
}

fn is_library(directory: &str) -> bool {
    let names = || directory.split('/');
    let has = |wanted: &[&str]| names().any(|name| wanted.contains(&name));
    has(&["module", "modules"]) && !has(&["example", "examples", "test", "tests"])
}

/// The name on the way to the directory that suggests that nobody applies it.
fn unlikely_name<'a>(directory: &'a str, modules: &BTreeMap<String, Module>) -> Option<&'a str> {
    let mut start = 0_usize;
    directory.split_terminator('/').find(|name| {
        let parent = &directory[..start.saturating_sub(1)];
        start += name.len() + 1;
        // Anywhere else, `test` is an environment.
        let has_tests = *name == "tests" || (*name == "test" && modules.contains_key(parent));
        has_tests || (name.starts_with('.') && *name != GENERATED) || NOT_DEPLOYED.contains(name)
    })
}
