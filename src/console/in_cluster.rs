//! The console as the chart runs it, behind an identity provider.

use std::error::Error;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cookie::Key;
use openidconnect::{ClientId, ClientSecret, IssuerUrl};
use reqwest::Url;
use tokio::signal::unix::{SignalKind, signal};
use tracing::info;

use super::impersonation::UserMapping;
use super::oidc::Oidc;
use super::routes;
use super::viewer::{Console, SignIn};
use crate::api::duration;
use crate::remote::http;
use crate::server;
use crate::store::client;
use crate::view::cluster::Cluster;

/// What the cookie crate needs to derive its keys from.
const MIN_KEY: usize = 32;
const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    /// The address that browsers reach it at, with no path
    #[arg(long)]
    url: Url,
    #[arg(long, default_value = ":8080", value_parser = server::address)]
    listen: SocketAddr,
    #[arg(long, default_value = ":38080", value_parser = server::address)]
    metrics_addr: SocketAddr,
    /// The controller's namespace
    #[arg(long)]
    home: String,
    /// Where to look for someone who may not list Configurations everywhere
    #[arg(long, value_delimiter = ',')]
    namespaces: Vec<String>,
    /// The identity provider, exactly as its tokens name it
    #[arg(long)]
    issuer: String,
    #[arg(long)]
    client_id: String,
    #[arg(long, env = "CLIENT_SECRET", hide_env_values = true)]
    client_secret: String,
    /// Encrypts the cookies; whoever has it can sign in as anyone
    #[arg(long, env = "SESSION_KEY", hide_env_values = true)]
    session_key: String,
    /// How long someone stays signed in
    #[arg(long, default_value = "8h", value_parser = duration::timeout)]
    session_duration: Duration,
    /// What to ask the identity provider for, besides openid
    #[arg(long, value_delimiter = ',')]
    scopes: Vec<String>,
    #[command(flatten)]
    naming: UserMapping,
    /// Certificates to trust for the identity provider, besides the system's
    #[arg(long)]
    ca_bundle: Option<PathBuf>,
    /// A proxy for reaching the identity provider, which the API server is reached without
    #[arg(long)]
    proxy: Option<String>,
    /// The hosts that are reached without it
    #[arg(long, default_value = "")]
    no_proxy: String,
}

pub async fn run(args: Args) -> Result<(), Box<dyn Error>> {
    let origin = args.url.origin().ascii_serialization();
    let key = args.session_key.trim();
    if args.url.as_str() != format!("{origin}/") {
        return Err("--url must be a scheme and a host, with no path".into());
    }
    if key.len() < MIN_KEY {
        return Err(format!("the session key must have at least {MIN_KEY} characters").into());
    }
    let certificates = args.ca_bundle.map(std::fs::read_to_string).transpose()?.unwrap_or_default();
    let web = http::strict_builder(&certificates, args.proxy.as_deref(), &args.no_proxy)?.timeout(TIMEOUT);
    let oidc = Oidc {
        issuer: IssuerUrl::new(args.issuer)?,
        client_id: ClientId::new(args.client_id),
        client_secret: ClientSecret::new(args.client_secret.trim().into()),
        scopes: args.scopes,
        naming: args.naming,
        origin: origin.clone(),
        key: Key::derive_from(key.as_bytes()),
        session_lasts: args.session_duration.try_into()?,
        http: web.build()?,
    };
    let console = Arc::new(Console {
        cluster: Cluster { client: client::new(kube::Config::infer().await?)?, home: Some(args.home) },
        sign_in: SignIn::Oidc(oidc.into()),
        origin,
        namespaces: args.namespaces,
        metrics: Default::default(),
    });
    let mut terminate = signal(SignalKind::terminate())?;
    info!("serving {}", console.origin);
    tokio::select! {
        result = axum::serve(server::listen(args.metrics_addr)?, console.metrics.router()) => result?,
        result = axum::serve(server::listen(args.listen)?, routes::router(console.clone())) => result?,
        _ = terminate.recv() => {}
    }
    Ok(())
}
