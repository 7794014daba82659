//! Drives `decide` through random histories of a small model of a cluster and a cloud.
//!
//! A history is a list of [`step::Step`]s: what users, the cluster, the runner and the controller
//! do, in any order. Reconciles come at random rather than after each change (lost events), are
//! cut off after any effect (crashes), and may act on what they read long before (stale reads).
//! The invariants are checked after every step and every effect. At the end, whatever blocks the
//! Configuration is removed, and the Configuration must converge and then cause no more writes.

mod cases;
mod controller;
mod doubts;
mod effects;
mod guardrails;
mod inputs;
mod invariants;
mod observe;
mod pod;
mod repository;
mod rollback;
mod runner;
mod script;
mod steering;
mod step;
mod tables;
mod unrecorded;
mod upstream;
mod world;

use proptest::prelude::*;

pub use self::step::{Step, User};
pub use self::world::World;
use crate::api::Reason;

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn the_invariants_hold_throughout_and_every_history_converges(history in step::history()) {
        let mut world = World::after(&history);
        world.remove_obstacles();
        world.settle();
        match world.reason() {
            Some(reason) => prop_assert_eq!(reason, Reason::Applied),
            None => prop_assert!(world.is_clean(), "something is left"),
        }
        prop_assert!(world.previews.is_empty() && world.approvals.is_empty(), "a request is left");
        world.check_that_drift_is_found_and_corrected();
        prop_assert_eq!(world.writes_of_another_reconcile(), 0);
    }

    /// A history with disasters need not converge, but must not create a resource twice or destroy unasked.
    #[test]
    fn a_disaster_does_no_further_harm(history in step::history_with_disasters()) {
        let mut world = World::after(&history);
        world.remove_obstacles();
        world.settle();
    }
}
