//! A decision while it is being made.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::decision::Decision;
use super::effect::Effect;
use super::facts::{Facts, after};
use super::halt::{Failed, Halt};
use super::verdict::Verdict;
use crate::api::Kind;
use crate::controller::configuration::observed::pod::PodView;
use crate::controller::configuration::observed::{Following, Polling};
use crate::controller::reporting::notice::Notice;
use crate::controller::runtime::slots::{Class, Demand};
use crate::model::ledger::Ledger;
use crate::model::module::outputs::Outputs;

/// Quotas are not watched, so a write that one has refused is tried again after this long.
const QUOTA_RETRY: Duration = Duration::from_secs(30);

pub struct Draft {
    /// The working copy. Its changes become an effect at [`Draft::commit`], and at the end.
    pub ledger: Ledger,
    /// The outputs for status. `None` leaves those there as they are.
    pub outputs: Option<Outputs>,
    /// These two begin as they were observed, and follow the effects.
    pub kept_outputs: Option<Outputs>,
    pub owns_connection: bool,
    /// The names of the Previews whose status has been decided.
    pub answered_previews: BTreeSet<String>,
    /// The ledger as the effects so far leave it.
    saved: Ledger,
    effects: Vec<Effect>,
    deferred: Vec<Effect>,
    notes: Vec<String>,
    slot: Option<Class>,
    requeue_at: Option<Timestamp>,
    now: Timestamp,
}

impl Draft {
    pub fn new(facts: &Facts) -> Self {
        let seen = facts.seen;
        let ledger =
            seen.ledger.clone().unwrap_or_else(|| Ledger::new(seen.fresh_key.clone(), facts.requested_run()));
        Self {
            saved: ledger.clone(),
            ledger,
            outputs: None,
            kept_outputs: seen.kept_outputs.clone(),
            owns_connection: seen.connection.as_ref().is_none_or(|found| found.is_ours),
            answered_previews: BTreeSet::new(),
            effects: Vec::new(),
            deferred: Vec::new(),
            notes: Vec::new(),
            slot: None,
            requeue_at: None,
            now: facts.now,
        }
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn emit_all(&mut self, effects: impl IntoIterator<Item = Effect>) {
        self.effects.extend(effects);
    }

    pub fn emit_once(&mut self, effect: Effect) {
        if !self.has(&effect) {
            self.emit(effect);
        }
    }

    pub fn has(&self, effect: &Effect) -> bool {
        self.effects.contains(effect)
    }

    pub fn removes_helpers(&self) -> bool {
        self.effects.iter().any(|it| matches!(it, Effect::RemoveHelpers { .. }))
    }

    /// For an effect that comes after all others, so that its failure holds up nothing else.
    pub fn defer(&mut self, effect: Effect) {
        self.deferred.push(effect);
    }

    /// Creates the Event once all else has succeeded.
    pub fn announce(&mut self, notice: Notice) {
        self.defer(Effect::Announce(notice));
    }

    /// Adds a sentence to the message of `Ready`, whatever its reason turns out to be.
    pub fn note(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }

    /// Says in status that a refused write is left out, with an Event if that `is_news`, and tries again later.
    pub fn put_off(&mut self, event: &str, message: String, is_news: bool) {
        if is_news {
            self.announce(Notice::warning(event, message.clone()));
        }
        self.note(message);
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
            // A new ledger need only exist before the finalizer does, and may as well be the later one.
            [Effect::SaveLedger(new), Effect::AddFinalizer] => self.ledger.clone_into(new),
            _ => self.emit(Effect::SaveLedger(Box::new(self.ledger.clone()))),
        }
    }

    /// The earliest time wins.
    pub fn requeue_at(&mut self, time: impl Into<Option<Timestamp>>) {
        self.requeue_at = self.requeue_at.into_iter().chain(time.into()).min();
    }

    /// Takes in what `halt` asks for, and returns what status should say of it.
    pub fn halt(&mut self, halt: Halt) -> Verdict {
        let mut verdict = Verdict::new(halt.reason(), halt.message());
        // A retry that is queued or under way has undone none of the failures.
        if verdict.reason.kind() == Kind::Working && !matches!(halt, Halt::LookAgain(_)) {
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
            facts.seen.pods.iter().filter(|pod| !pod.has_ended()).filter_map(PodView::given_up_at);
        self.requeue_at(deadlines.filter(|deadline| *deadline > facts.now).min());
        let demand = self.demand(facts);
        let with_notes =
            |it: Verdict| Verdict { message: [vec![it.message], self.notes].concat().join(" "), ..it };
        Decision {
            effects: self.effects,
            verdict: verdict.map(with_notes),
            ledger: self.ledger,
            approval: None,
            outputs: self.outputs,
            requeue_at: self.requeue_at,
            demand,
            is_polled: facts.seen.polling != Polling::Off || facts.seen.pull_requests != Following::Off,
            is_inherited: facts.seen.ledger.is_none() && facts.seen.leftovers.is_some(),
        }
    }

    /// A slot is held from the Job's creation until its pod has ended.
    fn demand(&self, facts: &Facts) -> Demand {
        let runs = &self.ledger.runs;
        let has_pod = facts.seen.pods.iter().any(|pod| pod.is_in_the_way(facts.now));
        match self.slot {
            Some(class) => Demand::Waiting(class),
            None if runs.current.is_some() || has_pod => {
                Demand::Running(runs.recent.first().map_or(Class::Change, |run| Class::of(run.operation)))
            }
            None => Demand::None,
        }
    }
}
