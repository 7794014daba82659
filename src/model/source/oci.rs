//! A module that is an artifact in an OCI registry, and the login for the registry.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use oci_client::Reference;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest;
use crate::api::{OciSource, non_empty};
use crate::model::data::{Files, text_of};

/// Where the keys of `spec.source.oci.secretRef` go, within the runner's home directory.
pub const DIRECTORY: &str = ".docker/";
pub const DOCKER_CONFIG: &str = ".dockerconfigjson";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Module {
    /// With its registry's host, and no scheme.
    pub repository: String,
    /// `:tag` or `@digest`.
    pub reference: String,
    pub path: String,
}

impl Module {
    /// An error never quotes the URL, which may hold a password.
    pub fn new(spec: &OciSource, path: String) -> Result<Self, String> {
        let url = spec.url.trim().trim_end_matches('/');
        let repository = url.strip_prefix("oci://").unwrap_or(url);
        let has_no_reference = repository.split_once('/').is_some_and(|(_, name)| !name.contains([':', '@']));
        if !has_no_reference || repository.parse::<Reference>().is_err() {
            return Err(
                "spec.source.oci.url must be like oci://host/name, in lower case, with no tag and no login"
                    .into(),
            );
        }
        let reference = match (non_empty(&spec.tag).map(str::trim), non_empty(&spec.digest).map(str::trim)) {
            (Some(tag), None) if !tag.contains(['@', '/', ':']) => format!(":{tag}"),
            (None, Some(digest)) if digest::is_valid(digest) => format!("@{digest}"),
            _ => String::from(":"),
        };
        let module = Self { repository: repository.into(), reference, path };
        let error_message = "spec.source.oci needs either a tag such as v1.2.0, or a digest: sha256: and 64 hexadecimal digits";
        module.at(None).map(|_| module).ok_or_else(|| error_message.into())
    }

    /// What to pull: `digest` if there is one, and else what the spec names.
    pub fn at(&self, digest: Option<&str>) -> Option<Reference> {
        let reference = digest.map_or(self.reference.clone(), |digest| format!("@{digest}"));
        format!("{}{reference}", self.repository).parse().ok()
    }
}

/// The name and password for the registry at `host`. Logins for other hosts are never sent to that registry.
pub fn login(files: &Files, host: &str) -> Option<(String, String)> {
    let key = |key: &str| text_of(files, &format!("{DIRECTORY}{key}"));
    if let Some((name, password)) = key("username").zip(key("password")) {
        return Some((name.into(), password.into()));
    }
    let config: Value = serde_json::from_str(key(DOCKER_CONFIG)?).ok()?;
    let (_, entry) =
        config["auths"].as_object()?.iter().find(|(server, _)| host_in(server) == host_in(host))?;
    if let Some((name, password)) = entry["username"].as_str().zip(entry["password"].as_str()) {
        return Some((name.into(), password.into()));
    }
    let joined = String::from_utf8(BASE64_STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
    joined.split_once(':').map(|(name, password)| (name.into(), password.into()))
}

/// `docker login` writes a host, or for Docker Hub `https://index.docker.io/v1/`.
fn host_in(server: &str) -> &str {
    let address = server.split_once("://").map_or(server, |(_, rest)| rest);
    let host = address.split('/').next().unwrap_or_default();
    if host == "index.docker.io" { "docker.io" } else { host }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_login_goes_to_its_own_registry_alone() {
        let auths = json!({"a.test:5000": {"auth": "dTpwOnE="}, "https://index.docker.io/v1/": {"username": "d", "password": "e"}});
        let config = ByteString(format!("\u{feff}{}\r\n", json!({"auths": auths})).into());
        let files = [(format!("{DIRECTORY}{DOCKER_CONFIG}"), config)].into();
        assert_eq!(login(&files, "a.test:5000"), Some(("u".into(), "p:q".into())));
        assert_eq!(login(&files, "docker.io"), Some(("d".into(), "e".into())));
        assert_eq!((login(&files, "a.test"), login(&files, "b.test:5000")), (None, None));
    }
}
