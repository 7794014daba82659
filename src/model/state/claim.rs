//! The owner of an external state. The lineage does not identify the owner, since states that were split
//! from one state share a lineage.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::tfstate::Instance;
use crate::api::names::ObjectName;

/// Records that `owner` owns the state of some lineage which has these resources.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// The name of the claim's Secret.
    pub name: ObjectName,
    pub owner: ObjectName,
    pub sample: Sample,
}

/// The lowest hashes of a state's resources, so two copies of a large state have the same ones.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Sample(BTreeSet<u32>);

impl Sample {
    /// The sample's key in a claim's Secret.
    pub const KEY: &str = "sample";
    const SIZE: usize = 128;

    pub fn of(instances: &[Instance]) -> Self {
        let hashes = instances.iter().filter(|instance| !instance.is_data).map(|instance| {
            let digest = Sha256::digest(format!("{} {:?}", instance.address(), instance.id));
            u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]])
        });
        Self(hashes.collect()).bounded()
    }

    pub fn bounded(&self) -> Self {
        Self(self.0.iter().take(Self::SIZE).copied().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// An empty sample proves nothing.
    pub fn is_of_another_state_than(&self, other: &Self) -> bool {
        !self.is_empty() && !other.is_empty() && self.0.is_disjoint(&other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(ids: std::ops::Range<u32>) -> Sample {
        let instance = |id: u32| Instance {
            is_data: false,
            module: String::new(),
            type_: "aws_instance".into(),
            name: "web".into(),
            key: id.into(),
            id: Some(format!("i-{id}")),
        };
        Sample::of(&ids.map(instance).collect::<Vec<_>>())
    }

    #[test]
    fn halves_of_a_state_are_told_apart_and_copies_are_not() {
        assert!(sample(0..5000).is_of_another_state_than(&sample(5000..10_000)));
        for (first, second) in [(0..1, 0..1), (0..5000, 100..6000), (0..5000, 2500..5000), (0..0, 0..9)] {
            assert!(!sample(first).is_of_another_state_than(&sample(second)));
        }
    }
}
