//! Which messages the Notifiers get. A reconcile calls [`run::of_run`] when a run ends, and
//! [`status::of_status_change`] before it writes status.

pub mod run;
pub mod status;
