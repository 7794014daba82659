//! Where the state is, and what was last known about the state.

use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;
use crate::model::module::backend::Backend;
use crate::model::run::inputs::Expected;
use crate::model::state::claim::Sample;
use crate::model::state::tfstate::Version;
use crate::model::state::{Location, RequestedLocation};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateRecord {
    pub store: StateStore,
    /// The Secret that marks the external state as belonging to this Configuration.
    pub claim: Option<ObjectName>,
    /// The last pod that was seen to die while it may have held an external lock.
    pub dead_pod: Option<String>,
    /// A state that has been moved or is no longer needed, and whose Secrets are still to be removed.
    pub discarded: Option<Location>,
    /// `discarded` is the copy that a move is making, which the next write may switch to.
    pub is_moving: bool,
    /// The value of the `abandon-state` annotation, once it has been acted on.
    pub abandoned: Option<String>,
    pub rollback: Option<Rollback>,
}

/// The ledger was found to be older than a run, so a state in Secrets is likely to be outdated too.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Rollback {
    /// The number of that run.
    pub run: u32,
    /// The serial of the state that was found.
    pub serial: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum StateStore {
    /// No state has been made or found yet.
    #[default]
    Unknown,
    Secrets(KnownState),
    External(ExternalState),
}

/// A state in Secrets, which the controller reads itself.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KnownState {
    pub location: Location,
    /// What the spec asked for. The state moves when the request changes, never because a default changed.
    pub request: RequestedLocation,
    pub version: Version,
    /// An apply may have begun, or resources were adopted: losing this state could orphan them.
    pub in_use: bool,
    /// The state came with resources that no run of this controller has verified, so plans need approval.
    pub unverified: bool,
    /// A run ended without storing its last state, so the stored state is out of date.
    pub behind: bool,
}

/// A state that the engine stores. The controller knows only what runs have reported about it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ExternalState {
    pub backend: Backend,
    pub expected: Expected,
    /// `None` if a run may have changed the state without reporting.
    pub resources: Option<usize>,
    #[serde(default, skip_serializing_if = "Sample::is_empty")]
    pub sample: Sample,
    /// As in [`KnownState`].
    pub unverified: bool,
    /// The backend is the chart's default, and follows changes to the default.
    pub is_default: bool,
    /// The type of the module's own backend, if that backend is in use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module_type: Option<String>,
}

impl StateRecord {
    pub fn in_secrets(&self) -> Option<&KnownState> {
        if let StateStore::Secrets(known) = &self.store { Some(known) } else { None }
    }

    pub fn in_secrets_mut(&mut self) -> Option<&mut KnownState> {
        if let StateStore::Secrets(known) = &mut self.store { Some(known) } else { None }
    }

    pub fn external(&self) -> Option<&ExternalState> {
        if let StateStore::External(known) = &self.store { Some(known) } else { None }
    }

    pub fn is_unverified(&self) -> bool {
        match &self.store {
            StateStore::Unknown => false,
            StateStore::Secrets(known) => known.unverified,
            StateStore::External(known) => known.unverified,
        }
    }

    /// From now on plans need approval, until a plan of the whole module is applied.
    pub fn mark_unverified(&mut self) {
        match &mut self.store {
            StateStore::Unknown => {}
            StateStore::Secrets(known) => (known.in_use, known.unverified) = (true, true),
            StateStore::External(known) => known.unverified = true,
        }
    }

    /// Returns the value of the `abandon-state` annotation the first time that it is seen.
    pub fn take_abandon_request(&mut self, annotation: Option<&str>) -> Option<String> {
        let asked = annotation.map(|value| text::line(value, 100));
        let is_new = std::mem::replace(&mut self.abandoned, asked.clone()) != asked;
        if is_new { asked } else { None }
    }
}

impl KnownState {
    /// A state that has never held a resource.
    pub fn unused(location: Location, request: RequestedLocation, version: Version) -> Self {
        Self { location, request, version, in_use: false, unverified: false, behind: false }
    }

    /// For a pod that has ended with a state that it could not save. `stored` is the version that was saved.
    pub fn mark_behind(&mut self, stored: Option<&Version>) {
        (self.behind, self.in_use) = (true, true);
        // Otherwise the pod's own last write would later be mistaken for someone pushing the lost state.
        if let Some(stored) = stored.filter(|version| version.continues(&self.version)) {
            self.version = stored.clone();
        }
    }
}

impl ExternalState {
    /// For a Configuration that has had a state in `backend`, which no run has reported yet.
    pub fn presumed(backend: Backend, is_default: bool) -> Self {
        Self {
            backend,
            expected: Expected::Something,
            resources: None,
            sample: Sample::default(),
            unverified: true,
            is_default,
            module_type: None,
        }
    }

    /// For a backend in which no run has stored anything.
    pub fn blank(backend: Backend) -> Self {
        Self {
            expected: Expected::Anything,
            resources: Some(0),
            unverified: false,
            ..Self::presumed(backend, false)
        }
    }

    /// The last run left nothing in the backend, so there is no lineage, and any state that appears there is
    /// someone else's.
    pub fn is_blank(&self) -> bool {
        self.expected == Expected::Anything && self.resources == Some(0)
    }

    pub fn lineage(&self) -> Option<&str> {
        if let Expected::Continuing(version) = &self.expected { Some(&version.lineage) } else { None }
    }
}
