//! How a run has ended, and how far the plan of a pull request has come. Status shows each as one word.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::reason::Reason;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum RunResult {
    Succeeded,
    AwaitingApproval,
    WaitingForWindow,
    /// The controller cancelled the run, and the run changed nothing.
    Withdrawn,
    #[serde(untagged)]
    Failed(Reason),
    /// A word that only a later release knows.
    #[serde(untagged)]
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum PullRequestResult {
    Pending,
    Planned,
    Outdated,
    #[serde(untagged)]
    Failed(Reason),
    /// A word that only a later release knows.
    #[serde(untagged)]
    Unknown(String),
}

impl RunResult {
    pub fn proves_nothing_was_applied(&self) -> bool {
        use Reason::{
            InitFailed, InvalidSpec, JobRejected, PlanFailed, PodNotStarting, PolicyDenied, SourceFailed,
        };
        matches!(
            self,
            Self::Withdrawn
                | Self::AwaitingApproval
                | Self::WaitingForWindow
                | Self::Failed(
                    SourceFailed
                        | InitFailed
                        | PlanFailed
                        | PolicyDenied
                        | InvalidSpec
                        | JobRejected
                        | PodNotStarting
                )
        )
    }
}

impl fmt::Display for RunResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for PullRequestResult {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_word_is_read_shown_and_written_as_it_is() {
        for (word, expected) in [
            ("Succeeded", RunResult::Succeeded),
            ("AwaitingApproval", RunResult::AwaitingApproval),
            ("TimedOut", RunResult::Failed(Reason::TimedOut)),
            ("OfALaterRelease", RunResult::Unknown("OfALaterRelease".into())),
        ] {
            assert_eq!(RunResult::deserialize(json!(word)).unwrap(), expected);
            assert_eq!((expected.to_string(), json!(expected)), (word.into(), json!(word)));
        }
    }
}
