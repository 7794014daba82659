//! The ways in which a run ends early.

use std::process::ExitStatus;

use crate::api::Reason;
use crate::model::run::record::Outcome;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot find the API server: {0}")]
    Config(#[from] kube::config::InClusterError),
    #[error("cannot set up a client: {0}")]
    Client(#[from] kube::Error),
    #[error(transparent)]
    Storage(#[from] crate::store::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("this run was called off, or another pod has it")]
    Fenced,
    #[error("the run failed")]
    Failed,
}

/// Why a run ends before its last step has succeeded.
pub enum Abort {
    Exited(Reason, ExitStatus),
    With(Outcome),
    Error(Error),
}

impl Abort {
    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::With(Outcome::failed(reason, message))
    }
}
