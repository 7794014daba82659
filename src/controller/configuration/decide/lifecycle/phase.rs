//! The phases of a Configuration's life.
//!
//! ```text
//! New ─▶ Active ── deleted ─▶ Protected ─┬─▶ Destroying ─┬─▶ Released
//!                             (if it is) ├─▶ Keeping ────┤
//!                                        └─▶ Forced ─────┘
//!
//! Active ─▶ Leaving ─▶ Moved        and, under the new name,   Arriving ─▶ Active
//! ```
//!
//! The phase is not stored. It follows from the object and its ledger, so an edit of a deleted
//! Configuration can move it between `Protected`, `Destroying`, `Keeping` and `Forced`.

use std::time::Duration;

use jiff::Timestamp;

use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::observed::Observed;
use crate::model::ledger::Transfer;

/// How long a restored ledger waits for its Configuration to be restored too.
const RESTORE_WINDOW: Duration = Duration::from_secs(3600);

#[derive(Debug)]
pub enum Phase<'a> {
    /// The Configuration has no ledger: it is new, comes from kubevela/terraform-controller, or lost its ledger.
    New(&'a Configuration),
    /// The infrastructure is kept as the spec says.
    Active(&'a Configuration),
    /// The Configuration is deleted, and nothing happens until its deletion protection is lifted.
    Protected,
    /// The Configuration is deleted, and the infrastructure is destroyed.
    Destroying(&'a Configuration),
    /// The Configuration is deleted or gone, and the infrastructure and the state are kept.
    Keeping,
    /// As `Keeping`, but a run under way is stopped and nothing is waited for.
    Forced,
    /// The Configuration replaces another one, which has not handed over its ledger yet.
    Arriving(&'a Configuration),
    /// The Configuration starts no more runs, and hands everything over to a Configuration of another name.
    Leaving,
    /// The Configuration has handed everything over, and only waits to be deleted.
    Moved(&'a ObjectName),
    /// Only the ledger exists, restored from a backup. The Configuration may be about to be restored too.
    AwaitingRestore { until: Timestamp },
    /// The controller has nothing left to do for the Configuration.
    Released,
}

impl<'a> Phase<'a> {
    pub fn of(facts: &Facts<'a>) -> Self {
        let Observed { configuration, ledger, lifecycle, .. } = facts.observed;
        let restore_deadline = lifecycle.ledger_restored_at.map(|at| after(at, RESTORE_WINDOW));
        match ledger.as_ref().and_then(|ledger| ledger.transfer.as_ref()) {
            Some(Transfer::Begun(_)) => return Self::Leaving,
            Some(Transfer::Done(to)) => return Self::Moved(to),
            None => {}
        }
        match configuration {
            // A state that was kept under this name is not the state that the Configuration waits for.
            Some(configuration)
                if configuration.is_arriving()
                    && ledger.as_ref().is_none_or(|ledger| ledger.deletion.is_released) =>
            {
                Self::Arriving(configuration)
            }
            Some(configuration) if ledger.is_some() && configuration.is_leaving() => Self::Leaving,
            Some(configuration) if !configuration.is_deleted() && ledger.is_none() => {
                Self::New(configuration)
            }
            Some(configuration) if !configuration.is_deleted() => Self::Active(configuration),
            Some(configuration) if configuration.has_finalizer() => {
                if configuration.is_protected() {
                    Self::Protected
                } else if configuration.is_forced() {
                    Self::Forced
                } else if configuration.spec.delete_resource == Some(false) || lifecycle.crd_is_deleted {
                    // Deleting the CRD deletes every Configuration, and is never meant to destroy anything.
                    Self::Keeping
                } else {
                    Self::Destroying(configuration)
                }
            }
            _ if ledger.as_ref().is_none_or(|ledger| ledger.deletion.is_released) => Self::Released,
            None if let Some(until) = restore_deadline.filter(|deadline| facts.now < *deadline) => {
                Self::AwaitingRestore { until }
            }
            // Whoever has removed our finalizer wants nothing destroyed.
            _ => Self::Keeping,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::controller::configuration::simulation::World;

    #[test]
    fn the_phase_follows_from_the_object_and_its_ledger() {
        fn delete(observed: &mut Observed) {
            observed.configuration.as_mut().unwrap().metadata.deletion_timestamp =
                Some(Timestamp::UNIX_EPOCH.into());
        }
        let restored = |at: i64| Some(Timestamp::from_second(at).unwrap());
        type Change<'a> = &'a dyn Fn(&mut Observed);
        let cases: [(_, Change<'_>, _); 14] = [
            (json!({}), &|observed| observed.ledger = None, "New"),
            (json!({"forceDelete": true}), &|_| {}, "Active"),
            (json!({}), &delete, "Destroying"),
            (json!({"suspend": true}), &delete, "Destroying"),
            (json!({"deleteResource": false}), &delete, "Keeping"),
            (json!({"forceDelete": true, "deleteResource": false}), &delete, "Forced"),
            (json!({"forceDelete": true, "deletionProtection": true}), &delete, "Protected"),
            (
                json!({}),
                &|observed| (_, observed.lifecycle.crd_is_deleted) = (delete(observed), true),
                "Keeping",
            ),
            (
                json!({}),
                &|observed| {
                    (_, observed.configuration.as_mut().unwrap().metadata.finalizers) =
                        (delete(observed), None)
                },
                "Keeping",
            ),
            (json!({}), &|observed| observed.configuration = None, "Keeping"),
            (
                json!({}),
                &|observed| {
                    (observed.configuration, observed.lifecycle.ledger_restored_at) = (None, restored(-60))
                },
                "AwaitingRestore",
            ),
            (
                json!({}),
                &|observed| {
                    (observed.configuration, observed.lifecycle.ledger_restored_at) = (None, restored(-3600))
                },
                "Keeping",
            ),
            (json!({}), &|observed| (observed.configuration, observed.ledger) = (None, None), "Released"),
            (
                json!({}),
                &|observed| (observed.configuration, _) = (None, observed.ledger.as_mut().unwrap().release()),
                "Released",
            ),
        ];
        for (index, (spec, change, expected)) in cases.into_iter().enumerate() {
            let mut world = World::applied(json!({}));
            world.edit(spec);
            let mut observed = world.observe();
            change(&mut observed);
            let phase =
                format!("{:?}", Phase::of(&Facts::new(&observed, &world.settings, Timestamp::UNIX_EPOCH)));
            assert!(phase.starts_with(expected), "case {index} is {phase:.20}, not {expected}");
        }
    }
}
