//! `/healthz` and `/readyz`.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::crds::Obstacle;

/// The controller is alive as long as it answers, and ready when none of `obstacles` stands.
pub async fn serve(listener: TcpListener, obstacles: [watch::Receiver<Obstacle>; 2]) -> std::io::Result<()> {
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
