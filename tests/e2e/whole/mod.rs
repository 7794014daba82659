//! Scenarios that have the whole cluster to themselves. The name sorts them after the others.

mod aws;
mod clusters;
mod defaults;
mod installation;
mod migration;
mod oldest;
mod operating;
pub mod outages;
mod promises;
mod queue;
mod sharing;
