//! The phase of the current run. Only this module derives the phase from the run's record, pod and Job.

use jiff::Timestamp;

use crate::api::{Configuration, Reason};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::controller::configuration::observed::{Observed, RunView};
use crate::model::ledger::{Ledger, Run};
use crate::model::run::record::{Outcome, Record};

#[derive(Debug)]
pub enum RunPhase<'a> {
    /// The ledger lists the run, but the Job was refused or the controller stopped before creating the Job.
    JobMissing,
    /// No pod has claimed the run yet.
    Starting {
        trouble: Option<StartProblem<'a>>,
    },
    Running(&'a PodView),
    /// The pod's Node does not answer, so the engine may or may not be running.
    Unreachable(&'a PodView),
    /// The run will never report. The controller closes the record with this outcome.
    Lost(Outcome),
    /// The run's record has an outcome.
    Reported,
}

/// Each variant holds the message from the cluster.
#[derive(Debug)]
pub enum StartProblem<'a> {
    PodRefused(&'a str),
    PodStuck(&'a str),
}

pub struct CurrentRun<'a> {
    pub run: Run,
    pub view: &'a RunView,
    /// An empty record if no pod has written one.
    pub record: Record,
    /// The pod that has claimed the run, or else the pod that is most likely to.
    pub pod: Option<&'a PodView>,
}

impl<'a> CurrentRun<'a> {
    pub fn of(observed: &'a Observed, ledger: &Ledger) -> Option<Self> {
        let run = ledger.runs.current.clone()?;
        let view = observed.runner.current.as_ref()?;
        let record =
            view.record.clone().unwrap_or_else(|| Record { run: run.job.name.clone(), ..Record::default() });
        let is_its_pod = |pod: &&PodView| {
            pod.run == run.job.name && record.pod.as_ref().is_none_or(|name| *name == pod.name.name)
        };
        let pod = observed.runner.pods.iter().filter(is_its_pod).min_by_key(|pod| pod.has_ended());
        Some(Self { run, view, record, pod })
    }

    pub fn phase(&self, facts: &Facts) -> RunPhase<'a> {
        match (&self.record.outcome, &self.record.pod) {
            (Some(_), _) => RunPhase::Reported,
            (None, Some(_)) => self.claimed(facts),
            (None, None) => self.unclaimed(),
        }
    }

    /// When `forceDelete` stops waiting for the pod that has claimed the run.
    pub fn forced_deadline(&self, facts: &Facts) -> Option<Timestamp> {
        let is_forced = facts.observed.configuration.as_ref().is_some_and(Configuration::is_forced);
        let is_working = self.record.pod.is_some() && self.record.outcome.is_none();
        self.pod.filter(|pod| is_forced && is_working && !pod.has_ended())?.deleted_by
    }

    fn claimed(&self, facts: &Facts) -> RunPhase<'a> {
        let interrupted = |how: &str| RunPhase::Lost(Outcome::failed(Reason::Interrupted, how));
        let Some(pod) = self.pod else { return interrupted("The pod was removed before it reported.") };
        match &pod.runner_state {
            RunnerState::Ended { how, .. } => {
                interrupted(&format!("The pod ended before it reported: {how}."))
            }
            _ if self.forced_deadline(facts).is_some_and(|deadline| facts.now >= deadline) => {
                interrupted("The pod did not stop in time.")
            }
            _ if !self.view.is_unreachable => RunPhase::Running(pod),
            _ if self.run.operation().writes_state() => RunPhase::Unreachable(pod),
            _ => interrupted("The pod's Node does not answer."),
        }
    }

    fn unclaimed(&self) -> RunPhase<'a> {
        let lost = |reason, message: &str| RunPhase::Lost(Outcome::failed(reason, message));
        match (self.pod.map(|pod| &pod.runner_state), &self.view.job) {
            (Some(RunnerState::Ended { how, .. }), _) => {
                lost(Reason::PodNotStarting, &format!("The pod ended before the run began: {how}."))
            }
            (Some(RunnerState::Starting { trouble }), _) => {
                RunPhase::Starting { trouble: trouble.as_deref().map(StartProblem::PodStuck) }
            }
            (Some(RunnerState::Running), _) => RunPhase::Starting { trouble: None },
            (None, Some(job)) if job.is_over => {
                lost(Reason::Interrupted, "The pod was removed before the run began.")
            }
            (None, Some(job)) => {
                RunPhase::Starting { trouble: job.refusal.as_deref().map(StartProblem::PodRefused) }
            }
            (None, None) if self.run.operation().writes_state() => RunPhase::JobMissing,
            (None, None) => lost(Reason::JobRejected, "Its Job was not created. The Events may say why."),
        }
    }
}

