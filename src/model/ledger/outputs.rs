//! Where the module's outputs can be read, and where they are published.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutputsRecord {
    /// An apply has succeeded, so the state's outputs mean something.
    pub exist: bool,
    /// An apply has begun and failed since, so the state's outputs are a mix of old and new.
    pub half_applied: Option<HalfApplied>,
    /// The names of the outputs that are null, which a state leaves out.
    pub nulls: Vec<String>,
    /// Dependants use this digest to check whether they have seen the current outputs.
    pub digest: Option<String>,
    /// The controller cannot read the state, so it keeps the outputs that a run reported in a Secret.
    pub are_kept: bool,
    /// The connection Secret, recorded before it is created.
    pub published: Option<Published>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HalfApplied {
    /// The copy of the state after the last successful apply. This copy is not rotated out.
    pub last_good_copy: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Published {
    pub secret: ObjectName,
    /// The digest of the data that was written to the Secret.
    pub digest: String,
    /// The Secret outlives the Configuration.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retain: bool,
    /// The keys that the spec has set on the Secret. A key removed from the spec is removed from the Secret.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub labels: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub annotations: BTreeSet<String>,
}

impl OutputsRecord {
    /// The number of the copy that has the outputs to show, if the state itself does not.
    pub fn last_good_copy(&self) -> Option<u32> {
        self.half_applied.as_ref()?.last_good_copy
    }
}
