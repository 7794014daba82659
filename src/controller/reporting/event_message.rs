//! What an Event says.

/// An Event.
#[derive(Clone, Debug, PartialEq)]
pub struct EventMessage {
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

impl EventMessage {
    pub fn normal(reason: &str, message: String) -> Self {
        Self { is_warning: false, reason: reason.into(), message }
    }

    pub fn warning(reason: &str, message: String) -> Self {
        Self { is_warning: true, reason: reason.into(), message }
    }
}
