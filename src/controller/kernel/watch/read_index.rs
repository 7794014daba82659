//! Which objects each reconcile has read, and at which versions. A change to such an object triggers another
//! reconcile.
//!
//! A read is registered before the request is sent, so a change is either read or reported.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use kube::Resource;

use super::key::{ListedVersions, ObjectKey, ObjectVersion};
use crate::api::ResourceKind;
use crate::api::names::ObjectName;
use crate::store::Result;

/// Throughout this file a version of `None` is unknown, and differs from every other.
#[derive(Default)]
pub struct ReadIndex(RefCell<Index>);

#[derive(Default)]
struct Index {
    /// The reader is `None` only in the bound of a range.
    by_object: BTreeMap<(ObjectKey, Option<Rc<ObjectName>>), Option<ObjectVersion>>,
    by_reader: HashMap<Rc<ObjectName>, Vec<ObjectKey>>,
    /// The versions that watches reported, in order, for objects that are being written.
    held: HashMap<ObjectKey, Vec<Option<ObjectVersion>>>,
}

/// What one reconcile has read.
pub struct ReadSet<'a> {
    index: &'a ReadIndex,
    reader: Rc<ObjectName>,
    versions: RefCell<BTreeMap<ObjectKey, Option<ObjectVersion>>>,
}

impl ReadIndex {
    /// Begins a reconcile of `reader`. The reads of earlier reconciles count too, until [`ReadSet::finish`].
    pub fn begin(&self, reader: &ObjectName) -> ReadSet<'_> {
        let mut index = self.0.borrow_mut();
        let entry = index.by_reader.entry(Rc::new(reader.clone()));
        let reader = entry.key().clone();
        entry.or_default();
        ReadSet { index: self, reader, versions: RefCell::default() }
    }

    pub fn has_reader(&self, reader: &ObjectName) -> bool {
        self.0.borrow().by_reader.contains_key(reader)
    }

    /// The readers of the object that have not read it at `version`.
    pub fn outdated_by(&self, key: ObjectKey, version: Option<ObjectVersion>) -> Vec<ObjectName> {
        let mut index = self.0.borrow_mut();
        if let Some(held) = index.held.get_mut(&key) {
            held.push(version);
            return Vec::new();
        }
        let reads = index.by_object.range((key, None)..).take_while(|((object, _), _)| *object == key);
        let outdated = reads.filter(|(_, read)| read.is_none() || **read != version);
        outdated.filter_map(|((_, reader), _)| reader.as_deref().cloned()).collect()
    }

    /// The readers that may have missed a change, given all objects of a kind as they are now.
    pub fn outdated_by_list(&self, kind: ResourceKind, listed: &ListedVersions) -> Vec<ObjectName> {
        let index = self.0.borrow();
        let outdated = index.by_object.iter().filter(|((key, _), read)| {
            key.is(kind) && **read != Some(listed.get(key).copied().unwrap_or(ObjectVersion::ABSENT))
        });
        outdated.filter_map(|((_, reader), _)| reader.as_deref().cloned()).collect()
    }

    /// No change of the object outdates anything until [`Self::release`].
    pub fn hold(&self, key: ObjectKey) {
        self.0.borrow_mut().held.entry(key).or_default();
    }

    /// As [`Self::outdated_by`], for all the changes that were held.
    pub fn release(&self, key: ObjectKey) -> Vec<ObjectName> {
        let held = self.0.borrow_mut().held.remove(&key).unwrap_or_default();
        held.into_iter().flat_map(|version| self.outdated_by(key, version)).collect()
    }
}

