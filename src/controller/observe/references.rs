//! The Provider, Secrets and ConfigMaps that a spec refers to.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSpec, Provider, VariablesSource};
use crate::controller::credentials;
use crate::controller::files::{self, Kind};
use crate::controller::interests::Subject;
use crate::controller::observed::{Data, Offer};
use crate::storage::inputs::Files;
use crate::storage::{Result, objects};

impl Observer<'_> {
    pub(super) async fn provider(&self, name: Option<ObjectName>) -> Result<Option<Result<Offer, String>>> {
        let Some(name) = name else { return Ok(None) };
        self.interest.watch(Subject::Provider(name.clone()));
        let Some(provider) = objects::get::<Provider>(self.client, &name).await? else {
            return Ok(Some(Err(format!("Provider {name} does not exist"))));
        };
        let secret = match provider.secret() {
            Some(secret) => self.secret(&secret).await?,
            None => None,
        };
        let offer = credentials::resolve(&provider, secret.as_ref())
            .map(|access| Offer { access, region: provider.spec.region.unwrap_or_default() });
        Ok(Some(offer.map_err(|why| format!("Provider {name} is not ready: {why}"))))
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

    pub(super) async fn sources(
        &self,
        spec: &ConfigurationSpec,
        kind: Kind,
    ) -> Result<BTreeMap<String, Data>> {
        let named = if kind == Kind::Secret { VariablesSource::secret } else { VariablesSource::config_map };
        let mut found = BTreeMap::new();
        for name in spec.variables_from.iter().flatten().filter_map(named).collect::<BTreeSet<_>>() {
            found.extend(self.data(kind, &self.name.beside(name)).await?.map(|data| (name.to_owned(), data)));
        }
        Ok(found)
    }

    async fn data(&self, kind: Kind, name: &ObjectName) -> Result<Option<Data>> {
        if kind == Kind::Secret {
            return Ok(self.secret(name).await?.as_ref().map(data_of));
        }
        self.interest.watch(Subject::ConfigMap(name.clone()));
        Ok(objects::get::<ConfigMap>(self.client, name).await?.map(|found| {
            let text = found.data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            text.chain(found.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0))).collect()
        }))
    }
}

pub(super) fn data_of(secret: &Secret) -> Data {
    secret.data.iter().flatten().map(|(key, value)| (key.clone(), value.0.clone())).collect()
}
