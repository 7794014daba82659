//! Which of a repository's modules are root modules.

use std::collections::{BTreeMap, BTreeSet};

use super::template::Template;
use super::tree::Module;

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
}

pub fn find<'a>(modules: &'a BTreeMap<String, Module>, template: &Template) -> Roots<'a> {
    // An example that calls the module beside it does not make that module less of a root.
    let is_deployed =
        |directory: &str| unlikely_name(directory, modules).is_none_or(|name| template.include.names(name));
    let callers = modules.iter().filter(|(directory, _)| is_deployed(directory) || is_library(directory));
    let called: BTreeSet<_> = callers.flat_map(|(_, module)| &module.calls).collect();
    let mut roots = Roots::default();
    for (directory, module) in modules {
        let has_backend = module.outline.backend.is_some();
        if module.is_only_linked || (called.contains(directory) && !has_backend) {
            continue;
        }
        let is_selected = template.include.allows(directory) && !template.exclude.matches(directory);
        match (is_deployed(directory), is_selected) {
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
        has_tests || name.starts_with('.') || NOT_DEPLOYED.contains(name)
    })
}
