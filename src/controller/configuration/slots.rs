//! The limits on concurrent runs, and the order in which Configurations get a slot.
//!
//! Nothing here is stored. Each reconcile says what its Configuration needs, and a new leader begins by
//! counting the Jobs that have not ended.
//!
//! Only a read-only run is ever preempted for another run. So the last few slots are reserved for
//! namespaces that have no run, or two namespaces with long runs could keep all others waiting.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};

use crate::api::Operation;
use crate::api::names::ObjectName;

/// One in this many slots is reserved.
const RESERVED_SHARE: usize = 5;
/// How long a pod may keep the slot after the run has ended. A runner's pod needs a moment.
const POD_LINGER: SignedDuration = SignedDuration::from_secs(30);

/// Runs that write go before those that only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Change,
    ReadOnly,
}

impl Priority {
    pub fn of(operation: Operation) -> Self {
        if operation.writes_state() { Self::Change } else { Self::ReadOnly }
    }
}

/// What a Configuration needs of the slots.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SlotDemand {
    #[default]
    None,
    Waiting(Priority),
    Running(Priority),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SlotGrant {
    #[default]
    NotGranted,
    /// A run may be started.
    Granted,
    /// A change needs the slot that this read-only run has.
    Preempted,
}

#[derive(Clone, Copy)]
struct Holder {
    priority: Priority,
    grant: SlotGrant,
    /// Set once the holder's run is over, and only a pod is left.
    expires_at: Option<Timestamp>,
}

/// The waiting Configurations of one namespace.
#[derive(Default)]
struct NamespaceQueue {
    /// When the queue was created, or was last granted a slot.
    since: u64,
    waiting: BTreeMap<(Priority, u64), ObjectName>,
}

pub struct Slots {
    limit: usize,
    limit_per_namespace: usize,
    /// Once this many slots are held, only a namespace with no run gets a slot.
    unreserved: usize,
    holders: BTreeMap<ObjectName, Holder>,
    lines: HashMap<String, NamespaceQueue>,
    places: HashMap<ObjectName, (Priority, u64)>,
    clock: u64,
}

impl Slots {
    pub fn new(limit: usize, limit_per_namespace: usize) -> Self {
        let (holders, lines, places) = Default::default();
        // A namespace that is alone can always reach its own limit.
        let unreserved = (limit - limit.div_ceil(RESERVED_SHARE)).max(limit_per_namespace);
        Self { limit, limit_per_namespace, unreserved, holders, lines, places, clock: 0 }
    }

    pub fn grant_of(&self, name: &ObjectName) -> SlotGrant {
        self.holders.get(name).map(|holder| holder.grant).unwrap_or_default()
    }

    pub fn holds(&self, name: &ObjectName) -> bool {
        self.holders.contains_key(name)
    }

    pub fn holders(&self) -> impl ExactSizeIterator<Item = &ObjectName> {
        self.holders.keys()
    }

    pub fn waiting(&self) -> usize {
        self.places.len()
    }

    /// Returns the Configurations whose [`SlotGrant`] has changed.
    pub fn update(&mut self, name: &ObjectName, demand: SlotDemand) -> Vec<ObjectName> {
        let grant = self.grant_of(name);
        let expires_at = self.holders.remove(name).and_then(|holder| holder.expires_at);
        match demand {
            SlotDemand::None => self.leave(name),
            SlotDemand::Waiting(priority) if grant == SlotGrant::Granted => {
                self.holders.insert(name.clone(), Holder { priority, grant, expires_at: None });
            }
            SlotDemand::Waiting(priority) => self.join(name, priority),
            SlotDemand::Running(priority) => {
                self.leave(name);
                let grant = if grant == SlotGrant::Preempted && priority == Priority::ReadOnly {
                    grant
                } else {
                    SlotGrant::NotGranted
                };
                self.holders.insert(name.clone(), Holder { priority, grant, expires_at });
            }
        }
        let mut changed: Vec<_> = std::iter::from_fn(|| self.grant_next()).collect();
        changed.extend(self.preempt_a_read_only_run());
        changed
    }

    /// For a Configuration that has a pod but no run. Anyone can create a pod that looks like a run's, so a
    /// pod takes no slot, and keeps its run's slot only briefly. Returns when the slot expires, if the pod
    /// may still keep the slot.
    pub fn keep_for_pod(&mut self, name: &ObjectName, now: Timestamp) -> Option<Timestamp> {
        let holder = self.holders.get_mut(name).filter(|holder| holder.grant != SlotGrant::Granted)?;
        let expires_at = *holder.expires_at.get_or_insert(now.checked_add(POD_LINGER).ok()?);
        (now < expires_at).then_some(expires_at)
    }

