//! Answering an engine's requests.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, IF_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::future::try_join_all;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::io::ReaderStream;
use tracing::{info, warn};

use super::file_cache::FileCache;
use super::origin::{Origin, Provider, Versions};
use super::{placeholder, recompress};
use crate::model::module::providers::RECOMPRESSED;

/// The longest delay before runs see a new provider version.
const VERSIONS_MAX_AGE: Duration = Duration::from_secs(300);

pub struct Mirror {
    origin: Origin,
    file_cache: FileCache,
    registries: Vec<String>,
    /// One archive is recompressed at a time.
    recompressing: Mutex<()>,
    served: Counter,
    served_recompressed: Counter,
    fetched: Counter,
    failures: Counter,
}

enum Wanted {
    Index,
    Version(String),
    Archive(Build),
    /// `allowed` is the header `If-Match`.
    Recompressed {
        build: Build,
        allowed: String,
    },
}

struct Build {
    version: String,
    arch: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Packages {
    Real,
    Placeholders,
}

pub async fn answer(
    State(mirror): State<Arc<Mirror>>,
    Path(parts): Path<[String; 4]>,
    headers: HeaderMap,
) -> Response {
    respond(mirror, parts, &headers, Packages::Real).await
}

pub async fn answer_with_placeholders(
    State(mirror): State<Arc<Mirror>>,
    Path(parts): Path<[String; 4]>,
) -> Response {
    respond(mirror, parts, &HeaderMap::new(), Packages::Placeholders).await
}

async fn respond(
    mirror: Arc<Mirror>,
    parts: [String; 4],
    headers: &HeaderMap,
    packages: Packages,
) -> Response {
    let is_plain = |part: &String| {
        part.len() <= 60
            && part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
    };
    let is_known = mirror.registries.contains(&parts[0]) && parts[1..].iter().all(is_plain);
    let [host, namespace, type_, file] = parts;
    let wanted = if is_known { Wanted::parse(&file, headers) } else { None };
    let Some(wanted) = wanted else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let provider = Provider { host, namespace, type_ };
    // A download continues for the other runs if this client disconnects.
    let work = async move {
        mirror.serve(&provider, wanted, packages).await.unwrap_or_else(|why| {
            warn!("cannot serve {file} of {}: {why}", name(&provider, ""));
            mirror.failures.inc();
            (StatusCode::BAD_GATEWAY, why).into_response()
        })
    };
    tokio::spawn(work).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

impl Wanted {
    fn parse(file: &str, headers: &HeaderMap) -> Option<Self> {
        match file.rsplit_once('.')? {
            ("index", "json") => Some(Self::Index),
            (version, "json") => Some(Self::Version(version.into())),
            (stem, "zip") => Build::parse(stem).map(Self::Archive),
            (stem, RECOMPRESSED) => Some(Self::Recompressed {
                build: Build::parse(stem)?,
                allowed: headers.get(IF_MATCH)?.to_str().ok()?.into(),
            }),
            _ => None,
        }
    }
}

impl Build {
    fn parse(stem: &str) -> Option<Self> {
        stem.split_once("_linux_").map(|(version, arch)| Self { version: version.into(), arch: arch.into() })
    }

    fn file_name(&self, provider: &Provider, extension: &str) -> String {
        name(provider, &format!("{}_linux_{}.{extension}", self.version, self.arch))
    }
}

impl Mirror {
    pub fn new(
        origin: Origin,
        file_cache: FileCache,
        registries: Vec<String>,
        metrics: &mut Registry,
    ) -> Self {
        let mut counter = |name, help| {
            let counter = Counter::default();
            metrics.register(name, help, counter.clone());
            counter
        };
        Self {
            origin,
            file_cache,
            registries,
            recompressing: Mutex::default(),
            served: counter("served", "Archives that were sent to runs"),
            served_recompressed: counter(
                "served_recompressed",
                "Those of them that were recompressed copies",
            ),
            fetched: counter("fetched", "Archives that were fetched from their origin"),
            failures: counter("failures", "Requests that could not be answered"),
        }
    }

    async fn serve(
        self: &Arc<Self>,
        provider: &Provider,
        wanted: Wanted,
        packages: Packages,
    ) -> Result<Response, String> {
        match wanted {
            Wanted::Index => {
                let versions = self.versions(provider).await?.versions.into_iter();
                let versions: BTreeMap<_, _> = versions.map(|release| (release.version, json!({}))).collect();
                Ok(axum::Json(json!({"versions": versions})).into_response())
            }
            Wanted::Version(version) => {
                let make = async |file| write(file, self.archives(provider, &version).await?);
                let file = self.file_cache.get(&name(provider, &version), Duration::MAX, make).await?;
                if packages == Packages::Real {
                    return send(file, "application/json");
                }
                let real = serde_json::from_reader(std::io::BufReader::new(file))
                    .map_err(|error| error.to_string())?;
                Ok(axum::Json(placeholder::listing(real, &provider.type_)?).into_response())
            }
            Wanted::Archive(_) if packages == Packages::Placeholders => {
                Ok(([(CONTENT_TYPE, "application/zip")], placeholder::archive(&provider.type_)?)
                    .into_response())
            }
            Wanted::Archive(build) => {
                let file = self.archive(provider, &build).await?;
                self.served.inc();
                send(file, "application/zip")
            }
            Wanted::Recompressed { build, allowed } => {
                let Ok(file) = self.file_cache.get_existing(&build.file_name(provider, RECOMPRESSED)) else {
                    // No run waits for the copy. This one asks for the original next.
                    tokio::spawn(self.clone().recompress(provider.clone(), build));
                    return Ok(StatusCode::NOT_FOUND.into_response());
                };
                let checksum = recompress::checksum(&file).map_err(|error| error.to_string())?;
                if allowed != "*" && !allowed.contains(&format!("\"{checksum}\"")) {
                    return Ok(StatusCode::PRECONDITION_FAILED.into_response());
                }
                self.served.inc();
                self.served_recompressed.inc();
                send(file, "application/zip")
            }
        }
    }

    async fn archive(&self, provider: &Provider, build: &Build) -> Result<File, String> {
        let name = build.file_name(provider, "zip");
        let make = async |file: PathBuf| {
            info!("fetching {name}");
            let package = self.origin.package(provider, &build.version, &build.arch).await?;
            self.origin.download(&package, &file).await?;
            self.fetched.inc();
            Ok(())
        };
        self.file_cache.get(&name, Duration::MAX, make).await
    }

    /// Does nothing while another archive is being recompressed. A later run will ask again.
    async fn recompress(self: Arc<Self>, provider: Provider, build: Build) {
        // The run's own request reports a failure to fetch.
        let Ok(original) = self.archive(&provider, &build).await else { return };
        let Ok(_alone) = self.recompressing.try_lock() else { return };
        let make = async |path: PathBuf| {
            let write = move || recompress::write(original, File::create(path)?);
            tokio::task::spawn_blocking(write)
                .await
                .map_err(io::Error::from)
                .flatten()
                .map_err(|error| error.to_string())
        };
        let name = build.file_name(&provider, RECOMPRESSED);
        match self.file_cache.get(&name, Duration::MAX, make).await {
            Ok(_) => info!("recompressed the archive as {name}"),
            Err(why) => warn!("cannot make {name}, so runs get the original: {why}"),
        }
    }

    async fn versions(&self, provider: &Provider) -> Result<Versions, String> {
        let make = async |file| write(file, json!(self.origin.versions(provider).await?));
        let file = self.file_cache.get(&name(provider, ""), VERSIONS_MAX_AGE, make).await?;
        serde_json::from_reader(std::io::BufReader::new(file)).map_err(|error| error.to_string())
    }

    /// Lists each archive with its checksum, so the engine verifies the archive even without a lock file.
    async fn archives(&self, provider: &Provider, version: &str) -> Result<Value, String> {
        let versions = self.versions(provider).await?.versions;
        let release = versions
            .into_iter()
            .find(|release| release.version == version)
            .ok_or("the registry has no such version")?;
        let archive = |arch: String| async move {
            let hash = format!("zh:{}", self.origin.package(provider, version, &arch).await?.shasum);
            let archive = json!({"url": format!("{version}_linux_{arch}.zip"), "hashes": [hash]});
            Ok::<_, String>((format!("linux_{arch}"), archive))
        };
        let archs = release
            .platforms
            .into_iter()
            .filter(|platform| platform.os == "linux")
            .map(|platform| platform.arch);
        Ok(json!({"archives": BTreeMap::from_iter(try_join_all(archs.map(archive)).await?)}))
    }
}

/// No part contains a comma, so no two files get the same name.
fn name(Provider { host, namespace, type_ }: &Provider, rest: &str) -> String {
    format!("{host},{namespace},{type_},{rest}")
}

fn write(file: PathBuf, json: Value) -> Result<(), String> {
    std::fs::write(file, json.to_string()).map_err(|error| error.to_string())
}

fn send(file: File, content_type: &str) -> Result<Response, String> {
    let length = file.metadata().map_err(|error| error.to_string())?.len().to_string();
    let body = Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 * 1024));
    Ok(([(CONTENT_TYPE, content_type), (CONTENT_LENGTH, &length)], body).into_response())
}
