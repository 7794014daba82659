//! What each step of a history does to the model, and how a history ends.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::pod::Stage;
use super::step::{DependencyState, Disaster, OutsideEvent, ProviderState, Step, User};
use super::world::{DRIFTED, World, state};
use crate::api::names::{ABANDON_STATE, REPLACE, STATE_MV, TARGET};
use crate::api::{Configuration, DriftPolicy, Reason};
use crate::controller::configuration::observed::Connection;
use crate::controller::configuration::slots::SlotGrant;
use crate::model::state::lock::{Info, Lock};
use crate::model::state::tfstate::Version;

impl World {
    /// A Configuration that is applied, with this spec on top of the usual one.
    pub fn applied(spec: Value) -> Self {
        let mut world = Self::after(&[Step::User(User::Edit { value: 0 })]);
        world.edit(spec);
        world.settle();
        assert_eq!(world.reason(), Some(Reason::Applied));
        world
    }

    pub fn after(history: &[Step]) -> Self {
        let mut world = Self::new();
        history.iter().for_each(|step| world.take(step));
        world
    }

    pub fn take(&mut self, step: &Step) {
        self.serial += 1;
        match step {
            Step::User(step) => self.user(step),
            Step::OutsideEvent(step) => self.surroundings(step),
            Step::Disaster(step) => self.disaster(step),
            Step::Observe => self.stale = Some(self.read()),
            Step::Reconcile { crash_after } => _ = self.reconcile(*crash_after),
            Step::LandLateWrite => self.land_late_write(),
            Step::Progress => self.progress(),
            Step::Work(rounds) => (0..*rounds).for_each(|_| _ = self.work()),
            Step::Wait { seconds } => {
                self.now += Duration::from_secs((*seconds).into());
                self.end_upstream_job();
            }
        }
        if matches!(step, Step::User(_) | Step::OutsideEvent(_) | Step::Disaster(_))
            && !matches!(step, Step::User(User::Cancel))
        {
            (self.witness.undisturbed_job, self.witness.last_failure, self.witness.held) = (None, None, None);
        }
        self.check();
    }

    fn user(&mut self, step: &User) {
        match *step {
            User::Edit { value } => {
                let spec = json!({"hcl": "#", "inlineCredentials": true, "writeConnectionSecretToRef": {"name": "out"}});
                let mut fresh = Configuration::new("c", serde_json::from_value(spec).unwrap());
                fresh.metadata.uid = Some(self.serial.to_string());
                self.configuration.get_or_insert(fresh);
                self.edit(json!({"variable": {"v": value.to_string()}}));
            }
            User::MoveState { suffix } => {
                self.edit(json!({"backend": {"secretSuffix": format!("s{suffix}")}}))
            }
            User::UseExternalBackend => self.edit(json!({"backend": {"inline": "backend \"s3\" {}"}})),
            User::UseGit(on) => {
                self.edit(json!({"hcl": (!on).then_some("#"), "remote": on.then_some("https://host/m")}))
            }
            User::UseProvider(on) => self.edit(json!({"inlineCredentials": !on})),
            User::UseDependency(on) => {
                let sources = json!([{"name": "w", "outputRef": {"name": "network", "output": "o"}}]);
                self.edit(json!({"variablesFrom": on.then_some(sources)}));
            }
            User::Follow(on) => self.follow(on),
            User::SetEnv(value) => self.edit(json!({"JobEnv": {"E": value.to_string()}})),
            User::SetRegion(region) => self.edit(json!({"customRegion": format!("region-{region}")})),
            User::RequireApproval(approval) => self.edit(json!({"requireApproval": approval})),
            User::Approve => self.approve(),
            User::Review { reject } => self.review(reject),
            User::Vouch { by, emergency } => self.approve_as(by, emergency),
            User::Cancel => self.cancel(),
            User::RequestTargetedRun => self.request(Some((TARGET, format!("t.other[{}]", self.serial)))),
            User::RequestTask => self.request(Some((STATE_MV, format!("t.a t.b[{}]", self.serial)))),
            User::Preview { is_diff } => self.preview(is_diff),
            User::DeletePreviews => self.previews.clear(),
            User::SetChecks(drift) => {
                self.edit(json!({"checkInterval": drift.map(|_| "10m"), "drift": drift}))
            }
            User::Suspend(on) => self.edit(json!({"suspend": on})),
            User::Protect(on) => self.edit(json!({"deletionProtection": on})),
            User::Mistype(on) => self.edit(json!({"timeout": on.then_some("soon")})),
            User::RequestRun { replace } => {
                self.request(replace.then(|| (REPLACE, format!("t.saved[{}]", self.serial % 2))));
                self.witness.replacements += u32::from(replace);
            }
            User::Delete { keep } => self.delete(keep),
            User::WipeStatus => {
                self.configuration.iter_mut().for_each(|configuration| configuration.status = None)
            }
            User::DeleteConnection => self.connection = None,
            User::DeleteJobs => drop((self.jobs.clear(), self.pods.clear())),
        }
    }

