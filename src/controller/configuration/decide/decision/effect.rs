//! What `decide` can ask for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::names::{ObjectName, RunnerKind};
use crate::api::{OutsideCheck, PreviewStatus, RunnerSpec};
use crate::controller::configuration::observed::refusals::OptionalWrite;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{History, Ledger};
use crate::model::module::outputs::Outputs;
use crate::model::notification::Notification;
use crate::model::policy::checks::CheckResult;
use crate::model::run::engines::Offer;
use crate::model::run::inputs::Inputs;
use crate::model::run::kind::PreviewRef;
use crate::model::run::record::Record;
use crate::model::spec::connection;
use crate::model::state::Location;
use crate::model::state::claim::Sample;

/// Effects are carried out in order, except as [`Effect::can_run_concurrently_with`] allows, and the first failure ends the
/// reconcile. Each effect can be repeated.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    AddFinalizer,
    RemoveFinalizer,
    /// Fails if the ledger is no longer as it was observed.
    SaveLedger(Box<Ledger>),
    DeleteLedger,
    /// Removes the Jobs, ConfigMaps and Secrets that kubevela/terraform-controller named after these names.
    RemoveUpstreamObjects(Vec<ObjectName>),
    /// Copies the history, the report, the outputs and the Flux artifacts to the Configuration `to`, transfers
    /// the state, the state's claim and the connection Secret, and finally creates the ledger of `to`. Fails if
    /// `to` already has a ledger.
    HandOver {
        to: ObjectName,
        ledger: Box<Ledger>,
    },
    CreateEvent(EventMessage),
    /// Puts a message into the outbox of each Notifier that wants it.
    Notify(Box<Notification>),
    Runner(RunnerEffect),
    Check(CheckEffect),
    Report(ReportEffect),
    Request(RequestEffect),
    State(StateEffect),
    Outputs(OutputsEffect),
}

/// A run's Job and pod, and what they are given.
#[derive(Clone, Debug, PartialEq)]
pub enum RunnerEffect {
    /// Copies a Flux artifact into Secrets, unless the copy exists. `url` is `None` once Flux has another artifact.
    StoreArtifact {
        digest: String,
        url: Option<String>,
    },
    RemoveArtifact(String),
    WriteInputs(Box<Inputs>),
    /// Sets up the record, the lock, and the identity and rights of a runner.
    PrepareRunner(RunnerNeeds),
    CreateJob {
        job: ObjectName,
        kind: RunnerKind,
        pod: Box<RunnerSpec>,
        /// The pod copies the engine out of its image.
        engine: Option<Offer>,
    },
    /// Removes the runner's ServiceAccount from these namespaces, its rights, and then its record.
    RemoveRunner {
        namespaces: Vec<String>,
        state: Option<Location>,
    },
    RemoveInputs,
    /// Removes the pull request runner's ServiceAccount, rights and inputs.
    RemovePullRequestRunner {
        namespaces: Vec<String>,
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
    /// Deletes the pod with its own grace period, in which the engine stops and the state is saved.
    StopPod(ObjectName),
    /// Removes the token that was lent to a pod with another identity, if there is one.
    RevokeToken {
        namespace: String,
    },
    /// Removes everything else that was made for runs, in these namespaces and the controller's own.
    RemoveHelpers {
        namespaces: Vec<String>,
    },
}

/// The outside checks of a policy.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckEffect {
    /// `run` is the name of the run's own Job.
    CreateCheckJob { job: ObjectName, run: String, check: Box<OutsideCheck> },
    /// Gives the run these reports, each with the log of its pod as the output.
    ReportChecks { run: String, reports: Vec<(CheckResult, Option<ObjectName>)> },
    /// Removes the Jobs of outside checks, and the plan that those Jobs were given.
    RemoveChecks,
}

/// The report Secret.
#[derive(Clone, Debug, PartialEq)]
pub enum ReportEffect {
    /// Keys that are not given keep their value, and keys with an empty value are removed.
    WriteReport {
        secret: ObjectName,
        entries: BTreeMap<String, Vec<u8>>,
    },
    RemoveReport,
    /// For a report that outlives its Configuration.
    RemoveRunHistory,
}

/// The Approvals and Previews that people have made.
#[derive(Clone, Debug, PartialEq)]
pub enum RequestEffect {
    RemoveApproval(String),
    /// Fails if the Preview has been replaced by another of its name.
    WritePreviewStatus {
        preview: PreviewRef,
        status: Box<PreviewStatus>,
    },
    RemovePreview(String),
}

