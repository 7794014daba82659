//! Fetching a module from its source, into a directory that no path or link can escape.

pub mod archive;
pub mod code;
mod git;
pub mod lfs;
mod oci;
mod registry;
mod tree;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use self::archive::Format;
pub use self::tree::Tree;
use super::error::Abort;
use super::process::{Env, Program};
use super::report::transcript::Transcript;
use super::stop::Stop;
use super::store::Store;
use super::workspace::home::Home;
use crate::api::Reason;
use crate::model::run::inputs::Inputs;
use crate::model::source::{Source, digest};

pub struct Fetcher<'a> {
    pub inputs: &'a Inputs,
    pub home: &'a Home,
    /// For git and the engine.
    pub env: &'a Env,
    pub stop: &'a Stop,
    pub transcript: &'a RefCell<Transcript>,
}

#[derive(Default)]
pub struct Fetched {
    /// The exact revision, if the source has revisions.
    pub revision: Option<String>,
    pub commit_author: Option<String>,
    /// The spec's paths are relative to this: the root, unless a registry names a directory in its package.
    pub base: PathBuf,
}

impl Fetcher<'_> {
    /// Fills `directory`, which must not exist.
    pub async fn fetch(&self, store: &impl Store, directory: &Path) -> Result<Fetched, Abort> {
        let source = &self.inputs.work.recipe.source;
        let pinned = self.inputs.work.revision.as_deref();
        fs::create_dir(directory)?;
        if let Some((name, text)) = source.file() {
            fs::write(directory.join(name), text)?;
            return Ok(Fetched::default());
        }
        self.transcript.borrow_mut().begin("fetch");
        let mut base = PathBuf::new();
        let mut commit_author = None;
        let revision = match source {
            Source::Hcl(_) | Source::Json(_) => None,
            Source::Git(module) => {
                let head = self.inputs.pull_request.head_to_merge.as_deref();
                let commit = git::fetch(self.git(directory)?, module, pinned, head).await?;
                commit_author = Some(crate::text::line(&commit.author, 200));
                Some(commit.hash)
            }
            Source::Oci(module) => {
                let files = &self.inputs.work.files;
                let certificates = self.home.certificates(self.inputs);
                Some(
                    self.stop
                        .unless_stopped(oci::pull(module, pinned, files, &certificates, directory))
                        .await?,
                )
            }
            Source::Registry(module) => {
                let scratch = directory.with_file_name("caller");
                let engine =
                    self.program(self.inputs.work.recipe.engine.program(), &scratch, self.env.clone())?;
                let download =
                    registry::fetch(&engine, self.transcript, module, pinned, &scratch, directory).await?;
                base = download.subdirectory;
                Some(download.version)
            }
            Source::Object(object) => {
                for (name, content) in &object.files {
                    fs::write(directory.join(name), &content.0)?;
                }
                Some(object.revision.clone())
            }
            Source::Flux(module) => {
                let artifact =
                    module.artifact.as_ref().ok_or_else(|| refuse("The Flux source has no artifact."))?;
                let packed = super::store::retry::with_retries(|| store.artifact(&artifact.digest)).await?;
                if !digest::matches(&artifact.digest, &packed) {
                    return Err(refuse("The copy of the Flux artifact does not have its digest."));
                }
                archive::unpack(std::io::Cursor::new(packed), Format::TarGz, directory)
                    .map_err(|why| refuse(format!("The Flux artifact is refused: {why}.")))?;
                Some(artifact.revision.clone())
            }
        };
        Ok(Fetched { revision, commit_author, base })
    }

    fn git(&self, clone: &Path) -> Result<git::Git<'_>, Abort> {
        let env = self.env.clone().into_iter().chain([crate::remote::git::allowed_protocols_env()]).collect();
        Ok(git::Git {
            program: self.program("git", clone, env)?,
            clone: PathBuf::from(clone),
            transcript: self.transcript,
            has_lfs: self.home.find_program("git-lfs").is_some(),
            has_ssh_key: self.inputs.work.git_credentials().key("ssh-privatekey").is_some(),
            is_github_blocked: self.inputs.setup.is_github_blocked,
        })
    }

    fn program(&self, name: &str, directory: &Path, env: Env) -> Result<Program<'_>, Abort> {
        let path = self
            .home
            .find_program(name)
            .ok_or_else(|| refuse(format!("The image has no `{name}` on its PATH.")))?;
        Ok(Program::new(path, directory, env, self.stop, std::time::Duration::from_secs(5)))
    }
}

fn refuse(why: impl Into<String>) -> Abort {
    Abort::failed(Reason::SourceFailed, why)
}
