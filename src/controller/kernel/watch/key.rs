//! Eight-byte identifiers for an object and for an object's version. The controller keeps several for every
//! Configuration.

use std::collections::HashMap;

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::api::names::ObjectName;
use crate::api::{RelevantChanges, ResourceKind};

/// The kind in the last byte, and a hash of the name in the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct ObjectKey(u64);

impl ObjectKey {
    pub fn new(kind: ResourceKind, name: &ObjectName) -> Self {
        Self(stable_hash(name) << 8 | kind as u64)
    }

    pub fn is(self, kind: ResourceKind) -> bool {
        self.0 & 0xff == kind as u64
    }
}

/// Changes with each of the kind's [`RelevantChanges`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct ObjectVersion(u64);

impl ObjectVersion {
    pub const ABSENT: Self = Self(0);

    pub fn of(kind: ResourceKind, object: Option<&ObjectMeta>) -> Self {
        let Some(object) = object else { return Self::ABSENT };
        let resource_version = object.resource_version.as_deref().unwrap_or_default();
        Self(match kind.relevant_changes() {
            RelevantChanges::Spec => stable_hash(&(&object.uid, object.generation)),
            RelevantChanges::Labels => {
                stable_hash(&(&object.uid, &object.labels, object.deletion_timestamp.is_some()))
            }
            RelevantChanges::All => {
                resource_version.parse().unwrap_or_else(|_| stable_hash(&resource_version))
            }
        })
    }
}

/// Every object that one watch has listed.
pub type ListedVersions = HashMap<ObjectKey, ObjectVersion>;

/// The hash is the same in every process, so that it can be stored.
pub fn stable_hash(value: &impl Serialize) -> u64 {
    let digest = Sha256::digest(serde_json::to_vec(value).unwrap_or_default());
    digest.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}
