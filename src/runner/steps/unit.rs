//! The steps that a Terragrunt unit adds to a run. For any other module, they do nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Steps;
use crate::api::{self, Operation, Reason};
use crate::model::module::Declarations;
use crate::model::run::record::Outcome;
use crate::model::run::tool::Tool;
use crate::model::terragrunt::UNIT_FILE;
use crate::model::terragrunt::unit::{Source, is_remote_backend};
use crate::runner::engine::offers::Wanted;
use crate::runner::engine::version;
use crate::runner::error::Abort;
use crate::runner::process::Env;
use crate::runner::report::failure::Evidence;
use crate::runner::source::Tree;
use crate::runner::store::Store;
use crate::runner::terragrunt::call::{self, Listener, Request};
use crate::runner::terragrunt::checkout::Checkout;
use crate::runner::terragrunt::dependencies::Dependencies;
use crate::runner::terragrunt::{self, Audience, Terragrunt, additions};
use crate::runner::workspace::{Additions, Workspace};

impl<'a, S: Store> Steps<'a, S> {
    /// Lets Terragrunt prepare the unit in `path`, up to its call for `init`. The tree's module is then Terragrunt's
    /// copy.
    pub(super) async fn open_unit(
        &self,
        root: &Path,
        tree: &mut Tree,
        path: &str,
        env: Env,
        evidence: &mut Evidence,
    ) -> Result<Workspace, Abort> {
        self.reporter.update(|record| record.is_unit = true);
        let mut terragrunt = self.set_up_terragrunt(root, tree, path, &env).await?;
        let mut started = self.start_unit(&mut terragrunt, root, tree, &env, false).await;
        if started.is_err() && self.inputs.pull_request.is_planned() && terragrunt.checkout.has_mocks() {
            self.stop.check()?;
            self.transcript.borrow_mut().write("Trying again with mock outputs.");
            started = self.start_unit(&mut terragrunt, root, tree, &env, true).await;
            self.reporter.update(|record| record.has_mock_outputs = true);
        }
        let request = started?;

        let unit = &terragrunt.checkout.unit;
        let source = match &unit.source {
            Source::Own => Some(path),
            Source::Local(directory) => Some(directory.as_str()),
            Source::Elsewhere => None,
        };
        tree.use_copy(request.directory.clone(), source, unit.findings.reads.clone());
        evidence.module.extend_from_slice(&terragrunt.checkout.texts);
        let additions = self.additions(&request)?;
        evidence.values.extend(additions::inputs(&additions).map(|(_, value)| value.to_owned()));

        let mut workspace = self.open(root, tree, env, evidence)?;
        require(&mut workspace.declared, workspace.engine, unit.engine_constraint.as_ref());
        self.add(&workspace, additions);
        *self.terragrunt.lock().await = Some(terragrunt);
        self.ask_for_own_backend(&workspace)?;
        Ok(workspace)
    }

    /// No code of the repository's runs before the policies have judged it.
    async fn set_up_terragrunt(
        &self,
        root: &Path,
        tree: &Tree,
        path: &str,
        env: &Env,
    ) -> Result<Terragrunt<'a>, Abort> {
        let recipe = &self.inputs.work.recipe;
        let name = recipe.engine.program();
        let listener = Listener::bind(&terragrunt::directory_in(root), &self.home.own_program()?, name)?;
        let engine = self.home.find_program(name);
        engine.iter().try_for_each(|engine| listener.give_hooks(engine))?;
        let env = terragrunt::environment(env, &listener.launcher, self.inputs.operation.writes_state());
        let like = self.program(root, &env);
        let at = |program: PathBuf, directory: &Path| like.with_path(program).in_directory(directory);

