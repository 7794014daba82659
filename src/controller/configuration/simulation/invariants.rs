//! What must be true in every history. The model itself checks that no run is interrupted or
//! abandoned, and that no live lock is broken.

use super::world::{DRIFTED, World, output};
use crate::api::{ApprovalPolicy, Configuration, ConfigurationStatus, Operation};
use crate::controller::configuration::decide::OutputsEffect;
use crate::controller::configuration::decide::{Effect, RunnerEffect, RunnerNeeds};
use crate::controller::configuration::observed::dependency::Readiness;
use crate::controller::configuration::observed::{Observed, Polling};
use crate::controller::configuration::slots::SlotGrant;
use crate::model::ledger::Run;
use crate::model::run::history::PastRun;
use crate::model::run::inputs::{Inputs, Work};
use crate::model::run::record::Outcome;
use crate::model::run::rules::Writes;

impl World {
    /// Called after every step and every effect.
    pub fn check(&self) {
        assert!(self.cloud.len() <= 1 || self.witness.is_abandoned, "a duplicate");
        if self.witness.had_disaster {
            return;
        }
        assert!(self.pods.iter().filter(|pod| pod.is_working()).count() <= 1, "two runs at once");
        // A run that moves the state, or makes the first external one, may have yet to report.
        let in_secrets = self.known_suffix().and_then(|suffix| self.states.get(&suffix));
        let listed =
            in_secrets.into_iter().chain(&self.bucket).filter_map(|state| state.summary.resources).max();
        assert!(listed.unwrap_or(0) >= self.cloud.len(), "the state is lost");
    }

    /// Called before an effect is performed. `observed` is the input from which the effect was decided.
    pub fn check_effect(&mut self, effect: &Effect, observed: &Observed) {
        let is_whole = !self.witness.had_disaster;
        match effect {
            Effect::RemoveFinalizer if is_whole => {
                assert!(
                    self.witness.is_kept || self.cloud.is_empty(),
                    "released with the infrastructure still there"
                );
            }
            Effect::Runner(RunnerEffect::PrepareRunner(RunnerNeeds { writes_state, .. })) if is_whole => {
                let operation = self.inputs.as_ref().map(|inputs| inputs.operation);
                assert_eq!(
                    operation.map(Operation::writes_state),
                    Some(*writes_state),
                    "a run with the wrong rights"
                );
                let inputs = self.inputs.as_ref().map(|inputs| inputs.run.as_str());
                assert_eq!(inputs, self.noted_job(), "a record beside another run's inputs");
            }
            Effect::SaveLedger(ledger) if is_whole => {
                let noted = self.ledger.as_ref().and_then(|ledger| ledger.runs.current.as_ref());
                let concluded = noted
                    .filter(|run| ledger.runs.current.as_ref().is_none_or(|current| current.job != run.job));
                let has_succeeded = |run: &&Run| {
                    self.witness.succeeded.contains(&run.job.name) && observed.ledger == self.ledger
                };
                if let Some(run) = concluded.filter(has_succeeded) {
                    let is_same_run = |past: &PastRun| past.job == run.job.name;
                    assert!(
                        self.notifications
                            .values()
                            .filter_map(|notification| notification.run.as_ref())
                            .any(is_same_run),
                        "nobody was told of a change"
                    );
                }
            }
            Effect::Runner(RunnerEffect::WriteInputs(inputs)) => self.check_gates(inputs, observed),
            // While a run is under way, a deleted Secret is filled with whatever there is.
            Effect::Outputs(OutputsEffect::Publish {
                content: crate::model::spec::connection::Content { data, .. },
                ..
            }) if is_whole && self.noted_job().is_none() => {
                let value = data.get("v").map(|bytes| String::from_utf8_lossy(bytes).into_owned());
                let is_half_applied =
                    value.as_ref().is_some_and(|value| self.witness.half_applied.contains(value));
                assert!(
                    !is_half_applied || value == self.witness.last_good,
                    "published the outputs of a failed apply"
                );
            }
            _ => {}
        }
    }

