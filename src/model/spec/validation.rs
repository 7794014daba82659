//! Finding what is wrong with a spec before a pod is started for it.

use std::collections::BTreeMap;

use super::files;
use crate::api::names::{self, ObjectName};
use crate::api::{ConfigurationSpec, EnvSource};
use crate::model::data::MAX_ENTRIES;
use crate::model::gzip::gzip;
use crate::model::invalid::{Checked, Invalid, invalid};
use crate::model::module::Declarations;
use crate::model::module::variables::{self, MAX_ENV_ENTRY};
use crate::model::run::inputs::Work;
use crate::text;

/// For all of a run's inputs, before compression.
pub const MAX_INPUTS: usize = 4 * 1024 * 1024;
/// Includes indirect dependencies. Each dependency is read in every reconcile.
pub const MAX_DEPENDENCIES: usize = 500;
pub const MAX_NESTING: usize = 64;

/// A spec with an unreadable field must not be mistaken for a spec that leaves the field unset.
pub fn readable(spec: &ConfigurationSpec) -> Checked {
    let Some(field) = spec.unreadable.first() else { return Ok(()) };
    invalid(format!(
        "spec.{field} cannot be read: it has a value of the wrong type, is nested more than {MAX_NESTING} deep, or \
         has more than {MAX_ENTRIES} entries."
    )).map_err(|error| error.at(&[field]))
}

pub fn references(spec: &ConfigurationSpec, own: &str) -> Checked {
    files::references(spec, own)
        .into_iter()
        .try_for_each(|(reference, object)| name(reference.field, Some(object)))?;
    name("providerRef", spec.provider())?;
    name("writeConnectionSecretToRef", spec.connection_secret(own))
}

fn name(field: &str, name: Option<ObjectName>) -> Checked {
    match name.filter(|name| !name.is_valid()) {
        Some(name) => invalid(format!(
            "spec.{field} names {:?}. A name has only lower-case letters, digits, '-' and '.'.",
            name.to_string()
        ))
        .map_err(|error| error.at(&[field])),
        None => Ok(()),
    }
}

