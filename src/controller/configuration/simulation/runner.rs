//! The model's Job controller, runner and engine.

use super::guardrails;
use super::pod::{Pod, Stage};
use super::step::Fault;
use super::world::{World, output, state};
use crate::api::{ApprovalPolicy, Operation, Plan, PolicyEffect, Reason};
use crate::model::run::inputs::{Expected, Inputs};
use crate::model::run::options::Task;
use crate::model::run::record::{AwsRegion, Outcome, Record, Reported};
use crate::model::run::rules::Writes;
use crate::model::state::Content;
use crate::model::state::lock::{Info, Lock, Runner};
use crate::model::state::tfstate::Version;

/// The id of a resource that the model's engine fails to import.
pub const NOT_IMPORTABLE: &str = "refused";

impl World {
    pub fn progress(&mut self) {
        if self.has(Fault::NodeIsUnreachable) {
            return;
        }
        let mut pods = std::mem::take(&mut self.pods);
        pods.iter_mut().for_each(|pod| pod.next = self.step(pod));
        if !self.has(Fault::PodsAreRefused) {
            for (job, has_made_pod) in self.jobs.iter_mut().filter(|(_, has_made_pod)| !**has_made_pod) {
                *has_made_pod = true;
                pods.push(Pod::new(format!("{job}-{}", self.serial), job.clone()));
            }
        }
        self.pods = pods;
    }

    fn step(&mut self, pod: &mut Pod) -> Stage {
        match (pod.next, pod.inputs.clone()) {
            (Stage::Start, _) if self.has(Fault::ImageIsMissing) => Stage::Start,
            (Stage::Start, _) => Stage::Claim,
            (Stage::Claim, _) => self.claim(pod),
            (Stage::Lock, Some(inputs)) => self.lock(pod, &inputs),
            (Stage::Plan | Stage::Apply, _) if pod.is_stopping => {
                pod.failure = Some(Reason::Interrupted);
                Stage::Unlock
            }
            (Stage::Plan, Some(inputs)) => self.plan(pod, &inputs).unwrap_or_else(|reason| {
                pod.failure = Some(reason);
                Stage::Unlock
            }),
            (Stage::Apply, Some(inputs)) => {
                pod.failure = self.apply(pod, &inputs).err();
                Stage::Unlock
            }
            (Stage::Unlock, Some(inputs)) => {
                if let Some(suffix) = locked_suffix(&inputs) {
                    let holder = self.locks.remove(suffix).map(|lock| lock.id);
                    assert!(
                        holder.as_ref() == Some(&pod.job) || self.witness.had_disaster,
                        "a live lock was broken"
                    );
                }
                Stage::Report
            }
            (Stage::Report, Some(inputs)) => {
                let outcome = match pod.failure {
                    Some(reason) => Outcome::failed(reason, "It failed."),
                    None => pod.wait.clone().unwrap_or(Outcome::Succeeded),
                };
                if !self.witness.called_off.contains(&pod.job) {
                    self.witness_outcome(&inputs, &outcome, pod.is_stopping);
                }
                self.report(pod, |record| record.outcome = Some(outcome));
                Stage::Exit
            }
            _ => Stage::Ended,
        }
    }

    fn claim(&mut self, pod: &mut Pod) -> Stage {
        pod.inputs = self.inputs.clone().filter(|inputs| inputs.run == pod.job);
        let Some(record) =
            self.record.as_mut().filter(|record| record.run != pod.job && pod.inputs.is_some())
        else {
            return Stage::Ended;
        };
        *record = Record { run: pod.job.clone(), pod: Some(pod.name.clone()), ..Record::default() };
        Stage::Lock
    }

    fn lock(&mut self, pod: &mut Pod, inputs: &Inputs) -> Stage {
        let Some(suffix) = locked_suffix(inputs) else { return Stage::Plan };
        if self.locks.contains_key(suffix) {
            pod.failure = Some(Reason::Interrupted);
            return Stage::Report;
        }
        let runner =
            Some(Runner { configuration: self.name.clone(), pod: pod.name.clone(), node: "node".into() });
        let lock = Lock { id: pod.job.clone(), info: Info { runner, ..Info::default() }, not_saved: None };
        self.locks.insert(suffix.to_owned(), lock);
        Stage::Plan
    }

