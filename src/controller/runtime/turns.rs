//! Turns at work that waits for a server which a tenant names.
//!
//! One namespace's work on one server is a lane, and lanes take turns. Neither a namespace nor a server can have
//! all turns, so a slow one holds up only its own work. A reconcile never waits for its turn: it keeps its place,
//! returns, and is triggered when the turn has come.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::sync::mpsc::UnboundedSender;

use super::mutex::lock;
use super::queue::Trigger;
use super::rotation::Rotation;
use crate::api::names::ObjectName;

/// A wait this long is shown in status.
const PATIENCE: SignedDuration = SignedDuration::from_mins(1);

/// How many turns there are at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub per_lane: usize,
    pub per_namespace: usize,
    pub per_server: usize,
    pub total: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    namespace: String,
    server: String,
}

impl Lane {
    pub fn new(namespace: &str, host: &str) -> Self {
        Self { namespace: namespace.into(), server: host.trim_end_matches('.').to_ascii_lowercase() }
    }
}

pub struct Turns(Mutex<State>);

struct State {
    limits: Limits,
    holders: HashMap<ObjectName, Lane>,
    places: HashMap<ObjectName, Place>,
    /// None of the lanes in which someone waits has room.
    waiting: Rotation<Lane, ObjectName>,
}

struct Place {
    lane: Lane,
    since: Timestamp,
    triggers: UnboundedSender<Trigger>,
}

/// Every reconcile that may need a turn takes one of these first. Dropping it gives up the turn or the place that
/// the object has, unless this very reconcile was told to wait. So none is kept that is no longer needed.
#[must_use]
pub struct Ticket<'a> {
    turns: &'a Turns,
    name: &'a ObjectName,
    triggers: &'a UnboundedSender<Trigger>,
    is_waiting: bool,
}

/// The turn has not come yet.
#[derive(Debug)]
pub struct Wait {
    pub overdue_at: Timestamp,
    server: String,
    limits: Limits,
}

impl Wait {
    /// Says what it waits for, once that has taken long. `work` is a plural, such as "polls".
    pub fn complaint(&self, work: &str, now: Timestamp) -> Option<String> {
        let Self { server, limits: Limits { per_lane, per_namespace, per_server, total }, .. } = self;
        (now >= self.overdue_at).then(|| {
            format!(
                "It has waited for its turn at {server} for over a minute, behind {work} that are slow or many. \
                 The limits on {work} at once are {per_lane} for a namespace on one server, {per_namespace} for a \
                 namespace, {per_server} for a server and {total} in all."
            )
        })
    }
}

impl Turns {
    pub fn new(limits: Limits) -> Self {
        let (holders, places, waiting) = Default::default();
        Self(Mutex::new(State { limits, holders, places, waiting }))
    }

    pub fn ticket<'a>(&'a self, name: &'a ObjectName, triggers: &'a UnboundedSender<Trigger>) -> Ticket<'a> {
        Ticket { turns: self, name, triggers, is_waiting: false }
    }
}

impl Ticket<'_> {
    /// A turn lasts until the ticket is dropped.
    pub fn ask(&mut self, lane: &Lane, now: Timestamp) -> Result<(), Wait> {
        let mut state = lock(&self.turns.0);
        let current = state.holders.get(self.name).or(state.places.get(self.name).map(|place| &place.lane));
        if current != Some(lane) {
            state.leave(self.name);
            state.join(self.name, Place { lane: lane.clone(), since: now, triggers: self.triggers.clone() });
        }
        let place = state.places.get(self.name);
        self.is_waiting = place.is_some();
        let Some(place) = place else { return Ok(()) };
        let overdue_at = place.since.checked_add(PATIENCE).unwrap_or(Timestamp::MAX);
        Err(Wait { overdue_at, server: lane.server.clone(), limits: state.limits })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if !self.is_waiting {
            lock(&self.turns.0).leave(self.name);
        }
    }
}

impl State {
    fn has_room(&self, lane: &Lane) -> bool {
        let count =
            |matches: &dyn Fn(&Lane) -> bool| self.holders.values().filter(|held| matches(held)).count();
        self.holders.len() < self.limits.total
            && count(&|held| held.server == lane.server) < self.limits.per_server
            && count(&|held| held.namespace == lane.namespace) < self.limits.per_namespace
            && count(&|held| held == lane) < self.limits.per_lane
    }

    fn join(&mut self, name: &ObjectName, place: Place) {
        if self.has_room(&place.lane) {
            self.holders.insert(name.clone(), place.lane);
            return;
        }
        self.waiting.push(place.lane.clone(), name.clone());
        self.places.insert(name.clone(), place);
    }

