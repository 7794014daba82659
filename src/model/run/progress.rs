//! How far a run has come with each resource. Runs store it as JSON, to which fields are only ever added.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct RunProgress {
    pub planned: usize,
    pub done: usize,
    /// Up to [`Self::MAX_RESOURCES`]. If there are more, those whose [`Stage`] sorts first.
    pub resources: Vec<ResourceProgress>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ResourceProgress {
    pub address: String,
    /// The planned action on the resource, as the engine names it.
    pub action: String,
    pub stage: Stage,
}

/// The most urgent stage comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Failed,
    /// One of a replacement's two steps is done.
    Halfway,
    Started,
    Planned,
    Done,
}

impl RunProgress {
    pub const MAX_RESOURCES: usize = 200;

    pub fn is_empty(&self) -> bool {
        self.planned == 0
    }
}