    fn plan(&mut self, pod: &mut Pod, inputs: &Inputs) -> Result<Stage, Reason> {
        let found = self.open_state(inputs)?;
        if self.witness.called_off.contains(&pod.job) {
            return Err(Reason::Interrupted);
        }
        pod.planned_for = found.as_ref().map(|state| state.summary.version.clone());
        let commit = inputs.work.recipe.source.git().map(|_| self.commit_for(inputs));
        self.report(pod, |record| {
            (record.revision, record.log) = (commit, "Planning.\n".into());
            record.state = inputs.state.external.as_ref().map(|_| reported(found.as_ref()));
            record.aws_region = inputs.setup.binds_region.then_some(AwsRegion::AsSpecified);
        });
        if self.has(Fault::PlanFails) {
            return Err(Reason::PlanFailed);
        }
        let recorded = found.as_ref().and_then(output);
        let actual = recorded.and(self.cloud.last().cloned());
        let wanted = self.wanted(pod, inputs);
        let replaces = !inputs.options.replace.is_empty() && actual.is_some();
        // A target is never the model's one resource, and a task always has something to do.
        let is_task = inputs.operation.writes() == Writes::State;
        let differs = actual != wanted || recorded != wanted.as_deref() || replaces;
        let has_changes = is_task || (differs && inputs.options.target.is_empty());
        let is_unknown =
            inputs.state.external.as_ref().is_some_and(|external| external.expected == Expected::Nothing);
        let is_check = !inputs.operation.writes_state();
        let is_destructive = replaces || wanted.is_none();
        let effect =
            if has_changes && !is_check { guardrails::strictest(inputs, is_destructive) } else { None };
        if effect == Some(PolicyEffect::Deny) {
            return Err(Reason::PolicyDenied);
        }
        let requested = &inputs.review.approval.requested_revision;
        let commit = self.commit_for(inputs);
        let is_other_revision = requested.as_ref().is_some_and(|requested| *requested != commit);
        let needs_approval = (is_destructive && is_other_revision)
            || (is_unknown && recorded.is_some())
            || effect == Some(PolicyEffect::RequireApproval)
            || match inputs.review.approval.policy {
                ApprovalPolicy::Never => false,
                ApprovalPolicy::Destructive => is_destructive,
                ApprovalPolicy::Always => true,
            };
        let change = if is_task {
            "a task".into()
        } else {
            format!("{actual:?} to {wanted:?}, replacing: {replaces}")
        };
        let id = inputs.review.approval.key.digest(&change)[..12].to_owned();
        // As with an engine's plan, the text that the id is made from has no env, Provider or region.
        let recipe = &inputs.work.recipe;
        let change = format!("{change}, with {:?} in {:?} {:?}", recipe.env, recipe.provider, recipe.region);
        self.witness_plan(&id, &change);
        let needs_approval = has_changes && needs_approval;
        let window = if has_changes { inputs.review.policies.window.as_ref() } else { None };
        let is_emergency = window.is_some_and(|window| window.emergency.as_ref() == Some(&id));
        let is_closed = window.is_some_and(|window| {
            !window.opening.as_ref().is_some_and(|opening| opening.contains(&self.now))
        });
        let is_approved = needs_approval && inputs.review.approval.approved.as_ref() == Some(&id);
        pod.wait = if needs_approval && !is_approved && !is_check {
            Some(Outcome::AwaitingApproval)
        } else {
            (is_closed && !is_emergency).then_some(Outcome::WaitingForWindow)
        };
        let applies = !is_check && pod.wait.is_none() && (has_changes || wanted.is_none());
        if applies && has_changes {
            self.check_guardrail(inputs, &id, is_destructive);
            self.check_approval(inputs, &change, is_destructive);
            self.check_replacement(replaces);
            if inputs.operation == Operation::Apply {
                self.check_order(&pod.job, &commit);
                self.witness.last_applied = Some(inputs.work.clone());
            }
        }
        if inputs.operation == Operation::Apply && pod.wait.is_none() {
            self.witness.applied_commit = Some(commit);
        }
        let addresses = Vec::from_iter(has_changes.then(|| "t.saved".into()));
        let was_approved = !is_check && (is_approved || (applies && is_emergency));
        let id = (pod.wait.is_some() || (is_check && needs_approval)).then_some(id);
        let plan = Plan { id, change: has_changes.into(), addresses, ..Plan::default() };
        self.report(pod, |record| {
            (record.plan, record.has_changes, record.applying) = (Some(plan), has_changes, applies);
            record.was_approved = was_approved;
            record.output_names = vec!["v".into(), "nothing".into()];
        });
        Ok(if applies { Stage::Apply } else { Stage::Unlock })
    }

    /// Moves a state to the external backend if asked to, and refuses one that is not as expected.
    fn open_state(&mut self, inputs: &Inputs) -> Result<Option<Content>, Reason> {
        let mut in_secrets = None;
        if let Some(expected) = &inputs.state.in_secrets {
            let found = self.states.get(&expected.location.suffix);
            let found = found.filter(|state| state.summary.version.continues(&expected.version));
            in_secrets = Some(found.ok_or(Reason::Interrupted)?.clone());
        }
        let Some(external) = &inputs.state.external else { return Ok(in_secrets) };
        let is_blank =
            |state: &Option<Content>| state.as_ref().is_none_or(|content| content.summary.is_blank());
        if in_secrets.is_some() && is_blank(&self.bucket) {
            self.bucket.clone_from(&in_secrets);
        }
        let version = self.bucket.as_ref().map(|state| &state.summary.version);
        match &external.expected {
            Expected::Continuing(known) if version.is_some_and(|version| version.continues(known)) => {}
            Expected::Something | Expected::Continuing(_) if is_blank(&self.bucket) => {
                return Err(Reason::StateMissing);
            }
            Expected::Continuing(_) => return Err(Reason::StateConflict),
            _ => {}
        }
        Ok(self.bucket.clone())
    }

