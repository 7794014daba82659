//! The CustomResourceDefinitions, generated from the types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionVersion, JSON, JSONSchemaProps, JSONSchemaPropsOrArray,
    JSONSchemaPropsOrBool, ValidationRule,
};
use kube::CustomResourceExt;
use serde_json::json;

use super::approval::Approval;
use super::configuration::Configuration;
use super::names::LABEL_PATTERN;
use super::notifier::Notifier;
use super::policy::ConfigurationPolicy;
use super::preview::Preview;
use super::provider::Provider;
use super::set::ConfigurationSet;

/// Annotation on each CRD: the version of the controller that generated the CRD.
pub const VERSION: &str = "terraform.core.oam.dev/controller-version";

pub fn all() -> Vec<CustomResourceDefinition> {
    vec![
        configurations(),
        providers(),
        finish(Approval::crd()),
        finish(Preview::crd()),
        finish(Notifier::crd()),
        finish(ConfigurationPolicy::crd()),
        sets(),
    ]
}

/// Both versions serve one schema, so neither drops a field and no conversion is needed.
pub fn configurations() -> CustomResourceDefinition {
    let mut crd = finish(Configuration::crd());
    let older = crd.spec.versions.iter().map(|stored| CustomResourceDefinitionVersion {
        name: "v1beta1".into(),
        storage: false,
        ..stored.clone()
    });
    crd.spec.versions = older.chain(crd.spec.versions.clone()).collect();
    crd
}

/// The name of the CRD whose objects have the controller's finalizer.
pub fn with_finalizers() -> &'static str {
    Configuration::crd_name()
}

pub fn providers() -> CustomResourceDefinition {
    finish(Provider::crd())
}

/// The fields of a Configuration's spec that no template has, as paths from the spec.
pub const NOT_IN_TEMPLATES: [&str; 6] = ["hcl", "JSON", "source", "path", "gitRef.commit", "git.rollout"];
/// The further fields that no override has, since a set follows one branch.
pub const NOT_IN_OVERRIDES: [&str; 4] =
    ["remote", "gitRef", "gitCredentialsSecretReference", "git.pollInterval"];

pub fn sets() -> CustomResourceDefinition {
    let mut crd = finish(ConfigurationSet::crd());
    let roots = crd.spec.versions.iter_mut();
    for root in roots.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        // The name becomes a label's value, and the first part of each member's name.
        root.x_kubernetes_validations = Some(vec![ValidationRule {
            rule: format!("self.metadata.name.size() <= 63 && self.metadata.name.matches('{LABEL_PATTERN}')"),
            message: Some("a ConfigurationSet's name must have at most 63 characters, and no dot".into()),
            ..ValidationRule::default()
        }]);
        for (path, absent) in [("spec.template.spec", &[][..]), ("spec.overrides.spec", &NOT_IN_OVERRIDES)] {
            if let Some(spec) = field_mut(root, path) {
                make_a_template(spec, absent.iter().chain(&NOT_IN_TEMPLATES).copied());
            }
        }
    }
    crd
}

fn make_a_template<'a>(spec: &mut JSONSchemaProps, absent: impl Iterator<Item = &'a str>) {
    for path in absent {
        let (parent, name) = path.rsplit_once('.').unwrap_or(("", path));
        if let Some(fields) = field_mut(spec, parent).and_then(|parent| parent.properties.as_mut()) {
            fields.remove(name);
        }
    }
    // A default in an override would win over the template's value.
    spec.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(|field| field.default = None);
    for path in ["dependsOn.name", "variablesFrom.outputRef.name"] {
        if let Some(may_have_a_placeholder) = field_mut(spec, path) {
            may_have_a_placeholder.pattern = None;
        }
    }
}

/// The path leads through arrays to the fields of their items.
fn field_mut<'a>(schema: &'a mut JSONSchemaProps, path: &str) -> Option<&'a mut JSONSchemaProps> {
    path.split_terminator('.').try_fold(schema, |parent, name| match &mut parent.items {
        Some(JSONSchemaPropsOrArray::Schema(item)) => item.properties.as_mut()?.get_mut(name),
        _ => parent.properties.as_mut()?.get_mut(name),
    })
}

pub fn schema(version: &CustomResourceDefinitionVersion) -> Option<&JSONSchemaProps> {
    version.schema.as_ref()?.open_api_v3_schema.as_ref()
}

/// The schema of an array's items or of a map's values, and how a path continues into it.
pub fn element(schema: &JSONSchemaProps) -> Option<(&'static str, &JSONSchemaProps)> {
    match (&schema.items, &schema.additional_properties) {
        (Some(JSONSchemaPropsOrArray::Schema(item)), _) => Some(("[]", item)),
        (_, Some(JSONSchemaPropsOrBool::Schema(value))) => Some((".*", value)),
        _ => None,
    }
}

/// Every field below `schema`, parents first, with its path from there.
pub fn fields(schema: &JSONSchemaProps) -> Vec<(String, &JSONSchemaProps)> {
    let mut found = Vec::new();
    for (name, field) in schema.properties.iter().flatten() {
        found.push((name.clone(), field));
        let (step, parent) = element(field).unwrap_or(("", field));
        found.extend(fields(parent).into_iter().map(|(path, child)| (format!("{name}{step}.{path}"), child)));
    }
    found
}

fn finish(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.metadata.annotations = Some([(VERSION.into(), env!("CARGO_PKG_VERSION").into())].into());
    for version in &mut crd.spec.versions {
        let Some(root) =
            version.schema.as_mut().and_then(|validation| validation.open_api_v3_schema.as_mut())
        else {
            continue;
        };
        tidy(root);
        // kubevela/terraform-controller accepts a Configuration with no spec.
        if crd.spec.names.kind == "Configuration" {
            root.required = None;
        }
        // `helm --wait` treats an object with no status as ready.
        if let Some(status) = root.properties.as_mut().and_then(|fields| fields.get_mut("status")) {
            status.default = Some(JSON(json!({"observedGeneration": -1})));
        }
    }
    crd
}

/// Makes the schema read like that of a built-in type: an optional field is absent rather than
/// null, and a description is not broken into source lines.
fn tidy(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.default.take_if(|default| default.0.is_null());
    schema.format.take_if(|format| format == "uint32");
    if let Some(values) = &mut schema.enum_ {
        values.retain(|value| !value.0.is_null());
    }
    if let Some(description) = &mut schema.description {
        *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    // A pod takes `cpu: 0.5`, and no one type covers that, `1` and `500m`.
    if schema.x_kubernetes_int_or_string.take().is_some() {
        schema.x_kubernetes_preserve_unknown_fields = Some(true);
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(tidy);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        tidy(item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        tidy(value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectl_can_explain_every_field() {
        for crd in all() {
            let fields = fields(schema(&crd.spec.versions[0]).unwrap());
            assert!(fields.len() > 5);
            for (path, field) in fields {
                assert!(field.description.is_some(), "{path} has no description");
            }
        }
    }

    #[test]
    fn both_versions_are_served_alike_and_the_newer_is_stored() {
        let [old, new] = &configurations().spec.versions[..] else { panic!("expected two versions") };
        assert_eq!((old.name.as_str(), old.served, old.storage), ("v1beta1", true, false));
        assert_eq!((new.name.as_str(), new.served, new.storage), ("v1beta2", true, true));
        assert_eq!(old.schema, new.schema);
    }
}
