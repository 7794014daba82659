//! Filling in the entries of `JobEnv` that have `valueFrom`.

use crate::api::{ConfigurationSpec, EnvSource, Reason};
use crate::controller::configuration::decide::decision::halt::{Step, Waiting};
use crate::controller::configuration::decide::facts::Facts;
use crate::model::invalid::Invalid;
use crate::model::ledger::Ledger;
use crate::model::module::variables::{ENV_PREFIX, fits_env};
use crate::model::run::inputs::Recipe;

/// `recipe` is otherwise complete, and has the text of each `valueFrom` as the value.
pub fn fill(facts: &Facts, ledger: &Ledger, spec: &ConfigurationSpec, recipe: &mut Recipe) -> Step {
    if spec.env_sources().next().is_none() {
        return Ok(());
    }
    // A recipe that was applied or held with the `valueFrom` text stays unchanged until a run is due anyway,
    // since an upgrade starts no apply.
    let digest = ledger.key.digest(recipe);
    if ledger.sync.applied.recipe() == Some(&digest)
        || ledger.sync.hold.as_ref().is_some_and(|hold| hold.recipe == digest)
    {
        return Ok(());
    }
    let references = &facts.observed.references;
    for (name, source) in spec.env_sources() {
        let (kind, objects, reference) = match &source {
            EnvSource::SecretKeyRef(reference) => ("Secret", &references.secrets, reference),
            EnvSource::ConfigMapKeyRef(reference) => ("ConfigMap", &references.config_maps, reference),
        };
        let what = format!("{kind} {}, which spec.JobEnv names,", reference.name);
        let key = &reference.key;
        let missing =
            |why: String| Err(Waiting::new(Reason::ReferenceNotFound, format!("{what} {why}.")).into());
        let bytes = match objects.get(&reference.name).map(|data| data.get(key)) {
            Some(Some(bytes)) => bytes,
            _ if reference.optional == Some(true) => {
                recipe.env.remove(name);
                continue;
            }
            Some(None) => return missing(format!("has no key {key:?}")),
            None => return missing("does not exist".into()),
        };
        let unfit = || {
            Invalid::new(format!(
                "{what} has a value in its key {key:?} that no environment variable can hold."
            ))
        };
        let value =
            std::str::from_utf8(bytes).ok().filter(|value| fits_env(name, value)).ok_or_else(unfit)?;
        recipe.env.insert(name.clone(), value.into());
        if let (EnvSource::SecretKeyRef(_), Some(variable)) = (&source, name.strip_prefix(ENV_PREFIX)) {
            recipe.sensitive.insert(variable.into());
        }
    }
    Ok(())
}
