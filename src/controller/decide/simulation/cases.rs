//! Histories too particular for chance to find.

use super::Happening;
use super::world::World;
use crate::api::Reason;

#[test]
fn a_run_that_died_with_unsaved_state_stops_everything_wherever_the_controller_crashes() {
    for crash_after in 0..8 {
        let mut world = World::new();
        world.undergo(&Happening::Edit { value: 0 });
        world.undergo(&Happening::Pass { crash_after: usize::MAX });
        while world.cloud.is_empty() {
            world.undergo(&Happening::Progress);
        }
        world.locks.values_mut().for_each(|lock| lock.not_saved = Some("refused".into()));
        world.undergo(&Happening::KillPod);
        world.undergo(&Happening::Pass { crash_after });
        world.settle();
        assert_eq!(world.reason(), Some(Reason::StateNotSaved), "crash after {crash_after} effects");
    }
}
