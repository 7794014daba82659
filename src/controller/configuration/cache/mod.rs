//! A cache of objects that reconciles of Configurations need not read again.
//!
//! A run causes many reconciles in a row, so while a Configuration has a slot, each reconcile leaves copies for
//! the next. A copy may lag as much as its watch does, as if the reconcile had read the object a moment earlier.
//! So only objects that may be read before all others are copied, and no run is started from a copy.

mod dependencies;
mod objects;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::Resource;

use self::dependencies::SharedReads;
use self::objects::Copies;
use super::observed::dependency::Dependency;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ResourceKind};
use crate::controller::kernel::watch::event::WatchEvent;
use crate::controller::kernel::watch::key::{ObjectKey, ObjectVersion};
use crate::store::Result;
use crate::store::meta::Meta;

#[derive(Default)]
pub struct Cache {
    copies: RefCell<HashMap<ObjectName, OwnCopies>>,
    dependencies: RefCell<SharedReads<Option<Dependency>>>,
}

/// The copies of one Configuration. A copy of `None` means that the object does not exist.
#[derive(Default)]
pub struct OwnCopies {
    configurations: Copies<Option<Configuration>>,
    namespaces: Copies<Option<Meta<Namespace>>>,
    secrets: Copies<Option<Secret>>,
}

/// A type of which copies are kept.
pub trait Cached: Resource + Clone {
    const KIND: ResourceKind;
    fn copies(own: &mut OwnCopies) -> &mut Copies<Option<Self>>;
}

impl Cached for Configuration {
    const KIND: ResourceKind = ResourceKind::Configuration;
    fn copies(own: &mut OwnCopies) -> &mut Copies<Option<Self>> {
        &mut own.configurations
    }
}

impl Cached for Meta<Namespace> {
    const KIND: ResourceKind = ResourceKind::Namespace;
    fn copies(own: &mut OwnCopies) -> &mut Copies<Option<Self>> {
        &mut own.namespaces
    }
}

impl Cached for Secret {
    const KIND: ResourceKind = ResourceKind::Secret;
    fn copies(own: &mut OwnCopies) -> &mut Copies<Option<Self>> {
        &mut own.secrets
    }
}

impl Cache {
    /// For one reconcile of `owner`.
    pub fn view<'a>(&'a self, owner: &'a ObjectName) -> CacheView<'a> {
        let has_earlier_copies = self.copies.borrow().contains_key(owner);
        CacheView { cache: self, owner, has_earlier_copies, has_served: Cell::new(false) }
    }

    pub fn on_event(&self, event: &WatchEvent) {
        match event {
            WatchEvent::Changed(object) => {
                self.dependencies.borrow_mut().on_change(object.key);
                for own in self.copies.borrow_mut().values_mut() {
                    match object.kind {
                        ResourceKind::Configuration => {
                            own.configurations.on_change(object.key, object.version)
                        }
                        ResourceKind::Namespace => own.namespaces.on_change(object.key, object.version),
                        ResourceKind::Secret => own.secrets.on_change(object.key, object.version),
                        _ => break,
                    }
                }
            }
            WatchEvent::ListEnded(..) => {
                self.copies.take();
                self.dependencies.take();
            }
            WatchEvent::ListStarted(_) | WatchEvent::Listed(_) | WatchEvent::Synced(_) => {}
        }
    }

    /// The result of `read` for a dependency and its ledger. The result of any reconcile's `read` is reused until
    /// one of the two objects changes.
    pub async fn dependency(
        &self,
        name: &ObjectName,
        ledger: &ObjectName,
        read: impl Future<Output = Result<Option<Dependency>>>,
    ) -> Result<Option<Dependency>> {
        let keys =
            [ObjectKey::new(ResourceKind::Configuration, name), ObjectKey::new(ResourceKind::Secret, ledger)];
        let cell = self.dependencies.borrow_mut().cell(keys);
        match cell.get() {
            Some(dependency) => Ok(dependency.clone()),
            None => read.await.inspect(|dependency| _ = cell.set(dependency.clone())),
        }
    }
}

pub struct CacheView<'a> {
    cache: &'a Cache,
    owner: &'a ObjectName,
    /// If the last reconcile left no copies, any copy comes from this reconcile.
    has_earlier_copies: bool,
    has_served: Cell<bool>,
}

impl CacheView<'_> {
    /// The copy, if there is one and `is_usable` accepts it, and otherwise the result of `get`.
    pub async fn get_or_read<K: Cached>(
        &self,
        name: &ObjectName,
        is_usable: impl FnOnce(Option<&K>) -> bool,
        get: impl Future<Output = Result<Option<K>>>,
    ) -> Result<Option<K>> {
        let copy = self.with_copies(|copies| copies.get(ObjectKey::new(K::KIND, name)));
        if let Some(copy) = copy
            && is_usable(copy.as_ref())
        {
            self.has_served.set(true);
            return Ok(copy);
        }
        get.await.inspect(|object| self.update(name, object.clone()))
    }

    /// For an object that [`Self::get_or_read`] has returned, and that the reconcile has written since.
    pub fn update<K: Cached>(&self, name: &ObjectName, object: Option<K>) {
        let version = ObjectVersion::of(K::KIND, object.as_ref().map(K::meta));
        self.with_copies(|copies| copies.put(ObjectKey::new(K::KIND, name), version, object));
    }

    /// For an object that the reconcile has written without reading it, and that never changes.
    pub fn insert<K: Cached>(&self, name: &ObjectName, object: K) {
        self.invalidate::<K>(name);
        self.update(name, Some(object));
    }

    /// For a write whose answer is not the whole object.
    pub fn invalidate<K: Cached>(&self, name: &ObjectName) {
        self.with_copies::<K, _>(|copies| copies.reset(ObjectKey::new(K::KIND, name)));
    }

    pub fn clear(&self) {
        self.cache.copies.borrow_mut().remove(self.owner);
    }

    /// Whether this reconcile may have used a copy that an earlier reconcile read.
    pub fn has_served_earlier_copies(&self) -> bool {
        self.has_earlier_copies && self.has_served.get()
    }

    fn with_copies<K: Cached, T>(&self, visit: impl FnOnce(&mut Copies<Option<K>>) -> T) -> T {
        visit(K::copies(self.cache.copies.borrow_mut().entry(self.owner.clone()).or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reconcile_that_reads_an_object_twice_has_not_gone_by_an_earlier_ones_copy() {
        let cache = Cache::default();
        let name = ObjectName::new("n", "c");
        for expected in [false, true] {
            let view = cache.view(&name);
            for _ in 0..2 {
                view.get_or_read(&name, |_| true, async { Ok(Some(Secret::default())) }).await.unwrap();
            }
            assert_eq!(view.has_served_earlier_copies(), expected);
        }
    }
}
