//! Whether the infrastructure matches the spec, and the result of the last attempt to make them match.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Operation, Reason};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SyncStatus {
    pub applied: Applied,
    pub last_attempt: LastAttempt,
    pub streak: Option<Streak>,
    pub hold: Option<Hold>,
    /// Unlike the last attempt, the failed run is kept across edits, requests and new commits.
    pub failed_run: Option<FailedRun>,
    /// The controller's image when a run was last started or held up. Another image means an upgrade since.
    pub image: Option<String>,
}

/// Each string is the digest of a recipe.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Applied {
    /// A run is needed, whatever the spec says.
    #[default]
    Nothing,
    /// This recipe is applied in full.
    Recipe(String),
    /// This recipe was applied in full, but a check has found drift that is to be corrected.
    CorrectionDue(String),
    /// A run to correct the drift has started, and has changed nothing yet.
    Correcting(String),
}

/// An attempt is a run with certain inputs. The result of one attempt says nothing about another.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LastAttempt {
    #[default]
    None,
    Failed(Failure),
    /// Once approved, the attempt's plan may still have to wait for a window.
    AwaitingApproval {
        attempt: String,
    },
    /// The attempt's plan needs no approval.
    WaitingForWindow {
        attempt: String,
    },
}

/// The last of the runs that failed in a row.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Failure {
    pub attempt: String,
    pub count: u32,
    pub at: Timestamp,
    pub reason: Reason,
    pub message: String,
}

/// The last apply or destroy that has failed, until a later run gets further.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct FailedRun {
    pub number: u32,
    pub reason: Reason,
    pub message: String,
}

/// How often in a row one recipe has failed. Unlike [`Failure::count`], the streak continues when
/// credentials rotate.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Streak {
    pub recipe: String,
    pub count: u32,
}

/// A person has cut a run short or narrowed it. The remaining changes wait until an input changes or a
/// person requests a run.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Hold {
    pub operation: Operation,
    /// The digest of the recipe that is held back.
    pub recipe: String,
    pub reason: Reason,
    pub message: String,
}

impl Applied {
    /// The recipe that is applied in full, if no run has started since.
    pub fn recipe(&self) -> Option<&str> {
        match self {
            Self::Recipe(recipe) | Self::CorrectionDue(recipe) => Some(recipe),
            Self::Nothing | Self::Correcting(_) => None,
        }
    }

    /// The recipe that counts as applied again if the correction of drift is dropped.
    pub fn pending_correction(&self) -> Option<&str> {
        match self {
            Self::CorrectionDue(recipe) | Self::Correcting(recipe) => Some(recipe),
            Self::Nothing | Self::Recipe(_) => None,
        }
    }

    /// From now on a run is needed, until a run succeeds.
    pub fn invalidate(&mut self) {
        *self = self.pending_correction().map_or(Self::Nothing, |recipe| Self::Correcting(recipe.to_owned()));
    }
}

impl SyncStatus {
    pub fn failure(&self) -> Option<&Failure> {
        if let LastAttempt::Failed(failure) = &self.last_attempt { Some(failure) } else { None }
    }

    /// The attempt whose plan waits for approval.
    pub fn awaiting_approval(&self) -> Option<&str> {
        if let LastAttempt::AwaitingApproval { attempt } = &self.last_attempt { Some(attempt) } else { None }
    }

    /// The attempt whose plan waits, for approval or for a window.
    pub fn waiting_plan(&self) -> Option<&str> {
        match &self.last_attempt {
            LastAttempt::AwaitingApproval { attempt } | LastAttempt::WaitingForWindow { attempt } => {
                Some(attempt)
            }
            LastAttempt::None | LastAttempt::Failed(_) => None,
        }
    }

    /// Makes a run necessary at once.
    pub fn reset(&mut self) {
        self.applied = Applied::Nothing;
        self.forget_attempts();
    }

    /// Earlier attempts no longer affect the next attempt.
    pub fn forget_attempts(&mut self) {
        (self.last_attempt, self.streak, self.hold) = (LastAttempt::None, None, None);
    }

    /// Called when the attempted work is done.
    pub fn forget_failures(&mut self) {
        self.forget_attempts();
        self.failed_run = None;
    }

    /// How many runs of this recipe have just failed.
    pub fn failures_of(&self, recipe: &str) -> u32 {
        self.streak.as_ref().filter(|streak| streak.recipe == recipe).map_or(0, |streak| streak.count)
    }

    pub fn extend_streak(&mut self, recipe: &str) {
        self.streak =
            Some(Streak { recipe: recipe.into(), count: self.failures_of(recipe).saturating_add(1) });
    }

    pub fn fail(&mut self, attempt: &str, reason: Reason, message: String, at: Timestamp) {
        let earlier =
            self.failure().filter(|failure| failure.attempt == attempt).map_or(0, |failure| failure.count);
        let count = earlier.saturating_add(1);
        self.last_attempt =
            LastAttempt::Failed(Failure { attempt: attempt.to_owned(), count, at, reason, message });
    }

    /// A run with other inputs starts its own count of failures.
    pub fn forget_failure_unless_of(&mut self, attempt: &str) {
        if self.failure().is_some_and(|failure| failure.attempt != attempt) {
            self.last_attempt = LastAttempt::None;
        }
    }

    /// The waiting plan, if there is one, can no longer be approved.
    pub fn withdraw_plan(&mut self) {
        if self.waiting_plan().is_some() {
            self.last_attempt = LastAttempt::None;
        }
    }

    pub fn want_correction(&mut self) {
        if let Some(recipe) = self.applied.recipe() {
            self.applied = Applied::CorrectionDue(recipe.to_owned());
        }
    }

    /// A correction that has changed nothing yet leaves no trace when it is no longer wanted.
    pub fn drop_correction(&mut self) {
        if let Some(recipe) = self.applied.pending_correction() {
            (self.applied, self.last_attempt) = (Applied::Recipe(recipe.to_owned()), LastAttempt::None);
        }
    }
}
