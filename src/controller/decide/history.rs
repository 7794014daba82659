//! Copies of the last few states, kept in the controller's namespace where no run can reach them.

use super::{Effect, Pass};
use crate::api::names::ObjectName;
use crate::storage::ledger::Snapshot;
use crate::storage::state::Content;

/// The most that one Configuration's copies may add to etcd. Any one state fits.
const MAX_BYTES: usize = 16 * 1024 * 1024;

pub fn keep(pass: &mut Pass, content: &Content) {
    let version = &content.summary.version;
    let is_in_use = pass.ledger.state.as_ref().is_some_and(|known| known.in_use);
    if !is_in_use || pass.ledger.history.first().is_some_and(|newest| newest.version == *version) {
        return;
    }
    let number = next_number(pass);
    pass.emit(Effect::SaveSnapshot { number, packed: content.packed.clone() });
    let history = &mut pass.ledger.history;
    history.insert(0, Snapshot { number, version: version.clone(), bytes: content.packed.len() });
    while history.len() > pass.settings.history_limit.into()
        || history.iter().map(|it| it.bytes).sum::<usize>() > MAX_BYTES
    {
        pass.effects.extend(history.pop().map(|oldest| Effect::RemoveSnapshot { number: oldest.number }));
    }
}

pub fn newest(pass: &Pass) -> Option<ObjectName> {
    pass.ledger.history.first().map(|newest| pass.seen.name.snapshot(&pass.settings.home, newest.number))
}

/// Includes the next one, which a pass that was cut off may have written without noting it.
pub fn erase(pass: &mut Pass) {
    let numbers: Vec<_> = pass.ledger.history.iter().map(|it| it.number).chain([next_number(pass)]).collect();
    pass.effects.extend(numbers.into_iter().map(|number| Effect::RemoveSnapshot { number }));
    pass.ledger.history.clear();
}

fn next_number(pass: &Pass) -> u32 {
    pass.ledger.history.first().map_or(1, |newest| newest.number.wrapping_add(1))
}
