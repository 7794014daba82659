//! Prometheus metrics. Each reconciler registers its own. No label takes its value from an object, so the number of
//! series is fixed.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};

use crate::store::Error;

pub type Labels = Vec<(&'static str, String)>;

pub fn register<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

/// A counter with one label, whose values are known beforehand.
#[derive(Clone)]
pub struct LabelledCounter {
    label: &'static str,
    family: Family<Labels, Counter>,
}

impl LabelledCounter {
    /// Every series starts at zero, since a series that appears with its first increase hides that increase.
    pub fn register(
        registry: &mut Registry,
        name: &str,
        help: &str,
        label: &'static str,
        values: &[&str],
    ) -> Self {
        let counter = Self { label, family: register(registry, name, help, Family::default()) };
        values.iter().for_each(|value| counter.add(value, 0));
        counter
    }

    pub fn add(&self, value: &str, count: u64) {
        self.family.get_or_create(&vec![(self.label, value.into())]).inc_by(count);
    }
}

#[derive(Clone)]
pub struct KernelMetrics {
    leader: Gauge,
    api_errors: LabelledCounter,
}

/// Keeps the gauge `leader` at 1 until this guard is dropped.
pub struct LeaderGauge(Gauge);

impl KernelMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "Reconciles and watches that failed; a lost race is no failure";
        Self {
            leader: register(registry, "leader", "1 on the replica that leads", Gauge::default()),
            api_errors: LabelledCounter::register(
                registry,
                "api_errors",
                help,
                "kind",
                &["refused", "unavailable", "watch"],
            ),
        }
    }

    pub fn mark_as_leader(&self) -> LeaderGauge {
        self.leader.set(1);
        LeaderGauge(self.leader.clone())
    }

    pub fn count_error(&self, error: &Error) {
        match error {
            Error::Refused { .. } => self.api_errors.add("refused", 1),
            Error::Unavailable(_) => self.api_errors.add("unavailable", 1),
            Error::LostRace | Error::Unusable(..) | Error::Remote(_) => {}
        }
    }

    pub fn count_watch_error(&self) {
        self.api_errors.add("watch", 1);
    }
}

impl Drop for LeaderGauge {
    fn drop(&mut self) {
        self.0.set(0);
    }
}
