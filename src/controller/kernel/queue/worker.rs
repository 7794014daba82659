//! Running reconciles: one at a time for each object, a bounded number in all, namespaces in turn, with backoff.
//!
//! kube's `Controller` is not used, for two reasons. `Controller` runs only for objects that still exist,
//! but what a deleted object leaves needs cleaning up too. And `Controller` has no backoff per object. kube's
//! scheduler is used as is.

use std::collections::{HashMap, HashSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};
use tracing::{Instrument, debug, error, info_span, warn};

use super::fairness::FairQueue;
use crate::api::names::ObjectName;
use crate::store::{Error, Result};

/// For reconciles that wait only for the API server.
pub const DEFAULT_CONCURRENCY: usize = 16;
/// No single namespace gets the last `RESERVED` workers, however slow its reconciles are.
const RESERVED: usize = 4;
/// How many reconciles may be background work. The other workers stay free for requests that somebody waits
/// for.
const MAX_BACKGROUND: usize = 3;
const MAX_BACKOFF: Duration = Duration::from_secs(60);
/// After a failure, requests wait this long, because the failing reconcile may be causing the requests.
const COOL_DOWN: Duration = Duration::from_secs(1);
/// Lost races are retried at once, but are slowed down after this many in a row.
const RACES_WITHOUT_PAUSE: u32 = 5;
/// This many lost races in a row cannot be chance.
const RACES_WITHOUT_WARNING: u32 = 19;

pub enum Request {
    Within(Duration, ObjectName),
    /// Nobody waits for a background request, and there may be a great many.
    Background(ObjectName),
}

#[derive(Clone, Copy, Default)]
struct Backoff {
    failures: u32,
    races: u32,
}

/// `reconcile` gets the number of failures in a row, and returns the requeue delay.
/// Dropping the returned future stops every reconcile at once.
pub async fn run<F>(
    kind: &str,
    concurrency: usize,
    mut requests: UnboundedReceiver<Request>,
    reconcile: impl Fn(ObjectName, u32) -> F,
) where
    F: Future<Output = Result<Option<Duration>>>,
{
    let (to_scheduler, scheduled) = futures::channel::mpsc::unbounded();
    let schedule = |due: &FairQueue, message, delay| {
        // If the object is already queued, that reconcile will see the change behind this request.
        if !due.is_due(&message) {
            drop(to_scheduler.unbounded_send(ScheduleRequest { message, run_at: Instant::now() + delay }));
        }
    };
    let mut scheduler = std::pin::pin!(scheduler(scheduled));
    let mut backoffs = HashMap::<ObjectName, Backoff>::new();
    let mut due = FairQueue::new(concurrency - RESERVED);
    let mut running = FuturesUnordered::new();
    let mut cooling = FuturesUnordered::new();
    let mut backlog = VecDeque::<ObjectName>::new();
    let mut in_background = HashSet::new();
    loop {
        while in_background.len() < MAX_BACKGROUND
            && let Some(name) = backlog.pop_front()
        {
            in_background.insert(name.clone());
            schedule(&due, name, Duration::ZERO);
        }
        while running.len() < concurrency
            && let Some(name) = due.start_next()
        {
            let future = reconcile(name.clone(), backoffs.get(&name).map_or(0, |retries| retries.failures));
            let span = info_span!("reconcile", %kind, object = %name);
            running
                .push(AssertUnwindSafe(future).catch_unwind().instrument(span).map(|result| (name, result)));
        }
        tokio::select! {
            // Requests come first, so that requests which arrive together are merged into one reconcile.
            biased;
            Some(request) = requests.recv() => match request {
                Request::Within(delay, name) => schedule(&due, name, delay),
                Request::Background(name) => backlog.push_back(name),
            },
            Some(name) = scheduler.next() => due.join(name),
            Some(name) = cooling.next() => due.allow_again(name),
            Some((name, result)) = running.next() => {
                due.finish(&name);
                in_background.remove(&name);
                let mut retries = backoffs.remove(&name).unwrap_or_default();
                let (again, pause) = retries.after(kind, &name, result.ok());
                if retries.failures + retries.races > 0 {
                    backoffs.insert(name.clone(), retries);
                }
                again.into_iter().for_each(|delay| schedule(&due, name.clone(), delay));
                cooling.push(sleep(pause).map(|()| name));
            }
            else => return,
        }
    }
}

