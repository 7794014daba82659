//! What all reconciles of Configurations share for as long as this replica leads.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use kube::api::ListParams;
use tracing::info;

use super::cache::Cache;
use super::index::Index;
use super::metrics::{ConfigurationMetrics, Gauges, StatusSummary};
use super::slots::{Priority, SlotDemand, SlotGrant, Slots};
use crate::api::names::{ID_LABEL, ObjectName};
use crate::controller::context::Context;
use crate::controller::git::GitReconciler;
use crate::controller::kernel::clock;
use crate::controller::kernel::queue::Queue;
use crate::controller::notifier::NotifierReconciler;
use crate::controller::policy::cache::PolicyCache;
use crate::controller::pull_requests::PullRequestReconciler;
use crate::store::meta::Meta;
use crate::store::{Result, objects};
use crate::upstream::{self, UpstreamIndex};

const RETRY: Duration = Duration::from_secs(1);

/// The other reconcilers that a Configuration's reconcile talks to.
pub struct Collaborators {
    pub git: Rc<GitReconciler>,
    pub pull_requests: Rc<PullRequestReconciler>,
    pub notifiers: Rc<NotifierReconciler>,
    pub policies: Rc<PolicyCache>,
}

pub struct LeaderState {
    pub since: Timestamp,
    pub queue: Queue,
    pub others: Collaborators,
    pub index: Index,
    pub cache: Cache,
    pub upstream_index: UpstreamIndex,
    pub metrics: ConfigurationMetrics,
    slots: RefCell<Slots>,
    gauges: RefCell<Gauges>,
}

impl LeaderState {
    /// Waits until kubevela/terraform-controller has stopped, and counts the runs that are under way.
    pub async fn begin(
        context: &Context,
        metrics: &ConfigurationMetrics,
        queue: Queue,
        others: Collaborators,
    ) -> Self {
        let mut last_logged = String::new();
        let slots = loop {
            // This replica counts as ready while it waits, or a rolling update would never remove the old pods.
            let upstream =
                upstream::running_controller(&context.client, &context.settings.own_namespace).await;
            let reason = match (upstream, count_runs(context).await) {
                (Ok(Some(pod)), _) => format!("pod {pod} of kubevela/terraform-controller is not gone yet"),
                (Ok(None), Ok(slots)) => break slots,
                (Err(error), _) | (_, Err(error)) => error.to_string(),
            };
            if reason != last_logged {
                info!("waiting: {reason}");
                last_logged = reason;
            }
            tokio::time::sleep(RETRY).await;
        };
        Self {
            since: clock::now(),
            queue,
            others,
            index: Index::default(),
            cache: Cache::default(),
            upstream_index: UpstreamIndex::default(),
            metrics: metrics.clone(),
            slots: slots.into(),
            gauges: Gauges::new(metrics).into(),
        }
    }

    /// Anyone can create a Job that looks like a run's Job. So a slot that was counted at the start is kept only
    /// if `has_runner` is true for the slot's owner.
    pub fn confirm_slots(&self, has_runner: impl Fn(&ObjectName) -> bool) {
        let (real, others): (Vec<_>, Vec<_>) = self.slot_holders().into_iter().partition(has_runner);
        others.iter().for_each(|name| self.set_slot_demand(name, SlotDemand::None));
        self.queue.enqueue(real);
    }

    /// See [`Slots::keep_for_pod`].
    pub fn keep_slot_for_pod(&self, name: &ObjectName, now: Timestamp) -> Option<Timestamp> {
        self.slots.borrow_mut().keep_for_pod(name, now)
    }

    pub fn slot_grant(&self, name: &ObjectName) -> SlotGrant {
        self.slots.borrow().grant_of(name)
    }

    /// How many runs are under way, if this Configuration has a run under way.
    pub fn runs_beside(&self, name: &ObjectName) -> Option<usize> {
        let slots = self.slots.borrow();
        slots.holds(name).then(|| slots.holders().len())
    }

    pub fn set_slot_demand(&self, name: &ObjectName, demand: SlotDemand) {
        let changed = self.slots.borrow_mut().update(name, demand);
        self.after_slot_change(name, demand, changed);
    }

    /// For a Configuration that cannot use its granted slot. A run that is under way keeps its slot.
    pub fn give_up_slot(&self, name: &ObjectName) {
        let changed = self.slots.borrow_mut().release_unused(name);
        self.after_slot_change(name, SlotDemand::None, changed);
    }

    /// A policy affects only runs, so a Configuration that is applied and has no run is not enqueued.
    pub fn enqueue_those_that_policies_affect(&self) {
        self.queue.enqueue(self.slot_holders().into_iter().chain(self.gauges.borrow().not_applied()));
    }

    pub fn count_status(&self, name: &ObjectName, status: Option<StatusSummary>) {
        self.gauges.borrow_mut().set_status(name, status);
    }

    fn slot_holders(&self) -> Vec<ObjectName> {
        self.slots.borrow().holders().cloned().collect()
    }

    /// `changed` are the Configurations that have been granted a slot, or must release a slot.
    fn after_slot_change(&self, name: &ObjectName, demand: SlotDemand, changed: Vec<ObjectName>) {
        self.queue.enqueue(changed.into_iter().filter(|other| other != name));
        self.gauges.borrow_mut().set_demand(name, demand, &self.slots.borrow());
    }
}

async fn count_runs(context: &Context) -> Result<Slots> {
    let settings = &context.settings;
    let mut slots = Slots::new(settings.max_runs.into(), settings.max_runs_per_namespace.into());
    let unfinished = ListParams::default().labels(ID_LABEL).fields("status.successful=0");
    let jobs = objects::list(&Api::<Meta<Job>>::all(context.client.clone()), unfinished).await?;
    // Some of these Jobs have failed, or are not runs. `confirm_slots` and the reconciles that it enqueues
    // correct the count.
    for owner in jobs.iter().filter_map(|job| ObjectName::owner_of(&job.metadata)) {
        if settings.serves(&owner.namespace) {
            slots.update(&owner, SlotDemand::Running(Priority::Change));
        }
    }
    Ok(slots)
}
