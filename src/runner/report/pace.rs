//! How often an apply's progress is stored.
//!
//! Usually progress is stored after each change. But a state is stored whole, so thousands of quick changes
//! would write the state thousands of times. Quick changes are therefore stored in batches, and the record
//! has the ids of the resources created in between.

use std::time::Duration;

use tokio::time::Instant;

/// A plan with at most this many changes is never stored in batches.
const SMALL_PLAN: usize = 100;
const BATCHES: usize = 20;
/// The record must be able to list all of a batch.
const MAX_BATCH: usize = 250;
/// After this long with no change, the engine is waiting for something slow and the batch will not grow.
const PAUSE: Duration = Duration::from_secs(1);
/// The same interval that the engines themselves use with a remote backend.
const MAX_DELAY: Duration = Duration::from_secs(20);

/// How far the engine has come with its plan.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub planned: usize,
    pub finished: usize,
    pub last_finished_at: Option<Instant>,
}

impl Tally {
    pub fn record_finished(&mut self) {
        (self.finished, self.last_finished_at) = (self.finished + 1, Some(Instant::now()));
    }

    /// Whether the plan is large and its changes are finishing in quick succession.
    pub fn is_changing_quickly(&self) -> bool {
        self.planned > SMALL_PLAN && self.last_finished_at.is_some_and(|time| time.elapsed() < PAUSE)
    }
}

/// When something was last stored.
pub struct Pace {
    finished: usize,
    at: Instant,
}

impl Pace {
    pub fn new(tally: Tally) -> Self {
        Self { finished: tally.finished, at: Instant::now() }
    }

    pub fn is_due(&self, tally: Tally) -> bool {
        let is_batch_full =
            tally.finished.saturating_sub(self.finished) >= MAX_BATCH.min(tally.planned / BATCHES);
        !tally.is_changing_quickly() || is_batch_full || self.at.elapsed() >= MAX_DELAY
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often an apply is stored if each change takes `millis` and the pace is checked halfway through.
    async fn saves(planned: usize, millis: u64) -> usize {
        let mut tally = Tally { planned, ..Tally::default() };
        let mut pace = Pace::new(tally);
        let mut count = 0;
        for _ in 0..planned {
            tally.record_finished();
            tokio::time::advance(Duration::from_millis(millis / 2)).await;
            if pace.is_due(tally) {
                (pace, count) = (Pace::new(tally), count + 1);
            }
            tokio::time::advance(Duration::from_millis(millis / 2)).await;
        }
        count
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_large_plan_of_quick_changes_is_stored_in_batches() {
        for (planned, millis, expected) in
            [(100, 10, 100), (500, 10, 20), (5000, 10, 20), (500, 3000, 500), (5000, 200, 49)]
        {
            assert_eq!(saves(planned, millis).await, expected, "{planned} changes of {millis} ms");
        }
    }
}
