//! The engine's commands, in order: init, plan, and apply that plan.

use std::cell::RefCell;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde_json::Value;
use tokio::sync::watch;

use super::Error;
use super::engine::{Engine, Line};
use super::keeper::Keeper;
use super::mask::Mask;
use super::reporter::Reporter;
use super::stop::Stop;
use super::transcript::Transcript;
use super::workspace::Workspace;
use crate::api::{Operation, Reason};
use crate::storage::inputs::{Gate, Inputs};
use crate::storage::record::{Outcome, Progress};

/// `plan -detailed-exitcode` exits with this when there is something to apply.
const HAS_CHANGES: i32 = 2;

pub struct Steps<'a> {
    inputs: &'a Inputs,
    workspace: &'a Workspace,
    reporter: &'a Reporter,
    stop: &'a Stop,
    engine: Engine<'a>,
    transcript: RefCell<Transcript>,
}

/// Why a run ends before its last step has succeeded.
enum Halt {
    Exited(Reason, ExitStatus),
    With(Outcome),
    Error(Error),
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

impl<'a> Steps<'a> {
    pub fn new(
        inputs: &'a Inputs,
        workspace: &'a Workspace,
        reporter: &'a Reporter,
        stop: &'a Stop,
    ) -> Result<Self, Error> {
        let engine = Engine::find(inputs.work.recipe.engine, workspace, stop, inputs.grace)?;
        Ok(Self { inputs, workspace, reporter, stop, engine, transcript: RefCell::default() })
    }

    pub async fn run(self, keeper: Keeper<'_>) -> Result<Outcome, Error> {
        let result = self.all(keeper).await;
        let secrets = self.secrets(result.is_err());
        self.reporter.update(|record| record.log = self.transcript.borrow().log(&secrets));
        match result {
            Ok(()) => Ok(Outcome::Succeeded),
            Err(Halt::Exited(reason, status)) => Ok(self.explain(reason, status, secrets)),
            Err(Halt::With(outcome)) => Ok(outcome),
            Err(Halt::Error(error)) => Err(error),
        }
    }

    async fn all(&self, keeper: Keeper<'_>) -> Result<(), Halt> {
        self.init().await?;
        if !self.plan().await? {
            return Ok(());
        }
        if let Some(gate) = &self.inputs.gate {
            self.pass(gate).await?;
        }
        self.apply(keeper).await
    }

    async fn init(&self) -> Result<(), Halt> {
        let pinned = &self.inputs.pins;
        let init = || self.step(Reason::InitFailed, &["init", "-json"]);
        match init().await {
            // The module may have come to rule out a pinned version. Move only those that must.
            Err(Halt::Exited(..)) if !pinned.is_empty() => {
                self.step(Reason::InitFailed, &["init", "-json", "-upgrade"]).await?;
                self.workspace.pin(&pinned.follow_constraints(self.workspace.pins()?))?;
                init().await?;
            }
            result => drop(result?),
        }
        if !self.workspace.uses_our_state() {
            let message = "The engine was pointed at another backend, where its state would be lost.";
            return Err(Halt::With(Outcome::failed(Reason::InitFailed, message)));
        }
        let pins = self.workspace.pins()?;
        self.reporter.update(|record| {
            record.pins = Some(pins);
            record.overridden_backend = self.workspace.declared.as_ref().and_then(|it| it.backend.clone());
        });
        Ok(())
    }

    /// Returns whether there is anything to apply.
    async fn plan(&self) -> Result<bool, Halt> {
        let variables = format!("-var-file={}", self.workspace.variables_file().display());
        let out = format!("-out={}", self.workspace.plan_file().display());
        let mut args = vec!["plan", "-json", "-detailed-exitcode", &variables, &out];
        args.extend((self.inputs.operation == Operation::Destroy).then_some("-destroy"));
        let status = self.step(self.reason(Reason::PlanFailed), &args).await?;
        self.reporter.update(|record| record.plan = Some(self.transcript.borrow().plan.clone()));
        // A destroy with nothing to do must still store that the resources are gone.
        Ok(status.code() == Some(HAS_CHANGES) || self.inputs.operation == Operation::Destroy)
    }

