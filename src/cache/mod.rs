//! The provider cache: a network mirror that fetches each provider from its registry the first time.
//!
//! Runs only read from the cache, over HTTPS. The cache has no access to Kubernetes. The engines' network
//! mirror protocol is:
//!
//! | Path below `/HOST/NAMESPACE/TYPE/` | Answer |
//! |---|---|
//! | `index.json` | the versions |
//! | `VERSION.json` | the archive and its checksum, for each platform |
//! | `VERSION_OS_ARCH.zip` | the archive, at the path that we chose for it |
//!
//! A second mirror has the same versions, each as a [`placeholder`]. Runs also ask for `VERSION_OS_ARCH.zstd-zip`,
//! which is the [`recompress`]ed archive, with their lock file's `h1:` checksums in `If-Match`.

mod file_cache;
mod mirror;
mod origin;
mod placeholder;
mod recompress;
mod tls;

use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use prometheus_client::registry::Registry;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use self::file_cache::FileCache;
use self::mirror::Mirror;
use self::origin::Origin;
use crate::model::module::providers::PLACEHOLDER_MIRROR;
use crate::remote::http;
use crate::server;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Where the providers are kept
    #[arg(long)]
    directory: PathBuf,
    /// How many MiB they may take up; those that were used longest ago go first
    #[arg(long)]
    max_size: u64,
    /// The hosts of the registries whose providers it fetches
    #[arg(long, value_delimiter = ',', required = true)]
    registries: Vec<String>,
    /// A directory with its certificate and key, as tls.crt and tls.key
    #[arg(long)]
    tls: PathBuf,
    /// A file with certificates to trust besides the image's
    #[arg(long)]
    ca_bundle: Option<PathBuf>,
    #[arg(long, default_value = ":8443", value_parser = server::address)]
    addr: SocketAddr,
    /// The address of /metrics
    #[arg(long, default_value = ":38080", value_parser = server::address)]
    metrics_addr: SocketAddr,
}

pub async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let certificates = args.ca_bundle.map(std::fs::read_to_string).transpose()?.unwrap_or_default();
    let origin = Origin(http::builder(&certificates)?.https_only(true).build()?);
    let mut metrics = Registry::with_prefix("terraform_controller_provider_cache");
    let file_cache = FileCache::open(args.directory, args.max_size << 20)?;
    let mirror = Arc::new(Mirror::new(origin, file_cache, args.registries, &mut metrics));
    let router = Router::new()
        .route("/{host}/{namespace}/{type}/{file}", get(mirror::answer))
        .route(
            &format!("/{PLACEHOLDER_MIRROR}/{{host}}/{{namespace}}/{{type}}/{{file}}"),
            get(mirror::answer_with_placeholders),
        )
        .with_state(mirror);
    let listener = tls::Listener::new(server::listen(args.addr)?, args.tls)?;
    let metrics = axum::serve(server::listen(args.metrics_addr)?, server::metrics(metrics.into()));
    let mut terminate = signal(SignalKind::terminate())?;
    info!("serving providers on {}", args.addr);
    tokio::select! {
        result = axum::serve(listener, router) => result?,
        result = metrics => result?,
        _ = terminate.recv() => {}
    }
    Ok(())
}
