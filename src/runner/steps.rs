//! A run's steps, in order: fetch, init, plan, and apply that plan.

use std::cell::RefCell;
use std::convert::Infallible;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;

use super::engine::Engine;
use super::external::{self, Pulled};
use super::git::Git;
use super::home::Home;
use super::keeper::Keeper;
use super::mask::Mask;
use super::reporter::Reporter;
use super::stop::{Cause, Stop};
use super::transcript::Transcript;
use super::workspace::Workspace;
use super::{Error, Halt, plan};
use crate::api::{Approval, Operation, Reason};
use crate::module::git::on_gitee;
use crate::module::providers::Pins;
use crate::storage::inputs::{Expected, Gate, Inputs};
use crate::storage::record::{Outcome, Progress};
use crate::storage::state::Content;
use crate::storage::tfstate::Summary;

/// A download that hangs must not take as long as an apply may.
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(15 * 60);

const LOG_PACE: Duration = Duration::from_secs(3);

pub struct Steps<'a> {
    pub client: &'a Client,
    pub inputs: &'a Inputs,
    pub home: &'a Home,
    /// The state in Secrets, if there is one.
    pub content: Option<&'a Content>,
    pub reporter: &'a Reporter,
    pub stop: &'a Stop,
    pub transcript: RefCell<Transcript>,
    pub mask: RefCell<Mask>,
}

