//! A runner pod of the model.

use jiff::Timestamp;

use crate::api::names::ObjectName;
use crate::controller::configuration::observed::pod::{PodView, RunnerState};
use crate::model::run::inputs::Inputs;

#[derive(Clone)]
pub struct Pod {
    pub name: String,
    pub job: String,
    pub next: Stage,
    /// Read when the pod claims the run.
    pub inputs: Option<Inputs>,
    /// Why the run has failed, if it has.
    pub failure: Option<crate::api::Reason>,
    /// Why the pod's plan is waiting, if the plan is waiting.
    pub wait: Option<crate::model::run::record::Outcome>,
    /// The pod was asked to stop gracefully.
    pub is_stopping: bool,
    /// The state that the pod's plan was made for.
    pub planned_for: Option<crate::model::state::tfstate::Version>,
}

/// A pod can be killed between any two stages.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Start,
    Claim,
    Lock,
    Plan,
    Apply,
    Unlock,
    Report,
    Exit,
    Ended,
}

impl Pod {
    pub fn new(name: String, job: String) -> Self {
        Self {
            name,
            job,
            next: Stage::Start,
            inputs: None,
            failure: None,
            wait: None,
            is_stopping: false,
            planned_for: None,
        }
    }

    /// Whether the pod has claimed a run that writes the state, and has not yet reported the result.
    pub fn is_working(&self) -> bool {
        let is_check = self.inputs.as_ref().is_some_and(|inputs| !inputs.operation.writes_state());
        (Stage::Lock..=Stage::Report).contains(&self.next) && !is_check
    }

    pub fn view(&self, is_image_missing: bool) -> PodView {
        let runner_state = match self.next {
            Stage::Start => {
                RunnerState::Starting { trouble: is_image_missing.then(|| "ErrImagePull".into()) }
            }
            Stage::Ended => RunnerState::Ended { how: "ended".into(), witnessed: true },
            _ => RunnerState::Running,
        };
        PodView {
            name: ObjectName::new("n", &self.name),
            run: self.job.clone(),
            runner_state,
            has_running_sidecar: false,
            node: Some("node".into()),
            shortage: None,
            deleted_by: self.is_stopping.then_some(Timestamp::MAX),
        }
    }
}
