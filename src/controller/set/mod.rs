//! The ConfigurationSet's reconciler. It keeps a Configuration for each root module of a repository, and gives each
//! the commit that has reached its stage. It starts no run itself: its members are ordinary Configurations.
//!
//! ```text
//! poll ─▶ head ─▶ catalog of each commit ─┐
//!         members, from a watch ──────────┼─▶ decide ─▶ save ledger ─▶ write members ─▶ patch status
//!         ledger ─────────────────────────┘
//! ```

mod act;
mod decide;
mod deletion;
mod memory;
mod metrics;
mod observed;
mod reconcile;
mod reconciler;
mod repository;
#[cfg(test)]
mod simulation;
mod status;
mod watches;

pub use self::metrics::SetMetrics;
pub use self::reconciler::SetReconciler;
