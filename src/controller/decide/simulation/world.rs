//! The model's objects, and what each effect does to them, with the preconditions of the real ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use super::Happening;
use super::runner::Pod;
use crate::api::names::{FINALIZER, ObjectName};
use crate::api::{Configuration, Reason};
use crate::controller::decide::{Effect, decide, placement};
use crate::controller::observed::{Connection, JobView, Observed, RunView, Site};
use crate::controller::settings::Settings;
use crate::controller::slots::Turn;
use crate::controller::status;
use crate::storage::inputs::{Inputs, Key};
use crate::storage::ledger::{Ledger, Request};
use crate::storage::lock::Lock;
use crate::storage::record::Record;
use crate::storage::state::{Content, Location, Stored};
use crate::storage::tfstate::Summary;

pub struct World {
    pub name: ObjectName,
    settings: Settings,
    now: Timestamp,
    /// Counts up, for UIDs and keys.
    serial: u32,
    pub configuration: Option<Configuration>,
    ledger: Option<Ledger>,
    pub inputs: Option<Inputs>,
    pub record: Option<Record>,
    /// Each Job's name, and whether it has made its pod.
    pub jobs: BTreeMap<String, bool>,
    pub pods: Vec<Pod>,
    /// By suffix, as are the locks.
    pub states: BTreeMap<String, Content>,
    pub locks: BTreeMap<String, Lock>,
    connection: Option<BTreeMap<String, Vec<u8>>>,
    /// The value of each resource that exists. The module has one resource.
    pub cloud: Vec<String>,
    /// The last deletion asked for the infrastructure to stay.
    is_kept: bool,
    stale: Option<(Observed, Option<Record>)>,
    writes: usize,
    turn: Turn,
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
            connection: None,
            cloud: Vec::new(),
            is_kept: false,
            stale: None,
            writes: 0,
            turn: Turn::Granted,
        }
    }

    pub fn undergo(&mut self, happening: &Happening) {
        self.serial += 1;
        match *happening {
            Happening::Edit { value } => {
                let spec = json!({"hcl": "#", "inlineCredentials": true, "writeConnectionSecretToRef": {"name": "out"}});
                let mut fresh = Configuration::new("c", serde_json::from_value(spec).unwrap());
                fresh.metadata.uid = Some(self.serial.to_string());
                self.configuration.get_or_insert(fresh);
                self.edit(|it| {
                    it.spec.variable = Some([("v".into(), value.to_string().as_str().into())].into())
                });
            }
            Happening::MoveState { suffix } => {
                self.edit(|it| {
                    it.spec.backend =
                        serde_json::from_value(json!({"secretSuffix": format!("s{suffix}")})).unwrap()
                });
            }
            Happening::Delete { keep } if self.configuration.as_ref().is_some_and(|it| !it.is_deleted()) => {
                let now = Time(self.now);
                self.edit(|it| {
                    (it.spec.delete_resource, it.metadata.deletion_timestamp) = (Some(!keep), Some(now))
                });
                // With no finalizer yet it is gone at once, and what a predecessor kept stays kept.
                if self.configuration.take_if(|it| !it.has_finalizer()).is_none() {
                    self.is_kept = keep;
                }
            }
            Happening::Delete { .. } => {}
            Happening::SetChecks(on) => self.edit(|it| it.spec.check_interval = on.then(|| "10m".into())),
            Happening::SetTurn(turn) => self.turn = turn,
            Happening::WipeStatus => self.configuration.iter_mut().for_each(|it| it.status = None),
            Happening::DeleteConnection => self.connection = None,
            Happening::Observe => self.stale = Some((self.observe(), self.record.clone())),
            Happening::Pass { crash_after } => drop(self.pass(crash_after)),
            Happening::Progress => self.progress(),
            Happening::KillPod => self.pods.iter_mut().for_each(Pod::kill),
            Happening::DeleteJobs => drop((self.jobs.clear(), self.pods.clear())),
            Happening::Wait { seconds } => self.now += Duration::from_secs(seconds.into()),
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Configuration)) {
        if let Some(configuration) = &mut self.configuration {
            change(configuration);
            configuration.metadata.generation = Some(self.serial.into());
        }
    }

    pub fn observe(&self) -> Observed {
        let site = |(location, request): (Location, Request)| Site {
            stored: self.states.get(&location.suffix).map(|content| Stored {
                pieces: vec![location.metadata(&self.name, 0)],
                content: Some(content.clone()),
                staged: 0,
            }),
            lock: self.locks.get(&location.suffix).cloned(),
            holder_is_unreachable: false,
            location,
            request,
        };
        let (current, destination) =
            placement::sites(&self.name, self.configuration.as_ref(), self.ledger.as_ref(), &self.settings);
        let run =
            self.ledger.as_ref().and_then(|it| it.run.as_ref()).map(|run| &run.job.name).map(|job| RunView {
                record: self.record.clone().filter(|it| it.run == *job),
                work: self.inputs.clone().filter(|it| it.run == *job).map(|it| it.work),
                job: self.jobs.get(job).map(|has_made_pod| JobView { is_over: *has_made_pod, refusal: None }),
                is_unreachable: false,
            });
        Observed {
            name: self.name.clone(),
            configuration: self.configuration.clone(),
            provider: None,
            is_provider_withheld: false,
            has_too_much_input: false,
            files: Ok(Default::default()),
            secrets: BTreeMap::new(),
            config_maps: BTreeMap::new(),
            dependencies: BTreeMap::new(),
            dependants: Vec::new(),
            kept_outputs: None,
            last_good_outputs: None,
            last_inputs: self.inputs.clone(),
            unreported: None,
            refusals: Default::default(),
            claimant: None,
            legacy: None,
            turn: self.turn,
            since: Timestamp::UNIX_EPOCH,
            ledger: self.ledger.clone(),
            ledger_restored_at: None,
            fresh_key: Key(self.serial.to_string()),
            run,
            pods: self.pods.iter().map(Pod::view).collect(),
            state: current.map(site),
            destination: destination.map(site),
            connection: self.connection.clone().map(|data| Connection {
                is_ours: true,
                is_claimable: true,
                data,
            }),
            namespace_is_deleted: false,
            crd_is_deleted: false,
        }
    }

    /// Returns when the pass wants another.
    fn pass(&mut self, crash_after: usize) -> Option<Timestamp> {
        let (seen, record) = self.stale.take().unwrap_or_else(|| (self.observe(), self.record.clone()));
        let mut decision = decide(&seen, &self.settings, self.now);
        // Effects that go together may land in any order.
        if self.writes.is_multiple_of(2) {
            decision.effects.chunk_by_mut(Effect::goes_with).for_each(<[_]>::reverse);
        }
        for (done, effect) in decision.effects.iter().enumerate() {
            if done == crash_after || self.perform(effect, &seen, record.as_ref()).is_none() {
                return Some(self.now);
            }
            self.writes += 1;
            self.check();
        }
        let (before, verdict) = (seen.configuration.as_ref()?, decision.verdict.as_ref()?);
        let status = status::render(before, &decision, verdict, self.now);
        if verdict.reason == Reason::Applied {
            let value = before.spec.variable.as_ref().unwrap()["v"].text();
            assert_eq!(self.cloud, [value.as_str()], "Ready, but the cloud differs from the spec");
            assert!(
                self.connection.as_ref().is_none_or(|data| data["v"] == value.as_bytes()),
                "Ready with old outputs"
            );
        }
        if let Some(current) = self.same_as(before).filter(|_| before.status.as_ref() != Some(&status)) {
            current.status = Some(status);
            self.writes += 1;
        }
        decision.wake
    }

    fn same_as(&mut self, seen: &Configuration) -> Option<&mut Configuration> {
        self.configuration.as_mut().filter(|it| it.metadata.uid == seen.metadata.uid)
    }

    /// `None` is a lost race.
    fn perform(&mut self, effect: &Effect, seen: &Observed, record: Option<&Record>) -> Option<()> {
        match effect {
            Effect::AddFinalizer => {
                self.same_as(seen.configuration.as_ref()?)?.metadata.finalizers =
                    Some(vec![FINALIZER.into()]);
            }
            Effect::RemoveFinalizer => {
                assert!(self.is_kept || self.cloud.is_empty(), "let go with the infrastructure still there");
                self.configuration = None;
            }
            Effect::SaveLedger(ledger) => self.ledger = Some(*ledger.clone()),
            Effect::DeleteLedger => self.ledger = None,
            Effect::WriteInputs(inputs) => self.inputs = Some(*inputs.clone()),
            Effect::Equip { .. } => {
                let run = self.ledger.as_ref().and_then(|it| Some(&it.run.as_ref()?.job.name));
                assert_eq!(
                    self.inputs.as_ref().map(|it| &it.run),
                    run,
                    "a record beside another run's inputs"
                );
                self.record.get_or_insert_default();
            }
            Effect::Launch { job, .. } => drop(self.jobs.entry(job.name.clone()).or_insert(false)),
            Effect::CloseRun(_) if self.record.as_ref() != record => return None,
            Effect::CloseRun(closed) => self.record.iter_mut().for_each(|record| *record = *closed.clone()),
            Effect::DeleteJob(job) => drop(self.jobs.remove(&job.name)),
            Effect::DeletePod { pod, .. } => self.delete_pods(|it| it.name == pod.name),
            Effect::RemoveHelpers { .. } => {
                self.delete_pods(|_| true);
                (self.jobs, self.inputs, self.record) = (BTreeMap::new(), None, None);
            }
            Effect::CreateState { at, .. } if self.states.contains_key(&at.suffix) => return None,
            Effect::CreateState { at, packed } => {
                drop(self.states.insert(at.suffix.clone(), content(packed.clone())))
            }
            Effect::RemoveState(at) => drop((self.states.remove(&at.suffix), self.locks.remove(&at.suffix))),
            Effect::ReleaseLock { at, id } => {
                self.locks.retain(|suffix, lock| (suffix, &lock.id) != (&at.suffix, id))
            }
            Effect::Publish { data, .. } => self.connection = Some(data.clone()),
            Effect::Unpublish(_) => self.connection = None,
            Effect::RevokeToken { .. }
            | Effect::WriteReport { .. }
            | Effect::RemoveFinishedJobs { .. }
            | Effect::RemoveReport
            | Effect::AddPieces { .. }
            | Effect::ClaimState { .. }
            | Effect::TrimState { .. }
            | Effect::UnprotectState(_)
            | Effect::SaveSnapshot { .. }
            | Effect::RemoveSnapshot { .. }
            | Effect::KeepOutputs(_)
            | Effect::RemoveOutputs
            | Effect::Claim(_)
            | Effect::Unclaim(_)
            | Effect::RemovePredecessor(_)
            | Effect::ClaimConnection
            | Effect::Announce(_) => {}
        }
        Some(())
    }

    fn delete_pods(&mut self, which: impl Fn(&Pod) -> bool) {
        assert!(
            !self.pods.iter().any(|pod| which(pod) && pod.is_working()),
            "the controller interrupted a run"
        );
        self.pods.retain(|pod| !which(pod));
    }

    pub fn check(&self) {
        assert!(self.pods.iter().filter(|pod| pod.is_working()).count() <= 1, "two runs at once");
        assert!(self.cloud.len() <= 1, "a duplicate");
        let known = self
            .ledger
            .as_ref()
            .and_then(|it| it.state.as_ref())
            .and_then(|it| self.states.get(&it.location.suffix));
        assert_eq!(
            known.and_then(|it| it.summary.resources).unwrap_or(0),
            self.cloud.len(),
            "the state is lost"
        );
    }

    /// Lets the controller and the runner work undisturbed.
    pub fn settle(&mut self) {
        (self.stale, self.turn) = (None, Turn::Granted);
        self.undergo(&Happening::SetChecks(false));
        for _ in 0..60 {
            let wake = self.pass(usize::MAX);
            self.progress();
            if self.pods.iter().all(|pod| pod.view().has_ended()) {
                self.now = wake.unwrap_or(self.now);
            }
            self.serial += 1;
            self.check();
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        let ready = &self.configuration.as_ref()?.status.as_ref().unwrap().conditions[0];
        Some(serde_json::from_value(json!(ready.reason)).unwrap())
    }

    pub fn is_clean(&self) -> bool {
        let kept = usize::from(!self.cloud.is_empty());
        let is_bare = self.jobs.is_empty()
            && self.inputs.is_none()
            && self.connection.is_none()
            && self.locks.is_empty();
        is_bare && (self.states.len(), self.ledger.iter().count()) == (kept, kept)
    }

    pub fn writes_of_another_pass(&mut self) -> usize {
        (self.writes, self.now) = (0, self.now + Duration::from_secs(86_400));
        assert_eq!(self.pass(usize::MAX), None, "at rest, but it wants another pass");
        self.writes
    }
}

pub fn content(packed: Arc<[u8]>) -> Content {
    Content { summary: Summary::unpack(&packed).unwrap().0, packed, torn: false }
}
