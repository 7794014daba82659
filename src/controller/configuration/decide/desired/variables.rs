//! Gathering a recipe's variables from `variablesFrom` and `variable`.

use std::collections::BTreeMap;

use super::dependencies;
use crate::api::{ConfigurationSpec, Json, OutputReference, Reason, VariablesSource};
use crate::controller::configuration::decide::decision::halt::{Halt, Step, Waiting};
use crate::controller::configuration::decide::facts::Facts;
use crate::model::data::{DataKind, MAX_ENTRIES};
use crate::model::invalid::Invalid;
use crate::model::ledger::Ledger;
use crate::model::run::inputs::Recipe;
use crate::model::spec::validation::{MAX_DEPENDENCIES, MAX_INPUTS, too_large};

pub struct Sources<'a> {
    pub facts: &'a Facts<'a>,
    pub ledger: &'a Ledger,
    pub spec: &'a ConfigurationSpec,
    /// Until the dependencies are ready, their outputs count as unchanged. Otherwise each of their runs
    /// would make this Configuration flap.
    pub dependencies: &'a Result<(), Waiting>,
}

enum Origin<'a> {
    Spec(&'a Json),
    Key { kind: DataKind, object: &'a str, key: &'a str, bytes: &'a [u8] },
    Output(&'a OutputReference),
}

/// A value, and whether it is sensitive.
type Value = (Json, bool);

impl<'a> Sources<'a> {
    pub fn fill(&self, recipe: &mut Recipe) -> Step {
        if self.facts.observed.references.has_too_much_input {
            return Err(Halt::Invalid(Invalid::new(format!(
                "What the spec refers to is over the limit of {} MiB, {MAX_ENTRIES} keys or {MAX_DEPENDENCIES} dependencies.",
                MAX_INPUTS >> 20
            ))));
        }
        // A later source wins over an earlier one, and `variable` over all.
        let mut origins = BTreeMap::new();
        for source in self.spec.variables_from.iter().flatten().filter(|source| !self.is_left_out(source)) {
            origins.extend(self.origins_in(source)?);
        }
        origins.extend(
            self.spec.variable.iter().flatten().map(|(name, value)| (name.as_str(), Origin::Spec(value))),
        );

        let mut room = MAX_INPUTS;
        for (name, origin) in origins {
            let (value, is_sensitive) = self.value(name, &origin)?;
            // Many entries may name the same large value.
            room = room.checked_sub(value.text().len()).ok_or_else(too_large)?;
            recipe.typed.extend(matches!(origin, Origin::Output(_)).then(|| name.to_owned()));
            recipe.sensitive.extend(is_sensitive.then(|| name.to_owned()));
            recipe.variables.insert(name.into(), value);
        }
        Ok(())
    }

    fn value(&self, name: &str, origin: &Origin) -> Step<Value> {
        Ok(match (origin, self.dependencies) {
            (Origin::Spec(value), _) => ((*value).clone(), false),
            (Origin::Key { kind, object, key, bytes }, _) => {
                let not_text = |_| {
                    Invalid::new(format!(
                        "Key {key:?} of {kind:?} {object} is not UTF-8 text, so no variable can take it."
                    ))
                };
                (std::str::from_utf8(bytes).map_err(not_text)?.into(), *kind == DataKind::Secret)
            }
            (Origin::Output(reference), Ok(())) => self.output(reference)?,
            (Origin::Output(reference), Err(waiting)) => {
                let current_value =
                    || if self.needs_some_value() { self.output(reference).ok() } else { None };
                self.last_applied(name).or_else(current_value).ok_or_else(|| waiting.clone())?
            }
        })
    }

    /// Whether `source` is an optional output that does not exist, or did not exist when last known.
    fn is_left_out(&self, source: &VariablesSource) -> bool {
        let Some(reference) = source.output_ref.as_ref().filter(|reference| reference.optional == Some(true))
        else {
            return false;
        };
        match self.dependencies {
            Ok(()) => self.output(reference).is_err(),
            Err(_) => {
                self.has_unchanged_references()
                    && self.last_applied(source.name.as_deref().unwrap_or_default()).is_none()
            }
        }
    }

    /// A dependency that is being deleted too never becomes ready, and a destroy needs some value. A pull request's
    /// plan needs a value too: the pull request may be the fix for that dependency.
    pub(super) fn needs_some_value(&self) -> bool {
        self.facts.is_deleted() || self.spec.pull_requests().is_some()
    }

    pub(super) fn has_unchanged_references(&self) -> bool {
        let consumed = self.ledger.deployed.consumed.as_ref();
        consumed.is_some_and(|consumed| consumed.wiring == dependencies::wiring(&self.ledger.key, self.spec))
    }

    fn origins_in(&self, source: &'a VariablesSource) -> Result<Vec<(&'a str, Origin<'a>)>, Waiting> {
        let observed = self.facts.observed;
        let name = source.name.as_deref().unwrap_or_default();
        let (kind, objects, object) = match (source.secret(), source.config_map(), &source.output_ref) {
            (Some(object), ..) => (DataKind::Secret, &observed.references.secrets, object),
            (_, Some(object), _) => (DataKind::ConfigMap, &observed.references.config_maps, object),
            (.., reference) => {
                return Ok(reference.iter().map(|output| (name, Origin::Output(output))).collect());
            }
        };
        let origin = |key, bytes| Origin::Key { kind, object, key, bytes };
        let missing = |what: &str| {
            let message = format!("{kind:?} {object}, which spec.variablesFrom names, {what}.");
            Waiting::new(Reason::ReferenceNotFound, message)
        };
        let data = objects.get(object).ok_or_else(|| missing("does not exist"));
        let Some(reference) = source.secret_key_ref.as_ref().or(source.config_map_key_ref.as_ref()) else {
            return Ok(data?.iter().map(|(key, bytes)| (key.as_str(), origin(key, bytes))).collect());
        };
        let key = &reference.key;
        match data.and_then(|data| data.get(key).ok_or_else(|| missing(&format!("has no key {key:?}")))) {
            Err(_) if reference.optional == Some(true) => Ok(Vec::new()),
            found => Ok(vec![(name, origin(key, found?))]),
        }
    }

    fn output(&self, reference: &OutputReference) -> Result<Value, Waiting> {
        let own = &self.facts.observed.name.namespace;
        let name = reference.producer(own).seen_from(own);
        let output = &reference.output;
        let dependency = self.facts.observed.references.dependencies.get(&name);
        let found = dependency.and_then(|producer| producer.outputs.get(output)).ok_or_else(|| {
            let others = dependency
                .map(|producer| producer.output_names.as_str())
                .filter(|names| !names.is_empty())
                .unwrap_or("none");
            let message = format!("Configuration {name} has no output {output:?}. It has {others}.");
            Waiting { is_missing: true, ..Waiting::new(Reason::DependencyNotReady, message) }
        })?;
        Ok((found.value(), found.sensitive))
    }

    /// The value that this variable had in the last apply, if it came from the same output then.
    fn last_applied(&self, name: &str) -> Option<Value> {
        let recipe = &self.ledger.deployed.work.as_ref()?.recipe;
        let value = recipe.variables.get(name)?;
        if !recipe.typed.contains(name) || !self.has_unchanged_references() {
            return None;
        }
        Some((value.clone(), recipe.sensitive.contains(name)))
    }
}
