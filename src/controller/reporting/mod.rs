//! Reporting to users, for any kind: conditions, Events, and the patches that write status.

pub mod condition;
pub mod event_message;
pub mod events;
pub mod patches;
