//! An error or a warning that `lint` reports for one line.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub line: u64,
    /// `error` or `warning`.
    pub severity: &'static str,
    pub message: String,
}

impl Finding {
    pub fn error(line: u64, message: impl Into<String>) -> Self {
        Self { line, severity: "error", message: message.into() }
    }

    pub fn warning(line: u64, message: impl Into<String>) -> Self {
        Self { line, severity: "warning", message: message.into() }
    }

    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }
}
