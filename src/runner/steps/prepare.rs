//! What a run does before it looks at the state: fetch the module, find the engine, and `init`.

use std::fs;
use std::path::Path;

use super::Steps;
use crate::api::{self, Reason};
use crate::model::module::providers::Pins;
use crate::model::terragrunt::STACK_FILE;
use crate::module_directory;
use crate::remote::{github, http};
use crate::runner::engine::offers::Wanted;
use crate::runner::engine::{self, Engine};
use crate::runner::error::Abort;
use crate::runner::process::{Env, Program};
use crate::runner::providers::proxy;
use crate::runner::report::failure::Evidence;
use crate::runner::source::{Fetched, Fetcher, Tree, lfs};
use crate::runner::state::external;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;

impl<'a, S: Store> Steps<'a, S> {
    pub(super) async fn fetch(
        &self,
        root: &Path,
        evidence: &mut Evidence,
    ) -> Result<(Tree, Workspace), Abort> {
        let Self { inputs, home, stop, .. } = *self;
        let recipe = &inputs.work.recipe;
        let directory = root.join("module");
        let mut env = home.prepare_env(inputs, self.github_token().await?.as_deref())?;
        if home.provider_fast_path {
            let (name, value) = proxy::DISABLE_TLS;
            env.insert(name.into(), value.into());
        }
        let aws_region = home.resolve_aws_region(&mut env, inputs.setup.binds_region);
        self.reporter.update(|record| record.aws_region = aws_region);

        let fetcher = Fetcher { inputs, home, env: &env, stop, transcript: &self.transcript };
        let Fetched { revision, commit_author, base } = fetcher.fetch(self.store, &directory).await?;
        self.reporter.update(|record| (record.revision, record.commit_author) = (revision, commit_author));
        let what = if recipe.source.git().is_some() { "repository" } else { "source" };
        let mut tree = Tree::confine(&directory, &base, recipe.source.path(), what)?;
        if recipe.source.file().is_none() {
            evidence.lfs_pointers.extend(lfs::block_pointers(&tree.root)?);
        }
        let workspace = match tree.unit.clone() {
            // The future is too large for the stack of an unoptimised build.
            Some(path) => Box::pin(self.open_unit(root, &mut tree, &path, env, evidence)).await?,
            None => self.open(root, &tree, env, evidence)?,
        };
        Ok((tree, workspace))
    }

    pub(super) fn open(
        &self,
        root: &Path,
        tree: &Tree,
        env: Env,
        evidence: &mut Evidence,
    ) -> Result<Workspace, Abort> {
        let recipe = &self.inputs.work.recipe;
        let var_files =
            recipe.var_files.iter().map(|path| tree.var_file(path)).collect::<Result<Vec<_>, _>>()?;
        let empty = || {
            if tree.module.join(STACK_FILE).is_file() {
                let message = "The directory is a Terragrunt stack. Run it with a ConfigurationSet, or set spec.path to \
                               one of the units that it generates.";
                return Abort::failed(Reason::SourceFailed, message);
            }
            Abort::failed(Reason::SourceFailed, "The module's directory has no .tf file. Is spec.path right?")
        };
        let workspace =
            Workspace::open(root, tree.module.clone(), &var_files, recipe, env)?.ok_or_else(empty)?;
        evidence.module.extend(workspace.files.values().cloned());
        evidence.module.extend(var_files.iter().filter_map(|path| fs::read_to_string(path).ok()));
        Ok(workspace)
    }

    async fn github_token(&self) -> Result<Option<String>, Abort> {
        let Some(app) = self.inputs.work.git_credentials().github_app() else { return Ok(None) };
        let sign_in = async {
            let client =
                http::builder(&self.home.certificates(self.inputs))?.build().map_err(http::explain)?;
            github::token(&client, &app).await
        };
        let token = sign_in.await.map_err(|why| Abort::failed(Reason::SourceFailed, why))?;
        self.mask.borrow_mut().hide(&token);
        Ok(Some(token))
    }

    /// The image's engine, or the version that the spec or the module asks for.
    pub(super) async fn engine<'e>(
        &'e self,
        root: &Path,
        tree: &Tree,
        workspace: &'e Workspace,
    ) -> Result<Engine<'e>, Abort> {
        let wanted = Wanted::of(self.inputs, tree, &workspace.declared)?;
        let like = self.program(workspace.module(), &workspace.env);
        let (program, version) = self.find_tool(workspace.engine.into(), wanted, &like, root).await?;
        self.transcript.borrow_mut().version = version;
        Ok(Engine::new(program, self.inputs, workspace, self.stop, &self.transcript))
    }

    /// A program that has yet to be given its path.
    pub(super) fn program(&self, directory: &Path, env: &Env) -> Program<'a> {
        Program::new(
            Default::default(),
            directory,
            engine::in_automation(env),
            self.stop,
            self.inputs.limits.grace,
        )
    }

    /// Returns the providers that are installed.
    pub(super) async fn init(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<Pins, Abort> {
        let backend = match &self.inputs.state.external {
            Some(state) => {
                external::backend(engine, workspace, &state.backend, self.inputs.work.revision.is_some())
                    .await?
            }
            None => Workspace::local_backend(&workspace.state_file()),
        };
        let flag = workspace.point_at(&backend)?;
        // A module with encryption refuses a plain state, even the initial blank state. So the blank state is
        // pushed through OpenTofu, which stores it in the form that the module configures.
        let is_pushed = engine.kind == api::Engine::OpenTofu
            && self.inputs.state.external.is_none()
            && self.content.is_some_and(|content| content.summary.is_blank());
        let state = if is_pushed { workspace.plain_state_file() } else { workspace.state_file() };
        self.content.map_or(Ok(()), |content| Workspace::unpack_state(&content.packed, &state))?;

        let of_unit = workspace.additions.borrow().arguments.clone();
        self.install(engine, workspace, &Vec::from_iter(of_unit.iter().chain(&flag).map(String::as_str)))
            .await?;
        if !workspace.uses(&backend) {
            let message = "The engine was pointed at another backend, where its state would be lost.";
            return Err(Abort::failed(Reason::InitFailed, message));
        }
        if is_pushed {
            engine.output(Reason::InitFailed, "state push", &[&state.to_string_lossy()], 0).await?;
        }
        let pins = workspace.pins()?;
        self.reporter.update(|record| {
            record.pins = Some(pins.clone());
            record.overridden_backend = workspace.declared.backend.clone();
        });
        Ok(pins)
    }

    /// Finds the resources that run provisioners or actions, in the root module and in all that it calls.
    pub(super) fn record_side_effects(&self, engine: &Engine<'_>, workspace: &Workspace) {
        let effects = &mut self.transcript.borrow_mut().side_effects;
        effects.record_module("", &workspace.files);
        for (key, directory) in workspace.called_modules() {
            if let Ok(files) = module_directory::read(&directory, engine.kind == api::Engine::OpenTofu) {
                effects.record_module(&key, &files);
            }
        }
    }
}
