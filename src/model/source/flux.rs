//! A module in the artifact of a Flux source. Flux soon removes an old artifact, so the controller keeps a copy.

use serde::{Deserialize, Serialize};

use crate::api::FluxReference;
use crate::model::data::MAX_SECRET;

/// The copy is kept in Secrets.
pub const MAX_ARTIFACT: usize = 8 * MAX_SECRET;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Module {
    pub reference: FluxReference,
    pub path: String,
    /// `None` until the source has been read.
    pub artifact: Option<Artifact>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Artifact {
    pub digest: String,
    pub revision: String,
}

/// A Flux source's `status.artifact`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Advertised {
    #[serde(flatten)]
    pub artifact: Artifact,
    pub url: String,
    #[serde(default)]
    pub size: usize,
}
