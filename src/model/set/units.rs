//! What a Terragrunt unit adds to its entry: an order, its dependencies' outputs, and its own backend.

use std::collections::{BTreeMap, BTreeSet};

use super::identity::Identity;
use super::template::{self, Template, Values};
use crate::api::EnvSource;
use crate::model::terragrunt::environment::Environment;
use crate::model::terragrunt::repository::Repository;
use crate::model::terragrunt::unit::{Exclusion, Place, Unit};
use crate::model::tree::Tree;
use crate::text;

#[derive(Default)]
pub struct Units {
    /// By directory.
    pub all: BTreeMap<String, Unit>,
    /// The directories of the stacks.
    pub stacks: Vec<String>,
    /// Every directory with a unit's file, also one that is not among `all`.
    pub written: Vec<String>,
    /// The directories of the stacks whose units are not all among `all`.
    pub incomplete_stacks: Vec<String>,
    /// The places in stacks that keep some of their units from being listed.
    unlisted: BTreeSet<Place>,
    /// The units and stacks that use `values`, and get none.
    templates: Vec<String>,
    /// The set does not say itself which directories it covers.
    relies_on_filters: bool,
}

#[derive(Clone, Debug, Default)]
pub struct UnitEntry {
    /// The members that come first, each with whether the unit takes its outputs.
    pub dependencies: BTreeMap<Identity, bool>,
    pub has_remote_backend: bool,
}

impl Units {
    pub fn of(tree: &Tree, template: &Template) -> Self {
        let environment_of = |directory: &str| environment(template, directory);
        let repository = Repository::new(tree, &environment_of);
        let (templates, all): (BTreeMap<_, _>, _) =
            repository.units().into_iter().partition(|(_, unit)| unit.is_template);
        Self {
            all,
            stacks: repository.stack_directories().cloned().collect(),
            written: repository.written().map(Into::into).chain(templates.keys().cloned()).collect(),
            incomplete_stacks: repository.incomplete_stacks(),
            unlisted: repository.unlisted().cloned().collect(),
            templates: templates
                .into_keys()
                .chain(repository.unused_stacks())
                .filter(|path| template.covers(path))
                .collect(),
            relies_on_filters: template.include.is_empty() && template.exclude.is_empty(),
        }
    }

    /// `stages` has the index of each member's stage. A member takes nothing from a later stage, which would have it
    /// wait for ever, and give it secrets that no promotion has allowed.
    pub fn entry(&self, member: &Identity, stages: &BTreeMap<Identity, usize>) -> Option<UnitEntry> {
        let unit = self.all.get(&member.path)?;
        let dependencies = unit.dependencies.iter().filter_map(|(path, dependency)| {
            let candidates = [member.environment.clone(), None]
                .map(|environment| Identity { path: path.clone(), environment });
            let other = candidates.into_iter().find(|other| other != member && stages.contains_key(other))?;
            (stages.get(&other) <= stages.get(member)).then_some((other, dependency.gives_outputs))
        });
        Some(UnitEntry {
            dependencies: dependencies.collect(),
            has_remote_backend: unit.has_remote_backend(),
        })
    }

    /// Why the unit's member cannot be written, as a sentence.
    pub fn problem(&self, directory: &str) -> Option<String> {
        let unit = self.all.get(directory)?;
        match &unit.exclusion {
            Exclusion::Unknown(place) => Some(format!(
                "{place}: Only a run could tell whether the unit is excluded. Add no_run = true to the block, or give \
                 what it depends on in JobEnv."
            )),
            Exclusion::UnknownFilter(place) if self.relies_on_filters => Some(format!(
                "{place}: Only Terragrunt can evaluate this filter. Say in spec.include or spec.exclude which units to run."
            )),
            Exclusion::No | Exclusion::Yes | Exclusion::UnknownFilter(_) => unit.findings.error(),
        }
    }

    /// Sentences about what the set cannot know of the units in these directories.
    pub fn notes(&self, directories: &BTreeSet<&str>) -> Vec<String> {
        let findings = || directories.iter().filter_map(|path| Some(&self.all.get(*path)?.findings));
        let sentence = |places: BTreeSet<&Place>, words: &str| {
            let places = Vec::from_iter(places.into_iter().map(Place::to_string));
            (!places.is_empty()).then(|| format!("{words}: {}.", text::list(&places, 5)))
        };
        let sentences = [
            sentence(
                self.unlisted.iter().collect(),
                "Only a run could list these units of stacks, so they have no members",
            ),
            sentence(
                findings().flat_map(|found| &found.unknown_path).collect(),
                "Only a run can tell what is read here, so any commit outside other units runs these. If an \
 environment variable decides it, give that in JobEnv",
            ),
            sentence(
                findings().flat_map(|found| &found.unknown_dependencies).collect(),
                "Only a run can tell all dependencies here, so give the missing ones in an override's dependsOn",
            ),
        ];
        let templates = (!self.templates.is_empty()).then(|| {
            format!(
                "These use values that no stack gives them, so they have no members: {}.",
                text::list(&self.templates, 5)
            )
        });
        sentences.into_iter().flatten().chain(templates).collect()
    }
}

/// As far as the set says what it will be.
fn environment(template: &Template, directory: &str) -> Environment {
    let identity = Identity { path: directory.into(), environment: None };
    let name = identity.name(&template.set.name);
    let values =
        Values { identity: &identity, name: &name, first_path: directory, name_of: &|_| Some(name.clone()) };
    let spec = template.render(&values).ok().and_then(|fields| template::spec_of(&fields));
    let entries = spec.and_then(|spec| spec.job_env).into_iter().flatten();
    let variables =
        entries.map(|(name, value)| (name, EnvSource::of(&value).is_none().then(|| value.text())));
    Environment { variables: variables.collect(), is_complete: false }
}
