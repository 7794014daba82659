//! What the sets' reconciler watches, and which change enqueues which set.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::runtime::reflector::Store;

use crate::api::names::{ObjectName, PROMOTE, SET};
use crate::api::{Configuration, ConfigurationSet, ResourceKind};
use crate::controller::kernel::queue::Queue;
use crate::controller::kernel::watch::Watch;
use crate::controller::kernel::watch::event::{WatchEvent, WatchedObject};
use crate::controller::kernel::watch::key::{ObjectKey, stable_hash};
use crate::controller::settings::Settings;
use crate::model::set::member::Member;
use crate::store::members::{PAGE_SIZE, Summary};

/// Members change many times during a run, and their set looks at most this often.
pub const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Watches {
    /// The members of all sets. Where there is no set, this watch carries nothing.
    members: Rc<OnceCell<Store<Summary>>>,
    /// For each set, a hash of all that a user can change.
    sets: RefCell<HashMap<ObjectName, u64>>,
    /// The sets that have listed their namespace's other Configurations, none of which has changed since.
    following_others: RefCell<HashSet<ObjectName>>,
}

impl Watches {
    pub fn all(&self) -> Vec<Watch> {
        let members = self.members.clone();
        vec![
            Watch::metadata::<ConfigurationSet>(ResourceKind::Set),
            Watch::reflected(ResourceKind::Member, move |store| _ = members.set(store))
                .labels(SET)
                .page_size(PAGE_SIZE),
            Watch::metadata::<Configuration>(ResourceKind::Configuration),
            Watch::metadata::<Secret>(ResourceKind::Secret),
        ]
    }

    pub fn members(&self, set: &ObjectName) -> Vec<Arc<Member>> {
        let all = self.members.get().into_iter().flat_map(Store::state);
        all.filter(|summary| summary.is_in(set)).map(|summary| summary.member.clone()).collect()
    }

    pub fn has_set(&self, name: &ObjectName) -> bool {
        self.sets.borrow().contains_key(name)
    }

    /// While it follows them, a change to any of the namespace's other Configurations enqueues the set, once.
    pub fn follow_others(&self, set: &ObjectName, follows: bool) {
        let mut following = self.following_others.borrow_mut();
        _ = if follows { following.insert(set.clone()) } else { following.remove(set) };
    }

    pub fn are_others_unchanged(&self, set: &ObjectName) -> bool {
        self.following_others.borrow().contains(set)
    }

    pub fn on_event(&self, event: &WatchEvent, queue: &Queue, settings: &Settings) {
        queue.enqueue_readers(event);
        match event {
            WatchEvent::Changed(object) | WatchEvent::Listed(object) => {
                self.on_object(object, queue, settings)
            }
            WatchEvent::ListEnded(ResourceKind::Set, listed) => {
                let mut sets = self.sets.borrow_mut();
                let gone =
                    sets.extract_if(|name, _| !listed.contains_key(&ObjectKey::new(ResourceKind::Set, name)));
                queue.enqueue(gone.map(|(name, _)| name));
            }
            // A list does not say which objects have gone.
            WatchEvent::ListEnded(ResourceKind::Member | ResourceKind::Configuration, _) => {
                self.following_others.borrow_mut().clear();
                queue.enqueue(self.sets.borrow().keys().cloned());
            }
            WatchEvent::ListEnded(..) | WatchEvent::ListStarted(_) | WatchEvent::Synced(_) => {}
        }
    }

    fn on_object(&self, object: &WatchedObject, queue: &Queue, settings: &Settings) {
        let name = &object.name;
        let own_set = || Some(name.beside(object.metadata.labels.as_ref()?.get(SET)?));
        match object.kind {
            ResourceKind::Secret if name.namespace == settings.own_namespace => {
                let set = object.annotation(SET).and_then(|set| set.parse::<ObjectName>().ok());
                // The set may have been deleted while no controller ran.
                let is_its_ledger = |set: &ObjectName| set.set_ledger(&name.namespace) == *name;
                queue.enqueue(set.filter(|set| is_its_ledger(set) && object.exists && !self.has_set(set)));
            }
            _ if !settings.serves(&name.namespace) => {}
            ResourceKind::Set if object.exists => {
                let metadata = &object.metadata;
                let edit = stable_hash(&(
                    &metadata.uid,
                    metadata.generation,
                    &metadata.deletion_timestamp,
                    object.annotation(PROMOTE),
                ));
                let is_edited = self.sets.borrow_mut().insert(name.clone(), edit) != Some(edit);
                queue.enqueue_within(if is_edited { Duration::ZERO } else { PAUSE }, [name.clone()]);
            }
            ResourceKind::Set => {
                self.sets.borrow_mut().remove(name);
                queue.enqueue([name.clone()]);
                self.outdate_others(name, None, queue);
            }
            ResourceKind::Member => queue.enqueue_within(PAUSE, own_set().filter(|set| self.has_set(set))),
            ResourceKind::Configuration => self.outdate_others(name, own_set(), queue),
            _ => {}
        }
    }

    fn outdate_others(&self, changed: &ObjectName, its_set: Option<ObjectName>, queue: &Queue) {
        let mut following = self.following_others.borrow_mut();
        let outdated =
            following.extract_if(|set| set.namespace == changed.namespace && Some(set) != its_set.as_ref());
        queue.enqueue_within(4 * PAUSE, outdated);
    }
}
