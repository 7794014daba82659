//! How much of etcd each namespace's states take, as the watch on ledgers tells. No quota of a tenant covers that.

use std::collections::HashMap;
use std::sync::Mutex;

use super::mutex::lock;
use super::subject::{Kind, Subject};

/// By the Configuration's namespace, and then by its ledger.
#[derive(Default)]
pub struct Storage(Mutex<HashMap<String, HashMap<Subject, u64>>>);

impl Storage {
    pub fn note(&self, namespace: &str, ledger: Subject, bytes: Option<u64>) {
        let mut all = lock(&self.0);
        match bytes {
            Some(bytes) => all.entry(namespace.into()).or_default().insert(ledger, bytes),
            None => all.get_mut(namespace).and_then(|ledgers| ledgers.remove(&ledger)),
        };
    }

    pub fn bytes_of(&self, namespace: &str) -> u64 {
        lock(&self.0)
            .get(namespace)
            .into_iter()
            .flat_map(HashMap::values)
            .fold(0, |sum, bytes| sum.saturating_add(*bytes))
    }

    /// For a watch that has listed everything anew.
    pub fn retain(&self, kind: Kind, is_listed: impl Fn(Subject) -> bool) {
        lock(&self.0).retain(|_, ledgers| {
            ledgers.retain(|ledger, _| !ledger.is(kind) || is_listed(*ledger));
            !ledgers.is_empty()
        });
    }
}
