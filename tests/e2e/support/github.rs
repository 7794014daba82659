//! The one request of GitHub's API by which an App gets a token. OpenSSL checks the signature.

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::cluster::{run, try_run};
use super::git::TOKEN;
use super::{Value, json, servers};

/// Returns the content of a Secret for an App whose token the [`super::git::Git`] server takes.
pub async fn app() -> Value {
    let directory = tempfile::tempdir().unwrap();
    let key = directory.path().join("key").display().to_string();
    run(&format!("openssl genrsa -traditional -out {key} 2048")).await;
    let private_key = std::fs::read_to_string(&key).unwrap();
    let directory = std::sync::Arc::new(directory);
    let answer = async move |headers: HeaderMap| {
        let (message, signature) =
            headers["authorization"].to_str().unwrap()["Bearer ".len()..].rsplit_once('.').unwrap();
        let file = tempfile::NamedTempFile::new_in(directory.path()).unwrap();
        std::fs::write(&file, BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
        let verify = format!("openssl dgst -sha256 -prverify {key} -signature {}", file.path().display());
        let claims = BASE64_URL_SAFE_NO_PAD.decode(message.split_once('.').unwrap().1).unwrap();
        let claims = serde_json::from_slice::<Value>(&claims).unwrap();
        let now = jiff::Timestamp::now().as_second();
        let is_current = claims["iat"].as_i64().unwrap() <= now
            && (now..=now + 600).contains(&claims["exp"].as_i64().unwrap());
        if try_run(&verify, message).await.is_ok() && is_current && claims["iss"] == "7" {
            Ok((StatusCode::CREATED, axum::Json(json!({"token": TOKEN}))))
        } else {
            Err(StatusCode::UNAUTHORIZED)
        }
    };
    let route = post(move |headers| {
        let answer = answer.clone();
        async move { answer(headers).await }
    });
    let url = servers::serve_tls(Router::new().route("/app/installations/42/access_tokens", route)).await;
    json!({
        "githubAppID": "7", "githubAppInstallationID": "42\n", "githubAppPrivateKey": private_key.replace('\n', "\r\n"),
        "githubAppBaseURL": url, "ca.crt": servers::certificate(),
    })
}