impl Backoff {
    /// Returns the requeue delay, and how long even a requested reconcile must wait. A `result` of `None`
    /// means a panic.
    fn after(
        &mut self,
        kind: &str,
        object: &ObjectName,
        result: Option<Result<Option<Duration>>>,
    ) -> (Option<Duration>, Duration) {
        match result {
            Some(Ok(requeue_at)) => {
                *self = Self::default();
                return (requeue_at, Duration::ZERO);
            }
            Some(Err(Error::LostRace)) => {
                self.races += 1;
                if self.races < RACES_WITHOUT_WARNING {
                    debug!(%kind, %object, "lost a race");
                } else {
                    warn!(%kind, %object, "will retry: lost {} races in a row with another writer", self.races);
                }
                let delay =
                    backoff(Duration::from_millis(10), self.races.saturating_sub(RACES_WITHOUT_PAUSE));
                return (Some(delay), delay.min(COOL_DOWN));
            }
            Some(Err(error)) => warn!(%kind, %object, "will retry: {error}"),
            None => error!(%kind, %object, "the reconcile panicked"),
        }
        self.failures += 1;
        (Some(backoff(COOL_DOWN, self.failures)), COOL_DOWN)
    }
}

fn backoff(first: Duration, count: u32) -> Duration {
    count.checked_sub(1).map_or(Duration::ZERO, |doublings| {
        first.saturating_mul(2_u32.saturating_pow(doublings)).min(MAX_BACKOFF)
    })
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// The whole seconds at which reconciles start within five minutes.
    async fn starts(triggers: usize, reconcile: impl AsyncFn(u32) -> Result<Option<Duration>>) -> Vec<u64> {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        let origin = Instant::now();
        let starts = RefCell::new(Vec::new());
        let queue = run("test", DEFAULT_CONCURRENCY, receiver, |_, failures| {
            starts.borrow_mut().push(origin.elapsed().as_secs());
            reconcile(failures)
        });
        let feed = async {
            for _ in 0..triggers {
                sender.send(Request::Within(Duration::ZERO, ObjectName::new("n", "c"))).unwrap();
                sleep(Duration::from_millis(100)).await;
            }
            sleep(Duration::from_secs(300)).await;
        };
        tokio::select! { () = queue => {}, () = feed => {} }
        starts.into_inner()
    }

    #[tokio::test(start_paused = true)]
    async fn triggers_during_a_reconcile_collapse_into_one_more() {
        let slow = async |_| sleep(Duration::from_secs(10)).map(|()| Ok(None)).await;
        assert_eq!(starts(20, slow).await, [0, 10]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_does_not_wait_for_background_work_and_none_is_left_out() {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        let origin = Instant::now();
        let starts = RefCell::new(HashMap::new());
        (0..300).for_each(|index| {
            sender.send(Request::Background(ObjectName::new("n", index.to_string()))).unwrap()
        });
        sender.send(Request::Within(Duration::from_secs(5), ObjectName::new("n", "edited"))).unwrap();
        let queue = run("test", DEFAULT_CONCURRENCY, receiver, |name, _| {
            starts.borrow_mut().insert(name.name, origin.elapsed().as_secs());
            sleep(Duration::from_secs(1)).map(|()| Ok(None))
        });
        assert!(tokio::time::timeout(Duration::from_secs(300), queue).await.is_err());
        assert_eq!((starts.borrow()["edited"], starts.borrow().len()), (5, 301));
    }

    /// The second at which the reconcile of `other/edited` starts. The reconcile is requested after five
    /// seconds.
    async fn start_behind(namespaces: &[&str], seconds_each: u64) -> Option<u64> {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        let origin = Instant::now();
        let starts = RefCell::new(HashMap::new());
        for name in namespaces
            .iter()
            .flat_map(|namespace| (0..500).map(|index| ObjectName::new(*namespace, index.to_string())))
        {
            sender.send(Request::Within(Duration::ZERO, name)).unwrap();
        }
        sender.send(Request::Within(Duration::from_secs(5), ObjectName::new("other", "edited"))).unwrap();
        let queue = run("test", DEFAULT_CONCURRENCY, receiver, |name, _| {
            starts.borrow_mut().insert(name.name, origin.elapsed().as_secs());
            sleep(Duration::from_secs(seconds_each)).map(|()| Ok(None))
        });
        assert!(tokio::time::timeout(Duration::from_secs(300), queue).await.is_err());
        starts.into_inner().get("edited").copied()
    }

    #[tokio::test(start_paused = true)]
    async fn an_edit_does_not_wait_for_the_backlog_of_other_namespaces() {
        assert_eq!(start_behind(&["slow"], 40).await, Some(5));
        assert_eq!(start_behind(&["a", "b", "c"], 2).await, Some(6));
    }

    #[tokio::test(start_paused = true)]
    async fn failures_back_off_until_one_succeeds() {
        let failing =
            async |failures| if failures < 8 { Err(Error::Unavailable(String::new())) } else { Ok(None) };
        assert_eq!(starts(1, failing).await, [0, 1, 3, 7, 15, 31, 63, 123, 183]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_is_a_failure_like_any_other() {
        assert_eq!(
            starts(1, async |failures| if failures == 0 { panic!("a bug") } else { Ok(None) }).await,
            [0, 1]
        );
    }
}
