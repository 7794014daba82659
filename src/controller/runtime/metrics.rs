//! Prometheus metrics. No label takes its value from an object, so their number is fixed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::slots::{Demand, Slots};
use crate::api::names::ObjectName;
use crate::api::{Attention, Plan, PolicyEffect, Reason, RunStatus};
use crate::remote::forge;
use crate::server;
use crate::store::Error;

const SECONDS: [f64; 12] = [0.1, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 150.0, 300.0, 900.0, 3600.0, 10800.0];

const POLL_RESULTS: [&str; 2] = ["failed", "succeeded"];
const FORGE_RESULTS: [&str; 3] = ["succeeded", "not_modified", "failed"];
const WEBHOOK_RESULTS: [&str; 2] = ["refused", "accepted"];

type Labels = Vec<(&'static str, String)>;

#[derive(Clone)]
pub struct Metrics {
    registry: Arc<Registry>,
    leader: Gauge,
    configurations: Family<Labels, Gauge>,
    needing_attention: Family<Labels, Gauge>,
    drifted: Gauge,
    awaiting_approval: Gauge,
    queue_depth: Gauge,
    queue_wait: Histogram,
    active_runs: Gauge,
    runs: Family<Labels, Counter>,
    run_duration: Family<Labels, Histogram>,
    api_errors: Family<Labels, Counter>,
    notifications: Family<Labels, Counter>,
    pending_notifications: Gauge,
    failing_notifiers: Gauge,
    polls: Family<Labels, Counter>,
    webhooks: Family<Labels, Counter>,
    forge_requests: Family<Labels, Counter>,
    policy_results: Family<Labels, Counter>,
    invalid_policies: Gauge,
}

#[derive(Clone, Copy)]
pub enum Delivery {
    Delivered,
    /// One attempt. The message may be delivered later.
    Failed,
    Dropped,
}

#[derive(Clone, Copy)]
pub struct NotifierHealth {
    pub pending: usize,
    pub is_failing: bool,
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
            needing_attention: add(
                it,
                "configurations_needing_attention",
                "Configurations by their status.attention",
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
            notifications: add(
                it,
                "notifications",
                "Messages that were delivered or dropped, and attempts that failed",
                Family::default(),
            ),
            pending_notifications: add(
                it,
                "pending_notifications",
                "Messages that wait to be delivered",
                Gauge::default(),
            ),
            failing_notifiers: add(
                it,
                "failing_notifiers",
                "Notifiers that cannot deliver",
                Gauge::default(),
            ),
            polls: add(it, "git_polls", "Polls of git repositories", Family::default()),
            webhooks: add(it, "git_webhooks", "Requests to the receiver for pushes", Family::default()),
            forge_requests: add(
                it,
                "forge_requests",
                "Requests to forges about pull requests",
                Family::default(),
            ),
            policy_results: add(
                it,
                "policy_results",
                "What rules and checks have found in plans that were to be applied",
                Family::default(),
            ),
            invalid_policies: add(
                it,
                "invalid_policies",
                "ConfigurationPolicies that are not valid",
                Gauge::default(),
            ),
            registry: registry.into(),
        };
        // A counter that appears with its first increase hides that increase.
        ["refused", "unavailable", "watch"].into_iter().for_each(|kind| drop(metrics.api_error(kind)));
        [Delivery::Delivered, Delivery::Failed, Delivery::Dropped]
            .into_iter()
            .for_each(|it| metrics.count_notifications(it, 0));
        for (family, results) in [(&metrics.polls, POLL_RESULTS), (&metrics.webhooks, WEBHOOK_RESULTS)] {
            results.into_iter().for_each(|it| drop(by_result(family, it)));
        }
        metrics.count_forge_requests(&forge::Tally::default());
        for effect in [PolicyEffect::Warn, PolicyEffect::RequireApproval, PolicyEffect::Deny] {
            [false, true].into_iter().for_each(|is_audit| drop(metrics.policy_result(effect, is_audit)));
        }
        metrics
    }

    pub fn router(&self) -> Router {
        server::metrics(self.registry.clone())
    }

    /// `plan` is the last one, whichever run has made it.
    pub fn count_run(&self, run: &RunStatus, plan: Option<&Plan>) {
        let (Some(end), Some(result)) = (&run.finished_at, &run.result) else { return };
        let own_plan = plan.filter(|it| it.run == Some(run.number) && run.operation.writes_state());
        for result in own_plan.into_iter().flat_map(|it| &it.policy_results) {
            self.policy_result(result.effect, result.audit).inc();
        }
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
            Error::LostRace | Error::Unusable(..) | Error::Remote(_) => return,
        };
    }

    pub fn count_notifications(&self, delivery: Delivery, count: usize) {
        let result = match delivery {
            Delivery::Delivered => "delivered",
            Delivery::Failed => "failed",
            Delivery::Dropped => "dropped",
        };
        by_result(&self.notifications, result).inc_by(count as u64);
    }

    pub fn count_poll(&self, has_succeeded: bool) {
        by_result(&self.polls, POLL_RESULTS[usize::from(has_succeeded)]).inc();
    }

    pub fn count_forge_requests(&self, tally: &forge::Tally) {
        for (result, count) in
            FORGE_RESULTS.into_iter().zip([tally.succeeded, tally.not_modified, tally.failed])
        {
            by_result(&self.forge_requests, result).inc_by(count);
        }
    }

    pub fn count_webhook(&self, is_accepted: bool) {
        by_result(&self.webhooks, WEBHOOK_RESULTS[usize::from(is_accepted)]).inc();
    }

    pub fn count_watch_error(&self) {
        self.api_error("watch").inc();
    }

    fn policy_result(&self, effect: PolicyEffect, is_audit: bool) -> Counter {
        let enforcement = if is_audit { "Audit" } else { "Enforce" };
        self.policy_results.get_or_create_owned(&vec![
            ("effect", format!("{effect:?}")),
            ("enforcement", enforcement.into()),
        ])
    }

    fn needing(&self, attention: Attention) -> Gauge {
        self.needing_attention.get_or_create_owned(&vec![("attention", attention.to_string())])
    }

    fn api_error(&self, kind: &str) -> Counter {
        self.api_errors.get_or_create_owned(&vec![("kind", kind.into())])
    }
}

