//! What a user is shown of a Configuration, and the actions on a Configuration. The CLI and the console both
//! use this module, so that they cannot disagree. Every request uses the user's own permissions.

pub mod cluster;
pub mod error;
pub mod graph;
pub mod installation;
pub mod outputs;
pub mod plan;
pub mod policies;
pub mod report;
pub mod review;
pub mod rights;
pub mod runs;
pub mod sets;
pub mod status;
pub mod steering;
