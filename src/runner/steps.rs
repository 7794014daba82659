//! A run's steps, in order: fetch, init, plan, and apply that plan.

use std::cell::RefCell;
use std::convert::Infallible;
use std::fs;
use std::path::Path;
use std::time::Duration;

use tokio::sync::watch;

use super::engine::Engine;
use super::error::{Error, Halt};
use super::external::{self, Pulled};
use super::failure::Evidence;
use super::git::Git;
use super::home::Home;
use super::keeper::Keeper;
use super::mask::Mask;
use super::reporter::Reporter;
use super::stop::{Cause, Stop};
use super::store::Store;
use super::transcript::Transcript;
use super::workspace::Workspace;
use super::{encryption, lfs, plan};
use crate::api::{self, Approval, Operation, Reason};
use crate::model::inputs::{ApprovalRule, Expected, Inputs};
use crate::model::module::git::on_gitee;
use crate::model::module::providers::Pins;
use crate::model::record::{Outcome, Progress};
use crate::model::state::Content;
use crate::model::tfstate::MAX_OUTPUT_COUNT;
use crate::text;

/// A download that hangs must not take as long as an apply may.
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(15 * 60);

const LOG_PACE: Duration = Duration::from_secs(3);

pub struct Steps<'a, S> {
    store: &'a S,
    inputs: &'a Inputs,
    home: &'a Home,
    /// The state in Secrets, if there is one.
    content: Option<&'a Content>,
    reporter: &'a Reporter,
    stop: &'a Stop,
    transcript: RefCell<Transcript>,
    mask: RefCell<Mask>,
}

impl<'a, S: Store> Steps<'a, S> {
    pub fn new(
        store: &'a S,
        inputs: &'a Inputs,
        home: &'a Home,
        content: Option<&'a Content>,
        reporter: &'a Reporter,
        stop: &'a Stop,
    ) -> Self {
        let mask = Mask::for_run(inputs).into();
        Self { store, inputs, home, content, reporter, stop, transcript: RefCell::default(), mask }
    }

