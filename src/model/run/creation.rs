//! A resource that a run was to create, and that the state does not list yet.

use serde::{Deserialize, Serialize};

use crate::model::addresses;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    pub address: String,
    pub progress: CreationProgress,
    /// May be sensitive, so the id is shown only in the report, unless `is_id_public` is set.
    pub id: Option<String>,
    /// The id holds none of the values that the run masks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_id_public: bool,
    /// Any other object that the state may list under this address is known to be gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_predecessor: bool,
    /// The resource is only a value in the state, such as a `random_id` with no provisioner. Nothing waits
    /// for such a resource.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_state_only: bool,
    /// Why a recovery could not import the resource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}

/// Why a resource was not imported.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    /// The resource's type cannot be imported.
    Unsupported,
    /// The provider rejects the id that it reported, or treats the id as another object's.
    NeedsOtherId,
    NotFound,
    /// The import has failed for any other reason.
    Failed,
    /// The import leaves a secret null.
    LosesSecret,
    /// The import lacks or alters something that cannot be changed in place.
    WouldBeReplaced,
    /// The state lists the object that the resource was to replace, and an import would orphan that object.
    HasPredecessor,
}

impl Obstacle {
    /// A cloud may take a while to show what it has just created.
    pub fn may_be_temporary(self) -> bool {
        matches!(self, Self::Failed | Self::NotFound)
    }
}

impl Creation {
    /// Whether the resource is known to exist outside the state.
    pub fn exists(&self) -> bool {
        self.progress == CreationProgress::Created && !self.is_state_only
    }

    /// The id to import the resource by. Importing a `random_password` by its id, `none`, would make `none`
    /// the password.
    pub fn import_id(&self) -> Option<&str> {
        let is_created = self.progress == CreationProgress::Created;
        self.id
            .as_deref()
            .filter(|id| is_created && *id != "none" && addresses::can_import(&self.address, id))
    }
}

/// Ordered by how certain the resource is to exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CreationProgress {
    Created,
    Started,
    Planned,
}
