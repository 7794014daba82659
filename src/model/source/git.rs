//! A module in a git repository. The checks here ensure that git's command line treats each value as data.

use serde::{Deserialize, Serialize};

use crate::api::{GitRef, non_empty};
use crate::model::invalid::{Checked, Invalid};

/// Linux's limit on the length of a path. Git treats a ref as a path.
const MAX_REF_NAME: usize = 4096;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Module {
    pub url: String,
    /// Relative, with no `.` or `..`. Empty is the repository's root.
    pub path: String,
    pub revision: Revision,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub submodules: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lfs: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Revision {
    DefaultBranch,
    Branch(String),
    Tag(String),
    /// The hash may be abbreviated.
    Commit(String),
}

impl Module {
    /// An error names the field, and never quotes the URL, which may hold a password.
    pub fn new(url: &str, path: String, reference: &GitRef) -> Checked<Self> {
        let at = |field| move |why: String| Invalid::new(why + ".").at(&[field]);
        let url = url.trim();
        Url::parse(url).map_err(|why| format!("spec.remote {why}")).map_err(at("remote"))?;
        let revision = Revision::of(reference).map_err(at("gitRef"))?;
        Ok(Self { url: url.into(), path, revision, submodules: false, lfs: false })
    }
}

impl Revision {
    fn of(reference: &GitRef) -> Result<Self, String> {
        let written = |field| non_empty(field).map(str::trim).filter(|text| !text.is_empty());
        let named = |field: &str, name: &str| {
            let error_message =
                || format!("spec.gitRef.{field} is {name:?}, which git does not allow as a name");
            is_ref_name(name).then(|| name.to_owned()).ok_or_else(error_message)
        };
        match (written(&reference.commit), written(&reference.tag), written(&reference.branch)) {
            (Some(hash), ..) if (4..=64).contains(&hash.len()) && is_hex(hash) => {
                Ok(Self::Commit(hash.to_ascii_lowercase()))
            }
            (Some(other), ..) => Err(format!("spec.gitRef.commit is {other:?}, which is not a commit hash")),
            (None, Some(tag), _) => named("tag", tag).map(Self::Tag),
            (None, None, Some(branch)) => named("branch", branch).map(Self::Branch),
            (None, None, None) => Ok(Self::DefaultBranch),
        }
    }

    /// What to ask the server for.
    pub fn refspec(&self) -> String {
        match self {
            Self::DefaultBranch => "HEAD".into(),
            Self::Branch(name) => format!("refs/heads/{}", name.strip_prefix("refs/heads/").unwrap_or(name)),
            Self::Tag(name) => format!("refs/tags/{}", name.strip_prefix("refs/tags/").unwrap_or(name)),
            Self::Commit(hash) => hash.clone(),
        }
    }
}

pub fn is_commit(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && is_hex(text)
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The rules of `git check-ref-format` that keep a name from being an option or a refspec.
fn is_ref_name(name: &str) -> bool {
    let is_special = |c: char| c.is_control() || c.is_whitespace() || r"~^:?*[\".contains(c);
    let is_plain = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.len() <= MAX_REF_NAME
        && !name.starts_with('-')
        && !name.contains(is_special)
        && !name.contains("..")
        && !name.contains("@{")
        && name.split('/').all(is_plain)
}

/// The parts of a clone URL.
#[derive(Debug, PartialEq)]
pub struct Url<'a> {
    pub scheme: &'a str,
    /// Still percent-encoded.
    pub userinfo: Option<&'a str>,
    /// With its port, if any.
    pub host: &'a str,
    pub path: &'a str,
}

impl<'a> Url<'a> {
    pub const SCHEMES: [&'static str; 4] = ["https", "http", "ssh", "git"];

    pub fn parse(text: &'a str) -> Result<Self, &'static str> {
        const FORMS: &str =
            "must start with https://, http://, ssh:// or git://, or be of the form user@host:path";
        if text.contains(|c: char| c.is_control() || c.is_whitespace()) {
            return Err("has a space or a control character in it");
        }
        if text.starts_with("git::") || text.contains("?ref=") {
            return Err(
                "is a Terraform module source. Give the plain clone URL, with spec.path and spec.gitRef",
            );
        }
        let (scheme, authority, path) = match (text.split_once("://"), text.split_once(':')) {
            (Some((scheme, rest)), _) if Self::SCHEMES.contains(&scheme) => {
                let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
                (scheme, authority, path)
            }
            // `name::address` would have git run the program `git-remote-name`.
            (None, Some((authority, path))) if !authority.contains('/') && !path.starts_with(':') => {
                ("ssh", authority, path)
            }
            _ => return Err(FORMS),
        };
        let (userinfo, host) = authority.rsplit_once('@').map_or((None, authority), |(a, b)| (Some(a), b));
        let is_host = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
        let is_an_option = [authority, host, path].iter().any(|part| part.starts_with('-'));
        if host.is_empty() || !host.chars().all(is_host) || is_an_option {
            return Err(FORMS);
        }
        Ok(Self { scheme, userinfo, host, path })
    }

    pub fn is_web(&self) -> bool {
        self.scheme.starts_with("http")
    }

    /// The host as written in an allow-list: with its port, unless the port is the scheme's default.
    pub fn listed_host(&self) -> &'a str {
        let port = match self.scheme {
            "https" => ":443",
            "http" => ":80",
            "ssh" => ":22",
            _ => ":9418",
        };
        self.host.strip_suffix(port).unwrap_or(self.host)
    }

    /// The same for every URL by which one forge offers one repository.
    pub fn identity(&self) -> String {
        format!("{}/{}", self.forge_host(), self.path.trim_matches('/').trim_end_matches(".git"))
            .to_ascii_lowercase()
    }

    /// The host with no port. GitHub and GitLab serve SSH on port 443 under separate host names.
    pub fn forge_host(&self) -> &str {
        match self.host.rsplit_once(':').map_or(self.host, |(name, _)| name) {
            "ssh.github.com" => "github.com",
            "altssh.gitlab.com" => "gitlab.com",
            name => name,
        }
    }

    /// Whether git is sure to find the same host in the URL. Git decodes escapes first, and looks for `@[`
    /// anywhere.
    pub fn is_unambiguous(&self) -> bool {
        let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-._~/+".contains(c));
        let user = self.userinfo.unwrap_or_default();
        self.is_web() || (is_plain(user) && is_plain(&self.path.replace("%20", "")))
    }
}

/// `url` without the name and password of a web URL. Git gets those from its credential helper.
pub fn without_login(url: &str) -> String {
    match Url::parse(url).ok().filter(Url::is_web) {
        Some(Url { scheme, host, path, .. }) => format!("{scheme}://{host}/{path}"),
        None => url.into(),
    }
}

/// `url` without anything that may be a secret, even if it is not valid.
pub fn for_display(url: &str) -> String {
    let url = match url.split_once("://") {
        Some((scheme, rest)) => format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default()),
        None => url.into(),
    };
    url.split('?').next().unwrap_or_default().into()
}

/// The copy on Gitee of a repository on GitHub, for `GITHUB_BLOCKED`.
pub fn on_gitee(url: &str) -> Option<String> {
    let path = url.strip_prefix("https://github.com/")?.trim_end_matches('/');
    match path.split('/').collect::<Vec<_>>()[..] {
        ["kubevela-contrib", ..] => Some(format!("https://gitee.com/{path}")),
        [_, repository] => Some(format!("https://gitee.com/kubevela-terraform-source/{repository}")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn revision(reference: serde_json::Value) -> Result<String, String> {
        Revision::of(&serde_json::from_value(reference).unwrap()).map(|revision| revision.refspec())
    }

    #[test]
    fn only_a_url_on_a_network_is_fetched() {
        for (url, host) in [
            ("https://user:p%40ss@example.com:8443/a.git", "example.com:8443"),
            ("ssh://git@[::1]:22/a", "[::1]:22"),
            ("git@example.com:a/b.git", "example.com"),
            ("git-server:a.git", "git-server"),
        ] {
            assert_eq!(Url::parse(url).unwrap().host, host);
        }
        for url in [
            "/etc",
            "../a",
            "./a:b",
            "file:///etc",
            "ext::sh",
            "fd::3",
            "--upload-pack=x:y",
            "ssh://-oProxyCommand=x/a",
            "a@-b:c",
            "host:-x",
            "https://a/b c",
            "https:///a",
            "git::https://a/b",
            "https://a/b?ref=v1",
            "ext::a://b",
        ] {
            assert!(Url::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn no_secret_is_displayed_of_a_url_that_is_valid_or_not() {
        for (url, shown) in [
            ("https://ann:se/cr?et@forge.test/a.git", "https://forge.test/a.git"),
            ("git::https://ann:secret@forge.test/a?ref=v1", "git::https://forge.test/a"),
            ("ssh://ann:secret@forge.test/a", "ssh://forge.test/a"),
            ("git@forge.test:a.git?sshkey=secret", "git@forge.test:a.git"),
        ] {
            assert_eq!(for_display(url), shown);
        }
    }

    #[test]
    fn the_host_that_is_checked_is_the_one_that_git_is_given() {
        assert_eq!(without_login("https://inner.test#@forge.test/a.git"), "https://forge.test/a.git");
        for url in
            ["ssh://inner.test%2f@forge.test/a", "ssh://forge.test/a@[inner.test]/b", "forge.test:a%40%5bb"]
        {
            assert!(!Url::parse(url).unwrap().is_unambiguous(), "{url}");
        }
        for url in
            ["git@Forge.test:a/b.git", "ssh://git@forge.test:22/a/b", "https://u:p@forge.test:443/a/b.git/"]
        {
            let url = Url::parse(url).unwrap();
            assert!(url.is_unambiguous() && url.listed_host().eq_ignore_ascii_case("forge.test"));
            assert_eq!(url.identity(), "forge.test/a/b");
        }
    }

    #[test]
    fn a_commit_wins_over_a_tag_and_a_tag_over_a_branch() {
        assert_eq!(revision(json!({"commit": "ABC123", "tag": "t", "branch": "b"})).unwrap(), "abc123");
        assert_eq!(revision(json!({"commit": "", "tag": "v1", "branch": "b"})).unwrap(), "refs/tags/v1");
        assert_eq!(revision(json!({"branch": "a/b\n"})).unwrap(), "refs/heads/a/b");
        assert_eq!(revision(json!({"branch": "", "tag": " "})).unwrap(), "HEAD");
        for name in ["--upload-pack=x", "a:b", "a..b", "*", "a b", "a/", "@{-1}"] {
            assert!(revision(json!({"branch": name})).is_err() && revision(json!({"commit": name})).is_err());
        }
    }

    #[test]
    fn github_has_its_copies_on_gitee_and_nothing_is_rewritten_to_nothing() {
        let rewritten = |path: &str| on_gitee(&format!("https://github.com/{path}"));
        assert_eq!(rewritten("kubevela-contrib/m.git").unwrap(), "https://gitee.com/kubevela-contrib/m.git");
        assert_eq!(rewritten("a/b/").unwrap(), "https://gitee.com/kubevela-terraform-source/b");
        assert_eq!((rewritten("a/b/c"), on_gitee("https://example.com/a/b")), (None, None));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1024))]

        #[test]
        fn a_url_is_never_an_option_a_helper_or_a_local_path(url in "(-|/|:|@|\\.|a|ext|file|ssh|://){0,8}") {
            if Url::parse(&url).is_ok() {
                let start = url.split([':', '/']).next().unwrap();
                prop_assert!(!start.starts_with('-') && url[start.len()..].starts_with(':'));
                prop_assert!(!url[start.len()..].starts_with("::") && !url.starts_with("file://"));
            }
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn whatever_is_accepted_is_neither_an_option_nor_a_second_word(start in "|https://|ssh://|a@b:|ext::|-", url in crate::testing::awkward_text(), name in crate::testing::awkward_text()) {
            if let Ok(found) = Url::parse(&(start + &url)) {
                assert!(Url::SCHEMES.contains(&found.scheme) && !found.host.starts_with('-') && !url.contains([' ', '\n']));
            }
            if let Ok(revision) = Revision::of(&GitRef { tag: Some(name), ..GitRef::default() }) {
                assert!(!revision.refspec().starts_with(['-', '+']) && !revision.refspec().contains([':', '*', ' ', '\n']));
            }
        }
    }
}
