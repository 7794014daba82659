//! A summary of a runner pod's status.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodStatus};
use kube::ResourceExt;

use crate::api::names::{ObjectName, RUN_LABEL, RUNNER_CONTAINER};
use crate::model::run::record::{OUT_OF_DISK, OUT_OF_MEMORY};
use crate::text;

/// When a grace period ends, the kubelet has yet to kill the container and to report the kill.
const TIME_TO_KILL: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct PodView {
    pub name: ObjectName,
    /// The name of the pod's Job.
    pub run: String,
    /// The state of the runner's container alone: a sidecar may run for ever.
    pub runner_state: RunnerState,
    pub has_running_sidecar: bool,
    pub node: Option<String>,
    /// Which limit to raise, if the pod ran out of memory or disk.
    pub shortage: Option<&'static str>,
    /// When the grace period ends, if the pod is being deleted.
    pub deleted_by: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RunnerState {
    Starting {
        trouble: Option<String>,
    },
    Running,
    /// `witnessed` is false if the pod was marked as ended without a report from its kubelet.
    Ended {
        how: String,
        witnessed: bool,
    },
}

impl PodView {
    pub fn of(pod: &Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let containers = status.container_statuses.as_deref().unwrap_or_default();
        let is_running = |container: &ContainerStatus| {
            container.state.as_ref().is_some_and(|state| state.running.is_some())
        };
        let runner = containers.iter().find(|container| container.name == RUNNER_CONTAINER);
        let runner_state = match runner.and_then(|runner| runner.state.as_ref()?.terminated.as_ref()) {
            Some(end) => RunnerState::Ended { how: ending(&status, Some(end)), witnessed: true },
            None if matches!(status.phase.as_deref(), Some("Failed" | "Succeeded")) => {
                let init = status.init_container_statuses.iter().flatten();
                let end = init
                    .filter_map(|container| container.state.as_ref()?.terminated.as_ref())
                    .find(|end| end.exit_code != 0);
                RunnerState::Ended { how: ending(&status, end), witnessed: false }
            }
            None if runner.is_some_and(is_running) => RunnerState::Running,
            None => RunnerState::Starting { trouble: trouble(&status) },
        };
        Self {
            name: ObjectName::of(&pod.metadata),
            run: pod.labels().get(RUN_LABEL).cloned().unwrap_or_default(),
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.clone()),
            shortage: shortage(&status, runner),
            runner_state,
            has_running_sidecar: containers
                .iter()
                .any(|container| container.name != RUNNER_CONTAINER && is_running(container)),
            deleted_by: pod.metadata.deletion_timestamp.as_ref().map(|time| time.0),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.runner_state, RunnerState::Ended { .. })
    }

    /// The kubelet has reported the end, which proves that the pod's engine no longer runs.
    pub fn was_seen_to_end(&self) -> bool {
        matches!(self.runner_state, RunnerState::Ended { witnessed: true, .. })
    }

    /// After this time, only an unreachable Node keeps the pod from ending.
    pub fn given_up_at(&self) -> Option<Timestamp> {
        self.deleted_by?.checked_add(TIME_TO_KILL).ok()
    }

    pub fn blocks_next_run(&self, now: Timestamp) -> bool {
        !self.has_ended() && self.given_up_at().is_none_or(|time| now < time)
    }
}

/// Anyone can put our labels on a pod, as `kubectl debug --copy-to` does. A Job's own pods are named after
/// the Job, and keep their names if the Job is deleted and orphans them.
pub fn is_of_a_run(pod: &Pod, owner: &ObjectName) -> bool {
    let prefix = pod.labels().get(RUN_LABEL).map(|job| format!("{job}-"));
    prefix.is_some()
        && pod.metadata.generate_name == prefix
        && ObjectName::owner_of(&pod.metadata).as_ref() == Some(owner)
}

fn shortage(status: &PodStatus, runner: Option<&ContainerStatus>) -> Option<&'static str> {
    let end = runner.and_then(|runner| runner.state.as_ref()?.terminated.as_ref()?.reason.as_deref());
    let eviction = if status.reason.as_deref() == Some("Evicted") { status.message.as_deref() } else { None };
    match eviction.unwrap_or_default() {
        why if why.contains("ephemeral") => Some(OUT_OF_DISK),
        _ => (end == Some("OOMKilled")).then_some(OUT_OF_MEMORY),
    }
}

pub(super) fn ending(status: &PodStatus, end: Option<&ContainerStateTerminated>) -> String {
    let pod = status.reason.as_ref().map(|reason| explain(reason, &status.message));
    let container = end.map(|end| {
        let reason = format!("{}, exit code {}", end.reason.as_deref().unwrap_or("Error"), end.exit_code);
        // After a signal, the end of the log says nothing about the cause.
        let last_line = if end.exit_code <= 128 {
            end.message.as_deref().and_then(|log| log.lines().last())
        } else {
            None
        };
        explain(&reason, &last_line.map(str::to_owned))
    });
    pod.or(container).unwrap_or_else(|| "no reason is given".into())
}

pub(super) fn trouble(status: &PodStatus) -> Option<String> {
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let mut waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref());
    let stuck = waiting.find_map(|state| match state.reason.as_deref()? {
        "ContainerCreating" | "PodInitializing" => None,
        reason => Some(explain(reason, &state.message)),
    });
    let mut conditions = status.conditions.iter().flatten();
    let unscheduled =
        conditions.find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    stuck.or(unscheduled
        .map(|condition| explain(condition.reason.as_deref().unwrap_or("Unschedulable"), &condition.message)))
}

fn explain(reason: &str, message: &Option<String>) -> String {
    let text = message.as_ref().map_or_else(|| reason.to_owned(), |message| format!("{reason}: {message}"));
    text::line(text.trim_end_matches('.'), 400)
}
