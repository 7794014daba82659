//! The order in which queued objects are reconciled: round-robin between namespaces, and first come, first
//! served within a namespace. Pure.

use std::collections::{HashMap, HashSet};

use crate::api::names::ObjectName;
use crate::controller::kernel::round_robin::RoundRobin;

pub struct FairQueue {
    limit_per_namespace: usize,
    /// The objects that wait for a reconcile. Each is in its namespace's queue, unless the object is busy.
    due: HashSet<ObjectName>,
    /// The objects that are being reconciled, or are pausing after a reconcile.
    busy: HashSet<ObjectName>,
    waiting: RoundRobin<String, ObjectName>,
    running: HashMap<String, usize>,
}

impl FairQueue {
    pub fn new(limit_per_namespace: usize) -> Self {
        let (due, busy, waiting, running) = Default::default();
        Self { limit_per_namespace, due, busy, waiting, running }
    }

    pub fn is_due(&self, name: &ObjectName) -> bool {
        self.due.contains(name)
    }

    pub fn join(&mut self, name: ObjectName) {
        if self.due.insert(name.clone()) && !self.busy.contains(&name) {
            self.push_waiting(name);
        }
    }

    /// The next object to reconcile. The object counts against its namespace until [`Self::finish`], and gets
    /// no other reconcile until [`Self::allow_again`].
    pub fn start_next(&mut self) -> Option<ObjectName> {
        let has_room = |namespace: &String| {
            self.running.get(namespace).is_none_or(|count| *count < self.limit_per_namespace)
        };
        let namespace = self.waiting.next_key(has_room)?;
        let name = self.waiting.pop(&namespace)?;
        *self.running.entry(namespace).or_default() += 1;
        self.due.remove(&name);
        self.busy.insert(name.clone());
        Some(name)
    }

    pub fn finish(&mut self, name: &ObjectName) {
        if let Some(count) = self.running.remove(&name.namespace).filter(|count| *count > 1) {
            self.running.insert(name.namespace.clone(), count - 1);
        }
    }

    pub fn allow_again(&mut self, name: ObjectName) {
        if self.busy.remove(&name) && self.due.contains(&name) {
            self.push_waiting(name);
        }
    }

    fn push_waiting(&mut self, name: ObjectName) {
        self.waiting.push(name.namespace.clone(), name);
    }
}
