//! What Terragrunt would refuse in the units of a checkout, and what a set could not know of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::finding::Finding;
use crate::model::set::graph::{self, Graph};
use crate::model::terragrunt::environment::Environment;
use crate::model::terragrunt::repository::Repository;
use crate::model::terragrunt::unit::{Exclusion, Place, Unit};
use crate::model::terragrunt::{CACHE, GENERATED, JSON_FILE, STACK_FILE, UNIT_FILE};
use crate::model::tree;
use crate::module_directory;

#[derive(Default)]
pub struct Outcome {
    pub checked: usize,
    /// Each with its file.
    pub findings: Vec<(String, Finding)>,
}

pub fn is_unit_or_stack(file: &Path) -> bool {
    [UNIT_FILE, JSON_FILE, STACK_FILE].iter().any(|name| file.ends_with(name))
}

/// Checks the units of these files, and those that the stacks among them generate.
pub fn check(files: &[PathBuf]) -> io::Result<Outcome> {
    let mut by_root = BTreeMap::<_, Vec<_>>::new();
    for file in files {
        let directory = file.canonicalize()?.with_file_name("");
        let root = directory.ancestors().find(|above| above.join(".git").exists());
        // Outside git, the highest directory with a file of Terragrunt's stands in for the repository.
        let root = root.or(directory.ancestors().filter(|above| has_terragrunt_file(above)).last());
        by_root.entry(root.unwrap_or(&directory).to_owned()).or_default().push(directory);
    }
    let mut outcome = Outcome::default();
    let here = std::env::current_dir()?;
    for (root, directories) in by_root {
        let tree = module_directory::read_tree(&root, list(&root)?.into_iter(), tree::is_terragrunt_file)?;
        let repository = Repository::new(&tree, &|_| Environment::default());
        let units = repository.units();
        let named = BTreeSet::from_iter(directories.iter().map(PathBuf::as_path));
        let is_named = |path: &str| named.contains(&*root.join(repository.stack_of(path).unwrap_or(path)));
        let graph: Graph<_> =
            units.iter().map(|(path, unit)| (path, unit.dependencies.keys().collect())).collect();
        let circular = graph::in_cycles(&graph);

        let mut found = BTreeMap::new();
        for (path, unit) in units.iter().filter(|(path, _)| is_named(path)) {
            outcome.checked += 1;
            found.extend(doubts(unit));
            if unit.is_template {
                let why = "It uses values that no stack gives it, so a set gives it no member.";
                found.insert(Place { file: tree::join(path, UNIT_FILE), line: 1 }, (false, why.into()));
                continue;
            }
            for (other, dependency) in &unit.dependencies {
                let why = if circular.contains(&path) && circular.contains(&other) {
                    format!("The dependency on {other} is part of a cycle.")
                } else if !repository.has_unit(other)
                    && ![other.clone(), tree::join(other, STACK_FILE)]
                        .iter()
                        .any(|file| tree.files.contains_key(file))
                {
                    format!("The dependency {other} is no unit.")
                } else {
                    continue;
                };
                found.insert(dependency.place.clone(), (true, why));
            }
            found
                .extend(unit.findings.errors.iter().map(|(place, why)| (place.clone(), (true, why.clone()))));
        }
        for directory in directories.iter().filter_map(|directory| directory.strip_prefix(&root).ok()) {
            let of_stack = repository.generating(directory.to_string_lossy().trim_end_matches('/'));
            found.extend(of_stack.errors.into_iter().map(|(place, why)| (place, (true, why))));
        }
        outcome.findings.extend(found.into_iter().map(|(Place { file, line }, (is_error, why))| {
            let file = root.join(file);
            let finding =
                if is_error { Finding::error(line as u64, why) } else { Finding::warning(line as u64, why) };
            (file.strip_prefix(&here).unwrap_or(&file).display().to_string(), finding)
        }));
    }
    Ok(outcome)
}

/// Each is no error.
fn doubts(unit: &Unit) -> impl Iterator<Item = (Place, (bool, String))> {
    let exclusion = if let Exclusion::Unknown(place) = &unit.exclusion { Some(place) } else { None };
    let kinds = [
        (Vec::from_iter(&unit.findings.unknown_path), "what this reads, so every commit will run the unit"),
        (
            Vec::from_iter(&unit.findings.unknown_dependencies),
            "which units this depends on, so a set cannot order it",
        ),
        (Vec::from_iter(exclusion), "whether the unit is excluded, so a set needs no_run = true here"),
    ];
    kinds.into_iter().flat_map(|(places, what)| {
        places.into_iter().map(move |place| (place.clone(), (false, format!("Only a run can tell {what}."))))
    })
}

fn has_terragrunt_file(directory: &Path) -> bool {
    [UNIT_FILE, STACK_FILE, "root.hcl"].iter().any(|name| directory.join(name).is_file())
}

/// The files below `root`, but for those that git, an engine or Terragrunt has made.
fn list(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut unread = vec![root.to_owned()];
    while let Some(directory) = unread.pop() {
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                files.push(entry.path());
            } else if ![".git", ".terraform", CACHE, GENERATED].iter().any(|name| entry.file_name() == *name)
            {
                unread.push(entry.path());
            }
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mistake_in_a_unit_is_found_at_its_file_and_line() {
        let root = tempfile::tempdir().unwrap();
        let depending = |on: &str| format!("generate \"g\" {{}}\ndependency \"d\" {{ config_path = {on} }}");
        let files = [
            ("a", depending("\"../b\"")),
            ("b", depending("\"../a\"")),
            ("c", depending("\"../missing\"")),
            ("d", depending("run_cmd(\"pwd\")")),
            ("e", "\n\ninputs = {".into()),
            ("f", "include { path = find_in_parent_folders(\"none.hcl\") }".into()),
            ("g", depending("\"../c\"")),
        ];
        fs::create_dir(root.path().join(".git")).unwrap();
        let paths = files.map(|(directory, text)| {
            fs::create_dir(root.path().join(directory)).unwrap();
            let path = root.path().join(directory).join(UNIT_FILE);
            fs::write(&path, text).unwrap();
            path
        });
        let outcome = check(&paths).unwrap();
        let prefix = format!("{}/", root.path().canonicalize().unwrap().display());
        let shown = outcome.findings.iter().map(|(file, Finding { line, severity, message })| {
            format!(
                "{}:{line} {severity} {message:.24}",
                file.replace(&prefix, "").replace("/terragrunt.hcl", "")
            )
        });
        let expected = [
            "a:2 error The dependency on b is p",
            "b:2 error The dependency on a is p",
            "c:2 error The dependency missing i",
            "d:2 warning Only a run can tell whic",
            "e:3 error This is not valid HCL.",
            "f:1 error The included file does n",
        ];
        assert_eq!((Vec::from_iter(shown), outcome.checked), (expected.map(String::from).into(), 7));
    }
}
