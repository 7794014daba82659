//! The repositories whose pull requests are planned, each with its subscribers, and each subscriber's ledger
//! entries and last update.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::names::ObjectName;
use crate::controller::git::repositories::push_key;
use crate::model::ledger::PullRequest;
use crate::model::pull_request::set::{Heads, SetView};
use crate::model::pull_request::{ForgeUpdate, PullRequestSubscription};

pub type Entries = Arc<BTreeMap<u32, PullRequest>>;

#[derive(Default)]
pub struct Projects {
    all: HashMap<ObjectName, Followed>,
    by_subscriber: HashMap<ObjectName, ObjectName>,
    /// The Configurations that this leader has not read yet, any of which may turn out to follow a project.
    unreconciled: HashSet<ObjectName>,
}

#[derive(Clone, Default)]
pub struct Followed {
    pub subscribers: BTreeMap<ObjectName, Subscriber>,
    /// The sets that the subscribers are members of.
    pub sets: BTreeMap<ObjectName, SetLink>,
    pub pushed_at: Option<Timestamp>,
    /// No other existing Configuration may turn out to follow the project.
    pub is_complete: bool,
}

#[derive(Clone)]
pub struct SetLink {
    /// What the set is asked to examine.
    heads: Heads,
    view: Arc<SetView>,
}

#[derive(Clone)]
pub struct Subscriber {
    pub subscription: Arc<PullRequestSubscription>,
    /// The pull requests in the subscriber's ledger.
    pub entries: Entries,
    pub update: Option<Arc<ForgeUpdate>>,
}

impl Followed {
    pub fn view_for(&self, subscription: &PullRequestSubscription) -> &SetView {
        let Some(set) = &subscription.set else { return &SetView::Absent };
        self.sets.get(set).map_or(&SetView::Pending, |link| &link.view)
    }
}

impl Projects {
    /// Returns the sets that are asked something new.
    pub fn ask_sets(&mut self, key: &ObjectName, wanted: BTreeMap<ObjectName, Heads>) -> Vec<ObjectName> {
        let Some(project) = self.all.get_mut(key) else { return Vec::new() };
        let mut before = std::mem::take(&mut project.sets);
        let mut changed = Vec::new();
        for (set, heads) in wanted {
            let link = before.remove(&set);
            changed.extend(link.as_ref().is_none_or(|link| link.heads != heads).then(|| set.clone()));
            let view = link.map_or(SetView::Pending.into(), |link| link.view);
            project.sets.insert(set, SetLink { heads, view });
        }
        changed
    }

    /// `None` if none of the set's members follows pull requests.
    pub fn heads_for(&self, set: &ObjectName) -> Option<Heads> {
        let links = self.all.values().filter_map(|project| project.sets.get(set));
        links.map(|link| link.heads.clone()).reduce(|all, more| all.into_iter().chain(more).collect())
    }

    /// Returns the projects for which the view is new.
    pub fn record_view(&mut self, set: &ObjectName, view: SetView) -> Vec<ObjectName> {
        let view = Arc::new(view);
        let links = self.all.iter_mut().filter_map(|(key, project)| Some((key, project.sets.get_mut(set)?)));
        links
            .filter_map(|(key, link)| {
                (std::mem::replace(&mut link.view, view.clone()) != view).then(|| key.clone())
            })
            .collect()
    }

    pub fn expect(&mut self, configurations: impl Iterator<Item = ObjectName>) {
        self.unreconciled.extend(configurations);
    }

    /// Returns all projects, if `name` was the last Configuration that the projects were waiting for.
    pub fn record_reconciled(&mut self, name: &ObjectName) -> Vec<ObjectName> {
        if !self.unreconciled.remove(name) || !self.unreconciled.is_empty() {
            return Vec::new();
        }
        self.unreconciled.shrink_to_fit();
        self.all.keys().cloned().collect()
    }

    /// Returns the subscriber's poll result so far, and the projects that need another reconcile.
    pub fn subscribe(
        &mut self,
        name: &ObjectName,
        wanted: Option<PullRequestSubscription>,
        entries: &BTreeMap<u32, PullRequest>,
    ) -> (Option<Arc<ForgeUpdate>>, Vec<ObjectName>) {
        let key = wanted.as_ref().map(|subscription| subscription.project.key());
        let mut changed = Vec::from_iter(
            self.by_subscriber.remove(name).filter(|former_key| Some(former_key) != key.as_ref()),
        );
        if let Some(former) = changed.first().and_then(|former_key| self.all.get_mut(former_key)) {
            former.subscribers.remove(name);
        }
        let Some((subscription, key)) = wanted.zip(key) else { return (None, changed) };
        self.by_subscriber.insert(name.clone(), key.clone());
        let subscribers = &mut self.all.entry(key.clone()).or_default().subscribers;
        if subscribers.get(name).is_none_or(|subscriber| *subscriber.subscription != subscription) {
            let update = subscribers.get(name).and_then(|subscriber| subscriber.update.clone());
            subscribers.insert(
                name.clone(),
                Subscriber { subscription: subscription.into(), entries: entries.clone().into(), update },
            );
            changed.push(key);
        }
        (subscribers.get(name).and_then(|subscriber| subscriber.update.clone()), changed)
    }

    /// Called when a Configuration's ledger is saved. Returns the project, if there is more to publish.
    pub fn record_entries(
        &mut self,
        name: &ObjectName,
        entries: &BTreeMap<u32, PullRequest>,
    ) -> Option<ObjectName> {
        let key = self.by_subscriber.get(name)?;
        let subscriber = self
            .all
            .get_mut(key)?
            .subscribers
            .get_mut(name)
            .filter(|subscriber| *subscriber.entries != *entries)?;
        subscriber.entries = entries.clone().into();
        Some(key.clone())
    }

    /// A project with no subscribers left is removed.
    pub fn get(&mut self, key: &ObjectName) -> Option<Followed> {
        if self.all.get(key)?.subscribers.is_empty() {
            self.all.remove(key);
        }
        Some(Followed { is_complete: self.unreconciled.is_empty(), ..self.all.get(key)?.clone() })
    }

    /// Stores the update, and returns whether the update differs from the Configuration's last one.
    pub fn record_update(&mut self, key: &ObjectName, name: &ObjectName, update: ForgeUpdate) -> bool {
        let subscriber = self.all.get_mut(key).and_then(|project| project.subscribers.get_mut(name));
        subscriber
            .filter(|subscriber| subscriber.update.as_deref() != Some(&update))
            .map(|subscriber| subscriber.update = Some(update.into()))
            .is_some()
    }

    /// `keys` has [`push_key`]s among its words. Returns the projects that the keys identify.
    pub fn record_push(&mut self, keys: &str, now: Timestamp) -> Vec<ObjectName> {
        let is_named = |subscriber: &Subscriber| {
            push_key(&subscriber.subscription.git.url)
                .is_some_and(|key| keys.split(' ').any(|word| word == key))
        };
        let named = self.all.iter_mut().filter(|(_, project)| project.subscribers.values().any(is_named));
        named.map(|(key, project)| (key.clone(), project.pushed_at.replace(now)).0).collect()
    }

    /// Called when a Configuration has seen a commit, which may be a merge. Returns the project.
    pub fn request_poll(&mut self, name: &ObjectName, now: Timestamp) -> Option<ObjectName> {
        let key = self.by_subscriber.get(name)?;
        self.all.get_mut(key)?.pushed_at = Some(now);
        Some(key.clone())
    }
}
