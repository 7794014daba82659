//! What a module comes with: new commits, Flux artifacts and engine versions.

pub mod artifacts;
pub mod commits;
pub mod engines;
