//! Asking for a run, cancelling one, and suspending. Each sets an annotation or a field.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::cluster::Cluster;
use super::error::{Result, fail};
use super::status;
use crate::api::names::{CANCEL, IMPORT, ObjectName, RECONCILE, REQUESTED_BY};
use crate::api::{Configuration, Operation, Reason, ReasonKind, RunStatus};
use crate::model::run::options::{Options, Task};
use crate::store::import;

/// Returns the value that the `reconcile` annotation now has.
pub async fn request_run(
    cluster: &Cluster,
    configuration: &Configuration,
    options: &Options,
) -> Result<String> {
    if configuration.spec.suspend == Some(true) && !configuration.is_deleted() {
        return fail(format!("it is suspended: {}", status::command(configuration, "resume")));
    }
    if matches!(configuration.reason(), Some(Reason::Moving | Reason::Moved)) {
        return fail(status::message(configuration).unwrap_or_default());
    }
    if configuration.is_deleted()
        && configuration
            .runs()
            .iter()
            .all(|run| run.operation == Operation::Apply || !run.operation.writes_state())
    {
        return fail(format!(
            "it is being deleted, and its destroy has not begun: {}",
            status::command(configuration, "status")
        ));
    }
    if configuration.is_deleted() && options.task.is_none() && !options.target.is_empty() {
        return fail("it is being deleted, and a destroy takes no targets");
    }
    let handled = configuration.status.as_ref().and_then(|status| status.last_handled_reconcile.as_deref());
    if options.task.is_some()
        && configuration.annotation(RECONCILE).is_some_and(|asked| Some(asked) != handled)
    {
        return fail(format!(
            "an earlier request has yet to be taken up: {}",
            status::command(configuration, "status")
        ));
    }
    // The options of an earlier request must not carry over.
    let mut annotations = BTreeMap::from(options.annotations());
    if let Some(Task::Import { address, id }) = &options.task {
        import::write(&cluster.client, configuration, address, id).await?;
        annotations.insert(IMPORT, Some(address.clone()));
    }
    let request = Timestamp::now().to_string();
    annotations.insert(RECONCILE, Some(request.clone()));
    annotations.insert(REQUESTED_BY, cluster.user().await?.username.map(|user| format!("{user} {request}")));
    cluster.patch(configuration, json!({"metadata": {"annotations": annotations}})).await?;
    Ok(request)
}

/// A sentence on the outcome of a `request`. Waits a few seconds for the controller to handle the request.
pub async fn outcome_of(cluster: &Cluster, before: &Configuration, request: &str) -> Result<String> {
    for _ in 0..20 {
        tokio::time::sleep(Duration::from_millis(150)).await;
        let now = cluster.configuration_named(&ObjectName::of(&before.metadata)).await?;
        if now.status.as_ref().and_then(|status| status.last_handled_reconcile.as_deref()) != Some(request) {
            continue;
        }
        let is_new = |run: &&RunStatus| before.runs().iter().all(|known| known.number < run.number);
        match (now.runs().iter().find(is_new), now.reason().map(Reason::kind)) {
            (Some(run), _) => return Ok(format!("Run {} has started.", run.number)),
            (None, Some(ReasonKind::Working) | None) => {}
            (None, Some(_)) => {
                return Ok(format!("No run can start yet. {}", status::message(&now).unwrap_or_default()));
            }
        }
    }
    Ok("Asked for a run. It has not started yet.".into())
}

/// Returns the run that is asked to stop. Fails if that run does not have the `expected` number.
pub async fn cancel<'a>(
    cluster: &Cluster,
    configuration: &'a Configuration,
    expected: Option<u32>,
) -> Result<&'a RunStatus> {
    let Some(run) = configuration.runs().first().filter(|run| run.result.is_none()) else {
        return fail(format!(
            "no run is under way. To keep one from starting: {}",
            status::command(configuration, "suspend")
        ));
    };
    if let Some(number) = expected.filter(|number| *number != run.number) {
        return fail(format!("run {number} has ended, and run {} is under way", run.number));
    }
    cluster.patch(configuration, json!({"metadata": {"annotations": {CANCEL: run.job}}})).await?;
    Ok(run)
}

pub async fn suspend(cluster: &Cluster, configuration: &Configuration, is_suspended: bool) -> Result {
    cluster.patch(configuration, json!({"spec": {"suspend": is_suspended.then_some(true)}})).await
}