        let whole_env = call::own_env().into_iter().chain(env.clone()).collect();
        let given = recipe.units.keys().map(String::as_str).collect();
        let mut generated = BTreeSet::new();
        let mut program = None;
        loop {
            let checkout = Checkout::read(&tree.root, path, &given, &whole_env)?;
            self.unit_usage.borrow_mut().extend(checkout.usage.clone());
            self.judge_uses(self.usage_of_spec())?;
            let constraint = checkout.unit.terragrunt_constraint.clone();
            let found = match program.take() {
                Some((chosen_for, found)) if chosen_for == constraint => found,
                _ => {
                    let versions = &self.inputs.setup.terragrunt.versions;
                    let wanted = Wanted::of_terragrunt(versions, tree, constraint.as_deref())?;
                    self.find_tool(Tool::Terragrunt, wanted, &like, root).await?.0
                }
            };
            let Some(stack) = checkout.stacks.difference(&generated).next().cloned() else {
                refuse_what_cannot_run(&checkout)?;
                let dependencies =
                    Dependencies::new(&tree.root, &recipe.units, engine.map(|engine| at(engine, root)));
                return Ok(Terragrunt::new(
                    at(found, &checkout.directory()),
                    listener,
                    dependencies,
                    checkout,
                ));
            };
            terragrunt::generate_stack(
                &at(found.clone(), &tree.root.join(&stack)),
                &checkout,
                self.audience(),
            )
            .await?;
            generated.insert(stack);
            program = Some((constraint, found));
        }
    }

    async fn start_unit(
        &self,
        terragrunt: &mut Terragrunt<'a>,
        root: &Path,
        tree: &Tree,
        env: &Env,
        keeps_mocks: bool,
    ) -> Result<Request, Abort> {
        terragrunt.checkout.prepare(keeps_mocks)?;
        terragrunt.dependencies.allows_mocks = keeps_mocks;
        terragrunt.dependencies.remembers = terragrunt.checkout.has_only_units;
        let out = format!("-out={}", Workspace::plan_file_in(root));
        let destroy = self.inputs.plans_destroy().then_some("-destroy");
        terragrunt.start(&Vec::from_iter(["plan", &out].into_iter().chain(destroy)), true).await?;

        // Terragrunt asks before it has fetched the module, whose own constraint may yet choose another version.
        let engine = self.inputs.work.recipe.engine;
        let mut declared = Declarations::default();
        require(&mut declared, engine, terragrunt.checkout.unit.engine_constraint.as_ref());
        let wanted = Wanted::of(self.inputs, tree, &declared)?;
        let likely = self.likely_version(engine.into(), wanted, &self.program(root, env)).await?;
        terragrunt.dependencies.version = version::as_printed(engine, likely.as_ref());
        terragrunt.until("init", Reason::InitFailed, self.audience()).await
    }

    /// The controller cannot see that a new unit has a backend, and has made the run ready for another.
    fn ask_for_own_backend(&self, workspace: &Workspace) -> Result<(), Abort> {
        let state = &self.inputs.state;
        let is_remote = workspace.declared.backend.as_deref().is_some_and(is_remote_backend);
        if is_remote && state.refuses_module_backend && !state.uses_module_backend() {
            self.reporter.update(|record| record.needs_module_backend = true);
            return Err(Abort::With(Outcome::Withdrawn));
        }
        Ok(())
    }

    /// Runs the hooks after `init` and before `plan`.
    pub(super) async fn before_plan(&self, engine: &Path, workspace: &Workspace) -> Result<(), Abort> {
        let Some(terragrunt) = &mut *self.terragrunt.lock().await else { return Ok(()) };
        terragrunt.listener.give_hooks(engine)?;
        let attachment = workspace.attachment();
        let request = terragrunt.until("plan", self.reason(Reason::PlanFailed), self.audience()).await?;
        self.add(workspace, self.additions(&request)?);
        self.require_attachment(workspace, &attachment)
    }

    /// Runs the hooks before `apply` or `destroy`.
    pub(super) async fn before_apply(&self, workspace: &Workspace) -> Result<(), Abort> {
        let Some(terragrunt) = &mut *self.terragrunt.lock().await else { return Ok(()) };
        let command = if self.inputs.operation == Operation::Destroy { "destroy" } else { "apply" };
        let (attachment, lock_file) = (workspace.attachment(), workspace.lock_file());
        terragrunt.start(&[command, &workspace.plan_file()], false).await?;
        let request = terragrunt.until(command, self.reason(Reason::ApplyFailed), self.audience()).await?;
        // Terragrunt has copied the unit's files again.
        lock_file.iter().try_for_each(|lock_file| workspace.write_lock_file(lock_file))?;
        let additions = additions::for_saved_plan(self.additions(&request)?, &workspace.additions.borrow());
        self.add(workspace, additions);
        self.require_attachment(workspace, &attachment)
    }

    /// Runs the hooks after the command that has succeeded.
    pub(super) async fn after_command(&self, reason: Reason) -> Result<(), Abort> {
        let Some(terragrunt) = &mut *self.terragrunt.lock().await else { return Ok(()) };
        terragrunt.finish(None, self.reason(reason), self.audience()).await
    }

    /// Runs the hooks for a failure of the engine's, which stays the run's result whatever they do.
    pub(super) async fn after_failure(&self, failure: &Abort) {
        let (Abort::Exited(reason, _), Some(mut terragrunt)) = (failure, self.terragrunt.lock().await.take())
        else {
            return;
        };
        let errors = self.transcript.borrow().errors_as_text(&self.mask.borrow());
        let _ = terragrunt.finish(Some(errors), *reason, self.audience()).await;
    }

    fn additions(&self, request: &Request) -> Result<Additions, Abort> {
        let state = &self.inputs.state;
        let workspace = state.external.as_ref().and_then(|external| external.backend.workspace.as_deref());
        let mut additions =
            additions::of(request, workspace).map_err(|why| Abort::failed(Reason::InitFailed, why))?;
        additions::credentials(&additions).for_each(|secret| self.mask.borrow_mut().hide(secret));
        additions
            .arguments
            .retain(|flag| state.uses_module_backend() || additions::name_of(flag) != "-backend-config");
        Ok(additions)
    }

    fn add(&self, workspace: &Workspace, additions: Additions) {
        let is_sensitive =
            |name: &str| workspace.declared.variables.get(name).is_some_and(|variable| variable.sensitive);
        for (_, value) in additions::inputs(&additions).filter(|(name, _)| is_sensitive(name)) {
            self.mask.borrow_mut().hide_input(value);
        }
        workspace.additions.replace(additions);
    }

    fn require_attachment(&self, workspace: &Workspace, before: &serde_json::Value) -> Result<(), Abort> {
        if workspace.attachment() == *before {
            return Ok(());
        }
        let message = "A hook has pointed the engine at another backend or workspace. Use spec.backend or spec.workspace.";
        Err(Abort::failed(Reason::InitFailed, message))
    }

    fn audience(&self) -> Audience<'_> {
        Audience { transcript: &self.transcript, mask: &self.mask, stop: self.stop }
    }
}

/// Adds a unit's `terraform_version_constraint`, which holds for either engine.
fn require(declared: &mut Declarations, engine: api::Engine, constraint: Option<&String>) {
    match engine {
        api::Engine::Terraform => &mut declared.required_versions,
        api::Engine::OpenTofu => &mut declared.required_tofu_versions,
    }
    .extend(constraint.cloned());
}

/// Mock outputs could not be kept out of a file that cannot be parsed.
fn refuse_what_cannot_run(checkout: &Checkout) -> Result<(), Abort> {
    let directory = checkout.directory();
    if !directory.join(UNIT_FILE).is_file() && checkout.unit.findings.errors.is_empty() {
        let path = directory.strip_prefix(&checkout.root).unwrap_or(&directory);
        return Err(Abort::failed(Reason::SourceFailed, format!("No stack generates a unit in {path:?}.")));
    }
    checkout.unit.findings.error().map_or(Ok(()), |error| Err(Abort::failed(Reason::InitFailed, error)))
}
