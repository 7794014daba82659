//! What is known of the Provider that a Configuration uses.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;

use crate::api::names::ObjectName;
use crate::api::{Provider, non_empty};
use crate::controller::settings::Settings;

#[derive(Clone, Debug)]
pub struct ProviderView {
    pub name: ObjectName,
    pub provider: Option<Provider>,
    /// The Provider of the same name in the Configuration's namespace, if the reference names no namespace.
    pub namesake: Option<ObjectName>,
    /// The Secret with the Provider's credentials. Not read if the Provider is withheld.
    pub secret: Option<Secret>,
    /// The labels of the Configuration's namespace, if the Provider selects by labels.
    pub namespace_labels: BTreeMap<String, String>,
}

impl ProviderView {
    /// Why the Configurations of `namespace` may not use the Provider. `None` if allowed, or if there is no
    /// Provider.
    pub fn why_withheld(&self, namespace: &str, settings: &Settings) -> Option<&'static str> {
        let provider = self.provider.as_ref()?;
        if provider.spec.allowed_namespaces.is_some() && provider.allows(&self.namespace_labels) == Ok(false)
        {
            return Some("its spec.allowedNamespaces does not match the namespace's labels");
        }
        // Admission has checked the Provider author's right to the ServiceAccount only in the namespace where
        // the Jobs of the Provider's own namespace run.
        let is_checked = settings.job_namespace(namespace) == settings.job_namespace(&self.name.namespace)
            || settings.shared_provider_namespaces.contains(&self.name.namespace);
        (non_empty(&provider.spec.service_account_name).is_some() && !is_checked).then_some(
            "it names a ServiceAccount, which only a Provider in a shared namespace can do for others",
        )
    }
}
