//! The engine's commands, and what their failure means for the run.

mod download;
pub mod offers;
mod scratch;
pub mod version;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use self::version::{Version, minor};
use super::error::Abort;
use super::process::{Env, Line, Program};
use super::report::transcript::Transcript;
use super::stop::Stop;
use super::workspace::{Additions, Workspace};
use crate::api::{self, Reason};
use crate::model::run::inputs::Inputs;

/// `plan -detailed-exitcode` exits with this when there is something to apply.
pub const HAS_CHANGES: i32 = 2;

#[derive(Clone)]
pub struct Engine<'a> {
    pub kind: api::Engine,
    /// The version that `init` reports. An engine that is too old to report one counts as the oldest.
    version: Cell<Version>,
    program: Program<'a>,
    workspace: &'a Workspace,
    stop: &'a Stop,
    /// The backend is external, so a killed engine would leave the backend's lock held.
    takes_a_lock: bool,
    pub transcript: &'a RefCell<Transcript>,
}

impl<'a> Engine<'a> {
    pub fn new(
        path: PathBuf,
        inputs: &Inputs,
        workspace: &'a Workspace,
        stop: &'a Stop,
        transcript: &'a RefCell<Transcript>,
    ) -> Self {
        let env = in_automation(&workspace.env);
        let program = Program::new(path, workspace.module(), env, stop, inputs.limits.grace);
        Self {
            kind: inputs.work.recipe.engine,
            version: Cell::default(),
            program,
            workspace,
            stop,
            takes_a_lock: inputs.state.external.is_some(),
            transcript,
        }
    }

    pub fn path(&self) -> &Path {
        self.program.path()
    }

    /// The same engine, for commands that save state and so must run even after a stop.
    pub fn unstoppable<'b>(&'b self, never: &'b Stop) -> Engine<'b> {
        Engine { program: self.program.with_stop(never), version: self.version.clone(), stop: never, ..*self }
    }

    /// The same engine, for commands that must leave the run's transcript as it is.
    pub fn writing_to<'b>(&'b self, transcript: &'b RefCell<Transcript>) -> Engine<'b> {
        Engine { transcript, ..self.clone() }
    }

    /// Runs a command, such as `plan` or `state push`, whose output goes to the transcript.
    pub async fn step(&self, reason: Reason, command: &str, args: &[&str]) -> Result<ExitStatus, Abort> {
        self.stop.check()?;
        self.transcript.borrow_mut().begin(command);
        let status = self.run(command, args, |line| self.transcript.borrow_mut().read(&line)).await?;
        if status.success() || (command == "plan" && status.code() == Some(HAS_CHANGES)) {
            return self.stop.check().map(|()| status);
        }
        Err(Abort::Exited(reason, status))
    }

    /// Runs a command for the first `limit` bytes of its standard output.
    pub async fn output(
        &self,
        reason: Reason,
        command: &str,
        args: &[&str],
        limit: u64,
    ) -> Result<Vec<u8>, Abort> {
        self.stop.check()?;
        self.transcript.borrow_mut().forget_errors();
        let mut output = Vec::new();
        let on_line = |line| match line {
            Line::Out(bytes) if (output.len() as u64) < limit => output.extend(bytes),
            Line::Out(_) => {}
            Line::Err(_) => self.transcript.borrow_mut().read(&line),
        };
        let status = self.run(command, args, on_line).await?;
        if status.success() { Ok(output) } else { Err(Abort::Exited(reason, status)) }
    }

    /// Passes the variables' values to every command that can take them.
    async fn run(
        &self,
        command: &str,
        args: &[&str],
        on_line: impl FnMut(Line),
    ) -> Result<ExitStatus, Abort> {
        let values = &self.workspace.values;
        // What comes later wins, so the spec's values win over a unit's.
        let Additions { command: meant_for, arguments, variables, mut env } =
            self.workspace.additions.borrow().clone();
        let mut flags = if meant_for == command && command != "init" { arguments } else { Vec::new() };
        match channel(self.kind, self.version.get(), command) {
            Channel::Flags => flags.extend(variables.into_iter().chain(values.flags.iter().cloned())),
            Channel::Environment => env.extend(values.env.clone()),
            Channel::None => {}
        }
        let words = command.split(' ').chain(flags.iter().map(String::as_str)).chain(args.iter().copied());
        let mut program = self.program.clone();
        // A SIGINT that comes while the engine loads its providers can get lost, and the engine then applies
        // the whole plan.
        if command == "apply" && !self.takes_a_lock {
            program.is_preamble = Some(precedes_any_change);
        }
        Ok(program.run(&words.collect::<Vec<_>>(), Some(&env), on_line).await?)
    }

    /// `init` gained `-json` in Terraform 1.9. An older version rejects the flag before doing anything.
    pub async fn init(&self, more: &[&str]) -> Result<(), Abort> {
        let init = async |format| self.step(Reason::InitFailed, "init", &[&[format], more].concat()).await;
        let result = match init("-json").await {
            Err(Abort::Exited(..)) if !self.transcript.borrow().speaks_json => init("-no-color").await,
            result => result,
        };
        self.version.set(minor(self.transcript.borrow().version.as_ref()));
        result.map(drop)
    }

    /// For an `init` that is known to ask a question.
    pub async fn init_answering(&self, answer: &'static str, more: &[&str]) -> Result<(), Abort> {
        let mut engine = self.clone();
        engine.program.input = answer;
        let result = engine.init(more).await;
        self.version.set(engine.version.get());
        result
    }

    /// For a choice that must be made before `init`.
    pub async fn ask_version(&self) -> Result<Option<semver::Version>, Abort> {
        self.stop.check()?;
        version::ask(self.kind.into(), &self.program, self.transcript).await
    }
}

/// With this environment, an engine asks no person and no server of its makers.
pub fn in_automation(env: &Env) -> Env {
    let automation = [("CHECKPOINT_DISABLE", "1"), ("TF_IN_AUTOMATION", "1"), ("TF_INPUT", "0")];
    env.clone().into_iter().chain(automation.map(|(name, value)| (name.into(), value.into()))).collect()
}

/// The engine writes an event before it calls a provider to change anything.
fn precedes_any_change(line: &Line) -> bool {
    #[derive(serde::Deserialize)]
    struct Event {
        r#type: String,
    }
    let Line::Out(json) = line else { return true };
    serde_json::from_slice::<Event>(json).is_ok_and(|event| {
        ["version", "diagnostic", "planned_change", "change_summary"].contains(&event.r#type.as_str())
    })
}

/// How a command takes the values of variables.
#[derive(Debug, PartialEq)]
enum Channel {
    Flags,
    Environment,
    None,
}

/// A saved plan holds the values that it was made with, except ephemeral ones. And some values
/// are needed to read the module or the state at all: a module's source, or a passphrase.
fn channel(engine: api::Engine, version: Version, command: &str) -> Channel {
    use api::Engine::{OpenTofu, Terraform};
    let since = match (engine, command) {
        (_, "init" | "plan" | "import") => (0, 0),
        (Terraform, "force-unlock") => return Channel::None,
        (Terraform, "apply") => (1, 10),
        (Terraform, "show" | "state mv" | "state pull" | "state push" | "state rm") => (1, 15),
        (Terraform, _) => return Channel::Environment,
        (OpenTofu, "apply") if ((1, 8)..(1, 11)).contains(&version) => return Channel::Environment,
        (OpenTofu, _) => (1, 8),
    };
    if version >= since { Channel::Flags } else { Channel::None }
}
