//! The engine's commands, and what their failure means for the run.

use std::cell::RefCell;
use std::process::ExitStatus;

use super::Halt;
use super::process::{Line, Program};
use super::stop::Stop;
use super::transcript::Transcript;
use super::workspace::Workspace;
use crate::api::{self, Reason};
use crate::storage::inputs::Inputs;

/// `plan -detailed-exitcode` exits with this when there is something to apply.
pub const HAS_CHANGES: i32 = 2;

pub struct Engine<'a> {
    program: Program<'a>,
    stop: &'a Stop,
    pub transcript: &'a RefCell<Transcript>,
}

impl<'a> Engine<'a> {
    pub fn find(
        inputs: &Inputs,
        workspace: &Workspace,
        stop: &'a Stop,
        transcript: &'a RefCell<Transcript>,
    ) -> Result<Self, Halt> {
        let name = match inputs.work.recipe.engine {
            api::Engine::Terraform => "terraform",
            api::Engine::OpenTofu => "tofu",
        };
        let mut env = workspace.env.clone();
        let automation = [("CHECKPOINT_DISABLE", "1"), ("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0")];
        env.extend(automation.map(|(name, value)| (name.into(), value.into())));
        let missing = || Halt::failed(Reason::InitFailed, format!("The image has no `{name}` on its PATH."));
        let program = Program::find(name, workspace.module(), env, stop, inputs.grace).ok_or_else(missing)?;
        Ok(Self { program, stop, transcript })
    }

    /// The same engine, for commands that save state and so must run even after a stop.
    pub fn unstoppable<'b>(&'b self, never: &'b Stop) -> Engine<'b> {
        Engine { program: self.program.with_stop(never), stop: never, transcript: self.transcript }
    }

    /// Runs a command whose output goes to the transcript.
    pub async fn step(&self, reason: Reason, args: &[&str]) -> Result<ExitStatus, Halt> {
        self.stop.check()?;
        let command = args.first().copied().unwrap_or_default();
        self.transcript.borrow_mut().begin(command);
        let status = self.program.run(args, |line| self.transcript.borrow_mut().read(&line)).await?;
        if status.success() || (command == "plan" && status.code() == Some(HAS_CHANGES)) {
            return self.stop.check().map(|()| status);
        }
        Err(Halt::Exited(reason, status))
    }

    /// Runs a command for the first `limit` bytes of its standard output.
    pub async fn output(&self, reason: Reason, args: &[&str], limit: u64) -> Result<Vec<u8>, Halt> {
        self.stop.check()?;
        self.transcript.borrow_mut().forget_errors();
        let mut output = Vec::new();
        let on_line = |line| match line {
            Line::Out(bytes) if (output.len() as u64) < limit => output.extend(bytes),
            Line::Out(_) => {}
            Line::Err(_) => self.transcript.borrow_mut().read(&line),
        };
        let status = self.program.run(args, on_line).await?;
        if status.success() { Ok(output) } else { Err(Halt::Exited(reason, status)) }
    }

    /// `init` learned `-json` in Terraform 1.9. An older one rejects the flag before it does anything.
    pub async fn init(&self, more: &[&str]) -> Result<(), Halt> {
        let init = async |format| self.step(Reason::InitFailed, &[&["init", format], more].concat()).await;
        match init("-json").await {
            Err(Halt::Exited(..)) if !self.transcript.borrow().speaks_json => init("-no-color").await,
            result => result,
        }
        .map(drop)
    }

    /// The major and minor version.
    pub async fn version(&self) -> Result<Vec<u32>, Halt> {
        let json = self.output(Reason::InitFailed, &["version", "-json"], 1024 * 1024).await?;
        let found: serde_json::Value = serde_json::from_slice(&json).unwrap_or_default();
        let numbers = found["terraform_version"].as_str().unwrap_or_default().split('.');
        Ok(numbers.take(2).map_while(|number| number.parse().ok()).collect())
    }
}
