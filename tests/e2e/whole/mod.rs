//! Scenarios that have the whole cluster to themselves. `run-tests` gives these scenarios a separate cluster.

mod argocd;
mod aws;
mod clusters;
mod console;
mod defaults;
mod engines;
mod flux;
mod installation;
mod migration;
mod neighbours;
mod notifications;
mod oldest;
mod operating;
pub mod outages;
mod polling;
mod promises;
mod provider_cache;
mod pull_requests;
mod queue;
mod reviews;
mod sets;
mod sharing;
mod trying;
