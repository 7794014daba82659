//! A network mirror with the real AWS provider.

use axum::Router;
use axum::body::Bytes;
use axum::http::{StatusCode, Uri};

use super::cluster::setting;
use super::servers;

/// Where `tests/cluster/install-long` puts the provider and moto.
pub fn tools() -> String {
    setting("CLUSTER_TOOLS") + "-aws"
}

/// Returns the mirror's URL. The mirror answers for both engines' registries.
pub async fn mirror() -> String {
    let files = std::fs::read_dir(tools() + "/mirror")
        .unwrap()
        .map(Result::unwrap)
        .filter(|entry| entry.path().is_file())
        .map(|entry| {
            let content = std::fs::read(entry.path()).unwrap();
            (format!("/hashicorp/aws/{}", entry.file_name().display()), content.into())
        });
    let files: Vec<(String, Bytes)> = files.collect();
    let answer = move |uri: Uri| {
        let file = files.iter().find(|(path, _)| uri.path().ends_with(path));
        let type_ = if uri.path().ends_with(".json") { "application/json" } else { "application/zip" };
        let answer = file.map(|(_, content)| ([("content-type", type_)], content.clone()));
        std::future::ready(answer.ok_or(StatusCode::NOT_FOUND))
    };
    servers::serve_tls(Router::new().fallback(answer)).await + "/"
}