/// An entry with `valueFrom` is not resolved yet: its value is the text of the `valueFrom`.
pub fn env(spec: &ConfigurationSpec) -> Checked<BTreeMap<String, String>> {
    let sources =
        spec.job_env.iter().flatten().filter_map(|(name, value)| Some((name, EnvSource::of(value)?)));
    for (index, (name, source)) in sources.enumerate() {
        if index == EnvSource::MAX {
            return invalid(format!("spec.JobEnv has more than {} entries with valueFrom.", EnvSource::MAX));
        }
        if source.is_err() {
            return invalid(format!(
                "The valueFrom of spec.JobEnv entry {:?} must be one secretKeyRef or configMapKeyRef, with a name and a key.",
                text::line(name, 100)
            ));
        }
    }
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

/// Whether this entry of the environment would have the engine keep its state elsewhere.
pub fn moves_state(name: &str, value: &str) -> bool {
    match name {
        "TF_WORKSPACE" => !matches!(value, "" | "default"),
        "TF_DATA_DIR" => true,
        name => name.starts_with("TF_CLI_ARGS") && value.contains("-state"),
    }
}

/// `pod_may_set_variables` is whether the pod's own environment may have `TF_VAR_` entries.
pub fn work(work: &Work, pod_may_set_variables: bool) -> Checked {
    let env = work.env();
    if let Some((name, _)) = env.iter().find(|(name, value)| moves_state(name, value)) {
        return invalid(format!(
            "The environment variable {name} would put the state where it cannot be saved. Remove it."
        ));
    }

    // Where values may come from elsewhere, only the engine can detect a missing value.
    let has_other_values =
        pod_may_set_variables || env.iter().any(|(name, value)| variables::are_in_flags(name, value));
    let declared = if has_other_values { None } else { Declarations::read(&work.recipe.source) };
    let missing = declared
        .as_ref()
        .map(|declared| variables::missing(&work.recipe.variables, declared, |name| env.contains_key(name)));
    let describe = |(name, closest_match): (&str, Option<&str>)| match closest_match {
        Some(closest_match) => format!("{name:?} (is {closest_match:?} a misspelling of it?)"),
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
    use crate::model::run::inputs::Recipe;

    fn check(spec: Value) -> Checked {
        let spec: ConfigurationSpec = serde_json::from_value(spec).unwrap();
        let owner = ObjectName::new("n", "c");
        let Recipe { source, env, .. } = crate::model::spec::recipe(&owner, &spec, Default::default(), None)?;
        let variables = spec.variable.unwrap_or_default();
        let recipe = json!({"engine": "terraform", "source": source, "variables": variables, "env": env});
        work(
            &serde_json::from_value(json!({"recipe": recipe, "access": {"credentials": {}}})).unwrap(),
            false,
        )
    }

    fn connection(mut fields: Value) -> Value {
        fields["name"] = json!("s");
        json!({"hcl": "#", "writeConnectionSecretToRef": fields})
    }

    #[test]
    fn each_mistake_is_named() {
        for (spec, expected) in [
            (json!({}), "no module"),
            (json!({"hcl": " \n"}), "no module"),
            (json!({"hcl": "#", "remote": "r"}), "Only one of"),
            (json!({"hcl": "#", "source": {"secretRef": {"name": "s"}}}), "Only one of"),
            (json!({"source": {}}), "exactly one of oci"),
            (json!({"source": {"oci": {"url": "oci://h.test/a:v1", "tag": "v1"}}}), "with no tag"),
            (json!({"source": {"oci": {"url": "https://h.test/a", "tag": "v1"}}}), "like oci://host/name"),
            (json!({"source": {"oci": {"url": "oci://h.test/a", "tag": "a b"}}}), "either a tag"),
            (json!({"source": {"oci": {"url": "oci://h.test/a", "digest": "abc"}}}), "or a digest"),
            (json!({"source": {"registry": {"module": "github.com/a/b"}}}), "use spec.remote"),
            (json!({"source": {"registry": {"module": "git::https://h.test/a"}}}), "use spec.remote"),
            (json!({"source": {"registry": {"module": "a/b/c", "version": "^1"}}}), "~> 1.9.0"),
            (json!({"source": {"registry": {"module": "a/b/c//../d"}}}), "leads out"),
            (json!({"source": {"configMapRef": {"name": "m"}}, "path": "a"}), "has no directories"),
            (json!({"hcl": "#", "varFiles": ["a.tfvars"]}), "needs spec.remote or spec.source"),
            (json!({"remote": "h:r", "varFiles": ["a", "../b"]}), r#"spec.varFiles[1] is "../b""#),
            (json!({"remote": "h:r", "git": {"watchPaths": [".."]}}), "spec.git.watchPaths[0]"),
            (json!({"remote": "h:r", "git": {"pollInterval": "1s"}}), "spec.git.pollInterval"),
            (json!({"hcl": "#", "engineVersion": "latest"}), r#"spec.engineVersion is "latest""#),
            (json!({"hcl": "#", "workspace": "prod"}), "needs an external backend"),
            (json!({"hcl": "#", "workspace": "-lock", "backend": {"fromModule": true}}), "spec.workspace is"),
            (json!({"hcl": "#", "backend": {"config": {}}}), "needs spec.backend.fromModule"),
            (json!({"hcl": "#", "backend": {"fromModule": true, "backendType": "s3"}}), "together with"),
            (connection(json!({"keys": [{"output": "a"}, {"output": "b", "key": "a"}]})), r#""a" twice"#),
            (connection(json!({"labels": {"tfstate": "true"}})), "Terraform's to set"),
            (connection(json!({"annotations": {names::OWNER: "a/b"}})), "the controller's"),
            (connection(json!({"type": "kubernetes.io/service-account-token"})), "type cannot be"),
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