impl StartProblem<'_> {
    pub fn explain(&self) -> (Reason, String) {
        match self {
            Self::PodRefused(words) => (Reason::JobRejected, format!("The pod was refused: {words}.")),
            Self::PodStuck(words) => (Reason::PodNotStarting, format!("The pod cannot start: {words}.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controller::configuration::observed::JobView;
    use crate::controller::configuration::simulation::{Step, User, World};
    use crate::model::run::kind::RunKind::{self, Apply, DriftCheck};

    #[test]
    fn the_phase_follows_from_the_record_the_pod_and_the_job() {
        let ended = || Some(RunnerState::Ended { how: "OOMKilled".into(), witnessed: true });
        let stuck = || Some(RunnerState::Starting { trouble: Some("ErrImagePull".into()) });
        let running = || Some(RunnerState::Running);
        let job =
            |is_over, refusal: Option<&str>| Some(JobView { is_over, refusal: refusal.map(Into::into) });
        let claimed = json!({"pod": "p"});
        let unclaimed = json!({});
        let reported = json!({"outcome": "succeeded"});
        let cases: [(RunKind, _, _, _, _, _); 13] = [
            (Apply, &unclaimed, None, None, false, "JobMissing"),
            (DriftCheck, &unclaimed, None, None, false, "Lost(Failed { reason: JobRejected"),
            (Apply, &unclaimed, None, job(false, None), false, "Starting { trouble: None"),
            (
                Apply,
                &unclaimed,
                None,
                job(false, Some("quota")),
                false,
                "Starting { trouble: Some(PodRefused",
            ),
            (Apply, &unclaimed, stuck(), job(false, None), false, "Starting { trouble: Some(PodStuck"),
            (Apply, &unclaimed, None, job(true, None), false, "Lost(Failed { reason: Interrupted"),
            (Apply, &unclaimed, ended(), job(true, None), false, "Lost(Failed { reason: PodNotStarting"),
            (Apply, &claimed, running(), None, false, "Running"),
            (Apply, &claimed, running(), job(false, None), true, "Unreachable"),
            (DriftCheck, &claimed, running(), job(false, None), true, "Lost(Failed { reason: Interrupted"),
            (Apply, &claimed, ended(), job(false, None), false, "Lost(Failed { reason: Interrupted"),
            (Apply, &claimed, None, job(false, None), false, "Lost(Failed { reason: Interrupted"),
            (Apply, &reported, running(), job(false, None), true, "Reported"),
        ];
        let world = World::after(&[Step::User(User::Edit { value: 0 }), Step::RECONCILE, Step::Progress]);
        for (index, (kind, record, runner_state, job, is_unreachable, expected)) in
            cases.into_iter().enumerate()
        {
            let mut observed = world.observe();
            let record = serde_json::from_str(&record.to_string()).ok();
            observed.runner.current = Some(RunView { record, job, is_unreachable, ..RunView::default() });
            let pod = observed.runner.pods.remove(0);
            observed.runner.pods.extend(runner_state.map(|runner_state| PodView {
                runner_state,
                name: pod.name.beside("p"),
                ..pod
            }));
            let mut current = CurrentRun::of(&observed, observed.ledger.as_ref().unwrap()).unwrap();
            current.run.kind = kind;
            let phase = format!("{:?}", current.phase(&Facts::new(&observed, &world.settings, world.now)));
            assert!(phase.starts_with(expected), "case {index} is {phase}");
        }
    }
}
