//! The `Configuration` resource.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{Affinity, LocalObjectReference, ResourceRequirements, Toleration};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, ResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::duration;
use super::json::Json;
use super::names::{self, ObjectName};
use super::reason::Reason;
use super::status::{ConfigurationStatus, RunStatus};
use super::wiring::{LocalReference, VariablesSource};

/// What to run, with which inputs, and where the results go.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "terraform.core.oam.dev",
    version = "v1beta2",
    kind = "Configuration",
    doc = "A Terraform module and its inputs. The controller applies it in a Job whenever they change, \
           and destroys what it made when the Configuration is deleted.",
    namespaced,
    status = "ConfigurationStatus",
    derive = "PartialEq",
    shortname = "conf",
    shortname = "terraform-conf",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Drifted", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Drifted\")].status", "priority": 1}"#,
    printcolumn = r#"{"name": "Apply", "type": "string", "jsonPath": ".status.apply.state", "priority": 1}"#,
    printcolumn = r#"{"name": "Destroy", "type": "string", "jsonPath": ".status.destroy.state", "priority": 1}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message", "priority": 1}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationSpec {
    /// The module, in HCL. It reaches the engine byte for byte as `main.tf`.
    pub hcl: Option<String>,
    /// The module in Terraform's JSON syntax, instead of `hcl`.
    #[serde(rename = "JSON")]
    pub json: Option<String>,
    /// The URL of a git repository that holds the module, instead of `hcl`: `https://`, `http://`,
    /// `ssh://`, `git://` or `user@host:path`.
    pub remote: Option<String>,
    /// The module's directory within `remote`. Unset means its root.
    pub path: Option<String>,
    /// The revision of `remote` to use. Unset means its default branch.
    pub git_ref: Option<GitRef>,
    /// The program that runs the module. Unset means the chart's `engine`.
    pub engine: Option<Engine>,
    /// Values for the module's input variables. Those it does not declare are ignored.
    #[serde(default)]
    #[schemars(schema_with = "free_form")]
    pub variable: Option<BTreeMap<String, Json>>,
    /// Values from Secrets, ConfigMaps and other Configurations' outputs, all in this namespace.
    /// Later entries win, and `variable` wins over all.
    #[schemars(length(max = 200))]
    pub variables_from: Option<Vec<VariablesSource>>,
    /// Configurations in this namespace that are applied before this one, and destroyed after it.
    #[schemars(length(max = 200))]
    pub depends_on: Option<Vec<LocalReference>>,
    /// Which plans wait for the `approve` annotation: `Destructive` means those that delete or
    /// replace. Unset means the chart's `requireApproval`; its `minimumApproval` is a floor.
    pub require_approval: Option<Approval>,
    /// How often to look for drift and new commits, such as `30m`. `0s` means never. Unset means
    /// the chart's `checkInterval`.
    #[serde(default)]
    #[schemars(schema_with = "duration::interval_schema")]
    pub check_interval: Option<String>,
    /// What becomes of drift or a new commit: it is only reported, or it is applied. Unset means
    /// the chart's `drift`.
    pub drift: Option<DriftPolicy>,
    /// Start no apply and no check. A deletion still destroys.
    pub suspend: Option<bool>,
    /// How long one run may take before it is stopped gracefully, such as `45m`. Unset means the
    /// chart's `runner.timeout`.
    #[serde(default)]
    #[schemars(schema_with = "duration::timeout_schema")]
    pub timeout: Option<String>,
    /// Environment variables for the engine. They win over the Provider's credentials.
    #[serde(default, rename = "JobEnv")]
    #[schemars(schema_with = "free_form")]
    pub job_env: Option<BTreeMap<String, Json>>,
    /// The Provider that supplies credentials. Unset means `default` in the namespace `default`.
    pub provider_ref: Option<ProviderReference>,
    /// Use no Provider: the module needs no credentials, or brings its own.
    pub inline_credentials: Option<bool>,
    /// The cloud region. Unset means that of the last apply, or before the first one the Provider's.
    pub custom_region: Option<String>,
    /// The older name of `customRegion`, used when that is unset.
    pub region: Option<String>,
    /// The Secret that receives the module's outputs.
    pub write_connection_secret_to_ref: Option<ConnectionSecretReference>,
    /// Destroy the infrastructure when the Configuration is deleted. If false, the state is kept,
    /// and a new Configuration of the same name picks it up.
    #[schemars(extend("default" = true))]
    pub delete_resource: Option<bool>,
    /// Finish a deletion whatever stands in its way. Nothing is destroyed and the state is kept.
    pub force_delete: Option<bool>,
    /// Refuse deletion of this Configuration.
    pub deletion_protection: Option<bool>,
    /// Where the state is stored. A change moves the state or is refused.
    pub backend: Option<Backend>,
    /// The pod that runs the engine. A change starts no run, but retries a failed one.
    pub runner: Option<RunnerSpec>,
    /// A Secret with credentials for `remote` and for the modules that it calls: `ssh-privatekey`
    /// and `known_hosts`; or `token`; or `username` and `password`.
    pub git_credentials_secret_reference: Option<Reference>,
    /// A Secret with the key `credentials.tfrc.json`, for private registries.
    pub terraform_credentials_secret_reference: Option<Reference>,
    /// A ConfigMap with the key `.terraformrc`.
    #[serde(rename = "terraformRCConfigMapReference")]
    pub terraform_rc_config_map_reference: Option<Reference>,
    /// A ConfigMap whose keys are programs named `terraform-credentials-<name>`.
    pub terraform_credentials_helper_config_map_reference: Option<Reference>,

    /// The fields that could not be decoded, and so look unset.
    #[serde(skip)]
    pub unreadable: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Engine {
    #[default]
    Terraform,
    OpenTofu,
}

