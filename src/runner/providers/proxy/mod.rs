//! The program that the engine starts in place of a provider.
//!
//! A proxy answers requests for the schema from what the run's first proxy has stored, trimmed to the types in
//! use. It starts the real provider for the first other request, and passes that and all later ones on unchanged.
//! So the engine still has one provider process for each of the provider's configurations.

pub mod directory;
mod grpc;
mod provider;
pub mod schema;

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::BoxError;
use axum::body::Body;
use http::{Request, Response};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::UnixListener;
use tokio::sync::{Mutex, SetOnce};

use self::directory::ProviderDirectory;
use self::grpc::Reply;
use self::provider::Connection;
use self::schema::Layout;
use crate::model::run::record::Fallback;

/// With this set, the engine talks to providers without TLS. Both ends are in one container, and run as one user.
pub const DISABLE_TLS: (&str, &str) = ("TF_DISABLE_PLUGIN_TLS", "1");
/// The engine sets these to ask a plugin for something that the proxy cannot do.
const UNSUPPORTED_REQUESTS: [&str; 2] = ["PLUGIN_CLIENT_CERT", "PLUGIN_MULTIPLEX_GRPC"];
const PROTOCOL_FILE: &str = "protocol";
const SCHEMA_FILE: &str = "schema";
const IDENTITIES_FILE: &str = "identities";

struct Proxy {
    directory: ProviderDirectory,
    executable: PathBuf,
    connection: SetOnce<Connection>,
    /// The calls that were answered without the provider. Held while the provider starts.
    skipped_calls: Mutex<Vec<String>>,
    shutdown: SetOnce<()>,
    exit_code: SetOnce<i32>,
}

/// Ends the process.
pub async fn serve(launcher: &Path) -> io::Result<()> {
    let (directory, executable) = ProviderDirectory::from_launcher(launcher)?;
    let proxy = Arc::new(Proxy {
        directory,
        executable,
        connection: SetOnce::new(),
        skipped_calls: Mutex::default(),
        shutdown: SetOnce::new(),
        exit_code: SetOnce::new(),
    });
    let Some(protocol) = proxy.protocol().await else {
        proxy.directory.record_fallback(Fallback::Protocol);
        return Err(std::process::Command::new(&proxy.executable).exec());
    };
    let socket = tempfile::Builder::new().prefix("proxy").make(|path| UnixListener::bind(path))?;
    writeln!(io::stdout(), "{}", provider::handshake(protocol, socket.path()))?;
    let (engine, _) = socket.as_file().accept().await?;
    drop(socket);

    let handler = proxy.clone();
    let service = service_fn(move |request: Request<_>| handler.clone().answer(request.map(Body::new)));
    let connection = http2::Builder::new(TokioExecutor::new())
        .max_concurrent_streams(None)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(engine), service);
    let closer = proxy.clone();
    tokio::spawn(async move {
        let _ = connection.await;
        closer.shut_down().await;
    });
    // Returning would wait for the thread that copies the log, which a child of the provider can keep open.
    std::process::exit(*proxy.exit_code.wait().await)
}

impl Proxy {
    /// The version that the provider speaks. `None` if the proxy cannot stand between it and the engine.
    async fn protocol(self: &Arc<Self>) -> Option<u8> {
        let is_unsupported = UNSUPPORTED_REQUESTS.iter().any(|name| std::env::var_os(name).is_some());
        if is_unsupported || self.directory.fallback() == Some(Fallback::Protocol) {
            return None;
        }
        if let Some([protocol]) = self.directory.read(PROTOCOL_FILE).as_deref() {
            return Some(*protocol);
        }
        let protocol = self.provider().await.ok()?.protocol;
        self.directory.store(PROTOCOL_FILE, &[protocol]);
        Some(protocol)
    }

    async fn answer(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (service, method) = request.uri().path().rsplit_once('/').unwrap_or_default();
        let connection = match (service, method) {
            ("/tfplugin5.Provider", "GetSchema") | ("/tfplugin6.Provider", "GetProviderSchema") => {
                return self.list_types(request, SCHEMA_FILE, &schema::SCHEMA).await;
            }
            ("/tfplugin5.Provider" | "/tfplugin6.Provider", "GetResourceIdentitySchemas") => {
                return self.list_types(request, IDENTITIES_FILE, &schema::IDENTITIES).await;
            }
            // The engine opens these two streams at once, whether or not it will need the provider.
            ("/plugin.GRPCBroker" | "/plugin.GRPCStdio", _) => self.connection.wait().await,
            ("/plugin.GRPCController", "Shutdown") => {
                self.shut_down().await;
                self.connection.wait().await
            }
            _ => self.provider_or_exit().await?,
        };
        Ok(connection.send(request).await?)
    }

    async fn list_types(
        self: &Arc<Self>,
        request: Request<Body>,
        file: &str,
        layout: &Layout,
    ) -> Result<Response<Body>, BoxError> {
        let whole = if let Some(stored) = self.directory.read(file) {
            self.skipped_calls.lock().await.push(request.uri().path().into());
            stored
        } else {
            let reply = Reply::read(self.provider_or_exit().await?.send(request).await?).await?;
            let message = match reply.message() {
                Some(message) => message,
                // To the engine, a provider that predates identities is one that has none.
                None if file == IDENTITIES_FILE && reply.is_unimplemented() => &[],
                None => return Ok(reply.into_response()),
            };
            self.directory.store(file, message);
            message.to_vec()
        };
        let trimmed = self.directory.used_names().map(|used| schema::trim(&whole, layout, &used));
        if trimmed == Some(None) {
            self.directory.record_fallback(Fallback::Schema);
        }
        Ok(Reply::new(&trimmed.flatten().unwrap_or(whole)).into_response())
    }

    /// Starts the provider unless it is running.
    async fn provider(self: &Arc<Self>) -> Result<&Connection, BoxError> {
        let mut skipped_calls = self.skipped_calls.lock().await;
        if !self.connection.initialized() {
            let (process, connection) = provider::start(&self.executable).await?;
            let proxy = self.clone();
            tokio::spawn(async move { proxy.exit_code.set(process.wait(proxy.shutdown.wait()).await) });
            let _ = self.connection.set(connection);
        }
        let connection = self.connection.wait().await;
        // An older provider sets itself up when it is asked for its schema.
        if !skipped_calls.is_empty()
            && !schema::is_schema_call_optional(&self.directory.read(SCHEMA_FILE).unwrap_or_default())
        {
            for method in skipped_calls.iter() {
                Reply::read(connection.send(grpc::empty_request(method)?).await?).await?;
            }
        }
        skipped_calls.clear();
        Ok(connection)
    }

    /// To the engine, a provider that does not start again is one that has crashed.
    async fn provider_or_exit(self: &Arc<Self>) -> Result<&Connection, BoxError> {
        self.provider().await.inspect_err(|error| {
            eprintln!("fatal error: the provider cannot be started: {error}");
            let _ = self.exit_code.set(1);
        })
    }

    async fn shut_down(&self) {
        let _not_starting = self.skipped_calls.lock().await;
        let _ = self.shutdown.set(());
        if !self.connection.initialized() {
            let _ = self.exit_code.set(0);
        }
    }
}
