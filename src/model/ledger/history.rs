//! The copies of the state that exist.

use serde::{Deserialize, Serialize};

use crate::model::state::tfstate::Version;

/// The most that one Configuration's copies may add to etcd. Any one state fits.
const MAX_BYTES: usize = 16 * 1024 * 1024;

const MIN_COUNTED: usize = 64 * 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// Newest first.
    pub snapshots: Vec<Snapshot>,
    /// The copy of the latest state was refused.
    pub is_behind: bool,
    /// [`History::BACKUP`] exists.
    pub has_backup: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Snapshot {
    pub number: u32,
    pub version: Version,
    pub bytes: usize,
}

impl History {
    /// The number of the copy that holds an adopted state as it was found. It is never rotated out.
    pub const BACKUP: u32 = 0;

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.snapshots.iter().map(|snapshot| snapshot.number).chain(self.has_backup.then_some(Self::BACKUP))
    }

    /// The size of the copies plus the state, which is as large as the newest copy. `None` if the total is
    /// too small to track.
    pub fn stored_bytes(&self) -> Option<usize> {
        let sizes = self.snapshots.iter().chain(self.snapshots.first()).map(|snapshot| snapshot.bytes);
        Some(sizes.sum()).filter(|bytes| *bytes >= MIN_COUNTED)
    }

    pub fn next_number(&self) -> u32 {
        self.snapshots.first().map_or(1, |newest| newest.number.wrapping_add(1))
    }

    /// The number of the newest copy, if that copy is of `version`.
    pub fn copy_of(&self, version: &Version) -> Option<u32> {
        self.snapshots.first().filter(|newest| newest.version == *version).map(|snapshot| snapshot.number)
    }

    /// Returns the numbers of the copies that no longer fit. The `pinned` copy always stays.
    pub fn add(&mut self, snapshot: Snapshot, limit: u8, pinned: Option<u32>) -> Vec<u32> {
        self.snapshots.insert(0, snapshot);
        let totals = self.snapshots.iter().scan(0, |total, snapshot| {
            *total += snapshot.bytes;
            Some(*total)
        });
        let kept = totals.take(limit.into()).take_while(|total| *total <= MAX_BYTES).count();
        self.snapshots
            .extract_if(kept.., |snapshot| Some(snapshot.number) != pinned)
            .map(|snapshot| snapshot.number)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::state::MAX_PACKED;

    #[test]
    fn copies_are_bounded_in_number_and_in_bytes() {
        for (sizes, pinned, left) in [
            (&[100; 9][..], None, &[9, 8, 7, 6, 5][..]),
            (&[100; 9], Some(2), &[9, 8, 7, 6, 5, 2]),
            (&[1, MAX_PACKED, MAX_PACKED], None, &[3, 2]),
        ] {
            let mut history = History::default();
            for &bytes in sizes {
                history.add(
                    Snapshot { number: history.next_number(), version: Version::default(), bytes },
                    5,
                    pinned,
                );
            }
            assert_eq!(history.numbers().collect::<Vec<_>>(), left);
        }
    }
}
