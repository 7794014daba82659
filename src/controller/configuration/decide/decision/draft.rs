//! A decision while it is being made.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::Decision;
use super::effect::{Effect, RunnerEffect};
use super::halt::{Failed, Halt};
use super::verdict::Verdict;
use crate::api::ReasonKind;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::observed::pod::PodView;
use crate::controller::configuration::observed::{Following, Polling};
use crate::controller::configuration::slots::{Priority, SlotDemand};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::Ledger;
use crate::model::module::outputs::Outputs;

/// Quotas are not watched, so a write that a quota has refused is tried again after this long.
const QUOTA_RETRY: Duration = Duration::from_secs(30);

pub struct Draft {
    /// The working copy. Its changes become an effect at [`Draft::commit`], and at the end.
    pub ledger: Ledger,
    /// The outputs for the status. `None` leaves the outputs in the status unchanged.
    pub outputs: Option<Outputs>,
    /// `kept_outputs` and `owns_connection` start as observed, and are updated along with the effects.
    pub kept_outputs: Option<Outputs>,
    pub owns_connection: bool,
    /// The names of the Previews whose status has been decided.
    pub answered_previews: BTreeSet<String>,
    /// The ledger as the effects so far leave it.
    saved: Ledger,
    effects: Vec<Effect>,
    deferred: Vec<Effect>,
    notes: Vec<String>,
    slot: Option<Priority>,
    requeue_at: Option<Timestamp>,
    now: Timestamp,
}

impl Draft {
    pub fn new(facts: &Facts) -> Self {
        let observed = facts.observed;
        let ledger = observed
            .ledger
            .clone()
            .unwrap_or_else(|| Ledger::new(observed.controller.fresh_key.clone(), facts.requested_run()));
        Self {
            saved: ledger.clone(),
            ledger,
            outputs: None,
            kept_outputs: observed.outputs.kept.clone(),
            owns_connection: observed.outputs.connection.as_ref().is_none_or(|found| found.is_ours),
            answered_previews: BTreeSet::new(),
            effects: Vec::new(),
            deferred: Vec::new(),
            notes: Vec::new(),
            slot: None,
            requeue_at: None,
            now: facts.now,
        }
    }

    pub fn emit(&mut self, effect: impl Into<Effect>) {
        self.effects.push(effect.into());
    }

    pub fn emit_all(&mut self, effects: impl IntoIterator<Item = impl Into<Effect>>) {
        self.effects.extend(effects.into_iter().map(Into::into));
    }

    pub fn emit_once(&mut self, effect: impl Into<Effect>) {
        let effect = effect.into();
        if !self.has(&effect) {
            self.emit(effect);
        }
    }

    pub fn has(&self, effect: &Effect) -> bool {
        self.effects.contains(effect)
    }

    pub fn removes_helpers(&self) -> bool {
        self.effects.iter().any(|effect| matches!(effect, Effect::Runner(RunnerEffect::RemoveHelpers { .. })))
    }

    /// For an effect that comes after all others, so that its failure holds up nothing else.
    pub fn defer(&mut self, effect: impl Into<Effect>) {
        self.deferred.push(effect.into());
    }

    /// Creates the Event once all else has succeeded.
    pub fn emit_event(&mut self, event: EventMessage) {
        self.defer(Effect::CreateEvent(event));
    }

    /// Adds a sentence to the message of `Ready`, whatever its reason turns out to be.
    pub fn add_to_message(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }

    /// Notes in the status that a refused write was skipped, emits an Event if `is_new`, and retries later.
    pub fn retry_refused_write(&mut self, event: &str, message: String, is_new: bool) {
        if is_new {
            self.emit_event(EventMessage::warning(event, message.clone()));
        }
        self.add_to_message(message);
        self.requeue_at(after(self.now, QUOTA_RETRY));
    }

    /// Saves the ledger's changes, if there are any, ahead of the effects that follow.
    pub fn commit(&mut self) {
        if self.ledger != self.saved {
            self.save();
        }
    }

    pub fn save(&mut self) {
        self.saved = self.ledger.clone();
        match &mut self.effects[..] {
            // A new ledger only has to exist before the finalizer does, so the first save can write this version.
            [Effect::SaveLedger(new), Effect::AddFinalizer] => self.ledger.clone_into(new),
            _ => self.emit(Effect::SaveLedger(Box::new(self.ledger.clone()))),
        }
    }

    /// The earliest time wins.
    pub fn requeue_at(&mut self, time: impl Into<Option<Timestamp>>) {
        self.requeue_at = self.requeue_at.into_iter().chain(time.into()).min();
    }

    /// Records what `halt` asks for, and returns what the status should say about the halt.
    pub fn halt(&mut self, halt: Halt) -> Verdict {
        let mut verdict = Verdict::new(halt.reason(), halt.message());
        // A retry that is queued or in progress does not reset the count of failures.
        if verdict.reason.kind() == ReasonKind::Working && !matches!(halt, Halt::LookAgain(_)) {
            verdict.failures = self.ledger.sync.failure().map_or(0, |failure| failure.count);
        }
        match halt {
            Halt::Waiting(waiting) => {
                verdict.missing = waiting.missing();
                self.requeue_at(waiting.recheck_at);
                self.emit_all(waiting.remedies);
                self.slot = waiting.slot.or(self.slot);
            }
            Halt::Failed(Failed { attempts, retry_at, .. }) => {
                verdict.failures = attempts;
                self.requeue_at(retry_at);
            }
            Halt::LookAgain(_) => self.requeue_at(self.now),
            Halt::Running { .. } | Halt::Invalid(_) | Halt::Blocked(_) => {}
        }
        verdict
    }

    /// For a halt that status does not show, such as that of a drift check.
    pub fn halt_quietly(&mut self, halt: impl Into<Halt>) {
        self.halt(halt.into());
    }

    pub fn finish(mut self, facts: &Facts, verdict: Option<Verdict>) -> Decision {
        self.commit();
        self.effects.append(&mut self.deferred);
        // An unreachable Node produces no pod event at the deadline, so schedule a wake-up for it.
        let deadlines =
            facts.observed.runner.pods.iter().filter(|pod| !pod.has_ended()).filter_map(PodView::given_up_at);
        self.requeue_at(deadlines.filter(|deadline| *deadline > facts.now).min());
        let demand = self.demand(facts);
        let with_notes = |verdict: Verdict| Verdict {
            message: [vec![verdict.message], self.notes].concat().join(" "),
            ..verdict
        };
        Decision {
            effects: self.effects,
            verdict: verdict.map(with_notes),
            ledger: self.ledger,
            approval: None,
            outputs: self.outputs,
            requeue_at: self.requeue_at,
            demand,
            is_polled: facts.observed.git.polling != Polling::Off
                || facts.observed.git.pull_requests != Following::Off,
            is_inherited: facts.observed.ledger.is_none() && facts.observed.lifecycle.leftovers.is_some(),
        }
    }

    /// A slot is held from the Job's creation until its pod has ended.
    fn demand(&self, facts: &Facts) -> SlotDemand {
        let runs = &self.ledger.runs;
        let has_pod = facts.observed.runner.pods.iter().any(|pod| pod.blocks_next_run(facts.now));
        match self.slot {
            Some(class) => SlotDemand::Waiting(class),
            None if runs.current.is_some() || has_pod => SlotDemand::Running(
                runs.recent.first().map_or(Priority::Change, |run| Priority::of(run.operation)),
            ),
            None => SlotDemand::None,
        }
    }
}
