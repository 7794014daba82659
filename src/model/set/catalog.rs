//! The members that a set should have at one commit.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::contents::Contents;
use super::environments::{self, Environment};
use super::fields::{Fields, digest};
use super::graph::Graph;
use super::identity::Identity;
use super::states::{Readers, States};
use super::template::{self, Template, Values};
use super::units::{UnitEntry, Units};
use super::{MAX_MEMBERS, roots};
use crate::api::ConfigurationSpec;
use crate::model::source::path;
use crate::model::spec::source;
use crate::model::terragrunt::unit::Source;
use crate::model::tree::{self, Module, Tree};
use crate::text;

/// What is wrong with a member that has [`Entry::shares_state_with`].
pub const SHARED_STATE: &str = "It would share its state with another member. Give each a workspace or a backend \
                                setting of its own, such as one with $(path) or $(environment).";
/// The most that a spec may have.
const MAX_DEPENDENCIES: usize = 200;

#[derive(Debug, Default)]
pub struct Catalog {
    pub entries: BTreeMap<Identity, Entry>,
    /// Every module's directory and every variables file, whether or not the set covers it.
    existing: BTreeSet<String>,
    /// The directories of the stacks that may have more units.
    unlisted: BTreeSet<String>,
    /// Sentences about what may be a mistake.
    pub notes: Vec<String>,
    states: States,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The index of its stage.
    pub stage: usize,
    pub environment: Environment,
    /// A digest of all the files that it depends on.
    pub content: String,
    /// A digest of the addresses of the module's resources and calls. It is the same after a rename.
    pub shape: String,
    /// The members whose state it reads.
    pub reads: BTreeSet<Identity>,
    /// `None` unless it is a Terragrunt unit.
    pub unit: Option<UnitEntry>,
    /// Why the member cannot be written, as a sentence.
    pub problem: Option<String>,
    /// Another member, whose state would be in the same place.
    pub shares_state_with: Option<Identity>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("The set would have over {MAX_MEMBERS} members. Narrow spec.include, or use several sets.")]
pub struct TooManyMembers;

impl Catalog {
    pub fn new(tree: &Tree, template: &Template) -> Result<Self, TooManyMembers> {
        let modules = tree.modules();
        let units = Units::of(tree, template);
        let roots = roots::find(&modules, &units.all, template);
        let mut entries = BTreeMap::new();
        for directory in &roots.selected {
            entries.extend(entries_of(directory, tree, &modules, &units, template));
            if entries.len() > MAX_MEMBERS {
                return Err(TooManyMembers);
            }
        }
        let var_files =
            Vec::from_iter(entries.values().filter_map(|entry| entry.environment.var_file.clone()));
        let separate = roots
            .selected
            .iter()
            .chain(&roots.others)
            .copied()
            .chain(var_files.iter().chain(&units.stacks).map(String::as_str));
        let mut contents = Contents::new(tree, &modules, separate.collect());

        let mut states = States::default();
        let stages = entries.iter().map(|(identity, entry)| (identity.clone(), entry.stage)).collect();
        for (identity, entry) in &mut entries {
            entry.unit = units.entry(identity, &stages);
            let spec = match trial_spec(template, identity, entry) {
                Ok(spec) => spec,
                Err(problem) => {
                    entry.problem.get_or_insert(problem);
                    continue;
                }
            };
            let files = spec.var_files.iter().flatten().filter_map(|file| path::within("", file).ok());
            let of_unit = units
                .all
                .get(&identity.path)
                .into_iter()
                .flat_map(|unit| unit.findings.reads.iter().cloned());
            let paths = files.chain(of_unit).chain([identity.path.clone()]).collect();
            entry.content = contents.digest(paths, source::watch_paths(&spec).unwrap_or_default());
            if entry.unit.is_none() {
                states.add(identity, &spec, &modules);
            }
        }

        let mut notes = template.unused_selectors(entries.keys());
        notes.extend(roots.notes().chain(units.notes(&roots.selected)));
        let (shared, Readers { mut reads, circular }) = (states.shared(), states.readers());
        for (identity, entry) in &mut entries {
            entry.shares_state_with = shared.get(identity).copied().cloned();
            entry.reads = reads.remove(identity).unwrap_or_default();
        }
        if !circular.is_empty() {
            let names = text::list(&Vec::from_iter(circular.iter().map(Identity::to_string)), 5);
            notes.push(format!("These read each other's states, so none waits for another: {names}."));
        }
        let files = tree.files.keys().filter(|path| environments::is_var_file(path));
        let existing = modules.keys().chain(units.all.keys()).chain(&units.written).chain(files);
        // A unit that cannot be listed must not be taken for one that is gone.
        let unlisted = units.incomplete_stacks.iter().cloned().collect();
        Ok(Self { entries, unlisted, existing: existing.cloned().collect(), notes, states })
    }