    fn check_gates(&mut self, inputs: &Inputs, observed: &Observed) {
        let configuration = observed.configuration.as_ref().expect("a run for a Configuration that is gone");
        let spec = &configuration.spec;
        assert_eq!(observed.controller.slot, SlotGrant::Granted, "a run out of turn");
        if inputs.operation == Operation::Destroy {
            let is_asked = configuration.is_deleted() && spec.delete_resource != Some(false);
            assert!(
                is_asked && !configuration.is_protected() && !observed.lifecycle.crd_is_deleted,
                "a destroy unasked"
            );
        } else if inputs.operation == Operation::Diff {
            assert!(spec.suspend != Some(true), "a run while suspended");
        } else if !configuration.is_deleted() || inputs.operation.writes() != Writes::State {
            assert!(spec.suspend != Some(true), "a run while suspended");
            let is_ready = |name| {
                observed
                    .references
                    .dependencies
                    .get(name)
                    .is_some_and(|dependency| dependency.readiness == Readiness::Ready)
            };
            assert!(
                spec.dependencies("").iter().all(|dependency| is_ready(&dependency.name)),
                "a run before its dependency"
            );
            assert!(
                observed.references.provider.as_ref().is_none_or(|provider| provider.secret.is_some()),
                "a run with no Provider"
            );
        }
        let is_held = self
            .witness
            .held
            .as_ref()
            .is_some_and(|held| (held.operation, &held.work) == (inputs.operation, &inputs.work));
        assert!(!is_held || self.witness.had_disaster, "a run after a cancelled or a targeted one, unasked");
        let has_credentials = inputs.work.access.credentials.contains_key("TOKEN");
        assert_eq!(
            has_credentials,
            inputs.work.recipe.provider.is_some(),
            "a run with the wrong credentials"
        );
        if let Some((_, at)) =
            self.witness.last_failure.as_ref().filter(|(failed, _)| failed.work == inputs.work)
        {
            let is_waited_out = self.now >= *at + self.settings.retry_initial;
            assert!(
                is_waited_out
                    || inputs.operation.writes() != Writes::Infrastructure
                    || self.witness.had_disaster,
                "a retry with no delay"
            );
        }
        if observed.git.polling != Polling::Off && !spec.dependencies("").is_empty() {
            self.witness.ordered.insert(inputs.run.clone());
        }
        let handled = self.ledger.as_ref().and_then(|ledger| ledger.request.handled.as_deref());
        let is_request_pending = configuration.annotation(crate::api::names::RECONCILE) != handled;
        self.witness.undisturbed_job = if self.witness.is_reading_fresh && !is_request_pending {
            Some(inputs.run.clone())
        } else {
            None
        };
        self.witness
            .required
            .insert(inputs.run.clone(), spec.require_approval.unwrap_or(ApprovalPolicy::Never));
    }

    /// Called for a change that is about to be applied. Each approval can be used once.
    pub fn check_approval(&mut self, inputs: &Inputs, change: &str, is_destructive: bool) {
        let witness = &mut self.witness;
        let required = witness.required[&inputs.run];
        let place = |work: &Work| (work.recipe.provider.clone(), work.recipe.region.clone());
        let is_elsewhere = !self.cloud.is_empty()
            && witness.last_applied.as_ref().is_some_and(|last| place(last) != place(&inputs.work));
        let is_needed = is_elsewhere
            || required == ApprovalPolicy::Always
            || (required == ApprovalPolicy::Destructive && is_destructive);
        let approval = witness.approved.iter().find(|id| witness.offered[*id] == change).cloned();
        assert!(
            !is_needed || approval.is_some() || witness.had_disaster,
            "applied with no approval: {change}"
        );
        witness.approved.retain(|id| Some(id) != approval.as_ref() || !is_needed);
    }

    /// An id stands for one change, made with one set of inputs in one account.
    pub fn witness_plan(&mut self, id: &str, change: &str) {
        let earlier = self.witness.offered.insert(id.into(), change.into());
        assert!(
            earlier.is_none_or(|earlier| earlier == change) || self.witness.had_disaster,
            "one id for two plans: {change}"
        );
    }

    pub fn check_replacement(&mut self, replaces: bool) {
        let left = self.witness.replacements.checked_sub(replaces.into());
        self.witness.replacements =
            left.or(self.witness.had_disaster.then_some(0)).expect("replaced unasked");
    }