    fn surroundings(&mut self, step: &OutsideEvent) {
        match *step {
            OutsideEvent::SetTurn(turn) => self.turn = turn,
            OutsideEvent::SetProvider(provider) => self.provider = provider,
            OutsideEvent::SetDependency(dependency) => self.dependency = dependency,
            OutsideEvent::SetDependant(exists) => self.has_dependant = exists,
            OutsideEvent::SetGuardrail(guardrail) => {
                (self.guardrail, self.witness.is_guardrail_heard) = (guardrail, false);
                self.policies = Vec::from_iter(guardrail.map(|guardrail| guardrail.policy()));
            }
            OutsideEvent::SetTrouble(trouble) => self.trouble = trouble,
            OutsideEvent::SetForeignLock(false) => self.locks.retain(|_, lock| lock.info.runner.is_some()),
            OutsideEvent::SetForeignLock(true) => {
                let lock = Lock { id: "laptop".into(), info: Info::default(), not_saved: None };
                if let Some(suffix) = self.known_suffix().filter(|suffix| self.states.contains_key(suffix)) {
                    self.locks.entry(suffix).or_insert(lock);
                }
            }
            OutsideEvent::Drift => self.cloud.iter_mut().for_each(|resource| *resource = DRIFTED.into()),
            OutsideEvent::PushCommit => self.head += 1,
            OutsideEvent::Poll => self.polled_head = self.head,
            OutsideEvent::AdvanceDependency => self.dependency_head = self.head,
            OutsideEvent::SnapshotSecrets => self.snapshot_secrets(),
            OutsideEvent::KillPod => self.pods.iter_mut().for_each(|pod| pod.next = Stage::Ended),
            OutsideEvent::UpgradeController => self.settings.image = format!("ours-{}", self.serial),
        }
    }

    fn disaster(&mut self, step: &Disaster) {
        self.witness.had_disaster = true;
        self.witness.lost_ledger |= matches!(step, Disaster::LoseLedger | Disaster::Inherit { .. });
        self.witness.replaced_state |= matches!(step, Disaster::ReplaceState);
        // Only a ledger can detect that a state was replaced.
        self.witness.is_abandoned |= self.witness.lost_ledger && self.witness.replaced_state;
        // With the Configuration gone, there may be no record left from which a successor learns what exists.
        self.witness.is_abandoned |=
            !self.cloud.is_empty() && !self.configuration.as_ref().is_some_and(Configuration::has_finalizer);
        let other = || state(&Version { lineage: "other".into(), serial: 9 }, None);
        match *step {
            Disaster::LoseState => drop((self.states.clear(), self.bucket.take())),
            Disaster::ReplaceState => {
                self.states.values_mut().chain(&mut self.bucket).for_each(|content| *content = other())
            }
            Disaster::LoseLedger => (self.ledger, self.late_write) = (None, None),
            Disaster::RollBack => self.roll_back(),
            Disaster::LoseKeptOutputs => self.kept_outputs = None,
            Disaster::KillPodWithUnsavedState => {
                self.locks
                    .values_mut()
                    .for_each(|lock| lock.not_saved = lock.info.runner.as_ref().map(|_| "refused".into()));
                self.take(&Step::RECONCILE);
                self.surroundings(&OutsideEvent::KillPod);
            }
            Disaster::SetRival(exists) => self.has_rival = exists,
            Disaster::OccupyConnection => {
                self.connection =
                    Some(Connection { is_ours: false, is_claimable: false, content: Default::default() });
            }
            Disaster::DeleteNamespace | Disaster::DeleteCrd | Disaster::ForceDelete => {
                self.edit(json!({"forceDelete": matches!(step, Disaster::ForceDelete)}));
                self.delete(false);
                self.namespace_is_deleted |=
                    matches!(step, Disaster::DeleteNamespace) && self.configuration.is_some();
                self.crd_is_deleted |= matches!(step, Disaster::DeleteCrd) && self.configuration.is_some();
            }
            Disaster::RemoveFinalizer => {
                self.configuration
                    .iter_mut()
                    .for_each(|configuration| configuration.metadata.finalizers = None);
                self.delete(false);
            }
            Disaster::AbandonState => {
                let message = self
                    .configuration
                    .as_ref()
                    .and_then(|configuration| configuration.condition("Ready"))
                    .map(|condition| &condition.message);
                let offered = message.and_then(|message| {
                    message.split_once(&format!("{ABANDON_STATE}="))?.1.split('.').next()
                });
                self.witness.is_abandoned |= offered.is_some();
                self.annotate(ABANDON_STATE, offered.map(str::to_owned));
            }
            Disaster::Inherit { has_state, is_job_running } => {
                self.user(&User::Edit { value: 0 });
                self.inherit(has_state, is_job_running);
            }
        }
    }

