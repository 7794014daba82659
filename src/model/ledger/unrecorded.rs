//! What a killed run may have made and the state lacks, until that is settled.

use serde::{Deserialize, Serialize};

use crate::model::run::creation::{Creation, Obstacle};

/// A recovery that fails so many times, as a whole or for a reason that may pass, is given up.
const MAX_FAILURES: u32 = 5;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unrecorded {
    /// The number of the run that has left them.
    pub run: u32,
    /// Why that run has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    pub resources: Vec<Creation>,
    /// There were more than a record can list.
    pub is_cut: bool,
    /// The `reconcile` annotation when that run ended. Whoever set it had not seen the list.
    pub request: Option<String>,
    pub recovery: Recovery,
}

/// The run that imports those whose id is known.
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
    /// Those that a recovery is still to try. They are the same for each attempt that ends alike, so that it is
    /// delayed as a retry.
    pub fn to_recover(&self) -> Vec<Creation> {
        let is_due = matches!(self.recovery, Recovery::Due { .. });
        let may_work =
            |it: &&Creation| it.import_id().is_some() && it.obstacle.is_none_or(Obstacle::may_pass);
        let resources = self.resources.iter().filter(|_| is_due).filter(may_work);
        resources.map(|it| Creation { obstacle: None, ..it.clone() }).collect()
    }

    /// Takes in the obstacles that a recovery has reported.
    pub fn record_obstacles(&mut self, reported: &[Creation]) {
        for resource in &mut self.resources {
            let found = reported.iter().find(|it| it.address == resource.address);
            resource.obstacle = found.and_then(|it| it.obstacle).or(resource.obstacle);
        }
    }

    /// Whether another recovery might bring in something that exists outside the state.
    pub fn is_worth_a_retry(&self) -> bool {
        self.resources.iter().any(|it| !it.is_state_only && it.obstacle.is_some_and(Obstacle::may_pass))
    }

    /// A value is worth an import only for the sake of the resources that may have been made from it, and never
    /// worth a wait.
    pub fn drop_needless_values(&mut self) {
        let is_needed = self.resources.iter().any(|it| !it.is_state_only) && !self.to_recover().is_empty();
        self.resources.retain(|it| is_needed || !it.is_state_only);
    }
}
