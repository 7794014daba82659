//! The reasons for which a reconcile stops short of its goal.

use jiff::Timestamp;

use super::effect::Effect;
use crate::api::{Operation, Reason};
use crate::controller::configuration::slots::Priority;
use crate::model::invalid::Invalid;

pub type Step<T = ()> = Result<T, Halt>;

#[derive(Clone, Debug)]
pub enum Halt {
    /// A run is under way.
    Running {
        operation: Operation,
        message: String,
    },
    Waiting(Waiting),
    Failed(Failed),
    Invalid(Invalid),
    Blocked(Blocked),
    /// The effects so far make the observation stale, so another reconcile follows at once.
    LookAgain(String),
}

/// Something else has to happen first, and then the Configuration goes on by itself.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub reason: Reason,
    pub message: String,
    /// For something that no watch reports.
    pub recheck_at: Option<Timestamp>,
    /// What the controller does to end the wait.
    pub remedies: Vec<Effect>,
    /// Set while waiting for a slot among the runs that may run concurrently.
    pub slot: Option<Priority>,
    /// The awaited object does not exist, and only a person is known to create it.
    pub is_missing: bool,
}

/// An attempt has failed.
#[derive(Clone, Debug)]
pub struct Failed {
    pub reason: Reason,
    pub message: String,
    /// How many attempts in a row have failed.
    pub attempts: u32,
    pub retry_at: Option<Timestamp>,
}

/// Going on could do harm, so nothing happens until a person acts.
#[derive(Clone, Debug)]
pub struct Blocked {
    pub reason: Reason,
    pub message: String,
}

impl Halt {
    pub fn reason(&self) -> Reason {
        match self {
            Self::Running { operation: Operation::Destroy, .. } => Reason::Destroying,
            Self::Running { operation, .. } if operation.writes_state() => Reason::Applying,
            Self::Running { .. } => Reason::Applied,
            Self::Waiting(Waiting { reason, .. })
            | Self::Failed(Failed { reason, .. })
            | Self::Blocked(Blocked { reason, .. }) => *reason,
            Self::Invalid(_) => Reason::InvalidSpec,
            Self::LookAgain(_) => Reason::Queued,
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Running { message, .. }
            | Self::Waiting(Waiting { message, .. })
            | Self::Failed(Failed { message, .. })
            | Self::Invalid(Invalid { message, .. })
            | Self::Blocked(Blocked { message, .. })
            | Self::LookAgain(message) => message,
        }
    }

    /// A plan has been made, and may not be applied yet.
    pub fn is_about_a_plan(&self) -> bool {
        matches!(self.reason(), Reason::AwaitingApproval | Reason::WaitingForWindow | Reason::Rejected)
    }

    /// The halt ends soon and needs no person, so even a deletion that keeps everything waits for the halt to end.
    pub fn is_brief(&self) -> bool {
        self.reason() == Reason::Queued
    }
}

impl Waiting {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let is_missing = matches!(reason, Reason::ProviderNotReady | Reason::ReferenceNotFound);
        Self {
            reason,
            message: message.into(),
            recheck_at: None,
            remedies: Vec::new(),
            slot: None,
            is_missing,
        }
    }

    /// The message, if the awaited object does not exist.
    pub fn missing(&self) -> Option<String> {
        self.is_missing.then(|| self.message.clone())
    }

    pub fn recheck_at(self, time: Timestamp) -> Self {
        Self { recheck_at: Some(time), ..self }
    }
}

impl Blocked {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl From<Waiting> for Halt {
    fn from(waiting: Waiting) -> Self {
        Self::Waiting(waiting)
    }
}

impl From<Failed> for Halt {
    fn from(failed: Failed) -> Self {
        Self::Failed(failed)
    }
}

impl From<Invalid> for Halt {
    fn from(invalid: Invalid) -> Self {
        Self::Invalid(invalid)
    }
}

impl From<Blocked> for Halt {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}
