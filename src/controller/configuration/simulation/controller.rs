//! One reconcile of the model: decide, perform the effects, and write the status.

use jiff::Timestamp;

use super::effects::Rejection;
use super::world::{World, as_stored};
use crate::controller::configuration::decide::{Decision, Effect, decide};
use crate::controller::configuration::observed::Observed;
use crate::controller::configuration::status;

impl World {
    /// Returns the time at which to reconcile again.
    pub fn reconcile(&mut self, crash_after: usize) -> Option<Timestamp> {
        self.witness.is_reading_fresh = self.stale.is_none();
        // Policies are cached, and so are never older than the reconcile.
        self.stale
            .iter_mut()
            .for_each(|reading| reading.observed.controller.policies.clone_from(&self.policies));
        let mut reading = self.stale.take().unwrap_or_else(|| self.read());
        'attempt: loop {
            let observed = reading.observed.clone();
            let mut decision = decide(&observed, &self.settings, self.now);

            // Effects that go together may land in any order.
            if self.writes.is_multiple_of(2) {
                decision.effects.chunk_by_mut(Effect::can_run_concurrently_with).for_each(<[_]>::reverse);
            }
            for (done, effect) in decision.effects.iter().enumerate() {
                if done == crash_after {
                    if let Effect::SaveLedger(ledger) = effect {
                        self.late_write = Some((reading.observed.ledger, as_stored(ledger)));
                    }
                    return Some(self.now);
                }
                self.check_effect(effect, &observed);
                match self.perform(effect, &mut reading) {
                    Ok(()) => self.writes += 1,
                    Err(Rejection::Refused) => {
                        let mut refusals = observed.controller.refusals.clone();
                        if !effect
                            .optional_write()
                            .is_some_and(|write| refusals.note(write, "exceeded quota".into()))
                        {
                            return Some(self.now);
                        }
                        reading = self.read();
                        reading.observed.controller.refusals = refusals;
                        continue 'attempt;
                    }
                    Err(Rejection::LostRace) => return Some(self.now),
                }
                self.check();
            }
            self.witness.is_guardrail_heard |= self.witness.is_reading_fresh;
            self.write_status(&observed, &decision);
            return decision.requeue_at;
        }
    }

    /// The write is a compare-and-swap like any other.
    pub fn land_late_write(&mut self) {
        if let Some((_, ledger)) = self.late_write.take().filter(|(expected, _)| *expected == self.ledger) {
            self.ledger = Some(ledger);
        }
    }

    fn write_status(&mut self, observed: &Observed, decision: &Decision) {
        let (Some(before), Some(verdict)) = (&observed.configuration, &decision.verdict) else { return };
        let status = status::render(before, decision, verdict, self.now);
        self.check_status(observed, &status);
        let current = self
            .configuration
            .as_mut()
            .filter(|configuration| configuration.metadata.uid == before.metadata.uid);
        if let Some(current) = current
            && before.status.as_ref() != Some(&status)
        {
            current.status = Some(status);
            self.writes += 1;
        }
    }
}
