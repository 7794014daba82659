//! What a module declares, and how values pass into and out of it. Everything here is pure.

mod declarations;
pub mod outputs;
pub mod providers;
pub mod variables;

pub use declarations::{Declarations, Shape};
use serde::{Deserialize, Serialize};

/// The text of a module.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Hcl(String),
    Json(String),
}

impl Source {
    /// The name and content of the file that the engine gets.
    pub fn file(&self) -> (&'static str, &str) {
        match self {
            Self::Hcl(text) => ("main.tf", text),
            Self::Json(text) => ("main.tf.json", text),
        }
    }
}
