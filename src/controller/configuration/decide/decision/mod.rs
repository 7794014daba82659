//! What `decide` returns.

pub mod attention;
pub mod draft;
pub mod effect;
pub mod halt;
pub mod verdict;

use jiff::Timestamp;

use self::effect::Effect;
use self::verdict::Verdict;
use crate::api::{ApprovalStatus, Attention, Reason};
use crate::controller::configuration::slots::SlotDemand;
use crate::model::ledger::Ledger;
use crate::model::module::outputs::Outputs;

#[derive(Debug, Default)]
pub struct Decision {
    pub effects: Vec<Effect>,
    /// What `Ready` says once the effects are done. `None` if the Configuration no longer exists.
    pub verdict: Option<Verdict>,
    /// The ledger as the effects leave it.
    pub ledger: Ledger,
    pub approval: Option<ApprovalStatus>,
    /// `None` leaves the outputs in the status unchanged.
    pub outputs: Option<Outputs>,
    /// When to reconcile again, even if no object changes.
    pub requeue_at: Option<Timestamp>,
    pub demand: SlotDemand,
    /// The Configuration comes from kubevela/terraform-controller, and had no ledger when it was observed.
    pub is_inherited: bool,
    /// A new leader must reconcile the Configuration in order to know what to poll.
    pub is_polled: bool,
}

impl Decision {
    /// There is nothing to do until an object changes, or until the time to requeue.
    pub fn is_idle(&self) -> bool {
        self.effects.iter().all(Effect::is_cleanup_only)
            && !self.is_polled
            && self.demand == SlotDemand::None
            && self.verdict.as_ref().is_none_or(|verdict| verdict.reason == Reason::Applied)
            && self.attention().is_none_or(|(attention, _)| attention == Attention::Drifted)
    }

    /// Why the Configuration needs a person, if it does.
    pub fn attention(&self) -> Option<(Attention, String)> {
        attention::of(self.verdict.as_ref()?, &self.ledger)
    }
}
