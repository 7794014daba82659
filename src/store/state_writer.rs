//! Replacing a stored state so that a readable state remains, wherever the writer is interrupted.
//!
//! A state of one piece is replaced in one write. A larger state is first written whole to the
//! staged Secrets, which a reader falls back to if the real pieces do not fit together.

use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;

use super::state::{KEY, piece};
use super::{Error, Result, objects};
use crate::api::names::ObjectName;
use crate::model::data::{self, MAX_SECRET};
use crate::model::state::{Content, Location, piece_count, piece_of};

pub struct StateWriter {
    client: Client,
    location: Location,
    /// What the pieces hold.
    stored: Arc<[u8]>,
    /// A write that was begun and may have taken effect in part. It is finished before any other.
    unfinished: Option<Arc<[u8]>>,
    /// The first piece as last read or written, which saves a read for a state of one piece.
    base: Option<Secret>,
    /// States of one piece whose write has failed, and may have taken effect all the same.
    unconfirmed: Vec<Arc<[u8]>>,
}

impl StateWriter {
    pub fn new(client: Client, location: Location, found: &Content) -> Self {
        Self {
            client,
            location,
            stored: found.packed.clone(),
            unfinished: found.torn.then(|| found.packed.clone()),
            base: None,
            unconfirmed: Vec::new(),
        }
    }

    /// `pieces` are those that the state was found in.
    pub fn with_pieces(self, pieces: &[ObjectMeta]) -> Self {
        let [base] = pieces else { return self };
        Self { base: Some(piece(base.clone(), &self.stored)), ..self }
    }

    /// For pieces that do not form a valid state. A reader ignores any bytes after the new state.
    pub fn over(client: Client, location: Location, pieces: &[Secret]) -> Self {
        let base = pieces.first().and_then(|base| data::bytes(base, KEY)).unwrap_or_default();
        Self { client, location, stored: base.into(), unfinished: None, base: None, unconfirmed: Vec::new() }
    }

    /// How many pieces, and as many staged ones if more than one, must exist to write `bytes`.
    pub fn pieces_for(&self, bytes: usize) -> usize {
        piece_count(
            bytes.max(self.stored.len()).max(self.unfinished.as_ref().map_or(0, |packed| packed.len())),
        )
    }

    /// Safe to call again after a failure, with the same state or a later one.
    pub async fn write(&mut self, packed: Arc<[u8]>) -> Result<()> {
        self.finish().await?;
        if packed == self.stored && self.unconfirmed.is_empty() {
            return Ok(());
        }
        // Compare before swapping: whoever broke our lock must not have their state overwritten.
        let cached = self.base.take();
        let base = if let Some(base) = cached
            && self.pieces_for(packed.len()) == 1
        {
            base
        } else {
            self.fetch(&self.location.piece(0)).await?
        };
        let found = data::bytes(&base, KEY).unwrap_or_default();
        if let Some(landed) = self.unconfirmed.iter().find(|candidate| ***candidate == *found) {
            self.stored = landed.clone();
        }
        if found != self.stored.chunks(MAX_SECRET).next().unwrap_or_default() {
            return Err(Error::Unusable(
                self.location.piece(0),
                "was changed by someone else during the run".into(),
            ));
        }
        if self.pieces_for(packed.len()) == 1 {
            return self.swap(&base, packed).await;
        }
        self.write_pieces(&self.location.staged(0), &packed, piece_count(packed.len())).await?;
        self.unfinished = Some(packed);
        self.finish().await
    }

    async fn swap(&mut self, base: &Secret, packed: Arc<[u8]>) -> Result<()> {
        if !self.unconfirmed.contains(&packed) {
            self.unconfirmed.push(packed.clone());
        }
        let written =
            objects::swap(&self.client, base, &[(KEY.into(), ByteString(packed.to_vec()))].into()).await?;
        (self.stored, self.base, self.unconfirmed) = (packed, Some(written), Vec::new());
        Ok(())
    }

    async fn finish(&mut self) -> Result<()> {
        let Some(packed) = self.unfinished.clone() else { return Ok(()) };
        self.write_pieces(&self.location.piece(0), &packed, self.pieces_for(0)).await?;
        (self.stored, self.unfinished, self.unconfirmed) = (packed, None, Vec::new());
        Ok(())
    }

    /// Pieces beyond the end of `packed` are emptied.
    async fn write_pieces(&self, base: &ObjectName, packed: &[u8], count: usize) -> Result<()> {
        let chunks = packed.chunks(MAX_SECRET).chain(std::iter::repeat(&[][..]));
        for (index, chunk) in chunks.take(count).enumerate() {
            let piece = self.fetch(&piece_of(base, index)).await?;
            if data::bytes(&piece, KEY) != Some(chunk) {
                objects::swap(&self.client, &piece, &[(KEY.into(), ByteString(chunk.to_vec()))].into())
                    .await?;
            }
        }
        Ok(())
    }

    /// Whether the controller has yet created `count` pieces.
    pub async fn has_pieces(&self, count: usize) -> Result<bool> {
        Ok(count == 1
            || objects::get::<Secret>(&self.client, &self.location.staged(count - 1)).await?.is_some())
    }

    async fn fetch(&self, name: &ObjectName) -> Result<Secret> {
        objects::get(&self.client, name)
            .await?
            .ok_or_else(|| Error::Unusable(name.clone(), "does not exist".into()))
    }
}

/// Creates the Secrets for a write of `count` pieces. The last staged piece is created last, to signal that
/// all of the Secrets exist.
pub async fn add_pieces(client: &Client, owner: &ObjectName, at: &Location, count: usize) -> Result<()> {
    let pieces = (1..count).map(|index| at.metadata(owner, index));
    for metadata in pieces.chain((0..count).map(|index| owner.mark(&at.staged(index)))).collect::<Vec<_>>() {
        objects::ensure(client, &piece(metadata, &[])).await?;
    }
    Ok(())
}
