//! Finding the program of the engine version that a run should use.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use semver::Version;

use crate::api::{self, Operation, Reason};
use crate::model::module::Declarations;
use crate::model::run::engines::{Offer, Origin};
use crate::model::run::inputs::Inputs;
use crate::model::source::constraint::Constraint;
use crate::module_directory;
use crate::remote::http;
use crate::runner::error::Abort;
use crate::runner::source::Tree;
use crate::runner::source::archive::{self, Format};
use crate::runner::workspace::home::Home;

const MAX_DOWNLOAD: usize = 500 << 20;

/// A run's constraint on the engine's version, and where the constraint comes from.
pub struct Wanted {
    constraint: Constraint,
    by: String,
}

impl Wanted {
    /// `None` if the image's engine is all there is, and neither the spec nor a version file names a version.
    pub fn of(inputs: &Inputs, tree: &Tree, declared: &Declarations) -> Result<Option<Self>, Abort> {
        let recipe = &inputs.work.recipe;
        let file = inputs.work.recipe.engine.version_file();
        let unreadable =
            |what: &str, why| Abort::failed(Reason::InitFailed, format!("{what} cannot be read: {why}."));
        if let Some(text) = &recipe.engine_version {
            let by = String::from("spec.engineVersion");
            return Ok(Some(Self { constraint: text.parse().map_err(|why| unreadable(&by, why))?, by }));
        }
        // What was applied by a version that is no longer offered must still be destroyed.
        let text = if inputs.operation == Operation::Destroy {
            String::new()
        } else {
            module_directory::nearest(&tree.root, &tree.module, file).unwrap_or_default()
        };
        let pinned = inputs.setup.engines.pinned_by(&text).map_err(|why| unreadable(file, why))?;
        if inputs.setup.engines.offered.is_empty() && pinned == Constraint::default() {
            return Ok(None);
        }
        let required = declared.required_version(recipe.engine);
        let askers = [(file, &pinned), ("required_version", &required)].into_iter();
        let by: Vec<_> =
            askers.filter(|asker| *asker.1 != Constraint::default()).map(|asker| asker.0).collect();
        Ok(Some(Self { by: by.join(" and "), constraint: pinned.and(required) }))
    }

    /// `None` is the image's own engine, whose version is `default`.
    pub fn choose<'a>(
        &self,
        inputs: &'a Inputs,
        default: Option<&Version>,
    ) -> Result<Option<&'a Offer>, Abort> {
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        inputs.setup.engines.choose(&self.constraint, default, arch).map_err(|offered| {
            let Self { constraint, by } = self;
            let name = inputs.work.recipe.engine.program();
            let message = format!(
                "No version of {name} fits \"{constraint}\", from {by}. These are offered: {offered}. Set \
                 spec.engineVersion to one of them, or add another to the chart's engines."
            );
            Abort::failed(Reason::InitFailed, message)
        })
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
    let directory = root.join("engine");
    let archive = root.join("engine.download");
    let program = directory.join(offer.engine.program());
    fs::create_dir(&directory)?;
    let download = async {
        let client = http::builder(&home.ca_bundle)?.build().map_err(http::explain)?;
        http::save(client.get(url).send().await.map_err(http::explain)?, &archive, sha256, MAX_DOWNLOAD)
            .await?;
        let path = url.split('?').next().unwrap_or_default();
        let formats = [(".zip", Format::Zip), (".tar.gz", Format::TarGz), (".tgz", Format::TarGz)];
        match formats.into_iter().find(|entry| path.ends_with(entry.0)) {
            Some((_, format)) => archive::unpack(
                fs::File::open(&archive).map_err(|error| error.to_string())?,
                format,
                &directory,
            )?,
            None => fs::rename(&archive, &program).map_err(|error| error.to_string())?,
        }
        fs::set_permissions(&program, PermissionsExt::from_mode(0o755))
            .map_err(|_| format!("it has no `{}`", offer.engine.program()))
    };
    download.await.map_err(|why: String| {
        let name = offer.engine.program();
        let version = &offer.version;
        Abort::failed(
            Reason::InitFailed,
            format!("The chart's {name} {version} cannot be downloaded: {why}."),
        )
    })?;
    crate::runner::workspace::files::remove(&archive)?;
    Ok(Some(program))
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
