//! The model's objects: one Configuration, what belongs to it, its surroundings and a cloud.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::guardrails::Guardrail;
use super::pod::Pod;
use super::rollback::SecretsSnapshot;
use super::step::{DependencyState, Fault, ProviderState};
use crate::api::names::ObjectName;
use crate::api::{Configuration, Preview, Reason};
use crate::controller::configuration::observed::{ApprovalView, Connection, Observed};
use crate::controller::configuration::slots::SlotGrant;
use crate::controller::settings::Settings;
use crate::model::gzip::gzip;
use crate::model::ledger::Ledger;
use crate::model::module::outputs::Outputs;
use crate::model::notification::Notification;
use crate::model::policy::Policy;
use crate::model::run::inputs::{Inputs, Work};
use crate::model::run::record::Record;
use crate::model::state::Content;
use crate::model::state::claim::Claim;
use crate::model::state::lock::Lock;
use crate::model::state::tfstate::{Summary, Version};
use crate::store::ledger::LedgerV1;
use crate::upstream::Leftovers;

/// What a resource holds after someone has changed it by hand.
pub const DRIFTED: &str = "drifted";

pub struct World {
    pub name: ObjectName,
    pub settings: Settings,
    pub now: Timestamp,
    /// Counts up, for UIDs, keys and lineages.
    pub serial: u32,

    pub configuration: Option<Configuration>,
    pub ledger: Option<Ledger>,
    pub inputs: Option<Inputs>,
    pub record: Option<Record>,
    /// Each Job's name, and whether it has made its pod.
    pub jobs: BTreeMap<String, bool>,
    pub pods: Vec<Pod>,
    /// The states in Secrets by suffix, as are their locks.
    pub states: BTreeMap<String, Content>,
    pub locks: BTreeMap<String, Lock>,
    pub snapshots: BTreeMap<u32, Content>,
    pub kept_outputs: Option<Outputs>,
    pub claims: BTreeMap<ObjectName, Claim>,
    pub connection: Option<Connection>,
    pub approvals: Vec<ApprovalView>,
    pub previews: Vec<Preview>,
    /// The report, if it has only the past runs.
    pub report: BTreeMap<String, k8s_openapi::ByteString>,
    /// Keyed by id, so that a notification that is sent again counts once.
    pub notifications: BTreeMap<String, Notification>,
    pub upstream: Option<Leftovers>,
    /// The state that kubevela/terraform-controller left has yet to get our labels.
    pub is_state_unmarked: bool,

    pub provider: ProviderState,
    pub dependency: DependencyState,
    pub has_dependant: bool,
    pub has_rival: bool,
    pub guardrail: Option<Guardrail>,
    /// `guardrail`, as the controller sees it.
    pub policies: Vec<Arc<Policy>>,
    pub trouble: Option<Fault>,
    pub turn: SlotGrant,
    pub namespace_is_deleted: bool,
    pub crd_is_deleted: bool,
    /// The number of the newest commit.
    pub head: u32,
    /// The numbers of the commit that the last poll found, and of the commit that the dependency has passed.
    pub polled_head: u32,
    pub dependency_head: u32,
    pub secrets_snapshot: Option<SecretsSnapshot>,

    /// The state in the external backend.
    pub bucket: Option<Content>,
    /// The value of each resource that exists. The module has one resource.
    pub cloud: Vec<String>,

    /// What the next reconcile has read already.
    pub stale: Option<Reading>,
    /// A write of the ledger that is still in flight: the expected ledger, and the ledger to store.
    pub late_write: Option<(Option<Ledger>, Ledger)>,
    pub writes: usize,
    pub witness: Witness,
}

/// What a reconcile has read.
pub struct Reading {
    pub observed: Observed,
    pub record: Option<Record>,
}