    fn commit_for(&self, inputs: &Inputs) -> String {
        inputs.work.revision.clone().unwrap_or_else(|| format!("{:040}", self.head))
    }

    /// The variables, and the module's version. Every other commit leaves the module as it is.
    fn wanted(&self, pod: &Pod, inputs: &Inputs) -> Option<String> {
        let record = self.record.as_ref().filter(|record| record.run == pod.job);
        let commit =
            record.and_then(|record| record.revision.as_ref()?.parse::<u32>().ok()).unwrap_or_default();
        let values: Vec<_> = ["v", "w"]
            .iter()
            .filter_map(|name| Some(inputs.work.recipe.variables.get(*name)?.text()))
            .collect();
        (inputs.operation != Operation::Destroy).then(|| format!("{}@{}", values.join(","), commit / 2))
    }

    /// Like a real engine, the model knows only the resources that the state lists.
    fn apply(&mut self, pod: &Pod, inputs: &Inputs) -> Result<(), Reason> {
        let is_destroy = inputs.operation == Operation::Destroy;
        let failure = if is_destroy { Reason::DestroyFailed } else { Reason::ApplyFailed };
        let suffix = if inputs.state.external.is_none() {
            inputs.state.in_secrets.as_ref().map(|secrets| &secrets.location.suffix)
        } else {
            None
        };
        let before = suffix.map_or(self.bucket.as_ref(), |suffix| self.states.get(suffix)).cloned();
        if before.as_ref().map(|state| &state.summary.version) != pod.planned_for.as_ref() {
            return Err(Reason::Interrupted);
        }
        let fails_halfway = self.has(Fault::ApplyFailsHalfway) && !is_destroy;
        let fails_at_once = self.has(Fault::ApplyFails);
        let mut after = before.clone();
        if !fails_at_once {
            // A task rewrites the state unchanged.
            let mut wanted = before.as_ref().and_then(output).map(str::to_owned);
            if inputs.operation.writes() == Writes::Infrastructure {
                wanted = self.wanted(pod, inputs);
                self.witness_apply(inputs, wanted.as_deref());
                let listed = before.as_ref().and_then(|state| state.summary.resources).unwrap_or(0);
                self.cloud.truncate(self.cloud.len().saturating_sub(listed));
                self.cloud.extend(wanted.clone());
            }
            let first = Version { lineage: format!("bucket-{}", self.serial), serial: 0 };
            let Version { lineage, serial } = before.map_or(first, |state| state.summary.version);
            let written =
                after.insert(state(&Version { lineage, serial: serial + 1 }, wanted.as_deref())).clone();
            match suffix {
                Some(suffix) => drop(self.states.insert(suffix.clone(), written)),
                None => self.bucket = Some(written),
            }
        }
        if let Some(Task::Recover { resources }) = &inputs.options.task {
            let found = resources.iter().filter(|resource| resource.id.as_deref() != Some(NOT_IMPORTABLE));
            self.report(pod, |record| {
                record.recovered = found.map(|resource| resource.address.clone()).collect()
            });
        }
        if suffix.is_none() {
            self.report(pod, |record| {
                (record.state, record.is_state_final) = (Some(reported(after.as_ref())), true)
            });
        }
        if fails_at_once || fails_halfway { Err(failure) } else { Ok(()) }
    }

    fn report(&mut self, pod: &Pod, change: impl FnOnce(&mut Record)) {
        match self.record.as_mut().filter(|record| record.run == pod.job && record.outcome.is_none()) {
            Some(record) => change(record),
            None => {
                let is_over = !pod.is_working() || self.witness.called_off.contains(&pod.job);
                assert!(is_over || self.witness.had_disaster, "a run that had begun was given up")
            }
        }
    }
}

/// A check or a preview takes no lock, and the engine locks an external state itself.
fn locked_suffix(inputs: &Inputs) -> Option<&str> {
    if !inputs.operation.writes_state() {
        return None;
    }
    Some(&inputs.state.in_secrets.as_ref()?.location.suffix)
}

fn reported(state: Option<&Content>) -> Reported {
    match state.map(|content| &content.summary).filter(|summary| !summary.is_blank()) {
        Some(summary) => Reported {
            sample: Default::default(),
            addresses: None,
            version: Some(summary.version.clone()),
            resources: summary.resources.unwrap(),
            outputs: summary.outputs.clone(),
        },
        None => Reported { outputs: Some(Default::default()), ..Reported::default() },
    }
}
