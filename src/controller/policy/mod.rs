//! The ConfigurationPolicy's reconciler. A policy's status is only for people: the Configuration's reconciler
//! validates policies itself.

pub mod cache;

use std::rc::Rc;
use std::time::Duration;

use kube::Api;

use self::cache::PolicyCache;
use super::context::Context;
use super::kernel::clock;
use super::kernel::queue::Queue;
use super::kernel::reconciler::Reconciler;
use super::kernel::watch::Watch;
use super::kernel::watch::event::WatchEvent;
use super::reporting::condition::condition;
use super::reporting::patches;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationPolicy, ConfigurationPolicyStatus, ResourceKind};
use crate::model::policy::Policy;
use crate::store::Result;
use crate::text;

pub struct PolicyReconciler {
    context: Rc<Context>,
    queue: Queue,
    cache: Rc<PolicyCache>,
}

impl PolicyReconciler {
    pub fn new(context: &Rc<Context>, cache: &Rc<PolicyCache>) -> Self {
        Self { context: context.clone(), queue: Queue::default(), cache: cache.clone() }
    }
}

impl Reconciler for PolicyReconciler {
    const NAME: &str = "ConfigurationPolicy";

    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn watches(&self) -> Vec<Watch> {
        vec![self.cache.watch()]
    }

    fn on_event(&self, event: &WatchEvent) {
        if let Some(policy) = event.object(ResourceKind::Policy)
            && policy.exists
        {
            self.queue.enqueue([policy.name.clone()]);
        }
    }

    async fn reconcile(&self, name: &ObjectName, _failures: u32) -> Result<Option<Duration>> {
        let Some(object) =
            Api::<ConfigurationPolicy>::all(self.context.client.clone()).get_opt(&name.name).await?
        else {
            return Ok(None);
        };
        let policy = Policy::new(&object);
        let (reason, message) = match (&policy.problem, policy.is_enforced()) {
            (None, true) => ("Enforced", "It holds for the Configurations that it selects.".into()),
            (None, false) => ("Auditing", "It reports what it finds, and holds nothing up.".into()),
            (Some(problem), true) => {
                ("InvalidSpec", format!("{problem} No Configuration that it selects can run."))
            }
            (Some(problem), false) => {
                ("InvalidSpec", format!("{problem} It is ignored, since it only audits."))
            }
        };
        let before = object.status.clone().unwrap_or_default();
        let generation = object.metadata.generation;
        let reason_and_message = (reason, &*text::line(&message, 1000));
        let condition = |type_, holds: bool| {
            condition(&before.conditions, type_, holds, reason_and_message, generation, clock::now())
        };
        let stalled = policy.problem.as_ref().map(|_| condition("Stalled", true));
        let status = ConfigurationPolicyStatus {
            observed_generation: generation,
            conditions: [condition("Ready", stalled.is_none())].into_iter().chain(stalled).collect(),
        };
        if status != before {
            patches::write_status(&self.context.client, &object, &status).await?;
        }
        Ok(None)
    }
}
