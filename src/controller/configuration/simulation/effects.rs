//! What each effect does to the model, with the same preconditions as the real effect.

use super::pod::Pod;
use super::step::Fault;
use super::world::{Reading, World, as_stored, unpack};
use crate::api::names::FINALIZER;
use crate::api::{Configuration, NotifierEvent};
use crate::controller::configuration::decide::{
    CheckEffect, OutputsEffect, ReportEffect, RequestEffect, StateEffect,
};
use crate::controller::configuration::decide::{Effect, RunnerEffect};
use crate::controller::configuration::observed::Connection;
use crate::model::state::claim::Claim;

pub enum Rejection {
    /// The object is no longer as it was read.
    LostRace,
    Refused,
}

impl World {
    /// `reading` is kept up to date with the reconcile's own writes, as the real preconditions are.
    pub fn perform(&mut self, effect: &Effect, reading: &mut Reading) -> Result<(), Rejection> {
        let observed = &mut reading.observed;
        match effect {
            Effect::Report(ReportEffect::WriteReport { .. })
            | Effect::State(StateEffect::SaveSnapshot { .. })
                if self.has(Fault::SecretQuotaIsFull) =>
            {
                return Err(Rejection::Refused);
            }
            Effect::Runner(RunnerEffect::CreateJob { .. }) if self.has(Fault::JobsAreRefused) => {
                return Err(Rejection::Refused);
            }

            Effect::AddFinalizer => {
                self.configuration_if_unchanged(&observed.configuration)?.metadata.finalizers =
                    Some(vec![FINALIZER.into()]);
            }
            Effect::RemoveFinalizer => {
                self.configuration_if_unchanged(&observed.configuration)?;
                self.remove_configuration();
            }
            Effect::SaveLedger(ledger) => {
                compare(&self.ledger, &observed.ledger)?;
                self.ledger = Some(as_stored(ledger));
                // A late write names a `resourceVersion`, which never repeats, although the content may.
                if self.ledger != observed.ledger {
                    self.late_write = None;
                }
                observed.ledger.clone_from(&self.ledger);
            }
            Effect::DeleteLedger => self.ledger = None,

            Effect::Runner(RunnerEffect::StoreArtifact { .. })
            | Effect::Runner(RunnerEffect::RemoveArtifact(_)) => {
                panic!("the model has no Flux source")
            }
            Effect::Check(CheckEffect::CreateCheckJob { .. })
            | Effect::Check(CheckEffect::ReportChecks { .. })
            | Effect::Check(CheckEffect::RemoveChecks) => {
                panic!("the model has no outside checks")
            }
            Effect::Runner(RunnerEffect::WriteInputs(inputs)) => self.inputs = Some(*inputs.clone()),
            Effect::Runner(RunnerEffect::PrepareRunner(_)) => drop(self.record.get_or_insert_default()),
            Effect::Runner(RunnerEffect::CreateJob { job, .. }) if self.jobs.contains_key(&job.name) => {
                return Err(Rejection::LostRace);
            }
            Effect::Runner(RunnerEffect::CreateJob { job, .. }) => {
                self.jobs.insert(job.name.clone(), false);
            }
            Effect::Runner(RunnerEffect::CloseRun(closed)) => {
                compare(&self.record, &reading.record)?;
                let is_called_off = self
                    .ledger
                    .as_ref()
                    .and_then(|ledger| ledger.runs.current.as_ref())
                    .is_some_and(|run| run.is_called_off);
                self.witness
                    .called_off
                    .extend((is_called_off && !closed.applying).then(|| closed.run.clone()));
                self.record.iter_mut().for_each(|record| *record = *closed.clone());
            }
            Effect::Runner(RunnerEffect::DeleteJob(job)) => {
                self.jobs.remove(&job.name);
                self.upstream
                    .iter_mut()
                    .for_each(|upstream| upstream.jobs.retain(|other| other.name != *job));
                self.delete_pods(|pod| pod.job == job.name);
            }
            Effect::Runner(RunnerEffect::DeletePod { pod, .. }) => {
                self.delete_pods(|other| other.name == pod.name)
            }
            Effect::Runner(RunnerEffect::StopPod(pod)) => {
                for pod in self.pods.iter_mut().filter(|other| other.name == pod.name) {
                    let is_asked = self.witness.cancelled.contains(&pod.job)
                        || self.witness.called_off.contains(&pod.job);
                    assert!(is_asked, "a run was stopped unasked");
                    pod.is_stopping = true;
                }
            }
            Effect::Report(ReportEffect::WriteReport { entries, .. }) => {
                let past = entries.iter().filter(|(key, value)| key.ends_with(".json") && !value.is_empty());
                self.report
                    .extend(past.map(|(key, value)| (key.clone(), k8s_openapi::ByteString(value.clone()))));
            }
            Effect::Report(ReportEffect::RemoveReport) | Effect::Report(ReportEffect::RemoveRunHistory) => {
                self.report.clear()
            }
            Effect::Request(RequestEffect::RemoveApproval(name)) => {
                self.approvals.retain(|approval| approval.name != *name)
            }
            Effect::Request(RequestEffect::WritePreviewStatus { preview, status }) => {
                let found = self.previews.iter_mut().find(|other| other.metadata.uid == preview.uid);
                found.ok_or(Rejection::LostRace)?.status = Some(*status.clone());
            }
            Effect::Request(RequestEffect::RemovePreview(name)) => {
                self.previews.retain(|preview| preview.metadata.name.as_ref() != Some(name))
            }
            Effect::Notify(notification) => {
                if notification.event == NotifierEvent::AwaitingApproval {
                    self.witness
                        .announced
                        .extend(notification.run.as_ref().and_then(|run| run.plan.as_ref()?.id.clone()));
                }
                self.notifications.insert(notification.id.clone(), *notification.clone());
            }
            Effect::HandOver { .. } => panic!("the model has one Configuration"),
            Effect::Runner(RunnerEffect::RemoveRunner { .. }) => {
                let is_needed = self.pods.iter().any(Pod::is_working);
                assert!(!is_needed || self.witness.had_disaster, "a working runner lost its rights");
                self.record = None;
            }
            Effect::Runner(RunnerEffect::RemoveInputs) => self.inputs = None,
            Effect::Runner(RunnerEffect::RemoveHelpers { .. }) => {
                self.delete_pods(|_| true);
                self.jobs.clear();
                (self.inputs, self.record) = (None, None);
            }

            Effect::State(StateEffect::CreateState { at, .. }) if self.states.contains_key(&at.suffix) => {
                return Err(Rejection::LostRace);
            }
            Effect::State(StateEffect::CreateState { at, packed }) => {
                drop(self.states.insert(at.suffix.clone(), unpack(packed.clone())))
            }
            Effect::State(StateEffect::ClaimState { .. }) => self.is_state_unmarked = false,
            Effect::State(StateEffect::RemoveState(at)) => {
                drop((self.states.remove(&at.suffix), self.locks.remove(&at.suffix)))
            }
            Effect::State(StateEffect::ReleaseLock { at, id }) => {
                self.locks.retain(|suffix, lock| (suffix, &lock.id) != (&at.suffix, id));
            }
            Effect::State(StateEffect::SaveSnapshot { number, packed }) => {
                drop(self.snapshots.insert(*number, unpack(packed.clone())))
            }
            Effect::State(StateEffect::RemoveSnapshot { number }) => drop(self.snapshots.remove(number)),
            Effect::Outputs(OutputsEffect::KeepOutputs(outputs)) => self.kept_outputs = Some(outputs.clone()),
            Effect::Outputs(OutputsEffect::RemoveOutputs) => self.kept_outputs = None,
            Effect::State(StateEffect::Claim { name, sample, .. }) => {
                if self.claims.get(name).is_some_and(|claim| claim.owner != self.name) {
                    return Err(Rejection::LostRace);
                }
                let claim = Claim { name: name.clone(), owner: self.name.clone(), sample: sample.clone() };
                self.claims.insert(name.clone(), claim);
            }
            Effect::State(StateEffect::Unclaim(claim)) => drop(self.claims.remove(claim)),
            Effect::RemoveUpstreamObjects(_) => self.upstream = None,

            Effect::Outputs(OutputsEffect::ClaimConnection) => {
                compare(&self.connection, &observed.outputs.connection)?;
                self.connection.iter_mut().for_each(|connection| connection.is_ours = true);
                observed.outputs.connection.clone_from(&self.connection);
            }
            Effect::Outputs(OutputsEffect::Publish { content, .. }) => {
                compare(&self.connection, &observed.outputs.connection)?;
                self.connection =
                    Some(Connection { is_ours: true, is_claimable: true, content: content.clone() });
            }
            Effect::Outputs(OutputsEffect::Unpublish(_)) => {
                drop(self.connection.take_if(|connection| connection.is_ours))
            }

            // The model has no tokens, Events or states of several pieces.
            Effect::Runner(RunnerEffect::RevokeToken { .. })
            | Effect::Runner(RunnerEffect::RemovePullRequestRunner { .. })
            | Effect::Runner(RunnerEffect::RemoveFinishedJobs { .. })
            | Effect::State(StateEffect::AddPieces { .. })
            | Effect::State(StateEffect::TrimState { .. })
            | Effect::State(StateEffect::UnprotectState(_))
            | Effect::CreateEvent(_) => {}
        }
        Ok(())
    }

