//! Which resources may exist without being in the stored state.
//!
//! Every creation in the plan is recorded before the apply begins, and struck off only once the
//! stored state lists it. So wherever a run is killed, nothing that it made goes unnamed.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::Value;

use crate::model::record::{Creation, Progress, Record};
use crate::model::tfstate;
use crate::text;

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

/// Module, type, name, key and id. The id tells a replacement from what it replaces.
type Identity = (String, String, String, String, Option<String>);

#[derive(Default)]
pub struct Creations {
    planned: BTreeMap<String, (Instance, Progress, Option<String>)>,
    stored: HashSet<Identity>,
}

impl Creations {
    pub fn note(&mut self, instance: Instance, progress: Progress, id: Option<String>) {
        self.planned.insert(instance.addr.clone(), (instance, progress, id));
    }

    pub fn is_planned(&self, address: &str) -> bool {
        self.planned.contains_key(address)
    }

    pub fn note_stored(&mut self, state: &[u8]) {
        self.stored.clear();
        for it in tfstate::instances(state, usize::MAX) {
            let identity =
                |id| (it.module.clone(), it.type_.clone(), it.name.clone(), it.key.to_string(), id);
            self.stored.extend([identity(None), identity(it.id.clone())]);
        }
    }

    pub fn unrecorded(&self) -> Vec<Creation> {
        let mut unrecorded = Vec::new();
        for (Instance { addr, module, resource_type, resource_name, resource_key }, progress, id) in
            self.planned.values()
        {
            let identity = (
                module.clone(),
                resource_type.clone(),
                resource_name.clone(),
                resource_key.to_string(),
                id.clone(),
            );
            if *progress != Progress::Created || !self.stored.contains(&identity) {
                let id = id.as_deref().map(|id| text::line(id, 500));
                unrecorded.push(Creation { address: text::line(addr, 200), progress: *progress, id });
            }
        }
        unrecorded.sort_by_key(|creation| creation.progress);
        unrecorded.truncate(Record::MAX_UNRECORDED);
        unrecorded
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
        creations.note_stored(state("old").as_bytes());
        creations.note(serde_json::from_value(instance).unwrap(), Progress::Created, Some("new".into()));
        assert_eq!(creations.unrecorded()[0].address, "t.n[0]");
        creations.note_stored(state("new").as_bytes());
        assert_eq!(creations.unrecorded(), []);
    }
}
