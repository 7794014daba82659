//! Finding Configurations that share one state, which kubevela/terraform-controller did not prevent.

use std::collections::{BTreeSet, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, ResourceExt};

use super::finder::Finder;
use crate::api::Configuration;
use crate::api::names::{FINALIZER, ObjectName};
use crate::model::state::Location;
use crate::store::meta::Meta;
use crate::store::{Result, objects};

type Entries = HashMap<String, (ObjectName, Option<Location>)>;

/// The state location of each Configuration that is not yet adopted, by UID. Listing all Configurations is
/// slow, so the list is made once, and again only for a Configuration that is newer than the list.
#[derive(Default)]
pub struct UpstreamIndex(tokio::sync::Mutex<Entries>);

impl UpstreamIndex {
    /// The other Configurations whose state was at `location` when the index was built.
    /// `ledgers` is the namespace of the ledgers.
    pub async fn others_at(
        &self,
        finder: &Finder<'_>,
        ledgers: &str,
        configuration: &ObjectMeta,
        location: &Location,
    ) -> Result<BTreeSet<ObjectName>> {
        let mut entries = self.0.lock().await;
        if !entries.contains_key(configuration.uid.as_deref().unwrap_or_default()) {
            *entries = list_state_locations(finder, ledgers).await?;
        }
        let own = ObjectName::of(configuration);
        let others =
            entries.values().filter(|(name, place)| *name != own && place.as_ref() == Some(location));
        Ok(others.map(|(name, _)| name.clone()).collect())
    }
}

async fn list_state_locations(finder: &Finder<'_>, ledgers: &str) -> Result<Entries> {
    let api = Api::<Meta<Configuration>>::all(finder.client.clone());
    let all = objects::list(&api, ListParams::default()).await?;
    let managed = all
        .into_iter()
        .filter(|configuration| configuration.finalizers().iter().any(|finalizer| finalizer == FINALIZER));
    let entry = async |configuration: Meta<Configuration>| {
        let name = ObjectName::of(&configuration.metadata);
        let mut location = None;
        if objects::get::<Secret>(finder.client, &name.ledger(ledgers)).await?.is_none() {
            let mut prefixes = finder.prefixes(&configuration.metadata).await?.into_iter();
            location = prefixes.find_map(|(_, rendered)| rendered).and_then(|rendered| rendered.location());
        }
        Ok((configuration.uid().unwrap_or_default(), (name, location)))
    };
    stream::iter(managed).map(entry).buffer_unordered(8).try_collect().await
}
