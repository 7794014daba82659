//! A run from its start to its conclusion.
//!
//! ```text
//! candidate ▶ gates ▶ start ▶ follow (by its phase) ▶ conclude ▶ report
//! ```

pub mod answer;
pub mod candidate;
mod causes;
mod checks;
pub mod conclude;
mod doubt;
mod engines;
mod finding;
pub mod follow;
mod gates;
mod guardrails;
mod head_plan;
mod outcome;
mod phase;
pub mod pods;
pub mod report;
mod scope;
pub mod start;
mod task;
pub mod tidy;
pub mod unrecorded;
mod upgrade;
