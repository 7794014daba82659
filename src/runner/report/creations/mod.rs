//! Which resources may exist without being in the stored state.
//!
//! Every creation in the plan is recorded before the apply begins, and removed only once the stored
//! state lists the resource. So wherever a run is killed, every resource that the run created is named.
//! A resource that cannot exist outside the state is left out, unless an import can restore its value.

mod state_only;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use self::state_only::Loss;
pub use self::state_only::SideEffects;
use crate::model::run::record::{Creation, CreationProgress, Record};
use crate::model::state::tfstate;
use crate::text;

/// How many [`Loss::Value`] resources of a run are listed. The record must keep room for resources that do
/// exist outside the state.
const MAX_VALUES: usize = 100;

/// A resource instance, as the engine's JSON stream names it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Instance {
    pub addr: String,
    module: String,
    pub resource_type: String,
    pub resource_name: String,
    resource_key: Value,
}

impl Instance {
    /// Whether the instance is neither a data source nor ephemeral.
    pub fn is_managed(&self) -> bool {
        self.addr
            .strip_prefix(&self.module)
            .is_some_and(|own| own.trim_start_matches('.').starts_with(&self.resource_type))
    }

    pub fn loss(&self, effects: &SideEffects) -> Loss {
        effects.loss_of(&self.module, &self.resource_type, &self.resource_name)
    }
}

/// Module, type, name, key and id. The id distinguishes a replacement from the object that it replaces.
type Identity = (String, String, String, String, Option<String>);

#[derive(Default)]
pub struct Creations {
    planned: BTreeMap<String, Entry>,
    stored: HashSet<Identity>,
    /// The addresses at which the plan deletes an object that is not being replaced, such as a deposed one.
    deletions: HashSet<String>,
    /// The addresses that have been created, in that order.
    created: Vec<String>,
    /// How many of `created` are listed as [`Loss::Value`].
    values: usize,
    /// Grows whenever [`Self::unrecorded`] may have changed.
    pub revision: usize,
}

struct Entry {
    instance: Instance,
    loss: Loss,
    progress: CreationProgress,
    id: Option<String>,
    has_predecessor: bool,
    /// The entry's position in `created`.
    order: usize,
}

impl Creations {
    /// `action` is as the engine names it. A replacement is planned as one action, and carried out as a deletion
    /// and a creation.
    pub fn note(
        &mut self,
        instance: Instance,
        mut loss: Loss,
        action: &str,
        progress: CreationProgress,
        id: Option<String>,
    ) {
        self.revision += 1;
        let address = instance.addr.clone();
        match (action, progress, self.planned.get_mut(&address)) {
            ("delete", CreationProgress::Planned, _) => drop(self.deletions.insert(address)),
            ("delete", CreationProgress::Created, Some(entry))
                if entry.progress == CreationProgress::Planned =>
            {
                entry.has_predecessor = false
            }
            ("create" | "replace", _, entry) => {
                let has_predecessor = entry.map_or(action == "replace", |entry| entry.has_predecessor);
                if loss == Loss::Value && progress == CreationProgress::Created && self.values < MAX_VALUES {
                    self.values += 1;
                } else if loss == Loss::Value {
                    loss = Loss::Nothing;
                }
                self.created.extend((progress == CreationProgress::Created).then(|| address.clone()));
                self.planned.insert(
                    address,
                    Entry { instance, loss, progress, id, has_predecessor, order: self.created.len() },
                );
            }
            _ => {}
        }
    }

    pub fn is_planned(&self, address: &str) -> bool {
        self.planned.contains_key(address)
    }

    pub fn record_stored(&mut self, state: &[u8]) {
        self.revision += 1;
        self.stored.clear();
        for instance in tfstate::instances(state, usize::MAX) {
            let identity = |id| {
                (
                    instance.module.clone(),
                    instance.type_.clone(),
                    instance.name.clone(),
                    instance.key.to_string(),
                    id,
                )
            };
            self.stored.extend([identity(None), identity(instance.id.clone())]);
        }
    }

    /// Among resources that are equally sure to exist, the latest come first, being the least likely to be
    /// stored.
    pub fn unrecorded(&self) -> Vec<Creation> {
        let mut unrecorded: Vec<_> =
            self.planned.values().filter(|entry| self.is_unrecorded(entry)).collect();
        unrecorded.sort_by_key(|entry| (entry.progress, Reverse(entry.order)));
        unrecorded.into_iter().take(Record::MAX_UNRECORDED).map(|entry| self.creation(entry)).collect()
    }

    /// The resources created after the first `reported` that the stored state lacks, oldest first.
    /// Advances `reported`.
    pub fn created_since(&self, reported: &mut usize) -> Vec<Creation> {
        let addresses = self.created.iter().skip(std::mem::replace(reported, self.created.len()));
        addresses
            .filter_map(|address| self.planned.get(address))
            .filter(|entry| self.is_unrecorded(entry))
            .map(|entry| self.creation(entry))
            .collect()
    }

    fn is_unrecorded(&self, entry: &Entry) -> bool {
        entry.loss != Loss::Nothing && !self.is_stored(entry)
    }

    fn is_stored(&self, Entry { instance, progress, id, .. }: &Entry) -> bool {
        let Instance { module, resource_type, resource_name, resource_key, .. } = instance;
        let identity = || {
            (
                module.clone(),
                resource_type.clone(),
                resource_name.clone(),
                resource_key.to_string(),
                id.clone(),
            )
        };
        *progress == CreationProgress::Created && self.stored.contains(&identity())
    }

    fn creation(&self, entry: &Entry) -> Creation {
        Creation {
            address: text::line(&entry.instance.addr, 200),
            progress: entry.progress,
            id: entry.id.as_deref().map(|id| text::line(id, 500)),
            is_id_public: false,
            has_no_predecessor: !entry.has_predecessor && !self.deletions.contains(&entry.instance.addr),
            is_state_only: entry.loss == Loss::Value,
            obstacle: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_replacement_stays_unrecorded_until_the_state_has_its_own_id() {
        let state = |id| {
            let instances = [json!({"index_key": 0, "attributes": {"id": id}})];
            json!({"resources": [{"type": "t", "name": "n", "instances": instances}]}).to_string()
        };
        let instance =
            json!({"addr": "t.n[0]", "resource_type": "t", "resource_name": "n", "resource_key": 0});
        let mut creations = Creations::default();
        creations.record_stored(state("old").as_bytes());
        creations.note(
            serde_json::from_value(instance).unwrap(),
            Loss::Object,
            "create",
            CreationProgress::Created,
            Some("new".into()),
        );
        assert_eq!(creations.unrecorded()[0].address, "t.n[0]");
        creations.record_stored(state("new").as_bytes());
        assert_eq!(creations.unrecorded(), []);
    }

    #[test]
    fn what_a_resource_replaces_counts_as_gone_only_if_it_was_deleted_first() {
        use CreationProgress::{Created, Planned};
        for (steps, is_gone) in [
            (&[("create", Planned), ("create", Created)][..], true),
            (&[("replace", Planned), ("delete", Created), ("create", Created)], true),
            (&[("replace", Planned), ("create", Created)], false),
            (&[("replace", Planned), ("delete", Planned), ("delete", Created), ("create", Created)], false),
        ] {
            let mut creations = Creations::default();
            for (action, progress) in steps {
                creations.note(
                    Instance { addr: "t.n".into(), ..Instance::default() },
                    Loss::Object,
                    action,
                    *progress,
                    None,
                );
            }
            assert_eq!(creations.unrecorded()[0].has_no_predecessor, is_gone, "{steps:?}");
        }
    }
}
