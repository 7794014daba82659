//! The final check before a run changes anything: no policy denies the plan, the plan is approved, and a
//! window is open.

use jiff::Timestamp;

use super::Steps;
use crate::api::{ApprovalPolicy, PolicyEffect};
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::policy::results;
use crate::model::run::inputs::PolicyRules;
use crate::model::run::record::Outcome;
use crate::runner::error::Abort;
use crate::runner::store::Store;

/// Permission to apply a plan.
pub(super) struct Consent {
    id: Option<String>,
    /// When the window closes.
    until: Option<Timestamp>,
}

impl<S: Store> Steps<'_, S> {
    /// `id` returns the plan's id if the rule passed to `id` requires an approval of the plan.
    pub(super) fn require_consent(
        &self,
        gate: &ApprovalRule,
        id: impl Fn(&ApprovalRule) -> Option<String>,
    ) -> Result<Consent, Abort> {
        self.stop_if_denied()?;
        let PolicyRules { window, rejected, .. } = &self.inputs.review.policies;
        let own = id(&ApprovalRule { policy: ApprovalPolicy::Always, ..gate.clone() });
        let is_demanded = results::strictest(&self.results.borrow()) == Some(PolicyEffect::RequireApproval);
        let to_approve =
            if is_demanded || (rejected.is_some() && own == *rejected) { own.clone() } else { id(gate) };
        if to_approve.is_some() && to_approve != gate.approved {
            return Err(self.wait(to_approve, Outcome::AwaitingApproval));
        }
        let window = if own.is_some() { window.as_ref() } else { None };
        let is_emergency = window.is_some_and(|window| window.emergency == own);
        self.reporter.update(|record| record.was_approved = to_approve.is_some() || is_emergency);
        let enforced_window = if is_emergency { None } else { window };
        let until = match enforced_window.map(|window| &window.opening) {
            None => None,
            Some(Some(opening)) if opening.contains(&Timestamp::now()) => Some(opening.end),
            Some(_) => return Err(self.wait(own, Outcome::WaitingForWindow)),
        };
        Ok(Consent { id: own, until })
    }

    /// Stores that the run is applying, which must precede the apply. The window can close during the write.
    pub(super) async fn begin_applying(&self, consent: Consent) -> Result<(), Abort> {
        self.reporter.update(|record| record.applying = true);
        self.report_unrecorded();
        self.reporter.save(self.store).await?;
        if consent.until.is_some_and(|end| end <= Timestamp::now()) {
            self.report_nothing_applied();
            return Err(self.wait(consent.id, Outcome::WaitingForWindow));
        }
        Ok(())
    }

    /// Reverts what [`Self::begin_applying`] has recorded.
    pub(super) fn report_nothing_applied(&self) {
        self.reporter.update(|record| (record.applying, record.unrecorded) = (false, Vec::new()));
    }

    fn wait(&self, id: Option<String>, outcome: Outcome) -> Abort {
        self.reporter.update(|record| record.plan.get_or_insert_default().id = id);
        Abort::With(outcome)
    }
}
