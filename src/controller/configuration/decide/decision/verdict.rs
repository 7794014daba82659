//! What `Ready` says.

use crate::api::Reason;

/// The reason and the message of the `Ready` condition.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    pub message: String,
    /// How many attempts in a row have failed.
    pub failures: u32,
    /// Says which Provider, Secret, dependency or output the Configuration lacks.
    pub missing: Option<String>,
}

impl Verdict {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), failures: 0, missing: None }
    }
}
