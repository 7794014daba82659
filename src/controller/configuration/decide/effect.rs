//! What `decide` can ask for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::RunnerSpec;
use crate::api::names::ObjectName;
use crate::controller::configuration::observed::refusals::OptionalWrite;
use crate::controller::reporting::notice::Notice;
use crate::model::inputs::Inputs;
use crate::model::ledger::{History, Ledger};
use crate::model::module::outputs::Outputs;
use crate::model::record::Record;
use crate::model::state::Location;

/// Effects are carried out in order, but for [`Effect::goes_with`], and the first failure ends the
/// reconcile. Each can be repeated.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    AddFinalizer,
    RemoveFinalizer,
    /// Fails if the ledger is no longer as it was observed.
    SaveLedger(Box<Ledger>),
    DeleteLedger,

    WriteInputs(Box<Inputs>),
    /// Sets up the record, the lock, and the identity and rights of a runner in `namespace`.
    PrepareRunner {
        namespace: String,
        state: Option<Location>,
        /// The pod runs as another ServiceAccount.
        lends_token: bool,
    },
    CreateJob {
        job: ObjectName,
        pod: Box<RunnerSpec>,
    },
    /// Fails if the runner has written the record since it was observed.
    CloseRun(Box<Record>),
    DeleteJob(ObjectName),
    /// Makes room in a quota.
    RemoveFinishedJobs {
        namespace: String,
    },
    DeletePod {
        pod: ObjectName,
        grace_seconds: u32,
    },
    /// Removes the token that a pod with another identity was lent, if it was.
    RevokeToken {
        namespace: String,
    },
    /// Keys that are not given keep their value, and those given as empty go.
    WriteReport {
        secret: ObjectName,
        entries: BTreeMap<String, Vec<u8>>,
    },
    RemoveReport,
    /// Removes everything else that was made for runs, in these namespaces and the controller's own.
    RemoveHelpers {
        namespaces: Vec<String>,
    },

    /// Fails if there is a state already.
    CreateState {
        at: Location,
        packed: Arc<[u8]>,
    },
    AddPieces {
        at: Location,
        count: usize,
    },
    /// Gives the first `count` pieces our labels and finalizer. Fails if another has claimed them.
    ClaimState {
        at: Location,
        count: usize,
    },
    /// Removes the staged copy, and the pieces after the first `count`. Fails if the state is locked,
    /// or if its base no longer has the `resourceVersion` that was `seen`.
    TrimState {
        at: Location,
        count: usize,
        seen: Option<String>,
    },
    UnprotectState(Location),
    RemoveState(Location),
    ReleaseLock {
        at: Location,
        id: String,
    },
    SaveSnapshot {
        number: u32,
        packed: Arc<[u8]>,
    },
    RemoveSnapshot {
        number: u32,
    },

    KeepOutputs(Outputs),
    RemoveOutputs,
    /// Creates the Secret that makes an external state ours. Fails if it exists.
    Claim(ObjectName),
    /// Deletes that Secret if it is ours.
    Unclaim(ObjectName),
    /// Removes the Jobs, ConfigMaps and Secrets that kubevela/terraform-controller named after these.
    RemoveUpstreamObjects(Vec<ObjectName>),

    /// Gives the connection Secret our labels.
    ClaimConnection,
    Publish {
        secret: ObjectName,
        data: BTreeMap<String, Vec<u8>>,
    },
    /// Deletes the Secret if it is ours.
    Unpublish(ObjectName),

    Announce(Notice),
}

impl Effect {
    /// Which kind of write this is, if a reconcile can do without it.
    pub fn optional_write(&self) -> Option<OptionalWrite> {
        match self {
            Self::WriteReport { .. } => Some(OptionalWrite::Report),
            Self::SaveSnapshot { number, .. } if *number != History::BACKUP => Some(OptionalWrite::History),
            Self::AddPieces { .. } => Some(OptionalWrite::Pieces),
            _ => None,
        }
    }

    pub fn starts_a_run(&self) -> bool {
        matches!(self, Self::WriteInputs(_) | Self::PrepareRunner { .. } | Self::CreateJob { .. })
    }

    /// Whether it may be carried out at the same time as the next: they touch different objects,
    /// and either may be done without the other. `PrepareRunner` may not: beside the last run's inputs, a
    /// new and empty record would let that run's pod claim it after it was called off.
    pub fn goes_with(&self, next: &Self) -> bool {
        matches!(
            (self, next),
            (Self::WriteReport { .. }, Self::RevokeToken { .. })
                | (Self::RevokeToken { .. }, Self::SaveSnapshot { .. })
        )
    }
}
