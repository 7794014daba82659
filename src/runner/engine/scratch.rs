//! Pointing the engine at a state file instead of its backend, for a while.

use std::fs;
use std::path::{Path, PathBuf};

use super::Engine;
use crate::api::Reason;
use crate::model::module::backend::Backend;
use crate::runner::error::Abort;
use crate::runner::workspace::{DEFAULT_WORKSPACE, Workspace, files};

impl Engine<'_> {
    /// Runs `work` with `state` as the state.
    pub async fn on_file<T>(
        &self,
        state: &Path,
        work: impl Future<Output = Result<T, Abort>>,
    ) -> Result<T, Abort> {
        self.on_backend(&Workspace::local_backend(state), DEFAULT_WORKSPACE, Box::pin(work)).await
    }

    /// Runs `work` on a copy of the plain state `json`. The workspace keeps its name, which the module may use.
    /// Also returns the copy's file, which is encrypted if the module configures encryption.
    pub async fn on_copy<T>(
        &self,
        json: &[u8],
        work: impl Future<Output = Result<T, Abort>>,
    ) -> Result<(T, PathBuf), Abort> {
        let directory = self.workspace.scratch_directory();
        let selected = self.workspace.selected();
        files::remove(&directory)?;
        fs::create_dir_all(directory.join(&selected))?;
        let file = directory.join(&selected).join("terraform.tfstate");
        let mut backend = Workspace::local_backend(&file);
        backend.settings.insert("workspace_dir".into(), serde_json::json!(directory));

        let fill_and_work = async {
            if !json.trim_ascii().is_empty() {
                let plain = self.workspace.plain_state_file();
                fs::write(&plain, json)?;
                self.output(Reason::InitFailed, "state push", &["-force", &plain.to_string_lossy()], 0)
                    .await?;
            }
            work.await
        };
        Ok((self.on_backend(&backend, &selected, Box::pin(fill_and_work)).await?, file))
    }

    async fn on_backend<T>(
        &self,
        backend: &Backend,
        workspace: &str,
        work: impl Future<Output = Result<T, Abort>>,
    ) -> Result<T, Abort> {
        let reattach = self.workspace.detach_backend()?;
        let attach_and_work = async {
            self.workspace.point_at(backend)?;
            self.workspace.select(workspace)?;
            self.init(&["-reconfigure"]).await?;
            work.await
        };
        let result = attach_and_work.await;
        reattach()?;
        result
    }
}
