//! Signing in as a GitHub App.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use rustls::SignatureScheme;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::http;
use crate::model::source::git_credentials::GithubApp;

/// How long a token is reused. A token expires after an hour.
pub const TOKEN_REUSE: SignedDuration = SignedDuration::from_mins(45);

/// A token that can read the installation's repositories, or a sentence that says why not.
pub async fn token(client: &reqwest::Client, app: &GithubApp<'_>) -> Result<String, String> {
    request_token(client, app, json!({"permissions": {"contents": "read"}})).await
}

/// A token with all the permissions that the App has, for the controller alone.
pub async fn unrestricted_token(client: &reqwest::Client, app: &GithubApp<'_>) -> Result<String, String> {
    request_token(client, app, json!({})).await
}

async fn request_token(
    client: &reqwest::Client,
    app: &GithubApp<'_>,
    limits: Value,
) -> Result<String, String> {
    let installation: u64 =
        app.installation.parse().map_err(|_| "githubAppInstallationID is not a number.")?;
    let assertion = assertion(app).ok_or("githubAppPrivateKey is not an RSA key in PEM form.")?;
    let request = client
        .post(format!("{}/app/installations/{installation}/access_tokens", app.api_url))
        .bearer_auth(assertion)
        .header(ACCEPT, "application/vnd.github+json")
        .header(CONTENT_TYPE, "application/json")
        .body(limits.to_string());
    let answer = async {
        let body = http::body(request.send().await.map_err(http::explain)?, 1 << 20).await?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        json["token"].as_str().map(str::to_owned).ok_or(String::from("the answer has none"))
    };
    answer.await.map_err(|why| {
        format!(
            "The GitHub App gets no token: {why}. Check its ids and its key, and that it may read contents."
        )
    })
}

/// A JSON Web Token. GitHub takes one for at most ten minutes, and asks for leeway between the clocks.
fn assertion(app: &GithubApp) -> Option<String> {
    let now = Timestamp::now().as_second();
    let encode = |json: Value| BASE64_URL_SAFE_NO_PAD.encode(json.to_string());
    let claims = json!({"iat": now - 60, "exp": now + 480, "iss": app.id});
    let message = format!("{}.{}", encode(json!({"alg": "RS256", "typ": "JWT"})), encode(claims));
    let key = PrivateKeyDer::from_pem_slice(app.private_key.as_bytes()).ok()?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key).ok()?;
    let signature = key.choose_scheme(&[SignatureScheme::RSA_PKCS1_SHA256])?.sign(message.as_bytes()).ok()?;
    Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
