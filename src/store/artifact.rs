//! The controller's copy of a Flux artifact, split across as many Secrets as needed.

use k8s_openapi::api::core::v1::Secret;
use kube::Client;

use super::{Result, objects, state};
use crate::api::names::ObjectName;
use crate::model::data::{self, MAX_SECRET};
use crate::model::state::piece_of;

const KEY: &str = "artifact";
const TYPE: &str = "terraform.core.oam.dev/artifact";

/// The caller must check the artifact's digest to know whether the copy is complete.
pub async fn read(client: &Client, base: &ObjectName) -> Result<Vec<u8>> {
    let pieces = state::read_pieces(client, base).await?;
    Ok(pieces.iter().filter_map(|piece| data::bytes(piece, KEY)).collect::<Vec<_>>().concat())
}

pub fn pieces(owner: &ObjectName, base: &ObjectName, packed: &[u8]) -> impl Iterator<Item = Secret> {
    let piece = |(index, bytes): (usize, &[u8])| {
        objects::secret(owner.mark(&piece_of(base, index)), TYPE, KEY, bytes.into())
    };
    packed.chunks(MAX_SECRET).enumerate().map(piece)
}
