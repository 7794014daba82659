//! The metrics of Configurations and their runs.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::slots::{SlotDemand, Slots};
use crate::api::names::ObjectName;
use crate::api::{Attention, Plan, PolicyEffect, Reason, RunStatus};
use crate::controller::kernel::metrics::{LabelledCounter, Labels, register};
use crate::model::run::record::Fallback;

const SECONDS: [f64; 12] = [0.1, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 150.0, 300.0, 900.0, 3600.0, 10800.0];

#[derive(Clone)]
pub struct ConfigurationMetrics {
    configurations: Family<Labels, Gauge>,
    needing_attention: Family<Labels, Gauge>,
    drifted: Gauge,
    awaiting_approval: Gauge,
    queue_depth: Gauge,
    queue_wait: Histogram,
    active_runs: Gauge,
    runs: Family<Labels, Counter>,
    run_duration: Family<Labels, Histogram>,
    policy_results: Family<Labels, Counter>,
    provider_fallbacks: LabelledCounter,
}

impl ConfigurationMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(SECONDS);
        let metrics = Self {
            configurations: register(
                registry,
                "configurations",
                "Configurations by the reason of Ready",
                Family::default(),
            ),
            needing_attention: register(
                registry,
                "configurations_needing_attention",
                "Configurations by their status.attention",
                Family::default(),
            ),
            drifted: register(
                registry,
                "drifted_configurations",
                "Configurations whose last check found changes",
                Gauge::default(),
            ),
            awaiting_approval: register(
                registry,
                "waiting_approvals",
                "Plans that wait for approval",
                Gauge::default(),
            ),
            queue_depth: register(registry, "queue_depth", "Runs that wait for their turn", Gauge::default()),
            queue_wait: register(
                registry,
                "queue_wait_seconds",
                "How long runs waited for their turn",
                histogram(),
            ),
            active_runs: register(registry, "active_runs", "Runs that have a slot", Gauge::default()),
            runs: register(registry, "runs", "Runs that have ended", Family::default()),
            run_duration: register(
                registry,
                "run_duration_seconds",
                "From a run's start to its result",
                Family::new_with_constructor(histogram),
            ),
            policy_results: register(
                registry,
                "policy_results",
                "What rules and checks have found in plans that were to be applied",
                Family::default(),
            ),
            provider_fallbacks: LabelledCounter::register(
                registry,
                "provider_fallbacks",
                "Runs that left a part of the providers' fast path to the engine",
                "reason",
                &Fallback::ALL.map(Fallback::label),
            ),
        };
        // A counter that appears with its first increase hides that increase.
        for effect in [PolicyEffect::Warn, PolicyEffect::RequireApproval, PolicyEffect::Deny] {
            metrics.policy_result(effect, false);
            metrics.policy_result(effect, true);
        }
        metrics
    }

    /// `plan` is the latest plan, which another run may have made.
    pub fn count_run(&self, run: &RunStatus, plan: Option<&Plan>) {
        let (Some(end), Some(result)) = (&run.finished_at, &run.result) else { return };
        let own_plan = plan.filter(|plan| plan.run == Some(run.number) && run.operation.writes_state());
        for result in own_plan.into_iter().flat_map(|plan| &plan.policy_results) {
            self.policy_result(result.effect, result.audit).inc();
        }
        let operation = ("operation", run.operation.to_string());
        self.runs.get_or_create(&vec![operation.clone(), ("result", result.to_string())]).inc();
        self.run_duration
            .get_or_create(&vec![operation])
            .observe(end.0.duration_since(run.started_at.0).as_secs_f64());
    }

    pub fn count_fallbacks(&self, fallbacks: &BTreeSet<Fallback>) {
        fallbacks.iter().for_each(|fallback| self.provider_fallbacks.add(fallback.label(), 1));
    }

    fn policy_result(&self, effect: PolicyEffect, is_audit: bool) -> Counter {
        let enforcement = if is_audit { "Audit" } else { "Enforce" };
        self.policy_results.get_or_create_owned(&vec![
            ("effect", format!("{effect:?}")),
            ("enforcement", enforcement.into()),
        ])
    }

    fn attention_gauge(&self, attention: Attention) -> Gauge {
        self.needing_attention.get_or_create_owned(&vec![("attention", attention.to_string())])
    }
}

/// What the gauges count of one Configuration's status.
#[derive(Clone, Copy, PartialEq)]
pub struct StatusSummary {
    pub reason: Reason,
    pub is_drifted: bool,
    pub attention: Option<Attention>,
}

/// Maintains the gauges that only a leader can know. Dropping this value zeroes the gauges.
pub struct Gauges {
    metrics: ConfigurationMetrics,
    statuses: HashMap<ObjectName, StatusSummary>,
    waiting_since: HashMap<ObjectName, Instant>,
}

impl Gauges {
    pub fn new(metrics: &ConfigurationMetrics) -> Self {
        for attention in Attention::ALL {
            metrics.attention_gauge(attention);
        }
        Self { metrics: metrics.clone(), statuses: HashMap::new(), waiting_since: HashMap::new() }
    }

    /// `status` is `None` for a Configuration that is gone.
    pub fn set_status(&mut self, name: &ObjectName, status: Option<StatusSummary>) {
        if let Some(before) = self.statuses.remove(name) {
            self.add(before, -1);
        }
        if let Some(status) = status {
            self.statuses.insert(name.clone(), status);
            self.add(status, 1);
        }
    }

    pub fn not_applied(&self) -> impl Iterator<Item = ObjectName> {
        self.statuses
            .iter()
            .filter(|(_, status)| status.reason != Reason::Applied)
            .map(|(name, _)| name.clone())
    }

    pub fn set_demand(&mut self, name: &ObjectName, demand: SlotDemand, slots: &Slots) {
        match (demand, self.waiting_since.remove(name)) {
            (SlotDemand::Waiting(_), since) => {
                self.waiting_since.insert(name.clone(), since.unwrap_or_else(Instant::now));
            }
            (SlotDemand::Running(_), Some(since)) => {
                self.metrics.queue_wait.observe(since.elapsed().as_secs_f64())
            }
            _ => {}
        }
        self.metrics.queue_depth.set(slots.waiting().try_into().unwrap_or_default());
        self.metrics.active_runs.set(slots.holders().len().try_into().unwrap_or_default());
    }

    fn add(&self, StatusSummary { reason, is_drifted, attention }: StatusSummary, count: i64) {
        let labels = vec![("reason", reason.to_string()), ("kind", format!("{:?}", reason.kind()))];
        self.metrics.configurations.get_or_create(&labels).inc_by(count);
        if let Some(attention) = attention {
            self.metrics.attention_gauge(attention).inc_by(count);
        }
        self.metrics.drifted.inc_by(count * i64::from(is_drifted));
        self.metrics.awaiting_approval.inc_by(count * i64::from(reason == Reason::AwaitingApproval));
    }
}

impl Drop for Gauges {
    fn drop(&mut self) {
        let metrics = &self.metrics;
        metrics.configurations.clear();
        metrics.needing_attention.clear();
        for gauge in
            [&metrics.drifted, &metrics.awaiting_approval, &metrics.queue_depth, &metrics.active_runs]
        {
            gauge.set(0);
        }
    }
}
