//! Replacing the placeholders that `init` has installed with the real packages.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use futures::future::try_join_all;
use reqwest::header::IF_MATCH;
use serde_json::Value;

use super::checksum;
use super::placeholders::Placeholders;
use crate::model::module::providers::{
    LockFile, MAX_PACKAGE_ARCHIVE, MAX_UNPACKED_PACKAGE, RECOMPRESSED, placeholder_name,
};
use crate::model::run::inputs::ProviderCache;
use crate::remote::http;
use crate::runner::source::archive::{self, Format};
use crate::runner::workspace::{Workspace, files};

const PLATFORM: &str = if cfg!(target_arch = "aarch64") { "linux_arm64" } else { "linux_amd64" };
const MAX_LISTING: usize = 1 << 20;

/// Where `init` installs a provider.
pub fn directory(workspace: &Workspace, address: &str, version: &str) -> PathBuf {
    workspace.installed_providers().join(address).join(version).join(PLATFORM)
}

/// The file in the package that the engine would run.
pub fn executable_name(package: &Path, address: &str) -> Option<String> {
    let prefix = format!("terraform-provider-{}", type_of(address));
    let files = fs::read_dir(package)
        .ok()?
        .flatten()
        .filter(|entry| !entry.file_type().is_ok_and(|kind| kind.is_dir()));
    files
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| {
            name.strip_prefix(&prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
        })
        .min()
}

fn type_of(address: &str) -> &str {
    address.rsplit('/').next().unwrap_or_default()
}

/// `own` is the module's own lock file. After an error, what is installed must be discarded.
pub async fn replace_placeholders(
    workspace: &Workspace,
    placeholders: &Placeholders,
    own: &LockFile,
    cache: Option<&ProviderCache>,
) -> io::Result<()> {
    let chosen = workspace.lock_file()?;
    let offered = chosen.providers.iter().filter(|(address, _)| placeholders.may_offer(address));
    let replacements = offered.map(async |(address, locked)| {
        let package = Package {
            directory: directory(workspace, address, &locked.version),
            hashes: own.hashes_of(address, &locked.version).to_vec(),
        };
        let location = match fs::read_to_string(package.directory.join(placeholder_name(type_of(address)))) {
            Ok(location) => location,
            // The provider has another source, and the engine was not given the hashes to check it against.
            Err(_) if package.hashes.is_empty() => return Ok(()),
            Err(_) => return Err(io::Error::other(format!("{address} is not from a mirror"))),
        };
        files::remove(&package.directory)?;
        match cache {
            Some(cache) if location.is_empty() => {
                let file = tempfile::NamedTempFile::new_in(workspace.installed_providers())?;
                let archive = download(cache, address, &locked.version, &package.hashes, file.path()).await;
                let archive = archive.map_err(io::Error::other)?;
                tokio::task::spawn_blocking(move || package.unpack(file.path(), archive)).await?
            }
            _ if Path::new(&location).is_dir() => {
                tokio::task::spawn_blocking(move || package.link(Path::new(&location))).await?
            }
            _ => {
                tokio::task::spawn_blocking(move || package.unpack(Path::new(&location), Archive::InMirror))
                    .await?
            }
        }
    });
    try_join_all(replacements).await.map(drop)
}

enum Archive {
    InMirror,
    /// With the `zh:` checksum that its registry gives, and that the download has been checked against.
    Original(String),
    /// The cache's own copy, which has no `zh:` checksum.
    Recompressed,
}

/// Prefers the cache's recompressed copy, if the cache has one that `hashes` allow.
async fn download(
    cache: &ProviderCache,
    address: &str,
    version: &str,
    hashes: &[String],
    file: &Path,
) -> Result<Archive, String> {
    let client = http::strict_builder(&cache.authority, None, "")?.build().map_err(http::explain)?;
    let request = |name: &str| client.get(format!("{}{address}/{name}", cache.url));
    let get = async |name: &str| request(name).send().await.map_err(http::explain);

    let tags = Vec::from_iter(
        hashes.iter().filter(|hash| hash.starts_with("h1:")).map(|hash| format!("\"{hash}\"")),
    );
    if hashes.is_empty() || !tags.is_empty() {
        let allowed = if hashes.is_empty() { "*".into() } else { tags.join(", ") };
        let copy = request(&format!("{version}_{PLATFORM}.{RECOMPRESSED}")).header(IF_MATCH, allowed);
        let response = copy.send().await.map_err(http::explain)?;
        if response.status().is_success() {
            http::save_unverified(response, file, MAX_PACKAGE_ARCHIVE).await?;
            return Ok(Archive::Recompressed);
        }
    }

    let listing = http::body(get(&format!("{version}.json")).await?, MAX_LISTING).await?;
    let listing: Value = serde_json::from_slice(&listing).map_err(|error| error.to_string())?;
    let archive = &listing["archives"][PLATFORM];
    let (name, hash) =
        archive["url"].as_str().zip(archive["hashes"][0].as_str()).ok_or("the cache lists no archive")?;
    http::save(get(name).await?, file, hash.trim_start_matches("zh:"), MAX_PACKAGE_ARCHIVE).await?;
    Ok(Archive::Original(hash.into()))
}

struct Package {
    directory: PathBuf,
    /// The package must have one of these checksums, unless there are none.
    hashes: Vec<String>,
}

impl Package {
    fn unpack(&self, path: &Path, archive: Archive) -> io::Result<()> {
        let content = BufReader::with_capacity(1 << 20, File::open(path)?);
        archive::unpack_within(MAX_UNPACKED_PACKAGE, content, Format::Zip, &self.directory)
            .map_err(io::Error::other)?;
        let is_allowed = self.hashes.is_empty()
            || match archive {
                Archive::InMirror => self.hashes.contains(&checksum::of_archive(path)?),
                Archive::Original(hash) => self.hashes.contains(&hash),
                Archive::Recompressed => false,
            };
        if is_allowed { Ok(()) } else { self.verify_directory() }
    }

    fn link(&self, unpacked: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(unpacked, &self.directory)?;
        // An unpacked package has no archive to check, so the engine skips `zh:` checksums too.
        if self.hashes.iter().all(|hash| hash.starts_with("zh:")) { Ok(()) } else { self.verify_directory() }
    }

    fn verify_directory(&self) -> io::Result<()> {
        if self.hashes.contains(&checksum::of_directory(&self.directory)?) {
            Ok(())
        } else {
            Err(io::Error::other("a package has none of the lock file's checksums"))
        }
    }
}
