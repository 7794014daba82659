//! Finding the program of the engine version that a run should use.

use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;

use super::download::{self, ReleaseServer};
use crate::api::{self, Operation, Reason};
use crate::model::module::Declarations;
use crate::model::run::engines::{Offer, Origin};
use crate::model::run::inputs::Inputs;
use crate::model::run::releases::{self, Releases};
use crate::model::source::constraint::Constraint;
use crate::module_directory;
use crate::runner::error::Abort;
use crate::runner::source::Tree;
use crate::runner::workspace::home::Home;

/// A run's constraint on the engine's version, and where the constraint comes from.
pub struct Wanted {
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

impl Wanted {
    /// `None` if the chart lists no version, and neither the spec nor the module asks for one.
    pub fn of(inputs: &Inputs, tree: &Tree, declared: &Declarations) -> Result<Option<Self>, Abort> {
        let recipe = &inputs.work.recipe;
        let engines = &inputs.setup.engines;
        let file = recipe.engine.version_file();
        let unreadable =
            |what: &str, why| Abort::failed(Reason::InitFailed, format!("{what} cannot be read: {why}."));
        if let Some(text) = &recipe.engine_version {
            let by = String::from("spec.engineVersion");
            let constraint = text.parse().map_err(|why| unreadable(&by, why))?;
            return Ok(Some(Self { constraint, by, is_checked_by_engine: false }));
        }
        let text = if inputs.operation != Operation::Destroy || engines.destroy_reads_version_file() {
            module_directory::nearest(&tree.root, &tree.module, file).unwrap_or_default()
        } else {
            String::new()
        };
        let pinned = engines.pinned_by(&text).map_err(|why| unreadable(file, why))?;
        let required = declared.required_version(recipe.engine);
        let is_checked_by_engine = engines.offered.is_empty() && pinned == Constraint::default();
        if is_checked_by_engine && required == Constraint::default() {
            return Ok(None);
        }
        let askers = [(file, &pinned), ("required_version", &required)].into_iter();
        let by: Vec<_> =
            askers.filter(|asker| *asker.1 != Constraint::default()).map(|asker| asker.0).collect();
        Ok(Some(Self { by: by.join(" and "), constraint: pinned.and(required), is_checked_by_engine }))
    }

    /// Whether the image's engine should judge the constraint itself, since it reports no version or a prerelease.
    pub fn is_left_to(&self, default: Option<&Version>) -> bool {
        self.is_checked_by_engine && default.is_none_or(|version| !version.pre.is_empty())
    }

    /// `default` is the version of the image's own engine.
    pub fn choose<'a>(&self, inputs: &'a Inputs, default: Option<&Version>) -> Result<Choice<'a>, Abort> {
        let engines = &inputs.setup.engines;
        let offered = match engines.choose(&self.constraint, default, arch()) {
            Ok(offer) => return Ok(offer.map_or(Choice::Image, Choice::Listed)),
            Err(offered) => offered,
        };
        let engine = inputs.work.recipe.engine;
        let oldest = releases::oldest(engine);
        let advice = match &engines.releases {
            _ if self.constraint.contradicts_itself() => {
                "The constraints contradict each other. Correct them, or set spec.engineVersion.".into()
            }
            _ if self.constraint.requires_older_than(&oldest) => format!(
                "No version before {oldest} is supported, so none is downloaded. Ask for a newer version, or add \
                 the old one to the chart's engines."
            ),
            Some(releases) => return Ok(Choice::Download(releases)),
            None => {
                "The chart forbids downloading others. Set spec.engineVersion to an offered version, add \
                     another to the chart's engines, or turn on the chart's engineDownloads.enabled."
                    .into()
            }
        };
        Err(self.unmet(engine, &format!("These are offered: {offered}. {advice}")))
    }

    /// Downloads the release that fits. Returns its version, and the program's path.
    pub async fn download(
        &self,
        releases: &Releases,
        kept: Option<&Version>,
        home: &Home,
        root: &Path,
    ) -> Result<(Version, PathBuf), Abort> {
        let server = ReleaseServer::new(releases, &home.ca_bundle)?;
        let version = match releases.known(&self.constraint, kept) {
            Some(version) => version.clone(),
            None => server.newest(&self.constraint).await?.ok_or_else(|| {
                let advice = format!(
                    "{} lists no stable release from {} on that does. Change the constraint, or add a version to \
                     the chart's engines.",
                    releases.index,
                    releases::oldest(releases.engine)
                );
                self.unmet(releases.engine, &advice)
            })?,
        };
        let program = server.install(&version, arch(), root).await?;
        Ok((version, program))
    }

    fn unmet(&self, engine: api::Engine, advice: &str) -> Abort {
        let Self { constraint, by, .. } = self;
        let message =
            format!("No version of {} fits \"{constraint}\", from {by}. {advice}", engine.program());
        Abort::failed(Reason::InitFailed, message)
    }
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
    inputs: &Inputs,
    home: &Home,
    root: &Path,
) -> Result<Option<PathBuf>, Abort> {
    let Origin::Download { url, sha256 } = &offer.origin else {
        let is_here = inputs.setup.engines.copied.as_ref() == Some(&offer.version);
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
    fs::copy(program, copy_of(engine, &beside)).map(drop)
}

fn copy_of(engine: api::Engine, scratch: &Path) -> PathBuf {
    scratch.join(format!("offered-{}", engine.program()))
}
