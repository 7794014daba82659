//! The `Provider` resource.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::core::{Selector, SelectorExt};
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::configuration::non_empty;
use super::names::ObjectName;

/// A cloud, and where the credentials for it are.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "terraform.core.oam.dev",
    version = "v1beta1",
    kind = "Provider",
    doc = "Credentials and a default region that Configurations can use.",
    namespaced,
    status = "ProviderStatus",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "State", "type": "string", "jsonPath": ".status.state", "priority": 1}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ProviderSpec {
    /// The cloud, which decides how the credentials become environment variables: `alibaba`,
    /// `aws`, `azure`, `baidu`, `ec`, `gcp`, `huawei`, `tencent`, `ucloud` or `vsphere`. With
    /// `custom`, each key becomes a variable of the same name.
    pub provider: String,
    /// The region for Configurations that name none. An edit does not move those already applied.
    pub region: Option<String>,
    /// Where the credentials come from.
    pub credentials: ProviderCredentials,
    /// The ServiceAccount that runs use, for workload identity. It must exist where their Jobs run.
    pub service_account_name: Option<String>,
    /// For `azure`: the subscription, unless the credentials name one.
    #[serde(rename = "subscriptionID", skip_serializing_if = "Option::is_none")]
    pub subscription_id: Option<String>,
    /// Only Configurations in namespaces with these labels may use it; `{}` selects all. In one of the chart's
    /// `sharedProviderNamespaces`, that is all that they need. Otherwise their authors need the verb `use`.
    pub allowed_namespaces: Option<LabelSelector>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderCredentials {
    /// `Secret` reads `secretRef`. `None` and `InjectedIdentity` pass no credentials.
    /// `Environment` and `Filesystem` are not supported.
    pub source: CredentialsSource,
    /// A Secret key that holds the credentials as a YAML mapping.
    pub secret_ref: Option<SecretKeyReference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum CredentialsSource {
    None,
    Secret,
    InjectedIdentity,
    Environment,
    Filesystem,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SecretKeyReference {
    /// The Secret's name.
    pub name: String,
    /// The Secret's namespace. Unset means the Provider's own.
    pub namespace: Option<String>,
    /// The key within the Secret.
    pub key: String,
}

/// Whether the credentials can be read. No cloud is asked.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The condition `Ready`, and `Reconciling` while the Secret or its key has yet to appear.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// `ready` or `ProviderNotReady`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// What is wrong, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Provider {
    /// Whether a namespace with these labels may use the Provider, or what is wrong with the selector.
    pub fn allows(&self, labels: &BTreeMap<String, String>) -> Result<bool, String> {
        let selector = Selector::try_from(self.spec.allowed_namespaces.clone().unwrap_or_default());
        Ok(selector
            .map_err(|error| format!("spec.allowedNamespaces is not a valid selector: {error}"))?
            .matches(labels))
    }

    /// The Secret that holds the credentials, if they come from one.
    pub fn secret(&self) -> Option<ObjectName> {
        let credentials = &self.spec.credentials;
        if credentials.source != CredentialsSource::Secret {
            return None;
        }
        let reference = credentials.secret_ref.as_ref()?;
        let own = self.namespace().unwrap_or_default();
        Some(ObjectName::new(non_empty(&reference.namespace).unwrap_or(&own), &reference.name))
    }
}
