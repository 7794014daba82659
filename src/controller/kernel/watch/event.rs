//! The events that a watch delivers to a reconciler.

use kube::api::ObjectMeta;

use super::key::{ListedVersions, ObjectKey, ObjectVersion};
use crate::api::ResourceKind;
use crate::api::names::ObjectName;

/// A watch lists all of its objects when it starts, and again whenever it may have missed a change.
pub enum WatchEvent<'a> {
    /// An object was created, updated or deleted.
    Changed(&'a WatchedObject),
    ListStarted(ResourceKind),
    Listed(&'a WatchedObject),
    /// An object that the list lacks has been deleted.
    ListEnded(ResourceKind, &'a ListedVersions),
    /// Every watch has its first list. Sent once, just before those lists' `ListEnded` and any reconcile.
    Synced(&'a [ListedVersions]),
}

pub struct WatchedObject {
    pub kind: ResourceKind,
    pub name: ObjectName,
    pub metadata: ObjectMeta,
    /// False if the object has been deleted. `metadata` is then the object's last metadata.
    pub exists: bool,
    pub key: ObjectKey,
    pub version: ObjectVersion,
}

impl WatchEvent<'_> {
    /// The object that has changed or was listed, if its kind is `kind`.
    pub fn object(&self, kind: ResourceKind) -> Option<&WatchedObject> {
        match self {
            Self::Changed(object) | Self::Listed(object) if object.kind == kind => Some(object),
            _ => None,
        }
    }
}

impl WatchedObject {
    pub fn new(kind: ResourceKind, metadata: ObjectMeta, exists: bool) -> Self {
        let name = ObjectName::of(&metadata);
        let version = ObjectVersion::of(kind, exists.then_some(&metadata));
        Self { kind, key: ObjectKey::new(kind, &name), version, name, metadata, exists }
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// The object for which the controller created this object.
    pub fn owner(&self) -> Option<ObjectName> {
        ObjectName::owner_of(&self.metadata)
    }
}
