//! What an Event says.

/// An Event.
#[derive(Clone, Debug, PartialEq)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl Notice {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { is_warning: false, reason: reason.into(), message }
    }

    pub fn warning(reason: &str, message: String) -> Self {
        Self { is_warning: true, reason: reason.into(), message }
    }
}
