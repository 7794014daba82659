//! Where a module's code comes from.

pub mod constraint;
pub mod digest;
pub mod flux;
pub mod git;
pub mod git_credentials;
pub mod oci;
pub mod path;
pub mod registry;
pub mod watched_paths;

use serde::{Deserialize, Serialize};

use super::data::{DataKind, Files};

/// A module's text, or where to get it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Hcl(String),
    Json(String),
    Git(git::Module),
    Oci(oci::Module),
    Registry(registry::Module),
    Object(Object),
    Flux(flux::Module),
}

/// A module whose files are the keys of a ConfigMap or a Secret.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Object {
    pub kind: DataKind,
    pub name: String,
    /// `files` and `revision` are empty until the object has been read.
    pub files: Files,
    pub revision: String,
}

impl Source {
    /// Whether `text` has the form of an exact revision of some kind of source. A run reports the revision
    /// that it fetched, and what a run reports is not trusted.
    pub fn is_revision(text: &str) -> bool {
        text.len() <= 300
            && text.starts_with(char::is_alphanumeric)
            && text.chars().all(|c| c.is_alphanumeric() || c.is_ascii_graphic())
    }

    /// The name and content of the file that the engine gets for an inline module.
    pub fn file(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Hcl(text) => Some(("main.tf", text)),
            Self::Json(text) => Some(("main.tf.json", text)),
            _ => None,
        }
    }

    pub fn git(&self) -> Option<&git::Module> {
        if let Self::Git(module) = self { Some(module) } else { None }
    }

    /// Whether two runs may fetch different code although the spec is the same.
    pub fn can_move(&self) -> bool {
        match self {
            Self::Git(module) => !matches!(module.revision, git::Revision::Commit(_)),
            Self::Oci(_) | Self::Registry(_) => true,
            Self::Hcl(_) | Self::Json(_) | Self::Object(_) | Self::Flux(_) => false,
        }
    }

    /// The digest of the source's Flux artifact.
    pub fn artifact(&self) -> Option<&str> {
        if let Self::Flux(module) = self { Some(&module.artifact.as_ref()?.digest) } else { None }
    }

    /// The module's directory within what is fetched.
    pub fn path(&self) -> &str {
        match self {
            Self::Git(git::Module { path, .. })
            | Self::Oci(oci::Module { path, .. })
            | Self::Registry(registry::Module { path, .. })
            | Self::Flux(flux::Module { path, .. }) => path,
            Self::Hcl(_) | Self::Json(_) | Self::Object(_) => "",
        }
    }

    /// Where the code is fetched from. Credentials for one origin must not be sent to another.
    pub fn origin(&self) -> Option<&str> {
        match self {
            Self::Git(module) => Some(&module.url),
            Self::Oci(module) => Some(&module.repository),
            Self::Registry(module) => Some(&module.address),
            Self::Hcl(_) | Self::Json(_) | Self::Object(_) | Self::Flux(_) => None,
        }
    }
}
