//! The repositories whose pull requests are planned: who follows each, what each has to say, and what it is told.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use crate::api::names::ObjectName;
use crate::controller::git::repositories::push_key;
use crate::model::ledger::PullRequest;
use crate::model::pull_request::{ForgeUpdate, PullRequestSubscription};

pub type Entries = Arc<BTreeMap<u32, PullRequest>>;

#[derive(Default)]
pub struct Projects {
    all: HashMap<ObjectName, Followed>,
    by_subscriber: HashMap<ObjectName, ObjectName>,
    /// The Configurations that this leader has yet to read, any of which may turn out to follow one.
    unmet: HashSet<ObjectName>,
}

#[derive(Clone, Default)]
pub struct Followed {
    pub subscribers: BTreeMap<ObjectName, Subscriber>,
    pub pushed_at: Option<Timestamp>,
    /// No further Configuration that exists may turn out to follow it.
    pub is_complete: bool,
}

#[derive(Clone)]
pub struct Subscriber {
    pub subscription: Arc<PullRequestSubscription>,
    /// As its ledger has them.
    pub entries: Entries,
    pub news: Option<Arc<ForgeUpdate>>,
}

impl Projects {
    pub fn expect(&mut self, configurations: impl Iterator<Item = ObjectName>) {
        self.unmet.extend(configurations);
    }

    /// Returns all projects, if this was the last that they have waited for.
    pub fn record_met(&mut self, name: &ObjectName) -> Vec<ObjectName> {
        if !self.unmet.remove(name) || !self.unmet.is_empty() {
            return Vec::new();
        }
        self.unmet.shrink_to_fit();
        self.all.keys().cloned().collect()
    }

    /// Returns what the polls so far have found for it, and the projects that have to be looked at again.
    pub fn subscribe(
        &mut self,
        name: &ObjectName,
        wanted: Option<PullRequestSubscription>,
        entries: &BTreeMap<u32, PullRequest>,
    ) -> (Option<Arc<ForgeUpdate>>, Vec<ObjectName>) {
        let key = wanted.as_ref().map(|it| it.project.key());
        let mut changed =
            Vec::from_iter(self.by_subscriber.remove(name).filter(|it| Some(it) != key.as_ref()));
        if let Some(former) = changed.first().and_then(|it| self.all.get_mut(it)) {
            former.subscribers.remove(name);
        }
        let Some((subscription, key)) = wanted.zip(key) else { return (None, changed) };
        self.by_subscriber.insert(name.clone(), key.clone());
        let subscribers = &mut self.all.entry(key.clone()).or_default().subscribers;
        if subscribers.get(name).is_none_or(|it| *it.subscription != subscription) {
            let news = subscribers.get(name).and_then(|it| it.news.clone());
            subscribers.insert(
                name.clone(),
                Subscriber { subscription: subscription.into(), entries: entries.clone().into(), news },
            );
            changed.push(key);
        }
        (subscribers.get(name).and_then(|it| it.news.clone()), changed)
    }

    /// For when its ledger is saved. Returns its project, if there is something new to say there.
    pub fn record_entries(
        &mut self,
        name: &ObjectName,
        entries: &BTreeMap<u32, PullRequest>,
    ) -> Option<ObjectName> {
        let key = self.by_subscriber.get(name)?;
        let subscriber =
            self.all.get_mut(key)?.subscribers.get_mut(name).filter(|it| *it.entries != *entries)?;
        subscriber.entries = entries.clone().into();
        Some(key.clone())
    }

    /// One that nobody follows any more is forgotten.
    pub fn get(&mut self, key: &ObjectName) -> Option<Followed> {
        if self.all.get(key)?.subscribers.is_empty() {
            self.all.remove(key);
        }
        Some(Followed { is_complete: self.unmet.is_empty(), ..self.all.get(key)?.clone() })
    }

    /// Returns whether it is news to that Configuration.
    pub fn tell(&mut self, key: &ObjectName, name: &ObjectName, news: ForgeUpdate) -> bool {
        let subscriber = self.all.get_mut(key).and_then(|it| it.subscribers.get_mut(name));
        subscriber
            .filter(|it| it.news.as_deref() != Some(&news))
            .map(|it| it.news = Some(news.into()))
            .is_some()
    }

    /// `keys` has [`push_key`]s among its words. Returns the projects that it is about.
    pub fn record_push(&mut self, keys: &str, now: Timestamp) -> Vec<ObjectName> {
        let is_named = |it: &Subscriber| {
            push_key(&it.subscription.git.url).is_some_and(|key| keys.split(' ').any(|it| it == key))
        };
        let named = self.all.iter_mut().filter(|(_, it)| it.subscribers.values().any(is_named));
        named.map(|(key, it)| (key.clone(), it.pushed_at.replace(now)).0).collect()
    }

    /// For when a Configuration has learnt of a commit, which may be a merge. Returns its project.
    pub fn hurry(&mut self, name: &ObjectName, now: Timestamp) -> Option<ObjectName> {
        let key = self.by_subscriber.get(name)?;
        self.all.get_mut(key)?.pushed_at = Some(now);
        Some(key.clone())
    }
}
