//! What a run reports: the engine's events, the log, and the masking that keeps secrets out of both.

pub mod creations;
pub mod diagnostic;
pub mod failure;
pub mod mask;
pub mod names;
pub mod pace;
pub mod transcript;