    pub fn remove_configuration(&mut self) {
        self.witness.is_abandoned |= self.witness.had_disaster && !self.cloud.is_empty();
        (self.configuration, self.namespace_is_deleted, self.crd_is_deleted) = (None, false, false);
    }

    /// The Configuration, if it passes the `test` operations at the start of a patch of its finalizers.
    fn configuration_if_unchanged(
        &mut self,
        observed: &Option<Configuration>,
    ) -> Result<&mut Configuration, Rejection> {
        let tested = |configuration: &Configuration| {
            (configuration.metadata.uid.clone(), configuration.is_deleted(), configuration.has_finalizer())
        };
        let observed = observed.as_ref().map(tested);
        self.configuration
            .as_mut()
            .filter(|configuration| Some(tested(configuration)) == observed)
            .ok_or(Rejection::LostRace)
    }

    fn delete_pods(&mut self, which: impl Fn(&Pod) -> bool) {
        let is_interrupted = self
            .pods
            .iter()
            .any(|pod| which(pod) && pod.is_working() && !self.witness.called_off.contains(&pod.job));
        let is_forced = self.configuration.as_ref().is_some_and(Configuration::is_forced);
        assert!(
            !is_interrupted || is_forced || self.witness.had_disaster,
            "the controller interrupted a run"
        );
        self.pods.retain(|pod| !which(pod));
    }
}

fn compare<T: PartialEq>(stored: &T, observed: &T) -> Result<(), Rejection> {
    if stored == observed { Ok(()) } else { Err(Rejection::LostRace) }
}
