//! The data that the controller, the runner and the CLI share, and the rules that belong to it.
//!
//! Nothing here does I/O. [`crate::store`] reads and writes these types as Kubernetes objects.

pub mod addresses;
pub mod data;
pub mod gzip;
pub mod hosts;
pub mod invalid;
pub mod key;
pub mod ledger;
pub mod module;
pub mod notification;
pub mod plan;
pub mod policy;
pub mod poll;
pub mod pull_request;
pub mod run;
pub mod set;
pub mod source;
pub mod spec;
pub mod state;
pub mod terragrunt;
pub mod tree;
