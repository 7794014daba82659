//! The controller's writes to the state and its history. These writes happen between runs.

use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::json;

use super::Actor;
use crate::api::names::{LINEAGE_LABEL, ObjectName, RunnerKind, STATE_FINALIZER};
use crate::controller::configuration::decide::StateEffect;
use crate::model::data::MAX_SECRET;
use crate::model::state::claim::Sample;
use crate::model::state::{Location, MAX_PIECES, piece_of};
use crate::store::objects::{self, Found};
use crate::store::{Error, Result, lock, state, state_writer};

const CLAIM_TYPE: &str = "terraform.core.oam.dev/claim";
const HISTORY_TYPE: &str = "terraform.core.oam.dev/history";

impl Actor<'_> {
    pub(super) async fn perform_on_state(&self, effect: &StateEffect) -> Result<()> {
        match effect {
            StateEffect::CreateState { at, packed } => self.create_state(at, packed).await,
            StateEffect::AddPieces { at, count } => {
                state_writer::add_pieces(self.client, self.name, at, *count).await
            }
            StateEffect::ClaimState { at, count } => self.claim_state(at, *count).await,
            StateEffect::TrimState { at, count, base_version } => {
                self.trim_state(at, *count, base_version.as_deref()).await
            }
            StateEffect::UnprotectState(at) => self.unprotect_state(at).await,
            StateEffect::RemoveState(at) => self.remove_state(at).await,
            StateEffect::ReleaseLock { at, id } => lock::release(self.client, at, id).await,
            StateEffect::SaveSnapshot { number, packed } => self.save_snapshot(*number, packed).await,
            StateEffect::RemoveSnapshot { number } => self.remove_snapshot(*number).await,
            StateEffect::Claim { name, first, sample } => self.claim(name, first, sample).await,
            StateEffect::Unclaim(claim) => self.unclaim(claim).await,
        }
    }
    /// The base Secret is created last, so that a state that exists is complete.
    async fn create_state(&self, at: &Location, packed: &[u8]) -> Result<()> {
        for (index, chunk) in packed.chunks(MAX_SECRET).enumerate().rev() {
            let piece = state::piece(at.metadata(self.name, index), chunk);
            match objects::create_or_get(self.client, &piece).await? {
                Found::Created(_) => {}
                Found::Existing(_) if index == 0 => return Err(Error::LostRace),
                Found::Existing(seen) if self.owns(&seen) => {
                    drop(objects::put(self.client, Some(&seen), &piece).await?)
                }
                Found::Existing(_) => {
                    return Err(Error::Unusable(at.piece(index), "is a piece of another state".into()));
                }
            }
        }
        Ok(())
    }

    async fn claim_state(&self, at: &Location, count: usize) -> Result<()> {
        for (index, piece) in
            state::read_pieces(self.client, &at.piece(0)).await?.iter().enumerate().take(count)
        {
            if ObjectName::owner_of(&piece.metadata).is_some_and(|owner| owner != *self.name) {
                return Err(Error::LostRace);
            }
            let wanted = at.metadata(self.name, index);
            let mut finalizers = piece.finalizers().to_vec();
            if !is_protected(piece) && piece.metadata.deletion_timestamp.is_none() {
                finalizers.push(STATE_FINALIZER.into());
            }
            let metadata =
                json!({"labels": wanted.labels, "annotations": wanted.annotations, "finalizers": finalizers});
            objects::merge_unchanged(self.client, piece, json!({"metadata": metadata})).await?;
        }
        Ok(())
    }

    async fn trim_state(&self, at: &Location, count: usize, seen: Option<&str>) -> Result<()> {
        let is_locked = lock::read(self.client, at).await?.is_some();
        let base = objects::get::<Secret>(self.client, &at.piece(0)).await?;
        if is_locked || base.and_then(|base| base.resource_version()).as_deref() != seen {
            return Err(Error::LostRace);
        }
        self.remove_beyond(at, count).await
    }

    async fn remove_beyond(&self, at: &Location, count: usize) -> Result<()> {
        self.remove_pieces(&at.staged(0), 0).await?;
        self.remove_pieces(&at.piece(0), count).await
    }

    async fn unprotect_state(&self, at: &Location) -> Result<()> {
        let pieces = state::read_pieces(self.client, &at.piece(0)).await?;
        for piece in pieces.iter().filter(|piece| self.owns(piece)) {
            self.unprotect(piece).await?;
        }
        Ok(())
    }

    async fn remove_state(&self, at: &Location) -> Result<()> {
        self.remove_rights(RunnerKind::Usual, &at.namespace).await?;
        if objects::get::<Secret>(self.client, &at.piece(0)).await?.is_some_and(|base| !self.owns(&base)) {
            return Ok(());
        }
        self.remove_beyond(at, 0).await?;
        objects::remove::<Lease>(self.client, &at.lease()).await
    }

    async fn claim(&self, name: &ObjectName, first: &str, sample: &Sample) -> Result<()> {
        let mut secret = Secret {
            metadata: self.name.mark(name),
            type_: Some(CLAIM_TYPE.into()),
            data: Some([(Sample::KEY.into(), ByteString(json!(sample).to_string().into()))].into()),
            ..Secret::default()
        };
        secret.labels_mut().insert(LINEAGE_LABEL.into(), first.into());
        match objects::create_or_get(self.client, &secret).await? {
            Found::Created(_) => Ok(()),
            Found::Existing(seen) if self.owns(&seen) => {
                objects::put(self.client, Some(&seen), &secret).await.map(drop)
            }
            Found::Existing(_) => Err(Error::LostRace),
        }
    }

    async fn unclaim(&self, claim: &ObjectName) -> Result<()> {
        self.remove_if(claim, |secret| self.owns(secret)).await
    }

    async fn save_snapshot(&self, number: u32, packed: &[u8]) -> Result<()> {
        let base = self.name.snapshot(&self.settings.own_namespace, number);
        for (index, chunk) in packed.chunks(MAX_SECRET).enumerate().take(MAX_PIECES) {
            let metadata = self.name.mark(&piece_of(&base, index));
            self.create_or_overwrite(&objects::secret(metadata, HISTORY_TYPE, state::KEY, chunk.to_vec()))
                .await?;
        }
        Ok(())
    }

    async fn remove_snapshot(&self, number: u32) -> Result<()> {
        self.remove_pieces(&self.name.snapshot(&self.settings.own_namespace, number), 0).await
    }

    /// Removes the last piece first, so that the remaining pieces can still be found.
    pub(super) async fn remove_pieces(&self, base: &ObjectName, keep: usize) -> Result<()> {
        for piece in state::read_pieces(self.client, base).await?.iter().skip(keep).rev() {
            self.unprotect(piece).await?;
            objects::remove_same(self.client, piece).await?;
        }
        Ok(())
    }

    async fn unprotect(&self, piece: &Secret) -> Result<()> {
        if is_protected(piece) {
            let others: Vec<_> =
                piece.finalizers().iter().filter(|finalizer| *finalizer != STATE_FINALIZER).collect();
            objects::merge_unchanged(self.client, piece, json!({"metadata": {"finalizers": others}})).await?;
        }
        Ok(())
    }

    fn owns(&self, piece: &Secret) -> bool {
        ObjectName::owner_of(&piece.metadata).as_ref() == Some(self.name)
    }
}

fn is_protected(piece: &Secret) -> bool {
    piece.finalizers().iter().any(|finalizer| finalizer == STATE_FINALIZER)
}
