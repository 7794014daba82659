//! Real git servers over SSH and HTTPS, with one set of repositories behind both, and one that never answers.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, Method, Response, Uri};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::task::JoinSet;

use super::cluster::{attempt, run, setting};
use super::servers::{self, Daemon, NOBODY, NODE};
use super::{Value, json};

pub const TOKEN: &str = "canary-git/t0ken";

pub struct Git {
    https: String,
    sshd: Daemon,
    directory: TempDir,
}

impl Git {
    pub async fn start() -> Self {
        let directory = servers::directory();
        let root = directory.path().display().to_string();
        for key in ["host", "user"] {
            attempt("ssh-keygen", &["-t", "ed25519", "-N", "", "-f", &format!("{root}/{key}")], "")
                .await
                .unwrap();
        }
        std::fs::write(
            format!("{root}/passwd"),
            format!("git:*:{NOBODY}:{NOBODY}::{root}:/usr/bin/git-shell\n"),
        )
        .unwrap();
        std::fs::write(format!("{root}/.gitconfig"), "[safe]\ndirectory = *\n").unwrap();
        run(&format!("chown -R {NOBODY} {root}")).await;

        // The user `git` exists only in the server's own mount namespace.
        let sshd = Daemon::start(|port| {
            let mut command = servers::command("unshare --mount sh -c");
            command.arg(format!(
                "mount --bind {root}/passwd /etc/passwd && exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups \
                 {}/bin/sshd -D -f /dev/null -h {root}/host -o ListenAddress={NODE}:{port} -o PidFile=none \
                 -o AuthorizedKeysFile={root}/user.pub -o StrictModes=no -o PerSourcePenalties=no -o AcceptEnv=GIT_PROTOCOL",
                setting("CLUSTER_TOOLS")
            ));
            command
        })
        .await;
        let https = servers::serve_tls(Router::new().fallback(http_backend).with_state(root)).await;
        Self { https, sshd, directory }
    }

    /// Serves the same repositories to anyone over `git://`. Returns the daemon and the repositories' base URL.
    pub async fn daemon(&self) -> (Daemon, String) {
        // `git daemon` would start `git-daemon` as a child process, which would outlive its parent.
        let programs = run("git --exec-path").await.trim().to_owned();
        let daemon = Daemon::start(|port| {
            let root = self.path("");
            let mut command = servers::command(&format!(
                "{programs}/git-daemon --export-all --listen={NODE} --port={port} --base-path={root}"
            ));
            command.env("HOME", root);
            command
        })
        .await;
        let url = format!("git://{NODE}:{}", daemon.port);
        (daemon, url)
    }

    pub fn ssh_url(&self, repository: &str) -> String {
        format!("ssh://git@{NODE}:{}{}", self.sshd.port, self.path(repository))
    }

    pub fn https_url(&self, repository: &str) -> String {
        format!("{}/{repository}/.git", self.https.replace("://", "://canary-in-url@"))
    }

    /// The servers' hosts, in the form that an allow-list takes.
    pub fn hosts(&self) -> [String; 2] {
        [self.https.replace("https://", ""), format!("{NODE}:{}", self.sshd.port)]
    }

    pub fn ssh_credentials(&self) -> Value {
        json!({"ssh-privatekey": self.read("user"), "known_hosts": self.known_host("host.pub")})
    }

    pub fn https_credentials(&self) -> Value {
        json!({"token": TOKEN, "ca.crt": servers::certificate()})
    }

    /// A `known_hosts` line that expects the server to have this key.
    pub fn known_host(&self, key: &str) -> String {
        format!("[{NODE}]:{} {}", self.sshd.port, self.read(key))
    }

    pub fn path(&self, within: &str) -> String {
        self.directory.path().join(within).display().to_string()
    }

    fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap()
    }

    /// Writes the files, commits every change, and returns the commit.
    pub async fn commit(&self, repository: &str, files: &[(&str, &str)]) -> String {
        run(&format!("git init -q -b main {}", self.path(repository))).await;
        for (name, text) in files {
            let file = self.directory.path().join(repository).join(name);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, text).unwrap();
        }
        self.run(repository, "add --all").await;
        self.run(repository, "commit -q --allow-empty -m change").await;
        self.run(repository, "rev-parse HEAD").await.trim().into()
    }

    pub async fn run(&self, repository: &str, args: &str) -> String {
        run(&format!(
            "git -C {} -c user.name=test -c user.email=test@example.com {args}",
            self.path(repository)
        ))
        .await
    }
}

/// A server that accepts connections and sends nothing on them until the server is dropped.
pub struct Silent {
    pub host: String,
    connections: Arc<AtomicUsize>,
    _task: JoinSet<()>,
}

impl Silent {
    pub async fn start() -> Self {
        let (listener, address) = servers::listen().await;
        let connections = Arc::new(AtomicUsize::new(0));
        let mut task = JoinSet::new();
        let count = connections.clone();
        task.spawn(async move {
            let mut open = Vec::new();
            while let Ok(connection) = listener.accept().await {
                open.push(connection);
                count.store(open.len(), Ordering::Relaxed);
            }
        });
        Self { host: address.to_string(), connections, _task: task }
    }

    /// How many connections the server has accepted so far.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}

/// Runs git's own CGI program, for clients that have the token.
async fn http_backend(
    State(root): State<String>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<axum::body::Body> {
    let header = |name| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let login = BASE64_STANDARD.decode(header("authorization").trim_start_matches("Basic ")).unwrap();
    if !login.ends_with(format!(":{TOKEN}").as_bytes()) {
        return Response::builder().status(401).header("WWW-Authenticate", "Basic").body(().into()).unwrap();
    }
    let env = [
        ("GIT_PROJECT_ROOT", root.as_str()),
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", method.as_str()),
        ("PATH_INFO", uri.path()),
        ("QUERY_STRING", uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("HTTP_GIT_PROTOCOL", header("git-protocol")),
    ];
    let mut backend = servers::command("git http-backend");
    let mut child =
        backend.envs(env).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&body).await.unwrap();
    let output = child.wait_with_output().await.unwrap().stdout;
    let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    let mut response = Response::builder();
    for (name, value) in
        std::str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "))
    {
        response = if name == "Status" { response.status(&value[..3]) } else { response.header(name, value) };
    }
    response.body(output[end + 4..].to_vec().into()).unwrap()
}
