//! The ledger is the controller's memory of one Configuration. Status is derived from it, never the
//! reverse, so wiping a status loses nothing.
//!
//! Each part has its own transitions. The transitions that span several parts are here.

mod deletion;
mod deployed;
mod history;
mod outputs;
mod pull_requests;
mod request;
mod runs;
mod source;
mod state;
mod sync;
mod transfer;
mod unrecorded;
mod upstream;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::deletion::{Deletion, Destroy};
pub use self::deployed::{Consumed, Deployed};
pub use self::history::{History, Snapshot};
pub use self::outputs::{HalfApplied, OutputsRecord, Published};
pub use self::pull_requests::{
    ForgeHealth, HeadPlan, Merge, PlanFailure, PostMergeApply, PullRequest, PullRequests,
};
pub use self::request::RunRequest;
pub use self::runs::{MAX_RECENT, RequiredApproval, Run, Runs};
pub use self::source::{PollResult, SourceRecord, Tracked};
pub use self::state::{ExternalState, KnownState, Rollback, StateRecord, StateStore};
pub use self::sync::{Applied, FailedRun, Failure, Hold, LastAttempt, Streak, SyncStatus};
pub use self::transfer::Transfer;
pub use self::unrecorded::{Recovery, Unrecorded};
pub use self::upstream::{UpstreamNames, UpstreamServiceAccount};
use super::key::Key;
use super::run::inputs::Work;
use super::run::options::Options;
use super::run::record::AwsRegion;
use super::run::rules::Writes;
use crate::api::names::ObjectName;
use crate::api::{DriftReason, Reason};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger {
    /// Every digest in the ledger is made with this key, so that no digest can be used to guess a secret.
    pub key: Key,
    /// The UID of the Secret that the ledger was last saved in. Another UID means a restored backup.
    pub saved_in: Option<String>,
    /// The UID of a namespace, newer than the ledger, that an administrator has handed the ledger over to.
    pub handed_to: Option<String>,
    pub runs: Runs,
    pub sync: SyncStatus,
    pub deployed: Deployed,
    pub source: SourceRecord,
    pub pull_requests: PullRequests,
    pub request: RunRequest,
    /// What the last drift check or the last apply found, whichever is later. `None` while checks are off.
    pub drift: Option<Drift>,
    pub state: StateRecord,
    pub history: History,
    pub outputs: OutputsRecord,
    pub deletion: Deletion,
    pub transfer: Option<Transfer>,
    /// What kubevela/terraform-controller made for this Configuration, if that controller managed it before.
    pub upstream: Option<UpstreamNames>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    /// The next check is counted from this time.
    pub at: Timestamp,
    pub reason: DriftReason,
    pub has_changes: bool,
    pub message: String,
}

impl Ledger {
    /// `request` is the `reconcile` annotation. On a new Configuration the annotation must not cause a second
    /// run, so it counts as handled.
    pub fn new(key: Key, request: Option<String>) -> Self {
        Self {
            key,
            request: RunRequest { handled: request, ..RunRequest::default() },
            deployed: Deployed { aws_region: Some(AwsRegion::AsSpecified), ..Deployed::default() },
            ..Self::default()
        }
    }

    /// The salt goes into the name of a run's Job, and distinguishes that Job from the Job of the same number
    /// under another ledger.
    pub fn job_salt(&self, number: u32) -> String {
        self.key.digest(&("job", number))
    }

    /// An apply has begun, or the state has come with resources.
    pub fn may_have_made_something(&self) -> bool {
        let is_state_used = match &self.state.store {
            StateStore::Unknown => false,
            StateStore::Secrets(known) => known.in_use,
            StateStore::External(known) => !known.is_blank(),
        };
        is_state_used || self.deployed.work.is_some()
    }

    pub fn was_applied_without_terragrunt(&self) -> bool {
        !self.deployed.is_unit && (self.deployed.work.is_some() || self.upstream.is_some())
    }

    /// The newest commit that is applied, or known not to touch the module. `None` while one is due.
    pub fn applied_commit(&self) -> Option<&String> {
        if self.source.has_new_commit {
            return None;
        }
        let tracked = self.sync.applied.recipe().and(self.source.tracked.as_ref());
        self.source.pinned.as_ref().or(tracked.map(|tracked| &tracked.commit))
    }

    pub fn is_drifted(&self) -> bool {
        self.drift.as_ref().is_some_and(|drift| drift.has_changes)
    }

    /// Counts the interval to the next check from `now`, and leaves the last finding as it is.
    pub fn postpone_check(&mut self, now: Timestamp) {
        if let Some(drift) = &mut self.drift {
            drift.at = now;
        }
    }

