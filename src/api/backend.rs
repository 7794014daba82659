//! The fields that say where a Configuration's state is stored.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::json::{Json, free_form};
use super::wiring::LocalReference;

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
    /// If true, the module's own `backend` block is used. If false, it is overridden. A new Configuration whose module
    /// has such a block runs only once this is set, or another backend is named.
    pub from_module: Option<bool>,
    /// What the module's own block leaves open. It needs `fromModule`.
    pub config: Option<BackendConfig>,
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

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendConfig {
    /// Settings by name, as with `-backend-config`. They win over those of `secretRef`.
    #[serde(default)]
    #[schemars(schema_with = "free_form")]
    pub values: Option<BTreeMap<String, Json>>,
    /// Each key of this Secret becomes a setting of the same name.
    pub secret_ref: Option<LocalReference>,
}
