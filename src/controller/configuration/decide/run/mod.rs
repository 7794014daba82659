//! A run from its start to its conclusion.
//!
//! ```text
//! candidate ▶ gates ▶ start ▶ follow (by its phase) ▶ conclude ▶ report
//! ```

pub mod candidate;
pub mod conclude;
mod finding;
pub mod follow;
mod gates;
mod outcome;
mod phase;
pub mod pods;
pub mod report;
pub mod start;
mod upgrade;