impl Steps<'_> {
    pub async fn run(self) -> Result<Outcome, Error> {
        // The same path in every run, since a module may put it into its resources.
        let root = tempfile::Builder::new().prefix("run").rand_bytes(0).tempdir()?;
        let mut module = Vec::new();
        let result = tokio::select! {
            result = self.all(root.path(), &mut module) => result,
            never = self.report_log() => match never {},
        };
        self.reporter.update(|record| record.log = self.transcript.borrow().log(&self.mask.borrow()));
        match result {
            Ok(()) => Ok(Outcome::Succeeded),
            Err(Halt::Exited(reason, status)) => Ok(self.explain(reason, status, &module)),
            Err(Halt::With(outcome)) => Ok(outcome),
            Err(Halt::Error(error)) => Err(error),
        }
    }

    /// Lets people follow the run. A short one is over before the first report.
    async fn report_log(&self) -> Infallible {
        let mut reported = String::new();
        loop {
            tokio::time::sleep(LOG_PACE).await;
            let log = self.transcript.borrow().log(&self.mask.borrow());
            if std::mem::replace(&mut reported, log.clone()) != log {
                self.reporter.update(|record| record.log = log);
                // Whatever is wrong will also be met by a write that matters.
                let _ = self.reporter.store().await;
            }
        }
    }

    /// `module` receives the text of the module's files.
    async fn all(&self, root: &Path, module: &mut Vec<String>) -> Result<(), Halt> {
        let downloads = self.stop.after(DOWNLOAD_LIMIT, Cause::Stalled);
        let mut workspace = self.fetch(root).await?;
        *module = std::mem::take(&mut workspace.texts);
        self.mask.borrow_mut().hide_variables(&self.inputs.work.recipe, workspace.declared.as_ref());
        let engine = Engine::find(self.inputs, &workspace, self.stop, &self.transcript)?;
        self.init(&engine, &workspace).await?;
        downloads.abort();

        let result = self.plan_and_apply(&engine, &workspace).await;
        // Only errors can quote the sensitive values in a state.
        if matches!(result, Err(Halt::Exited(..))) {
            self.mask.borrow_mut().hide_sensitive_in(&fs::read(workspace.state_file()).unwrap_or_default());
        }
        result
    }

    async fn fetch(&self, root: &Path) -> Result<Workspace, Halt> {
        let work = &self.inputs.work;
        let (env, mut directory) = (self.home.furnish(work)?, root.join("module"));
        fs::create_dir(&directory)?;
        if let Some((name, text)) = work.recipe.source.file() {
            fs::write(directory.join(name), text)?;
        }
        if let Some(module) = work.recipe.source.git() {
            let git = Git::find(&directory, &env, self.stop, &self.transcript)?;
            let mirror = on_gitee(&module.url).filter(|_| self.inputs.is_github_blocked);
            let commit = git
                .fetch(mirror.as_ref().unwrap_or(&module.url), &module.revision, work.commit.as_deref())
                .await?;
            self.reporter.update(|record| record.commit = Some(commit));
            directory = git.confine(module)?;
        }
        let empty =
            || Halt::failed(Reason::SourceFailed, "The directory that spec.path names has no .tf file.");
        Workspace::open(root, directory, &work.recipe, env)?.ok_or_else(empty)
    }

    async fn init(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Halt> {
        let backend = match &self.inputs.external {
            Some(state) => external::with_locking(engine, &state.backend).await?,
            None => workspace.local_backend(),
        };
        workspace.override_backend(&backend)?;
        self.content.map_or(Ok(()), |content| workspace.unpack_state(&content.packed))?;

        let pinned = if self.inputs.options.upgrade_providers { &Pins::default() } else { &self.inputs.pins };
        workspace.pin(pinned)?;
        match engine.init(&[]).await {
            // The module may have come to rule out a pinned version. Move only those that must.
            Err(Halt::Exited(..)) if !pinned.is_empty() => {
                engine.init(&["-upgrade"]).await?;
                workspace.pin(&pinned.follow_constraints(workspace.pins()?))?;
                engine.init(&[]).await?;
            }
            result => result?,
        }
        if !workspace.uses(&backend) {
            let message = "The engine was pointed at another backend, where its state would be lost.";
            return Err(Halt::failed(Reason::InitFailed, message));
        }
        let pins = workspace.pins()?;
        self.reporter.update(|record| {
            record.pins = Some(pins);
            record.overridden_backend = workspace.declared.as_ref().and_then(|it| it.backend.clone());
        });
        Ok(())
    }

    async fn plan_and_apply(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Halt> {
        let (operation, reason) = (self.inputs.operation, self.reason(Reason::PlanFailed));
        let mut gate = self.verify_state(engine, workspace).await?;
        let has_changes = plan::make(engine, workspace, self.inputs, reason).await?;
        self.reporter.update(|record| {
            (record.plan, record.has_changes) = (Some(self.transcript.borrow().plan.clone()), has_changes);
        });
        if has_changes {
            let mask = self.mask.borrow().clone();
            let readable = plan::readable(engine, workspace, &mask, reason).await?;
            self.reporter.update(|record| record.readable_plan = Some(readable));
        }
        match operation {
            Operation::Check => return Ok(()),
            Operation::Apply if !has_changes => return self.report_encrypted_state(engine, workspace).await,
            // A destroy with nothing to do must still store that the resources are gone.
            Operation::Apply | Operation::Destroy => {}
        }
        // The plan may have waited for the lock of someone who was filling the backend.
        if self.inputs.external.as_ref().is_some_and(|it| it.expected == Expected::Nothing) {
            gate = self.verify_state(engine, workspace).await?;
        }
        if has_changes && let Some(id) = plan::awaited(engine, workspace, &gate, reason).await? {
            self.reporter.update(|record| record.plan.get_or_insert_default().id = Some(id));
            return Err(Halt::With(Outcome::AwaitingApproval));
        }
        self.apply(engine, workspace).await?;
        self.report_encrypted_state(engine, workspace).await
    }

    /// Returns the gate, closed further if an external state turns out to be of unknown origin.
    async fn verify_state(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<Gate, Halt> {
        let mut gate = self.inputs.gate.clone();
        if let Some(state) = &self.inputs.external {
            let found =
                external::verify(engine, state, self.content.and(Some(workspace)), self.reporter).await?;
            self.mask.borrow_mut().hide_sensitive_in(&found.json);
            if state.expected == Expected::Nothing && found.has_resources() {
                gate.policy = Approval::Always;
            }
        }
        Ok(gate)
    }

    async fn apply(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Halt> {
        self.reporter.update(|record| {
            record.applying = true;
            record.unrecorded = self.transcript.borrow().creations.unrecorded();
        });
        self.reporter.store().await?;

        let args = ["apply", "-json", external::LOCK_TIMEOUT, &workspace.plan_file()];
        let apply = engine.step(self.reason(Reason::ApplyFailed), &args);
        let apply_and_save = async {
            match (&self.inputs.state, self.content, &self.inputs.external) {
                (Some(state), Some(content), None) => {
                    let keeper = Keeper::new(self, &state.location, content, workspace);
                    let (ended, has_ended) = watch::channel(false);
                    let apply = async { (apply.await, ended.send_replace(true)).0 };
                    tokio::join!(apply, keeper.keep(&self.transcript, has_ended)).0
                }
                _ => (apply.await, self.report_external_state(engine, workspace).await).0,
            }
        };
        let result = tokio::select! {
            result = apply_and_save => result,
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

    /// Leaves the apply's errors in the transcript. If the state cannot be read, none is reported.
    async fn report_external_state(&self, engine: &Engine<'_>, workspace: &Workspace) {
        let (never, aside) = (Stop::default(), RefCell::default());
        let mut engine = engine.unstoppable(&never);
        engine.transcript = &aside;
        external::rescue(&engine, workspace, self.reporter).await;
        let Ok(pulled) = Pulled::from(&engine, Reason::ApplyFailed).await else { return };
        self.mask.borrow_mut().hide_sensitive_in(&pulled.json);
        self.transcript.borrow_mut().creations.note_stored(&pulled.json);
        self.reporter.update(|record| {
            (record.state, record.is_state_final) = (Some(pulled.report()), true);
            record.unrecorded = self.transcript.borrow().creations.unrecorded();
        });
    }

    async fn report_encrypted_state(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Halt> {
        let is_encrypted = || {
            let summary = fs::File::open(workspace.state_file()).ok().and_then(Summary::read);
            summary.is_some_and(|it| it.resources.is_none())
        };
        if self.inputs.work.recipe.engine == crate::api::Engine::OpenTofu
            && self.inputs.external.is_none()
            && is_encrypted()
        {
            let pulled = Pulled::from(engine, self.reason(Reason::ApplyFailed)).await?;
            self.reporter.update(|record| record.state = Some(pulled.report()));
        }
        Ok(())
    }

    fn reason(&self, when_applying: Reason) -> Reason {
        if self.inputs.operation == Operation::Destroy { Reason::DestroyFailed } else { when_applying }
    }

    /// The message goes to status, so it hides every variable and literal, sensitive or not.
    fn explain(&self, reason: Reason, status: ExitStatus, module: &[String]) -> Outcome {
        let mut mask = self.mask.borrow().clone();
        module.iter().for_each(|text| mask.hide_literals(text));
        if reason != Reason::SourceFailed {
            mask.hide_variables(&self.inputs.work.recipe, None);
        }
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
