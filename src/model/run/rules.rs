//! The rules for each [kind of run](super::kind::RunKind), side by side.

use Gate::{
    Approval, Backoff, Dependants, Dependencies, Hold, StateCopied, StorageLimit, Suspend, Unrecorded, Window,
};

use crate::api::Operation;

pub struct Rules {
    pub writes: Writes,
    pub shows: Shows,
    /// In addition to the gates of every run: a valid spec, the policies, the lock and a free slot.
    pub gates: &'static [Gate],
    pub yields_to: YieldsTo,
    pub result: ResultGoesTo,
}

const APPLY: Rules = Rules {
    writes: Writes::Infrastructure,
    shows: Shows::Plan,
    gates: &[Suspend, Dependencies, Hold, Unrecorded, Approval, StorageLimit, Window, Backoff],
    yields_to: YieldsTo::Nothing,
    result: ResultGoesTo::ReadyCondition,
};
const DESTROY: Rules = Rules { gates: &[Hold, Unrecorded, Dependants, Approval, Window, Backoff], ..APPLY };

const REFRESH: Rules = Rules {
    writes: Writes::State,
    shows: Shows::Plan,
    gates: &[Suspend, Dependencies, Approval, Backoff],
    yields_to: YieldsTo::Nothing,
    result: ResultGoesTo::Event,
};
const STATE_EDIT: Rules = Rules {
    shows: Shows::StateEdit,
    gates: &[Suspend, Dependencies, Approval, Backoff, StateCopied],
    ..REFRESH
};
pub(super) const RECOVERY: Rules = Rules { gates: &[Suspend, Approval, Backoff, StateCopied], ..STATE_EDIT };

const DRIFT_CHECK: Rules = Rules {
    writes: Writes::Nothing,
    shows: Shows::Plan,
    gates: &[Suspend, Dependencies],
    yields_to: YieldsTo::AnyRun,
    result: ResultGoesTo::DriftedCondition,
};
const PREVIEW: Rules =
    Rules { yields_to: YieldsTo::Writers, result: ResultGoesTo::PreviewStatus, ..DRIFT_CHECK };
const INSPECTION: Rules = Rules { shows: Shows::Text, ..PREVIEW };
/// A pull request's plan does not wait for a dependency, since the pull request may be the fix for one.
pub(super) const PULL_REQUEST: Rules =
    Rules { gates: &[Suspend], result: ResultGoesTo::PullRequestComment, ..PREVIEW };

impl Operation {
    /// The rules of the usual kind of run with this operation.
    pub(super) fn rules(self) -> &'static Rules {
        match self {
            Self::Apply => &APPLY,
            Self::Destroy => &DESTROY,
            Self::Refresh => &REFRESH,
            Self::Import | Self::StateMove | Self::StateRemove => &STATE_EDIT,
            Self::Check => &DRIFT_CHECK,
            Self::Plan | Self::Diff => &PREVIEW,
            Self::Show => &INSPECTION,
        }
    }

    pub fn writes(self) -> Writes {
        self.rules().writes
    }

    /// Only a run that writes the state takes the lock, needs approval and shows in `Ready`.
    pub fn writes_state(self) -> bool {
        self.writes() != Writes::Nothing
    }

    pub fn shows(self) -> Shows {
        self.rules().shows
    }

    /// Whether the operation edits the state directly, in which case the state is copied first.
    pub fn edits_state(self) -> bool {
        self.shows() == Shows::StateEdit
    }

    /// Whether a Preview or a pull request asks for this operation.
    pub fn is_preview(self) -> bool {
        self.rules().result == ResultGoesTo::PreviewStatus
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Writes {
    /// The infrastructure and the state. Only such a run is retried until it succeeds.
    Infrastructure,
    State,
    /// The run holds no lock, and its Role cannot write the state.
    Nothing,
}

/// What a run gives people and policies to look at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shows {
    /// The engine's plan.
    Plan,
    /// The addresses that an `import` or a `state` command would change.
    StateEdit,
    /// A command's output. There are no changes for rules or outside checks to judge.
    Text,
}

/// What can keep a run of only some kinds from starting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gate {
    /// `spec.suspend` is set.
    Suspend,
    /// A Configuration that this one depends on is not ready.
    Dependencies,
    /// A person has cancelled the last such run, or limited it to targets.
    Hold,
    /// A killed run has created resources that the state lacks.
    Unrecorded,
    /// Other Configurations depend on this one.
    Dependants,
    /// The plan waits for approval, or was rejected.
    Approval,
    /// The states of the namespace are over their limit.
    StorageLimit,
    /// No change window is open.
    Window,
    /// The delay after a failure is not over.
    Backoff,
    /// The history has no copy of the state yet.
    StateCopied,
}

/// For which other runs of the Configuration a run is cancelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum YieldsTo {
    Nothing,
    /// A run that writes the state, once nothing else blocks that run.
    Writers,
    /// Any run that is due, unless its plan is waiting.
    AnyRun,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ResultGoesTo {
    ReadyCondition,
    Event,
    DriftedCondition,
    PreviewStatus,
    /// The result is not added to the run history.
    PullRequestComment,
}
