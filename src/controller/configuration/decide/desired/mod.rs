//! What the spec asks for, with all references filled in. These modules are pure rules, and write nothing.

pub mod commit_order;
mod contents;
pub mod dependencies;
mod environment;
pub mod pod;
pub mod preferences;
mod units;
pub mod variables;

use super::decision::halt::{Step, Waiting};
use super::facts::Facts;
use super::provider::{self, Unavailable};
use crate::api::{Configuration, Reason};
use crate::model::data::Files;
use crate::model::invalid::Checked;
use crate::model::ledger::{Deployed, Ledger};
use crate::model::run::account::Account;
use crate::model::run::inputs::{Access, Recipe, Work};
use crate::model::spec;

/// The recipe can be determined, and found to be applied, even while no run could start. That is why a
/// Configuration stays `Ready` when its Provider or a dependency is not.
pub struct DesiredState {
    pub recipe: Recipe,
    /// Whether every dependency is ready and up to date.
    pub dependencies: Result<(), Waiting>,
    pub access: Result<Access, Waiting>,
    pub files: Result<Files, Waiting>,
    pub image: Option<String>,
}

impl DesiredState {
    pub fn of(facts: &Facts, ledger: &Ledger, configuration: &Configuration) -> Step<Self> {
        let observed = facts.observed;
        let spec = &configuration.spec;
        let mut recipe = recipe_without_variables(facts, ledger, configuration)?;
        dependencies::no_cycle(observed, spec)?;
        let dependencies = dependencies::ready(observed, spec);
        let sources = variables::Sources { facts, ledger, spec, dependencies: &dependencies };
        sources.fill(&mut recipe)?;
        sources.fill_units(&mut recipe)?;
        let contents = contents::fill(facts, ledger, spec, &mut recipe)?;
        environment::fill(facts, ledger, spec, &mut recipe)?;
        if !ledger.may_have_made_something() && observed.lifecycle.leftovers.is_none() {
            observed
                .references
                .provider
                .iter()
                .try_for_each(|view| provider::unambiguous("spec.providerRef", view))?;
        }
        let files =
            observed.references.files.clone().map_err(|why| Waiting::new(Reason::ReferenceNotFound, why));
        Ok(Self {
            recipe,
            dependencies,
            access: access(facts, configuration),
            files: contents.and(files),
            image: image(configuration),
        })
    }

    pub fn work(&self) -> Result<Work, Waiting> {
        Ok(Work {
            recipe: self.recipe.clone(),
            access: self.access.clone()?,
            files: self.files.clone()?,
            image: self.image.clone(),
            revision: None,
        })
    }

    /// The work, if the dependencies would let a run start too.
    pub fn runnable_work(&self) -> Result<Work, Waiting> {
        let work = self.work()?;
        self.dependencies.clone().map(|()| work)
    }
}

/// Infrastructure stays in its region when the Provider's region changes.
pub fn recipe_without_variables(
    facts: &Facts,
    ledger: &Ledger,
    configuration: &Configuration,
) -> Checked<Recipe> {
    let offered = facts.provider.iter().flatten().next().map(|offer| offer.region.as_str());
    spec::recipe(
        &facts.observed.name,
        &configuration.spec,
        facts.settings.engine,
        ledger.deployed.region().or(offered),
    )
}

pub fn image(configuration: &Configuration) -> Option<String> {
    configuration.spec.runner.as_ref()?.image.clone()
}

fn access(facts: &Facts, configuration: &Configuration) -> Result<Access, Waiting> {
    match &facts.provider {
        None => Ok(Access::default()),
        Some(Ok(offer)) => Ok(offer.access.clone()),
        Some(Err(Unavailable { why, .. })) => {
            let hint = match configuration.spec.provider_ref {
                None => " Set spec.providerRef to use another, or spec.inlineCredentials to use none.",
                Some(_)
                    if facts
                        .observed
                        .references
                        .provider
                        .as_ref()
                        .is_some_and(|view| view.namesake.is_some()) =>
                {
                    " To use the one in this namespace, set spec.providerRef.namespace."
                }
                Some(_) => "",
            };
            Err(Waiting::new(Reason::ProviderNotReady, format!("{why}.{hint}")))
        }
    }
}

/// Rotated credentials start no run, but a destroy must have the last ones seen.
pub fn refresh_credentials(facts: &Facts, deployed: &mut Deployed) {
    let (Some(configuration), Some(work)) = (&facts.observed.configuration, &mut deployed.work) else {
        return;
    };
    let provider =
        if work.recipe.provider == configuration.spec.provider() { facts.provider.as_ref() } else { None };
    // A destroy with credentials for another account would find nothing, and report everything as destroyed.
    match provider {
        Some(Ok(offer)) if Account::of(&work.recipe, &offer.access) == work.account() => {
            work.access = offer.access.clone()
        }
        // The files can run code, so new files must not be combined with credentials that are no longer offered.
        _ if work.recipe.provider.is_some() => return,
        _ => {}
    }
    let is_same_origin = spec::source::of(&configuration.spec)
        .is_ok_and(|source| source.origin() == work.recipe.source.origin());
    if let Some(files) =
        facts.observed.references.files.as_ref().ok().filter(|files| is_same_origin && !files.is_empty())
    {
        work.files.clone_from(files);
    }
}
