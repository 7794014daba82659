//! What kubevela/terraform-controller has made for a Configuration, and where it put the state.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, ResourceExt};

use super::Observer;
use crate::api::names::{FINALIZER, ObjectName};
use crate::api::{Configuration, given};
use crate::predecessor::{Finder, Legacy};
use crate::storage::ledger::Ledger;
use crate::storage::meta::Meta;
use crate::storage::state::Location;
use crate::storage::{Result, objects};

/// Where the predecessor keeps the state of each Configuration that is not adopted yet, by UID.
/// It is taken once for all that exist by then.
#[derive(Default)]
pub struct Census(tokio::sync::Mutex<HashMap<String, (ObjectName, Option<Location>)>>);

impl Observer<'_> {
    /// Also returns where the state is, for a Configuration that is not adopted yet.
    pub(super) async fn past(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<(Option<Legacy>, Option<Location>)> {
        let held = match (ledger.map(|it| &it.predecessor), configuration.filter(|it| it.has_finalizer())) {
            (Some(Some(known)), _) => {
                return Ok((Some(self.finder().legacy(known.stems.clone()).await?), None));
            }
            (None, Some(held)) => held,
            _ => return Ok((None, None)),
        };
        let Some((mut legacy, places)) = self.finder().discover(held).await? else { return Ok((None, None)) };
        for location in places {
            if self.secret(&location.piece(0)).await?.is_some() {
                legacy.rivals = self.rivals(held, &location).await?;
                return Ok((Some(legacy), Some(location)));
            }
        }
        Ok((Some(legacy), None))
    }

    fn finder(&self) -> Finder<'_> {
        let Self { client, settings, .. } = *self;
        Finder {
            client,
            central: given(&settings.controller_namespace),
            backend_namespace: settings.backend_namespace(),
        }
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
            let is_there = self.configuration(&name).await?.is_some_and(|it| it.has_finalizer());
            if is_there && self.secret(&name.ledger(&self.settings.home)).await?.is_none() {
                rivals.push(name);
            }
        }
        Ok(rivals)
    }

    async fn take_census(&self) -> Result<HashMap<String, (ObjectName, Option<Location>)>> {
        let all = objects::list(&Api::<Meta<Configuration>>::all(self.client.clone()), ListParams::default())
            .await?;
        let held = all.into_iter().filter(|it| it.finalizers().iter().any(|it| it == FINALIZER));
        stream::iter(held).map(|it| self.count_in(it.metadata)).buffer_unordered(8).try_collect().await
    }

    async fn count_in(&self, configuration: ObjectMeta) -> Result<(String, (ObjectName, Option<Location>))> {
        let (name, mut location) = (ObjectName::of(&configuration), None);
        if objects::get::<Secret>(self.client, &name.ledger(&self.settings.home)).await?.is_none() {
            let mut stems = self.finder().stems(&configuration).await?.into_iter();
            location = stems.find_map(|(_, rendered)| rendered).and_then(|it| it.location());
        }
        Ok((configuration.uid.unwrap_or_default(), (name, location)))
    }
}
