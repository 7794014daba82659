//! The Provider, Secrets and ConfigMaps that a spec refers to.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::ConfigMap;

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Provider, VariablesSource};
use crate::controller::configuration::observed::provider::ProviderView;
use crate::controller::runtime::subject;
use crate::model::data::{Data, MAX_ENTRIES, data_of};
use crate::model::inputs::Files;
use crate::model::spec::files::{self, Kind};
use crate::model::spec::validation::MAX_INPUTS;
use crate::store::{Result, objects};

impl Observer<'_> {
    pub(super) async fn provider(&self, name: Option<ObjectName>) -> Result<Option<ProviderView>> {
        let Some(name) = name else { return Ok(None) };
        let get = objects::get::<Provider>(self.client, &name);
        let provider = self.interest.read(subject::Kind::Provider, &name, get).await?;
        let mut view = ProviderView { name, provider, secret: None, namespace_labels: BTreeMap::new() };
        if view.provider.as_ref().is_some_and(|it| it.spec.allowed_namespaces.is_some()) {
            let namespace = self.namespace(&self.name.namespace).await?;
            view.namespace_labels = namespace.and_then(|it| it.metadata.labels).unwrap_or_default();
        }
        if let Some(secret) = view.provider.as_ref().and_then(Provider::secret)
            && view.why_withheld(&self.name.namespace, self.settings).is_none()
        {
            view.secret = self.secret(&secret).await?;
        }
        Ok(Some(view))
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
