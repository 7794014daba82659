//! Reconciling a Configuration.
//!
//! ```text
//! observe ▶ Observed ▶ decide ▶ Decision ▶ act ▶ status
//! ```
//!
//! The data flows one way. [`observe`] reads everything about one Configuration. [`decide`] holds all the
//! rules and does no I/O: it returns the writes to make, as effects. [`act`] performs those, and
//! [`status`] shows the result. [`reconcile()`] calls them in that order.

mod act;
mod decide;
mod observe;
mod observed;
mod reconcile;
#[cfg(test)]
mod simulation;
mod status;

pub use self::reconcile::reconcile;
