//! Selecting the Terraform workspace that the spec names.

use crate::api::{self, Operation, Reason};
use crate::model::run::inputs::{Expected, External};
use crate::model::state::tfstate::MAX_UNPACKED;
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::workspace::Workspace;

/// Runs `init`, and leaves the backend's workspace selected.
pub async fn init(
    engine: &Engine<'_>,
    workspace: &Workspace,
    external: &External,
    operation: Operation,
    flags: &[&str],
) -> Result<(), Abort> {
    let Some(name) = external.backend.workspace.as_deref() else { return engine.init(flags).await };
    let change_to =
        async |command| engine.step(Reason::InitFailed, command, &["-no-color", name]).await.map(drop);
    if engine.kind == api::Engine::Terraform {
        engine.init(flags).await?;
        if is_listed(engine, name).await? {
            return change_to("workspace select").await;
        }
        may_create(external, operation, name)?;
        return change_to("workspace new").await;
    }

    // OpenTofu's `init` may compute the backend's settings and the modules' sources from the workspace's name.
    // `TF_WORKSPACE` would pass that name too, but OpenTofu would create the workspace, even for a preview.
    workspace.select(name)?;
    init_or_leave_workspace(engine, flags).await?;
    if workspace.selected() == name {
        return Ok(());
    }
    may_create(external, operation, name)?;
    workspace.select(name)?;
    change_to("workspace new").await?;
    engine.init(flags).await
}

/// If the selected workspace does not exist, OpenTofu still sets up the backend, and then selects another
/// workspace. OpenTofu prompts for which one, unless there is only one.
async fn init_or_leave_workspace(engine: &Engine<'_>, flags: &[&str]) -> Result<(), Abort> {
    let result = engine.init(flags).await;
    if result.is_err()
        && engine.transcript.borrow().errors().any(|error| error.is_about_choosing_a_workspace())
    {
        return engine.init_answering("1\n", flags).await;
    }
    result
}

async fn is_listed(engine: &Engine<'_>, name: &str) -> Result<bool, Abort> {
    let list = engine.output(Reason::InitFailed, "workspace list", &["-no-color"], MAX_UNPACKED).await?;
    Ok(String::from_utf8_lossy(&list).lines().any(|line| line.trim_start_matches('*').trim() == name))
}

/// Only a run that may write creates a workspace, and never to replace a workspace that has had a state.
fn may_create(external: &External, operation: Operation, name: &str) -> Result<(), Abort> {
    let reason = match external.expected {
        Expected::Something | Expected::Continuing(_) => Reason::StateMissing,
        Expected::Nothing | Expected::Anything if operation.writes_state() => return Ok(()),
        Expected::Nothing | Expected::Anything => Reason::PlanFailed,
    };
    Err(Abort::failed(reason, format!("The {} backend has no workspace {name:?}.", external.backend.type_)))
}
