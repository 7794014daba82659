//! Looking for drift and new commits. A check only plans, and never changes `Ready`.

pub mod result;

use std::time::Duration;

use jiff::Timestamp;

use super::decision::draft::Draft;
use super::desired::preferences::Preferences;
use super::desired::{DesiredState, commit_order};
use super::facts::{Facts, after};
use crate::api::{Configuration, DriftPolicy, DriftReason};
use crate::model::key::Key;
use crate::model::ledger::{Drift, Ledger};

/// Checks that became due while no controller ran are spread over this long, or over their interval.
const CATCH_UP: Duration = Duration::from_secs(3600);

/// Drift that no run could correct now leaves the Configuration `Ready`.
pub fn wants_correction(
    facts: &Facts,
    ledger: &Ledger,
    configuration: &Configuration,
    desired: &DesiredState,
    preferences: &Preferences,
) -> bool {
    preferences.drift == DriftPolicy::Correct
        && preferences.check_interval.is_some()
        && ledger.is_drifted()
        && configuration.spec.suspend != Some(true)
        && desired.runnable_work().is_ok()
        && commit_order::may_correct(facts, ledger, &configuration.spec)
}

/// The first call starts the interval.
pub fn next_check_at(facts: &Facts, ledger: &mut Ledger, interval: Duration) -> Timestamp {
    let last = ledger.drift.get_or_insert_with(|| Drift {
        at: facts.now,
        reason: DriftReason::NotChecked,
        has_changes: false,
        message: "No check has run yet.".into(),
    });
    next_check(last.at, interval, offset(&ledger.key), facts.observed.controller.since)
}

/// A check that a policy keeps from starting counts as failed.
pub fn record_denial(facts: &Facts, draft: &mut Draft, message: &str, interval: Duration) {
    draft.ledger.drift = Some(Drift {
        at: facts.now,
        reason: DriftReason::CheckFailed,
        has_changes: false,
        message: message.into(),
    });
    let next = next_check_at(facts, &mut draft.ledger, interval);
    draft.requeue_at(next);
}

/// The Configuration's own position in the interval, from 0 up to 1.
fn offset(key: &Key) -> f64 {
    let digest = key.digest(&"phase");
    f64::from(u16::from_str_radix(digest.get(..4).unwrap_or_default(), 16).unwrap_or_default()) / 65536.0
}

/// Each Configuration has its own `offset`, so Configurations that were applied together are not checked
/// together. The next check is at the first such offset that is at least half an interval after the last check.
/// `since` is when this controller became the leader.
fn next_check(last: Timestamp, interval: Duration, offset: f64, since: Timestamp) -> Timestamp {
    let seconds = |duration: Duration| i64::try_from(duration.as_secs()).unwrap_or(i64::MAX);
    let earliest = after(last, interval / 2).as_second();
    let wait = (seconds(interval.mul_f64(offset)) - earliest).rem_euclid(seconds(interval).max(1));
    let due = Timestamp::from_second(earliest + wait).unwrap_or(Timestamp::MAX);
    if due < since {
        after(since, Duration::from_secs(interval.min(CATCH_UP).mul_f64(offset).as_secs()))
    } else {
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn minutes(last: i64, interval: Duration, since: i64) -> [i64; 4] {
        let at = |minutes| Timestamp::from_second(minutes * 60).unwrap();
        [0.0, 0.25, 0.5, 0.75]
            .map(|offset| next_check(at(last), interval, offset, at(since)).as_second() / 60)
    }

    #[test]
    fn those_applied_together_are_checked_apart_and_then_once_an_interval() {
        assert_eq!(minutes(0, HOUR, 0), [60, 75, 30, 45]);
        assert_eq!(minutes(76, HOUR, 0)[1], 135);
    }

    #[test]
    fn checks_that_were_missed_do_not_all_start_with_the_controller() {
        assert_eq!(minutes(0, HOUR * 24, 6000), [6000, 6015, 6030, 6045]);
    }
}