    fn leave(&mut self, name: &ObjectName) {
        if self.holders.remove(name).is_some() {
            while self.grant_next().is_some() {}
        } else if let Some(Place { lane, .. }) = self.places.remove(name) {
            self.waiting.remove(&lane, name);
        }
    }

    fn grant_next(&mut self) -> Option<()> {
        let lane = self.waiting.next_key(|lane| self.has_room(lane))?;
        let name = self.waiting.pop(&lane)?;
        let place = self.places.remove(&name)?;
        self.holders.insert(name.clone(), lane);
        // Sending fails only when the queue is being shut down.
        drop(place.triggers.send(Trigger::Within(Duration::ZERO, name)));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

    use super::*;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    /// Its objects are named `namespace/server-anything`.
    struct Queue {
        turns: Turns,
        triggers: UnboundedSender<Trigger>,
        triggered: UnboundedReceiver<Trigger>,
    }

    impl Queue {
        fn new(per_lane: usize, per_namespace: usize, per_server: usize, total: usize) -> Self {
            let (triggers, triggered) = unbounded_channel();
            Self {
                turns: Turns::new(Limits { per_lane, per_namespace, per_server, total }),
                triggers,
                triggered,
            }
        }

        /// A reconcile that goes on until `end`, if it gets its turn.
        fn begin(&self, name: &str, now: Timestamp) -> Result<(), Wait> {
            let name: ObjectName = name.parse().unwrap();
            let mut ticket = self.turns.ticket(&name, &self.triggers);
            ticket.ask(&Lane::new(&name.namespace, name.name.split('-').next().unwrap()), now)?;
            std::mem::forget(ticket);
            Ok(())
        }

        /// Also stands for a reconcile that needs no turn. Returns who is triggered.
        fn end(&mut self, name: &str) -> Option<String> {
            drop(self.turns.ticket(&name.parse().unwrap(), &self.triggers));
            let (Trigger::Within(_, name) | Trigger::Revisit(name)) = self.triggered.try_recv().ok()?;
            Some(name.to_string())
        }

        fn begin_ten(&self, prefix: &str) -> usize {
            (0..10).filter(|index| self.begin(&format!("{prefix}-{index}"), START).is_ok()).count()
        }
    }

    #[test]
    fn neither_a_namespace_nor_a_server_can_take_all_turns() {
        let queue = Queue::new(2, 3, 5, 9);
        let turns =
            ["a/silent", "a/other", "a/third", "b/silent", "c/silent", "d/silent", "d/fine", "e/fine"];
        assert_eq!(turns.map(|prefix| queue.begin_ten(prefix)), [2, 1, 0, 2, 1, 0, 2, 1]);
    }

    #[test]
    fn lanes_take_turns_and_asking_again_keeps_the_place() {
        let mut queue = Queue::new(1, 1, 1, 1);
        for name in ["a/s-0", "a/s-1", "a/s-2", "a/s-3", "b/s-1", "b/s-2", "a/s-1"] {
            assert_eq!(queue.begin(name, START).is_ok(), name == "a/s-0");
        }
        let mut holder = "a/s-0".to_owned();
        let order = std::iter::from_fn(|| {
            holder = queue.end(&holder)?;
            queue.begin(&holder, START).ok().map(|()| holder.clone())
        });
        assert_eq!(order.collect::<Vec<_>>(), ["a/s-1", "b/s-1", "a/s-2", "b/s-2", "a/s-3"]);
    }

    #[test]
    fn a_place_or_a_turn_that_is_no_longer_needed_goes_to_the_next() {
        let mut queue = Queue::new(1, 1, 1, 1);
        for name in ["a/s-0", "b/s-deleted", "a/s-late", "a/s-last"] {
            drop(queue.begin(name, START));
        }
        assert_eq!(queue.end("b/s-deleted"), None);
        assert_eq!(queue.end("a/s-0").unwrap(), "a/s-late");
        assert_eq!(queue.end("a/s-late").unwrap(), "a/s-last");
        assert_eq!(queue.end("a/s-last"), None);
        let state = lock(&queue.turns.0);
        assert_eq!((state.holders.len(), state.places.len()), (0, 0));
        assert_eq!(state.waiting.next_key(|_| true), None);
    }

    #[test]
    fn a_wait_is_complained_of_a_minute_after_it_began() {
        let queue = Queue::new(1, 1, 1, 1);
        queue.begin("a/s-0", START).unwrap();
        let complains = |second| {
            let now = Timestamp::from_second(second).unwrap();
            queue.begin("a/s-1", now).unwrap_err().complaint("polls", now).is_some()
        };
        assert_eq!([0, 59, 60].map(complains), [false, false, true]);
    }
}
