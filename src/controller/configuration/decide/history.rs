//! Copies of the last few states, kept in the controller's namespace where no run can reach them.

use std::sync::Arc;

use super::effect::Effect;
use super::{Pass, refusals};
use crate::api::names::ObjectName;
use crate::model::ledger::Snapshot;
use crate::model::state::Content;

/// The most that one Configuration's copies may add to etcd. Any one state fits.
const MAX_BYTES: usize = 16 * 1024 * 1024;
pub const BACKUP: u32 = 0;

pub fn keep(pass: &mut Pass, content: &Content) {
    let version = &content.summary.version;
    let is_in_use = pass.ledger.state.as_ref().is_some_and(|known| known.in_use);
    if !is_in_use || pass.ledger.history.first().is_some_and(|newest| newest.version == *version) {
        return;
    }
    let was_behind =
        std::mem::replace(&mut pass.ledger.is_history_behind, pass.seen.refusals.history.is_some());
    if let Some(words) = &pass.seen.refusals.history {
        let message = format!("The history has no copy of the latest state: {words}.");
        return refusals::put_off(pass, "StateNotCopied", message, !was_behind);
    }
    let (number, last_good) = (next_number(pass), pass.ledger.last_good_copy());
    pass.emit(Effect::SaveSnapshot { number, packed: content.packed.clone() });
    let history = &mut pass.ledger.history;
    history.insert(0, Snapshot { number, version: version.clone(), bytes: content.packed.len() });
    let kept = how_many_fit(history.iter().map(|it| it.bytes), pass.settings.history_limit);
    let old = history.extract_if(kept.., |copy| Some(copy.number) != last_good);
    pass.effects.extend(old.map(|copy| Effect::RemoveSnapshot { number: copy.number }));
}

/// The number of the copy of the state as the ledger last saw it.
pub fn copy_of_known_state(pass: &Pass) -> Option<u32> {
    let known = pass.ledger.state.as_ref()?;
    pass.ledger.history.first().filter(|newest| newest.version == known.version).map(|it| it.number)
}

/// Keeps an adopted state as it was before any engine of ours wrote it.
pub fn back_up(pass: &mut Pass, packed: Arc<[u8]>) {
    pass.emit(Effect::SaveSnapshot { number: BACKUP, packed });
    pass.ledger.has_backup = true;
}

fn how_many_fit(sizes: impl Iterator<Item = usize>, limit: u8) -> usize {
    let totals = sizes.scan(0, |total, size| {
        *total += size;
        Some(*total)
    });
    totals.take(limit.into()).take_while(|total| *total <= MAX_BYTES).count()
}

pub fn newest(pass: &Pass) -> Option<ObjectName> {
    pass.ledger
        .history
        .first()
        .map(|newest| pass.seen.name.snapshot(&pass.settings.own_namespace, newest.number))
}

/// Includes the next one, which a pass that was cut off may have written without noting it.
pub fn erase(pass: &mut Pass) {
    let numbers: Vec<_> = pass
        .ledger
        .history
        .iter()
        .map(|it| it.number)
        .chain([next_number(pass)])
        .chain(pass.ledger.has_backup.then_some(BACKUP))
        .collect();
    pass.effects.extend(numbers.into_iter().map(|number| Effect::RemoveSnapshot { number }));
    pass.ledger.history.clear();
}

fn next_number(pass: &Pass) -> u32 {
    pass.ledger.history.first().map_or(1, |newest| newest.number.wrapping_add(1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::state::MAX_PACKED;

    #[test]
    fn copies_are_bounded_in_number_and_in_bytes() {
        assert_eq!(how_many_fit([100; 9].into_iter(), 5), 5);
        assert_eq!(how_many_fit([MAX_PACKED, MAX_PACKED, 1].into_iter(), 5), 2);
    }
}
