//! A resource that a run was to create, and that its state does not list yet.

use serde::{Deserialize, Serialize};

use crate::model::addresses;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    pub address: String,
    pub progress: CreationProgress,
    /// May be sensitive, so it is shown only in the report, unless it `is_id_public`.
    pub id: Option<String>,
    /// The id holds none of the values that the run masks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_id_public: bool,
    /// Whatever else the state may list under its address is known to be gone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_no_predecessor: bool,
    /// It is only a value in the state, such as a `random_id` with no provisioner. Nothing waits for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_state_only: bool,
    /// What a recovery has met with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<Obstacle>,
}

/// Why a resource was not imported.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Obstacle {
    /// Its type cannot be imported.
    Unsupported,
    /// The provider turns down the id that it has reported, or takes it for that of another object.
    NeedsOtherId,
    NotFound,
    /// The import has failed for any other reason.
    Failed,
    /// The import leaves a secret null.
    LosesSecret,
    /// The import lacks or alters something that cannot be changed in place.
    WouldBeReplaced,
    /// The state lists what it was to replace, which taking its place would orphan.
    HasPredecessor,
}

impl Obstacle {
    /// A cloud may take a while to show what it has just created.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Failed | Self::NotFound)
    }
}

impl Creation {
    /// It is known to exist outside the state.
    pub fn exists(&self) -> bool {
        self.progress == CreationProgress::Created && !self.is_state_only
    }

    /// The id to import it by. Importing a `random_password` by its id, `none`, would make that the password.
    pub fn import_id(&self) -> Option<&str> {
        let is_created = self.progress == CreationProgress::Created;
        self.id
            .as_deref()
            .filter(|id| is_created && *id != "none" && addresses::can_import(&self.address, id))
    }
}

/// Ordered by how sure it is that the resource exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CreationProgress {
    Created,
    Started,
    Planned,
}