    /// For a Configuration that cannot use a slot. A run that is under way keeps its slot.
    pub fn release_unused(&mut self, name: &ObjectName) -> Vec<ObjectName> {
        let is_running = self.holders.get(name).is_some_and(|holder| holder.grant != SlotGrant::Granted);
        if is_running { Vec::new() } else { self.update(name, SlotDemand::None) }
    }

    fn join(&mut self, name: &ObjectName, priority: Priority) {
        if self.places.get(name).is_some_and(|place| place.0 == priority) {
            return;
        }
        self.leave(name);
        self.clock += 1;
        let line = self
            .lines
            .entry(name.namespace.clone())
            .or_insert(NamespaceQueue { since: self.clock, ..NamespaceQueue::default() });
        line.waiting.insert((priority, self.clock), name.clone());
        self.places.insert(name.clone(), (priority, self.clock));
    }

    fn leave(&mut self, name: &ObjectName) {
        if let (Some(place), Some(line)) = (self.places.remove(name), self.lines.get_mut(&name.namespace)) {
            line.waiting.remove(&place);
            if line.waiting.is_empty() {
                self.lines.remove(&name.namespace);
            }
        }
    }

    /// The first Configuration of each queue, in the order of granting. Namespaces with no run come first.
    fn queue_heads(&self) -> Vec<(Priority, &ObjectName)> {
        let mut queue_heads = Vec::new();
        for (namespace, NamespaceQueue { since, waiting }) in &self.lines {
            let has_run = self.held_by(namespace) > 0;
            queue_heads.extend(
                waiting.first_key_value().map(|((priority, _), name)| (has_run, *priority, *since, name)),
            );
        }
        queue_heads.sort();
        queue_heads.into_iter().map(|(_, priority, _, name)| (priority, name)).collect()
    }

    fn held_by(&self, namespace: &str) -> usize {
        self.holders.keys().filter(|name| name.namespace == namespace).count()
    }

    /// Whether a namespace that holds `own` slots may have another, while `all` are held.
    fn has_room(&self, own: usize, all: usize) -> bool {
        all < self.limit && own < self.limit_per_namespace && (own == 0 || all < self.unreserved)
    }

    fn grant_next(&mut self) -> Option<ObjectName> {
        let all = self.holders.len();
        if all >= self.limit {
            return None;
        }
        let (priority, name) = self
            .queue_heads()
            .into_iter()
            .find(|(_, name)| self.has_room(self.held_by(&name.namespace), all))?;
        let name = name.clone();
        self.clock += 1;
        self.lines.get_mut(&name.namespace)?.since = self.clock;
        self.leave(&name);
        self.holders.insert(name.clone(), Holder { priority, grant: SlotGrant::Granted, expires_at: None });
        Some(name)
    }

    fn preempt_a_read_only_run(&mut self) -> Option<ObjectName> {
        let checks = || self.holders.iter().filter(|(_, holder)| holder.priority == Priority::ReadOnly);
        if checks().next().is_none() || checks().any(|(_, holder)| holder.grant == SlotGrant::Preempted) {
            return None;
        }
        let mut changes =
            self.queue_heads().into_iter().filter(|(priority, _)| *priority == Priority::Change);
        let find_blocking_check =
            |change| checks().map(|(name, _)| name).find(|check| self.must_yield(check, change));
        let check = changes.find_map(|(_, change)| find_blocking_check(change))?.clone();
        self.holders.get_mut(&check)?.grant = SlotGrant::Preempted;
        Some(check)
    }

