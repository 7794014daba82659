//! Registries: a real one for OCI artifacts, and servers that follow the engines' protocols for modules and providers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::IntoResponse;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::cluster::{attempt, run, setting};
use super::servers::{self, Daemon, HIDDEN_NAME, NODE};
use super::{Value, json};

pub const TOKEN: &str = "canary-registry";
/// `htpasswd -B` for the user `team` and [`TOKEN`].
const USERS: &str = "team:$2b$04$MqvIkr0A.yjoGijtxWMN.udixceMRQIjIs1zWxg1lnQv4MJ3WNhpS";

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Runs a shell command in a directory with these files, and returns the file `../out` that the command
/// creates.
pub async fn pack(files: &[(&str, &str)], command: &str) -> Vec<u8> {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        let file = directory.path().join("in").join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    let line = format!("cd {0} && mkdir -p in && cd in && {command}", directory.path().display());
    attempt("sh", &["-c", &line], "").await.unwrap();
    std::fs::read(directory.path().join("out")).unwrap()
}

pub struct Oci {
    server: Daemon,
    directory: TempDir,
}

impl Oci {
    pub async fn start() -> Self {
        let directory = servers::directory();
        let root = directory.path().display().to_string();
        for (name, text) in
            [("crt", servers::certificate()), ("key", servers::private_key()), ("users", USERS.into())]
        {
            std::fs::write(format!("{root}/{name}"), text).unwrap();
        }
        let server = Daemon::start(|port| {
            let config = json!({
                "version": "0.1", "storage": {"filesystem": {"rootdirectory": format!("{root}/data")}},
                "auth": {"htpasswd": {"realm": "test", "path": format!("{root}/users")}},
                "http": {"addr": format!("{NODE}:{port}"), "tls": {"certificate": format!("{root}/crt"), "key": format!("{root}/key")}},
            });
            std::fs::write(format!("{root}/config.yml"), config.to_string()).unwrap();
            servers::command(&format!("docker-registry serve {root}/config.yml"))
        })
        .await;
        Self { server, directory }
    }

    pub fn host(&self) -> String {
        format!("{NODE}:{}", self.server.port)
    }

    /// Pushes the file that `make` leaves as `layer`, as OpenTofu's manual says. Returns the manifest's digest.
    pub async fn push_with_oras(
        &self,
        reference: &str,
        files: &[(&str, &str)],
        make: &str,
        layer_type: &str,
    ) -> String {
        let push = format!(
            "oras push -u team -p {TOKEN} --artifact-type application/vnd.opentofu.modulepkg {}/{reference} layer:{layer_type} --format json",
            self.host()
        );
        self.push(files, &format!("{make} && {push}")).await
    }

    pub async fn push_with_flux(&self, reference: &str, files: &[(&str, &str)]) -> String {
        let url = format!("oci://{}/{reference}", self.host());
        self.push(
            files,
            &format!(
                "flux push artifact {url} --creds team:{TOKEN} --path . --source s --revision r -o json"
            ),
        )
        .await
    }

    async fn push(&self, files: &[(&str, &str)], command: &str) -> String {
        let line =
            format!("export SSL_CERT_FILE={}/crt && {command} >../out", self.directory.path().display());
        serde_json::from_slice::<Value>(&pack(files, &line).await).unwrap()["digest"].as_str().unwrap().into()
    }
}

/// Serves the given files by path, and counts the requests for each path.
#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<Served>>);

#[derive(Default)]
struct Served {
    content: BTreeMap<String, Bytes>,
    requests: Vec<String>,
}

impl Files {
    pub fn put(&self, path: &str, content: impl Into<Bytes>) {
        self.0.lock().unwrap().content.insert(path.into(), content.into());
    }

    pub fn get(&self, path: &str) -> Bytes {
        self.0.lock().unwrap().content[path].clone()
    }