    async fn pass(&self, gate: &Gate) -> Result<(), Halt> {
        let plan: Value = serde_json::from_slice(&self.show("-json").await?).map_err(std::io::Error::from)?;
        let id = format!("{:.12}", gate.key.digest(&(&plan["resource_changes"], &plan["output_changes"])));
        if gate.approved.as_ref() == Some(&id) {
            return Ok(());
        }
        let readable = self.show("-no-color").await?;
        self.transcript.borrow_mut().write(&String::from_utf8_lossy(&readable));
        self.reporter.update(|record| record.plan.get_or_insert_default().id = Some(id));
        Err(Halt::With(Outcome::AwaitingApproval))
    }

    async fn show(&self, format: &str) -> Result<Vec<u8>, Halt> {
        let mut shown = Vec::new();
        let on_line = |line| match line {
            Line::Out(bytes) => shown.extend(bytes),
            Line::Err(_) => self.transcript.borrow_mut().read(&line),
        };
        let status = self
            .engine
            .run(&["show", format, &self.workspace.plan_file().to_string_lossy()], on_line)
            .await?;
        if status.success() { Ok(shown) } else { Err(Halt::Exited(Reason::PlanFailed, status)) }
    }

    async fn apply(&self, keeper: Keeper<'_>) -> Result<(), Halt> {
        self.reporter.update(|record| {
            record.applying = true;
            record.unrecorded = self.transcript.borrow().creations.unrecorded();
        });
        self.reporter.store().await?;

        let (ended, has_ended) = watch::channel(false);
        let plan = self.workspace.plan_file().to_string_lossy().into_owned();
        let apply = async {
            let result = self.step(self.reason(Reason::ApplyFailed), &["apply", "-json", &plan]).await;
            ended.send_replace(true);
            result
        };
        let result = tokio::select! {
            (result, ()) = async { tokio::join!(apply, keeper.keep(&self.transcript, has_ended)) } => result,
            never = self.reporter.follow(self.stop) => match never {},
        };
        // An engine that ended in good order has put into its state all that it made.
        if !matches!(&result, Err(Halt::Exited(_, status)) if status.code() != Some(1)) {
            self.reporter.update(|record| {
                record.unrecorded.retain(|it| it.progress == Progress::Created && result.is_err())
            });
        }
        result.map(drop)
    }

    async fn step(&self, reason: Reason, args: &[&str]) -> Result<ExitStatus, Halt> {
        let stopped = || self.stop.cause().map_or(Ok(()), |cause| Err(Halt::With(cause.outcome())));
        stopped()?;
        let command = args.first().copied().unwrap_or_default();
        self.transcript.borrow_mut().begin(command);
        let status = self.engine.run(args, |line| self.transcript.borrow_mut().read(&line)).await?;
        if status.success() || (command == "plan" && status.code() == Some(HAS_CHANGES)) {
            return stopped().map(|()| status);
        }
        Err(Halt::Exited(reason, status))
    }

    fn reason(&self, when_applying: Reason) -> Reason {
        if self.inputs.operation == Operation::Destroy { Reason::DestroyFailed } else { when_applying }
    }

    /// Credentials and sensitive values. Only errors can quote those that the run itself made.
    fn secrets(&self, has_errors: bool) -> Mask {
        let (work, mut mask) = (&self.inputs.work, Mask::default());
        work.access.credentials.values().chain(work.recipe.env.values()).for_each(|value| mask.hide(value));
        for (name, value) in &work.recipe.variables {
            if self
                .workspace
                .declared
                .as_ref()
                .is_none_or(|it| it.variables.get(name).is_some_and(|it| it.sensitive))
            {
                mask.hide_all(value);
            }
        }
        if has_errors && let Ok(state) = std::fs::read(self.workspace.state_file()) {
            mask.hide_sensitive_in(&serde_json::from_slice(&state).unwrap_or_default());
        }
        mask
    }

    /// The message goes to status, so it hides even the variables that are not called sensitive.
    fn explain(&self, reason: Reason, status: ExitStatus, mut mask: Mask) -> Outcome {
        self.inputs.work.recipe.variables.values().for_each(|value| mask.hide_all(value));
        match (self.stop.cause(), status.signal(), self.transcript.borrow().errors(&mask)) {
            (Some(cause), ..) => cause.outcome(),
            (_, Some(9), _) => Outcome::failed(
                Reason::Interrupted,
                "The engine was killed by SIGKILL. If it ran out of memory, raise spec.runner.resources.",
            ),
            (_, None, Some(errors)) => Outcome::failed(reason, format!("{errors}.")),
            _ => Outcome::failed(reason, format!("The engine ended with {status}.")),
        }
    }
}
