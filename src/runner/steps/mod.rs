//! A run's steps, in order: fetch, init, plan, and apply that plan.

mod consent;
mod install;
pub mod plan;
mod policy;
mod prepare;
mod progress;
mod recover;
mod review;
mod secrets;
pub mod task;
mod tools;
mod unit;
mod work;
mod write;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::sync::Mutex;

use super::error::{Abort, Error};
use super::providers;
use super::report::failure::Evidence;
use super::report::mask::Mask;
use super::report::transcript::Transcript;
use super::source::lfs;
use super::stop::{Stop, StopCause};
use super::store::Store;
use super::store::reporter::Reporter;
use super::terragrunt::Terragrunt;
use super::workspace::Workspace;
use super::workspace::home::Home;
use crate::api::{Operation, PolicyResult, Reason};
use crate::model::policy::usage::Usage;
use crate::model::run::inputs::{Inputs, StateInputs};
use crate::model::run::record::Outcome;
use crate::model::state::Content;

/// A download that hangs must not take as long as an apply may.
const DOWNLOAD_LIMIT: Duration = Duration::from_secs(15 * 60);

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
    /// What the policies have found so far.
    results: RefCell<Vec<PolicyResult>>,
    /// True until a plan has shown otherwise.
    plan_has_secrets: Cell<bool>,
    /// What each program has said that its version is.
    versions: RefCell<HashMap<PathBuf, Option<semver::Version>>>,
    /// `None` unless the module is a Terragrunt unit.
    terragrunt: Mutex<Option<Terragrunt<'a>>>,
    /// What Terragrunt downloads and runs.
    unit_usage: RefCell<Usage>,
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
        Self {
            store,
            inputs,
            home,
            content,
            reporter,
            stop,
            transcript: RefCell::default(),
            mask,
            results: RefCell::default(),
            plan_has_secrets: Cell::new(true),
            versions: RefCell::default(),
            terragrunt: Mutex::default(),
            unit_usage: RefCell::default(),
        }
    }

    pub async fn run(self) -> Result<Outcome, Error> {
        let Self { store, inputs, home, reporter, stop, .. } = self;
        let outcome = Box::pin(self.attempt()).await?;
        if inputs.operation.writes_state() || !reporter.read(|record| record.needs_module_backend) {
            return Ok(outcome);
        }
        // A run that stores nothing need not wait for the controller to record where the state is.
        reporter.update(|record| record.needs_module_backend = false);
        let inputs = Inputs { state: StateInputs::in_module_backend(), ..inputs.clone() };
        Box::pin(Steps::new(store, &inputs, home, None, reporter, stop).attempt()).await
    }

    async fn attempt(self) -> Result<Outcome, Error> {
        // The same path in every run, since a module may put the path into its resources.
        let root = tempfile::Builder::new().prefix("run").rand_bytes(0).tempdir_in(&self.home.scratch)?;
        let mut evidence = Evidence::default();
        let steps = async {
            let result = self.run_steps(root.path(), &mut evidence).await;
            match &result {
                Ok(()) => return self.after_command(Reason::PlanFailed).await,
                Err(failure) => self.after_failure(failure).await,
            }
            result
        };
        let result = tokio::select! {
            result = steps => result,
            never = self.follow_log() => match never {},
        };
        drop(self.terragrunt);
        let transcript = self.transcript.into_inner();
        let mask = self.mask.into_inner();
        self.reporter.update(|record| {
            (record.log, record.progress) = (transcript.log(&mask), transcript.tracker.report());
            record.engine_version = transcript.version.as_ref().map(ToString::to_string);
            record.fallbacks.extend(providers::proxy_fallbacks(&Workspace::proxy_directory_in(root.path())));
        });
        match result {
            Ok(()) => Ok(Outcome::Succeeded),
            Err(Abort::Exited(..)) if let Some(cause) = self.stop.cause() => Ok(cause.outcome()),
            Err(Abort::Exited(reason, status)) => {
                Ok(evidence.explain(reason, status, &self.inputs.work.recipe, &transcript, mask))
            }
            Err(Abort::With(outcome)) => Ok(outcome),
            Err(Abort::Error(error)) => Err(error),
        }
    }

    async fn run_steps(&self, root: &Path, evidence: &mut Evidence) -> Result<(), Abort> {
        let downloads = self.stop.after(DOWNLOAD_LIMIT, StopCause::Stalled);
        let recipe = &self.inputs.work.recipe;
        let (tree, workspace) = self.fetch(root, evidence).await?;
        self.mask.borrow_mut().hide_variables(recipe, Some(&workspace.declared));
        self.judge_usage(&tree, &workspace, None)?;
        let engine = self.engine(root, &tree, &workspace).await?;
        let pins = self.init(&engine, &workspace).await?;
        let paths = recipe.source.git().map(|_| tree.paths(&recipe.var_files));
        self.reporter.update(|record| record.paths = paths);
        evidence.lfs_pointers.extend(lfs::block_pointers(&workspace.module().join(".terraform/modules"))?);
        downloads.abort();
        self.judge_usage(&tree, &workspace, Some(&pins))?;

        if self.inputs.operation == Operation::Apply {
            self.record_side_effects(&engine, &workspace);
        }
        if self.inputs.state.external.is_none() {
            self.learn_from_state(&workspace, &self.plain_state(&engine, &workspace).await?)?;
        }
        // The future of `work` is too large for the stack of an unoptimised build.
        Box::pin(self.work(&engine, &workspace, &tree)).await
    }

    /// The state tells which values are secret, and which types the providers' schemas must have.
    fn learn_from_state(&self, workspace: &Workspace, json: &[u8]) -> std::io::Result<()> {
        self.mask.borrow_mut().hide_sensitive_in(json);
        // An import can bring in types that neither the module nor the state names.
        if self.inputs.options.task.is_some() { Ok(()) } else { providers::trim_schemas(workspace, json) }
    }

    fn reason(&self, when_applying: Reason) -> Reason {
        if self.inputs.operation == Operation::Destroy { Reason::DestroyFailed } else { when_applying }
    }
}
