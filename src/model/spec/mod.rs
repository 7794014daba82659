//! What a spec asks for, and what is wrong with it. Pure, and shared by the controller and the CLI.

mod addresses;
pub mod credentials;
pub mod files;
pub mod ignored;
pub mod placement;
pub mod validation;

pub use self::addresses::addresses;
use super::inputs::Recipe;
use super::invalid::Checked;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Engine, given};

/// The recipe with no variables yet. `engine` and `region` are for a spec that names none.
pub fn recipe(
    owner: &ObjectName,
    spec: &ConfigurationSpec,
    engine: Engine,
    region: Option<&str>,
) -> Checked<Recipe> {
    let source = validation::source(spec).map_err(|it| it.at(&["hcl", "JSON", "remote"]))?;
    validation::references(spec, &owner.namespace)?;
    let region = given(&spec.custom_region).or(given(&spec.region)).or(region).unwrap_or_default();
    let (variables, typed, sensitive) = Default::default();
    Ok(Recipe {
        engine: spec.engine.unwrap_or(engine),
        backend: placement::wanted(owner, spec, &owner.namespace)
            .map_err(|it| it.at(&["backend"]))?
            .external(),
        env: validation::env(spec).map_err(|it| it.at(&["JobEnv"]))?,
        provider: spec.provider(),
        region: spec.provider().map(|_| region.trim().to_owned()),
        source,
        variables,
        typed,
        sensitive,
    })
}
