//! The run under way, and the last few.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;
use crate::api::{Operation, Plan, RunStatus};
use crate::model::module::backend::Backend;
use crate::model::record::Outcome;

const MAX_RECENT: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runs {
    /// The run under way. It is noted here before its Job is created.
    pub current: Option<Run>,
    /// Newest first, including the one under way.
    pub recent: Vec<RunStatus>,
    /// Every namespace in which a Job, ServiceAccount or Role may have been created.
    pub namespaces: Vec<String>,
    /// The last plan that any run made.
    pub plan: Option<Plan>,
    /// How many applies have begun. It goes into a plan's id, so that an approval serves only once.
    pub applies: u32,
    /// The last run, if its report was refused. Its record still has all that goes into one.
    pub unreported: Option<Run>,
    /// A killed run created resources that never reached the state. The report has their ids.
    pub left_unrecorded: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub job: ObjectName,
    pub number: u32,
    pub operation: Operation,
    /// The digest of its recipe.
    pub recipe: String,
    /// The digest of all that bears on its success: recipe, credentials and pod.
    pub attempt: String,
    pub started_at: Timestamp,
    /// The external backend that it was given.
    pub backend: Option<Backend>,
}

impl Runs {
    /// A run that may change something is under way.
    pub fn is_changing(&self) -> bool {
        self.current.as_ref().is_some_and(|run| run.operation.writes_state())
    }

    pub fn current_check(&self) -> Option<&Run> {
        self.current.as_ref().filter(|run| run.operation == Operation::Check)
    }

    pub fn last_number(&self) -> Option<u32> {
        self.recent.first().map(|run| run.number)
    }

    pub(super) fn start(&mut self, run: Run) {
        // Checks must not push the runs that changed something off the list.
        self.recent.retain(|shown| shown.operation != Operation::Check);
        let shown = RunStatus {
            number: run.number,
            operation: run.operation,
            job: run.job.name.clone(),
            started_at: Time(run.started_at),
            finished_at: None,
            result: None,
            unrecorded: Vec::new(),
        };
        self.recent.insert(0, shown);
        self.recent.truncate(MAX_RECENT);
        if !self.namespaces.contains(&run.job.namespace) {
            self.namespaces.push(run.job.namespace.clone());
        }
        (self.current, self.unreported) = (Some(run), None);
    }

    /// `unrecorded` has the addresses of the resources that it may have made and that no state lists.
    pub fn finish(&mut self, outcome: &Outcome, unrecorded: Vec<String>, now: Timestamp) {
        let result = match outcome {
            Outcome::Failed { reason, .. } => reason.to_string(),
            other => format!("{other:?}"),
        };
        self.current = None;
        if let Some(shown) = self.recent.first_mut() {
            (shown.finished_at, shown.result, shown.unrecorded) = (Some(Time(now)), Some(result), unrecorded);
        }
    }
}
