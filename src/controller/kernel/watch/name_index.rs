//! The names of the objects of one kind, keyed by what each object is for. The index saves a reconcile from
//! listing the objects.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::event::{WatchEvent, WatchedObject};
use super::key::ObjectKey;
use crate::api::ResourceKind;
use crate::api::names::ObjectName;

pub struct NameIndex {
    kind: ResourceKind,
    names: RefCell<BTreeMap<ObjectName, BTreeSet<String>>>,
}

impl NameIndex {
    pub fn new(kind: ResourceKind) -> Self {
        Self { kind, names: RefCell::default() }
    }

    /// The key for objects that are for a whole namespace.
    pub fn namespace_key(namespace: &str) -> ObjectName {
        ObjectName::new(namespace, "")
    }

    /// The objects are in the namespace of `key`.
    pub fn names(&self, key: &ObjectName) -> Vec<String> {
        self.names.borrow().get(key).into_iter().flatten().cloned().collect()
    }

    /// `key_of` returns `None` for an object that is not indexed. Returns the keys that have gained or lost an object.
    pub fn update(
        &self,
        event: &WatchEvent,
        key_of: impl Fn(&WatchedObject) -> Option<ObjectName>,
    ) -> Vec<ObjectName> {
        let mut index = self.names.borrow_mut();
        let mut changed = Vec::new();
        if let Some(object) = event.object(self.kind)
            && let Some(key) = key_of(object)
        {
            let names = index.entry(key.clone()).or_default();
            let has_changed = if object.exists {
                names.insert(object.name.name.clone())
            } else {
                names.remove(&object.name.name)
            };
            if names.is_empty() {
                index.remove(&key);
            }
            changed.extend(has_changed.then_some(key));
        }
        if let WatchEvent::ListEnded(kind, listed) = event
            && *kind == self.kind
        {
            index.retain(|key, names| {
                let count = names.len();
                names.retain(|name| listed.contains_key(&ObjectKey::new(*kind, &key.beside(name))));
                changed.extend((names.len() < count).then(|| key.clone()));
                !names.is_empty()
            });
        }
        changed
    }
}
