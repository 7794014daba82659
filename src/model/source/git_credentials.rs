//! The contents of the Secret of `gitCredentialsSecretReference`, read from a run's files.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::git::Url;
use crate::model::data::{Files, text_of};

/// Where the Secret's keys go, within the runner's home directory.
pub const DIRECTORY: &str = ".ssh/";
/// The keys that Flux uses, so that one Secret can serve both Flux and this controller.
pub const GITHUB_APP_KEYS: [&str; 3] = ["githubAppID", "githubAppInstallationID", "githubAppPrivateKey"];

#[derive(Clone, Copy)]
pub struct Credentials<'a> {
    pub files: &'a Files,
    /// The repository's URL, if the module is in a repository.
    pub url: Option<&'a str>,
}

pub struct GithubApp<'a> {
    pub id: &'a str,
    pub installation: &'a str,
    pub private_key: &'a str,
    pub api_url: String,
}

impl<'a> Credentials<'a> {
    pub fn key(&self, key: &str) -> Option<&'a str> {
        text_of(self.files, &format!("{DIRECTORY}{key}"))
    }

    pub fn github_app(&self) -> Option<GithubApp<'a>> {
        let [id, installation, private_key] = GITHUB_APP_KEYS.map(|key| self.key(key));
        let api_url = match (self.key("githubAppBaseURL"), self.web_host()) {
            (Some(url), _) => url.trim_end_matches('/').into(),
            (None, "github.com") => "https://api.github.com".into(),
            (None, host) if host.ends_with(".ghe.com") => format!("https://api.{host}"),
            (None, host) => format!("https://{host}/api/v3"),
        };
        Some(GithubApp { id: id?, installation: installation?, private_key: private_key?, api_url })
    }

    /// The lines of a git credentials store. Git offers each login only to the host in its line.
    pub fn logins(&self, app_token: Option<&str>) -> String {
        let of_app =
            app_token.map(|token| format!("https://x-access-token:{}@{}", encode(token), self.web_host()));
        let listed = self.key(".git-credentials").map(|lines| lines.replace('\r', ""));
        of_app.or_else(|| self.login()).into_iter().chain(listed).map(|line| line + "\n").collect()
    }

    fn web_url(&self) -> Option<Url<'a>> {
        Url::parse(self.url?).ok().filter(Url::is_web)
    }

    fn web_host(&self) -> &'a str {
        self.web_url().map_or("github.com", |url| url.host)
    }

    /// The line for the repository's own host.
    fn login(&self) -> Option<String> {
        let url = self.web_url()?;
        let userinfo = match (self.key("token").or(self.key("password")), url.userinfo) {
            (Some(password), _) => {
                let user = self.key("username").map(encode);
                let in_url = url.userinfo.and_then(|userinfo| userinfo.split(':').next());
                format!("{}:{}", user.as_deref().or(in_url).unwrap_or("git"), encode(password))
            }
            (None, Some(userinfo)) if userinfo.contains(':') => userinfo.to_owned(),
            (None, userinfo) => format!("{}:", userinfo?),
        };
        Some(format!("{}://{userinfo}@{}", url.scheme, url.host))
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
