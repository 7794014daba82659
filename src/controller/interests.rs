//! Which objects each reconciled object was last seen to depend on.
//!
//! An interest is noted before the object is read, so a change is either read or reported.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::api::names::ObjectName;

#[derive(Clone, Debug, Hash)]
pub enum Subject {
    Secret(ObjectName),
    ConfigMap(ObjectName),
    Configuration(ObjectName),
    Provider(ObjectName),
    Lease(ObjectName),
    Job(ObjectName),
    Namespace(String),
}

/// Subjects are kept as hashes. A collision costs one needless pass.
#[derive(Default)]
pub struct Interests {
    hasher: RandomState,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    by_subject: HashMap<u64, HashSet<ObjectName>>,
    by_dependant: HashMap<ObjectName, HashSet<u64>>,
}

/// The subjects that one pass has read.
pub struct Interest<'a> {
    interests: &'a Interests,
    dependant: &'a ObjectName,
    read: Mutex<HashSet<u64>>,
}

impl Interests {
    pub fn renew<'a>(&'a self, dependant: &'a ObjectName) -> Interest<'a> {
        lock(&self.index).by_dependant.entry(dependant.clone()).or_default();
        Interest { interests: self, dependant, read: Mutex::default() }
    }

    pub fn dependants(&self, subject: &Subject) -> Vec<ObjectName> {
        lock(&self.index)
            .by_subject
            .get(&self.hasher.hash_one(subject))
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    pub fn everyone(&self) -> Vec<ObjectName> {
        lock(&self.index).by_dependant.keys().cloned().collect()
    }
}

impl Interest<'_> {
    pub fn watch(&self, subject: Subject) {
        let subject = self.interests.hasher.hash_one(&subject);
        lock(&self.read).insert(subject);
        let mut index = lock(&self.interests.index);
        index.by_subject.entry(subject).or_default().insert(self.dependant.clone());
        index.by_dependant.entry(self.dependant.clone()).or_default().insert(subject);
    }

    /// Forgets what earlier passes read and this one did not; or everything, if the object is gone.
    pub fn settle(self, exists: bool) {
        let read = if exists { std::mem::take(&mut *lock(&self.read)) } else { HashSet::new() };
        let mut index = lock(&self.interests.index);
        for subject in index.by_dependant.remove(self.dependant).unwrap_or_default().difference(&read) {
            if index
                .by_subject
                .get_mut(subject)
                .is_some_and(|others| others.remove(self.dependant) && others.is_empty())
            {
                index.by_subject.remove(subject);
            }
        }
        if exists {
            index.by_dependant.insert(self.dependant.clone(), read);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interest_lasts_until_a_pass_completes_without_it() {
        let (interests, name) = (Interests::default(), ObjectName::new("n", "c"));
        let [old, new] = ["old", "new"].map(|it| Subject::Namespace(it.into()));
        interests.renew(&name).watch(old.clone());

        let pass = interests.renew(&name);
        pass.watch(new.clone());
        assert_eq!(interests.dependants(&old).len(), 1);
        pass.settle(true);
        assert_eq!((interests.dependants(&old).len(), interests.dependants(&new).len()), (0, 1));

        interests.renew(&name).settle(false);
        assert!(interests.everyone().is_empty() && lock(&interests.index).by_subject.is_empty());
    }
}
