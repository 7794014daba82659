//! The Notifiers' metrics.

use std::collections::HashMap;

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::names::ObjectName;
use crate::controller::kernel::metrics::{LabelledCounter, register};

#[derive(Clone)]
pub struct NotifierMetrics {
    notifications: LabelledCounter,
    pending: Gauge,
    failing: Gauge,
}

impl NotifierMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "Messages that were delivered or dropped, and attempts that failed";
        let results = ["delivered", "failed", "dropped"];
        Self {
            notifications: LabelledCounter::register(registry, "notifications", help, "result", &results),
            pending: register(
                registry,
                "pending_notifications",
                "Messages that wait to be delivered",
                Gauge::default(),
            ),
            failing: register(
                registry,
                "failing_notifiers",
                "Notifiers that cannot deliver",
                Gauge::default(),
            ),
        }
    }

    pub fn count_delivered(&self, messages: usize) {
        self.notifications.add("delivered", messages as u64);
    }

    /// The message may be delivered later.
    pub fn count_failed_attempt(&self) {
        self.notifications.add("failed", 1);
    }

    pub fn count_dropped(&self, messages: usize) {
        self.notifications.add("dropped", messages as u64);
    }
}

pub struct NotifierHealth {
    pub pending: usize,
    pub is_failing: bool,
}

/// Sums the health of all Notifiers into the gauges, and zeroes the gauges when dropped.
pub struct HealthGauges {
    metrics: NotifierMetrics,
    notifiers: HashMap<ObjectName, NotifierHealth>,
}

impl HealthGauges {
    pub fn new(metrics: &NotifierMetrics) -> Self {
        Self { metrics: metrics.clone(), notifiers: HashMap::new() }
    }

    /// `health` is `None` for a Notifier that is gone.
    pub fn set(&mut self, name: &ObjectName, health: Option<NotifierHealth>) {
        self.notifiers.remove(name);
        self.notifiers.extend(health.map(|health| (name.clone(), health)));
        let pending: usize = self.notifiers.values().map(|health| health.pending).sum();
        self.metrics.pending.set(pending as i64);
        self.metrics.failing.set(self.notifiers.values().filter(|health| health.is_failing).count() as i64);
    }
}

impl Drop for HealthGauges {
    fn drop(&mut self) {
        self.metrics.pending.set(0);
        self.metrics.failing.set(0);
    }
}
