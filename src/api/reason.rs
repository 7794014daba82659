//! The reasons of the `Ready` condition, and the one table that gives each its meaning.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Reason {
    Applied,
    Queued,
    Applying,
    Destroying,
    ProviderNotReady,
    DependencyNotReady,
    ReferenceNotFound,
    AwaitingApproval,
    AwaitingRollout,
    WaitingForWindow,
    StateLocked,
    Suspended,
    DeletionProtected,
    Destroyed,
    Released,
    Moving,
    Moved,
    SourceFailed,
    /// Used only for the plan of a pull request.
    MergeConflict,
    InitFailed,
    PlanFailed,
    ApplyFailed,
    DestroyFailed,
    Interrupted,
    TimedOut,
    JobRejected,
    PodNotStarting,
    InvalidSpec,
    DependencyCycle,
    StateMissing,
    StateConflict,
    StateNotSaved,
    SecretConflict,
    Cancelled,
    Rejected,
    PartiallyApplied,
    PolicyDenied,
    UnrecordedResources,
}

/// What a reason asks of the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ReasonKind {
    Ready,
    /// The controller is working on the Configuration.
    Working,
    /// The Configuration continues without intervention once something else has happened.
    Waiting,
    /// The run is retried with backoff.
    Failed,
    /// Nothing happens until a person acts.
    Blocked,
}

impl Reason {
    pub fn kind(self) -> ReasonKind {
        self.row().0
    }

    /// The nearest of the values of `status.apply.state` that KubeVela knows.
    pub fn legacy_state(self) -> &'static str {
        self.row().1
    }

    fn row(self) -> (ReasonKind, &'static str) {
        use ReasonKind::*;
        match self {
            Self::Applied => (Ready, "Available"),
            Self::Queued | Self::Applying => (Working, "ProvisioningAndChecking"),
            Self::Destroying => (Working, "Destroying"),
            Self::ProviderNotReady => (Waiting, "Authorizing"),
            Self::DependencyNotReady
            | Self::ReferenceNotFound
            | Self::AwaitingApproval
            | Self::AwaitingRollout
            | Self::WaitingForWindow
            | Self::StateLocked
            | Self::Moving
            | Self::Moved
            | Self::Suspended => (Waiting, "ProvisioningAndChecking"),
            Self::DeletionProtected | Self::Destroyed | Self::Released => (Waiting, "Destroying"),
            Self::SourceFailed | Self::MergeConflict | Self::InitFailed => (Failed, "TerraformInitError"),
            Self::DestroyFailed => (Failed, "DestroyFailed"),
            Self::PlanFailed
            | Self::ApplyFailed
            | Self::Interrupted
            | Self::TimedOut
            | Self::JobRejected
            | Self::PodNotStarting => (Failed, "ApplyFailed"),
            Self::InvalidSpec | Self::DependencyCycle => (Blocked, "ConfigurationSpecNotValid"),
            Self::StateMissing
            | Self::StateConflict
            | Self::StateNotSaved
            | Self::PolicyDenied
            | Self::UnrecordedResources => (Blocked, "ApplyFailed"),
            Self::Cancelled | Self::Rejected | Self::PartiallyApplied => (Blocked, "ProvisioningAndChecking"),
            Self::SecretConflict => (Blocked, "GeneratingTerraformOutputs"),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The reasons of the `Drifted` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum DriftReason {
    NotChecked,
    NoDrift,
    DriftDetected,
    NewCommit,
    CheckFailed,
}

/// The reasons of the `Polled` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum PollReason {
    Succeeded,
    PollFailed,
    HostNotAllowed,
}

/// The condition, always false, of a Configuration from kubevela/terraform-controller whose state is missing.
pub const ADOPTED: &str = "Adopted";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_reason_with_its_legacy_state() {
        let manual = std::fs::read_to_string("docs/reference/reasons.md").unwrap();
        // serde lists every variant when it meets an unknown one.
        let error_message = serde_json::from_str::<Reason>("\"?\"").unwrap_err().to_string();
        let names: Vec<_> = error_message.split('`').skip(3).step_by(2).collect();
        assert!(names.contains(&"Applied") && names.contains(&"SecretConflict"));
        for name in names {
            let reason: Reason = serde_json::from_value(name.into()).unwrap();
            let row = format!("| `{reason}` | `{}` |", reason.legacy_state());
            assert!(manual.contains(&row), "docs/reference/reasons.md lacks {row}");
        }
    }
}
