//! From what was observed and the time, to effects, a verdict and the next requeue_at-up. No I/O.
//!
//! A pass works through steps on its own copy of the ledger. A step either lets the pass go on or
//! ends it with a [`Verdict`], so `?` reads as "or else say why not". Nothing is carried from one
//! pass to the next but what is stored, and a pass may be cut off after any effect.

mod adoption;
mod apply;
mod check;
mod conclusion;
mod deletion;
mod effect;
mod external;
mod history;
mod intent;
mod launch;
mod lock;
mod order;
mod outputs;
pub mod placement;
mod policy;
mod refusals;
mod relocation;
mod report;
mod request;
mod run;
mod state;
mod upgrade;
mod wiring;

use std::time::Duration;

use jiff::Timestamp;

pub use self::effect::Effect;
pub use self::refusals::Refusals;
use super::observed::Observed;
use super::observed::pod::PodView;
use crate::api::names::ObjectName;
use crate::api::{Configuration, Operation, Reason};
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::slots::{Class, Demand};
use crate::model::ledger::Ledger;
use crate::model::module::outputs::Outputs;
use crate::model::record::AwsRegion;
use crate::model::spec::Invalid;

#[derive(Debug)]
pub struct Decision {
    pub effects: Vec<Effect>,
    /// What `Ready` says once the effects are done. `None` if there is nothing left to say it on.
    pub verdict: Option<Verdict>,
    /// The ledger as the effects leave it.
    pub ledger: Ledger,
    /// `None` leaves those in status as they are.
    pub outputs: Option<Outputs>,
    pub requeue_at: Option<Timestamp>,
    pub demand: Demand,
}

impl Decision {
    /// There is nothing to do until an object changes, or until the time to requeue.
    pub fn is_idle(&self) -> bool {
        self.effects.is_empty()
            && self.demand == Demand::None
            && self.verdict.as_ref().is_none_or(|it| it.reason == Reason::Applied)
    }

    pub fn is_drifted(&self) -> bool {
        self.ledger.checked.as_ref().is_some_and(|it| it.has_changes)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    pub message: String,
    /// How many attempts in a row have failed.
    pub failures: u32,
}

impl Verdict {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), failures: 0 }
    }
}

impl From<Invalid> for Verdict {
    fn from(Invalid(message): Invalid) -> Self {
        Self::new(Reason::InvalidSpec, message)
    }
}

type Step<T = ()> = Result<T, Verdict>;

fn invalid<T>(message: impl Into<String>) -> Step<T> {
    Err(Invalid(message.into()).into())
}

pub fn decide(seen: &Observed, settings: &Settings, now: Timestamp) -> Decision {
    // A request that is there from the start has been served, by the first run or by a past one.
    let handled = || seen.configuration.as_ref().and_then(request::token);
    let fresh = || Ledger {
        key: seen.fresh_key.clone(),
        handled: handled(),
        aws_region: Some(AwsRegion::AsSpecified),
        ..Ledger::default()
    };
    let ledger = seen.ledger.clone().unwrap_or_else(fresh);
    let mut pass = Pass {
        seen,
        settings,
        now,
        saved: ledger.clone(),
        ledger,
        effects: Vec::new(),
        last: Vec::new(),
        notes: Vec::new(),
        outputs: None,
        kept_outputs: seen.kept_outputs.clone(),
        owns_connection: seen.connection.as_ref().is_none_or(|found| found.is_ours),
        waits_for: None,
        requeue_at: None,
    };
    intent::refresh_credentials(&mut pass);
    adoption::refresh_account(&mut pass);
    report::catch_up(&mut pass);
    let verdict = match &seen.configuration {
        Some(live) if !live.is_deleted() => {
            Some(apply::converge(&mut pass, live).unwrap_or_else(|verdict| verdict))
        }
        deleted => match deletion::finish(&mut pass, deleted.as_ref()) {
            Ok(last_word) => {
                Some(last_word).filter(|_| deleted.as_ref().is_some_and(deletion::needs_a_last_word))
            }
            Err(verdict) => Some(verdict).filter(|_| deleted.is_some()),
        },
    };
    pass.into_decision(verdict)
}