    /// Replaces the fields of the spec that `fields` has.
    pub fn edit(&mut self, fields: Value) {
        let Some(configuration) = &mut self.configuration else { return };
        let mut spec = json!(configuration.spec);
        fields.as_object().unwrap().iter().for_each(|(name, value)| spec[name] = value.clone());
        configuration.spec = serde_json::from_str(&spec.to_string()).unwrap();
        configuration.metadata.generation = Some(self.serial.into());
    }

    pub fn annotate(&mut self, key: &str, value: Option<String>) {
        if let Some(configuration) = &mut self.configuration {
            configuration.annotations_mut().remove(key);
            configuration.annotations_mut().extend(value.map(|value| (key.to_owned(), value)));
        }
    }

    fn delete(&mut self, keep: bool) {
        if self.configuration.as_ref().is_some_and(|configuration| !configuration.is_deleted()) {
            self.edit(json!({"deleteResource": !keep}));
        }
        let Some(configuration) = &mut self.configuration else { return };
        configuration.metadata.deletion_timestamp.get_or_insert(Time(self.now));
        // With no finalizer the Configuration is gone at once. A state kept by an earlier Configuration of
        // the same name stays kept.
        if configuration.has_finalizer() {
            self.witness.is_kept = configuration.spec.delete_resource == Some(false);
        } else {
            self.remove_configuration();
        }
    }

    /// One reconcile, and a few steps of each pod. Returns the reconcile's requeue time.
    fn work(&mut self) -> Option<jiff::Timestamp> {
        let requeue_at = self.reconcile(usize::MAX);
        for _ in 0..4 {
            self.serial += 1;
            self.progress();
            self.check();
        }
        requeue_at
    }

    /// Undoes whatever keeps the Configuration from converging.
    pub fn remove_obstacles(&mut self) {
        let user = [User::Suspend(false), User::Protect(false), User::Mistype(false), User::SetChecks(None)];
        user.into_iter().for_each(|step| self.take(&Step::User(step)));
        let surroundings = [
            OutsideEvent::SetTurn(SlotGrant::Granted),
            OutsideEvent::SetProvider(ProviderState::Ready { token: 0 }),
            OutsideEvent::SetDependency(DependencyState::Ready { output: 0 }),
            OutsideEvent::Poll,
            OutsideEvent::AdvanceDependency,
            OutsideEvent::SetDependant(false),
            OutsideEvent::SetGuardrail(None),
            OutsideEvent::SetTrouble(None),
            OutsideEvent::SetForeignLock(false),
        ];
        surroundings.into_iter().for_each(|step| self.take(&Step::OutsideEvent(step)));
        self.end_upstream_job();
        (self.stale, self.late_write) = (None, None);
    }

    /// Lets the controller and the runner work until they have nothing left to do. Every plan is approved.
    pub fn settle(&mut self) {
        for _ in 0..80 {
            // A state cannot move back from an external backend.
            if self.is_external() && self.reason() == Some(Reason::StateConflict) {
                self.take(&Step::User(User::UseExternalBackend));
            }
            if matches!(self.reason(), Some(Reason::Cancelled | Reason::Rejected | Reason::PartiallyApplied))
            {
                self.take(&Step::User(User::RequestRun { replace: false }));
            }
            self.approve();
            let writes = self.writes;
            let was_idle = self.is_idle();
            match self.work() {
                None if was_idle && self.writes == writes => return,
                Some(requeue_at) if was_idle && self.is_idle() => self.now = requeue_at,
                _ => {}
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.pods.iter().all(|pod| pod.next == Stage::Ended)
            && self.jobs.values().all(|has_made_pod| *has_made_pod)
    }

    /// Requires a Configuration that has converged.
    pub fn check_that_drift_is_found_and_corrected(&mut self) {
        let drifted = |world: &Self| Some(world.configuration.as_ref()?.condition("Drifted")?.status.clone());
        if self.configuration.is_none() {
            return;
        }
        self.take(&Step::OutsideEvent(OutsideEvent::Drift));
        for (policy, expected) in [(DriftPolicy::Report, "True"), (DriftPolicy::Correct, "False")] {
            self.take(&Step::User(User::SetChecks(Some(policy))));
            for step in [
                Step::Work(5),
                Step::Wait { seconds: 900 },
                Step::Work(5),
                Step::User(User::Approve),
                Step::Work(5),
            ] {
                self.take(&step);
            }
            assert_eq!(drifted(self).as_deref(), Some(expected), "with drift: {policy:?}");
            assert_eq!(self.cloud == [DRIFTED], policy == DriftPolicy::Report, "with drift: {policy:?}");
        }
        self.take(&Step::User(User::SetChecks(None)));
        self.settle();
    }

    pub fn writes_of_another_reconcile(&mut self) -> usize {
        (self.writes, self.now) = (0, self.now + Duration::from_secs(86_400));
        assert_eq!(self.reconcile(usize::MAX), None, "nothing is due, but it wants another reconcile");
        self.writes
    }
}
