//! The connection to a cluster, and the reads that most commands begin with.

use std::process::Stdio;

use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::process::Command;
use tower::BoxError;

use super::args::{Common, Format, Selection};
use super::error::{Error, Result};
use super::terminal;
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::model::data;
use crate::model::gzip::gunzip;
use crate::model::report::{PLAN, Text, WHOLE_PLAN};
use crate::store::meta::Meta;
use crate::store::{client, configurations, objects};
use crate::text;

pub struct Session {
    pub client: Client,
    pub namespace: String,
    pub output: Option<Format>,
    pub home: Option<String>,
    is_confirmed: bool,
}

impl Session {
    pub async fn connect(common: &Common) -> Result<Self> {
        let unusable = |error: &dyn std::error::Error| {
            Error::Cluster(format!("the kubeconfig cannot be used: {}", text::causes(error)))
        };
        let mut config = load(common).await.map_err(|it| unusable(&*it))?;
        if config.auth_info.auth_provider.as_ref().is_some_and(|it| it.name == "oidc") {
            renew_oidc_token(common).await;
            config = load(common).await.map_err(|it| unusable(&*it))?;
        }
        config.auth_info.impersonate = common.user.clone().or(config.auth_info.impersonate);
        let namespace = common.namespace.clone().unwrap_or(config.default_namespace.clone());
        let client = client::new(config).map_err(|it| unusable(&it))?;
        Ok(Self {
            client,
            namespace,
            output: common.output,
            home: common.home.clone(),
            is_confirmed: common.yes,
        })
    }

    /// Takes the name as `kubectl get -o name` prints it, too.
    pub fn name(&self, name: &str) -> ObjectName {
        let bare = name.split_once('/').filter(|(kind, _)| kind.starts_with("conf")).map_or(name, |it| it.1);
        ObjectName::new(&self.namespace, bare)
    }

    pub async fn configuration(&self, name: &str) -> Result<Configuration> {
        let name = self.name(name);
        let missing = || {
            Error::Failed(format!(
                "there is no Configuration {:?} in namespace {}",
                name.name, name.namespace
            ))
        };
        configurations::get(&self.client, &name).await?.ok_or_else(missing)
    }

    pub async fn select(&self, selection: &Selection) -> Result<Vec<Configuration>> {
        let namespace = Some(self.namespace.as_str()).filter(|_| !selection.all_namespaces);
        let params = ListParams { label_selector: selection.selector.clone(), ..ListParams::default() };
        Ok(configurations::list(&self.client, namespace, params, Some).await?)
    }

    pub async fn everything(&self) -> Result<Vec<Configuration>> {
        self.select(&Selection { all_namespaces: true, selector: None }).await
    }

    /// Fails if the object has been replaced by another of its name.
    pub async fn patch(&self, configuration: &Configuration, mut patch: Value) -> Result {
        patch["metadata"]["uid"] = json!(configuration.metadata.uid);
        let (name, patch) = (ObjectName::of(&configuration.metadata), kube::api::Patch::Merge(patch));
        let params =
            kube::api::PatchParams { field_manager: Some("kubectl-tf".into()), ..Default::default() };
        objects::api::<Meta<Configuration>>(&self.client, &name.namespace)
            .patch(&name.name, &params, &patch)
            .await?;
        Ok(())
    }

    pub async fn report(&self, configuration: &Configuration, key: &str) -> Result<Option<Text>> {
        const MAX_PLAN: u64 = 32 * 1024 * 1024;
        let report: Option<Secret> =
            objects::get(&self.client, &ObjectName::of(&configuration.metadata).report()).await?;
        let bytes = |key| data::bytes(report.as_ref()?, key);
        let mut text = bytes(key).and_then(|it| Text::parse(&String::from_utf8_lossy(it)));
        if let Some((text, whole)) = text.as_mut().zip(bytes(WHOLE_PLAN).filter(|_| key == PLAN)) {
            text.body = String::from_utf8_lossy(&gunzip(whole, MAX_PLAN)).into_owned();
        }
        Ok(text)
    }

    pub fn confirm(&self, question: &str) -> Result {
        if self.is_confirmed { Ok(()) } else { terminal::confirm(question) }
    }

    /// Prints `value` if data was asked for, and otherwise has `as_text` print it.
    pub fn print(&self, value: &impl serde::Serialize, as_text: impl FnOnce() -> Result) -> Result {
        self.output.map_or_else(as_text, |format| terminal::data(format, value))
    }
}

