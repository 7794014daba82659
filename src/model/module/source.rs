//! Where a module's code comes from.

use serde::{Deserialize, Serialize};

use super::git;

/// A module's text, or where to get it.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Hcl(String),
    Json(String),
    Git(git::Module),
}

impl Source {
    /// Whether `text` has the form of an exact revision of some kind of source. A run reports the revision
    /// that it fetched, and what a run reports is not trusted.
    pub fn is_revision(text: &str) -> bool {
        git::is_commit(text)
    }

    /// The name and content of the file that the engine gets for an inline module.
    pub fn file(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Hcl(text) => Some(("main.tf", text)),
            Self::Json(text) => Some(("main.tf.json", text)),
            Self::Git(_) => None,
        }
    }

    pub fn git(&self) -> Option<&git::Module> {
        match self {
            Self::Git(module) => Some(module),
            Self::Hcl(_) | Self::Json(_) => None,
        }
    }

    /// Where the code is fetched from. Credentials for one origin must not be sent to another.
    pub fn origin(&self) -> Option<&str> {
        match self {
            Self::Git(module) => Some(&module.url),
            Self::Hcl(_) | Self::Json(_) => None,
        }
    }
}
