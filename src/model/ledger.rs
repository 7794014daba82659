//! The controller's memory of one Configuration. Status is derived from this, never the reverse.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::inputs::{Expected, Key, Options, Work};
use super::module::backend::Backend;
use super::module::providers::Pins;
use super::record::AwsRegion;
use super::state::{Location, RequestedLocation};
use super::tfstate::Version;
use crate::api::names::ObjectName;
use crate::api::{DriftReason, Operation, Plan, Reason, RunStatus};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    pub key: Key,
    /// The UID of the Secret that this was last saved in. Another UID means a restored backup.
    pub saved_in: Option<String>,
    /// The Configuration is gone and its state was kept. Only a successor needs this ledger.
    pub retired: bool,

    /// The run under way. It is noted here before its Job is created.
    pub run: Option<Run>,
    /// The last few runs, newest first, including the one under way.
    pub runs: Vec<RunStatus>,
    /// Every namespace in which a Job, ServiceAccount or Role may have been created.
    pub namespaces: Vec<String>,
    /// The digest of the recipe that is applied in full. Cleared when another run starts.
    pub applied: Option<String>,
    /// What `applied` was, while a correction of drift has yet to begin applying.
    pub correcting: Option<String>,
    /// The work of the last run that may have begun applying: what to destroy with.
    pub retained: Option<Work>,
    pub failure: Option<Failure>,
    /// The controller's image when `failure` or `awaiting` was last found to hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// How many applies have begun. It goes into a plan's id, so that an approval is spent once.
    pub applies: u32,
    /// The attempt whose plan waits for approval.
    pub awaiting: Option<String>,
    /// The digest of the spec's recipe when destroying began. Any other is an edit made since.
    pub doomed: Option<String>,
    /// The last run was a destroy that succeeded.
    pub destroyed: bool,
    /// The report has the ids of resources that were created and never reached the state.
    pub has_strays: bool,
    /// The last run, if its report was refused. Its record still has all that goes into one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreported: Option<Run>,
    pub plan: Option<Plan>,
    pub pins: Pins,
    pub overridden_backend: Option<String>,
    /// `None` if what exists was made by release 0.1.0 or by kubevela/terraform-controller, and no run
    /// has settled the region since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aws_region: Option<AwsRegion>,

    /// The value of the `reconcile` annotation, once it has been acted on.
    pub handled: Option<String>,
    /// What it asked for, until a run has begun applying that.
    pub options: Options,
    /// The digest of the recipe that those options are for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options_for: Option<String>,
    /// The digest of each option's annotation, by its key, once a request has used it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub used_options: Option<BTreeMap<String, String>>,
    /// The last check, or the last apply if that is later.
    pub checked: Option<Checked>,
    /// What the applied recipe was wired to.
    pub consumed: Option<Consumed>,
    /// What kubevela/terraform-controller made for this Configuration, if it managed it before.
    pub predecessor: Option<UpstreamNames>,

    /// At most one of `state` and `external` is set.
    pub state: Option<KnownState>,
    pub external: Option<ExternalState>,
    /// The Secret that says that the external state is this Configuration's.
    pub claim: Option<ObjectName>,
    /// The last pod that was seen to die while it may have held an external lock.
    pub dead_pod: Option<String>,
    /// State that has been moved or is no longer needed, and whose Secrets are still to be removed.
    pub discarded: Option<Location>,
    /// Copies of the state, newest first.
    pub history: Vec<Snapshot>,
    /// The copy of the latest state was refused.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_history_behind: bool,
    /// Copy number 0 holds the state as it was adopted. It is never rotated out.
    pub has_backup: bool,
    /// The value of the `abandon-state` annotation, once it has been acted on.
    pub abandoned: Option<String>,

    /// An apply has succeeded, so the state's outputs mean something.
    pub has_outputs: bool,
    /// An apply has begun and failed since, so the state's outputs are a mix of old and new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub half_applied: Option<HalfApplied>,
    /// The outputs that are null, which a state leaves out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub null_outputs: Vec<String>,
    /// The digest of the outputs, by which dependants tell whether they have seen them.
    pub stamp: Option<String>,
    /// The outputs are those that a run reported, because the state cannot be read.
    pub has_kept_outputs: bool,
    /// The connection Secret, noted before it is created.
    pub published: Option<Published>,
}