    /// What [`Entry::reads`] would be, given the first paths of the members that were renamed, whose states have
    /// stayed where those paths put them. `None` if that can make no difference.
    pub fn reads_after<'a>(
        &self,
        template: &Template,
        renamed: impl Iterator<Item = (&'a Identity, &'a str)>,
    ) -> Option<Graph<Identity>> {
        let mut renamed = renamed.peekable();
        if !self.states.has_readers() || renamed.peek().is_none() {
            return None;
        }
        let mut states = self.states.clone();
        for (identity, first_path) in renamed {
            if let Some(entry) = self.entries.get(identity)
                && let Ok(spec) = spec_since(template, identity, entry, first_path)
            {
                states.relocate(identity, &spec);
            }
        }
        Some(states.readers().reads)
    }

    /// Whether the commit may have a module, a unit or a variables file there.
    pub fn may_have(&self, path: &str) -> bool {
        self.existing.contains(path)
            || tree::ancestors(path).any(|directory| self.unlisted.contains(directory))
    }

    pub fn of_stage(&self, stage: usize) -> impl Iterator<Item = (&Identity, &Entry)> {
        self.entries.iter().filter(move |(_, entry)| entry.stage == stage)
    }

    /// The entries for one directory.
    pub fn at(&self, path: &str) -> impl Iterator<Item = (&Identity, &Entry)> {
        let first = Identity { path: path.into(), environment: None };
        self.entries.range(first..).take_while(move |(identity, _)| identity.path == path)
    }
}

impl Entry {
    /// All that the template and the repository give the member. An error is a sentence.
    pub fn fields(&self, template: &Template, values: &Values) -> Result<Fields, String> {
        let mut fields = template.render(values)?;
        let path = &values.identity.path;
        fields.insert("/spec/path".into(), json!(if path.is_empty() { "." } else { path }));
        if let Some(workspace) = &self.environment.workspace {
            fields.entry("/spec/workspace".into()).or_insert(json!(workspace));
        }
        if let Some(file) = &self.environment.var_file
            && let Value::Array(files) = fields.entry("/spec/varFiles".into()).or_insert(json!([]))
            && !files.contains(&json!(file))
        {
            files.push(json!(file));
        }
        if self.unit.as_ref().is_some_and(|unit| unit.has_remote_backend) {
            let backend = fields.entry("/spec/backend".into()).or_insert(json!({}));
            if *backend == json!({}) {
                backend["fromModule"] = json!(true);
            }
        }
        let read = self.reads.iter().map(|owner| (owner, json!({"watchOutputs": true})));
        let of_unit = self.unit.iter().flat_map(|unit| &unit.dependencies).map(|(other, gives_outputs)| {
            let path = if other.path.is_empty() { "." } else { &other.path };
            (other, if *gives_outputs { json!({"unit": path}) } else { json!({}) })
        });
        for (other, mut reference) in read.chain(of_unit) {
            if let Some(name) = (values.name_of)(other)
                && let Value::Array(dependencies) =
                    fields.entry("/spec/dependsOn".into()).or_insert(json!([]))
            {
                reference["name"] = json!(name);
                dependencies.retain(|written| *written != json!({"name": name}) && *written != reference);
                dependencies.push(reference);
            }
        }
        // An override that names a dependency for a whole directory also matches that dependency.
        if let Some(Value::Array(dependencies)) = fields.get_mut("/spec/dependsOn") {
            dependencies
                .retain(|written| written["name"] != values.name || written.get("namespace").is_some());
            if dependencies.len() > MAX_DEPENDENCIES {
                return Err(format!("It would have over {MAX_DEPENDENCIES} dependencies."));
            }
        }
        Ok(fields)
    }
}

fn entries_of(
    directory: &str,
    tree: &Tree,
    modules: &BTreeMap<String, Module>,
    units: &Units,
    template: &Template,
) -> Vec<(Identity, Entry)> {
    let alone = Identity { path: directory.into(), environment: None };
    let passed = trial_spec(template, &alone, &Entry::default()).ok().and_then(|spec| spec.var_files);
    let unit = units.all.get(directory);
    // A unit passes its variables files itself.
    let is_passed = |file: &str| {
        unit.is_some()
            || passed.iter().flatten().any(|written| path::within("", written).as_deref() == Ok(file))
    };
    let module = match unit.map(|unit| &unit.source) {
        Some(Source::Local(source)) => source,
        _ => directory,
    };
    let addresses =
        BTreeSet::from_iter(modules.get(module).into_iter().flat_map(|module| &module.outline.addresses));
    let shape =
        unit.map_or_else(|| digest(&addresses), |unit| digest(&(&addresses, &unit.findings.downloads)));
    let (found, problem) = match environments::of(&template.environments, tree, modules, directory, is_passed)
    {
        Ok(found) => (found, units.problem(directory)),
        Err(problem) => (vec![Environment::default()], Some(problem)),
    };
    // `spec.path` is read without the spaces around it, and can have no control character.
    let is_usable =
        path::within("", directory).as_deref() == Ok(directory) && !directory.contains('\u{fffd}');
    let problem = problem.or((!is_usable).then(|| "Its directory's name cannot be a spec.path.".into()));
    let entry = |environment: Environment| {
        let identity = Identity { environment: environment.name.clone(), ..alone.clone() };
        let stage = template.stage_of(&identity);
        (
            identity,
            Entry { stage, environment, shape: shape.clone(), problem: problem.clone(), ..Entry::default() },
        )
    };
    found.into_iter().map(entry).collect()
}

/// The spec that a new member would get, if every member that it names exists.
pub fn trial_spec(
    template: &Template,
    identity: &Identity,
    entry: &Entry,
) -> Result<ConfigurationSpec, String> {
    spec_since(template, identity, entry, &identity.path)
}

fn spec_since(
    template: &Template,
    identity: &Identity,
    entry: &Entry,
    first_path: &str,
) -> Result<ConfigurationSpec, String> {
    let set = &template.set.name;
    let name_of = |other: &Identity| Some(other.name(set));
    let values = Values { identity, name: &identity.name(set), first_path, name_of: &name_of };
    template::spec_of(&entry.fields(template, &values)?)
        .ok_or("The set gives it a spec that cannot be read.".into())
}
