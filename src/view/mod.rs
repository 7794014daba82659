//! What a person is shown of a Configuration, and what they can do to it. The CLI and the console both use this, so
//! that they cannot disagree. All of it acts with that person's own rights.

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
pub mod status;
pub mod steering;
