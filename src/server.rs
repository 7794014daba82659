//! What the controller and the provider cache both need in order to serve HTTP.

use std::io;
use std::net::{AddrParseError, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::registry::Registry;
use rustix::net::sockopt::set_ipv6_v6only;
use tokio::net::{TcpListener, TcpSocket};

/// Parses an address in Go's notation: no host means every interface, of both IP families.
pub fn address(text: &str) -> Result<SocketAddr, AddrParseError> {
    let host = if text.starts_with(':') { "[::]" } else { "" };
    format!("{host}{text}").parse()
}

/// `[::]` stands for both IP families, or for IPv4 alone on a kernel that has no IPv6.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => match TcpSocket::new_v6() {
            Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
                return listen((Ipv4Addr::UNSPECIFIED, address.port()).into());
            }
            socket => socket.and_then(|socket| Ok(set_ipv6_v6only(&socket, false).map(|()| socket)?))?,
        },
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

pub fn metrics(registry: Arc<Registry>) -> Router {
    let page = move || {
        let mut text = String::new();
        let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
        let page = encoded
            .map(|()| ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text));
        std::future::ready(page.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR))
    };
    Router::new().route("/metrics", get(page))
}
