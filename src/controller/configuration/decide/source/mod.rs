//! Changes in a module's source: new commits, Flux artifacts and engine versions.

pub mod artifacts;
pub mod commits;
pub mod engines;