async fn load(common: &Common) -> std::result::Result<Config, BoxError> {
    if common.kubeconfig.is_none() && common.context.is_none() {
        return Ok(Config::infer().await?);
    }
    let kubeconfig = common.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
    let options = KubeConfigOptions { context: common.context.clone(), ..KubeConfigOptions::default() };
    Ok(Config::from_custom_kubeconfig(kubeconfig, &options).await?)
}

/// Has kubectl make a request, for which it renews an expired token and saves it. kube saves nothing, so
/// with an issuer whose refresh tokens work once, it would log the user out. It also needs a client secret,
/// and ignores the issuer's CA. If kubectl fails, kube still tries, and says what is wrong.
async fn renew_oidc_token(common: &Common) {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["get", "--raw=/version", "--request-timeout=10s"]);
    if let Some(file) = &common.kubeconfig {
        kubectl.arg("--kubeconfig").arg(file);
    }
    kubectl.args(common.context.iter().map(|it| format!("--context={it}")));
    let _ = kubectl.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().await;
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU32, Ordering};

    use axum::routing::{get, post};
    use axum::{Json, Router};
    use base64::Engine;
    use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
    use http::{HeaderMap, StatusCode};
    use tokio::io::copy_bidirectional;
    use tokio::net::{TcpListener, TcpStream};
    use tokio_rustls::TlsAcceptor;
    use tokio_rustls::rustls::ServerConfig;

    use super::*;

    const FUTURE: i64 = 4_000_000_000;

    fn id_token(expiry: i64) -> String {
        format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
    }

    /// kubectl sends credentials only over TLS. Returns the URL, and the certificate as a kubeconfig has it.
    async fn serve_tls(router: impl FnOnce(String) -> Router) -> (String, String) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = identity.signing_key.serialize_der().try_into().unwrap();
        #[expect(deprecated, reason = "a test needs no post-quantum key exchange")]
        let tls = ServerConfig::builder().with_no_client_auth();
        let tls = tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap();
        let tls = TlsAcceptor::from(Arc::new(tls));
        let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let back = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, plain) = (format!("https://{}", front.local_addr().unwrap()), back.local_addr().unwrap());
        tokio::spawn(axum::serve(back, router(url.clone())).into_future());
        tokio::spawn(async move {
            loop {
                let mut client = tls.accept(front.accept().await.unwrap().0).await.unwrap();
                let mut server = TcpStream::connect(plain).await.unwrap();
                tokio::spawn(async move { copy_bidirectional(&mut client, &mut server).await });
            }
        });
        (url, BASE64_STANDARD.encode(identity.cert.pem()))
    }

    /// An issuer whose refresh tokens work once, and an API server that takes only its new ID token.
    fn issuer_and_api(url: String) -> Router {
        let renewals = Arc::new(AtomicU32::new(0));
        let renew = async move |form: String| {
            let number = renewals.fetch_add(1, Ordering::Relaxed);
            let next = format!("once-{}", number + 1);
            let tokens = json!({"access_token": "a", "id_token": id_token(FUTURE), "refresh_token": next});
            form.contains(&format!("once-{number}")).then_some(Json(tokens)).ok_or(StatusCode::BAD_REQUEST)
        };
        let api = async |headers: HeaderMap| {
            let is_valid = headers["authorization"] == format!("Bearer {}", id_token(FUTURE));
            is_valid.then_some(Json(json!({"metadata": {}, "items": []}))).ok_or(StatusCode::UNAUTHORIZED)
        };
        Router::new()
            .route("/.well-known/openid-configuration", get(Json(json!({"token_endpoint": url + "/token"}))))
            .route("/token", post(renew))
            .fallback(api)
    }

    #[tokio::test]
    async fn an_expired_oidc_token_is_renewed_once_and_saved() {
        let (url, authority) = serve_tls(issuer_and_api).await;
        let login = json!({
            "idp-issuer-url": url, "idp-certificate-authority-data": authority,
            "client-id": "public", "id-token": id_token(1), "refresh-token": "once-0",
        });
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config",
            "clusters": [{"name": "c", "cluster": {"server": url, "certificate-authority-data": authority}}],
            "users": [{"name": "u", "user": {"auth-provider": {"name": "oidc", "config": login}}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        });
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("config");
        std::fs::write(&file, kubeconfig.to_string()).unwrap();

        let common =
            Common { kubeconfig: Some(file.clone()), context: Some("x".into()), ..Common::default() };
        for _ in 0..2 {
            let listed = Session::connect(&common).await.unwrap().everything().await;
            assert!(listed.expect("this needs kubectl on PATH, as `make unit` has it").is_empty());
            assert!(std::fs::read_to_string(&file).unwrap().contains("refresh-token: once-1"));
        }
    }
}
