//! Whether a Configuration needs a person, and why. Status, conditions, metrics and notifications all take the answer
//! from here, and the plugin and the console take it from status.
//!
//! Attention follows the last result, not the current activity. A failing Configuration stays failed during its
//! retry.

use super::verdict::Verdict;
use crate::api::{Attention, DriftReason, Reason, ReasonKind};
use crate::model::ledger::Ledger;

pub const FAILURES_UNTIL_STALLED: u32 = 3;

/// Returns the kind of attention that is needed, with a message that explains it.
pub fn of(verdict: &Verdict, ledger: &Ledger) -> Option<(Attention, String)> {
    let reason = verdict.reason;
    let kind = verdict.reason.kind();
    let is_over = matches!(reason, Reason::Destroyed | Reason::Released | Reason::Moved);
    let failed_check = ledger.drift.as_ref().filter(|drift| drift.reason == DriftReason::CheckFailed);
    let drift = ledger.drift.as_ref().filter(|drift| drift.has_changes);

    if is_over {
        None
    } else if kind == ReasonKind::Blocked || verdict.failures >= FAILURES_UNTIL_STALLED {
        Some((Attention::Stalled, verdict.message.clone()))
    } else if kind == ReasonKind::Failed {
        Some((Attention::Failed, verdict.message.clone()))
    } else if let Some(missing) = &verdict.missing {
        Some((Attention::MissingReference, missing.clone()))
    } else if let Some(failure) = &ledger.sync.failed_run {
        Some((Attention::Failed, failure.message.clone()))
    } else if reason == Reason::AwaitingApproval {
        Some((Attention::AwaitingApproval, verdict.message.clone()))
    } else if kind == ReasonKind::Working {
        // The run in progress will give more information than the drift check did.
        None
    } else if let Some(check) = failed_check {
        Some((Attention::Failed, format!("The last drift check failed: {}", check.message)))
    } else {
        drift.map(|drift| (Attention::Drifted, drift.message.clone()))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::model::ledger::{Drift, FailedRun};

    #[test]
    fn a_failure_lasts_through_whatever_comes_before_the_next_success() {
        let mut ledger = Ledger::default();
        let message = String::from("Run 2 failed: no quota.");
        ledger.sync.failed_run =
            Some(FailedRun { number: 2, reason: Reason::ApplyFailed, message: message.clone() });
        for reason in [Reason::Queued, Reason::Applying, Reason::AwaitingApproval, Reason::Suspended] {
            assert_eq!(of(&Verdict::new(reason, "now"), &ledger), Some((Attention::Failed, message.clone())));
        }
        let fourth_attempt = Verdict { failures: 3, ..Verdict::new(Reason::Applying, "again") };
        assert_eq!(of(&fourth_attempt, &ledger).unwrap().0, Attention::Stalled);
        assert_eq!(of(&Verdict::new(Reason::Released, "gone"), &ledger), None);
    }

    #[test]
    fn an_applied_configuration_needs_a_person_for_drift_a_failed_check_or_a_missing_object() {
        let applied = Verdict::new(Reason::Applied, "fine");
        let checked = |reason, has_changes| Ledger {
            drift: Some(Drift { at: Timestamp::UNIX_EPOCH, reason, has_changes, message: "found".into() }),
            ..Ledger::default()
        };
        let attention = |verdict, ledger| of(verdict, &ledger).map(|(attention, _)| attention);
        assert_eq!(attention(&applied, checked(DriftReason::NoDrift, false)), None);
        assert_eq!(attention(&applied, checked(DriftReason::DriftDetected, true)), Some(Attention::Drifted));
        assert_eq!(attention(&applied, checked(DriftReason::CheckFailed, false)), Some(Attention::Failed));
        let orphaned = Verdict { missing: Some("no Provider".into()), ..applied.clone() };
        assert_eq!(attention(&orphaned, Ledger::default()), Some(Attention::MissingReference));
    }
}
