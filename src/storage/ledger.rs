//! The controller's memory of one Configuration. Status is derived from this, never the reverse.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::inputs::{Key, Work};
use super::state::Location;
use super::tfstate::Version;
use crate::api::names::ObjectName;
use crate::api::{Operation, Plan, Reason, RunStatus};
use crate::module::providers::Pins;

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
    /// The work of the last run that may have begun applying: what to destroy with.
    pub retained: Option<Work>,
    pub failure: Option<Failure>,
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
    pub plan: Option<Plan>,
    pub pins: Pins,
    pub overridden_backend: Option<String>,

    pub state: Option<KnownState>,
    /// State that has been moved or is no longer needed, and whose Secrets are still to be removed.
    pub discarded: Option<Location>,
    /// Copies of the state, newest first.
    pub history: Vec<Snapshot>,
    /// The value of the `abandon-state` annotation, once it has been acted on.
    pub abandoned: Option<String>,

    /// An apply has succeeded, so the state's outputs mean something.
    pub has_outputs: bool,
    /// The connection Secret, noted before it is created.
    pub published: Option<Published>,
}

impl Ledger {
    /// The region that the infrastructure is in.
    pub fn region(&self) -> Option<&str> {
        self.retained.as_ref()?.recipe.region.as_deref()
    }
}

impl Document for Ledger {
    const KEY: &'static str = "ledger";
    const TYPE: &'static str = "terraform.core.oam.dev/ledger";
    const VERSION: u32 = 1;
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
    pub request: Request,
    pub version: Version,
    /// An apply may have begun, or resources were adopted: losing this state could orphan them.
    pub in_use: bool,
    /// It came with resources that no run of ours has vouched for, so plans need approval.
    pub unverified: bool,
    /// A run ended without storing its last state, so this one is behind reality.
    pub behind: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Request {
    pub namespace: Option<String>,
    pub suffix: Option<String>,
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
}
