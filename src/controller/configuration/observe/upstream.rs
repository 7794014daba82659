//! The objects and the state location that kubevela/terraform-controller has left for a Configuration.

use super::Observer;
use crate::api::names::ObjectName;
use crate::api::{Configuration, non_empty};
use crate::model::ledger::Ledger;
use crate::model::state::Location;
use crate::store::Result;
use crate::upstream::{Finder, Leftovers};

impl Observer<'_> {
    /// Also returns where the state is, for a Configuration that is not adopted yet.
    pub(super) async fn leftovers(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<(Option<Leftovers>, Option<Location>)> {
        let finder = Finder {
            client: self.client,
            central: non_empty(&self.settings.controller_namespace),
            backend_namespace: self.settings.backend_namespace(),
        };
        let unadopted = match (
            ledger.map(|ledger| &ledger.upstream),
            configuration.filter(|configuration| configuration.has_finalizer()),
        ) {
            (Some(Some(names)), _) => {
                return Ok((Some(finder.leftovers(names.prefixes.clone()).await?), None));
            }
            (None, Some(configuration)) => configuration,
            _ => return Ok((None, None)),
        };
        let Some((mut leftovers, places)) = finder.discover(unadopted).await? else {
            return Ok((None, None));
        };
        for location in places {
            if self.secret(&location.piece(0)).await?.is_some() {
                let ledgers = &self.settings.own_namespace;
                for other in self
                    .leader
                    .upstream_index
                    .others_at(&finder, ledgers, &unadopted.metadata, &location)
                    .await?
                {
                    leftovers.rivals.extend(self.is_unadopted(&other).await?.then_some(other));
                }
                return Ok((Some(leftovers), Some(location)));
            }
        }
        Ok((Some(leftovers), None))
    }

    async fn is_unadopted(&self, name: &ObjectName) -> Result<bool> {
        let is_managed =
            self.configuration(name).await?.is_some_and(|configuration| configuration.has_finalizer());
        Ok(is_managed && self.secret(&name.ledger(&self.settings.own_namespace)).await?.is_none())
    }
}
