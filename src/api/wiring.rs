//! The fields by which a Configuration takes values from other objects, and gives its own to them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::ObjectName;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.secretRef), has(self.configMapRef), has(self.secretKeyRef), has(self.configMapKeyRef), \
                 has(self.outputRef)].exists_one(given, given)",
        "message": "exactly one of secretRef, configMapRef, secretKeyRef, configMapKeyRef and outputRef must be set",
    },
    {
        "rule": "has(self.name) != (has(self.secretRef) || has(self.configMapRef))",
        "message": "name must be set with secretKeyRef, configMapKeyRef or outputRef, and only with those",
    },
]))]
pub struct VariablesSource {
    /// The variable that gets the value of `secretKeyRef`, `configMapKeyRef` or `outputRef`.
    #[schemars(length(min = 1, max = 253))]
    pub name: Option<String>,
    /// Each key of this Secret becomes a sensitive variable of the same name.
    pub secret_ref: Option<LocalReference>,
    /// Each key of this ConfigMap becomes a variable of the same name.
    pub config_map_ref: Option<LocalReference>,
    /// One key of a Secret. The variable becomes sensitive.
    pub secret_key_ref: Option<KeyReference>,
    /// One key of a ConfigMap.
    pub config_map_key_ref: Option<KeyReference>,
    /// An output of another Configuration, with its type and sensitivity. It implies `dependsOn`.
    pub output_ref: Option<OutputReference>,
}

const NAME: &str = r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct LocalReference {
    /// The object's name.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct KeyReference {
    /// The object's name.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
    /// The key within it.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    /// Go on without the value if the object or the key is absent.
    pub optional: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct OutputReference {
    /// The Configuration's name.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
    /// Its namespace, if that is another. Its `shareOutputs` must then offer the output to this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(NAME))]
    pub namespace: Option<String>,
    /// The name of its output.
    #[schemars(length(min = 1, max = 253))]
    pub output: String,
    /// Go on without the value if that Configuration has no such output. It must still be Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub optional: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.unit) || !has(self.__namespace__)",
    "message": "unit is only for a Configuration of the same namespace",
}]))]
pub struct ConfigurationReference {
    /// The Configuration's name.
    #[schemars(length(max = 253), pattern(NAME))]
    pub name: String,
    /// Its namespace, if that is another. Its `shareOutputs` must then select this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(NAME))]
    pub namespace: Option<String>,
    /// A change to its outputs starts a run. It is for a module that reads them with `terraform_remote_state`.
    #[serde(rename = "watchOutputs", skip_serializing_if = "Option::is_none")]
    pub watch_outputs: Option<bool>,
    /// The directory of the Terragrunt unit that it runs, from the repository's root. A `dependency` on that directory
    /// gets its outputs, and a change to them starts a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub unit: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SharedOutputs {
    /// The outputs that may be read. With none, only `dependsOn` is allowed.
    #[serde(default)]
    #[schemars(length(max = 200), inner(length(min = 1, max = 253)))]
    pub outputs: Vec<String>,
    /// The labels of the namespaces whose Configurations may read them. `{}` selects all.
    pub namespace_selector: LabelSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ConnectionSecretReference {
    /// The Secret's name. Empty means that no Secret is written.
    pub name: String,
    /// The Secret's namespace. Unset means the Configuration's own, but a Secret that is in `default` already stays there.
    pub namespace: Option<String>,
    /// Leave the Secret in place when the Configuration is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain: Option<bool>,
    /// The outputs to write, and under which keys. Unset means each under its own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 200))]
    pub keys: Option<Vec<ConnectionKey>>,
    /// Labels for the Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64))]
    pub labels: Option<BTreeMap<String, String>>,
    /// Annotations for the Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("maxProperties" = 64))]
    pub annotations: Option<BTreeMap<String, String>>,
    /// The Secret's type, such as `kubernetes.io/tls`. A new one is `Opaque` by default. Another type replaces the Secret.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub type_: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ConnectionKey {
    /// The name of an output.
    #[schemars(length(min = 1, max = 253))]
    pub output: String,
    /// The key that gets its value. Unset means the output's name.
    #[schemars(length(max = 253), pattern(r"^[-._a-zA-Z0-9]+$"))]
    pub key: Option<String>,
}

impl OutputReference {
    /// The Configuration that has the output. `own` is the namespace of the referring Configuration.
    pub fn producer(&self, own: &str) -> ObjectName {
        ObjectName::new(self.namespace.as_deref().unwrap_or(own), &self.name)
    }
}

impl ConfigurationReference {
    /// `own` is the namespace of the referring Configuration.
    pub fn object_name(&self, own: &str) -> ObjectName {
        ObjectName::new(self.namespace.as_deref().unwrap_or(own), &self.name)
    }
}

impl VariablesSource {
    pub fn secret(&self) -> Option<&str> {
        object_name(&self.secret_ref, &self.secret_key_ref)
    }

    pub fn config_map(&self) -> Option<&str> {
        object_name(&self.config_map_ref, &self.config_map_key_ref)
    }
}

fn object_name<'a>(whole: &'a Option<LocalReference>, key: &'a Option<KeyReference>) -> Option<&'a str> {
    whole
        .as_ref()
        .map(|reference| reference.name.as_str())
        .or(key.as_ref().map(|reference| reference.name.as_str()))
}
