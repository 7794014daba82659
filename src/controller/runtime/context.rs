//! What all reconciles share for as long as the process runs.

use kube::Client;

use super::metrics::Metrics;
use super::settings::Settings;

pub struct Context {
    pub client: Client,
    /// For watches, which may be silent for minutes.
    pub watching: Client,
    pub settings: Settings,
    pub metrics: Metrics,
}