    /// `image` is the controller's image.
    pub fn start_run(&mut self, run: Run, image: &str) {
        if run.operation().writes() == Writes::Infrastructure {
            self.sync.applied.invalidate();
            self.sync.hold = None;
            self.runs.give_up_unrecorded();
        }
        if run.operation().writes_state() {
            self.sync.withdraw_plan();
            self.deletion.destroy.retry();
        }
        self.sync.image = Some(image.to_owned());
        self.runs.start(run);
    }

    /// For a run that has passed the point from which it may have changed the infrastructure.
    /// Only a run that `is_whole`, with no targets, has shown what becomes of each resource in the state.
    pub fn record_apply_began(&mut self, is_whole: bool) {
        self.request.keep_only_targets();
        self.request.is_pending = false;
        self.sync.applied = Applied::Nothing;
        if let Some(state) = self.state.in_secrets_mut() {
            (state.in_use, state.unverified) = (true, state.unverified && !is_whole);
        }
    }

    pub fn record_applied(&mut self, recipe: String) {
        self.sync.applied = Applied::Recipe(recipe);
        self.sync.forget_failures();
        self.source.has_new_commit = false;
        self.source.changed_outputs.clear();
        self.outputs.exist = true;
    }

    /// The request is over, and what `run` has left undone waits for a person.
    pub fn hold(&mut self, run: &Run, reason: Reason, message: String) {
        (self.request.options, self.request.is_pending) = (Options::default(), false);
        self.sync.forget_attempts();
        self.sync.hold =
            Some(Hold { operation: run.operation(), recipe: run.recipe.clone(), reason, message });
    }

    pub fn record_destroyed(&mut self) {
        self.sync.forget_failures();
        self.deletion.destroy.succeed();
    }

    /// Forgets the state and all that depended on it, so that the next reconcile adopts the state it finds.
    pub fn forget_state(&mut self) {
        self.state.store = StateStore::Unknown;
        self.runs.give_up_unrecorded();
        self.sync.reset();
        (self.outputs.exist, self.outputs.half_applied) = (false, None);
    }

    /// The Configuration is deleted. Its state and this ledger stay for a Configuration of the same name.
    pub fn release(&mut self) {
        self.deletion.is_released = true;
        self.sync.forget_failures();
        self.request.options = Options::default();
        self.runs.unreported = None;
        self.source.pinned = None;
        self.remove_credentials();
    }

    /// A Configuration that takes the state over brings its own credentials.
    pub fn remove_credentials(&mut self) {
        self.deployed.redact();
        if let StateStore::External(known) = &mut self.state.store {
            known.backend.remove_credentials();
        }
    }

    /// Records the work that is applied, or that a run has begun to apply.
    pub fn record_work(&mut self, work: Work) {
        let was_redacted = std::mem::take(&mut self.deployed.is_redacted);
        if let (true, StateStore::External(known), Some(backend)) =
            (was_redacted, &mut self.state.store, &work.recipe.backend)
        {
            known.backend.clone_from(backend);
        }
        self.deployed.work = Some(work);
    }

    /// The ledger for a Configuration that replaces this one. `request` is the successor's `reconcile`
    /// annotation.
    pub fn for_successor(&self, request: Option<String>) -> Self {
        let mut ledger =
            Self { saved_in: None, transfer: None, deletion: Deletion::default(), ..self.clone() };
        (ledger.request.handled, ledger.request.used_options) = (request, None);
        (ledger.runs.namespaces, ledger.runs.unreported) = (Vec::new(), None);
        // A default location derives from the name. Secrets then move to the new default, and an external
        // state stays.
        match &mut ledger.state.store {
            StateStore::Secrets(known) => known.request.suffix = Some(known.location.suffix.clone()),
            StateStore::External(known) => known.is_default = false,
            StateStore::Unknown => {}
        }
        ledger
    }

    /// The successor now owns everything. The remaining record keeps this Configuration from starting afresh.
    pub fn record_moved(&mut self, to: ObjectName) {
        let Self { key, saved_in, .. } = std::mem::take(self);
        *self = Self { key, saved_in, transfer: Some(Transfer::Done(to)), ..Self::default() };
    }

    /// Forgets all but what the last steps of a deletion need. The state's Secrets are marked as discarded.
    pub fn erase(&mut self) {
        self.runs.give_up_unrecorded();
        let Self { key, saved_in, runs, state, .. } = std::mem::take(self);
        let discarded = state.in_secrets().map(|known| known.location.clone());
        *self = Self {
            key,
            saved_in,
            runs: Runs { recent: runs.recent, left_unrecorded: runs.left_unrecorded, ..Runs::default() },
            state: StateRecord { discarded, ..StateRecord::default() },
            ..Self::default()
        };
    }
}
