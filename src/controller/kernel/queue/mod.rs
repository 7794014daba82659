//! A reconciler's work queue.

mod fairness;
pub mod worker;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::worker::Request;
use super::watch::event::WatchEvent;
use super::watch::key::ObjectKey;
use super::watch::read_index::ReadIndex;
use crate::api::names::ObjectName;

/// A clone is a handle to the same queue, by which one reconciler can wake another.
#[derive(Clone)]
pub struct Queue {
    /// What each object's last reconcile has read.
    pub reads: Rc<ReadIndex>,
    sender: UnboundedSender<Request>,
    receiver: Rc<Cell<Option<UnboundedReceiver<Request>>>>,
}

impl Default for Queue {
    fn default() -> Self {
        let (sender, receiver) = unbounded_channel();
        Self { reads: Rc::default(), sender, receiver: Rc::new(Cell::new(Some(receiver))) }
    }
}

impl Queue {
    pub fn enqueue(&self, names: impl IntoIterator<Item = ObjectName>) {
        self.enqueue_within(Duration::ZERO, names);
    }

    /// A reconcile that starts before `delay` is over replaces this request.
    pub fn enqueue_within(&self, delay: Duration, names: impl IntoIterator<Item = ObjectName>) {
        self.send(names.into_iter().map(|name| Request::Within(delay, name)));
    }

    /// For a great many objects that nobody waits for. These objects are reconciled a few at a time,
    /// alongside all others.
    pub fn enqueue_in_background(&self, names: impl IntoIterator<Item = ObjectName>) {
        self.send(names.into_iter().map(Request::Background));
    }

    /// For objects that have had no reconcile yet. Other objects are enqueued as readers when necessary.
    pub fn enqueue_if_new(&self, names: impl IntoIterator<Item = ObjectName>) {
        self.enqueue(names.into_iter().filter(|name| !self.reads.has_reader(name)));
    }

    /// Enqueues each object whose last reconcile has read something that `event` outdates.
    pub fn enqueue_readers(&self, event: &WatchEvent) {
        match event {
            WatchEvent::Changed(object) => {
                self.enqueue(self.reads.outdated_by(object.key, Some(object.version)))
            }
            WatchEvent::ListEnded(kind, listed) => self.enqueue(self.reads.outdated_by_list(*kind, listed)),
            WatchEvent::ListStarted(_) | WatchEvent::Listed(_) | WatchEvent::Synced(_) => {}
        }
    }

    /// A watch may report a write before the API server has answered the write. Holding the object's events
    /// back lets the writer first record which version it wrote.
    pub fn hold_events(&self, key: ObjectKey) -> HeldEvents<'_> {
        self.reads.hold(key);
        HeldEvents { queue: self, key }
    }

    /// For the queue's one worker. Any later call returns `None`.
    pub fn take_requests(&self) -> Option<UnboundedReceiver<Request>> {
        self.receiver.take()
    }

    fn send(&self, requests: impl Iterator<Item = Request>) {
        for request in requests {
            // Sending fails only while the queue is being shut down.
            let _ = self.sender.send(request);
        }
    }
}

/// Releases the held events when dropped.
#[must_use]
pub struct HeldEvents<'a> {
    queue: &'a Queue,
    key: ObjectKey,
}

impl Drop for HeldEvents<'_> {
    fn drop(&mut self) {
        self.queue.enqueue(self.queue.reads.release(self.key));
    }
}
