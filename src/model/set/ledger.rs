//! What the controller remembers of a set: which commit each stage has.
//!
//! If it is lost, members keep their commits, and the newest commit goes through the stages again.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::fields::digest;
use crate::api::ConfigurationSet;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct SetLedger {
    /// A digest of what decides which member is in which stage.
    pub scope: String,
    /// By name.
    pub stages: BTreeMap<String, StageRecord>,
    /// By identity, for the members that were renamed or adopted. One that is deleted and made anew needs both to
    /// find a state that was kept.
    pub origins: BTreeMap<String, Origin>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub name: String,
    pub first_path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct StageRecord {
    /// The commit that has reached the stage.
    pub commit: Option<String>,
    /// The last commit that all of the stage's members have applied, or were untouched by.
    pub passed: Option<String>,
    pub waiting: Option<WaitingChange>,
}

/// What waits for a stage's delay, or for a promotion.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct WaitingChange {
    /// A digest of the stage's files. A later commit that leaves them alone does not restart the wait.
    pub content: String,
    /// The last few commits with that content, oldest first. Promoting any of them promotes the last.
    pub commits: Vec<String>,
    pub since: Timestamp,
}

impl SetLedger {
    /// The stored ledger, but with no commits if the set is another or divides its members otherwise. A member that
    /// has changed stages must not go back to the older commit of its new stage.
    pub fn for_set(set: &ConfigurationSet, stored: Option<&Self>) -> Self {
        let spec = &set.spec;
        let branch = ["remote", "gitRef"].map(|field| spec.template.spec.get(field));
        let stages = Vec::from_iter(spec.stages.iter().map(|stage| (&stage.name, &stage.selector)));
        let scope =
            digest(&(&set.metadata.uid, branch, &spec.include, &spec.exclude, &spec.environments, stages));
        let mut ledger = stored.cloned().unwrap_or_default();
        if ledger.scope != scope {
            (ledger.scope, ledger.stages) = (scope, BTreeMap::new());
        }
        ledger
    }

    pub fn commits(&self) -> impl Iterator<Item = &String> {
        self.stages.values().flat_map(|stage| stage.commit.iter().chain(&stage.passed))
    }
}
