//! Starting servers where pods can reach them.

use std::io;
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::{Arc, LazyLock};

use axum::Router;
use rcgen::{CertifiedKey, KeyPair};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::server::TlsStream;

use super::until_true;

pub const NODE: &str = "10.244.0.1";
/// A name for the node that only a proxy knows.
pub const HIDDEN_NAME: &str = "node.test";
pub const NOBODY: u32 = 65534;

static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed([NODE, HIDDEN_NAME].map(String::from)).unwrap());

/// The certificate of every HTTPS server here, as PEM.
pub fn certificate() -> String {
    IDENTITY.cert.pem()
}

pub fn private_key() -> String {
    IDENTITY.signing_key.serialize_pem()
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind((NODE, 0)).await.expect("run the scenarios with `make scenarios`");
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Returns the URL.
pub async fn serve(router: Router) -> String {
    let (listener, address) = listen().await;
    tokio::spawn(async { axum::serve(listener, router).await });
    format!("http://{address}")
}

pub async fn serve_tls(router: Router) -> String {
    serve_tls_on(listen().await.0, router)
}

pub fn serve_tls_on(listener: TcpListener, router: Router) -> String {
    let key = PrivateKeyDer::try_from(IDENTITY.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "a test needs no post-quantum key exchange")]
    let tls = ServerConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![IDENTITY.cert.der().clone()], key);
    let address = listener.local_addr().unwrap();
    let listener = Tls { listener, acceptor: Arc::new(tls.unwrap()).into(), handshakes: JoinSet::new() };
    tokio::spawn(async { axum::serve(listener, router).await });
    format!("https://{address}")
}

struct Tls {
    listener: TcpListener,
    acceptor: TlsAcceptor,
    /// A pod may vanish in the middle of a handshake, and must not block the other handshakes.
    handshakes: JoinSet<io::Result<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl axum::serve::Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    let (stream, address) = accepted.unwrap();
                    let handshake = self.acceptor.accept(stream);
                    self.handshakes.spawn(async move { Ok((handshake.await?, address)) });
                }
                Some(handshake) = self.handshakes.join_next() => {
                    if let Ok(connection) = handshake.unwrap() {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

/// A directory that a server can use as `nobody`.
pub fn directory() -> TempDir {
    let directory = TempDir::new().unwrap();
    std::os::unix::fs::chown(&directory, Some(NOBODY), Some(NOBODY)).unwrap();
    std::fs::set_permissions(&directory, PermissionsExt::from_mode(0o755)).unwrap();
    directory
}

/// A real server program. The process is killed when the `Daemon` is dropped.
pub struct Daemon {
    pub port: u16,
    _process: Child,
}

impl Daemon {
    /// Returns once the server accepts connections.
    pub async fn start(command: impl FnOnce(u16) -> Command) -> Self {
        use std::sync::atomic::{AtomicU16, Ordering};
        // The ports are below the kernel's ephemeral range, so that nothing else can take a port first.
        static NEXT_PORT: AtomicU16 = AtomicU16::new(20000);
        let mut port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        while TcpListener::bind((NODE, port)).await.is_err() {
            port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
        }
        let mut command = command(port);
        let quiet = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let process = quiet.kill_on_drop(true).spawn().unwrap();
        until_true(&format!("{command:?} to listen"), async || {
            TcpStream::connect((NODE, port)).await.is_ok()
        })
        .await;
        Self { port, _process: process }
    }
}

/// Builds a command from a command line that has no quoting.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}
