//! What kubevela/terraform-controller has made for a Configuration, and where it put the state.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, ServiceAccount};
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, ResourceExt};

use super::Observer;
use super::references::data_of;
use crate::api::names::{FINALIZER, ObjectName};
use crate::api::{Configuration, given, predecessor};
use crate::controller::decide::placement;
use crate::controller::interests::Subject;
use crate::controller::legacy::{Legacy, LegacyJob, LegacyPod, Rendered};
use crate::storage::ledger::{Account, Predecessor};
use crate::storage::state::Location;
use crate::storage::{Result, objects};

/// Where the predecessor keeps the state of each Configuration that is not adopted yet, by UID.
/// It is taken once for all that exist by then.
#[derive(Default)]
pub struct Census(tokio::sync::Mutex<HashMap<String, (ObjectName, Option<Location>)>>);

impl Observer<'_> {
    /// For a Configuration with a finalizer and no ledger. Also returns where its state is.
    pub(super) async fn discover(
        &self,
        configuration: &Configuration,
    ) -> Result<Option<(Legacy, Option<Location>)>> {
        let mut found = self.stems(&configuration.metadata).await?;
        found.sort_by_key(|(_, rendered)| rendered.is_none());
        let (stems, rendered): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let rendered: Vec<_> = rendered.into_iter().flatten().collect();
        let mut legacy = self.legacy(stems).await?;
        let has_its_status =
            configuration.status.as_ref().is_some_and(|it| it.apply.is_some() && it.conditions.is_empty());
        if rendered.is_empty() && legacy.jobs.is_empty() && !has_its_status {
            return Ok(None);
        }
        legacy.module = rendered.first().cloned();
        if let Some(stem) = legacy.names.stems.first() {
            let secret = objects::get::<Secret>(self.client, &predecessor::variables(stem)).await?;
            legacy.variables = secret.and_then(|it| Some((data_of(&it), it.creation_timestamp()?.0)));
        }

        let candidates = placement::inherited(self.name, configuration, &rendered, self.settings);
        for location in &candidates {
            if self.secret(&location.piece(0)).await?.is_some() {
                legacy.rivals = self.rivals(configuration, location).await?;
                return Ok(Some((legacy, Some(location.clone()))));
            }
        }
        Ok(Some((legacy, None)))
    }

    /// Its Jobs take no lock, and a rollback may have started new ones. So they are always looked at.
    pub(super) async fn legacy(&self, stems: Vec<ObjectName>) -> Result<Legacy> {
        let (mut jobs, mut pods, mut account) = (Vec::new(), Vec::new(), None);
        for name in
            stems.iter().flat_map(|stem| [predecessor::apply_job(stem), predecessor::destroy_job(stem)])
        {
            // A longer name is no label value, so no such Job can exist.
            if name.name.len() <= 63 {
                jobs.extend(objects::get::<Job>(self.client, &name).await?.as_ref().and_then(LegacyJob::of));
                let its = ListParams::default().labels(&format!("job-name={}", name.name));
                let listed = objects::api::<Pod>(self.client, &name.namespace).list(&its).await?;
                pods.extend(listed.iter().filter_map(LegacyPod::of));
            }
        }
        if let Some(name) = stems.first().map(|stem| stem.beside(predecessor::ACCOUNT)) {
            account = objects::get::<ServiceAccount>(self.client, &name).await?.map(|found| Account {
                name,
                is_annotated: found
                    .annotations()
                    .keys()
                    .any(|key| !key.starts_with("kubectl.kubernetes.io/")),
            });
        }
        let names = Predecessor { stems, account };
        Ok(Legacy { names, jobs, pods, module: None, variables: None, rivals: Vec::new() })
    }

    /// The places where it may have run Jobs, the likeliest first, each with its ConfigMap.
    async fn stems(&self, configuration: &ObjectMeta) -> Result<Vec<(ObjectName, Option<Rendered>)>> {
        let uid = configuration.uid.as_deref().unwrap_or_default();
        let central =
            given(&self.settings.controller_namespace).map(|namespace| ObjectName::new(namespace, uid));
        let mut found = Vec::new();
        for stem in central.into_iter().chain([ObjectName::of(configuration)]) {
            let config_map = objects::get::<ConfigMap>(self.client, &predecessor::config_map(&stem)).await?;
            found.push((stem, config_map.as_ref().and_then(Rendered::of)));
        }
        // It may have run in another namespace than we do.
        if found.iter().all(|(_, rendered)| rendered.is_none()) {
            let named = ListParams::default().fields(&format!("metadata.name=tf-{uid}"));
            if let [only] = &Api::<ConfigMap>::all(self.client.clone()).list(&named).await?.items[..] {
                found.push((ObjectName::new(only.namespace().unwrap_or_default(), uid), Rendered::of(only)));
            }
        }
        Ok(found)
    }

    async fn rivals(&self, configuration: &Configuration, location: &Location) -> Result<Vec<ObjectName>> {
        let mut census = self.census.0.lock().await;
        if !census.contains_key(&configuration.uid().unwrap_or_default()) {
            *census = self.take_census().await?;
        }
        let is_rival = |(name, place): &&(ObjectName, Option<Location>)| {
            name != self.name && place.as_ref() == Some(location)
        };
        let mut suspects: Vec<_> = census.values().filter(is_rival).map(|(name, _)| name.clone()).collect();
        drop(census);
        suspects.sort();
        let mut rivals = Vec::new();
        for name in suspects {
            self.interest.watch(Subject::Configuration(name.clone()));
            let is_there =
                objects::get::<Configuration>(self.client, &name).await?.is_some_and(|it| it.has_finalizer());
            if is_there && self.secret(&name.ledger(&self.settings.home)).await?.is_none() {
                rivals.push(name);
            }
        }
        Ok(rivals)
    }

    async fn take_census(&self) -> Result<HashMap<String, (ObjectName, Option<Location>)>> {
        let api = Api::<Configuration>::all(self.client.clone());
        let (mut params, mut census) = (ListParams::default().limit(200), HashMap::new());
        loop {
            let page = api.list_metadata(&params).await?;
            let held = page.items.into_iter().filter(|it| it.finalizers().iter().any(|it| it == FINALIZER));
            let entries = stream::iter(held).map(|it| self.count_in(it.metadata)).buffer_unordered(8);
            census.extend(entries.try_collect::<Vec<_>>().await?);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(census);
            }
        }
    }

    async fn count_in(&self, configuration: ObjectMeta) -> Result<(String, (ObjectName, Option<Location>))> {
        let (name, mut location) = (ObjectName::of(&configuration), None);
        if objects::get::<Secret>(self.client, &name.ledger(&self.settings.home)).await?.is_none() {
            let mut stems = self.stems(&configuration).await?.into_iter();
            location = stems.find_map(|(_, rendered)| rendered).and_then(|it| it.location());
        }
        Ok((configuration.uid.unwrap_or_default(), (name, location)))
    }
}
