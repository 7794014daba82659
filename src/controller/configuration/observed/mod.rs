//! What one reconcile knows about a Configuration: plain data, and all that `decide` may look at.

pub mod dependency;
pub mod placement;
pub mod pod;
pub mod provider;
pub mod refusals;

use std::collections::BTreeMap;

use jiff::Timestamp;

use self::dependency::Dependency;
use self::pod::PodView;
use self::provider::ProviderView;
use self::refusals::Refusals;
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::controller::runtime::slots::Turn;
use crate::model::data::Data;
use crate::model::inputs::{Files, Inputs, Key, Work};
use crate::model::ledger::{KnownState, Ledger};
use crate::model::lock::Lock;
use crate::model::module::outputs::Outputs;
use crate::model::record::Record;
use crate::model::state::{Content, Location, RequestedLocation, Stored};
use crate::model::tfstate::Version;
use crate::upstream::Leftovers;

#[derive(Clone, Debug)]
pub struct Observed {
    pub name: ObjectName,
    /// `None` once it is gone, when only its ledger and state remain to be dealt with.
    pub configuration: Option<Configuration>,
    /// `None` if the Configuration uses no Provider.
    pub provider: Option<ProviderView>,
    /// What the references hold is over the limit, and was not all read.
    pub has_too_much_input: bool,
    /// The content of the four references, or what is wrong with one.
    pub files: Result<Files, String>,
    /// What `variablesFrom` names, by name. Absent objects are left out.
    pub secrets: BTreeMap<String, Data>,
    pub config_maps: BTreeMap<String, Data>,
    /// Every Configuration that this one comes after, however indirectly. Absent ones are left out.
    pub dependencies: BTreeMap<String, Dependency>,
    /// Those that name this one. They are looked for only when it is being deleted.
    pub dependants: Vec<String>,
    pub ledger: Option<Ledger>,
    /// When the ledger's Secret was created, if that was from a backup.
    pub ledger_restored_at: Option<Timestamp>,
    /// For a new ledger.
    pub fresh_key: Key,
    /// Present if the ledger notes a run.
    pub run: Option<RunView>,
    /// The record of the run whose report is still to be written.
    pub unreported: Option<Record>,
    /// What the last run was given. It is read only after an upgrade of the controller.
    pub last_inputs: Option<Inputs>,
    pub refusals: Refusals,
    /// The runner pods of any of its runs.
    pub pods: Vec<PodView>,
    /// `None` if there is no state yet and the spec names no usable place for one.
    pub state: Option<StateView>,
    /// Where the state should move to, if anywhere.
    pub destination: Option<StateView>,
    /// The outputs that a run reported.
    pub kept_outputs: Option<Outputs>,
    /// The outputs in the copy of the state that the last apply to succeed left, while a later one has failed halfway.
    pub last_good_outputs: Option<Outputs>,
    /// Whose the external state is, by its claim.
    pub claimant: Option<ObjectName>,
    /// Present if kubevela/terraform-controller has had the Configuration.
    pub leftovers: Option<Leftovers>,
    pub turn: Turn,
    /// When this controller began to work.
    pub since: Timestamp,
    /// The Secret that the spec names for the outputs, if it exists.
    pub connection: Option<Connection>,
    pub namespace_is_deleted: bool,
    pub crd_is_deleted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RunView {
    /// `None` unless it is about this run.
    pub record: Option<Record>,
    /// What the run was given.
    pub work: Option<Work>,
    pub job: Option<JobView>,
    /// Its pod's Node exists and does not answer. Looked at only for a run that holds no Lease.
    pub is_unreachable: bool,
}

#[derive(Clone, Debug, Default)]
pub struct JobView {
    /// It has ended, or is being deleted, and so will create no pod.
    pub is_over: bool,
    /// The API server's words, if it refuses the Job's pod.
    pub refusal: Option<String>,
}

/// A place for state, and what is there.
#[derive(Clone, Debug)]
pub struct StateView {
    pub location: Location,
    pub request: RequestedLocation,
    pub stored: Option<Stored>,
    pub lock: Option<Lock>,
    /// The lock is held from a Node that exists and does not answer.
    pub holder_is_unreachable: bool,
}

impl StateView {
    /// The Secrets exist, and do not hold a state.
    pub fn is_unreadable(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.content.is_none())
    }

    /// What the ledger notes of a state that is seen here for the first time.
    pub fn known_as(&self, version: &Version) -> KnownState {
        KnownState::unused(self.location.clone(), self.request.clone(), version.clone())
    }

    pub fn content(&self) -> Option<&Content> {
        self.stored.as_ref()?.content.as_ref()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    pub is_ours: bool,
    /// No label says that it is another's.
    pub is_claimable: bool,
    pub data: Data,
}
