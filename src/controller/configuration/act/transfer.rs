//! Handing everything over to a Configuration of another name. Each step can be repeated.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use serde_json::json;

use super::Actor;
use crate::api::names::ObjectName;
use crate::model::data::is_connection_of;
use crate::model::ledger::Ledger;
use crate::model::state::piece_of;
use crate::store::objects::{self, Object};
use crate::store::{Result, ledger, state};

impl Actor<'_> {
    pub(super) async fn hand_over(&self, to: &ObjectName, ledger: &Ledger) -> Result<()> {
        let client = self.client;
        let from = self.name;
        let home = &self.settings.own_namespace;
        for number in ledger.history.numbers() {
            self.copy(&from.snapshot(home, number), to, &to.snapshot(home, number)).await?;
        }
        for digest in &ledger.source.artifacts {
            self.copy(&from.artifact(home, digest), to, &to.artifact(home, digest)).await?;
        }
        self.copy(&from.outputs(home), to, &to.outputs(home)).await?;
        self.copy(&from.report(), to, &to.report()).await?;

        if let Some(known) = ledger.state.in_secrets() {
            for base in [known.location.piece(0), known.location.staged(0)] {
                for piece in state::read_pieces(client, &base).await? {
                    self.change_owner(Some(piece), to).await?;
                }
            }
            self.change_owner(objects::get::<Lease>(client, &known.location.lease()).await?, to).await?;
        }
        if let Some(claim) = &ledger.state.claim {
            self.change_owner(objects::get::<Secret>(client, claim).await?, to).await?;
        }
        if let Some(published) = &ledger.outputs.published
            && let Some(secret) =
                objects::get(client, &published.secret).await?.filter(|secret| is_connection_of(secret, from))
        {
            objects::merge_unchanged(
                client,
                &secret,
                json!({"metadata": {"labels": to.connection_labels()}}),
            )
            .await?;
        }
        objects::create(client, &ledger::to_secret(ledger.clone(), to.mark(&to.ledger(home)))?)
            .await
            .map(drop)
    }

    /// Copies a Secret that this Configuration owns, with any further pieces.
    async fn copy(&self, original: &ObjectName, owner: &ObjectName, copy: &ObjectName) -> Result<()> {
        for (index, piece) in state::read_pieces(self.client, original).await?.into_iter().enumerate() {
            if ObjectName::owner_of(&piece.metadata).as_ref() == Some(self.name) {
                self.overwrite(&Secret { metadata: owner.mark(&piece_of(copy, index)), ..piece }).await?;
            }
        }
        Ok(())
    }

    async fn change_owner(&self, object: Option<impl Object>, to: &ObjectName) -> Result<()> {
        let Some(object) =
            object.filter(|candidate| ObjectName::owner_of(candidate.meta()).as_ref() == Some(self.name))
        else {
            return Ok(());
        };
        let ObjectMeta { labels, annotations, .. } = to.mark(&ObjectName::of(object.meta()));
        let patch = json!({"metadata": {"labels": labels, "annotations": annotations}});
        objects::merge_unchanged(self.client, &object, patch).await.map(drop)
    }
}
