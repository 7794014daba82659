//! Reading a state out of its Secrets. [`crate::model::state`] describes the layout.

use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Client, ResourceExt};

use super::meta::Meta;
use super::{Error, Result, objects};
use crate::api::names::ObjectName;
use crate::model::data::{self, MAX_SECRET};
use crate::model::state::tfstate::Summary;
use crate::model::state::{Content, Location, MAX_PIECES, Stored, piece_of};

pub const KEY: &str = "tfstate";

pub fn piece(metadata: ObjectMeta, bytes: &[u8]) -> Secret {
    objects::secret(metadata, "Opaque", KEY, bytes.to_vec())
}

/// As [`read`], but looks for no more pieces if the first holds a whole state.
pub async fn read_content(client: &Client, location: &Location) -> Result<Option<Stored>> {
    let Some(base) = objects::get::<Secret>(client, &location.piece(0)).await? else { return Ok(None) };
    if data::bytes(&base, KEY).is_some_and(|bytes| bytes.len() < MAX_SECRET)
        && let Some(content) = assemble(std::slice::from_ref(&base), false).await?
    {
        return Ok(Some(Stored { pieces: vec![base.metadata], content: Some(content), staged: 0 }));
    }
    read(client, location).await
}

pub async fn read(client: &Client, location: &Location) -> Result<Option<Stored>> {
    let pieces = read_pieces(client, &location.piece(0)).await?;
    if pieces.is_empty() {
        return Ok(None);
    }
    let mut content = assemble(&pieces, false).await?;
    let mut staged = 0;
    while pieces.len() > staged.max(1)
        && objects::get::<Meta<Secret>>(client, &location.staged(staged)).await?.is_some()
    {
        staged += 1;
    }
    if content.is_none() && staged > 0 {
        content = assemble(&read_pieces(client, &location.staged(0)).await?, true).await?;
    }
    Ok(Some(Stored { pieces: pieces.iter().map(|piece| piece.metadata.clone()).collect(), content, staged }))
}

/// Finds the pieces by name, so that a piece is found even if its labels are lost.
pub async fn read_pieces(client: &Client, base: &ObjectName) -> Result<Vec<Secret>> {
    let get = async |index| objects::get(client, &piece_of(base, index)).await;
    // Most states have one piece, so the second is looked for at the same time.
    let mut pieces = match tokio::try_join!(get(0), get(1))? {
        (Some(first), Some(second)) => vec![first, second],
        (first, _) => return Ok(Vec::from_iter(first)),
    };
    while pieces.len() < MAX_PIECES
        && let Some(piece) = get(pieces.len()).await?
    {
        pieces.push(piece);
    }
    Ok(pieces)
}

pub async fn assemble(pieces: &[Secret], torn: bool) -> Result<Option<Content>> {
    let Some(base) = pieces.first() else { return Ok(None) };
    let bytes = pieces.iter().filter_map(|piece| data::bytes(piece, KEY)).collect::<Vec<_>>().concat();
    let unpack = move || {
        let (summary, length) = Summary::unpack(&bytes)?;
        Some(Content { packed: bytes.get(..length)?.into(), summary, torn })
    };
    let name = ObjectName::new(base.namespace().unwrap_or_default(), base.name_any());
    tokio::task::spawn_blocking(unpack)
        .await
        .map_err(|error| Error::Unavailable(format!("Secret {name} was not read: {error}")))
}
