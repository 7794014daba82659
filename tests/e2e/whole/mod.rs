//! Scenarios that have the whole cluster to themselves. `run-tests` gives them one of their own.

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