    /// A check yields only if the change can use the slot. A namespace's only run never yields to a namespace
    /// that has a run.
    fn must_yield(&self, check: &ObjectName, change: &ObjectName) -> bool {
        let own = self.held_by(&change.namespace);
        let rest = self.holders.len() - 1;
        if check.namespace == change.namespace {
            return self.has_room(own - 1, rest);
        }
        self.has_room(own, rest) && (own == 0 || self.held_by(&check.namespace) > 1)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn name(text: &str) -> ObjectName {
        text.parse().unwrap()
    }

    #[test]
    fn namespaces_take_turns_and_changes_go_before_checks() {
        let mut slots = Slots::new(1, 1);
        let mut running = name("a/running");
        slots.update(&running, SlotDemand::Running(Priority::Change));
        slots.update(&name("c/check"), SlotDemand::Waiting(Priority::ReadOnly));
        for change in ["a/1", "a/2", "a/3", "b/1", "b/2"] {
            assert_eq!(slots.update(&name(change), SlotDemand::Waiting(Priority::Change)), []);
        }
        let order = std::iter::from_fn(|| {
            running = slots.update(&running, SlotDemand::None).pop()?;
            Some(running.to_string())
        });
        assert_eq!(order.collect::<Vec<_>>(), ["a/1", "b/1", "a/2", "b/2", "a/3", "c/check"]);
    }

    #[test]
    fn a_check_yields_only_to_a_change_that_it_holds_up() {
        let mut slots = Slots::new(2, 1);
        slots.update(&name("a/check"), SlotDemand::Running(Priority::ReadOnly));
        slots.update(&name("b/running"), SlotDemand::Running(Priority::Change));
        assert_eq!(slots.update(&name("b/next"), SlotDemand::Waiting(Priority::Change)), []);
        assert_eq!(slots.update(&name("c/next"), SlotDemand::Waiting(Priority::Change)), [name("a/check")]);
        assert_eq!(slots.grant_of(&name("a/check")), SlotGrant::Preempted);
        assert_eq!(slots.update(&name("a/check"), SlotDemand::None), [name("c/next")]);
    }

    /// Requests `count` slots, and returns how many the namespace holds.
    fn fill(slots: &mut Slots, namespace: &str, count: usize) -> usize {
        for index in 0..count {
            slots.update(
                &ObjectName::new(namespace, index.to_string()),
                SlotDemand::Waiting(Priority::Change),
            );
        }
        slots.held_by(namespace)
    }

    #[test]
    fn two_namespaces_whose_runs_never_end_leave_slots_for_those_with_none() {
        let mut slots = Slots::new(20, 10);
        let held = ["a", "b", "c", "d", "e", "f", "g"].map(|namespace| fill(&mut slots, namespace, 30));
        assert_eq!(held, [10, 6, 1, 1, 1, 1, 0]);
        assert_eq!(slots.update(&name("a/0"), SlotDemand::None), [name("g/0")]);
        assert_eq!(fill(&mut Slots::new(20, 20), "alone", 30), 20);
    }

    #[test]
    fn the_only_run_of_a_namespace_yields_to_no_namespace_that_has_one() {
        let mut slots = Slots::new(20, 10);
        slots.update(&name("c/check"), SlotDemand::Running(Priority::ReadOnly));
        assert_eq!([fill(&mut slots, "a", 30), fill(&mut slots, "b", 30)], [10, 5]);
        assert_eq!(slots.grant_of(&name("c/check")), SlotGrant::NotGranted);
    }

    #[test]
    fn a_pod_takes_no_slot_and_keeps_that_of_its_run_only_briefly() {
        let mut slots = Slots::new(2, 2);
        let owner = name("a/1");
        let at = |second| Timestamp::from_second(second).unwrap();
        assert_eq!(slots.keep_for_pod(&owner, at(0)), None);
        for began in [0, 100] {
            slots.update(&owner, SlotDemand::Waiting(Priority::Change));
            assert_eq!(slots.keep_for_pod(&owner, at(began)), None);
            for (elapsed, expected) in [(0, Some(at(began + 30))), (29, Some(at(began + 30))), (30, None)] {
                slots.update(&owner, SlotDemand::Running(Priority::Change));
                assert_eq!(slots.keep_for_pod(&owner, at(began + elapsed)), expected);
            }
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn no_limit_is_passed_and_only_reserved_slots_are_left_idle(steps in prop::collection::vec(("[abc]/[1-4]", 0..3_u8), 0..200)) {
            let mut slots = Slots::new(4, 2);
            for (text, step) in steps {
                let priority = if step == 0 { Priority::ReadOnly } else { Priority::Change };
                let demand = match slots.grant_of(&name(&text)) {
                    _ if step == 2 => SlotDemand::None,
                    SlotGrant::Granted => SlotDemand::Running(priority),
                    _ => SlotDemand::Waiting(priority),
                };
                slots.update(&name(&text), demand);
                let held = |namespace: &str| slots.holders.keys().filter(|name| name.namespace == namespace).count();
                prop_assert!(slots.holders.len() <= 4 && ["a", "b", "c"].iter().all(|namespace| held(namespace) <= 2));
                let must_wait = |name: &ObjectName| matches!((held(&name.namespace), slots.holders.len()), (_, 4) | (2, _) | (1, 3));
                prop_assert!(slots.places.keys().all(must_wait));
            }
        }
    }
}
