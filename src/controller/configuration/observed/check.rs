//! A summary of the Job of an outside check.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;

use super::pod;
use crate::api::names::{CHECK_CONTAINER, ObjectName};

#[derive(Clone, Debug)]
pub struct CheckView {
    pub created_at: Timestamp,
    pub pod: Option<ObjectName>,
    pub state: CheckState,
}

#[derive(Clone, Debug)]
pub enum CheckState {
    /// With the cluster's message, if something prevents the check from starting.
    Starting(Option<String>),
    Running,
    Exited {
        code: i32,
        termination_message: String,
    },
    /// The cluster has ended the check, with this message.
    Broken(String),
}

impl CheckState {
    pub fn of(pod: &Pod) -> Self {
        let status = pod.status.clone().unwrap_or_default();
        let container =
            status.container_statuses.iter().flatten().find(|container| container.name == CHECK_CONTAINER);
        let state = container.and_then(|container| container.state.clone()).unwrap_or_default();
        match &state.terminated {
            Some(end)
                if matches!(end.reason.as_deref(), Some("Completed" | "Error"))
                    && status.reason.is_none() =>
            {
                Self::Exited {
                    code: end.exit_code,
                    termination_message: end.message.clone().unwrap_or_default(),
                }
            }
            end if end.is_some() || status.phase.as_deref() == Some("Failed") => {
                Self::Broken(pod::ending(&status, end.as_ref()))
            }
            _ if state.running.is_some() => Self::Running,
            _ => Self::Starting(pod::trouble(&status)),
        }
    }
}
