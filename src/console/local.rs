//! The console on loopback, with its user's own credentials.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use super::routes;
use super::token::Token;
use super::viewer::{Console, SignIn};
use crate::server;
use crate::view::cluster::Cluster;

/// Returns the link that signs a browser in, and the server. Port 0 means any free port.
pub fn start(
    cluster: Cluster,
    namespace: String,
    port: u16,
) -> io::Result<(String, impl Future<Output = io::Result<()>>)> {
    let listener = server::listen((Ipv4Addr::LOCALHOST, port).into())?;
    let token = Token::new()?;
    let origin = format!("http://{}", listener.local_addr()?);
    // A browser sends no fragment, so the token reaches no log.
    let link = format!("{origin}/#token={}", token.token);
    let console = Console {
        cluster,
        sign_in: SignIn::Token(token),
        origin,
        namespaces: vec![namespace],
        metrics: Default::default(),
    };
    Ok((link, axum::serve(listener, routes::router(Arc::new(console))).into_future()))
}