    pub async fn run(self) -> Result<Outcome, Error> {
        // The same path in every run, since a module may put it into its resources.
        let root = tempfile::Builder::new().prefix("run").rand_bytes(0).tempdir_in(&self.home.scratch)?;
        let mut evidence = Evidence::default();
        let result = tokio::select! {
            result = self.all(root.path(), &mut evidence) => result,
            never = self.report_log() => match never {},
        };
        let (transcript, mask) = (self.transcript.into_inner(), self.mask.into_inner());
        self.reporter.update(|record| record.log = transcript.log(&mask));
        match result {
            Ok(()) => Ok(Outcome::Succeeded),
            Err(Halt::Exited(..)) if let Some(cause) = self.stop.cause() => Ok(cause.outcome()),
            Err(Halt::Exited(reason, status)) => {
                Ok(evidence.explain(reason, status, &self.inputs.work.recipe, &transcript, mask))
            }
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
                let _ = self.reporter.save(self.store).await;
            }
        }
    }

    async fn all(&self, root: &Path, evidence: &mut Evidence) -> Result<(), Halt> {
        let downloads = self.stop.after(DOWNLOAD_LIMIT, Cause::Stalled);
        let workspace = self.fetch(root, evidence).await?;
        evidence.module = workspace.files.values().cloned().collect();
        self.mask.borrow_mut().hide_variables(&self.inputs.work.recipe, Some(&workspace.declared));
        let engine = Engine::find(self.inputs, self.home, &workspace, self.stop, &self.transcript)?;
        self.init(&engine, &workspace).await?;
        self.block_lfs_pointers(&workspace.module().join(".terraform/modules"), evidence)?;
        downloads.abort();

        let result = self.plan_and_apply(&engine, &workspace).await;
        // Only errors can quote the sensitive values in a state.
        if matches!(result, Err(Halt::Exited(..))) {
            self.mask.borrow_mut().hide_sensitive_in(&fs::read(workspace.state_file()).unwrap_or_default());
        }
        result
    }

    async fn fetch(&self, root: &Path, evidence: &mut Evidence) -> Result<Workspace, Halt> {
        let work = &self.inputs.work;
        let (mut env, mut directory) = (self.home.furnish(work)?, root.join("module"));
        let aws_region = self.home.settle_aws_region(&mut env, self.inputs.binds_region);
        self.reporter.update(|record| record.aws_region = aws_region);
        fs::create_dir(&directory)?;
        if let Some((name, text)) = work.recipe.source.file() {
            fs::write(directory.join(name), text)?;
        }
        if let Some(module) = work.recipe.source.git() {
            let git = Git::find(self.home, &directory, &env, self.stop, &self.transcript)?;
            let mirror = on_gitee(&module.url).filter(|_| self.inputs.is_github_blocked);
            let commit = git
                .fetch(mirror.as_ref().unwrap_or(&module.url), &module.revision, work.revision.as_deref())
                .await?;
            self.reporter.update(|record| record.revision = Some(commit));
            let clone = std::mem::replace(&mut directory, git.confine(module)?);
            self.block_lfs_pointers(&clone, evidence)?;
        }
        let empty =
            || Halt::failed(Reason::SourceFailed, "The directory that spec.path names has no .tf file.");
        Workspace::open(root, directory, &work.recipe, env)?.ok_or_else(empty)
    }

    /// What was made from a pointer must still be destroyed.
    fn block_lfs_pointers(&self, directory: &Path, evidence: &mut Evidence) -> Result<(), Halt> {
        if self.inputs.operation != Operation::Destroy {
            evidence.lfs_pointers.extend(lfs::block_pointers(directory)?);
        }
        Ok(())
    }

    async fn init(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Halt> {
        let backend = match &self.inputs.external {
            Some(state) => external::with_locking(engine, &state.backend).await?,
            None => Workspace::local_backend(&workspace.state_file()),
        };
        workspace.override_backend(&backend)?;
        // A module with encryption refuses a plain state, even the blank one that each begins with.
        // So OpenTofu is given that to store, in whichever form the module asks for.
        let is_pushed = engine.kind == api::Engine::OpenTofu
            && self.inputs.external.is_none()
            && self.content.is_some_and(|it| it.summary.is_blank());
        let state = if is_pushed { workspace.plain_state_file() } else { workspace.state_file() };
        self.content.map_or(Ok(()), |content| Workspace::unpack_state(&content.packed, &state))?;

        let pinned = match self.inputs.options.upgrade_providers {
            true => Pins::default(),
            false => self.inputs.pins.for_engine(engine.kind),
        };
        workspace.pin(&pinned)?;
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
        if is_pushed {
            engine.output(Reason::InitFailed, "state push", &[&state.to_string_lossy()], 0).await?;
        }
        let pins = workspace.pins()?;
        self.reporter.update(|record| {
            record.pins = Some(pins);
            record.overridden_backend = workspace.declared.backend.clone();
        });
        Ok(())
    }

    async fn plan_and_apply(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Halt> {
        let (operation, reason) = (self.inputs.operation, self.reason(Reason::PlanFailed));
        let mut gate = self.verify_state(engine, workspace).await?;
        let has_changes = self.plan(engine, workspace, reason).await?;
        if has_changes {
            let mask = self.mask.borrow().clone();
            let readable = plan::readable(engine, workspace, &mask, reason).await?;
            self.reporter.update(|record| record.readable_plan = Some(readable));
        }
        match operation {
            Operation::Check if !has_changes => return Ok(()),
            Operation::Apply if !has_changes => return self.report_encrypted_state(engine, workspace).await,
            // A destroy with nothing to do must still store that the resources are gone.
            Operation::Apply | Operation::Destroy | Operation::Check => {}
        }
        // The plan may have waited for the lock of someone who was filling the backend.
        let expects_nothing =
            self.inputs.external.as_ref().is_some_and(|it| it.expected == Expected::Nothing);
        if expects_nothing && operation != Operation::Check {
            gate = self.verify_state(engine, workspace).await?;
        }
        let id = if has_changes { plan::id(engine, workspace, &gate, reason).await? } else { None };
        // A check tells whether the plan that waits for approval is still the one that would be made.
        if operation == Operation::Check || (id.is_some() && id != gate.approved) {
            self.reporter.update(|record| record.plan.get_or_insert_default().id = id);
            return if operation == Operation::Check {
                Ok(())
            } else {
                Err(Halt::With(Outcome::AwaitingApproval))
            };
        }
        self.apply(engine, workspace).await?;
        self.report_encrypted_state(engine, workspace).await
    }

    /// Returns whether there is anything to apply.
    async fn plan(&self, engine: &Engine<'_>, workspace: &Workspace, reason: Reason) -> Result<bool, Halt> {
        let result = plan::make(engine, workspace, self.inputs, reason).await;
        let transcript = self.transcript.borrow();
        // The engine passes over an address that it does not know.
        let replace = self.inputs.options.replace.iter().filter(|_| result.is_ok());
        let unknown: Vec<_> = replace.filter(|address| !transcript.creations.is_planned(address)).collect();
        let is_malformed = transcript.errors().any(|it| it.is_about_replace());
        self.reporter.update(|record| record.is_request_refused = is_malformed || !unknown.is_empty());
        if !unknown.is_empty() {
            let message = format!(
                "Nothing was replaced, since no resource instance has the address {}. `kubectl tf state list` shows them.",
                text::list(&unknown, 5)
            );
            return Err(Halt::failed(reason, message));
        }
        let has_changes = result?;
        self.reporter.update(|record| {
            (record.plan, record.has_changes) = (Some(transcript.plan.clone()), has_changes);
            record.output_names = transcript.output_names.iter().take(MAX_OUTPUT_COUNT).cloned().collect();
        });
        Ok(has_changes)
    }

    /// Returns the gate, closed further if an external state turns out to be of unknown origin.
    async fn verify_state(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<ApprovalRule, Halt> {
        let mut gate = self.inputs.approval.clone();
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
        self.reporter.save(self.store).await?;

        let args = ["-json", external::LOCK_TIMEOUT, &workspace.plan_file()];
        let apply = engine.step(self.reason(Reason::ApplyFailed), "apply", &args);
        let apply_and_save = async {
            match (self.content, &self.inputs.external) {
                (Some(content), None) => {
                    let keeper = Keeper::new(self.store, self.reporter, self.stop, content, workspace);
                    let (ended, has_ended) = watch::channel(false);
                    let apply = async { (apply.await, ended.send_replace(true)).0 };
                    tokio::join!(apply, keeper.keep(&self.transcript, has_ended)).0
                }
                _ => (apply.await, self.report_external_state(engine, workspace).await).0,
            }
        };
        let result = tokio::select! {
            result = apply_and_save => result,
            never = self.reporter.follow(self.store, self.stop) => match never {},
        };
        // An engine that ended in good order has put into its state all that it heard of.
        if !matches!(&result, Err(Halt::Exited(_, status)) if status.code() != Some(1)) {
            let has_crashed = self.transcript.borrow().errors().any(|it| it.is_a_crash());
            let may_exist =
                |progress| progress == Progress::Created || (has_crashed && progress == Progress::Started);
            self.reporter
                .update(|record| record.unrecorded.retain(|it| result.is_err() && may_exist(it.progress)));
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
        if engine.kind == api::Engine::OpenTofu
            && self.inputs.external.is_none()
            && encryption::is_encrypted(&workspace.state_file())
        {
            let pulled = Pulled::from(engine, self.reason(Reason::ApplyFailed)).await?;
            self.reporter.update(|record| record.state = Some(pulled.report()));
        }
        Ok(())
    }

    fn reason(&self, when_applying: Reason) -> Reason {
        if self.inputs.operation == Operation::Destroy { Reason::DestroyFailed } else { when_applying }
    }
}