/// Ordered by how much needs approval.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[value(rename_all = "verbatim")]
pub enum Approval {
    #[default]
    Never,
    Destructive,
    Always,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum DriftPolicy {
    Report,
    Correct,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct GitRef {
    /// A branch name.
    pub branch: Option<String>,
    /// A tag name. It wins over `branch`.
    pub tag: Option<String>,
    /// A commit hash. It wins over `tag` and `branch`.
    pub commit: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ProviderReference {
    /// The Provider's name.
    pub name: String,
    /// The Provider's namespace.
    #[schemars(extend("default" = "default"))]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ConnectionSecretReference {
    /// The Secret's name. Empty means that no Secret is written.
    pub name: String,
    /// The Secret's namespace. Unset means `default`, not the Configuration's own.
    pub namespace: Option<String>,
    /// Leave the Secret in place when the Configuration is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct Reference {
    /// The object's name.
    pub name: Option<String>,
    /// The object's namespace. Unset means the Configuration's own.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    /// Store the state in the Secret `tfstate-default-<secretSuffix>`. Unset means a suffix that
    /// is unique to this Configuration.
    pub secret_suffix: Option<String>,
    /// Has no effect.
    pub in_cluster_config: Option<bool>,
    /// One `backend` block of any type that the engine has, bare or inside a `terraform` block.
    pub inline: Option<String>,
    /// Selects `kubernetes` or `s3`.
    pub backend_type: Option<BackendType>,
    /// State in a Secret of your choice. It needs `backendType: kubernetes`.
    pub kubernetes: Option<KubernetesBackend>,
    /// State in an S3 bucket, locked by a lock file beside it. It needs `backendType: s3`.
    pub s3: Option<S3Backend>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackendType {
    Kubernetes,
    S3,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct KubernetesBackend {
    /// Store the state in the Secret `tfstate-default-<secret_suffix>`.
    pub secret_suffix: String,
    /// The Secret's namespace. Unset means the chart's `backend.namespace`.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct S3Backend {
    /// The bucket's name.
    pub bucket: String,
    /// The state's key within the bucket.
    pub key: String,
    /// The bucket's region. Unset means the region that the run's environment gives.
    pub region: Option<String>,
}

/// Each field replaces the chart's default of the same name; labels and annotations are merged.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunnerSpec {
    /// An image of your own, with the engine on its `PATH`. The runner is copied into it.
    pub image: Option<String>,
    /// The ServiceAccount to run as, for workload identity. It wins over the Provider's.
    pub service_account_name: Option<String>,
    /// Compute resources of the container that runs the engine.
    #[serde(default, deserialize_with = "resources")]
    #[schemars(with = "Option<ResourceRequirements>")]
    pub resources: Option<ResourceRequirements>,
    /// The pod's node selector.
    pub node_selector: Option<BTreeMap<String, String>>,
    /// The pod's tolerations.
    pub tolerations: Option<Vec<Toleration>>,
    /// The pod's affinity rules.
    pub affinity: Option<Affinity>,
    /// The pod's priority class.
    pub priority_class_name: Option<String>,
    /// Secrets for pulling the image, in the namespace where the pod runs.
    pub image_pull_secrets: Option<Vec<LocalObjectReference>>,
    /// Extra labels for the pod.
    pub labels: Option<BTreeMap<String, String>>,
    /// Extra annotations for the pod.
    pub annotations: Option<BTreeMap<String, String>>,
}

/// `Quantity` decodes from text and whole numbers, but not from `0.5`.
fn resources<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ResourceRequirements>, D::Error> {
    let mut resources = Value::deserialize(deserializer)?;
    let groups = resources.as_object_mut().into_iter().flat_map(|it| it.values_mut());
    let quantities = groups.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut());
    quantities.filter(|it| it.is_f64()).for_each(|quantity| *quantity = quantity.to_string().into());
    serde_json::from_value(resources).map_err(serde::de::Error::custom)
}

fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// An optional text field's value. Clients written in Go send `""` for a field that is unset.
pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

impl ConfigurationSpec {
    /// The Provider in use, if any.
    pub fn provider(&self) -> Option<ObjectName> {
        if self.inline_credentials == Some(true) {
            return None;
        }
        let reference = self.provider_ref.as_ref();
        let namespace = reference.and_then(|reference| given(&reference.namespace));
        let name = reference.map(|reference| reference.name.as_str()).filter(|name| !name.is_empty());
        Some(ObjectName::new(namespace.unwrap_or("default"), name.unwrap_or("default")))
    }

    /// The names of the Configurations that this one comes after.
    pub fn dependencies(&self) -> BTreeSet<&str> {
        let wired = self.variables_from.iter().flatten().filter_map(|it| it.output_ref.as_ref());
        let named = self.depends_on.iter().flatten().map(|it| it.name.as_str());
        named.chain(wired.map(|it| it.name.as_str())).collect()
    }

    pub fn retains_connection_secret(&self) -> bool {
        self.write_connection_secret_to_ref.as_ref().is_some_and(|it| it.retain == Some(true))
    }

    pub fn connection_secret(&self) -> Option<ObjectName> {
        let reference = self.write_connection_secret_to_ref.as_ref().filter(|it| !it.name.is_empty())?;
        Some(ObjectName::new(given(&reference.namespace).unwrap_or("default"), &reference.name))
    }
}

impl Configuration {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    /// Whether the `reconcile` annotation was last written by `kubectl tf`.
    pub fn is_requested_by_the_plugin(&self) -> bool {
        self.managed_fields().iter().any(|it| it.manager.as_deref() == Some(names::PLUGIN))
    }

    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.status.as_ref()?.conditions.iter().find(|it| it.type_ == type_)
    }

    /// `Ready`, if it describes the current generation.
    pub fn readiness(&self) -> Option<&Condition> {
        self.condition("Ready").filter(|it| it.observed_generation == self.metadata.generation)
    }

    /// The reason of [`Self::readiness`].
    pub fn reason(&self) -> Option<Reason> {
        serde_json::from_value(self.readiness()?.reason.as_str().into()).ok()
    }

    pub fn runs(&self) -> &[RunStatus] {
        self.status.as_ref().map_or(&[], |status| &status.runs)
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|finalizer| finalizer == names::FINALIZER)
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn is_forced(&self) -> bool {
        self.is_deleted() && self.spec.force_delete == Some(true)
    }

    /// The annotation exists because KubeVela drops spec fields that it does not know. Any value
    /// but `false` protects, so that a misspelt one errs on the safe side.
    pub fn is_protected(&self) -> bool {
        self.spec.deletion_protection == Some(true)
            || self.annotation(names::DELETION_PROTECTION).is_some_and(|it| !it.eq_ignore_ascii_case("false"))
    }
}
