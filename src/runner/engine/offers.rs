//! Finding the program of the engine version that a run should use.

use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;

use super::download::{self, ReleaseServer};
use crate::api::{self, Operation, Reason};
use crate::model::module::Declarations;
use crate::model::run::engines::{Engines, Offer, Origin};
use crate::model::run::inputs::Inputs;
use crate::model::run::releases::{self, Releases};
use crate::model::run::tool::Tool;
use crate::model::source::constraint::Constraint;
use crate::module_directory;
use crate::runner::error::Abort;
use crate::runner::source::Tree;
use crate::runner::workspace::home::Home;

/// A run's constraint on the engine's version, and where the constraint comes from.
pub struct Wanted<'a> {
    tool: Tool,
    pub engines: &'a Engines,
    constraint: Constraint,
    by: String,
    /// The chart lists no version, and the constraint is only `required_version`, which the engine checks too.
    is_checked_by_engine: bool,
}

/// Where a run's engine comes from.
pub enum Choice<'a> {
    Image,
    Listed(&'a Offer),
    Download(&'a Releases),
}

impl<'a> Wanted<'a> {
    /// `None` if the chart lists no version, and neither the spec nor the module asks for one.
    pub fn of(inputs: &'a Inputs, tree: &Tree, declared: &Declarations) -> Result<Option<Self>, Abort> {
        let recipe = &inputs.work.recipe;
        let engines = &inputs.setup.engines;
        let file = recipe.engine.version_file();
        let tool = recipe.engine.into();
        if let Some(text) = &recipe.engine_version {
            let by = String::from("spec.engineVersion");
            let constraint = text.parse().map_err(|why| unreadable(&by, why))?;
            return Ok(Some(Self { tool, engines, constraint, by, is_checked_by_engine: false }));
        }
        let text = if inputs.operation != Operation::Destroy || engines.destroy_reads_version_file() {
            module_directory::nearest(&tree.root, &tree.module, file).unwrap_or_default()
        } else {
            String::new()
        };
        let pinned = engines.pinned_by(&text).map_err(|why| unreadable(file, why))?;
        let required = declared.required_version(recipe.engine);
        Ok(Self::by(tool, engines, [(file, pinned), ("required_version", required)]))
    }

    /// Likewise for Terragrunt. `constraint` is the unit's `terragrunt_version_constraint`.
    pub fn of_terragrunt(
        engines: &'a Engines,
        tree: &Tree,
        constraint: Option<&str>,
    ) -> Result<Option<Self>, Abort> {
        const FILE: &str = ".terragrunt-version";
        let directory = tree.root.join(tree.unit.as_deref().unwrap_or_default());
        let text = module_directory::nearest(&tree.root, &directory, FILE).unwrap_or_default();
        let pinned = engines.pinned_by(&text).map_err(|why| unreadable(FILE, why))?;
        // Terragrunt says best what is wrong with its constraint.
        let required = constraint.and_then(|text| text.parse().ok()).unwrap_or_default();
        let askers = [(FILE, pinned), ("terragrunt_version_constraint", required)];
        Ok(Self::by(Tool::Terragrunt, engines, askers).filter(|wanted| !wanted.by.is_empty()))
    }

    /// The first of `askers` is a version file, and the second is what the program checks itself too.
    fn by(tool: Tool, engines: &'a Engines, askers: [(&str, Constraint); 2]) -> Option<Self> {
        let names = askers.iter().filter(|asker| asker.1 != Constraint::default()).map(|asker| asker.0);
        let by = Vec::from_iter(names).join(" and ");
        let [(_, pinned), (_, required)] = askers;
        let is_checked_by_engine = engines.offered.is_empty() && pinned == Constraint::default();
        (!is_checked_by_engine || !by.is_empty()).then(|| Self {
            tool,
            engines,
            by,
            constraint: pinned.and(required),
            is_checked_by_engine,
        })
    }

    /// `default` is the version of the image's own program, if it has one.
    pub fn choose(&self, has_default: bool, default: Option<&Version>) -> Result<Choice<'a>, Abort> {
        // A program that reports no version or a prerelease judges the constraint itself.
        if has_default && self.is_checked_by_engine && default.is_none_or(|version| !version.pre.is_empty()) {
            return Ok(Choice::Image);
        }
        let engines = self.engines;
        let offered = match engines.choose(&self.constraint, default, arch()) {
            Ok(offer) => return Ok(offer.map_or(Choice::Image, Choice::Listed)),
            Err(offered) => offered,
        };
        let oldest = releases::oldest(self.tool);
        let advice = match &engines.releases {
            _ if self.constraint.contradicts_itself() && self.tool == Tool::Terragrunt => {
                "The constraints contradict each other.".into()
            }
            _ if self.constraint.contradicts_itself() => {
                "The constraints contradict each other. Correct them, or set spec.engineVersion.".into()
            }
            _ if self.tool == Tool::Terragrunt && self.constraint.requires_older_than(&oldest) => {
                format!("No version before {oldest} is supported. Ask for a newer version.")
            }
            _ if self.constraint.requires_older_than(&oldest) => format!(
                "No version before {oldest} is supported, so none is downloaded. Ask for a newer version, or add \
                 the old one to the chart's engines."
            ),
            Some(releases) => return Ok(Choice::Download(releases)),
            None if self.tool == Tool::Terragrunt => {
                "Add another to the chart's engines, or turn on the chart's engineDownloads.enabled.".into()
            }
            None => {
                "The chart forbids downloading others. Set spec.engineVersion to an offered version, add \
                     another to the chart's engines, or turn on the chart's engineDownloads.enabled."
                    .into()
            }
        };
        Err(self.unmet(&format!("These are offered: {offered}. {advice}")))
    }

    /// Downloads the release that fits. Returns its version, and the program's path.
    pub async fn download(
        &self,
        releases: &Releases,
        home: &Home,
        root: &Path,
    ) -> Result<(Version, PathBuf), Abort> {
        let version = self.release(releases, home).await?;
        let program = ReleaseServer::new(releases, &home.ca_bundle)?.install(&version, arch(), root).await?;
        Ok((version, program))
    }

    /// The version of the release that fits.
    pub async fn release(&self, releases: &Releases, home: &Home) -> Result<Version, Abort> {
        if let Some(version) = releases.known(&self.constraint, self.engines.kept.as_ref()) {
            return Ok(version.clone());
        }
        ReleaseServer::new(releases, &home.ca_bundle)?.newest(&self.constraint).await?.ok_or_else(|| {
            self.unmet(&format!(
                "{} lists no stable release from {} on that does. Change the constraint, or add a version to the \
                 chart's engines.",
                releases.index,
                releases::oldest(self.tool)
            ))
        })
    }

    fn unmet(&self, advice: &str) -> Abort {
        let Self { tool, constraint, by, .. } = self;
        let message = format!("No version of {} fits \"{constraint}\", from {by}. {advice}", tool.program());
        Abort::failed(Reason::InitFailed, message)
    }
}

