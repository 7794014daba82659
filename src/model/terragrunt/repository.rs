//! The units of a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::blocks::{self, Role};
use super::config::{STACK_FILE, UNIT_FILE};
use super::environment::Environment;
use super::files::{Files, Generated};
use super::paths::{self, Located};
use super::scope::Evaluation;
use super::stacks::{self, Stack};
use super::unit::{Dependency, Exclusion, Findings, Place, Source, Unit};
use crate::model::module::outline::is_module_file;
use crate::model::tree::{self, Tree};

/// The environment of a run in this directory.
pub type EnvironmentOf<'a> = &'a dyn Fn(&str) -> Environment;

pub struct Repository<'a> {
    files: Files<'a>,
    environment_of: EnvironmentOf<'a>,
    /// By directory.
    stacks: BTreeMap<String, Stack>,
}

impl<'a> Repository<'a> {
    pub fn new(tree: &'a Tree, environment_of: EnvironmentOf<'a>) -> Self {
        let mut files = Files::new(tree);
        let mut stacks = BTreeMap::new();
        // A stack that another has generated comes after that one, if it is in the tree at all.
        let mut directories = Vec::from_iter(directories_with(tree, STACK_FILE));
        directories.sort_by_key(|directory| directory.len());
        for directory in directories {
            if !files.generated.contains_key(directory) {
                stacks.insert(
                    directory.into(),
                    stacks::generate(&mut files, directory, &environment_of(directory)),
                );
            }
        }
        Self { files, environment_of, stacks }
    }

    pub fn has_unit(&self, directory: &str) -> bool {
        self.files.generated.get(directory).is_some_and(|generated| !generated.is_stack)
            || self.has_file_of(directory)
    }

    /// False for a unit that a stack has yet to download.
    pub fn has_file_of(&self, directory: &str) -> bool {
        self.files.is_file(&tree::join(directory, UNIT_FILE))
    }

    /// The directory of the stack that generates this one.
    pub fn stack_of(&self, directory: &str) -> Option<&str> {
        tree::ancestors(directory).find_map(|above| Some(self.files.generated.get(above)?.origin.as_str()))
    }

    /// For `terragrunt stack generate` in this directory, which generates the stacks below it too.
    pub fn generating(&self, directory: &str) -> Findings {
        let mut findings = Findings::default();
        let below =
            self.stacks.iter().filter(|(other, _)| tree::ancestors(other).any(|above| above == directory));
        below.for_each(|(_, stack)| findings.add_stack(&stack.findings));
        findings
    }

    pub fn unit(&self, directory: &str) -> Unit {
        let environment = (self.environment_of)(directory);
        let mut evaluation = Evaluation::new(&self.files, &environment, directory);
        let file = tree::join(directory, UNIT_FILE);
        let generated = self.files.generated.get(directory);
        let place = Place { file: file.clone(), line: 1 };
        evaluation.read(&Located::At(directory.into()));
        let mut unit = match generated.filter(|_| !self.files.is_file(&file)) {
            Some(generated) => self.not_downloaded(directory, generated, place),
            None => {
                evaluation.in_file(&file, &file, place, |scope| scope.load(Role::Unit));
                evaluation.conclude_dependencies();
                evaluation.unit
            }
        };
        generated.into_iter().for_each(|generated| unit.findings.add_stack(&generated.findings));
        if self.files.steps_left.get() == 0 {
            let why = "The repository's units take too much to evaluate. Split it, or simplify the files that they share.";
            unit.findings.errors.insert(Place { file, line: 1 }, why.into());
        }
        unit
    }

    /// Such a unit is usually told in its values where its dependencies are.
    fn not_downloaded(&self, directory: &str, generated: &Generated, place: Place) -> Unit {
        let mut unit = Unit { source: Source::Elsewhere, ..Unit::default() };
        let values =
            generated.values.children().flat_map(|value| [value].into_iter().chain(value.children()));
        for path in values.filter_map(|value| value.known_text()).filter(|path| path.starts_with(['.', '/']))
        {
            if let Located::At(other) = paths::locate(directory, &path)
                && other != directory
                && self.has_unit(&other)
            {
                unit.dependencies.insert(other, Dependency { place: place.clone(), gives_outputs: true });
            }
        }
        unit.findings.unknown_dependencies.insert(place);
        unit
    }

    /// The units that there are to apply, by directory. A file that is there for others to include or copy is none.
    pub fn units(&self) -> BTreeMap<String, Unit> {
        let copied =
            BTreeSet::from_iter(self.files.generated.values().filter_map(|one| one.source.as_deref()));
        let is_deployed = |stack: &str| {
            !copied.contains(stack) && self.stacks.get(stack).is_some_and(|stack| !stack.is_template)
        };
        let generated =
            self.files.generated.iter().filter(|(_, one)| !one.is_stack && is_deployed(&one.origin));
        let written =
            directories_with(self.files.tree, UNIT_FILE).filter(|directory| !copied.contains(directory));
        let directories =
            BTreeSet::from_iter(written.chain(generated.map(|(directory, _)| directory.as_str())));
        let mut units =
            BTreeMap::from_iter(directories.into_iter().map(|path| (path.to_owned(), self.unit(path))));

        let parsed_for_others = units.iter().flat_map(|(directory, unit)| {
            let is_above = move |file: &&String| {
                tree::ancestors(directory).skip(1).any(|above| **file == tree::join(above, UNIT_FILE))
            };
            unit.findings.configs.iter().filter(is_above).map(|file| tree::parent(file).to_owned())
        });
        let parents = BTreeSet::from_iter(parsed_for_others);
        units.retain(|directory, unit| {
            !unit.is_template && !parents.contains(directory) && self.has_module(directory, unit)
        });
        units
    }

    /// The directory of each stack that may have more units than are listed, and the place that is the cause.
    pub fn unlisted(&self) -> impl Iterator<Item = (String, Place)> {
        let deployed = self.stacks.iter().filter(|(_, stack)| !stack.is_template);
        deployed.filter_map(|(directory, stack)| {
            Some((directory.clone(), stack.findings.unknown_configs.first()?.clone()))
        })
    }

    /// Where the `mock_outputs` of every file are, for a unit whose files are not all known.
    pub fn all_mocks(&self) -> BTreeMap<String, Vec<Range<usize>>> {
        let configs =
            self.files.tree.files.keys().filter_map(|file| Some((file, self.files.config(file)?.ok()?)));
        let mocks = configs.map(|(file, config)| (file.clone(), blocks::mocks_in(&config)));
        mocks.filter(|(_, places)| !places.is_empty()).collect()
    }

    fn has_module(&self, directory: &str, unit: &Unit) -> bool {
        let has_own_files = || {
            let original = self.files.original(directory).unwrap_or_default();
            let mut files = self.files.tree.below(&original).map(|(file, _)| file);
            files.any(|file| tree::parent(file) == original && is_module_file(tree::file_name(file)))
        };
        let is_in_doubt = !unit.findings.unknown_configs.is_empty()
            || !unit.findings.errors.is_empty()
            || unit.exclusion != Exclusion::No;
        unit.source != Source::Own || unit.generates_files || is_in_doubt || has_own_files()
    }
}

fn directories_with<'a>(tree: &'a Tree, name: &str) -> impl Iterator<Item = &'a str> {
    let files = tree.files.keys().filter(move |file| tree::file_name(file) == name);
    files.map(|file| tree::parent(file)).filter(|directory| !directory.contains(super::config::CACHE))
}
