//! One run: its kind, its inputs, its report, and what is kept after the run.

pub mod account;
pub mod author;
pub mod cause;
pub mod creation;
pub mod engines;
pub mod history;
pub mod inputs;
pub mod kind;
pub mod options;
pub mod progress;
pub mod record;
pub mod releases;
pub mod report;
pub mod review;
pub mod rules;
pub mod tool;
