//! Looking for drift and new commits. A check only plans, and never touches `Ready`.

use std::time::Duration;

use jiff::Timestamp;

use super::effect::Effect;
use super::intent::{Intent, Wish};
use super::policy::Policy;
use super::state::Secured;
use super::{Pass, after, launch, run};
use crate::api::{Configuration, DriftPolicy, DriftReason, Operation, Plan};
use crate::controller::reporting::notice::Notice;
use crate::controller::runtime::slots::Turn;
use crate::model::ledger::{Checked, Run};
use crate::model::record::{Outcome, Record};
use crate::text;

/// Checks that fell due while no controller ran are spread over this long, or over their interval.
const CATCH_UP: Duration = Duration::from_secs(3600);

/// Leaves no check under way unless it may go on.
pub fn follow(pass: &mut Pass, may_go_on: bool) {
    if pass.ledger.run.as_ref().is_some_and(|run| run.operation == Operation::Check)
        && run::follow(pass, None).is_err()
        && (!may_go_on || pass.seen.turn == Turn::Yield)
    {
        run::call_off(pass);
    }
}

pub fn wants_correction(pass: &Pass, policy: &Policy) -> bool {
    let is_on = policy.drift == DriftPolicy::Correct && policy.check_interval.is_some();
    is_on && pass.ledger.checked.as_ref().is_some_and(|it| it.has_changes)
}

/// A correction that has changed nothing yet is dropped when it is no longer wanted.
pub fn track_correction(pass: &mut Pass, is_wanted: bool) {
    let ledger = &mut pass.ledger;
    if is_wanted {
        ledger.correcting = ledger.applied.clone().or(ledger.correcting.take());
    } else if let Some(applied) = ledger.correcting.take() {
        (ledger.applied, ledger.failure, ledger.awaiting) = (Some(applied), None, None);
    }
}

/// For a Configuration that is applied, or whose plan waits for approval.
pub fn start_if_due(
    pass: &mut Pass,
    configuration: &Configuration,
    wish: &Wish,
    policy: &Policy,
    state: &Secured,
) {
    let Some(interval) = policy.check_interval else { return };
    let unchecked = || Checked {
        at: pass.now,
        reason: DriftReason::NotChecked,
        has_changes: false,
        message: "No check has run yet.".into(),
    };
    let last = pass.ledger.checked.clone().unwrap_or_else(unchecked);
    let due = next(last.at, interval, phase(pass), pass.seen.since);
    pass.ledger.checked = Some(last);
    if pass.ledger.run.is_some() || configuration.spec.suspend == Some(true) {
        return;
    }
    if pass.now < due {
        return pass.wake_at(due);
    }
    // Whatever holds it up is watched, or is told by a note on `Ready`.
    if let Ok(intent) = Intent::check(pass, configuration, wish) {
        let _ = launch::start(pass, &intent, state);
    }
}

/// From 0 up to 1, and the Configuration's own.
fn phase(pass: &Pass) -> f64 {
    let digest = pass.ledger.key.digest(&"phase");
    f64::from(u16::from_str_radix(digest.get(..4).unwrap_or_default(), 16).unwrap_or_default()) / 65536.0
}

/// Each Configuration has its own place in the interval, so those applied together are not checked
/// together. The next check is the first such time that is half an interval after the last.
fn next(last: Timestamp, interval: Duration, phase: f64, since: Timestamp) -> Timestamp {
    let seconds = |duration: Duration| i64::try_from(duration.as_secs()).unwrap_or(i64::MAX);
    let earliest = after(last, interval / 2).as_second();
    let wait = (seconds(interval.mul_f64(phase)) - earliest).rem_euclid(seconds(interval).max(1));
    let due = Timestamp::from_second(earliest + wait).unwrap_or(Timestamp::MAX);
    if due < since {
        after(since, Duration::from_secs(interval.min(CATCH_UP).mul_f64(phase).as_secs()))
    } else {
        due
    }
}

/// Counts the interval from now, and leaves the last finding as it is.
pub fn postpone(pass: &mut Pass) {
    pass.ledger.checked.iter_mut().for_each(|checked| checked.at = pass.now);
}