impl Ledger {
    /// The state came with resources that no run of ours has vouched for.
    pub fn is_unverified(&self) -> bool {
        self.state.as_ref().is_some_and(|it| it.unverified)
            || self.external.as_ref().is_some_and(|it| it.unverified)
    }

    /// A run that may change something is under way.
    pub fn is_changing(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.operation != Operation::Check)
    }

    /// Forgets the state and all that rested on it, so that the next pass takes what it finds.
    pub fn forget_state(&mut self) {
        (self.state, self.external, self.applied, self.correcting) = (None, None, None, None);
        (self.failure, self.awaiting, self.half_applied, self.has_outputs) = (None, None, None, false);
    }

    /// The number of the copy that has the outputs to show, if the state itself does not.
    pub fn last_good_copy(&self) -> Option<u32> {
        self.half_applied.as_ref()?.last_good_copy
    }

    pub fn last_run(&self) -> Option<u32> {
        self.runs.first().map(|run| run.number)
    }

    /// The region that the infrastructure is in.
    pub fn region(&self) -> Option<&str> {
        self.retained.as_ref()?.recipe.region.as_deref()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub job: ObjectName,
    pub number: u32,
    pub operation: Operation,
    /// The digest of its recipe.
    pub recipe: String,
    /// The digest of all that bears on its success: recipe, credentials and pod.
    pub attempt: String,
    pub started_at: Timestamp,
    /// The external backend that it was given.
    pub backend: Option<Backend>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    pub at: Timestamp,
    pub reason: DriftReason,
    pub has_changes: bool,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Consumed {
    /// The digest of `variablesFrom` and `dependsOn`.
    pub wiring: String,
    /// Each dependency's [`Ledger::stamp`].
    pub stamps: BTreeMap<String, Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct UpstreamNames {
    /// Each is a namespace, and what the Jobs, ConfigMap and Secret in it are named after. The
    /// first is the one that was in use last.
    pub stems: Vec<ObjectName>,
    /// The ServiceAccount that its Jobs ran as, for as long as that exists.
    pub account: Option<Account>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub name: ObjectName,
    /// That is how most clouds tie an identity to it.
    pub is_annotated: bool,
}

/// What runs have reported about a state that the engine stores.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExternalState {
    pub backend: Backend,
    pub expected: Expected,
    /// `None` if a run may have changed it without reporting.
    pub resources: Option<usize>,
    /// As in [`KnownState`].
    pub unverified: bool,
    /// The backend is the chart's default, and follows changes to that.
    pub is_default: bool,
}

impl ExternalState {
    pub fn lineage(&self) -> Option<&str> {
        if let Expected::Continuing(version) = &self.expected { Some(&version.lineage) } else { None }
    }
}

/// The last of the attempts that failed in a row.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Failure {
    pub attempt: String,
    pub count: u32,
    pub at: Timestamp,
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownState {
    pub location: Location,
    /// What the spec asked for. The state moves when this changes, never because a default did.
    pub request: RequestedLocation,
    pub version: Version,
    /// An apply may have begun, or resources were adopted: losing this state could orphan them.
    pub in_use: bool,
    /// It came with resources that no run of ours has vouched for, so plans need approval.
    pub unverified: bool,
    /// A run ended without storing its last state, so this one is behind reality.
    pub behind: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Snapshot {
    pub number: u32,
    pub version: Version,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Published {
    pub secret: ObjectName,
    /// The digest of the data that it was given.
    pub digest: String,
    /// It outlives the Configuration.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retain: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HalfApplied {
    /// The copy of the state as the last apply that succeeded left it. It is not rotated out.
    pub last_good_copy: Option<u32>,
}
