//! What a run is for. [`super::rules`] has the rules for each kind of run.

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::rules::{PULL_REQUEST, RECOVERY, Rules};
use crate::api::names::RunnerKind;
use crate::api::{Operation, Preview};

#[derive(Clone, Debug, PartialEq)]
pub enum RunKind {
    Apply,
    Destroy,
    /// A person has asked for work on the state alone: a refresh, an import, `state mv` or `state rm`.
    Task(Operation),
    /// Imports what a killed run has created and the state lacks.
    Recovery,
    DriftCheck,
    /// A person has asked for a run that only reads.
    Preview(Operation, PreviewRef),
    /// Plans what merging a pull request would apply.
    PullRequest(PullRequestRef),
}

/// One version of a Preview.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PreviewRef {
    pub name: String,
    pub uid: Option<String>,
    pub generation: Option<i64>,
}

/// One commit of a pull request.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestRef {
    pub number: u32,
    pub head: String,
    /// The digest of everything besides the head that the plan depends on.
    pub basis: String,
    /// A dependency was not ready, so the plan uses that dependency's outputs from the last apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_last_outputs: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fate: Option<Fate>,
}

/// What a pull request does to a member's directory.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all_fields = "camelCase")]
pub enum Fate {
    Removed,
    Moved { path: String, var_files: Vec<String> },
}

impl RunKind {
    pub fn rules(&self) -> &'static Rules {
        match self {
            Self::Recovery => &RECOVERY,
            Self::PullRequest(_) => &PULL_REQUEST,
            other => other.operation().rules(),
        }
    }

    /// What the runner is told to do, and what status shows.
    pub fn operation(&self) -> Operation {
        match self {
            Self::Apply => Operation::Apply,
            Self::Destroy => Operation::Destroy,
            Self::Recovery => Operation::Import,
            Self::DriftCheck => Operation::Check,
            Self::PullRequest(_) => Operation::Plan,
            Self::Task(operation) | Self::Preview(operation, _) => *operation,
        }
    }

    /// Code that nobody has merged yet runs under an identity of its own.
    pub fn runner(&self) -> RunnerKind {
        if self.pull_request().is_some() { RunnerKind::PullRequest } else { RunnerKind::Usual }
    }

    pub fn preview(&self) -> Option<&PreviewRef> {
        if let Self::Preview(_, preview) = self { Some(preview) } else { None }
    }

    pub fn pull_request(&self) -> Option<&PullRequestRef> {
        if let Self::PullRequest(pull_request) = self { Some(pull_request) } else { None }
    }
}

impl PreviewRef {
    pub fn of(preview: &Preview) -> Self {
        let ObjectMeta { name, uid, generation, .. } = preview.metadata.clone();
        Self { name: name.unwrap_or_default(), uid, generation }
    }
}
