//! The metrics of sets.

use std::cell::RefCell;
use std::collections::HashMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::SetReason;
use crate::api::names::ObjectName;
use crate::controller::kernel::metrics::{Labels, register};

#[derive(Clone)]
pub struct SetMetrics(Family<Labels, Gauge>);

impl SetMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "ConfigurationSets by the reason of Ready";
        Self(register(registry, "configuration_sets", help, Family::default()))
    }

    fn of(&self, reason: SetReason) -> Gauge {
        self.0.get_or_create_owned(&vec![("reason", reason.to_string())])
    }
}

/// Keeps the gauge for as long as this replica leads.
pub struct Tally {
    metrics: SetMetrics,
    reasons: RefCell<HashMap<ObjectName, SetReason>>,
}

impl Tally {
    pub fn new(metrics: &SetMetrics) -> Self {
        for reason in SetReason::ALL {
            metrics.of(reason).set(0);
        }
        Self { metrics: metrics.clone(), reasons: RefCell::default() }
    }

    /// `None` for a set that is gone.
    pub fn record(&self, set: &ObjectName, reason: Option<SetReason>) {
        let mut reasons = self.reasons.borrow_mut();
        let before = match reason {
            Some(reason) => reasons.insert(set.clone(), reason),
            None => reasons.remove(set),
        };
        for (reason, change) in
            before.map(|before| (before, -1)).into_iter().chain(reason.map(|after| (after, 1)))
        {
            self.metrics.of(reason).inc_by(change);
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.metrics.0.clear();
    }
}