/// The state, its lock, its copies and its claim.
#[derive(Clone, Debug, PartialEq)]
pub enum StateEffect {
    /// Fails if there is a state already.
    CreateState {
        at: Location,
        packed: Arc<[u8]>,
    },
    AddPieces {
        at: Location,
        count: usize,
    },
    /// Gives the first `count` pieces our labels and finalizer. Fails if another Configuration has claimed them.
    ClaimState {
        at: Location,
        count: usize,
    },
    /// Removes the staged copy, and the pieces after the first `count`. Fails if the state is locked,
    /// or if its base no longer has `base_version` as its `resourceVersion`.
    TrimState {
        at: Location,
        count: usize,
        base_version: Option<String>,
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
    /// Creates the Secret that claims an external state. Fails if the Secret exists.
    Claim {
        name: ObjectName,
        /// The name of the first claim to the lineage.
        first: String,
        sample: Sample,
    },
    /// Deletes the claim's Secret if it is ours.
    Unclaim(ObjectName),
}

/// The Secrets that hold the module's outputs.
#[derive(Clone, Debug, PartialEq)]
pub enum OutputsEffect {
    KeepOutputs(Outputs),
    RemoveOutputs,
    /// Gives the connection Secret our labels.
    ClaimConnection,
    Publish {
        secret: ObjectName,
        content: connection::Content,
        /// The labels that the spec no longer has.
        stale_labels: Vec<String>,
        stale_annotations: Vec<String>,
    },
    /// Deletes the Secret if it is ours.
    Unpublish(ObjectName),
}

macro_rules! effect_from {
    ($($group:ident($type:ty)),*) => {$(
        impl From<$type> for Effect {
            fn from(effect: $type) -> Self {
                Self::$group(effect)
            }
        }
    )*};
}

effect_from!(
    Runner(RunnerEffect),
    Check(CheckEffect),
    Report(ReportEffect),
    Request(RequestEffect),
    State(StateEffect),
    Outputs(OutputsEffect)
);

#[derive(Clone, Debug, PartialEq)]
pub struct RunnerNeeds {
    pub kind: RunnerKind,
    /// The namespace of the runner's Job.
    pub namespace: String,
    pub state: Option<Location>,
    /// The state's Lease is known to exist.
    pub has_lease: bool,
    pub writes_state: bool,
    /// The pod runs as another ServiceAccount.
    pub lends_token: bool,
    /// The digest of the Flux artifact that the runner reads.
    pub artifact: Option<String>,
    pub has_checks: bool,
}

impl Effect {
    /// Which kind of write this is, if a reconcile can do without it.
    pub fn optional_write(&self) -> Option<OptionalWrite> {
        match self {
            Self::Report(ReportEffect::WriteReport { .. }) => Some(OptionalWrite::Report),
            Self::State(StateEffect::SaveSnapshot { number, .. }) if *number != History::BACKUP => {
                Some(OptionalWrite::History)
            }
            Self::State(StateEffect::AddPieces { .. }) => Some(OptionalWrite::Pieces),
            Self::Check(CheckEffect::CreateCheckJob { job, .. }) => {
                Some(OptionalWrite::Check(job.name.clone()))
            }
            _ => None,
        }
    }

    /// Whether the effect changes nothing that a reconcile of an idle Configuration reads.
    pub fn is_cleanup_only(&self) -> bool {
        matches!(
            self,
            Self::Runner(RunnerEffect::RemoveRunner { .. }) | Self::Runner(RunnerEffect::RemoveInputs)
        )
    }

    pub fn starts_a_run(&self) -> bool {
        matches!(
            self,
            Self::Runner(RunnerEffect::StoreArtifact { .. })
                | Self::Runner(RunnerEffect::WriteInputs(_))
                | Self::Runner(RunnerEffect::PrepareRunner(_))
                | Self::Runner(RunnerEffect::CreateJob { .. })
        )
    }

    /// Whether this effect may run concurrently with `next`: the two touch different objects, and either may be
    /// done without the other. `PrepareRunner` may not: beside the last run's inputs, a new and empty record
    /// would let that run's pod claim the record after the run was cancelled.
    pub fn can_run_concurrently_with(&self, next: &Self) -> bool {
        matches!(
            (self, next),
            (Self::Report(ReportEffect::WriteReport { .. }), Self::Runner(RunnerEffect::RevokeToken { .. }))
                | (
                    Self::Report(ReportEffect::WriteReport { .. })
                        | Self::Runner(RunnerEffect::RevokeToken { .. }),
                    Self::State(StateEffect::SaveSnapshot { .. })
                )
        )
    }
}
