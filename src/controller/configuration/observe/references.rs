//! The Provider, Secrets, ConfigMaps and Flux source that a spec refers to.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Provider, ResourceKind, non_empty};
use crate::controller::configuration::observed::follower::Follower;
use crate::controller::configuration::observed::provider::ProviderView;
use crate::controller::configuration::observed::{FluxView, References};
use crate::model::data::{Data, DataKind, Files, MAX_ENTRIES, data_of};
use crate::model::spec::files;
use crate::model::spec::validation::MAX_INPUTS;
use crate::store::{Result, flux, objects};

impl Observer<'_> {
    pub(super) async fn references(
        &self,
        spec: &ConfigurationSpec,
        follower: Option<&Follower>,
    ) -> Result<References> {
        let (provider, files, secrets, config_maps, dependencies, flux) = tokio::try_join!(
            self.provider(
                spec.provider(),
                spec.provider_ref.as_ref().and_then(|reference| non_empty(&reference.namespace))
            ),
            self.files(spec),
            self.sources(spec, DataKind::Secret),
            self.sources(spec, DataKind::ConfigMap),
            self.dependencies(spec, follower),
            self.flux(spec),
        )?;
        Ok(References {
            provider,
            files,
            flux,
            has_too_much_input: secrets.is_none() || config_maps.is_none() || dependencies.is_none(),
            secrets: secrets.unwrap_or_default(),
            config_maps: config_maps.unwrap_or_default(),
            dependencies: dependencies.unwrap_or_default(),
        })
    }

    /// `written` is the namespace as written in the spec.
    pub(super) async fn provider(
        &self,
        name: Option<ObjectName>,
        written: Option<&str>,
    ) -> Result<Option<ProviderView>> {
        let Some(name) = name else { return Ok(None) };
        let read = async |name| {
            self.reads.read(ResourceKind::Provider, name, objects::get::<Provider>(self.client, name)).await
        };
        let local = self.name.beside(&name.name);
        let has_namesake = written.is_none() && local != name && read(&local).await?.is_some();
        let provider = read(&name).await?;
        let namesake = has_namesake.then_some(local);
        let mut view =
            ProviderView { name, provider, namesake, secret: None, namespace_labels: BTreeMap::new() };
        if view.provider.as_ref().is_some_and(|provider| provider.spec.allowed_namespaces.is_some()) {
            let namespace = self.namespace(&self.name.namespace).await?;
            view.namespace_labels =
                namespace.and_then(|namespace| namespace.metadata.labels).unwrap_or_default();
        }
        if let Some(secret) = view.provider.as_ref().and_then(Provider::secret)
            && view.why_withheld(&self.name.namespace, self.settings).is_none()
        {
            view.secret = self.secret(&secret).await?;
        }
        Ok(Some(view))
    }

    async fn flux(&self, spec: &ConfigurationSpec) -> Result<FluxView> {
        let reference = spec.source.as_ref().and_then(|source| source.flux_ref.as_ref());
        let reference = match reference {
            Some(reference) if !self.settings.flux_hosts.is_empty() => reference,
            _ => return Ok(FluxView::Off),
        };
        let name = self.name.beside(&reference.name);
        let source = self
            .reads
            .read(reference.kind.into(), &name, flux::get(self.client, reference.kind, &name))
            .await?;
        Ok(source.map_or(FluxView::Missing, |source| {
            flux::artifact(&source).map_or(FluxView::NoArtifact, FluxView::Found)
        }))
    }

    async fn files(&self, spec: &ConfigurationSpec) -> Result<Result<Files, String>> {
        let mut all = Files::new();
        for (reference, name) in files::references(spec, &self.name.namespace) {
            match reference.files(&name, self.data(reference.kind, &name).await?) {
                Ok(files) => all.extend(files),
                Err(why) => return Ok(Err(why)),
            }
        }
        Ok(Ok(all))
    }

    /// `None` if the Secrets or ConfigMaps hold too much data.
    async fn sources(
        &self,
        spec: &ConfigurationSpec,
        kind: DataKind,
    ) -> Result<Option<BTreeMap<String, Data>>> {
        let mut found = BTreeMap::new();
        for name in if kind == DataKind::Secret { spec.input_secrets() } else { spec.input_config_maps() } {
            found.extend(self.data(kind, &self.name.beside(&name)).await?.map(|data| (name, data)));
            let entries = || found.values().flat_map(Data::iter);
            let size: usize = entries().map(|(key, value)| key.len() + value.len()).sum();
            if size > MAX_INPUTS || entries().count() > MAX_ENTRIES {
                return Ok(None);
            }
        }
        Ok(Some(found))
    }

    async fn data(&self, kind: DataKind, name: &ObjectName) -> Result<Option<Data>> {
        if kind == DataKind::Secret {
            return Ok(self.secret(name).await?.as_ref().map(data_of));
        }
        let get = objects::get::<ConfigMap>(self.client, name);
        Ok(self.reads.read(ResourceKind::ConfigMap, name, get).await?.map(|found| {
            let text = found.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            text.chain(found.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
        }))
    }
}
