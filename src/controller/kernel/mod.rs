//! What every reconciler needs. Nothing here depends on a specific reconciler.
//!
//! ```text
//! watch ─▶ Reconciler::on_event ─▶ Queue ─▶ Reconciler::reconcile
//! ```
//!
//! A [`reconciler::Reconciler`] is registered with the [`manager::Manager`], which runs it while this replica leads.

pub mod clock;
pub mod crds;
pub mod election;
pub mod health;
pub mod manager;
pub mod metrics;
pub mod queue;
pub mod reconciler;
pub mod round_robin;
pub mod watch;
