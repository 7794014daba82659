//! How far a run has come with each resource. Runs store it as JSON, to which fields are only ever added.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct RunProgress {
    pub planned: usize,
    pub done: usize,
    /// Up to [`Self::MAX_RESOURCES`]. If there are more, the most pressing.
    pub resources: Vec<ResourceProgress>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ResourceProgress {
    pub address: String,
    /// What the plan does to it, as the engine calls that.
    pub action: String,
    pub stage: Stage,
}

/// The most pressing comes first.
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
