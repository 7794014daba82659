//! Reconciling a Configuration.
//!
//! ```text
//! observe ▶ Observed ▶ decide ▶ Decision ▶ act ▶ status
//! ```
//!
//! The data flows one way. [`observe`] reads everything about one Configuration. [`decide`] holds all the
//! rules, does no I/O, and returns the writes to make, as effects. [`act`] performs the effects, and
//! [`status`] shows the result. [`reconcile`] calls these modules in that order, and [`reconciler`] decides
//! when to reconcile.

mod act;
mod cache;
mod checkpoint;
mod decide;
mod index;
mod leader;
mod metrics;
mod observe;
mod observed;
mod reconcile;
mod reconciler;
#[cfg(test)]
mod simulation;
mod slots;
mod status;

pub use self::leader::Collaborators;
pub use self::metrics::ConfigurationMetrics;
pub use self::reconciler::ConfigurationReconciler;
