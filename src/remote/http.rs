//! HTTP clients, and downloads whose size is bounded.

use std::path::Path;
use std::time::Duration;

use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy, Response, Url, redirect};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::text;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For a server that has gone silent. A slow one may take as long as it needs.
pub const READ_TIMEOUT: Duration = Duration::from_secs(60);

#[expect(deprecated, reason = "it is the provider that kube uses too")]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Must come before any client is built.
pub fn choose_cryptography() {
    // Installing fails only if a provider is already installed.
    let _ = cryptography().install_default();
}

/// A client that trusts `certificates`, which are PEM, besides the system's.
pub fn builder(certificates: &str) -> Result<ClientBuilder, String> {
    choose_cryptography();
    Ok(reqwest::Client::builder()
        .user_agent(concat!("terraform-controller/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .tls_certs_merge(Certificate::from_pem_bundle(certificates.as_bytes()).map_err(explain)?))
}

/// A client that follows no redirect, and uses no proxy but this one, whatever the environment says.
pub fn strict_builder(
    certificates: &str,
    proxy: Option<&str>,
    no_proxy: &str,
) -> Result<ClientBuilder, String> {
    let builder = builder(certificates)?.redirect(redirect::Policy::none()).no_proxy();
    let Some(proxy) = proxy else { return Ok(builder) };
    Ok(builder.proxy(Proxy::https(proxy).map_err(explain)?.no_proxy(NoProxy::from_string(no_proxy))))
}

/// Describes the error without the URL, which may hold a secret.
pub fn explain(error: reqwest::Error) -> String {
    text::causes(&error.without_url())
}

/// The host with its port, unless the port is the scheme's default.
pub fn host_of(url: &Url) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", url.host_str().unwrap_or_default())
}

/// The body of a successful answer, if it has at most `limit` bytes.
pub async fn body(response: Response, limit: usize) -> Result<Vec<u8>, String> {
    any_body(successful(response)?, limit).await
}

pub async fn any_body(response: Response, limit: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    copy(response, &mut bytes, limit, |_| {}).await.map(|()| bytes)
}

/// Writes the body to a file, and fails unless it has this SHA-256.
pub async fn save(response: Response, file: &Path, sha256: &str, limit: usize) -> Result<(), String> {
    let mut hash = Sha256::new();
    save_inspecting(response, file, limit, |chunk| hash.update(chunk)).await?;
    let found = hex::encode(hash.finalize());
    if found.eq_ignore_ascii_case(sha256) {
        Ok(())
    } else {
        Err(format!("its SHA-256 is {found}, and not {sha256}"))
    }
}

pub async fn save_unverified(response: Response, file: &Path, limit: usize) -> Result<(), String> {
    save_inspecting(response, file, limit, |_| {}).await
}

async fn save_inspecting(
    response: Response,
    file: &Path,
    limit: usize,
    inspect: impl FnMut(&[u8]),
) -> Result<(), String> {
    let file = tokio::fs::File::create(file).await.map_err(|error| error.to_string())?;
    // Each write to a file goes through another thread.
    let mut file = tokio::io::BufWriter::with_capacity(1 << 20, file);
    copy(successful(response)?, &mut file, limit, inspect).await
}

fn successful(response: Response) -> Result<Response, String> {
    if !response.status().is_success() {
        return Err(format!("{} answers {}", host_of(response.url()), response.status()));
    }
    Ok(response)
}

async fn copy(
    mut response: Response,
    out: &mut (impl AsyncWrite + Unpin),
    limit: usize,
    mut inspect: impl FnMut(&[u8]),
) -> Result<(), String> {
    let too_large = || format!("it is over the limit of {} MiB", limit >> 20);
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let mut room = limit;
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        room = room.checked_sub(chunk.len()).ok_or_else(too_large)?;
        inspect(&chunk);
        out.write_all(&chunk).await.map_err(|error| error.to_string())?;
    }
    out.flush().await.map_err(|error| error.to_string())
}
