//! `/healthz` and `/readyz`.

use std::io;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// What one part of the controller is waiting for. `None` once it is ready.
pub type NotReady = Option<String>;
pub type Readiness = watch::Sender<NotReady>;

/// The controller is alive as long as it answers, and ready when all of its `parts` are.
pub async fn serve(listener: TcpListener, parts: [watch::Receiver<NotReady>; 2]) -> io::Result<()> {
    let ready = move || {
        std::future::ready(match parts.iter().find_map(|part| part.borrow().clone()) {
            Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting: {reason}\n")),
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
    use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

    use crate::controller::Settings;
    use crate::server::listen;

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
