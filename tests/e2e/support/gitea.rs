//! A real Gitea. One user owns all repositories, and is the administrator.

use tempfile::TempDir;

use super::browser::http;
use super::servers::{self, Daemon, NOBODY, NODE};
use super::{Value, json};

pub const USER: &str = "team";
pub const PASSWORD: &str = "canary-gitea-password";

pub struct Gitea {
    server: Daemon,
    _directory: TempDir,
}

impl Gitea {
    pub async fn start() -> Self {
        let directory = servers::directory();
        let root = directory.path().display().to_string();
        let gitea = |args: &str| {
            let mut command =
                servers::command(&format!("gitea --work-path {root} --config {root}/app.ini {args}"));
            command.uid(NOBODY).gid(NOBODY).current_dir(&root).env("HOME", &root).env("USER", "nobody");
            command
        };
        let server = Daemon::start(|port| {
            // With its queues on disk, an idle Gitea takes seconds to send a webhook.
            let settings = format!(
                "RUN_USER = nobody\n[server]\nHTTP_ADDR = {NODE}\nHTTP_PORT = {port}\nROOT_URL = http://{NODE}:{port}/\n\
                 LOCAL_ROOT_URL = http://{NODE}:{port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\nLFS_START_SERVER = true\n\
                 [database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$1000$50\n\
                 [repository]\nENABLE_PUSH_CREATE_USER = true\n[webhook]\nALLOWED_HOST_LIST = 10.96.0.0/12\n\
                 [cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n\
                 [queue]\nTYPE = channel\n"
            );
            std::fs::write(format!("{root}/app.ini"), settings).unwrap();
            std::os::unix::fs::chown(format!("{root}/app.ini"), Some(NOBODY), None).unwrap();
            gitea("web")
        })
        .await;
        let user = format!(
            "admin user create --username {USER} --password {PASSWORD} --email team@example.com --must-change-password=false --admin"
        );
        let made = gitea(&user).output().await.unwrap();
        assert!(made.status.success(), "{made:?}");
        Self { server, _directory: directory }
    }

    pub fn host(&self) -> String {
        format!("{NODE}:{}", self.server.port)
    }

    pub fn url(&self, repository: &str) -> String {
        format!("http://{}/{USER}/{repository}.git", self.host())
    }

    /// The first push to this URL creates a private repository.
    pub fn push_url(&self, repository: &str) -> String {
        self.url(repository).replace("://", &format!("://{USER}:{PASSWORD}@"))
    }

    pub fn credentials(&self) -> Value {
        json!({"username": USER, "password": PASSWORD})
    }

    pub async fn add_webhook(&self, repository: &str, url: &str, secret: &str) {
        let config = json!({"url": url, "content_type": "json", "secret": secret});
        let hook = json!({"type": "gitea", "active": true, "events": ["push", "pull_request_only", "pull_request_comment"], "config": config});
        self.api(USER, "POST", &format!("/repos/{USER}/{repository}/hooks"), hook).await;
    }

    pub async fn add_user(&self, user: &str) {
        let account = json!({"username": user, "email": format!("{user}@example.com"), "password": PASSWORD, "must_change_password": false});
        self.api(USER, "POST", "/admin/users", account).await;
    }

    /// `permission` is `read` or `write`.
    pub async fn add_collaborator(&self, repository: &str, user: &str, permission: &str) {
        self.add_user(user).await;
        let path = format!("/repos/{USER}/{repository}/collaborators/{user}");
        self.api(USER, "PUT", &path, json!({"permission": permission})).await;
    }

    /// Creates a token with the scopes that the docs name.
    pub async fn token(&self, user: &str, name: &str) -> String {
        let token = json!({"name": name, "scopes": ["read:user", "write:issue", "write:repository"]});
        self.api(user, "POST", &format!("/users/{user}/tokens"), token).await["sha1"].as_str().unwrap().into()
    }

    /// A comment's Markdown, as HTML.
    pub async fn render(&self, text: &str) -> String {
        let html = self.api(USER, "POST", "/markdown", json!({"Text": text, "Mode": "comment"})).await;
        html.as_str().unwrap().into()
    }

    pub async fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.try_api(user, method, path, body).await.unwrap()
    }

    pub async fn try_api(&self, user: &str, method: &str, path: &str, body: Value) -> Result<Value, String> {
        let request = http().request(method.parse().unwrap(), format!("http://{}/api/v1{path}", self.host()));
        let request = request.basic_auth(user, Some(PASSWORD)).header("content-type", "application/json");
        let response =
            request.body(if body.is_null() { String::new() } else { body.to_string() }).send().await.unwrap();
        let status = response.status();
        let text = response.text().await.unwrap();
        if status.is_success() {
            Ok(serde_json::from_str(&text).unwrap_or(text.into()))
        } else {
            Err(format!("{method} {path}: {status} {text}"))
        }
    }
}
