//! What one reconcile knows about a Configuration: plain data, and all that `decide` may read.

pub mod check;
pub mod dependency;
pub mod follower;
pub mod placement;
pub mod pod;
pub mod provider;
pub mod refusals;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use self::check::CheckView;
use self::dependency::Dependency;
use self::pod::PodView;
use self::provider::ProviderView;
use self::refusals::Refusals;
use super::slots::SlotGrant;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec, Preview};
use crate::model::data::{Data, Files};
use crate::model::key::Key;
use crate::model::ledger::{ForgeHealth, KnownState, Ledger};
use crate::model::module::outputs::Outputs;
use crate::model::policy::Policy;
use crate::model::poll::Poll;
use crate::model::pull_request::ForgeUpdate;
use crate::model::run::inputs::{Inputs, Work};
use crate::model::run::record::Record;
use crate::model::run::review::Review;
use crate::model::source::flux::Advertised;
use crate::model::spec::connection;
use crate::model::state::claim::Claim;
use crate::model::state::lock::Lock;
use crate::model::state::tfstate::Version;
use crate::model::state::{Content, Location, RequestedLocation, Stored};
use crate::upstream::Leftovers;

#[derive(Clone, Debug)]
pub struct Observed {
    pub name: ObjectName,
    /// `None` once the Configuration is gone, when only its ledger and state remain to be dealt with.
    pub configuration: Option<Configuration>,
    pub references: References,
    pub ledger: Option<Ledger>,
    pub lifecycle: LifecycleView,
    pub namespace: NamespaceView,
    pub git: GitView,
    pub requests: RequestsView,
    pub runner: RunnerView,
    pub state: StatesView,
    pub outputs: OutputsView,
    pub controller: ControllerView,
}

/// What affects adopting, moving and deleting the Configuration.
#[derive(Clone, Debug)]
pub struct LifecycleView {
    /// Present if kubevela/terraform-controller has managed the Configuration.
    pub leftovers: Option<Leftovers>,
    /// Present if a move is asked for or has begun.
    pub successor: Option<Successor>,
    /// The Configurations that depend on this one, named relative to this one's namespace. Listed only while
    /// this Configuration is being deleted.
    pub dependants: Vec<String>,
    /// When the ledger's Secret was created, if the Secret was restored from a backup.
    pub ledger_restored_at: Option<Timestamp>,
    pub crd_is_deleted: bool,
}

#[derive(Clone, Debug)]
pub struct NamespaceView {
    pub uid: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub is_deleted: bool,
    /// The ledger, or with no ledger the state, was there before the namespace.
    pub is_newer_than_state: bool,
    /// The size in etcd of all the namespace's states, with their copies.
    pub state_bytes: u64,
}

#[derive(Clone, Debug)]
pub struct GitView {
    pub polling: Polling,
    pub pull_requests: Following,
    /// The Provider that `spec.git.pullRequests` names.
    pub pull_request_provider: Option<ProviderView>,
}

/// What people have asked for, besides the spec.
#[derive(Clone, Debug)]
pub struct RequestsView {
    pub approvals: Vec<ApprovalView>,
    /// Admission enforces that the annotations `author` and `requested-by` name the callers.
    pub are_authors_proven: bool,
    /// Oldest first.
    pub previews: Vec<Preview>,
    /// What the spec in [`Observed::next_preview`] names, if it has a spec.
    pub preview_references: Option<References>,
    /// The address and the id that `kubectl tf import` has left in a Secret. Looked for only while a request is new.
    pub import: Option<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct RunnerView {
    /// Present if the ledger has a run under way.
    pub current: Option<RunView>,
    /// The runner pods of any of the Configuration's runs.
    pub pods: Vec<PodView>,
    /// As last reported by the watch. A runner's identity and permissions exist only while its record does.
    pub has_record: bool,
    pub has_inputs: bool,
    /// The last run's inputs. Read only after an upgrade of the controller.
    pub last_inputs: Option<Inputs>,
    /// The record of the run whose report is still to be written.
    pub unreported: Option<Record>,
}

#[derive(Clone, Debug)]
pub struct StatesView {
    /// `None` if there is no state yet and the spec names no usable location.
    pub current: Option<StateView>,
    /// Where the state should move to, if anywhere.
    pub destination: Option<StateView>,
    /// The Configuration's own claim to its external state's lineage, or else all other claims to that lineage.
    pub claims: Vec<Claim>,
}

#[derive(Clone, Debug)]
pub struct OutputsView {
    /// The outputs that a run reported.
    pub kept: Option<Outputs>,
    /// The outputs in the state copy from the last successful apply, while a later apply has failed halfway.
    pub last_good: Option<Outputs>,
    /// The Secret that the spec names for the outputs, if it exists.
    pub connection: Option<Connection>,
}

/// What the controller knows by itself.
#[derive(Clone, Debug)]
pub struct ControllerView {
    /// When this replica began to lead.
    pub since: Timestamp,
    pub slot: SlotGrant,
    /// All policies, whether or not they select the Configuration.
    pub policies: Vec<Arc<Policy>>,
    /// A Notifier exists in the Configuration's namespace, or in the controller's.
    pub has_notifiers: bool,
    /// For a new ledger.
    pub fresh_key: Key,
    pub refusals: Refusals,
}

impl Observed {
    /// The keys in [`References::dependencies`] of the dependencies that `spec` names.
    pub fn dependencies_of(&self, spec: &ConfigurationSpec) -> BTreeSet<String> {
        let own = &self.name.namespace;
        spec.dependencies(own).iter().map(|name| name.seen_from(own)).collect()
    }

