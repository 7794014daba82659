//! Resources that a killed run may have created and that the state lacks, until they are dealt with.

use serde::{Deserialize, Serialize};

use crate::model::run::creation::{Creation, Obstacle};

/// A recovery is abandoned after this many failures, as a whole or for a reason that may be temporary.
const MAX_FAILURES: u32 = 5;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unrecorded {
    /// The number of the run that left the resources unrecorded.
    pub run: u32,
    /// Why that run has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    pub resources: Vec<Creation>,
    /// There were more resources than a record can list.
    pub is_cut: bool,
    /// The `reconcile` annotation when that run ended. Whoever set the annotation had not seen the list.
    pub request: Option<String>,
    pub recovery: Recovery,
}

/// The run that imports the resources whose id is known.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Recovery {
    Due { failures: u32 },
    Over,
}

impl Recovery {
    pub fn after_a_failure(self) -> Self {
        match self {
            Self::Due { failures } if failures + 1 < MAX_FAILURES => Self::Due { failures: failures + 1 },
            Self::Due { .. } | Self::Over => Self::Over,
        }
    }
}

impl Unrecorded {
    /// The resources that a recovery is still to try. The list is the same after each attempt that ends the
    /// same way, so that the next attempt is delayed as a retry.
    pub fn to_recover(&self) -> Vec<Creation> {
        if !matches!(self.recovery, Recovery::Due { .. }) {
            return Vec::new();
        }
        let may_work = |resource: &&Creation| {
            resource.import_id().is_some() && resource.obstacle.is_none_or(Obstacle::may_be_temporary)
        };
        let resources = self.resources.iter().filter(may_work);
        resources.map(|resource| Creation { obstacle: None, ..resource.clone() }).collect()
    }

    /// Records the obstacles that a recovery has reported.
    pub fn record_obstacles(&mut self, reported: &[Creation]) {
        for resource in &mut self.resources {
            let found = reported.iter().find(|creation| creation.address == resource.address);
            resource.obstacle = found.and_then(|creation| creation.obstacle).or(resource.obstacle);
        }
    }

    /// Whether another recovery might import something that exists outside the state.
    pub fn is_worth_a_retry(&self) -> bool {
        self.resources.iter().any(|resource| {
            !resource.is_state_only && resource.obstacle.is_some_and(Obstacle::may_be_temporary)
        })
    }

    /// A value is worth an import only for the sake of the resources that may have been made from it, and never
    /// worth a wait.
    pub fn drop_needless_values(&mut self) {
        let is_needed =
            self.resources.iter().any(|resource| !resource.is_state_only) && !self.to_recover().is_empty();
        self.resources.retain(|resource| is_needed || !resource.is_state_only);
    }
}
