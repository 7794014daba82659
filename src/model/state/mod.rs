//! A state in Secrets: where it is, and what is found there.
//!
//! The layout is that of Terraform's `kubernetes` backend, so that the engines can read it. The gzipped
//! state is cut into pieces of one Secret each. Terraform finds them by label, and overwrites the
//! state with an empty one if a labelled Secret lacks the `tfstate` key. So every piece is created with both
//! the labels and the key, and nothing else ever gets the labels.

pub mod claim;
pub mod lock;
pub mod outline;
pub mod output_listing;
pub mod tfstate;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use self::tfstate::Summary;
use super::data::MAX_SECRET;
use crate::api::names::{ObjectName, STATE_FINALIZER};

pub const MAX_PIECES: usize = 8;

pub const MAX_PACKED: usize = MAX_PIECES * MAX_SECRET;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Location {
    pub namespace: String,
    pub suffix: String,
}

impl Location {
    /// Piece 0 is the base, which always exists.
    pub fn piece(&self, index: usize) -> ObjectName {
        piece_of(&ObjectName::new(&self.namespace, format!("tfstate-default-{}", self.suffix)), index)
    }

    /// A piece of the staged copy, which is complete while a write of several pieces is unfinished.
    pub fn staged(&self, index: usize) -> ObjectName {
        piece_of(&ObjectName::new(&self.namespace, format!("tf-staged-{}", self.suffix)), index)
    }

    pub fn lease(&self) -> ObjectName {
        ObjectName::new(&self.namespace, format!("lock-{}", self.piece(0).name))
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let labels = [
            ("tfstate", "true"),
            ("tfstateSecretSuffix", &self.suffix),
            ("tfstateWorkspace", "default"),
            ("app.kubernetes.io/managed-by", "terraform"),
        ];
        labels.map(|(key, value)| (key.into(), value.into())).into()
    }

    /// The metadata of a piece of a live Configuration's state.
    pub fn metadata(&self, owner: &ObjectName, index: usize) -> ObjectMeta {
        let mut metadata = owner.mark(&self.piece(index));
        metadata.labels.get_or_insert_default().extend(self.labels());
        metadata.annotations.get_or_insert_default().insert("encoding".into(), "gzip".into());
        metadata.finalizers = Some(vec![STATE_FINALIZER.into()]);
        metadata
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.piece(0).fmt(f)
    }
}

pub fn piece_of(base: &ObjectName, index: usize) -> ObjectName {
    if index == 0 {
        base.clone()
    } else {
        ObjectName::new(&base.namespace, format!("{}-part-{index}", base.name))
    }
}

pub fn piece_count(bytes: usize) -> usize {
    bytes.div_ceil(MAX_SECRET).max(1)
}

/// What is found at a location.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// The base, and the pieces that follow it.
    pub pieces: Vec<ObjectMeta>,
    /// `None` if neither the pieces nor a staged copy make a state.
    pub content: Option<Content>,
    /// How many Secrets exist for a staged copy.
    pub staged: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Content {
    pub packed: Arc<[u8]>,
    pub summary: Summary,
    /// A write was cut off between pieces, and this is the staged copy.
    pub torn: bool,
}

impl Stored {
    pub fn owner(&self) -> Option<ObjectName> {
        ObjectName::owner_of(self.pieces.first()?)
    }

    /// Someone has deleted a piece of the state, and only a finalizer keeps the piece.
    pub fn is_deleted(&self) -> bool {
        let used = self.content.as_ref().map_or(MAX_PIECES, |content| piece_count(content.packed.len()));
        self.pieces.iter().take(used).any(|piece| piece.deletion_timestamp.is_some())
    }
}

/// The parts of a [`Location`] that the spec names. The controller's defaults fill in the others.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct RequestedLocation {
    pub namespace: Option<String>,
    pub suffix: Option<String>,
}
