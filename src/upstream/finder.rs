//! Finding what kubevela/terraform-controller created for a Configuration, and where it stored the state.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret, ServiceAccount};
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, ResourceExt};

use super::leftovers::Leftovers;
use super::names;
use super::objects::{Rendered, UpstreamJob, UpstreamPod};
use crate::api::names::ObjectName;
use crate::api::{ADOPTED, Configuration, ConfigurationStatus};
use crate::model::data::data_of;
use crate::model::ledger::{UpstreamNames, UpstreamServiceAccount};
use crate::model::spec::placement::{self, Wanted};
use crate::model::state::Location;
use crate::store::meta::Meta;
use crate::store::{Result, objects};

pub struct Finder<'a> {
    pub client: &'a Client,
    /// The namespace that all Jobs run in, if there is one.
    pub central: Option<&'a str>,
    pub backend_namespace: &'a str,
}

impl Finder<'_> {
    /// For a Configuration with a finalizer and no ledger. Also returns where its state may be.
    pub async fn discover(
        &self,
        configuration: &Configuration,
    ) -> Result<Option<(Leftovers, Vec<Location>)>> {
        let mut found = self.prefixes(&configuration.metadata).await?;
        found.sort_by_key(|(_, rendered)| rendered.is_none());
        let (prefixes, rendered): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let rendered: Vec<_> = rendered.into_iter().flatten().collect();
        let mut leftovers = self.leftovers(prefixes).await?;
        let is_upstream_status =
            |status: &ConfigurationStatus| status.apply.is_some() && status.conditions.is_empty();
        // This controller overwrites the upstream status; then only the condition shows the object's origin.
        let has_upstream_status = configuration.status.as_ref().is_some_and(is_upstream_status)
            || configuration.condition(ADOPTED).is_some();
        if rendered.is_empty() && leftovers.jobs.is_empty() && !has_upstream_status {
            return Ok(None);
        }
        leftovers.module = rendered.first().cloned();
        if let Some(prefix) = leftovers.names.prefixes.first() {
            let secret = objects::get::<Secret>(self.client, &names::variables(prefix)).await?;
            leftovers.variables =
                secret.and_then(|secret| Some((data_of(&secret), secret.creation_timestamp()?.0)));
        }

        Ok(Some((leftovers, self.places(configuration, &rendered))))
    }

    /// The Jobs of kubevela/terraform-controller take no lock, and a rollback may have started new ones.
    /// So the Jobs are always read.
    pub async fn leftovers(&self, prefixes: Vec<ObjectName>) -> Result<Leftovers> {
        let mut jobs = Vec::new();
        let mut pods = Vec::new();
        let mut account = None;
        for name in prefixes.iter().flat_map(|prefix| [names::apply_job(prefix), names::destroy_job(prefix)])
        {
            // A longer name is not a valid label value, so no such Job can exist.
            if name.name.len() <= 63 {
                jobs.extend(
                    objects::get::<Job>(self.client, &name).await?.as_ref().and_then(UpstreamJob::of),
                );
                let job_pods = ListParams::default().labels(&format!("job-name={}", name.name));
                let listed = objects::api::<Pod>(self.client, &name.namespace).list(&job_pods).await?;
                pods.extend(listed.iter().filter_map(UpstreamPod::of));
            }
        }
        if let Some(name) = prefixes.first().map(|prefix| prefix.beside(names::ACCOUNT)) {
            account = objects::get::<ServiceAccount>(self.client, &name).await?.map(|found| {
                UpstreamServiceAccount {
                    name,
                    is_annotated: found
                        .annotations()
                        .keys()
                        .any(|key| !key.starts_with("kubectl.kubernetes.io/")),
                }
            });
        }
        let names = UpstreamNames { prefixes, account };
        Ok(Leftovers { names, jobs, pods, module: None, variables: None, rivals: Vec::new() })
    }

    /// Where the upstream controller may have run Jobs, the likeliest place first, each with its ConfigMap.
    pub async fn prefixes(&self, configuration: &ObjectMeta) -> Result<Vec<(ObjectName, Option<Rendered>)>> {
        let uid = configuration.uid.as_deref().unwrap_or_default();
        let central = self.central.map(|namespace| ObjectName::new(namespace, uid));
        let mut found = Vec::new();
        for prefix in central.into_iter().chain([ObjectName::of(configuration)]) {
            let config_map = objects::get::<ConfigMap>(self.client, &names::config_map(&prefix)).await?;
            found.push((prefix, config_map.as_ref().and_then(Rendered::of)));
        }
        // The upstream controller may have run in a different namespace from this controller.
        if found.iter().all(|(_, rendered)| rendered.is_none()) {
            let named = ListParams::default().fields(&format!("metadata.name=tf-{uid}"));
            if let [only] = &Api::<ConfigMap>::all(self.client.clone()).list(&named).await?.items[..] {
                found.push((ObjectName::new(only.namespace().unwrap_or_default(), uid), Rendered::of(only)));
            }
        }
        Ok(found)
    }

    /// Where the upstream controller may have left a state, the likeliest place first.
    fn places(&self, configuration: &Configuration, rendered: &[Rendered]) -> Vec<Location> {
        let owner = &ObjectName::of(&configuration.metadata);
        let mut places: Vec<_> = rendered.iter().filter_map(Rendered::location).collect();
        let is_external = rendered.first().is_some_and(|module| module.location().is_none());
        let wanted = placement::wanted(owner, &configuration.spec, self.backend_namespace)
            .ok()
            .and_then(Wanted::secret);
        if let Some((location, request)) = wanted
            && !is_external
        {
            let namespace = places.first().unwrap_or(&location).namespace.clone();
            let by_name = request.suffix.unwrap_or_else(|| owner.name.clone());
            let suffixes = configuration.metadata.uid.clone().into_iter().chain([by_name]);
            places.push(location);
            places.extend(suffixes.map(|suffix| Location { namespace: namespace.clone(), suffix }));
        }
        if is_external {
            places.clear();
        }
        places
    }
}

/// A pod of kubevela/terraform-controller itself in `namespace`. That controller may take no lease, so only
/// the absence of its pods shows that it has stopped acting.
pub async fn running_controller(client: &Client, namespace: &str) -> Result<Option<String>> {
    let theirs =
        ListParams::default().labels(names::PODS).fields("status.phase!=Failed,status.phase!=Succeeded");
    let pods = objects::api::<Meta<Pod>>(client, namespace).list(&theirs).await?;
    Ok(pods.items.first().map(ResourceExt::name_any))
}
