//! What adoption would do to each Configuration of kubevela/terraform-controller. This module only reads.

use std::collections::BTreeMap;

use super::ledgers;
use super::level::Level;
use super::session::Session;
use crate::api::names::ObjectName;
use crate::api::{Configuration, Engine, Provider};
use crate::model::run::inputs::{Access, Work};
use crate::model::spec::{self, credentials};
use crate::model::state::{Location, Stored};
use crate::store::{objects, state};
use crate::upstream::{Finder, Leftovers};
use crate::view::error::Result;
use crate::view::installation::Installation;

/// Forecasts for the Configurations that have no ledger yet.
pub async fn all(session: &Session, installation: &Installation) -> Result<Vec<(ObjectName, Level, String)>> {
    let home = installation.home();
    let central = installation.setting("--controller-namespace", "");
    let usual = installation.backend_namespace().unwrap_or(home.clone());
    let finder = Finder { client: &session.client, central: central.as_deref(), backend_namespace: &usual };
    let mut forecasts = Vec::new();
    let mut users = BTreeMap::<String, Vec<ObjectName>>::new();
    for configuration in session.everything().await? {
        let name = ObjectName::of(&configuration.metadata);
        if ledgers::of(session, &home, &name).await?.is_some() {
            continue;
        }
        let found = if configuration.has_finalizer() { finder.discover(&configuration).await? } else { None };
        let mut site = None;
        for location in found.iter().flat_map(|(_, places)| places) {
            if let Some(stored) = state::read(&session.client, location).await? {
                users.entry(location.to_string()).or_default().push(name.clone());
                site = Some((location.clone(), stored));
                break;
            }
        }
        let (level, outcome) = outcome(
            &configuration,
            found.as_ref().map(|discovered| &discovered.0),
            site.as_ref(),
            &work(session, &configuration).await?,
        );
        forecasts.push((name, level, outcome));
    }
    for (location, users) in users.iter().filter(|(_, users)| users.len() > 1) {
        for (name, level, outcome) in forecasts.iter_mut().filter(|(name, ..)| users.contains(name)) {
            let others: Vec<_> = users.iter().filter(|user| *user != name).map(ToString::to_string).collect();
            (*level, *outcome) = (
                Level::Problem,
                format!("would be StateConflict: it shares Secret {location} with {}", others.join(", ")),
            );
        }
    }
    Ok(forecasts)
}

/// The Configuration's `Work`, or the reason why there can be none.
async fn work(session: &Session, configuration: &Configuration) -> Result<std::result::Result<Work, String>> {
    let mut access = Ok(Access::default());
    let mut region = None;
    if let Some(name) = configuration.spec.provider() {
        let Some(provider) = objects::get::<Provider>(&session.client, &name).await? else {
            return Ok(Err(format!("Provider {name} does not exist")));
        };
        let secret = match provider.secret() {
            Some(secret) => objects::get(&session.client, &secret).await?,
            None => None,
        };
        (access, region) = (credentials::resolve(&provider, secret.as_ref()), provider.spec.region);
    }
    let recipe = spec::recipe(
        &ObjectName::of(&configuration.metadata),
        &configuration.spec,
        Engine::default(),
        region.as_deref(),
    );
    Ok(recipe.map_err(|invalid| invalid.message).and_then(|mut recipe| {
        recipe.variables = configuration.spec.variable.clone().unwrap_or_default();
        Ok(Work { recipe, access: access?, files: Default::default(), image: None, revision: None })
    }))
}

fn outcome(
    configuration: &Configuration,
    leftovers: Option<&Leftovers>,
    site: Option<&(Location, Stored)>,
    work: &std::result::Result<Work, String>,
) -> (Level, String) {
    const PLANNED: &str = "would be planned, and wait for approval if anything differs";
    let has_run = leftovers.map_or(configuration.has_finalizer(), |leftovers| {
        leftovers.shows_an_apply(configuration) || leftovers.pods.iter().any(|pod| pod.has_run)
    });
    let running = leftovers.and_then(|leftovers| leftovers.jobs.iter().find(|job| !job.is_over));
    let content = site.and_then(|(location, stored)| Some((location, &stored.content.as_ref()?.summary)));
    let is_external = work.as_ref().is_ok_and(|work| work.recipe.backend.is_some());
    if let Some(job) = running
        && (site.is_some() || !has_run || is_external)
    {
        return (Level::Warning, format!("would wait for Job {}, or stop it between attempts", job.name));
    }
    match (work, content) {
        (_, None) if let Some((location, _)) = site => {
            (Level::Problem, format!("would be StateConflict: Secret {location} holds no readable state"))
        }
        (_, None) if has_run && is_external => (Level::Warning, PLANNED.into()),
        (Err(why), _) => (Level::Warning, format!("would not run: {why}")),
        (_, None) if has_run => {
            (Level::Problem, "would be StateMissing: it has been applied, but its state is not found".into())
        }
        _ if configuration.is_deleted() => {
            (Level::Warning, "is being deleted; its destroy would wait for approval".into())
        }
        (Ok(work), Some((location, state)))
            if leftovers.is_some_and(|leftovers| {
                leftovers.accounts_for(location, state) && leftovers.has_applied(work)
            }) =>
        {
            (Level::Fine, format!("would be Ready with no run, on Secret {location}"))
        }
        (_, Some((_, state)))
            if leftovers.is_some_and(|leftovers| leftovers.shows_an_apply(configuration))
                || !state.is_provably_empty() =>
        {
            (Level::Warning, PLANNED.into())
        }
        _ => (Level::Warning, "has made nothing yet, and would be applied".into()),
    }
}
