//! Joins the sets' reconciles to the kernel.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::metrics::{SetMetrics, Tally};
use super::reconcile::{Leader, Reconcile};
use crate::api::names::ObjectName;
use crate::controller::context::Context;
use crate::controller::git::GitReconciler;
use crate::controller::kernel::queue::Queue;
use crate::controller::kernel::reconciler::Reconciler;
use crate::controller::kernel::watch::Watch;
use crate::controller::kernel::watch::event::WatchEvent;
use crate::controller::pull_requests::PullRequestReconciler;
use crate::store::Result;

pub struct SetReconciler(Leader);

impl SetReconciler {
    pub fn new(
        context: &Rc<Context>,
        metrics: &SetMetrics,
        queue: Queue,
        git: &Rc<GitReconciler>,
        pull_requests: &Rc<PullRequestReconciler>,
    ) -> Self {
        Self(Leader {
            context: context.clone(),
            queue,
            git: git.clone(),
            pull_requests: pull_requests.clone(),
            watches: Default::default(),
            memories: RefCell::new(HashMap::new()),
            tally: Tally::new(metrics),
        })
    }
}

impl Reconciler for SetReconciler {
    const NAME: &str = "ConfigurationSet";

    fn queue(&self) -> &Queue {
        &self.0.queue
    }

    fn watches(&self) -> Vec<Watch> {
        self.0.watches.all()
    }

    fn on_event(&self, event: &WatchEvent) {
        self.0.watches.on_event(event, &self.0.queue, &self.0.context.settings);
    }

    async fn reconcile(&self, name: &ObjectName, _failures: u32) -> Result<Option<Duration>> {
        Reconcile { leader: &self.0, name }.run().await
    }
}
