//! Reading a unit before Terragrunt does, and editing the run's copy of the files that Terragrunt will parse.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::policy::usage::Usage;
use crate::model::terragrunt::environment::Environment;
use crate::model::terragrunt::repository::Repository;
use crate::model::terragrunt::unit::{Edits, Findings, Unit};
use crate::model::terragrunt::{CACHE, JSON_FILE, UNIT_FILE, with_replacements};
use crate::model::tree;
use crate::module_directory;
use crate::runner::process::Env;
use crate::runner::workspace::files;

/// With this block, Terragrunt asks for a unit's outputs without preparing the unit.
const SHORTCUT: &str = "\nremote_state {\n  backend = \"local\"\n  config  = {}\n}\n";

pub struct Checkout {
    pub root: PathBuf,
    /// The unit's directory, from `root`.
    path: String,
    pub unit: Unit,
    /// All that Terragrunt would download and run, also for other units and for stacks.
    pub usage: Usage,
    /// The directories of the stacks that the unit needs generated.
    pub stacks: BTreeSet<String>,
    /// The texts of the unit's files.
    pub texts: Vec<String>,
    /// Each dependency is a directory with a unit's file, so a call's directory tells which it is for.
    pub has_only_units: bool,
    /// The units that Terragrunt must not prepare, each with whether something else in its file is needed.
    shortcuts: BTreeMap<String, bool>,
    mocks: Edits,
    /// The text of each file that is edited.
    originals: BTreeMap<String, String>,
}

impl Checkout {
    /// `given` are the directories of the units whose outputs the run has.
    pub fn read(root: &Path, path: &str, given: &BTreeSet<&str>, env: &Env) -> io::Result<Self> {
        let listed = files::below(root)?.into_iter().map(|(file, _)| file);
        let listed = listed.filter(|file| !file.starts_with(root.join(".git")));
        let tree = module_directory::read_tree(root, listed, tree::is_terragrunt_file)?;
        let variables = env.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
        let environment = Environment { variables: variables.collect(), is_complete: true };
        let environment_of = |_: &str| environment.clone();
        let repository = Repository::new(&tree, &environment_of);

        let unit = repository.unit(path);
        let text = |file: &str| tree.terragrunt_text(file).unwrap_or_default().to_owned();
        let is_certain = unit.findings.unknown_configs.is_empty();
        let mocks = if is_certain { unit.findings.mocks.clone() } else { repository.all_mocks() };
        let edited = mocks.keys().chain(unit.findings.download_directories.keys());
        let mut checkout = Self {
            root: root.into(),
            path: path.into(),
            usage: Usage::default(),
            stacks: BTreeSet::from_iter(repository.stack_of(path).map(Into::into)),
            texts: unit.findings.configs.iter().map(|file| text(file)).collect(),
            has_only_units: true,
            shortcuts: BTreeMap::new(),
            originals: edited.map(|file| (file.clone(), text(file))).collect(),
            mocks,
            unit,
        };
        checkout.usage.add_terragrunt_settings(env);
        checkout.follow_dependencies(&repository, given);
        let extended = checkout.shortcuts.keys().map(|path| tree::join(path, UNIT_FILE));
        checkout.originals.extend(extended.map(|file| (file.clone(), text(&file))));
        for stack in &checkout.stacks {
            checkout.usage.add_terragrunt(&repository.generating(stack));
        }
        Ok(checkout)
    }

    /// Terragrunt parses each dependency, and theirs. So a dependency's file is replaced wherever nothing else in it is
    /// needed, and its commands count wherever it stays.
    fn follow_dependencies(&mut self, repository: &Repository, given: &BTreeSet<&str>) {
        let mut parsed = BTreeMap::from([(self.path.clone(), self.unit.clone())]);
        let mut unread = vec![self.path.clone()];
        let mut replaceable = BTreeSet::from_iter(given.iter().map(|path| (*path).to_owned()));
        loop {
            while let Some(unit) = unread.pop().and_then(|path| parsed.get(&path).cloned()) {
                for (path, dependency) in
                    unit.dependencies.into_iter().filter(|(path, _)| !given.contains(&**path))
                {
                    if !dependency.gives_outputs && repository.has_unit(&path) {
                        replaceable.insert(path);
                    } else if !parsed.contains_key(&path) && repository.has_unit(&path) {
                        parsed.insert(path.clone(), repository.unit(&path));
                        unread.push(path);
                    } else if !repository.has_unit(&path) && repository.may_have(&path) {
                        self.has_only_units = false;
                        self.usage.add_unknown_commands(&[dependency.place].into());
                    }
                }
            }
            let is_read = |path: &&String| {
                let file = tree::join(path, UNIT_FILE);
                let may_read = |findings: &Findings| {
                    findings.configs.contains(&file) || !findings.unknown_configs.is_empty()
                };
                !parsed.contains_key(*path)
                    && repository.has_unit(path)
                    && parsed.values().any(|unit| may_read(&unit.findings))
            };
            unread.extend(replaceable.iter().filter(is_read).cloned());
            if unread.is_empty() {
                break;
            }
            parsed.extend(unread.iter().map(|path| (path.clone(), repository.unit(path))));
        }
        for (path, unit) in &parsed {
            self.usage.add_terragrunt(&unit.findings);
            self.stacks.extend(repository.stack_of(path).map(Into::into));
            self.has_only_units &= unit.findings.unknown_dependencies.is_empty();
            if !unit.is_not_downloaded {
                self.usage.add_unknown_commands(&unit.findings.unknown_dependencies);
            }
        }
        for path in replaceable.iter().filter(|path| **path != self.path) {
            match parsed.get(path) {
                None => self.shortcuts.insert(path.clone(), false),
                Some(unit) if unit.remote_state.is_none() && given.contains(&**path) => {
                    self.shortcuts.insert(path.clone(), true)
                }
                Some(_) => continue,
            };
        }
    }

    pub fn directory(&self) -> PathBuf {
        if self.path.is_empty() { self.root.clone() } else { self.root.join(&self.path) }
    }

    pub fn has_mocks(&self) -> bool {
        !self.mocks.is_empty()
    }

    /// With no mock outputs, Terragrunt itself refuses to go on wherever it would have used one.
    pub fn prepare(&self, keeps_mocks: bool) -> io::Result<()> {
        files::remove(&self.directory().join(CACHE))?;
        let mut texts = BTreeMap::new();
        for (file, text) in &self.originals {
            let mocks = self.mocks.get(file).filter(|_| !keeps_mocks);
            let edits = mocks.into_iter().chain(self.unit.findings.download_directories.get(file)).flatten();
            texts.insert(file.clone(), with_replacements(text, edits.cloned().collect()));
        }
        for (path, is_needed) in &self.shortcuts {
            files::remove(&self.root.join(path).join(JSON_FILE))?;
            let text = texts.entry(tree::join(path, UNIT_FILE)).or_default();
            *text = if *is_needed { format!("{text}{SHORTCUT}") } else { SHORTCUT.into() };
        }
        texts.iter().try_for_each(|(file, text)| self.replace(file, text))
    }

    /// Never writes through a link.
    fn replace(&self, file: &str, text: &str) -> io::Result<()> {
        let path = self.root.join(file);
        fs::create_dir_all(self.root.join(tree::parent(file)))?;
        files::remove(&path)?;
        fs::write(path, text)
    }
}