    pub fn remove(&self, path: &str) {
        self.0.lock().unwrap().content.remove(path).unwrap();
    }

    pub fn requests_for(&self, path: &str) -> usize {
        self.0.lock().unwrap().requests.iter().filter(|requested| *requested == path).count()
    }

    /// Paths below `/private/` need [`TOKEN`]. A module's `download` holds the module's location.
    pub fn router(&self) -> Router {
        let files = self.clone();
        Router::new().fallback(move |uri: Uri, headers: HeaderMap| {
            let path = uri.path();
            let mut files = files.0.lock().unwrap();
            files.requests.push(path.into());
            let is_known =
                headers.get("authorization").is_some_and(|header| *header == format!("Bearer {TOKEN}"));
            std::future::ready(match files.content.get(path).cloned() {
                _ if path.starts_with("/private/") && !is_known => StatusCode::UNAUTHORIZED.into_response(),
                None => StatusCode::NOT_FOUND.into_response(),
                Some(place) if path.ends_with("/download") => {
                    (StatusCode::NO_CONTENT, [("x-terraform-get", &place[..])]).into_response()
                }
                Some(content) => ([("content-type", "application/json")], content).into_response(),
            })
        })
    }
}

/// Publishes the provider `null` under each of these names.
pub async fn providers(names: &[&str]) -> Files {
    let plugins = setting("CLUSTER_TOOLS") + "/plugins/registry.terraform.io/hashicorp/null";
    let mut archives = Vec::new();
    for name in names {
        let command = format!("cp {plugins}/*/*/* terraform-provider-{name} && zip -q0 - * | cat >../out");
        archives.push((*name, pack(&[], &command).await));
    }
    publish(archives).await
}

/// Publishes each archive as version 1.0.0 of `HIDDEN_NAME/mirrored/<name>`, signed as a registry's must be.
/// Returns once the registry listens on the HTTPS port.
pub async fn publish(archives: Vec<(&str, Vec<u8>)>) -> Files {
    let files = Files::default();
    let home = TempDir::new().unwrap();
    let gpg = format!(
        "gpg --homedir {} --batch --quiet --pinentry-mode loopback --passphrase=",
        home.path().display()
    );
    run(&format!("{gpg} --quick-generate-key test@example.com rsa2048 sign")).await;
    let keys = json!({"gpg_public_keys": [{"ascii_armor": run(&format!("{gpg} --armor --export")).await}]});
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    for (name, zip) in archives {
        let sums = format!("{}  {name}.zip\n", sha256(&zip));
        let package = json!({
            "protocols": ["5.0"], "os": "linux", "arch": arch, "filename": format!("{name}.zip"), "shasum": sha256(&zip),
            "download_url": format!("https://{HIDDEN_NAME}/{name}.zip"), "shasums_url": format!("https://{HIDDEN_NAME}/{name}.sums"),
            "shasums_signature_url": format!("https://{HIDDEN_NAME}/{name}.sig"), "signing_keys": keys,
        });
        let release =
            json!({"version": "1.0.0", "protocols": ["5.0"], "platforms": [{"os": "linux", "arch": arch}]});
        files.put(&format!("/v1/mirrored/{name}/versions"), json!({"versions": [release]}).to_string());
        files.put(&format!("/v1/mirrored/{name}/1.0.0/download/linux/{arch}"), package.to_string());
        files.put(
            &format!("/{name}.sig"),
            pack(&[("sums", &sums)], &format!("{gpg} --output ../out --detach-sign sums")).await,
        );
        files.put(&format!("/{name}.sums"), sums);
        files.put(&format!("/{name}.zip"), zip);
    }
    run(&format!("gpgconf --homedir {} --kill all", home.path().display())).await;
    files.put("/.well-known/terraform.json", r#"{"providers.v1": "/v1/"}"#);
    servers::serve_tls_on(tokio::net::TcpListener::bind((NODE, 443)).await.unwrap(), files.router());
    files
}
