//! Scenarios that have the whole cluster to themselves. The name sorts them after the others.

mod installation;
pub mod outages;
