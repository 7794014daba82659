//! Limits on work that waits for a server which a tenant names.
//!
//! One namespace's work on one server is a lane, and lanes are served round-robin. Neither a namespace nor a
//! server can hold all permits, so a slow namespace or server delays only its own work. A reconcile never
//! waits for a permit: the reconcile returns, and the object keeps its place in the lane and is enqueued when
//! the permit is granted.

use std::cell::RefCell;
use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use crate::api::names::ObjectName;
use crate::controller::kernel::queue::Queue;
use crate::controller::kernel::round_robin::RoundRobin;

/// A wait this long is shown in status.
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// How many permits may be held at once.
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

pub struct Limiter(RefCell<State>);

struct State {
    limits: Limits,
    holders: HashMap<ObjectName, Lane>,
    places: HashMap<ObjectName, Place>,
    /// None of the lanes in which someone waits has room.
    waiting: RoundRobin<Lane, ObjectName>,
}

struct Place {
    lane: Lane,
    since: Timestamp,
    queue: Queue,
}

/// Every reconcile that may need a permit first creates a `Permit`, and then calls [`Permit::acquire`] if
/// necessary. Dropping the `Permit` releases the object's permit or place in the lane, unless this reconcile
/// got a [`Wait`]. So no permit or place is kept longer than needed.
#[must_use]
pub struct Permit<'a> {
    limiter: &'a Limiter,
    name: &'a ObjectName,
    queue: &'a Queue,
    is_waiting: bool,
}

/// The permit is not granted yet.
#[derive(Debug)]
pub struct Wait {
    pub overdue_at: Timestamp,
    server: String,
    limits: Limits,
}

impl Wait {
    /// Describes the wait, once the wait is overdue. `work` is a plural, such as "polls".
    pub fn overdue_message(&self, work: &str, now: Timestamp) -> Option<String> {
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

impl Limiter {
    pub fn new(limits: Limits) -> Self {
        let (holders, places, waiting) = Default::default();
        Self(RefCell::new(State { limits, holders, places, waiting }))
    }

    /// `queue` is where `name` is enqueued if it has had to wait.
    pub fn permit<'a>(&'a self, name: &'a ObjectName, queue: &'a Queue) -> Permit<'a> {
        Permit { limiter: self, name, queue, is_waiting: false }
    }
}

impl Permit<'_> {
    /// The permit is held until this `Permit` is dropped.
    pub fn acquire(&mut self, lane: &Lane, now: Timestamp) -> Result<(), Wait> {
        let mut state = self.limiter.0.borrow_mut();
        let current = state.holders.get(self.name).or(state.places.get(self.name).map(|place| &place.lane));
        if current != Some(lane) {
            state.leave(self.name);
            state.join(self.name, Place { lane: lane.clone(), since: now, queue: self.queue.clone() });
        }
        let place = state.places.get(self.name);
        self.is_waiting = place.is_some();
        let Some(place) = place else { return Ok(()) };
        let overdue_at = place.since.checked_add(OVERDUE_AFTER).unwrap_or(Timestamp::MAX);
        Err(Wait { overdue_at, server: lane.server.clone(), limits: state.limits })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        if !self.is_waiting {
            self.limiter.0.borrow_mut().leave(self.name);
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
        place.queue.enqueue([name]);
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::mpsc::UnboundedReceiver;

    use super::*;
    use crate::controller::kernel::queue::worker::Request;

    const START: Timestamp = Timestamp::UNIX_EPOCH;

    /// Its objects are named `namespace/server-anything`.
    struct Fixture {
        limiter: Limiter,
        queue: Queue,
        requests: UnboundedReceiver<Request>,
    }

    impl Fixture {
        fn new(per_lane: usize, per_namespace: usize, per_server: usize, total: usize) -> Self {
            let queue = Queue::default();
            let requests = queue.take_requests().unwrap();
            Self {
                limiter: Limiter::new(Limits { per_lane, per_namespace, per_server, total }),
                queue,
                requests,
            }
        }

        /// A reconcile that runs until `end`, if the permit is granted.
        fn begin(&self, name: &str, now: Timestamp) -> Result<(), Wait> {
            let name: ObjectName = name.parse().unwrap();
            let mut permit = self.limiter.permit(&name, &self.queue);
            permit.acquire(&Lane::new(&name.namespace, name.name.split('-').next().unwrap()), now)?;
            std::mem::forget(permit);
            Ok(())
        }

        /// Also stands for a reconcile that needs no permit. Returns the object that is enqueued.
        fn end(&mut self, name: &str) -> Option<String> {
            drop(self.limiter.permit(&name.parse().unwrap(), &self.queue));
            let (Request::Within(_, name) | Request::Background(name)) = self.requests.try_recv().ok()?;
            Some(name.to_string())
        }

        fn begin_ten(&self, prefix: &str) -> usize {
            (0..10).filter(|index| self.begin(&format!("{prefix}-{index}"), START).is_ok()).count()
        }
    }

    #[test]
    fn neither_a_namespace_nor_a_server_can_take_all_turns() {
        let fixture = Fixture::new(2, 3, 5, 9);
        let prefixes =
            ["a/silent", "a/other", "a/third", "b/silent", "c/silent", "d/silent", "d/fine", "e/fine"];
        assert_eq!(prefixes.map(|prefix| fixture.begin_ten(prefix)), [2, 1, 0, 2, 1, 0, 2, 1]);
    }

    #[test]
    fn lanes_take_turns_and_asking_again_keeps_the_place() {
        let mut fixture = Fixture::new(1, 1, 1, 1);
        for name in ["a/s-0", "a/s-1", "a/s-2", "a/s-3", "b/s-1", "b/s-2", "a/s-1"] {
            assert_eq!(fixture.begin(name, START).is_ok(), name == "a/s-0");
        }
        let mut holder = "a/s-0".to_owned();
        let order = std::iter::from_fn(|| {
            holder = fixture.end(&holder)?;
            fixture.begin(&holder, START).ok().map(|()| holder.clone())
        });
        assert_eq!(order.collect::<Vec<_>>(), ["a/s-1", "b/s-1", "a/s-2", "b/s-2", "a/s-3"]);
    }

    #[test]
    fn a_place_or_a_turn_that_is_no_longer_needed_goes_to_the_next() {
        let mut fixture = Fixture::new(1, 1, 1, 1);
        for name in ["a/s-0", "b/s-deleted", "a/s-late", "a/s-last"] {
            drop(fixture.begin(name, START));
        }
        assert_eq!(fixture.end("b/s-deleted"), None);
        assert_eq!(fixture.end("a/s-0").unwrap(), "a/s-late");
        assert_eq!(fixture.end("a/s-late").unwrap(), "a/s-last");
        assert_eq!(fixture.end("a/s-last"), None);
        let state = fixture.limiter.0.borrow();
        assert_eq!((state.holders.len(), state.places.len()), (0, 0));
        assert_eq!(state.waiting.next_key(|_| true), None);
    }

    #[test]
    fn a_wait_is_complained_of_a_minute_after_it_began() {
        let fixture = Fixture::new(1, 1, 1, 1);
        fixture.begin("a/s-0", START).unwrap();
        let is_overdue = |second| {
            let now = Timestamp::from_second(second).unwrap();
            fixture.begin("a/s-1", now).unwrap_err().overdue_message("polls", now).is_some()
        };
        assert_eq!([0, 59, 60].map(is_overdue), [false, false, true]);
    }
}
