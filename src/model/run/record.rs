//! A run's progress and result.
//!
//! The record is also a fence. A runner does nothing until it has claimed the record, and the
//! controller gives up on a run only by closing it; both are compare-and-swap. So a run executes
//! at most once, and never after it was given up.
//!
//! Module code can write the record. A false record must mislead only its own Configuration.

use std::collections::{BTreeSet, HashSet};

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

pub use super::creation::{Creation, CreationProgress};
use super::progress::RunProgress;
use crate::api::{Plan, Reason, RunResult};
use crate::model::module::outputs::Outputs;
use crate::model::module::providers::Pins;
use crate::model::state::claim::Sample;
use crate::model::state::tfstate::Version;

/// Advice for a pod that runs out of memory or disk. Either the runner or the kubelet may notice.
pub const OUT_OF_MEMORY: &str =
    "The pod ran out of memory. Raise limits.memory in spec.runner.resources, or in the chart's resources.";
pub const OUT_OF_DISK: &str =
    "The pod ran out of disk. Raise ephemeral-storage in spec.runner.resources, or in the chart's resources.";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// The name of the run's Job.
    pub run: String,
    /// The pod that claimed the run.
    pub pod: Option<String>,
    /// Stored before the engine may change anything.
    pub applying: bool,
    /// The exact revision of the source that was fetched.
    #[serde(rename = "commit")]
    pub revision: Option<String>,
    /// The author, as named in the commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_author: Option<String>,
    /// The local modules that the module calls, and the targets of its links, from the repository's root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine_version: Option<String>,
    /// `engine_version` is in an image, from which the next pod must copy the engine.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_engine_image: bool,
    /// `engine_version` came from the engine's releases.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub engine_was_downloaded: bool,
    /// The module is a Terragrunt unit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unit: bool,
    /// The unit has a backend of its own, which the next run must use.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_module_backend: bool,
    /// The plan was made with `mock_outputs`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_mock_outputs: bool,
    pub plan: Option<Plan>,
    /// The plan has something to apply, if only to outputs.
    pub has_changes: bool,
    /// Equal for two plans with the same changes. Set only if the inputs have a key for the fingerprint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The plan needed approval, and matched the approved plan.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_approved: bool,
    /// The controller has the plan, and the run waits for the reports of the plan's outside checks.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaits_checks: bool,
    /// The plan as the engine shows it, gzipped.
    pub readable_plan: Option<ByteString>,
    /// A [`crate::model::plan::Diff`], packed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<ByteString>,
    #[serde(skip_serializing_if = "RunProgress::is_empty")]
    pub progress: RunProgress,
    /// A state that the controller cannot read itself, because it is external or encrypted.
    pub state: Option<Reported>,
    /// `state` is from after the apply, not from before.
    pub is_state_final: bool,
    /// An external state from before the run, gzipped.
    pub backup: Option<ByteString>,
    pub unsaved: Option<Unsaved>,
    pub pins: Option<Pins>,
    /// The outputs that the plan has. A state leaves out those that are null.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output_names: Vec<String>,
    /// An address to replace matches no resource, so a retry should not request the replacement.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_request_refused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_region: Option<AwsRegion>,
    /// The type of the module's own backend, which was overridden unless the spec asks for it.
    pub overridden_backend: Option<String>,
    /// Resources that the plan creates and that the stored state does not list yet.
    pub unrecorded: Vec<Creation>,
    /// The addresses that a recovery has brought into the state, or found there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recovered: Vec<String>,
    /// How many pieces the state needs. The runner may not create Secrets, so it requests them here.
    pub pieces: usize,
    /// The parts of the providers' fast path that the run has left to the engine.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub fallbacks: BTreeSet<Fallback>,
    /// The end of the engine's output.
    pub log: String,
    pub outcome: Option<Outcome>,
}

impl Record {
    /// The most that the plan, the outputs and the backup may each take up, compressed.
    pub const MAX_PART: usize = 256 * 1024;
    /// A run that edits the state has almost no plan, which leaves more room for the backup.
    pub const MAX_BACKUP_BEFORE_EDIT: usize = 2 * Self::MAX_PART;
    /// The resources most likely to exist come first.
    pub const MAX_UNRECORDED: usize = 500;

    /// Adds the resources created since `unrecorded` was last updated. `created` is oldest first.
    pub fn add_created(&mut self, created: impl DoubleEndedIterator<Item = Creation>) {
        let earlier = std::mem::take(&mut self.unrecorded);
        let mut seen = HashSet::new();
        let distinct = created.rev().chain(earlier).filter(|creation| seen.insert(creation.address.clone()));
        self.unrecorded = distinct.take(Self::MAX_UNRECORDED).collect();
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Reported {
    /// `None` if there is no state, or one that holds nothing.
    pub version: Option<Version>,
    pub resources: usize,
    /// `None` if the outputs are too large.
    pub outputs: Option<Outputs>,
    /// In the same format as in the report.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addresses: Option<ByteString>,
    #[serde(default, skip_serializing_if = "Sample::is_empty")]
    pub sample: Sample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fallback {
    /// A package could not be fetched, unpacked or verified.
    Installation,
    /// A provider or the engine speaks a plugin protocol that the proxy does not know.
    Protocol,
    /// A schema has a part that the proxy does not know.
    Schema,
}

impl Fallback {
    pub const ALL: [Self; 3] = [Self::Installation, Self::Protocol, Self::Schema];

    pub fn label(self) -> &'static str {
        match self {
            Self::Installation => "installation",
            Self::Protocol => "protocol",
            Self::Schema => "schema",
        }
    }
}

/// Which region the AWS provider was left to use.
///
/// The provider prefers `AWS_REGION`, which EKS sets to the cluster's region, to `AWS_DEFAULT_REGION`.
/// Resources that were created with only the latter, as kubevela/terraform-controller creates them, may be
/// in the cluster's region, and must stay there.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AwsRegion {
    AsSpecified,
    OfThePod(String),
}

/// A state that its external backend has not accepted.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Unsaved {
    pub version: Version,
    pub why: String,
}

/// Reported outputs, kept for as long as they are current.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct KeptOutputs(pub Outputs);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Succeeded,
    AwaitingApproval,
    /// The plan is ready to apply, and waits only for a change window.
    WaitingForWindow,
    /// Cancelled before the run began, or a check or a preview that was cancelled for another run.
    Withdrawn,
    Failed {
        reason: Reason,
        message: String,
    },
}

impl Outcome {
    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::Failed { reason, message: message.into() }
    }

    /// The run's result as status and the history show it.
    pub fn result(&self) -> RunResult {
        match self {
            Self::Succeeded => RunResult::Succeeded,
            Self::AwaitingApproval => RunResult::AwaitingApproval,
            Self::WaitingForWindow => RunResult::WaitingForWindow,
            Self::Withdrawn => RunResult::Withdrawn,
            Self::Failed { reason, .. } => RunResult::Failed(*reason),
        }
    }
}
