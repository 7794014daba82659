//! `/healthz` and `/readyz`.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use rustix::net::sockopt::set_ipv6_v6only;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;

use super::crds::Obstacle;

/// `[::]` stands for both IP families, or for IPv4 alone on a kernel that has no IPv6.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => match TcpSocket::new_v6() {
            Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
                return listen((Ipv4Addr::UNSPECIFIED, address.port()).into());
            }
            socket => socket.and_then(|it| Ok(set_ipv6_v6only(&it, false).map(|()| it)?))?,
        },
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(1024)
}

/// The controller is alive as long as it answers, and ready when none of `obstacles` stands.
pub async fn serve(listener: TcpListener, obstacles: [watch::Receiver<Obstacle>; 2]) -> io::Result<()> {
    let ready = move || {
        std::future::ready(match obstacles.iter().find_map(|obstacle| obstacle.borrow().clone()) {
            Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting: {obstacle}\n")),
            None => (StatusCode::OK, "ok\n".to_owned()),
        })
    };
    axum::serve(
        listener,
        Router::new().route("/healthz", get(|| async { "ok\n" })).route("/readyz", get(ready)),
    )
    .await
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use super::*;
    use crate::controller::Settings;

    #[tokio::test]
    async fn by_default_probes_and_scrapes_reach_it_over_either_family() {
        let settings = Settings::for_tests();
        for address in [settings.health_addr, settings.metrics_addr.0.unwrap()] {
            let listener = listen((address.ip(), 0).into()).unwrap();
            for loopback in [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()] {
                tokio::net::TcpStream::connect((loopback, listener.local_addr().unwrap().port()))
                    .await
                    .unwrap();
            }
        }
    }
}
