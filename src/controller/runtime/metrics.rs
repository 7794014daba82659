//! Prometheus metrics. No label takes its value from an object, so their number is fixed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::slots::{Demand, Slots};
use crate::api::names::ObjectName;
use crate::api::{Reason, RunStatus};
use crate::store::Error;

const SECONDS: [f64; 12] = [0.1, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 150.0, 300.0, 900.0, 3600.0, 10800.0];

type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
pub struct Metrics {
    registry: Arc<Registry>,
    leader: Gauge,
    configurations: Family<Labels, Gauge>,
    drifted: Gauge,
    awaiting_approval: Gauge,
    queue_depth: Gauge,
    queue_wait: Histogram,
    active_runs: Gauge,
    runs: Family<Labels, Counter>,
    run_duration: Family<Labels, Histogram>,
    api_errors: Family<Labels, Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("terraform_controller");
        let it = &mut registry;
        let histogram: fn() -> Histogram = || Histogram::new(SECONDS);
        let metrics = Self {
            leader: add(it, "leader", "1 on the replica that leads", Gauge::default()),
            configurations: add(
                it,
                "configurations",
                "Configurations by the reason of Ready",
                Family::default(),
            ),
            drifted: add(
                it,
                "drifted_configurations",
                "Configurations whose last check found changes",
                Gauge::default(),
            ),
            awaiting_approval: add(it, "waiting_approvals", "Plans that wait for approval", Gauge::default()),
            queue_depth: add(it, "queue_depth", "Runs that wait for their turn", Gauge::default()),
            queue_wait: add(it, "queue_wait_seconds", "How long runs waited for their turn", histogram()),
            active_runs: add(it, "active_runs", "Runs that have a slot", Gauge::default()),
            runs: add(it, "runs", "Runs that have ended", Family::default()),
            run_duration: add(
                it,
                "run_duration_seconds",
                "From a run's start to its result",
                Family::new_with_constructor(histogram),
            ),
            api_errors: add(
                it,
                "api_errors",
                "Reconciles and watches that failed; a lost race is no failure",
                Family::default(),
            ),
            registry: registry.into(),
        };
        // A counter that appears with its first increase hides that increase.
        ["refused", "unavailable", "watch"].into_iter().for_each(|kind| drop(metrics.api_error(kind)));
        metrics
    }

    pub fn router(&self) -> Router {
        let registry = self.registry.clone();
        let page = move || {
            let mut text = String::new();
            let encoded = prometheus_client::encoding::text::encode(&mut text, &registry);
            let page = encoded.map(|()| {
                ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
            });
            std::future::ready(page.map_err(|_| axum::http::StatusCode::INTERNAL_SERVER_ERROR))
        };
        Router::new().route("/metrics", get(page))
    }

    pub fn count_run(&self, run: &RunStatus) {
        let (Some(end), Some(result)) = (&run.finished_at, &run.result) else { return };
        let operation = ("operation", run.operation.to_string());
        self.runs.get_or_create(&vec![operation.clone(), ("result", result.clone())]).inc();
        self.run_duration
            .get_or_create(&vec![operation])
            .observe(end.0.duration_since(run.started_at.0).as_secs_f64());
    }

    pub fn count_error(&self, error: &Error) {
        match error {
            Error::Refused { .. } => self.api_error("refused").inc(),
            Error::Unavailable(_) => self.api_error("unavailable").inc(),
            Error::LostRace | Error::Unusable(..) => return,
        };
    }

    pub fn count_watch_error(&self) {
        self.api_error("watch").inc();
    }

    fn api_error(&self, kind: &str) -> Counter {
        self.api_errors.get_or_create_owned(&vec![("kind", kind.into())])
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Shown {
    pub reason: Reason,
    pub is_drifted: bool,
}

/// Keeps the gauges that only a leader can know, and zeroes them when it is dropped.
pub struct Tally {
    metrics: Metrics,
    shown: HashMap<ObjectName, Shown>,
    waiting_since: HashMap<ObjectName, Instant>,
}

impl Tally {
    pub fn new(metrics: &Metrics) -> Self {
        metrics.leader.set(1);
        Self { metrics: metrics.clone(), shown: HashMap::new(), waiting_since: HashMap::new() }
    }

    pub fn note_shown(&mut self, name: &ObjectName, shown: Option<Shown>) {
        let before = match shown {
            Some(shown) => self.shown.insert(name.clone(), shown),
            None => self.shown.remove(name),
        };
        for (Shown { reason, is_drifted }, step) in before.zip(Some(-1)).into_iter().chain(shown.zip(Some(1)))
        {
            let labels = vec![("reason", reason.to_string()), ("kind", format!("{:?}", reason.kind()))];
            self.metrics.configurations.get_or_create(&labels).inc_by(step);
            self.metrics.drifted.inc_by(step * i64::from(is_drifted));
            self.metrics.awaiting_approval.inc_by(step * i64::from(reason == Reason::AwaitingApproval));
        }
    }

    pub fn note_demand(&mut self, name: &ObjectName, demand: Demand, slots: &Slots) {
        let since = self.waiting_since.remove(name);
        match (demand, since) {
            (Demand::Waiting(_), _) => {
                self.waiting_since.extend([(name.clone(), since.unwrap_or_else(Instant::now))])
            }
            (Demand::Running(_), Some(since)) => {
                self.metrics.queue_wait.observe(since.elapsed().as_secs_f64())
            }
            _ => {}
        }
        self.metrics.queue_depth.set(slots.waiting().try_into().unwrap_or_default());
        self.metrics.active_runs.set(slots.holders().len().try_into().unwrap_or_default());
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        let Metrics { leader, configurations, drifted, awaiting_approval, queue_depth, active_runs, .. } =
            &self.metrics;
        configurations.clear();
        for gauge in [leader, drifted, awaiting_approval, queue_depth, active_runs] {
            gauge.set(0);
        }
    }
}
