//! The limits on how many runs go at once, and whose turn it is.
//!
//! Nothing here is stored. Each reconcile says what its Configuration needs, and a new leader begins by
//! counting the Jobs that have not ended.

use std::collections::{BTreeMap, HashMap};

use crate::api::Operation;
use crate::api::names::ObjectName;

/// Changes and destroys go before checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Change,
    Check,
}

impl Class {
    pub fn of(operation: Operation) -> Self {
        if operation.writes_state() { Self::Change } else { Self::Check }
    }
}

/// What a Configuration needs of the slots.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Demand {
    #[default]
    None,
    Waiting(Class),
    Running(Class),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Turn {
    #[default]
    No,
    /// A run may be started.
    Granted,
    /// A change needs the slot that this check has.
    Yield,
}

#[derive(Clone, Copy)]
struct Holder {
    class: Class,
    turn: Turn,
}

/// Those of one namespace who wait.
#[derive(Default)]
struct Line {
    /// When the line formed, or last had a turn.
    since: u64,
    waiting: BTreeMap<(Class, u64), ObjectName>,
}

pub struct Slots {
    limit: usize,
    limit_per_namespace: usize,
    holders: BTreeMap<ObjectName, Holder>,
    lines: HashMap<String, Line>,
    places: HashMap<ObjectName, (Class, u64)>,
    clock: u64,
}

impl Slots {
    pub fn new(limit: usize, limit_per_namespace: usize) -> Self {
        let (holders, lines, places) = Default::default();
        Self { limit, limit_per_namespace, holders, lines, places, clock: 0 }
    }

    pub fn turn(&self, name: &ObjectName) -> Turn {
        self.holders.get(name).map(|it| it.turn).unwrap_or_default()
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

    /// Returns those whose [`Turn`] has changed.
    pub fn update(&mut self, name: &ObjectName, demand: Demand) -> Vec<ObjectName> {
        let turn = self.turn(name);
        self.holders.remove(name);
        match demand {
            Demand::None => self.leave(name),
            Demand::Waiting(class) if turn == Turn::Granted => {
                self.holders.insert(name.clone(), Holder { class, turn });
            }
            Demand::Waiting(class) => self.join(name, class),
            Demand::Running(class) => {
                self.leave(name);
                let turn = if turn == Turn::Yield && class == Class::Check { turn } else { Turn::No };
                self.holders.insert(name.clone(), Holder { class, turn });
            }
        }
        let mut changed: Vec<_> = std::iter::from_fn(|| self.grant()).collect();
        changed.extend(self.ask_a_check_to_yield());
        changed
    }

    /// For one that cannot use its turn. A run that is under way keeps its slot.
    pub fn pass_up(&mut self, name: &ObjectName) -> Vec<ObjectName> {
        let is_running = self.holders.get(name).is_some_and(|it| it.turn != Turn::Granted);
        if is_running { Vec::new() } else { self.update(name, Demand::None) }
    }

    fn join(&mut self, name: &ObjectName, class: Class) {
        if self.places.get(name).is_some_and(|place| place.0 == class) {
            return;
        }
        self.leave(name);
        self.clock += 1;
        let line =
            self.lines.entry(name.namespace.clone()).or_insert(Line { since: self.clock, ..Line::default() });
        line.waiting.insert((class, self.clock), name.clone());
        self.places.insert(name.clone(), (class, self.clock));
    }

    fn leave(&mut self, name: &ObjectName) {
        if let (Some(place), Some(line)) = (self.places.remove(name), self.lines.get_mut(&name.namespace)) {
            line.waiting.remove(&place);
            if line.waiting.is_empty() {
                self.lines.remove(&name.namespace);
            }
        }
    }

    /// The first of each line, in the order of their turns.
    fn fronts(&self) -> Vec<(Class, u64, &ObjectName)> {
        let mut fronts = Vec::new();
        for Line { since, waiting } in self.lines.values() {
            fronts.extend(waiting.first_key_value().map(|((class, _), name)| (*class, *since, name)));
        }
        fronts.sort();
        fronts
    }

    fn is_full(&self, namespace: &str) -> bool {
        self.holders.keys().filter(|it| it.namespace == namespace).count() >= self.limit_per_namespace
    }

    fn grant(&mut self) -> Option<ObjectName> {
        (self.holders.len() < self.limit).then_some(())?;
        let (class, _, name) = self.fronts().into_iter().find(|(.., name)| !self.is_full(&name.namespace))?;
        let name = name.clone();
        self.clock += 1;
        self.lines.get_mut(&name.namespace)?.since = self.clock;
        self.leave(&name);
        self.holders.insert(name.clone(), Holder { class, turn: Turn::Granted });
        Some(name)
    }

    fn ask_a_check_to_yield(&mut self) -> Option<ObjectName> {
        let checks = || self.holders.iter().filter(|(_, holder)| holder.class == Class::Check);
        (checks().next().is_some() && checks().all(|(_, holder)| holder.turn != Turn::Yield)).then_some(())?;
        let in_the_way = |(class, _, change): (Class, u64, &ObjectName)| {
            let would_help =
                |check: &ObjectName| check.namespace == change.namespace || !self.is_full(&change.namespace);
            checks().map(|(name, _)| name).find(|check| class == Class::Change && would_help(check))
        };
        let check = self.fronts().into_iter().find_map(in_the_way)?.clone();
        self.holders.get_mut(&check)?.turn = Turn::Yield;
        Some(check)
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
        slots.update(&running, Demand::Running(Class::Change));
        slots.update(&name("c/check"), Demand::Waiting(Class::Check));
        for change in ["a/1", "a/2", "a/3", "b/1", "b/2"] {
            assert_eq!(slots.update(&name(change), Demand::Waiting(Class::Change)), []);
        }
        let order = std::iter::from_fn(|| {
            running = slots.update(&running, Demand::None).pop()?;
            Some(running.to_string())
        });
        assert_eq!(order.collect::<Vec<_>>(), ["a/1", "b/1", "a/2", "b/2", "a/3", "c/check"]);
    }

    #[test]
    fn a_check_yields_only_to_a_change_that_it_holds_up() {
        let mut slots = Slots::new(2, 1);
        slots.update(&name("a/check"), Demand::Running(Class::Check));
        slots.update(&name("b/running"), Demand::Running(Class::Change));
        assert_eq!(slots.update(&name("b/next"), Demand::Waiting(Class::Change)), []);
        assert_eq!(slots.update(&name("c/next"), Demand::Waiting(Class::Change)), [name("a/check")]);
        assert_eq!(slots.turn(&name("a/check")), Turn::Yield);
        assert_eq!(slots.update(&name("a/check"), Demand::None), [name("c/next")]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn no_limit_is_passed_and_no_slot_is_left_idle(steps in prop::collection::vec(("[abc]/[1-4]", 0..3_u8), 0..200)) {
            let mut slots = Slots::new(4, 2);
            for (text, step) in steps {
                let class = if step == 0 { Class::Check } else { Class::Change };
                let demand = match slots.turn(&name(&text)) {
                    _ if step == 2 => Demand::None,
                    Turn::Granted => Demand::Running(class),
                    _ => Demand::Waiting(class),
                };
                slots.update(&name(&text), demand);
                let held = |namespace: &str| slots.holders.keys().filter(|it| it.namespace == namespace).count();
                prop_assert!(slots.holders.len() <= 4 && ["a", "b", "c"].iter().all(|it| held(it) <= 2));
                prop_assert!(slots.holders.len() == 4 || slots.places.keys().all(|it| held(&it.namespace) == 2));
            }
        }
    }
}