/// What the invariants need to know of the past. Hidden from the controller.
#[derive(Default)]
pub struct Witness {
    /// The last deletion asked for the infrastructure to stay.
    pub is_kept: bool,
    /// Someone has taken the state, the ledger or the finalizer away, or stopped a run by force.
    pub had_disaster: bool,
    pub lost_ledger: bool,
    pub replaced_state: bool,
    /// Existing resources may be created again: the user said so, or released the Configuration after a
    /// disaster.
    pub is_abandoned: bool,
    /// The approval that the spec required when each Job was created.
    pub required: BTreeMap<String, crate::api::ApprovalPolicy>,
    /// What each plan that was offered for approval would do, by its id.
    pub offered: BTreeMap<String, String>,
    /// The ids of the plans that a message has asked to approve.
    pub announced: BTreeSet<String>,
    /// The ids of the plans that were approved and are not applied yet.
    pub approved: BTreeSet<String>,
    /// Who has made an Approval of each plan.
    pub approvers: BTreeMap<String, BTreeSet<String>>,
    /// The plans that someone has approved as an emergency.
    pub emergencies: BTreeSet<String>,
    /// A reconcile has read the current policy, and has not been cut off.
    pub is_guardrail_heard: bool,
    /// The Jobs whose record the controller has closed before they began to apply.
    pub called_off: Vec<String>,
    /// Nothing has changed since the controller last read.
    pub is_reading_fresh: bool,
    /// The Job of the last run, if nothing has changed since the read from which the run was started.
    pub undisturbed_job: Option<String>,
    /// The inputs and time of the last failed run, unless a user has done anything since.
    pub last_failure: Option<(Inputs, Timestamp)>,
    /// The output values left by failed applies, unless an apply has succeeded since.
    pub half_applied: BTreeSet<String>,
    /// The value that the last apply to succeed left as the output.
    pub last_good: Option<String>,
    /// The Jobs that a user has asked to cancel.
    pub cancelled: Vec<String>,
    /// The Jobs that have reported a successful change.
    pub succeeded: Vec<String>,
    /// The inputs of the last run, if a user cancelled or targeted the run and nobody has acted since.
    pub held: Option<Inputs>,
    /// The inputs of the last apply, which determine the cloud's account.
    pub last_applied: Option<Work>,
    /// The Jobs that were started while the Configuration and its dependency both followed the branch.
    pub ordered: BTreeSet<String>,
    /// The commit of the last apply that nothing blocked.
    pub applied_commit: Option<String>,
    /// How many replacements were asked for and not made yet.
    pub replacements: u32,
}

impl World {
    pub fn new() -> Self {
        Self {
            name: ObjectName::new("n", "c"),
            settings: Settings::for_tests(),
            now: Timestamp::UNIX_EPOCH,
            serial: 0,
            configuration: None,
            ledger: None,
            inputs: None,
            record: None,
            jobs: BTreeMap::new(),
            pods: Vec::new(),
            states: BTreeMap::new(),
            locks: BTreeMap::new(),
            snapshots: BTreeMap::new(),
            kept_outputs: None,
            claims: BTreeMap::new(),
            connection: None,
            approvals: Vec::new(),
            previews: Vec::new(),
            report: BTreeMap::new(),
            notifications: BTreeMap::new(),
            upstream: None,
            is_state_unmarked: false,
            provider: ProviderState::Ready { token: 0 },
            dependency: DependencyState::Ready { output: 0 },
            has_dependant: false,
            has_rival: false,
            guardrail: None,
            policies: Vec::new(),
            trouble: None,
            turn: SlotGrant::Granted,
            namespace_is_deleted: false,
            crd_is_deleted: false,
            head: 0,
            polled_head: 0,
            dependency_head: 0,
            secrets_snapshot: None,
            bucket: None,
            cloud: Vec::new(),
            stale: None,
            late_write: None,
            writes: 0,
            witness: Witness::default(),
        }
    }

    pub fn has(&self, trouble: Fault) -> bool {
        self.trouble == Some(trouble)
    }

    pub fn reason(&self) -> Option<Reason> {
        self.configuration.as_ref()?.reason()
    }

    /// The suffix of the state in Secrets that the ledger knows.
    pub fn known_suffix(&self) -> Option<String> {
        Some(self.ledger.as_ref()?.state.in_secrets()?.location.suffix.clone())
    }

    pub fn is_external(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.state.external().is_some())
    }

    /// The Job of the run that the ledger notes.
    pub fn noted_job(&self) -> Option<&str> {
        Some(&self.ledger.as_ref()?.runs.current.as_ref()?.job.name)
    }
}

/// The ledger as it is read back after being stored.
pub fn as_stored(ledger: &Ledger) -> Ledger {
    let json = serde_json::to_string(&LedgerV1::from(ledger.clone())).unwrap();
    let stored = Ledger::from(serde_json::from_str::<LedgerV1>(&json).unwrap());
    assert_eq!(*ledger, stored, "the ledger does not survive being stored");
    stored
}

pub fn unpack(packed: Arc<[u8]>) -> Content {
    Content { summary: Summary::unpack(&packed).unwrap().0, packed, torn: false }
}

/// A state that lists the resource, with `value` as its output, or that lists nothing.
pub fn state(version: &Version, value: Option<&str>) -> Content {
    let mut state = json!({"lineage": version.lineage, "serial": version.serial, "resources": []});
    if let Some(value) = value {
        let instances = json!([{"attributes": {"id": "saved"}}]);
        state["resources"] =
            json!([{"mode": "managed", "type": "t", "name": "saved", "instances": instances}]);
        state["outputs"] = json!({"v": {"value": value}});
    }
    unpack(gzip(state.to_string().as_bytes()).unwrap().into())
}

/// The output `v` of a state.
pub fn output(state: &Content) -> Option<&str> {
    Some(&state.summary.outputs.as_ref()?.get("v")?.text)
}
