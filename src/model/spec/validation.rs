//! Finding what is wrong with a spec before a pod is spent on it.

use std::collections::BTreeMap;

use super::files;
use crate::api::names::{self, ObjectName};
use crate::api::{ConfigurationSpec, given};
use crate::model::data::MAX_ENTRIES;
use crate::model::gzip::gzip;
use crate::model::inputs::Work;
use crate::model::invalid::{Checked, Invalid, invalid};
use crate::model::module::variables::{self, MAX_ENV_ENTRY};
use crate::model::module::{Declarations, Source, git};
use crate::text;

const MAX_MODULE: usize = 1024 * 1024;
/// For all of a run's inputs, before compression.
pub const MAX_INPUTS: usize = 4 * 1024 * 1024;
/// Indirect ones included. Each is read in every reconcile.
pub const MAX_DEPENDENCIES: usize = 500;
pub const MAX_NESTING: usize = 64;

/// A spec with a field missing must not be taken for one that leaves it unset.
pub fn readable(spec: &ConfigurationSpec) -> Checked {
    let Some(field) = spec.unreadable.first() else { return Ok(()) };
    invalid(format!(
        "spec.{field} cannot be read: it has a value of the wrong type, is nested more than {MAX_NESTING} deep, or \
         has more than {MAX_ENTRIES} entries."
    )).map_err(|it| it.at(&[field]))
}

pub fn source(spec: &ConfigurationSpec) -> Checked<Source> {
    readable(spec)?;
    if [&spec.hcl, &spec.json].into_iter().flatten().any(|text| text.len() > MAX_MODULE) {
        return invalid(format!("The module is over the limit of {} MiB. Put it in git.", MAX_MODULE >> 20));
    }
    // A blank module is valid HCL, and applying it would destroy everything.
    let written = |field| given(field).filter(|text| !text.trim().is_empty());
    match (written(&spec.hcl), written(&spec.json), written(&spec.remote)) {
        (Some(hcl), None, None) => Ok(Source::Hcl(hcl.into())),
        (None, Some(json), None) => Ok(Source::Json(json.into())),
        (None, None, Some(url)) => {
            let (path, reference) =
                (given(&spec.path).unwrap_or_default(), spec.git_ref.clone().unwrap_or_default());
            git::Module::new(url, path, &reference).map(Source::Git)
        }
        (None, None, None) => invalid("The spec has no module. Set spec.hcl or spec.remote."),
        _ => invalid("Only one of spec.hcl, spec.JSON and spec.remote may be set."),
    }
}

pub fn references(spec: &ConfigurationSpec, own: &str) -> Checked {
    files::references(spec, own)
        .into_iter()
        .try_for_each(|(reference, it)| name(reference.field, Some(it)))?;
    name("providerRef", spec.provider())?;
    name("writeConnectionSecretToRef", spec.connection_secret())
}

fn name(field: &str, name: Option<ObjectName>) -> Checked {
    match name.filter(|name| !name.is_valid()) {
        Some(name) => invalid(format!(
            "spec.{field} names {:?}. A name has only lower-case letters, digits, '-' and '.'.",
            name.to_string()
        ))
        .map_err(|it| it.at(&[field])),
        None => Ok(()),
    }
}

pub fn env(spec: &ConfigurationSpec) -> Checked<BTreeMap<String, String>> {
    let env: BTreeMap<_, _> =
        spec.job_env.iter().flatten().map(|(name, value)| (name.clone(), value.text())).collect();
    match env.iter().find(|(name, value)| !variables::fits_env(name, value)) {
        Some((name, _)) => invalid(format!(
            "spec.JobEnv entry {:?} cannot be an environment variable: a name has no '=', neither part has a NUL, \
             and together they have at most {MAX_ENV_ENTRY} bytes.",
            name.split('=').next().unwrap_or_default()
        )),
        None => Ok(env),
    }
}

