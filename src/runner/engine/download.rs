//! Downloading an engine's program: from a URL that the chart lists, or from the engine's own releases.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqwest::{Client, Response, StatusCode};
use semver::Version;

use crate::api::Reason;
use crate::model::run::releases::Releases;
use crate::model::run::tool::Tool;
use crate::model::source::constraint::Constraint;
use crate::remote::http;
use crate::runner::error::Abort;
use crate::runner::source::archive::{self, Format};
use crate::runner::workspace::files;
use crate::text;

const MAX_ARCHIVE: usize = 500 << 20;
const MAX_INDEX: usize = 32 << 20;
const MAX_SUMS: usize = 1 << 20;

const IF_UNREACHABLE: &str = "Let runs reach that host, name a mirror in the chart's engineDownloads.mirrors, or \
                              add a version to the chart's engines.";
const IF_MISSING: &str = "Check that this version has been released, and that a mirror in the chart's \
                          engineDownloads.mirrors has the file.";
const IF_UNUSABLE: &str = "Nothing of it was run. If this persists, check the mirror or proxy that serves the \
                           file, or add a version to the chart's engines.";

/// The server that has an engine's releases.
pub struct ReleaseServer<'a> {
    releases: &'a Releases,
    client: Client,
}

impl<'a> ReleaseServer<'a> {
    pub fn new(releases: &'a Releases, certificates: &str) -> Result<Self, Abort> {
        // Only TLS vouches for the checksums, so no redirect may lead to plain HTTP.
        let client = http::builder(certificates)
            .and_then(|builder| builder.https_only(releases.is_https()).build().map_err(http::explain))
            .map_err(|why| {
                let message =
                    format!("No engine can be downloaded: {why}. Check the chart's caBundle and proxy.");
                Abort::failed(Reason::InitFailed, message)
            })?;
        Ok(Self { releases, client })
    }

    /// The newest stable release that fits, if any does.
    pub async fn newest(&self, wanted: &Constraint) -> Result<Option<Version>, Abort> {
        let subject = format!("The list of {} releases", self.releases.engine.program());
        let file = File { subject: &subject, url: &self.releases.index };
        let if_missing = "Add that file to the mirror, or ask for an exact version.";
        let response = self.get(&file, if_missing).await?;
        let index = http::body(response, MAX_INDEX).await.map_err(|why| file.unusable(&why))?;
        self.releases
            .newest(wanted, &index)
            .map_err(|error| file.unusable(&format!("it is not a list of versions ({error})")))
    }

    /// Checks the release's archive against its published checksum. Returns the program's path.
    pub async fn install(&self, version: &Version, arch: &str, root: &Path) -> Result<PathBuf, Abort> {
        let engine = self.releases.engine;
        let release = self.releases.release(version, arch);
        let subject = format!("The release {} {version}", engine.program());

        let file = File { subject: &subject, url: &release.sums };
        let response = self.get(&file, IF_MISSING).await?;
        let sums = http::body(response, MAX_SUMS).await.map_err(|why| file.unusable(&why))?;
        let sums = String::from_utf8_lossy(&sums);
        let unlisted = || file.unusable(&format!("it has no checksum for linux_{arch}"));
        let sha256 = release.checksum_in(&sums).ok_or_else(unlisted)?;

        let file = File { subject: &subject, url: &release.archive };
        let response = self.get(&file, IF_MISSING).await?;
        unpack(response, file.url, sha256, engine, root).await.map_err(|why| file.unusable(&why))
    }

    async fn get(&self, file: &File<'_>, if_missing: &str) -> Result<Response, Abort> {
        let sent = self.client.get(file.url).send().await;
        let response = sent.map_err(|error| file.failure(&http::explain(error), IF_UNREACHABLE))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let advice = if status == StatusCode::NOT_FOUND { if_missing } else { IF_UNREACHABLE };
        Err(file.failure(&format!("{} answers {status}", http::host_of(response.url())), advice))
    }
}

/// A file on the server, as a message names it.
struct File<'a> {
    subject: &'a str,
    url: &'a str,
}

impl File<'_> {
    fn failure(&self, why: &str, advice: &str) -> Abort {
        let Self { subject, url } = self;
        let why = text::line(why, 500);
        Abort::failed(
            Reason::InitFailed,
            format!("{subject} cannot be downloaded from {url}: {why}. {advice}"),
        )
    }

    fn unusable(&self, why: &str) -> Abort {
        self.failure(why, IF_UNUSABLE)
    }
}

/// Downloads what the chart lists. Returns the program's path, or a clause that omits the URL, which may hold a
/// secret.
pub async fn listed(
    url: &str,
    sha256: &str,
    engine: Tool,
    certificates: &str,
    root: &Path,
) -> Result<PathBuf, String> {
    let client = http::builder(certificates)?.build().map_err(http::explain)?;
    unpack(client.get(url).send().await.map_err(http::explain)?, url, sha256, engine, root).await
}

/// Nothing is unpacked unless the body has this SHA-256. The end of `url` tells the format.
async fn unpack(
    response: Response,
    url: &str,
    sha256: &str,
    engine: Tool,
    root: &Path,
) -> Result<PathBuf, String> {
    let explain = |error: std::io::Error| error.to_string();
    let directory = root.join(engine.program());
    let download = root.join("engine.download");
    let program = directory.join(engine.program());
    http::save(response, &download, sha256, MAX_ARCHIVE).await?;

    files::remove(&directory).and_then(|()| fs::create_dir(&directory)).map_err(explain)?;
    let path = url.split('?').next().unwrap_or_default();
    let formats = [(".zip", Format::Zip), (".tar.gz", Format::TarGz), (".tgz", Format::TarGz)];
    match formats.into_iter().find(|(extension, _)| path.ends_with(extension)) {
        Some((_, format)) => {
            archive::unpack(fs::File::open(&download).map_err(explain)?, format, &directory)?
        }
        None => fs::rename(&download, &program).map_err(explain)?,
    }
    files::remove(&download).map_err(explain)?;
    fs::set_permissions(&program, PermissionsExt::from_mode(0o755))
        .map_err(|_| format!("it has no `{}`", engine.program()))?;
    Ok(program)
}
