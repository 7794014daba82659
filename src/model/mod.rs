//! The data that the controller, the runner and the CLI share, and the rules that belong to it.
//!
//! Nothing here does I/O. [`crate::store`] reads and writes these types as Kubernetes objects.

pub mod account;
pub mod addresses;
pub mod author;
pub mod cause;
pub mod claim;
pub mod constraint;
pub mod creation;
pub mod data;
pub mod diff;
pub mod digest;
pub mod engines;
pub mod gzip;
pub mod hosts;
pub mod inputs;
pub mod invalid;
pub mod ledger;
pub mod links;
pub mod lock;
pub mod module;
pub mod notification;
pub mod options;
pub mod outline;
pub mod output_listing;
pub mod policy;
pub mod poll;
pub mod progress;
pub mod pull_request;
pub mod record;
pub mod report;
pub mod review;
pub mod run_history;
pub mod spec;
pub mod state;
pub mod tfstate;
pub mod watched_paths;
