//! Gathering a recipe's variables from `variablesFrom` and `variable`.

use std::collections::BTreeMap;

use super::{Pass, Step, Verdict, invalid, order};
use crate::api::{ConfigurationSpec, Json, OutputReference, Reason, VariablesSource};
use crate::model::data::MAX_ENTRIES;
use crate::model::inputs::Recipe;
use crate::model::spec::files::Kind;
use crate::model::spec::validation::{MAX_DEPENDENCIES, MAX_INPUTS, too_large};

enum Origin<'a> {
    Spec(&'a Json),
    Key { kind: Kind, object: &'a str, key: &'a str, bytes: &'a [u8] },
    Output(&'a OutputReference),
}

/// `order` says whether the dependencies are settled. Until they are, their outputs count as
/// unchanged, so that their runs do not make this Configuration flap.
pub fn fill(pass: &Pass, spec: &ConfigurationSpec, order: &Step, recipe: &mut Recipe) -> Step {
    if pass.seen.has_too_much_input {
        return invalid(format!(
            "What the spec refers to is over the limit of {} MiB, {MAX_ENTRIES} keys or {MAX_DEPENDENCIES} dependencies.",
            MAX_INPUTS >> 20
        ));
    }
    let (mut origins, mut room) = (BTreeMap::new(), MAX_INPUTS);
    for source in spec.variables_from.iter().flatten() {
        if !is_left_out(pass, spec, order, source) {
            origins.extend(origins_in(pass, source)?);
        }
    }
    origins.extend(spec.variable.iter().flatten().map(|(name, value)| (name.as_str(), Origin::Spec(value))));

    for (name, origin) in origins {
        let (value, is_sensitive) = match origin {
            Origin::Spec(value) => (value.clone(), false),
            Origin::Key { kind, object, key, bytes } => {
                let complaint = |_| {
                    invalid(format!(
                        "Key {key:?} of {kind:?} {object} is not UTF-8 text, so no variable can take it."
                    ))
                };
                (std::str::from_utf8(bytes).or_else(complaint)?.into(), kind == Kind::Secret)
            }
            Origin::Output(reference) => {
                recipe.typed.insert(name.into());
                match order {
                    Ok(()) => output(pass, reference)?,
                    Err(waiting) => {
                        let as_it_is = || output(pass, reference).ok().filter(|_| pass.is_leaving());
                        last_applied(pass, spec, name).or_else(as_it_is).ok_or_else(|| waiting.clone())?
                    }
                }
            }
        };
        // Many entries may name the same large value.
        room = room.checked_sub(value.text().len()).ok_or_else(too_large)?;
        recipe.sensitive.extend(is_sensitive.then(|| name.to_owned()));
        recipe.variables.insert(name.into(), value);
    }
    Ok(())
}

/// Whether `source` is an optional output that is not there, or was not when it was last known.
fn is_left_out(pass: &Pass, spec: &ConfigurationSpec, order: &Step, source: &VariablesSource) -> bool {
    let Some(reference) = source.output_ref.as_ref().filter(|it| it.optional == Some(true)) else {
        return false;
    };
    match order {
        Ok(()) => output(pass, reference).is_err(),
        Err(_) => {
            is_wired_as_before(pass, spec)
                && last_applied(pass, spec, source.name.as_deref().unwrap_or_default()).is_none()
        }
    }
}

fn is_wired_as_before(pass: &Pass, spec: &ConfigurationSpec) -> bool {
    pass.ledger.consumed.as_ref().is_some_and(|it| it.wiring == order::wiring(pass, spec))
}

fn origins_in<'a>(pass: &Pass<'a>, source: &'a VariablesSource) -> Step<Vec<(&'a str, Origin<'a>)>> {
    let name = source.name.as_deref().unwrap_or_default();
    let (kind, objects, object) = match (source.secret(), source.config_map(), &source.output_ref) {
        (Some(object), ..) => (Kind::Secret, &pass.seen.secrets, object),
        (_, Some(object), _) => (Kind::ConfigMap, &pass.seen.config_maps, object),
        (.., reference) => return Ok(reference.iter().map(|it| (name, Origin::Output(it))).collect()),
    };
    let origin = |key, bytes| Origin::Key { kind, object, key, bytes };
    let missing = |what: String| {
        Verdict::new(
            Reason::ReferenceNotFound,
            format!("{kind:?} {object}, which spec.variablesFrom names, {what}."),
        )
    };
    let data = objects.get(object).ok_or_else(|| missing("does not exist".into()));
    let Some(reference) = source.secret_key_ref.as_ref().or(source.config_map_key_ref.as_ref()) else {
        return Ok(data?.iter().map(|(key, bytes)| (key.as_str(), origin(key, bytes))).collect());
    };
    match data.and_then(|data| {
        data.get(&reference.key).ok_or_else(|| missing(format!("has no key {:?}", reference.key)))
    }) {
        Err(_) if reference.optional == Some(true) => Ok(Vec::new()),
        found => Ok(vec![(name, origin(&reference.key, found?))]),
    }
}

fn output(pass: &Pass, OutputReference { name, output, .. }: &OutputReference) -> Step<(Json, bool)> {
    let outputs = pass.seen.dependencies.get(name).map(|it| &it.outputs);
    let found = outputs.and_then(|it| it.get(output)).ok_or_else(|| {
        let others = pass.seen.dependencies.get(name).map(|it| it.output_names.as_str()).unwrap_or_default();
        let others = if others.is_empty() { "none" } else { others };
        Verdict::new(
            Reason::DependencyNotReady,
            format!("Configuration {name} has no output {output:?}. It has {others}."),
        )
    })?;
    Ok((found.value(), found.sensitive))
}

fn last_applied(pass: &Pass, spec: &ConfigurationSpec, name: &str) -> Option<(Json, bool)> {
    is_wired_as_before(pass, spec).then_some(())?;
    let recipe = &pass.ledger.retained.as_ref().filter(|it| it.recipe.typed.contains(name))?.recipe;
    Some((recipe.variables.get(name)?.clone(), recipe.sensitive.contains(name)))
}
