//! Copies of objects of one type, each valid until its watch reports another version.

use std::collections::HashMap;

use crate::controller::kernel::watch::key::{ObjectKey, ObjectVersion};

pub struct Copies<T>(HashMap<ObjectKey, Entry<T>>);

struct Entry<T> {
    copy: Option<(ObjectVersion, T)>,
    /// The version that the watch has last reported since the object was read.
    reported: Option<ObjectVersion>,
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Clone> Copies<T> {
    /// If there is no current copy, the caller must read the object next, since the reported version is forgotten.
    pub fn get(&mut self, key: ObjectKey) -> Option<T> {
        let copy = self.0.get(&key).and_then(|entry| {
            let (version, copy) = entry.copy.as_ref()?;
            entry.reported.is_none_or(|reported| reported == *version).then(|| copy.clone())
        });
        if copy.is_none() {
            self.reset(key);
        }
        copy
    }

    /// Forgets the object, and follows its changes from now on.
    pub fn reset(&mut self, key: ObjectKey) {
        self.0.insert(key, Entry { copy: None, reported: None });
    }

    /// Does nothing unless [`Self::reset`] came first, since a change may have been missed.
    pub fn put(&mut self, key: ObjectKey, version: ObjectVersion, copy: T) {
        if let Some(entry) = self.0.get_mut(&key) {
            entry.copy = Some((version, copy));
        }
    }

    pub fn on_change(&mut self, key: ObjectKey, version: ObjectVersion) {
        if let Some(entry) = self.0.get_mut(&key) {
            entry.reported = Some(version);
        }
    }
}

#[cfg(test)]
mod tests {
    use kube::api::ObjectMeta;

    use super::*;
    use crate::api::ResourceKind;
    use crate::api::names::ObjectName;

    #[test]
    fn a_copy_serves_until_the_watch_reports_another_version() {
        let key = ObjectKey::new(ResourceKind::Secret, &ObjectName::new("n", "s"));
        let version = |number: u8| {
            let metadata = ObjectMeta { resource_version: Some(number.to_string()), ..ObjectMeta::default() };
            ObjectVersion::of(ResourceKind::Secret, Some(&metadata))
        };
        // A positive step is a response from the API server, and a negative step is an event from the watch.
        for (steps, expected) in [
            (&[1][..], Some(1)),
            (&[1, -1], Some(1)),
            (&[1, -2], None),
            (&[1, 2], Some(2)),
            (&[1, -2, 2], Some(2)),
            (&[-2, 1], None),
            (&[1, -2, -3, 2], None),
            (&[2, -1, -2], Some(2)),
        ] {
            let mut copies = Copies::default();
            assert_eq!(copies.get(key), None);
            for step in steps.iter().copied() {
                match u8::try_from(step) {
                    Ok(number) => copies.put(key, version(number), step),
                    Err(_) => copies.on_change(key, version(i8::unsigned_abs(step))),
                }
            }
            assert_eq!(copies.get(key), expected, "{steps:?}");
        }
    }
}
