//! A provider network mirror that offers `null` under a name that no image has, and a proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::cluster::{run, setting};
use super::json;
use super::servers::{self, HIDDEN_NAME, NODE};

/// Needs the provider that only the mirror has.
pub const MODULE: &str = r#"
terraform {
  required_providers {
    null = { source = "example.com/mirrored/null" }
  }
}
resource "null_resource" "it" {}
"#;

/// Returns the mirror's URL.
pub async fn start(token: Option<&'static str>) -> String {
    let directory = servers::directory();
    let zip = directory.path().join("null.zip").display().to_string();
    run(&format!(
        "zip -q0jr {zip} {}/plugins/registry.terraform.io/hashicorp/null",
        setting("CLUSTER_TOOLS")
    ))
    .await;
    let zip = Bytes::from(std::fs::read(zip).unwrap());
    let answer = move |uri: Uri, headers: HeaderMap| {
        let is_known =
            |token| headers.get("authorization").is_some_and(|header| *header == format!("Bearer {token}"));
        let archive = json!({"url": "null.zip"});
        std::future::ready(match uri.path().trim_start_matches("/example.com/mirrored/null/") {
            // The engines send no credentials for an archive.
            "null.zip" => zip.clone().into_response(),
            _ if !token.is_none_or(is_known) => StatusCode::UNAUTHORIZED.into_response(),
            "index.json" => axum::Json(json!({"versions": {"1.0.0": {}}})).into_response(),
            "1.0.0.json" => axum::Json(json!({"archives": {"linux_amd64": archive, "linux_arm64": archive}}))
                .into_response(),
            _ => StatusCode::NOT_FOUND.into_response(),
        })
    };
    servers::serve_tls(Router::new().fallback(answer)).await + "/"
}

/// Starts a proxy that leads only to [`HIDDEN_NAME`]. Returns the proxy's URL, and the count of its tunnels.
pub async fn proxy() -> (String, Arc<AtomicUsize>) {
    let (listener, address) = servers::listen().await;
    let tunnels = Arc::new(AtomicUsize::new(0));
    let count = tunnels.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            count.fetch_add(1, Ordering::Relaxed);
            tokio::spawn(tunnel(client));
        }
    });
    (format!("http://{address}"), tunnels)
}

async fn tunnel(client: TcpStream) -> Option<()> {
    let mut client = BufReader::new(client);
    let mut request = String::new();
    while client.read_line(&mut request).await.ok()? > 2 {}
    let port: u16 =
        request.strip_prefix(&format!("CONNECT {HIDDEN_NAME}:"))?.split(' ').next()?.parse().ok()?;
    let mut server = TcpStream::connect((NODE, port)).await.ok()?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok()?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.ok().map(drop)
}
