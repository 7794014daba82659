//! What a spec asks for, and what is wrong with it. Pure, and shared by the controller and the CLI.

pub mod connection;
pub mod credentials;
pub mod files;
pub mod ignored;
pub mod placement;
pub mod sharing;
pub mod source;
pub mod validation;

use std::collections::BTreeMap;

use super::invalid::{Checked, Invalid, parse};
use super::run::inputs::Recipe;
use super::source::constraint::Constraint;
use super::source::path;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Engine, non_empty};

/// The recipe with no variables yet. `engine` and `region` are for a spec that names none.
pub fn recipe(
    owner: &ObjectName,
    spec: &ConfigurationSpec,
    engine: Engine,
    region: Option<&str>,
) -> Checked<Recipe> {
    let source = source::of(spec).map_err(|error| error.at(&["hcl", "JSON", "remote", "source"]))?;
    validation::references(spec, &owner.namespace)?;
    source::watch_paths(spec)?;
    source::poll_interval(spec)?;
    sharing::check(spec)?;
    units(spec)?;
    spec.write_connection_secret_to_ref.iter().try_for_each(connection::check)?;
    let engine_version =
        parse("spec.engineVersion", non_empty(&spec.engine_version), str::parse::<Constraint>);
    let region = non_empty(&spec.custom_region).or(non_empty(&spec.region)).or(region).unwrap_or_default();
    let (variables, typed, sensitive, units) = Default::default();
    Ok(Recipe {
        engine: spec.engine.unwrap_or(engine),
        backend: placement::wanted(owner, spec, &owner.namespace)
            .map_err(|error| error.at(&["backend"]))?
            .external(),
        env: validation::env(spec).map_err(|error| error.at(&["JobEnv"]))?,
        provider: spec.provider(),
        region: spec.provider().map(|_| region.trim().to_owned()),
        var_files: source::var_files(spec, &source)?,
        engine_version: engine_version
            .map_err(|error| error.at(&["engineVersion"]))?
            .map(|constraint| constraint.to_string()),
        source,
        variables,
        typed,
        sensitive,
        units,
    })
}

/// The name of each dependency that runs a Terragrunt unit, by the unit's directory.
pub fn units(spec: &ConfigurationSpec) -> Checked<BTreeMap<String, &str>> {
    let invalid = |why: String| Invalid::new(why + ".").at(&["dependsOn"]);
    let mut units = BTreeMap::new();
    for (index, reference) in spec.depends_on.iter().flatten().enumerate() {
        let Some(written) = &reference.unit else { continue };
        let field = format!("spec.dependsOn[{index}].unit");
        if reference.namespace.is_some() {
            return Err(invalid(format!("{field} is only for a Configuration of the same namespace")));
        }
        let earlier = units.insert(path::within(&field, written).map_err(invalid)?, reference.name.as_str());
        if let Some(other) = earlier.filter(|other| *other != reference.name) {
            return Err(invalid(format!("{field} is also given for {other}")));
        }
    }
    Ok(units)
}