fn by_result(family: &Family<Labels, Counter>, result: &str) -> Counter {
    family.get_or_create_owned(&vec![("result", result.into())])
}

#[derive(Clone, Copy, PartialEq)]
pub struct Shown {
    pub reason: Reason,
    pub is_drifted: bool,
    pub attention: Option<Attention>,
}

/// Keeps the gauges that only a leader can know, and zeroes them when it is dropped.
pub struct Tally {
    metrics: Metrics,
    shown: HashMap<ObjectName, Shown>,
    waiting_since: HashMap<ObjectName, Instant>,
    notifiers: HashMap<ObjectName, NotifierHealth>,
}

impl Tally {
    pub fn new(metrics: &Metrics) -> Self {
        metrics.leader.set(1);
        Attention::ALL.into_iter().for_each(|attention| drop(metrics.needing(attention)));
        Self {
            metrics: metrics.clone(),
            shown: HashMap::new(),
            waiting_since: HashMap::new(),
            notifiers: HashMap::new(),
        }
    }

    pub fn note_shown(&mut self, name: &ObjectName, shown: Option<Shown>) {
        let before = match shown {
            Some(shown) => self.shown.insert(name.clone(), shown),
            None => self.shown.remove(name),
        };
        for (Shown { reason, is_drifted, attention }, step) in
            before.zip(Some(-1)).into_iter().chain(shown.zip(Some(1)))
        {
            let labels = vec![("reason", reason.to_string()), ("kind", format!("{:?}", reason.kind()))];
            self.metrics.configurations.get_or_create(&labels).inc_by(step);
            if let Some(attention) = attention {
                self.metrics.needing(attention).inc_by(step);
            }
            self.metrics.drifted.inc_by(step * i64::from(is_drifted));
            self.metrics.awaiting_approval.inc_by(step * i64::from(reason == Reason::AwaitingApproval));
        }
    }

    pub fn not_applied(&self) -> impl Iterator<Item = ObjectName> {
        self.shown.iter().filter(|(_, it)| it.reason != Reason::Applied).map(|(name, _)| name.clone())
    }

    pub fn note_invalid_policies(&self, count: usize) {
        self.metrics.invalid_policies.set(count.try_into().unwrap_or_default());
    }

    pub fn note_notifier(&mut self, name: &ObjectName, health: Option<NotifierHealth>) {
        self.notifiers.remove(name);
        self.notifiers.extend(health.map(|it| (name.clone(), it)));
        let total =
            |count: fn(&NotifierHealth) -> usize| self.notifiers.values().map(count).sum::<usize>() as i64;
        self.metrics.pending_notifications.set(total(|it| it.pending));
        self.metrics.failing_notifiers.set(total(|it| it.is_failing.into()));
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
        self.metrics.needing_attention.clear();
        self.metrics.pending_notifications.set(0);
        self.metrics.failing_notifiers.set(0);
        self.metrics.invalid_policies.set(0);
        for gauge in [leader, drifted, awaiting_approval, queue_depth, active_runs] {
            gauge.set(0);
        }
    }
}
