//! Registering Configurations with the kernel: what is watched, and which change enqueues which Configuration.
//!
//! When a watch reports a version of an object that a reconcile has not read, the reconcile's Configuration
//! is enqueued again. [`debounce`] decides how soon. A [`Checkpoint`] lets a new leader reuse those reads
//! without repeating them.

mod debounce;
mod watches;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use self::debounce::{Debouncer, routine_delay};
use super::checkpoint::Checkpoint;
use super::leader::{Collaborators, LeaderState};
use super::metrics::{ConfigurationMetrics, StatusSummary};
use super::reconcile;
use crate::api::names::{LEDGER_PREFIX, ObjectName, RUN_LABEL};
use crate::api::{Attention, Reason, ResourceKind};
use crate::controller::context::Context;
use crate::controller::kernel::clock;
use crate::controller::kernel::queue::Queue;
use crate::controller::kernel::reconciler::Reconciler;
use crate::controller::kernel::watch::Watch;
use crate::controller::kernel::watch::event::{WatchEvent, WatchedObject};
use crate::controller::kernel::watch::key::{ListedVersions, ObjectKey, ObjectVersion};
use crate::store::Result;

pub struct ConfigurationReconciler {
    context: Rc<Context>,
    leader: LeaderState,
    debouncer: RefCell<Debouncer>,
    /// For each list that is under way.
    lists: RefCell<HashMap<ResourceKind, List>>,
}

#[derive(Default)]
struct List {
    /// The Configurations that own the listed objects.
    owners: Vec<ObjectName>,
    checkpoints: HashMap<ObjectName, Checkpoint>,
}

impl Reconciler for ConfigurationReconciler {
    const NAME: &str = "Configuration";

    fn queue(&self) -> &Queue {
        &self.leader.queue
    }

    fn watches(&self) -> Vec<Watch> {
        let mut watches = watches::all(&self.context.settings);
        watches.push(self.leader.others.policies.watch());
        watches
    }

    fn on_event(&self, event: &WatchEvent) {
        self.leader.cache.on_event(event);
        self.queue().enqueue(self.leader.index.on_event(event, &self.context.settings));
        match *event {
            WatchEvent::Changed(WatchedObject { kind: ResourceKind::Policy, .. })
            | WatchEvent::ListEnded(ResourceKind::Policy, _) => {
                if self.leader.others.policies.refresh() {
                    self.leader.enqueue_those_that_policies_affect();
                }
            }
            WatchEvent::Changed(object) => self.on_change(object),
            WatchEvent::ListStarted(kind) => _ = self.lists.borrow_mut().remove(&kind),
            WatchEvent::Listed(object) => self.on_listed(object),
            WatchEvent::ListEnded(kind, listed) => self.on_list_end(kind, listed),
            WatchEvent::Synced(lists) => self.on_sync(lists),
        }
    }

    async fn reconcile(&self, name: &ObjectName, failures: u32) -> Result<Option<Duration>> {
        reconcile::reconcile(&self.context, &self.leader, name, failures).await
    }
}

impl ConfigurationReconciler {
    pub async fn start(
        context: &Rc<Context>,
        metrics: &ConfigurationMetrics,
        queue: Queue,
        others: Collaborators,
    ) -> Self {
        let leader = LeaderState::begin(context, metrics, queue, others).await;
        Self { context: context.clone(), leader, debouncer: RefCell::default(), lists: RefCell::default() }
    }

    fn on_change(&self, object: &WatchedObject) {
        let routine_for =
            self.debouncer.borrow_mut().routine_for(object.kind, &object.metadata, object.exists);
        let enqueue = |name: ObjectName| {
            let is_routine = routine_for.as_ref() == Some(&name);
            let delay =
                if is_routine { routine_delay(self.leader.runs_beside(&name)) } else { Duration::ZERO };
            self.queue().enqueue_within(delay, [name]);
        };
        let enqueue_readers =
            |key, version| self.queue().reads.outdated_by(key, version).into_iter().for_each(enqueue);
        let enqueue_readers_of =
            |kind, name: &str| enqueue_readers(ObjectKey::new(kind, &object.name.beside(name)), None);
        let owner = self.owner(object);
        match object.kind {
            ResourceKind::Pod => {
                match (&owner, object.metadata.labels.as_ref().and_then(|labels| labels.get(RUN_LABEL))) {
                    // A pod ends a moment after its runner, and by then the run has often been cleaned up.
                    (Some(owner), Some(job)) if !object.exists && !self.has_runner(owner) => {
                        enqueue_readers_of(ResourceKind::Job, job)
                    }
                    (Some(owner), _) => enqueue(owner.clone()),
                    (None, _) => {}
                }
            }
            // An Event is named after its object, with a dot and the time.
            ResourceKind::Event => {
                enqueue_readers_of(ResourceKind::Job, object.name.name.split('.').next().unwrap_or_default())
            }
            _ => enqueue_readers(object.key, Some(object.version)),
        }
        if object.kind == ResourceKind::Secret
            && let Some((first_piece, _)) = object.name.name.rsplit_once("-part-")
        {
            enqueue_readers_of(ResourceKind::Secret, first_piece);
        }
        self.queue().enqueue_if_new(owner);
    }

