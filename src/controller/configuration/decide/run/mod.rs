//! A run from its start to its conclusion.
//!
//! ```text
//! candidate ▶ gates ▶ start ▶ follow (by its phase) ▶ conclude ▶ report
//! ```

mod causes;
pub mod cleanup;
pub mod conclude;
pub mod follow;
mod gates;
mod phase;
pub mod pods;
pub mod report;
pub mod start;
mod task;
mod upgrade;
