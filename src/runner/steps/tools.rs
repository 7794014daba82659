//! Finding the program of an engine or of Terragrunt: the image's, or the version that the spec or the module asks for.

use std::path::{Path, PathBuf};

use semver::Version;

use super::Steps;
use crate::api::Reason;
use crate::model::run::record::Outcome;
use crate::model::run::tool::Tool;
use crate::runner::engine::offers::{self, Choice, Wanted};
use crate::runner::engine::version;
use crate::runner::error::Abort;
use crate::runner::process::Program;
use crate::runner::store::Store;

impl<S: Store> Steps<'_, S> {
    /// `like` says where and how to run a program. Also returns the version, if that was needed to choose.
    pub(super) async fn find_tool(
        &self,
        tool: Tool,
        wanted: Option<Wanted<'_>>,
        like: &Program<'_>,
        root: &Path,
    ) -> Result<(PathBuf, Option<Version>), Abort> {
        let name = tool.program();
        let missing = || Abort::failed(Reason::InitFailed, format!("The image has no `{name}` on its PATH."));
        let default = self.home.find_program(name);
        let Some(wanted) = wanted else { return Ok((default.ok_or_else(missing)?, None)) };
        let version = self.version_of(tool, default.clone(), like).await?;
        let (expected, program, origin) = match wanted.choose(default.is_some(), version.as_ref())? {
            Choice::Image => return Ok((default.ok_or_else(missing)?, version)),
            Choice::Listed(offer) => {
                let obtain = offers::obtain(offer, wanted.engines, self.home, root);
                (offer.version.clone(), self.stop.unless_stopped(obtain).await?, "the chart's engines offers")
            }
            Choice::Download(releases) => {
                let (version, program) =
                    self.stop.unless_stopped(wanted.download(releases, self.home, root)).await?;
                let note =
                    format!("\n== engine\nDownloaded {name} {version}, which has its published SHA-256.");
                self.transcript.borrow_mut().write(&note);
                self.reporter.update(|record| record.engine_was_downloaded |= tool != Tool::Terragrunt);
                (version, Some(program), "was downloaded")
            }
        };
        if tool != Tool::Terragrunt {
            self.transcript.borrow_mut().version = Some(expected.clone());
        }
        let Some(program) = program else {
            self.reporter.update(|record| record.needs_engine_image = true);
            return Err(Abort::With(Outcome::Withdrawn));
        };
        match self.version_of(tool, Some(program.clone()), like).await? {
            Some(found) if found != expected => {
                let message = format!("What {origin} as {name} {expected} is version {found}.");
                Err(Abort::failed(Reason::InitFailed, message))
            }
            _ => Ok((program, Some(expected))),
        }
    }

    /// The version that [`Self::find_tool`] would get.
    pub(super) async fn likely_version(
        &self,
        tool: Tool,
        wanted: Option<Wanted<'_>>,
        like: &Program<'_>,
    ) -> Result<Option<Version>, Abort> {
        let default = self.home.find_program(tool.program());
        let version = self.version_of(tool, default.clone(), like).await?;
        let Some(wanted) = wanted else { return Ok(version) };
        Ok(match wanted.choose(default.is_some(), version.as_ref())? {
            Choice::Image => version,
            Choice::Listed(offer) => Some(offer.version.clone()),
            Choice::Download(releases) => {
                Some(self.stop.unless_stopped(wanted.release(releases, self.home)).await?)
            }
        })
    }

    async fn version_of(
        &self,
        tool: Tool,
        program: Option<PathBuf>,
        like: &Program<'_>,
    ) -> Result<Option<Version>, Abort> {
        let Some(path) = program else { return Ok(None) };
        if let Some(known) = self.versions.borrow().get(&path) {
            return Ok(known.clone());
        }
        self.stop.check()?;
        let version = version::ask(tool, &like.with_path(path.clone()), &self.transcript).await?;
        self.versions.borrow_mut().insert(path, version.clone());
        Ok(version)
    }
}