    fn on_listed(&self, object: &WatchedObject) {
        let Some(owner) = self.owner(object) else { return };
        let mut lists = self.lists.borrow_mut();
        let list = lists.entry(object.kind).or_default();
        list.checkpoints.remove(&owner);
        if object.kind == ResourceKind::Secret
            && object.exists
            && let Some(checkpoint) = Checkpoint::stored_in(&object.metadata)
        {
            list.checkpoints.insert(owner.clone(), checkpoint);
        }
        list.owners.push(owner);
    }

    /// A watch that has relisted cannot know what happened while the watch was down.
    fn on_list_end(&self, kind: ResourceKind, listed: &ListedVersions) {
        self.debouncer.borrow_mut().forget();
        let owners = self.lists.borrow_mut().remove(&kind).unwrap_or_default().owners;
        let queue = self.queue();
        queue.enqueue(match kind {
            // A reconcile that waits for a pod, or for the pod's refusal, also waits for the Job.
            ResourceKind::Pod | ResourceKind::Event => {
                queue.reads.outdated_by_list(ResourceKind::Job, &ListedVersions::new())
            }
            _ => queue.reads.outdated_by_list(kind, listed),
        });
        if kind == ResourceKind::Pod { queue.enqueue(owners) } else { queue.enqueue_if_new(owners) }
    }

    fn on_sync(&self, listed: &[ListedVersions]) {
        self.leader.confirm_slots(|owner| self.has_runner(owner));
        let mut lists = self.lists.borrow_mut();
        let checkpoints = std::mem::take(&mut lists.entry(ResourceKind::Secret).or_default().checkpoints);
        let outdated = self.resume_from(checkpoints, listed);

        let configurations = &lists.entry(ResourceKind::Configuration).or_default().owners;
        let unread = configurations.iter().filter(|name| !self.queue().reads.has_reader(name));
        self.leader.others.pull_requests.wait_for(unread.cloned());

        for kind in [ResourceKind::Configuration, ResourceKind::Secret] {
            lists.entry(kind).or_default().owners.retain(|owner| !outdated.contains(owner));
        }
        self.queue().enqueue_in_background(outdated);
    }

    /// Reuses what an earlier leader's last reconciles have read. Returns the Configurations that were idle
    /// under other settings, and have not been edited since.
    fn resume_from(
        &self,
        checkpoints: HashMap<ObjectName, Checkpoint>,
        listed: &[ListedVersions],
    ) -> HashSet<ObjectName> {
        let settings = &self.context.settings;
        let version_of = |key| listed.iter().find_map(|versions| versions.get(&key).copied());
        let mut outdated = HashSet::new();
        for (name, checkpoint) in checkpoints {
            if !checkpoint.holds_under(settings) || self.has_runner(&name) {
                let key = ObjectKey::new(ResourceKind::Configuration, &name);
                let is_unedited =
                    checkpoint.read.contains(&(key, version_of(key).unwrap_or(ObjectVersion::ABSENT)));
                outdated.extend(is_unedited.then_some(name));
                continue;
            }
            let reads = self.queue().reads.begin(&name);
            let ledger = ObjectKey::new(ResourceKind::Secret, &name.ledger(&settings.own_namespace));
            reads.expect_version(ledger, version_of(ledger));
            for (key, version) in checkpoint.read {
                reads.expect_version(key, Some(version));
            }
            let status = |is_drifted: bool| StatusSummary {
                reason: Reason::Applied,
                is_drifted,
                attention: is_drifted.then_some(Attention::Drifted),
            };
            self.leader.count_status(&name, checkpoint.drifted.map(status));
            if let Some(requeue_at) = checkpoint.requeue_at {
                self.queue().enqueue_within(clock::until(requeue_at), [name]);
            }
        }
        outdated
    }

    /// The Configuration that must be reconciled because this object exists.
    fn owner(&self, object: &WatchedObject) -> Option<ObjectName> {
        let settings = &self.context.settings;
        let owner = match object.kind {
            ResourceKind::Configuration => Some(object.name.clone()),
            ResourceKind::Secret if object.name.name.starts_with(LEDGER_PREFIX) => {
                object.owner().filter(|owner| owner.ledger(&settings.own_namespace) == object.name)
            }
            ResourceKind::Pod => object.owner(),
            _ => None,
        };
        owner.filter(|owner| settings.serves(&owner.namespace))
    }

    fn has_runner(&self, owner: &ObjectName) -> bool {
        self.leader.index.has_secret(&owner.record(&self.context.settings.own_namespace))
    }
}
