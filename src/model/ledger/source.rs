//! What the controller knows of the module's source, beyond what is deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::PollReason;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracked: Option<Tracked>,
    /// A commit has triggered a run, and that run has not succeeded yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_new_commit: bool,
    /// The last commit that triggered a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_cause: Option<String>,
    /// How the last poll went. `None` while polling is off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll: Option<PollResult>,
    /// The ref that `HEAD` pointed to at the last poll.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_branch: Option<String>,
    /// The digests of the Flux artifacts that may have a copy, with the last run's at the end.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    /// The commit of `spec.git.rollout`, since the last run that writes the state has ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pinned: Option<String>,
    /// For each dependency with `watchOutputs`, the digest of its outputs when they were last seen.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub watched_outputs: BTreeMap<String, Option<String>>,
    /// Those of them whose outputs have changed since the last apply.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub changed_outputs: BTreeSet<String>,
}

/// The commit that later commits are compared with: the last that an apply fetched or a poll found.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Tracked {
    pub commit: String,
    /// When that apply ended. A poll from before then may have seen an older commit.
    pub since: Timestamp,
    /// The local modules that the module calls, and the targets of its links. `None` until a run has
    /// reported these paths.
    pub paths: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PollResult {
    pub reason: PollReason,
    pub message: String,
}

impl PollResult {
    pub fn failed(message: impl Into<String>) -> Self {
        Self { reason: PollReason::PollFailed, message: message.into() }
    }
}

impl SourceRecord {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// When `commit` may trigger a run again, if it has triggered one before and that run fetched another
    /// commit.
    pub fn repeat_at(&self, commit: &str, interval: Duration) -> Option<Timestamp> {
        if self.last_cause.as_deref() != Some(commit) {
            return None;
        }
        let tracked = self.tracked.as_ref()?;
        tracked.since.checked_add(interval).ok()
    }

    pub fn record_artifact(&mut self, digest: &str) {
        self.artifacts.retain(|artifact| artifact != digest);
        self.artifacts.push(digest.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_runs_do_not_get_starts_one_run_per_interval() {
        let tracked = Some(Tracked { commit: "old".into(), since: Timestamp::UNIX_EPOCH, paths: None });
        let record = SourceRecord { tracked, last_cause: Some("new".into()), ..SourceRecord::default() };
        let repeat_at = |commit| record.repeat_at(commit, Duration::from_secs(60)).map(Timestamp::as_second);
        assert_eq!((repeat_at("new"), repeat_at("newer")), (Some(60), None));
    }
}
