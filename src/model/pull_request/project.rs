//! A repository as its forge's API knows it.

use crate::api::names::ObjectName;
use crate::api::{Forge, PullRequestOptions, non_empty};
use crate::model::key::Key;
use crate::model::source::git::Url;

#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub forge: Forge,
    /// With no slash at its end.
    pub api_url: String,
    /// Such as `owner/name`.
    pub path: String,
}

impl Project {
    /// An error never quotes a URL, which may hold a password.
    pub fn new(remote: &str, options: &PullRequestOptions) -> Result<Self, String> {
        let remote = Url::parse(remote).map_err(|why| format!("spec.remote {why}."))?;
        let api_url = non_empty(&options.api_url).map_or_else(
            || default_api_url(options.forge, &remote),
            |url| url.trim().trim_end_matches('/').into(),
        );
        let is_plain = |url: &Url| url.is_web() && url.userinfo.is_none() && !url.path.contains(['?', '#']);
        let api = Url::parse(&api_url).ok().filter(is_plain);
        let api = api.ok_or(
            "spec.git.pullRequests.apiUrl must be an https:// or http:// URL, with no login and no query.",
        )?;

        let steps: Vec<_> = remote.path.trim_matches('/').trim_end_matches(".git").split('/').collect();
        // A forge may be served below a path, and only GitLab has groups within groups.
        let prefix: Vec<_> = api.path.split('/').take_while(|segment| *segment != "api").collect();
        let steps = match options.forge {
            Forge::GitLab if remote.is_web() => steps.strip_prefix(&prefix[..]).unwrap_or(&steps),
            Forge::GitLab => &steps[..],
            Forge::GitHub | Forge::Gitea => &steps[steps.len().saturating_sub(2)..],
        };
        let is_name = |step: &&str| {
            !["", ".", ".."].contains(step)
                && step.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if steps.len() < 2 || !steps.iter().all(is_name) {
            return Err(
                "spec.remote must end in the repository's owner and name, for spec.git.pullRequests.".into(),
            );
        }
        Ok(Self { forge: options.forge, path: steps.join("/"), api_url })
    }

    /// The key is the same for everything that refers to this repository.
    pub fn key(&self) -> ObjectName {
        let identity = (self.forge, self.api_url.to_lowercase(), self.path.to_lowercase());
        ObjectName::new("", format!("{:.32}", Key::default().digest(&identity)))
    }
}

fn default_api_url(forge: Forge, remote: &Url) -> String {
    let (scheme, host) =
        if remote.is_web() { (remote.scheme, remote.host) } else { ("https", remote.forge_host()) };
    match forge {
        Forge::GitHub if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
        Forge::GitHub => format!("{scheme}://{host}/api/v3"),
        Forge::GitLab => format!("{scheme}://{host}/api/v4"),
        Forge::Gitea => format!("{scheme}://{host}/api/v1"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_api_and_the_path_follow_from_the_remote() {
        for (forge, remote, api, expected) in [
            ("github", "git@github.com:a/b.git", None, Some("https://api.github.com a/b")),
            ("github", "https://u:p@ghe.test/a/b/", None, Some("https://ghe.test/api/v3 a/b")),
            (
                "gitlab",
                "ssh://git@gitlab.test:2222/a/b/c.git",
                None,
                Some("https://gitlab.test/api/v4 a/b/c"),
            ),
            (
                "gitlab",
                "https://x.test/lab/a/b/c.git",
                Some("https://x.test/lab/api/v4/"),
                Some("https://x.test/lab/api/v4 a/b/c"),
            ),
            (
                "gitea",
                "http://x.test:3000/tea/a/b.git",
                Some("http://x.test:3000/tea/api/v1"),
                Some("http://x.test:3000/tea/api/v1 a/b"),
            ),
            ("gitea", "https://x.test/b.git", None, None),
            ("gitea", "https://x.test/../b.git", None, None),
            ("gitea", "https://x.test/a/b.git", Some("https://u:p@x.test/api/v1"), None),
        ] {
            let options =
                serde_json::from_value(json!({"forge": forge, "secretRef": {"name": "s"}, "apiUrl": api}))
                    .unwrap();
            let found = Project::new(remote, &options)
                .ok()
                .map(|project| format!("{} {}", project.api_url, project.path));
            assert_eq!(found.as_deref(), expected, "{remote}");
        }
    }
}
