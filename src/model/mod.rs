//! The data that the controller, the runner and the CLI share, and the rules that belong to it.
//!
//! Nothing here does I/O. [`crate::store`] reads and writes these types as Kubernetes objects.

pub mod data;
pub mod gzip;
pub mod inputs;
pub mod invalid;
pub mod ledger;
pub mod lock;
pub mod module;
pub mod outline;
pub mod record;
pub mod report;
pub mod spec;
pub mod state;
pub mod tfstate;
