//! What a set knows of a Configuration. It is small, since the controller holds one for every member.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::fields::Digests;
use super::identity::Identity;
use crate::api::{ApprovalPolicy, Attention, Reason, Rollout};

#[derive(Clone, Debug, Default)]
pub struct Member {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// The value of its label. `None` for a Configuration that is in no set.
    pub set: Option<String>,
    pub identity: Identity,
    pub record: MemberRecord,
    /// The same for every spelling of `spec.remote`.
    pub repository: Option<String>,
    pub var_files: Vec<String>,
    pub rollout: Rollout,
    pub approval: Option<ApprovalPolicy>,
    /// Deleting it would destroy nothing.
    pub keeps_its_resources: bool,
    /// The Configurations of its namespace that it depends on.
    pub depends_on: Vec<String>,
    /// It has the containers too, each with an empty digest.
    pub fields: Digests,
    pub is_deleted: bool,
    pub has_finalizer: bool,
    pub progress: Progress,
}

/// From the status.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// `None` if the status does not describe the current spec yet.
    pub reason: Option<Reason>,
    pub attention: Option<Attention>,
    /// The start of the message of `Ready`, unless that is true.
    pub message: String,
    pub applied_commit: Option<String>,
    /// An apply has begun at some time, or it was given a state.
    pub has_applied: bool,
    /// As in [`crate::api::MemberStatus`].
    pub outputs_digest: Option<String>,
    pub dependencies: BTreeMap<String, String>,
    /// It knows of a pull request that is open, or was merged lately.
    pub has_pull_requests: bool,
}

/// The value of the annotation [`crate::api::names::MEMBER`]. Fields are only ever added.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberRecord {
    /// The UID of the set that has last written the member.
    pub set: String,
    /// The directory that the member was made for.
    pub first_path: Option<String>,
    /// The directory that the set has last given it.
    pub path: Option<String>,
    /// The file that makes its environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub var_file: Option<String>,
    /// As in [`super::catalog::Entry`], at the member's commit.
    pub content: String,
    pub shape: String,
    pub written: Digests,
}

impl Member {
    /// Whether a commit has reached it.
    pub fn is_pinned(&self) -> bool {
        self.rollout.commit.is_some()
    }

    /// Whether it may have made something.
    pub fn has_run(&self) -> bool {
        self.is_pinned() || self.progress.has_applied
    }

    /// Whether this is the directory that the set has last given it.
    pub fn was_written_for(&self, path: &str) -> bool {
        self.record.path.as_deref() == Some(path)
    }

    pub fn has_edited_path(&self) -> bool {
        self.record.path.is_some() && !self.was_written_for(&self.identity.path)
    }

    pub fn has_applied_its_commit(&self) -> bool {
        self.is_pinned() && self.progress.applied_commit == self.rollout.commit
    }
}
