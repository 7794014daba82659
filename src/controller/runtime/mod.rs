//! What the controller's process needs whatever it reconciles: settings, leader election, CRDs, health,
//! metrics, the work queue and the limits on runs and on requests to other servers.

pub mod clock;
pub mod context;
mod copies;
pub mod crds;
pub mod election;
pub mod health;
pub mod interests;
pub mod leader_state;
mod lines;
pub mod metrics;
mod mutex;
pub mod outbound;
mod policies;
pub mod projects;
pub mod queue;
pub mod repositories;
pub mod roster;
mod rotation;
pub mod settings;
pub mod slots;
pub mod storage;
pub mod subject;
pub mod turns;
pub mod watch;
