//! Several first-come, first-served queues that take turns. Pure.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

pub struct RoundRobin<Key, Item> {
    queues: HashMap<Key, VecDeque<Item>>,
    /// The keys of the queues, none of which is empty, in the order of their turns.
    order: VecDeque<Key>,
}

impl<Key, Item> Default for RoundRobin<Key, Item> {
    fn default() -> Self {
        Self { queues: HashMap::new(), order: VecDeque::new() }
    }
}

impl<Key: Clone + Eq + Hash, Item: PartialEq> RoundRobin<Key, Item> {
    pub fn push(&mut self, key: Key, item: Item) {
        let queue = self.queues.entry(key.clone()).or_default();
        if queue.is_empty() {
            self.order.push_back(key);
        }
        queue.push_back(item);
    }

    /// The first queue that `has_room` allows, in the order of turns.
    pub fn next_key(&self, has_room: impl Fn(&Key) -> bool) -> Option<Key> {
        self.order.iter().find(|key| has_room(key)).cloned()
    }

    /// Takes the head of a queue, whose next turn then comes after all others.
    pub fn pop(&mut self, key: &Key) -> Option<Item> {
        let queue = self.queues.get_mut(key)?;
        let item = queue.pop_front();
        self.order.remove(self.order.iter().position(|other| other == key)?);
        if queue.is_empty() {
            self.queues.remove(key);
        } else {
            self.order.push_back(key.clone());
        }
        item
    }

    pub fn remove(&mut self, key: &Key, item: &Item) {
        let Some(queue) = self.queues.get_mut(key) else { return };
        queue.retain(|other| other != item);
        if queue.is_empty() {
            self.queues.remove(key);
            self.order.retain(|other| other != key);
        }
    }
}
