//! Accepting TLS connections.

use std::error::Error;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tracing::warn;

use crate::remote::http;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Listener {
    tcp: TcpListener,
    directory: PathBuf,
    /// Handshakes run concurrently, so that a slow client does not block other clients.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener {
    pub fn new(tcp: TcpListener, directory: PathBuf) -> Result<Self, Box<dyn Error>> {
        acceptor(&directory).map(|_| Self { tcp, directory, handshakes: JoinSet::new() })
    }
}

/// The files are read for each connection, so that a renewed certificate needs no restart.
fn acceptor(directory: &Path) -> Result<TlsAcceptor, Box<dyn Error>> {
    let chain = CertificateDer::pem_file_iter(directory.join("tls.crt"))?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(directory.join("tls.key"))?;
    let builder = ServerConfig::builder_with_provider(http::cryptography().into())
        .with_safe_default_protocol_versions()?;
    Ok(std::sync::Arc::new(builder.with_no_client_auth().with_single_cert(chain, key)?).into())
}

impl axum::serve::Listener for Listener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, address) = axum::serve::Listener::accept(&mut self.tcp) => match acceptor(&self.directory) {
                    Ok(acceptor) => {
                        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, acceptor.accept(stream));
                        self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, address)) });
                    }
                    Err(error) => warn!("cannot read the certificate: {error}"),
                },
                Some(result) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = result {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
