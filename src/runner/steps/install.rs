//! Running `init` so that it installs the right providers, in the fastest way that works.

use tracing::info;

use super::Steps;
use crate::model::module::providers::{PLACEHOLDER_MIRROR, Pins};
use crate::model::run::record::Fallback;
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::providers::placeholders::Placeholders;
use crate::runner::providers::{self, package};
use crate::runner::state::external;
use crate::runner::store::Store;
use crate::runner::workspace::{Workspace, files};

impl<S: Store> Steps<'_, S> {
    pub(super) async fn install(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        flags: &[&str],
    ) -> Result<(), Abort> {
        let pinned = if self.inputs.options.upgrade_providers {
            Pins::default()
        } else {
            self.inputs.setup.pins.for_engine(engine.kind)
        };
        workspace.pin(&pinned)?;
        let init = async |flags: &[&str]| match &self.inputs.state.external {
            Some(state) => {
                external::workspaces::init(engine, workspace, state, self.inputs.operation, flags).await
            }
            None => engine.init(flags).await,
        };
        let mut result = match self.init_with_placeholders(workspace, &pinned, init(flags)).await? {
            Some(result) => result,
            None => init(flags).await,
        };
        // The engines' errors do not show reliably whether the cache was at fault.
        if matches!(result, Err(Abort::Exited(..))) && self.home.disable_provider_cache(self.inputs)? {
            self.transcript.borrow_mut().write("Trying again without the provider cache.");
            result = init(flags).await;
        }
        // The module's constraints may now exclude a pinned version. Upgrade only those providers.
        if matches!(result, Err(Abort::Exited(..))) && !pinned.is_empty() {
            init(&[flags, &["-upgrade"]].concat()).await?;
            workspace.pin(&pinned.follow_constraints(workspace.pins()?))?;
            result = init(flags).await;
        }
        result?;
        if self.home.provider_fast_path {
            match workspace.lock_file() {
                Ok(lock_file) => providers::install_proxies(workspace, lock_file, &self.home.own_program()?)?,
                Err(why) => self.record_installation_fallback(&why),
            }
        }
        Ok(())
    }

    /// Returns the result of `init`, or `None` if the engine must install the providers itself. Unless `init` has
    /// succeeded, the providers and the lock file are as they were before.
    async fn init_with_placeholders(
        &self,
        workspace: &Workspace,
        pinned: &Pins,
        init: impl Future<Output = Result<(), Abort>>,
    ) -> Result<Option<Result<(), Abort>>, Abort> {
        if !self.home.provider_fast_path || self.home.shares_installed_providers(self.inputs) {
            return Ok(None);
        }
        let cache = self.inputs.setup.provider_cache.as_ref();
        let cli_config = self.home.cli_config(&self.inputs.work, cache);
        let directory = workspace.placeholder_directory();
        // The engine explains what is wrong with a lock file.
        let Ok(own) = workspace.lock_file() else { return Ok(None) };
        let Some(placeholders) = Placeholders::create(&cli_config, cache, &directory) else {
            return Ok(None);
        };

        workspace.write_lock_file(&own.without_hashes(|address| placeholders.may_offer(address)))?;
        self.home.write_cli_config(&placeholders.cli_config)?;
        let result = init.await;
        self.home.write_cli_config(&cli_config)?;

        let result = if result.is_ok() {
            let replace =
                async { Ok(package::replace_placeholders(workspace, &placeholders, &own, cache).await) };
            let Err(why) = self.stop.unless_stopped(replace).await? else { return Ok(Some(result)) };
            self.record_installation_fallback(&why);
            None
        } else {
            // An error must name the real mirror.
            let transcript = self.transcript.borrow();
            let names_placeholders =
                transcript.errors().any(|error| error.detail.contains(PLACEHOLDER_MIRROR));
            if names_placeholders && cache.is_none() { None } else { Some(result) }
        };
        files::remove(&workspace.installed_providers())?;
        workspace.pin(pinned)?;
        Ok(result)
    }

    fn record_installation_fallback(&self, why: &std::io::Error) {
        info!("leaving the providers to the engine: {why}");
        self.reporter.update(|record| record.fallbacks.extend([Fallback::Installation]));
    }
}
