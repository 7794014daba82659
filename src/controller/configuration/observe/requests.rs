//! The objects through which people control a Configuration: Approvals, Previews, and a move's successor.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use kube::{Api, ResourceExt};

use super::Observer;
use crate::api::names::{APPROVAL_POLICY, AUTHOR, IMPORT, MOVE_TO, RECONCILE};
use crate::api::{Approval, Configuration, Preview};
use crate::controller::configuration::observed::{self, ApprovalView, References, RequestsView, Successor};
use crate::model::ledger::{Ledger, Transfer};
use crate::model::run::review::{Identity, Review};
use crate::store::{Result, import, ledger, objects, previews};

/// The most objects of one kind that are read. The rest are read once some of these are deleted.
const MAX_READ: usize = 100;
/// How long the API server may take to begin enforcing a policy.
const POLICY_DELAY: Duration = Duration::from_secs(2);

impl Observer<'_> {
    pub(super) async fn requests(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<RequestsView> {
        let ((approvals, are_authors_proven), (previews, preview_references), import) = tokio::try_join!(
            self.approvals(configuration),
            self.previews(),
            self.import(configuration, ledger)
        )?;
        Ok(RequestsView { approvals, are_authors_proven, previews, preview_references, import })
    }
    /// The watch on Approvals queues this Configuration at every change, so the read need not be registered. Also
    /// returns whether the names in the Configuration's annotations are proven.
    async fn approvals(&self, configuration: Option<&Configuration>) -> Result<(Vec<ApprovalView>, bool)> {
        let mut found = Vec::new();
        for name in self.leader.index.approvals.names(self.name).into_iter().take(MAX_READ) {
            found.extend(objects::get::<Approval>(self.client, &self.name.beside(name)).await?);
        }
        found.retain(|approval| {
            approval.spec.configuration == self.name.name && approval.metadata.deletion_timestamp.is_none()
        });
        let names_someone = configuration.is_some_and(|configuration| {
            let handled =
                configuration.status.as_ref().and_then(|status| status.last_handled_reconcile.as_deref());
            let has_new_request =
                configuration.requester().is_some() && configuration.annotation(RECONCILE) != handled;
            has_new_request || configuration.annotation(AUTHOR).is_some()
        });
        let proven_since =
            if found.is_empty() && !names_someone { None } else { self.identities_proven_since().await? };
        let view = |approval: &Approval| {
            let is_proven =
                proven_since.zip(approval.creation_timestamp()).is_some_and(|(since, made)| made.0 >= since);
            ApprovalView {
                name: approval.name_any(),
                groups: approval.spec.groups.clone(),
                review: Review::of(approval, if is_proven { Identity::Proven } else { Identity::Unproven }),
            }
        };
        Ok((found.iter().map(view).collect(), proven_since.is_some()))
    }

    /// The chart uses a different name for a binding that only warns, so this binding has denied since creation.
    async fn identities_proven_since(&self) -> Result<Option<Timestamp>> {
        let policy = Api::<ValidatingAdmissionPolicy>::all(self.client.clone())
            .get_metadata_opt(APPROVAL_POLICY)
            .await?;
        let binding = Api::<ValidatingAdmissionPolicyBinding>::all(self.client.clone())
            .get_opt(APPROVAL_POLICY)
            .await?;
        let denies = |binding: &ValidatingAdmissionPolicyBinding| {
            binding
                .spec
                .iter()
                .flat_map(|spec| spec.validation_actions.iter().flatten())
                .any(|action| action == "Deny")
        };
        let made = policy
            .and_then(|policy| policy.creation_timestamp())
            .zip(binding.filter(denies).and_then(|binding| binding.creation_timestamp()));
        Ok(made.and_then(|(policy, binding)| policy.0.max(binding.0).checked_add(POLICY_DELAY).ok()))
    }

    /// Also returns the references of the next Preview's spec. Only the next Preview keeps its spec, which may
    /// be large.
    async fn previews(&self) -> Result<(Vec<Preview>, Option<References>)> {
        let mut found = Vec::new();
        for name in self.leader.index.previews.names(self.name).into_iter().take(MAX_READ) {
            found.extend(
                previews::get(self.client, &self.name.beside(name))
                    .await?
                    .filter(|preview| preview.spec.configuration == self.name.name),
            );
            found.sort_by_key(|preview| (preview.creation_timestamp(), preview.name_any()));
            let next = observed::next_preview(&found).map(ResourceExt::name_any);
            for other in found.iter_mut().filter(|preview| preview.metadata.name != next) {
                other.spec.configuration_spec = None;
            }
        }
        let references = match observed::next_preview(&found)
            .and_then(|preview| preview.spec.configuration_spec.as_ref())
        {
            Some(spec) => Some(self.references(spec, None).await?),
            None => None,
        };
        Ok((found, references))
    }

    async fn import(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<Option<(String, String)>> {
        let handled = ledger.and_then(|ledger| ledger.request.handled.as_deref());
        if configuration.is_none_or(|configuration| {
            configuration.annotation(IMPORT).is_none() || configuration.annotation(RECONCILE) == handled
        }) {
            return Ok(None);
        }
        Ok(self.secret(&self.name.import()).await?.as_ref().and_then(import::read))
    }

    pub(super) async fn successor(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<Option<Successor>> {
        let name = match ledger.and_then(|ledger| ledger.transfer.as_ref()) {
            Some(Transfer::Begun(to)) => Some(to.clone()),
            Some(Transfer::Done(_)) => None,
            None => configuration.and_then(|configuration| configuration.named_by(MOVE_TO)?.ok()),
        };
        let Some(name) = name else { return Ok(None) };
        let configuration = self.configuration(&name).await?;
        let ledger = self.secret(&name.ledger(&self.settings.own_namespace)).await?;
        let ledger_key = ledger.map(|secret| ledger::from_secret(&secret).unwrap_or_default().key);
        Ok(Some(Successor { configuration, ledger_key }))
    }
}