pub fn note_applied(pass: &mut Pass, run: &Run) {
    let message = format!("Run {} left everything as the module says.", run.number);
    pass.ledger.checked =
        Some(Checked { at: pass.now, reason: DriftReason::NoDrift, has_changes: false, message });
}

/// Withdraws the plan that waits for approval, unless the check has made the same one. `id` is that
/// of the former. The run that is then due plans anew, and finds what there is to approve, if anything.
fn compare_with_waiting_plan(pass: &mut Pass, record: &Record, outcome: &Outcome, id: Option<&str>) {
    let is_the_same = record.plan.as_ref().is_some_and(|plan| plan.id.as_deref() == id);
    if (*outcome == Outcome::Succeeded && !is_the_same) || record.is_request_refused {
        pass.ledger.awaiting = None;
        let message =
            format!("Plan {} is out of date, and can no longer be approved.", id.unwrap_or_default());
        pass.last.push(Effect::Announce(Notice::normal("PlanWithdrawn", message)));
    }
    if let Outcome::Failed { message, .. } = outcome {
        pass.last.push(Effect::Announce(Notice::warning("CheckFailed", text::line(message, 1000))));
    }
}

/// `last_plan` is the one that the ledger had before this check.
pub fn conclude(
    pass: &mut Pass,
    record: &Record,
    outcome: &Outcome,
    commit: Option<String>,
    last_plan: Option<Plan>,
) {
    if pass.ledger.awaiting.is_some() {
        compare_with_waiting_plan(pass, record, outcome, last_plan.and_then(|it| it.id).as_deref());
        // With an edit pending, what differs from the module is no drift.
        if pass.ledger.correcting.is_none() || *outcome != Outcome::Succeeded {
            return postpone(pass);
        }
    }
    let applied = pass.ledger.retained.as_ref().and_then(|work| work.commit.as_ref());
    let new_commit = commit.filter(|commit| applied.is_some_and(|it| it != commit));
    let changes = pass.ledger.plan.as_ref().map(|plan| {
        let names =
            if plan.addresses.is_empty() { "outputs".into() } else { text::list(&plan.addresses, 10) };
        format!("{names} ({plan}). The plan is in Secret {}.", pass.report())
    });
    let has_changes = record.has_changes && *outcome == Outcome::Succeeded;
    let (reason, message) = match (outcome, &new_commit, changes.filter(|_| has_changes)) {
        (Outcome::Failed { message, .. }, ..) => (DriftReason::CheckFailed, text::line(message, 1500)),
        (Outcome::Succeeded, Some(commit), Some(changes)) => {
            (DriftReason::NewCommit, format!("Commit {commit} would change {changes}"))
        }
        (Outcome::Succeeded, Some(commit), None) => {
            (DriftReason::NewCommit, format!("Commit {commit} changes nothing."))
        }
        (Outcome::Succeeded, None, Some(changes)) => {
            (DriftReason::DriftDetected, format!("These differ from the module: {changes}"))
        }
        (Outcome::Succeeded, None, None) => {
            (DriftReason::NoDrift, "The last check found everything as the module says.".into())
        }
        _ => return postpone(pass),
    };
    let is_news = pass.ledger.checked.as_ref().is_none_or(|last| last.message != message);
    if is_news && reason != DriftReason::NoDrift {
        let notice = Notice {
            is_warning: reason != DriftReason::NewCommit,
            reason: format!("{reason:?}"),
            message: message.clone(),
        };
        pass.last.push(Effect::Announce(notice));
    }
    // There is nothing to apply, so following the branch takes no run.
    let is_followed = pass
        .seen
        .configuration
        .as_ref()
        .is_some_and(|it| it.spec.drift.unwrap_or(pass.settings.drift) == DriftPolicy::Correct);
    if let Some(work) = pass
        .ledger
        .retained
        .as_mut()
        .filter(|_| is_followed && reason == DriftReason::NewCommit && !has_changes)
    {
        work.commit = new_commit;
    }
    pass.ledger.checked = Some(Checked { at: pass.now, reason, has_changes, message });
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    fn minutes(last: i64, interval: Duration, since: i64) -> [i64; 4] {
        let at = |minutes| Timestamp::from_second(minutes * 60).unwrap();
        [0.0, 0.25, 0.5, 0.75].map(|phase| next(at(last), interval, phase, at(since)).as_second() / 60)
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
