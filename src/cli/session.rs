//! The connection to a cluster, and the reads that most commands begin with.

use std::ops::Deref;
use std::process::Stdio;

use kube::Config;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::process::Command;
use tower::BoxError;

use super::args::{Common, Format, Selection};
use super::terminal;
use crate::api::Configuration;
use crate::api::names::{ObjectName, PLUGIN};
use crate::store::meta::Meta;
use crate::store::objects::Object;
use crate::store::{self, client, configurations};
use crate::text;
use crate::view::cluster::Cluster;
use crate::view::error::{Error, Result, fail};

pub struct Session {
    pub cluster: Cluster,
    pub namespace: String,
    pub output: Option<Format>,
    is_confirmed: bool,
    is_namespace_given: bool,
}

impl Deref for Session {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Session {
    pub async fn connect(common: &Common) -> Result<Self> {
        let unusable = |error: &dyn std::error::Error| {
            Error::Cluster(format!("the kubeconfig cannot be used: {}", text::causes(error)))
        };
        let mut config = load(common).await.map_err(|error| unusable(&*error))?;
        if config.auth_info.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc") {
            renew_oidc_token(common).await;
            config = load(common).await.map_err(|error| unusable(&*error))?;
        }
        config.auth_info.impersonate = common.user.clone().or(config.auth_info.impersonate);
        let namespace = common.namespace.clone().unwrap_or(config.default_namespace.clone());
        let client = client::new(config).map_err(|error| unusable(&error))?;
        Ok(Self {
            cluster: Cluster { client, home: common.home.clone() },
            namespace,
            output: common.output,
            is_confirmed: common.yes,
            is_namespace_given: common.namespace.is_some(),
        })
    }

    /// Takes the name as `kubectl get -o name` prints it, too.
    pub fn name(&self, name: &str) -> ObjectName {
        let bare =
            name.split_once('/').filter(|(kind, _)| kind.starts_with("conf")).map_or(name, |parts| parts.1);
        ObjectName::new(&self.namespace, bare)
    }

    /// For a manifest, whose namespace wins over the context's.
    pub fn name_in(&self, namespace: Option<&str>, name: &str) -> Result<ObjectName> {
        match namespace.filter(|namespace| !namespace.is_empty()) {
            Some(own) if self.is_namespace_given && own != self.namespace => {
                fail(format!("the manifest's namespace is {own}, not {}", self.namespace))
            }
            own => Ok(ObjectName::new(own.unwrap_or(&self.namespace), name)),
        }
    }

    pub async fn configuration(&self, name: &str) -> Result<Configuration> {
        self.configuration_named(&self.name(name)).await
    }

    /// `None` is all namespaces.
    pub fn scope(&self, selection: &Selection) -> (Option<&str>, ListParams) {
        let namespace = if selection.all_namespaces { None } else { Some(self.namespace.as_str()) };
        (namespace, ListParams { label_selector: selection.selector.clone(), ..ListParams::default() })
    }

    pub async fn select(&self, selection: &Selection) -> Result<Vec<Configuration>> {
        let (namespace, params) = self.scope(selection);
        Ok(configurations::list(&self.client, namespace, params, Some).await?)
    }

    pub async fn everything(&self) -> Result<Vec<Configuration>> {
        self.select(&Selection { all_namespaces: true, selector: None }).await
    }

    /// Creates an object as it is written, so that the API server can name a field that it does not know.
    pub async fn create<K: Object>(
        &self,
        namespace: &str,
        manifest: &Value,
        is_dry_run: bool,
    ) -> Result<ObjectName> {
        let dry_run = if is_dry_run { "&dryRun=All" } else { "" };
        let url = format!(
            "{}?fieldManager={PLUGIN}&fieldValidation=Strict{dry_run}",
            K::url_path(&(), Some(namespace))
        );
        let request = http::Request::post(url).header("Content-Type", "application/json");
        let request = request.body(manifest.to_string().into_bytes()).map_err(kube::Error::HttpError)?;
        match self.client.request::<Meta<K>>(request).await.map_err(store::Error::from) {
            Ok(created) => Ok(ObjectName::of(&created.metadata)),
            Err(store::Error::Refused { code: 400 | 413 | 422, message }) => fail(message),
            Err(store::Error::Refused { code: 403, message }) => Err(Error::Forbidden(message)),
            Err(error) => Err(error.into()),
        }
    }

    /// For the steps of something that the user has agreed to as a whole.
    pub fn confirmed_in(&self, namespace: String) -> Self {
        Self { cluster: self.cluster.clone(), namespace, is_confirmed: true, ..*self }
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

/// Has kubectl make a request, so that kubectl renews an expired token and saves the new one. kube saves
/// nothing, so with an issuer whose refresh tokens work once, kube would log the user out. kube also needs a
/// client secret, and ignores the issuer's CA. If kubectl fails, kube still tries, and reports the error.
async fn renew_oidc_token(common: &Common) {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["get", "--raw=/version", "--request-timeout=10s"]);
    if let Some(file) = &common.kubeconfig {
        kubectl.arg("--kubeconfig").arg(file);
    }
    kubectl.args(common.context.iter().map(|context| format!("--context={context}")));
    let _ = kubectl.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().await;
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
        let url = format!("https://{}", front.local_addr().unwrap());
        let plain = back.local_addr().unwrap();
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
