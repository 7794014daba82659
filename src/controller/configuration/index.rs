//! An index, built from the watches, of objects that a reconcile would otherwise have to list or look up.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use crate::api::ResourceKind;
use crate::api::names::{ObjectName, RunnerKind, STORED_BYTES};
use crate::controller::kernel::watch::event::{WatchEvent, WatchedObject};
use crate::controller::kernel::watch::key::ObjectKey;
use crate::controller::kernel::watch::name_index::NameIndex;
use crate::controller::settings::Settings;

pub struct Index {
    /// `approvals` and `previews` are indexed by Configuration.
    pub approvals: NameIndex,
    pub previews: NameIndex,
    /// The existing Secrets of the kinds that most Configurations lack: inputs, records and second state pieces.
    optional_secrets: RefCell<BTreeSet<ObjectKey>>,
    /// How many bytes of etcd each state takes with its copies, by the Configuration's namespace and then by
    /// ledger. No tenant's quota covers these bytes.
    state_sizes: RefCell<HashMap<String, HashMap<ObjectKey, u64>>>,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            approvals: NameIndex::new(ResourceKind::Approval),
            previews: NameIndex::new(ResourceKind::Preview),
            optional_secrets: RefCell::default(),
            state_sizes: RefCell::default(),
        }
    }
}

impl Index {
    /// Only for a runner's inputs or record, or the second piece of a state.
    pub fn has_secret(&self, name: &ObjectName) -> bool {
        self.optional_secrets.borrow().contains(&ObjectKey::new(ResourceKind::Secret, name))
    }

    /// For a Secret that a reconcile has deleted, before the watch reports the deletion.
    pub fn remove_secret(&self, name: &ObjectName) {
        self.optional_secrets.borrow_mut().remove(&ObjectKey::new(ResourceKind::Secret, name));
    }

    pub fn state_bytes_of(&self, namespace: &str) -> u64 {
        let sizes = self.state_sizes.borrow();
        sizes
            .get(namespace)
            .into_iter()
            .flat_map(HashMap::values)
            .fold(0, |sum, bytes| sum.saturating_add(*bytes))
    }

    /// Returns the Configurations whose Approvals or Previews have changed.
    pub fn on_event(&self, event: &WatchEvent, settings: &Settings) -> Vec<ObjectName> {
        if let Some(secret) = event.object(ResourceKind::Secret) {
            self.update_secret(secret, &settings.own_namespace);
        }
        if let WatchEvent::ListEnded(ResourceKind::Secret, listed) = event {
            self.optional_secrets.borrow_mut().retain(|key| listed.contains_key(key));
            self.state_sizes.borrow_mut().retain(|_, ledgers| {
                ledgers.retain(|key, _| listed.contains_key(key));
                !ledgers.is_empty()
            });
        }
        let addressee =
            |request: &WatchedObject| request.owner().filter(|owner| settings.serves(&owner.namespace));
        let mut changed =
            [self.approvals.update(event, addressee), self.previews.update(event, addressee)].concat();
        // An edit changes no name, so the name indexes do not report edits.
        changed.extend(
            event.object(ResourceKind::Approval).or(event.object(ResourceKind::Preview)).and_then(addressee),
        );
        changed
    }

    fn update_secret(&self, secret: &WatchedObject, own_namespace: &str) {
        let owner = secret.owner();
        let is_of_a_runner = |owner: &ObjectName| {
            [owner.record(own_namespace), owner.inputs(RunnerKind::Usual, own_namespace)]
                .contains(&secret.name)
        };
        if !secret.exists {
            // The Secret may have lost its annotations, and so its owner.
            self.optional_secrets.borrow_mut().remove(&secret.key);
        } else if secret.name.name.ends_with("-part-1") || owner.as_ref().is_some_and(is_of_a_runner) {
            self.optional_secrets.borrow_mut().insert(secret.key);
        }

        let Some(owner) = owner.filter(|owner| owner.ledger(own_namespace) == secret.name) else { return };
        let mut sizes = self.state_sizes.borrow_mut();
        match secret.annotation(STORED_BYTES).and_then(|bytes| bytes.parse().ok()) {
            Some(bytes) if secret.exists => {
                sizes.entry(owner.namespace).or_default().insert(secret.key, bytes)
            }
            _ => sizes.get_mut(&owner.namespace).and_then(|ledgers| ledgers.remove(&secret.key)),
        };
    }
}
