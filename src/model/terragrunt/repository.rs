//! The units of a repository.

use std::collections::{BTreeMap, BTreeSet};

use super::config::{JSON_FILE, STACK_FILE, UNIT_FILE};
use super::dependencies;
use super::environment::Environment;
use super::files::{Files, Generated};
use super::filters::Filters;
use super::paths::{self, Located};
use super::scope::{Evaluation, Role};
use super::stacks::{self, Stack};
use super::unit::{Dependency, Edits, Exclusion, Findings, Place, Source, Unit};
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

    fn has_file_of(&self, directory: &str) -> bool {
        [UNIT_FILE, JSON_FILE].iter().any(|name| self.files.is_file(&tree::join(directory, name)))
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
            Some(generated) => self.not_downloaded(directory, generated),
            None => {
                evaluation.in_file(&file, &file, place, |scope| scope.load(Role::Unit));
                evaluation.conclude_dependencies();
                evaluation.conclude_commands();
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

    /// Such a unit may read any file, and is usually told in its values where its dependencies are.
    fn not_downloaded(&self, directory: &str, generated: &Generated) -> Unit {
        let mut unit = Unit { source: Source::Elsewhere, is_not_downloaded: true, ..Unit::default() };
        let place = generated.place.clone();
        unit.findings.reads.extend([String::new(), generated.origin.clone()]);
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

    /// The units that there are to apply, by directory. A file that is there for others to include or copy is none,
    /// but one that [`Unit::is_template`] is.
    pub fn units(&self) -> BTreeMap<String, Unit> {
        let copied = self.copied();
        let generated = self
            .files
            .generated
            .iter()
            .filter(|(_, one)| !one.is_stack && self.is_deployed(&one.origin, &copied));
        let written = self.written().filter(|directory| !copied.contains(directory));
        let directories =
            BTreeSet::from_iter(written.chain(generated.map(|(directory, _)| directory.as_str())));
        let mut units =
            BTreeMap::from_iter(directories.into_iter().map(|path| (path.to_owned(), self.unit(path))));

        let included = BTreeSet::from_iter(units.iter().flat_map(|(directory, unit)| {
            unit.includes.iter().filter(move |file| tree::parent(file) != directory).cloned()
        }));
        units.retain(|directory, unit| {
            !included.contains(&tree::join(directory, UNIT_FILE)) && self.has_module(directory, unit)
        });
        let excluding =
            units.values().filter(|unit| unit.exclusion == Exclusion::Yes && unit.excludes_dependencies);
        let excluded = BTreeSet::from_iter(excluding.flat_map(|unit| unit.dependencies.keys().cloned()));
        let filters = Filters::of(self.files.tree);
        for (directory, unit) in &mut units {
            match filters.exclusion(directory) {
                found if found == Exclusion::Yes || excluded.contains(directory) => {
                    unit.exclusion = Exclusion::Yes
                }
                found if unit.exclusion == Exclusion::No => unit.exclusion = found,
                _ => {}
            }
        }
        units
    }

    /// Every directory with a unit's file, whether or not that is there to be applied.
    pub fn written(&self) -> impl Iterator<Item = &'a str> {
        directories_with(self.files.tree, UNIT_FILE).chain(directories_with(self.files.tree, JSON_FILE))
    }

    /// The directories that stacks copy.
    fn copied(&self) -> BTreeSet<&str> {
        self.files.generated.values().filter_map(|generated| generated.source.as_deref()).collect()
    }

    fn is_deployed(&self, stack: &str, copied: &BTreeSet<&str>) -> bool {
        !copied.contains(stack) && self.stacks.get(stack).is_some_and(|stack| !stack.is_template)
    }

    /// The directories of the stacks that use `values` and get none, and that no other stack copies.
    pub fn unused_stacks(&self) -> Vec<String> {
        let copied = self.copied();
        let unused = self
            .stacks
            .iter()
            .filter(|(directory, stack)| stack.is_template && !copied.contains(directory.as_str()));
        unused.map(|(directory, _)| directory.clone()).collect()
    }

    /// The directories of the stacks whose units are not all among [`Self::units`].
    pub fn incomplete_stacks(&self) -> Vec<String> {
        let copied = self.copied();
        let is_incomplete = |(directory, stack): &(&String, &Stack)| {
            !self.is_deployed(directory, &copied) || !stack.findings.unknown_configs.is_empty()
        };
        self.stacks.iter().filter(is_incomplete).map(|(directory, _)| directory.clone()).collect()
    }

    pub fn stack_directories(&self) -> impl Iterator<Item = &String> {
        self.stacks.keys()
    }

    /// For each stack that may have more units than are listed, the place that is the cause.
    pub fn unlisted(&self) -> impl Iterator<Item = &Place> {
        let deployed = self.stacks.values().filter(|stack| !stack.is_template);
        deployed.filter_map(|stack| stack.findings.unknown_configs.first())
    }

    /// What takes the mock outputs from every file, for a unit whose files are not all known.
    pub fn all_mocks(&self) -> Edits {
        let configs =
            self.files.tree.files.keys().filter_map(|file| Some((file, self.files.config(file)?.ok()?)));
        let mocks = configs.map(|(file, config)| (file.clone(), dependencies::without_mocks(&config)));
        mocks.filter(|(_, edits)| !edits.is_empty()).collect()
    }

    /// Whether there is anything at this path that Terragrunt may take for a dependency.
    pub fn may_have(&self, path: &str) -> bool {
        self.files.exists(path) != Some(false)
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
