//! Drives `decide` through random histories of a small model of a cluster and a cloud.
//!
//! Passes come at random rather than after each change (lost events), are cut off after any effect
//! (crashes), and may act on what they saw long before (stale reads).

mod cases;
mod runner;
mod world;

use proptest::prelude::*;

use self::world::World;
use crate::api::Reason;
use crate::controller::slots::Turn;

#[derive(Clone, Debug)]
enum Happening {
    /// Creates the Configuration if there is none.
    Edit {
        value: u8,
    },
    MoveState {
        suffix: u8,
    },
    Delete {
        keep: bool,
    },
    SetChecks(bool),
    SetTurn(Turn),
    WipeStatus,
    DeleteConnection,
    /// Reads now, for the next pass to act on.
    Observe,
    Pass {
        crash_after: usize,
    },
    Progress,
    KillPod,
    DeleteJobs,
    Wait {
        seconds: u16,
    },
}

fn happening() -> impl Strategy<Value = Happening> {
    prop_oneof![
        3 => (0..3_u8).prop_map(|value| Happening::Edit { value }),
        1 => (0..3_u8).prop_map(|suffix| Happening::MoveState { suffix }),
        1 => prop::bool::weighted(0.3).prop_map(|keep| Happening::Delete { keep }),
        1 => prop::bool::weighted(0.8).prop_map(Happening::SetChecks),
        2 => prop::sample::select(&[Turn::Granted, Turn::Granted, Turn::No, Turn::Yield]).prop_map(Happening::SetTurn),
        1 => Just(Happening::WipeStatus),
        1 => Just(Happening::DeleteConnection),
        3 => Just(Happening::Observe),
        8 => Just(Happening::Pass { crash_after: usize::MAX }),
        8 => (0..8_usize).prop_map(|crash_after| Happening::Pass { crash_after }),
        24 => Just(Happening::Progress),
        1 => Just(Happening::KillPod),
        1 => Just(Happening::DeleteJobs),
        2 => (1..1000_u16).prop_map(|seconds| Happening::Wait { seconds }),
    ]
}

proptest! {
    #![proptest_config(crate::testing::seeded(1000))]

    #[test]
    fn the_invariants_hold_throughout_and_every_history_comes_to_rest(history in prop::collection::vec(happening(), 0..300)) {
        let mut world = World::new();
        for happening in history {
            world.undergo(&happening);
            world.check();
        }
        world.settle();
        match world.reason() {
            Some(reason) => prop_assert_eq!(reason, Reason::Applied),
            None => prop_assert!(world.is_clean(), "something is left"),
        }
        prop_assert_eq!(world.writes_of_another_pass(), 0);
    }
}