/// `pod_may_set_variables` is whether the pod's own environment may have `TF_VAR_` entries.
pub fn work(work: &Work, pod_may_set_variables: bool) -> Checked {
    let env = work.env();
    let moves_state = |(name, value): &(&String, &String)| match name.as_str() {
        "TF_WORKSPACE" => !matches!(value.as_str(), "" | "default"),
        "TF_DATA_DIR" => true,
        name => name.starts_with("TF_CLI_ARGS") && value.contains("-state"),
    };
    if let Some((name, _)) = env.iter().find(moves_state) {
        return invalid(format!(
            "The environment variable {name} would put the state where it cannot be saved. Remove it."
        ));
    }

    // Where values may come from elsewhere, only the engine can tell that one is missing.
    let has_other_values =
        pod_may_set_variables || env.iter().any(|(name, it)| variables::are_in_flags(name, it));
    let declared = Declarations::read(&work.recipe.source).filter(|_| !has_other_values);
    let missing = declared
        .as_ref()
        .map(|it| variables::missing(&work.recipe.variables, it, |name| env.contains_key(name)));
    let describe = |(name, lookalike): (&str, Option<&str>)| match lookalike {
        Some(lookalike) => format!("{name:?} (is {lookalike:?} a misspelling of it?)"),
        None => format!("{name:?}"),
    };
    let missing: Vec<_> = missing.into_iter().flatten().map(describe).collect();
    if !missing.is_empty() {
        return invalid(format!(
            "The module needs a value for {}. Set it in spec.variable or spec.variablesFrom.",
            text::list(&missing, 10)
        ));
    }

    if let Some((name, _)) = work.recipe.variables.iter().find(|(_, value)| value.depth() > MAX_NESTING) {
        return invalid(format!("The variable {name:?} is nested more than {MAX_NESTING} deep."));
    }
    let json = serde_json::to_vec(work).unwrap_or_default();
    if json.len() > MAX_INPUTS {
        return Err(too_large());
    }
    if json.len() > Work::MAX_PACKED && gzip(&json).is_ok_and(|packed| packed.len() > Work::MAX_PACKED) {
        let limit = Work::MAX_PACKED / 1024;
        return invalid(format!(
            "The module, variables and credentials are over the limit of {limit} KiB compressed."
        ));
    }
    Ok(())
}

pub fn too_large() -> Invalid {
    Invalid::new(format!(
        "The module, variables and credentials are over the limit of {} MiB.",
        MAX_INPUTS >> 20
    ))
}

pub fn service_account(name: Option<&str>) -> Checked {
    match name {
        Some(name) if !names::is_dns_subdomain(name) => {
            invalid(format!("No ServiceAccount can be called {name:?}."))
        }
        Some(name) if name.starts_with(names::RUNNER_PREFIX) => {
            invalid(format!("ServiceAccount {name} is a Configuration's own, and cannot be borrowed."))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(spec: Value) -> Checked {
        let spec: ConfigurationSpec = serde_json::from_value(spec).unwrap();
        references(&spec, "n")?;
        let (source, env) = (source(&spec)?, env(&spec)?);
        let variables = spec.variable.unwrap_or_default();
        let recipe = json!({"engine": "terraform", "source": source, "variables": variables, "env": env});
        work(
            &serde_json::from_value(json!({"recipe": recipe, "access": {"credentials": {}}})).unwrap(),
            false,
        )
    }

    #[test]
    fn each_mistake_is_named() {
        for (spec, expected) in [
            (json!({}), "no module"),
            (json!({"hcl": " \n"}), "no module"),
            (json!({"hcl": "#", "remote": "r"}), "Only one of"),
            (json!({"remote": "r"}), "spec.remote must start with"),
            (json!({"remote": "h:r", "path": "a/../.."}), "leads out of"),
            (
                json!({"hcl": "#", "terraformRCConfigMapReference": {"name": "N"}}),
                "terraformRCConfigMapReference",
            ),
            (
                json!({"hcl": "#", "providerRef": {"name": "aws "}}),
                r#"spec.providerRef names "default/aws ""#,
            ),
            (
                json!({"hcl": "#", "writeConnectionSecretToRef": {"name": "A"}}),
                "spec.writeConnectionSecretToRef",
            ),
            (json!({"hcl": "#", "JobEnv": {"A": "\0"}}), r#"spec.JobEnv entry "A""#),
            (json!({"hcl": "#", "JobEnv": {"TF_WORKSPACE": "other"}}), "TF_WORKSPACE"),
            (json!({"hcl": "#", "JobEnv": {"TF_CLI_ARGS_apply": "-state-out=x"}}), "TF_CLI_ARGS_apply"),
            (
                json!({"hcl": "variable size {}", "variable": {"sise": 1}}),
                r#""size" (is "sise" a misspelling"#,
            ),
        ] {
            let verdict = check(spec).unwrap_err();
            assert!(verdict.message.contains(expected), "{verdict:?}");
        }
    }

    #[test]
    fn a_required_variable_may_get_its_value_from_the_engines_flags() {
        let spec = json!({"hcl": "variable size {}", "JobEnv": {"TF_CLI_ARGS_plan": "-var size=1"}});
        assert_eq!(check(spec), Ok(()));
    }

    #[test]
    fn the_empty_fields_that_go_clients_send_mean_unset() {
        let spec = json!({"hcl": "#", "remote": "", "gitRef": {}, "gitCredentialsSecretReference": {},
                          "writeConnectionSecretToRef": {"name": ""}, "variable": {"undeclared": 1}});
        assert_eq!(check(spec), Ok(()));
    }
}