    pub fn witness_apply(&mut self, inputs: &Inputs, value: Option<&str>) {
        if inputs.operation == Operation::Destroy {
            let is_asked = self.configuration.as_ref().is_some_and(Configuration::is_deleted);
            assert!(is_asked || self.witness.had_disaster, "destroyed unasked");
        }
        self.witness.half_applied.extend(value.map(str::to_owned));
    }

    pub fn witness_outcome(&mut self, inputs: &Inputs, outcome: &Outcome, is_cancelled: bool) {
        let has_succeeded = *outcome == Outcome::Succeeded;
        self.witness
            .succeeded
            .extend((has_succeeded && inputs.operation.writes_state()).then(|| inputs.run.clone()));
        if has_succeeded && inputs.operation == Operation::Apply {
            self.witness.last_applied = Some(inputs.work.clone());
        }
        let is_undisturbed = self.witness.undisturbed_job.as_ref() == Some(&inputs.run);
        match outcome {
            _ if inputs.operation.writes() != Writes::Infrastructure => {}
            _ if (is_cancelled && !has_succeeded) || (has_succeeded && !inputs.options.target.is_empty()) => {
                self.witness.held = is_undisturbed.then(|| inputs.clone());
            }
            Outcome::Succeeded => {
                let in_secrets = inputs
                    .state
                    .in_secrets
                    .as_ref()
                    .and_then(|secrets| self.states.get(&secrets.location.suffix));
                let state = if inputs.state.external.is_some() { self.bucket.as_ref() } else { in_secrets };
                self.witness.last_good = state.and_then(output).map(str::to_owned);
                self.witness.half_applied.clear();
            }
            // A user or environment step since the run started may be a reason to retry at once.
            Outcome::Failed { .. } if is_undisturbed => {
                self.witness.last_failure = Some((inputs.clone(), self.now));
            }
            _ => {}
        }
    }

    /// `Ready` means that the cloud and the connection Secret are as the spec says.
    pub fn check_status(&self, observed: &Observed, status: &ConfigurationStatus) {
        let true_conditions = status.conditions.iter().filter(|condition| {
            condition.status == "True" && !["Drifted", "Polled"].contains(&&*condition.type_)
        });
        let [holds] = true_conditions.collect::<Vec<_>>()[..] else {
            panic!("not exactly one condition is true")
        };
        if holds.reason == "AwaitingApproval" && !self.witness.had_disaster {
            let id = status.plan.as_ref().and_then(|plan| plan.id.as_ref()).expect("no plan waits");
            assert!(self.witness.announced.contains(id), "nobody was told of a plan that waits");
        }
        if holds.type_ != "Ready" || self.witness.had_disaster {
            return;
        }
        let spec = &observed.configuration.as_ref().unwrap().spec;
        let mut expected = spec.variable.as_ref().unwrap()["v"].text();
        match observed
            .references
            .dependencies
            .get("network")
            .and_then(|dependency| dependency.outputs.get("o"))
        {
            Some(output) => expected += &format!(",{}@", output.text),
            None if spec.dependencies("").is_empty() => expected += "@",
            None => {}
        }
        let [resource] = &self.cloud[..] else { panic!("Ready, but the cloud has {:?}", self.cloud) };
        assert!(
            resource.starts_with(&expected) || resource == DRIFTED,
            "Ready, but the cloud differs from the spec"
        );
        let published = self.connection.as_ref().map(|connection| &connection.content.data["v"]);
        assert!(
            published.is_none_or(|value| value.starts_with(expected.as_bytes())),
            "Ready with old outputs"
        );
    }

    /// Once the Configuration is gone, only a state that was kept on purpose may be left.
    pub fn is_clean(&self) -> bool {
        let is_bare = self.jobs.is_empty()
            && self.inputs.is_none()
            && self.connection.is_none()
            && self.report.is_empty();
        let is_kept = self.ledger.is_some();
        let has_state = !self.states.is_empty() || !self.snapshots.is_empty() || self.kept_outputs.is_some();
        is_bare
            && self.locks.is_empty()
            && self.claims.is_empty()
            && (is_kept || (!has_state && self.cloud.is_empty()))
    }
}