fn unreadable(what: &str, why: String) -> Abort {
    Abort::failed(Reason::InitFailed, format!("{what} cannot be read: {why}."))
}

/// This pod's CPU architecture, as Kubernetes and the engines' releases name it.
pub fn arch() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

/// Returns the program's path. `None` if the program is in an image and this pod has not copied it out.
pub async fn obtain(
    offer: &Offer,
    engines: &Engines,
    home: &Home,
    root: &Path,
) -> Result<Option<PathBuf>, Abort> {
    let Origin::Download { url, sha256 } = &offer.origin else {
        let is_here = engines.copied.as_ref() == Some(&offer.version);
        return Ok(is_here.then(|| copy_of(offer.engine, &home.scratch)));
    };
    download::listed(url, sha256, offer.engine, &home.ca_bundle, root).await.map(Some).map_err(|why| {
        let name = offer.engine.program();
        let version = &offer.version;
        Abort::failed(
            Reason::InitFailed,
            format!("The chart's {name} {version} cannot be downloaded: {why}."),
        )
    })
}

/// What an init container does in an engine's image, which need have no shell.
pub fn copy_out(engine: api::Engine) -> std::io::Result<()> {
    let home = Home { path: std::env::var_os("PATH").unwrap_or_default(), ..Home::default() };
    let missing = || std::io::Error::other(format!("the image has no `{}` on its PATH", engine.program()));
    let program = home.find_program(engine.program()).ok_or_else(missing)?;
    let beside = std::env::current_exe()?.with_file_name("");
    fs::copy(program, copy_of(engine.into(), &beside)).map(drop)
}

fn copy_of(engine: Tool, scratch: &Path) -> PathBuf {
    scratch.join(format!("offered-{}", engine.program()))
}