impl ReadSet<'_> {
    pub async fn read<K: Resource>(
        &self,
        kind: ResourceKind,
        name: &ObjectName,
        get: impl Future<Output = Result<Option<K>>>,
    ) -> Result<Option<K>> {
        let key = ObjectKey::new(kind, name);
        self.expect_version(key, None);
        let object = get.await?;
        self.insert(key, Some(ObjectVersion::of(kind, object.as_ref().map(K::meta))));
        Ok(object)
    }

    /// For an object that is not read. Any change to the object triggers a reconcile.
    pub fn watch(&self, kind: ResourceKind, name: &ObjectName) {
        self.insert(ObjectKey::new(kind, name), None);
    }

    /// An object that one reconcile has read at two versions counts as read at neither.
    pub fn insert(&self, key: ObjectKey, version: Option<ObjectVersion>) {
        let mut versions = self.versions.borrow_mut();
        let read = versions.entry(key).or_insert(version);
        if *read != version {
            *read = None;
        }
        self.expect_version(key, *read);
    }

    /// Records a version that must trigger no reconcile, such as the version of the reconcile's own write.
    pub fn expect_version(&self, key: ObjectKey, version: Option<ObjectVersion>) {
        let mut index = self.index.0.borrow_mut();
        if index.by_object.insert((key, Some(self.reader.clone())), version).is_none() {
            index.by_reader.entry(self.reader.clone()).or_default().push(key);
        }
    }

    /// `None` unless every version is known.
    pub fn versions(&self) -> Option<Vec<(ObjectKey, ObjectVersion)>> {
        self.versions.borrow().iter().map(|(key, version)| Some((*key, (*version)?))).collect()
    }

    /// For objects that were read, and whose change would make no difference after all.
    pub fn remove(&self, keys: impl IntoIterator<Item = ObjectKey>) {
        let removed = keys.into_iter().filter_map(|key| self.versions.borrow_mut().remove(&key)).count();
        if removed > 0 {
            self.finish(true);
        }
    }

    /// Forgets what earlier reconciles read and this one did not, or everything if the reader no longer exists.
    pub fn finish(&self, reader_exists: bool) {
        let versions = self.versions.borrow();
        let mut index = self.index.0.borrow_mut();
        let keys = index.by_reader.remove(&self.reader).unwrap_or_default();
        let (kept, forgotten): (Vec<_>, Vec<_>) =
            keys.into_iter().partition(|key| reader_exists && versions.contains_key(key));
        for key in forgotten {
            index.by_object.remove(&(key, Some(self.reader.clone())));
        }
        if reader_exists {
            index.by_reader.insert(self.reader.clone(), kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::api::ObjectMeta;

    use super::*;

    fn version(number: u8) -> ObjectVersion {
        ObjectVersion::of(
            ResourceKind::Secret,
            Some(&ObjectMeta { resource_version: Some(number.to_string()), ..ObjectMeta::default() }),
        )
    }

    fn keys() -> [ObjectKey; 2] {
        ["a", "b"].map(|name| ObjectKey::new(ResourceKind::Secret, &ObjectName::new("n", name)))
    }

    #[test]
    fn a_read_counts_until_a_reconcile_completes_without_it() {
        let index = ReadIndex::default();
        let name = ObjectName::new("n", "c");
        let [old, new] = keys();
        index.begin(&name).insert(old, None);

        let reconcile = index.begin(&name);
        reconcile.insert(new, None);
        assert_eq!(index.outdated_by(old, None).len(), 1);
        reconcile.finish(true);
        assert_eq!((index.outdated_by(old, None).len(), index.outdated_by(new, None).len()), (0, 1));

        index.begin(&name).finish(false);
        assert!(!index.has_reader(&name) && index.0.borrow().by_object.is_empty());
    }

    #[test]
    fn an_event_that_overtakes_the_answer_to_a_write_counts_only_if_it_is_of_another_version() {
        for (heard, expected) in [(&[][..], 0), (&[2], 0), (&[2, 3], 1)] {
            let index = ReadIndex::default();
            let [key, _] = keys();
            let reconcile = index.begin(&ObjectName::new("n", "c"));
            reconcile.insert(key, Some(version(1)));
            index.hold(key);
            assert!(heard.iter().all(|number| index.outdated_by(key, Some(version(*number))).is_empty()));
            reconcile.expect_version(key, Some(version(2)));
            assert_eq!(index.release(key).len(), expected, "{heard:?}");
            assert_eq!(index.outdated_by(key, Some(version(4))).len(), 1);
        }
    }

    #[test]
    fn only_the_version_that_a_whole_reconcile_has_read_outdates_nothing() {
        let index = ReadIndex::default();
        let [once, twice] = keys();
        let reconcile = index.begin(&ObjectName::new("n", "c"));
        reconcile.insert(once, Some(version(1)));
        let behind = |key, number| index.outdated_by(key, Some(version(number))).len();
        let behind_list = |listed: &[_]| {
            index.outdated_by_list(ResourceKind::Secret, &listed.iter().copied().collect()).len()
        };
        assert_eq!(
            [behind(once, 1), behind(once, 2), behind_list(&[(once, version(1))]), behind_list(&[])],
            [0, 1, 0, 1]
        );

        reconcile.insert(twice, Some(version(1)));
        reconcile.insert(twice, Some(version(2)));
        assert_eq!((behind(twice, 1), behind(twice, 2), reconcile.versions()), (1, 1, None));
    }
}