    pub fn next_preview(&self) -> Option<&Preview> {
        next_preview(&self.requests.previews)
    }
}

pub fn next_preview(previews: &[Preview]) -> Option<&Preview> {
    previews.iter().find(|preview| preview.finished_at().is_none())
}

/// The objects that a spec names.
#[derive(Clone, Debug)]
pub struct References {
    /// `None` if the Configuration uses no Provider.
    pub provider: Option<ProviderView>,
    /// The referenced data is over the limit, and was not all read.
    pub has_too_much_input: bool,
    /// The files from the references to credentials and settings, or what is wrong with a reference.
    pub files: Result<Files, String>,
    /// The Secrets whose content is an input, by name. Absent objects are left out.
    pub secrets: BTreeMap<String, Data>,
    pub config_maps: BTreeMap<String, Data>,
    /// Every direct and indirect dependency. The key includes the namespace if the namespace differs.
    /// Dependencies that are absent, or not shared, are left out.
    pub dependencies: BTreeMap<String, Dependency>,
    pub flux: FluxView,
}

/// The Flux source that a spec names.
#[derive(Clone, Debug)]
pub enum FluxView {
    /// The spec names no Flux source, or the controller does not use Flux.
    Off,
    Missing,
    NoArtifact,
    Found(Advertised),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Polling {
    Off,
    /// This leader has yet to poll the repository.
    Pending,
    Done(Box<Poll>),
}

/// Whether the Configuration's pull requests are followed, and what has been found.
#[derive(Clone, Debug, PartialEq)]
pub enum Following {
    Off,
    /// This leader has yet to ask the forge.
    Pending,
    Impossible(ForgeHealth),
    Updated(Arc<ForgeUpdate>),
}

#[derive(Clone, Debug)]
pub struct ApprovalView {
    pub name: String,
    pub review: Review,
    /// All of the approver's groups. The review has only the first few.
    pub groups: Vec<String>,
}

/// The Configuration that this one is to move to.
#[derive(Clone, Debug, Default)]
pub struct Successor {
    pub configuration: Option<Configuration>,
    /// The key of the successor's ledger, if the ledger exists.
    pub ledger_key: Option<Key>,
}

#[derive(Clone, Debug, Default)]
pub struct RunView {
    /// `None` unless the record belongs to this run.
    pub record: Option<Record>,
    /// What the run was given.
    pub work: Option<Work>,
    /// How long the runner may take, including the time to stop the engine.
    pub time_limit: Option<Duration>,
    /// The Job is read only until a pod has claimed the run.
    pub job: Option<JobView>,
    /// The pod's Node exists and does not answer. Checked only for a run that holds no Lease.
    pub is_unreachable: bool,
    /// The outside checks by Job name, while the run waits for the checks.
    pub checks: BTreeMap<String, CheckView>,
}

#[derive(Clone, Debug, Default)]
pub struct JobView {
    /// The Job has ended, or is being deleted, and so will create no pod.
    pub is_over: bool,
    /// The API server's message, if the Job's pod is refused.
    pub refusal: Option<String>,
}

/// A state location, and what is stored there.
#[derive(Clone, Debug)]
pub struct StateView {
    pub location: Location,
    pub request: RequestedLocation,
    pub stored: Option<Stored>,
    pub has_lease: bool,
    pub lock: Option<Lock>,
    /// The lock is held from a Node that exists and does not answer.
    pub holder_is_unreachable: bool,
}

impl StateView {
    /// The Secrets exist, and do not hold a state.
    pub fn is_unreadable(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.content.is_none())
    }

    /// When the state's Secret was created, if the Secret names `owner` as its owner.
    pub fn created_for(&self, owner: &ObjectName) -> Option<Time> {
        let stored = self.stored.as_ref().filter(|stored| stored.owner().as_ref() == Some(owner))?;
        stored.pieces.first()?.creation_timestamp.clone()
    }

    /// What the ledger records for a state that is seen here for the first time.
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
    /// No label says that the Secret has another owner.
    pub is_claimable: bool,
    pub content: connection::Content,
}