/// With a ledger that cannot be read nothing is known, so nothing is done unless it is forced.
pub fn decide_blind(configuration: Option<&Configuration>, why: &str) -> Decision {
    let is_forced =
        configuration.is_some_and(|it| it.is_forced() && it.has_finalizer() && !it.is_protected());
    let message = format!("{why}. Restore that Secret, or delete it to have the state adopted anew.");
    Decision {
        effects: is_forced.then_some(Effect::RemoveFinalizer).into_iter().collect(),
        verdict: (!is_forced).then(|| Verdict::new(Reason::StateConflict, message)),
        ledger: Ledger::default(),
        outputs: None,
        requeue_at: None,
        demand: Demand::None,
    }
}

struct Pass<'a> {
    seen: &'a Observed,
    settings: &'a Settings,
    now: Timestamp,
    ledger: Ledger,
    /// The ledger as of the effects so far.
    saved: Ledger,
    effects: Vec<Effect>,
    /// Effects that come after all others, so that their failure holds up nothing else.
    last: Vec<Effect>,
    /// Sentences to add to the verdict, whichever it is.
    notes: Vec<String>,
    outputs: Option<Outputs>,
    /// These two are what was observed, as of the effects so far.
    kept_outputs: Option<Outputs>,
    owns_connection: bool,
    /// A run would start if it had a slot.
    waits_for: Option<Class>,
    requeue_at: Option<Timestamp>,
}

impl Pass<'_> {
    fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Saves the ledger's changes ahead of the effects that follow.
    fn commit(&mut self) {
        if self.ledger != self.saved {
            self.save();
        }
    }

    fn save(&mut self) {
        self.saved = self.ledger.clone();
        self.emit(Effect::SaveLedger(Box::new(self.ledger.clone())));
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.requeue_at = Some(self.requeue_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Ends a pass whose own effects have outdated what it observed.
    fn look_again(&mut self, message: impl Into<String>) -> Verdict {
        self.wake_at(self.now);
        Verdict::new(Reason::Queued, message)
    }

    fn report(&self) -> ObjectName {
        let name = &self.seen.name;
        if self.seen.namespace_is_deleted {
            name.report_in(&self.settings.own_namespace)
        } else {
            name.report()
        }
    }

    /// The Configuration is being deleted, or is gone.
    fn is_leaving(&self) -> bool {
        self.seen.configuration.as_ref().is_none_or(Configuration::is_deleted)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.seen.configuration.as_ref()?.annotation(key)
    }

    /// A slot is held from the Job's creation until its pod has ended.
    fn demand(&self) -> Demand {
        let has_pod = self.seen.pods.iter().any(|pod| pod.is_in_the_way(self.now));
        let last = self.ledger.runs.first().map_or(Class::Change, |run| class_of(run.operation));
        match self.waits_for {
            Some(class) => Demand::Waiting(class),
            None if self.ledger.run.is_some() || has_pod => Demand::Running(last),
            None => Demand::None,
        }
    }

    fn into_decision(mut self, verdict: Option<Verdict>) -> Decision {
        self.commit();
        self.effects.append(&mut self.last);
        let demand = self.demand();
        // A Node that does not answer sends no word when a pod's time is up.
        let deadlines = self.seen.pods.iter().filter(|pod| !pod.has_ended()).filter_map(PodView::given_up_at);
        self.requeue_at = deadlines.filter(|by| *by > self.now).chain(self.requeue_at).min();
        let with_notes =
            |it: Verdict| Verdict { message: [vec![it.message], self.notes].concat().join(" "), ..it };
        Decision {
            effects: self.effects,
            verdict: verdict.map(with_notes),
            ledger: self.ledger,
            outputs: self.outputs,
            requeue_at: self.requeue_at,
            demand,
        }
    }
}

fn class_of(operation: Operation) -> Class {
    if operation == Operation::Check { Class::Check } else { Class::Change }
}

fn after(time: Timestamp, delay: Duration) -> Timestamp {
    time.checked_add(delay).unwrap_or(Timestamp::MAX)
}
