//! Who is behind a run, and how far that is proven.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Author {
    pub of: AuthorAction,
    pub name: String,
    pub proof: Proof,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum AuthorAction {
    Edit,
    Request,
    Commit,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Proof {
    /// Admission has verified that the name is the caller's.
    Proven,
    /// Whoever wrote the annotation or the commit could have written any name.
    Unproven,
    /// Kubernetes records no user. The name is the field manager's, which is what the client calls itself.
    FieldManager,
}

impl Author {
    pub fn new(of: AuthorAction, name: &str, proof: Proof) -> Self {
        Self { of, name: text::line(name, 200), proof }
    }
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.of {
            AuthorAction::Edit => "edited",
            AuthorAction::Request => "requested",
            AuthorAction::Commit => "committed",
        };
        match self.proof {
            Proof::Proven => write!(f, "{verb} by {}", self.name),
            Proof::Unproven => write!(f, "{verb} by {} (unproven)", self.name),
            Proof::FieldManager => write!(f, "{verb} with {} (user unknown)", self.name),
        }
    }
}
