//! The state, its lock, and the data that is used instead when the state cannot be read.

use k8s_openapi::api::core::v1::{Node, Secret};
use kube::Api;
use kube::api::ListParams;

use super::Observer;
use crate::api::names::{LINEAGE_LABEL, ObjectName};
use crate::api::{Configuration, ResourceKind};
use crate::controller::configuration::observed::StateView;
use crate::controller::configuration::observed::placement::Placement;
use crate::controller::kernel::watch::key::{ObjectKey, ObjectVersion};
use crate::model::ledger::Ledger;
use crate::model::module::outputs::Outputs;
use crate::model::run::record::KeptOutputs;
use crate::model::spec::placement::Place;
use crate::model::state::Location;
use crate::model::state::claim::{Claim, Sample};
use crate::model::state::lock::Lock;
use crate::store::document::Document;
use crate::store::{Result, objects, state};

impl Observer<'_> {
    /// The state's current location and its destination. `inherited` is where kubevela/terraform-controller left
    /// the state. `has_grown` means that the run has requested more pieces.
    pub(super) async fn states(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
        inherited: Option<Location>,
        has_grown: bool,
    ) -> Result<(Option<StateView>, Option<StateView>)> {
        let placement = Placement { owner: self.name, configuration, ledger, settings: self.settings };
        let Some(place) = placement.current(inherited) else { return Ok((None, None)) };
        let current = self.state(place, has_grown).await?;
        let is_deleted = current.stored.as_ref().is_some_and(|stored| stored.is_deleted());
        let destination = match placement.fallback() {
            Some(fallback)
                if is_deleted || self.namespace_is_deleted(&current.location.namespace).await? =>
            {
                Some(fallback)
            }
            _ => placement.destination(),
        };
        let Some(place) = destination else { return Ok((Some(current), None)) };
        Ok((Some(current), Some(self.state(place, false).await?)))
    }

    async fn state(&self, (location, request): Place, has_grown: bool) -> Result<StateView> {
        let name = location.lease();
        let lease = self.reads.read(ResourceKind::Lease, &name, objects::get(self.client, &name)).await?;
        let lock = lease.as_ref().and_then(Lock::of);
        let holder_is_unreachable = match lock.as_ref().and_then(|lock| lock.info.runner.as_ref()) {
            Some(runner) => self.is_unreachable(&runner.node).await?,
            None => false,
        };
        let base = ObjectKey::new(ResourceKind::Secret, &location.piece(0));
        self.reads.expect_version(base, None);
        let stored = if has_grown || self.leader.index.has_secret(&location.piece(1)) {
            state::read(self.client, &location).await?
        } else {
            state::read_content(self.client, &location).await?
        };
        // A change to any piece counts as a change to the first, whose version says nothing about the other pieces.
        let pieces = stored.as_ref().map_or(&[][..], |stored| &stored.pieces);
        self.reads.insert(
            base,
            (pieces.len() <= 1).then(|| ObjectVersion::of(ResourceKind::Secret, pieces.first())),
        );
        if stored.is_none() {
            self.wait_for_namespace(&location.namespace);
        }
        Ok(StateView { location, request, stored, has_lease: lease.is_some(), lock, holder_is_unreachable })
    }

    pub(super) async fn is_unreachable(&self, node: &str) -> Result<bool> {
        if !crate::api::names::is_dns_subdomain(node) {
            return Ok(false);
        }
        let Some(node) = Api::<Node>::all(self.client.clone()).get_opt(node).await? else { return Ok(false) };
        let mut conditions = node.status.into_iter().flat_map(|status| status.conditions).flatten();
        Ok(!conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"))
    }

    pub(super) async fn kept_outputs(
        &self,
        owner: &ObjectName,
        ledger: Option<&Ledger>,
    ) -> Result<Option<Outputs>> {
        if !ledger.is_some_and(|ledger| ledger.outputs.are_kept) {
            return Ok(None);
        }
        let secret = self.secret(&owner.outputs(&self.settings.own_namespace)).await?;
        Ok(secret.and_then(|secret| KeptOutputs::from_secret(&secret).ok()).map(|kept| kept.0))
    }

    pub(super) async fn last_good_outputs(&self, ledger: Option<&Ledger>) -> Result<Option<Outputs>> {
        let Some(number) = ledger.and_then(|ledger| ledger.outputs.last_good_copy()) else { return Ok(None) };
        let pieces =
            state::read_pieces(self.client, &self.name.snapshot(&self.settings.own_namespace, number))
                .await?;
        Ok(state::assemble(&pieces, false).await?.and_then(|content| content.summary.outputs))
    }

    pub(super) async fn claims(&self, ledger: Option<&Ledger>) -> Result<Vec<Claim>> {
        let state = ledger.map(|ledger| &ledger.state);
        let Some(lineage) = state.and_then(|state| state.external()?.lineage()) else {
            return Ok(Vec::new());
        };
        let first = ObjectName::claim(&self.settings.own_namespace, lineage);
        if let Some(name) = state.and_then(|state| state.claim.as_ref())
            && name.name.starts_with(&first.name)
            && let Some(own) = self.claim(name).await?.filter(|claim| claim.owner == *self.name)
        {
            return Ok(vec![own]);
        }
        let selector = ListParams::default().labels(&format!("{LINEAGE_LABEL}={}", first.name));
        let listed = objects::list(&objects::api::<Secret>(self.client, &first.namespace), selector).await?;
        let further =
            listed.iter().map(|secret| ObjectName::of(&secret.metadata)).filter(|name| *name != first);
        let mut claims = Vec::new();
        // Each claim is read by name, so that a change to the claim triggers a reconcile.
        for name in further.chain([first.clone()]).collect::<Vec<_>>() {
            claims.extend(self.claim(&name).await?);
        }
        Ok(claims)
    }

    async fn claim(&self, name: &ObjectName) -> Result<Option<Claim>> {
        Ok(self.secret(name).await?.and_then(|secret| {
            let sample = secret.data.as_ref().and_then(|data| data.get(Sample::KEY));
            Some(Claim {
                name: name.clone(),
                owner: ObjectName::owner_of(&secret.metadata)?,
                sample: sample.and_then(|json| serde_json::from_slice(&json.0).ok()).unwrap_or_default(),
            })
        }))
    }
}
