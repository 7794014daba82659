//! The Provider, Secrets and ConfigMaps that a spec refers to.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Provider, VariablesSource, given};
use crate::controller::configuration::observed::Offer;
use crate::controller::runtime::subject;
use crate::model::data::{Data, MAX_ENTRIES, data_of};
use crate::model::inputs::Files;
use crate::model::spec::credentials;
use crate::model::spec::files::{self, Kind};
use crate::model::spec::validation::MAX_INPUTS;
use crate::store::{Result, objects};

impl Observer<'_> {
    /// Also returns whether the Provider is withheld from this namespace.
    pub(super) async fn provider(
        &self,
        name: Option<ObjectName>,
    ) -> Result<(Option<Result<Offer, String>>, bool)> {
        let Some(name) = name else { return Ok((None, false)) };
        let get = objects::get::<Provider>(self.client, &name);
        let Some(provider) = self.interest.read(subject::Kind::Provider, &name, get).await? else {
            return Ok((Some(Err(format!("Provider {name} does not exist"))), false));
        };
        if let Some(why) = self.why_withheld(&name, &provider).await? {
            return Ok((Some(Err(format!("Provider {name} is not offered to this namespace: {why}"))), true));
        }
        let secret = match provider.secret() {
            Some(secret) => self.secret(&secret).await?,
            None => None,
        };
        let offer = credentials::resolve(&provider, secret.as_ref())
            .map(|access| Offer { access, region: provider.spec.region.unwrap_or_default() });
        Ok((Some(offer.map_err(|why| format!("Provider {name} is not ready: {why}"))), false))
    }

    async fn why_withheld(&self, name: &ObjectName, provider: &Provider) -> Result<Option<&str>> {
        let (own, settings) = (&self.name.namespace, self.settings);
        if provider.spec.allowed_namespaces.is_some() {
            let labels = self.namespace(own).await?.and_then(|it| it.metadata.labels).unwrap_or_default();
            if provider.allows(&labels) == Ok(false) {
                return Ok(Some("its spec.allowedNamespaces does not match the namespace's labels"));
            }
        }
        // Its author's right to the ServiceAccount was checked where its own namespace's Jobs run.
        let is_checked = settings.job_namespace(own) == settings.job_namespace(&name.namespace)
            || settings.shared_provider_namespaces.contains(&name.namespace);
        let why = "it names a ServiceAccount, which only a Provider in a shared namespace can do for others";
        Ok((given(&provider.spec.service_account_name).is_some() && !is_checked).then_some(why))
    }

    pub(super) async fn files(&self, spec: &ConfigurationSpec) -> Result<Result<Files, String>> {
        let mut all = Files::new();
        for (reference, name) in files::references(spec, &self.name.namespace) {
            match reference.files(&name, self.data(reference.kind, &name).await?) {
                Ok(files) => all.extend(files),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(all))
    }

    /// `None` if they hold too much.
    pub(super) async fn sources(
        &self,
        spec: &ConfigurationSpec,
        kind: Kind,
    ) -> Result<Option<BTreeMap<String, Data>>> {
        let named = if kind == Kind::Secret { VariablesSource::secret } else { VariablesSource::config_map };
        let mut found = BTreeMap::new();
        for name in spec.variables_from.iter().flatten().filter_map(named).collect::<BTreeSet<_>>() {
            found.extend(self.data(kind, &self.name.beside(name)).await?.map(|data| (name.to_owned(), data)));
            let entries = || found.values().flat_map(Data::iter);
            let size: usize = entries().map(|(key, value)| key.len() + value.len()).sum();
            if size > MAX_INPUTS || entries().count() > MAX_ENTRIES {
                return Ok(None);
            }
        }
        Ok(Some(found))
    }

    async fn data(&self, kind: Kind, name: &ObjectName) -> Result<Option<Data>> {
        if kind == Kind::Secret {
            return Ok(self.secret(name).await?.as_ref().map(data_of));
        }
        let get = objects::get::<ConfigMap>(self.client, name);
        Ok(self.interest.read(subject::Kind::ConfigMap, name, get).await?.map(|found| {
            let text = found.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            text.chain(found.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
        }))
    }
}
