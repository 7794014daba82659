//! Turning what the watches report into reconciles.
//!
//! Each reconcile registers an interest in the objects that it reads. When a watch reports a version of
//! one that the reconcile has not seen, its Configuration is queued again. [`debounce`] says how soon,
//! and [`checkpoint`] lets a new leader take the interests over without reading anything.

pub mod checkpoint;
mod companions;
mod debounce;
mod watches;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::SelectAll;
use kube::api::ObjectMeta;
use kube::runtime::watcher::Event;

use self::checkpoint::Checkpoint;
use self::debounce::{Debouncer, routine_delay};
use self::watches::{Watch, Watched};
use super::runtime::clock::until;
use super::runtime::context::Context;
use super::runtime::leader_state::LeaderState;
use super::runtime::metrics::Shown;
use super::runtime::subject::{Kind, Subject, Version};
use crate::api::names::{LEDGER_PREFIX, ObjectName, RUN_LABEL};
use crate::api::{Attention, Reason};

pub struct Triggers<'a> {
    context: &'a Context,
    leader: &'a LeaderState,
    watches: SelectAll<Watch<'a>>,
    /// Those that are being listed. At the start, all are kept until the last is complete.
    lists: HashMap<Watched, List>,
    debouncer: Debouncer,
}

#[derive(Default)]
struct List {
    versions: HashMap<Subject, Version>,
    /// The Configurations that the objects stand for.
    owners: Vec<ObjectName>,
    checkpoints: HashMap<ObjectName, Checkpoint>,
}

impl<'a> Triggers<'a> {
    /// Returns once every watch is running. No reconcile may start before that, or a change could fall
    /// between its read and the start of the watch.
    pub async fn start(context: &'a Context, leader: &'a LeaderState) -> Self {
        let watches = futures::stream::select_all(watches::all(context, leader));
        let mut this =
            Self { context, leader, watches, lists: HashMap::new(), debouncer: Debouncer::default() };
        let mut listed = HashSet::new();
        while listed.len() < this.watches.len()
            && let Some((watched, event)) = this.watches.next().await
        {
            match event {
                Event::Init => drop((listed.remove(&watched), this.lists.remove(&watched))),
                Event::InitDone => drop(listed.insert(watched)),
                Event::InitApply(object) | Event::Apply(object) => this.list(watched, &object, true),
                Event::Delete(object) => this.list(watched, &object, false),
            }
        }
        leader.confirm_slots(|owner| this.has_runner(owner));
        let outdated = this.resume();
        let configurations =
            this.lists.get(&Watched::Objects(Kind::Configuration)).map_or(&[][..], |it| &it.owners);
        leader
            .projects()
            .expect(configurations.iter().filter(|it| !leader.configurations.interests.knows(it)).cloned());
        for (_, list) in this.lists.iter_mut().filter(|(watched, _)| watched.has_checkpoints()) {
            list.owners.retain(|it| !outdated.contains(it));
        }
        leader.configurations.revisit(outdated);
        listed.into_iter().for_each(|watched| this.catch_up(watched));
        this
    }

    pub async fn follow(mut self) {
        while let Some((watched, event)) = self.watches.next().await {
            match event {
                Event::Apply(object) => self.change(watched, &object, true),
                Event::Delete(object) => self.change(watched, &object, false),
                Event::Init => drop(self.lists.remove(&watched)),
                Event::InitApply(object) => self.list(watched, &object, true),
                Event::InitDone => {
                    self.debouncer.forget();
                    self.catch_up(watched);
                }
            }
        }
    }

    fn change(&mut self, watched: Watched, object: &ObjectMeta, exists: bool) {
        let (leader, name) = (self.leader, ObjectName::of(object));
        let routine_for = self.debouncer.routine_for(watched, object, exists);
        let tell = |name: ObjectName| {
            let delay = if routine_for.as_ref() == Some(&name) {
                routine_delay(leader.runs_beside(&name))
            } else {
                Duration::ZERO
            };
            leader.configurations.trigger_within(delay, [name]);
        };
        let news = |kind, name: &ObjectName, version| {
            let subject = Subject::new(kind, name);
            leader.configurations.interests.hear(subject, version).into_iter().for_each(tell);
            for others in [&leader.providers, &leader.notifiers] {
                others.trigger(others.interests.hear(subject, version));
            }
        };
        match watched {
            Watched::Objects(kind) => {
                companions::note(self.context, leader, kind, object, exists);
                news(kind, &name, Some(Version::of(kind, exists.then_some(object))));
            }
            Watched::Pods => {
                match (self.owner(watched, object), object.labels.as_ref().and_then(|it| it.get(RUN_LABEL))) {
                    // A pod ends a moment after its runner, and by then the run has often been cleared away.
                    (Some(owner), Some(job)) if !exists && !self.has_runner(&owner) => {
                        news(Kind::Job, &name.beside(job), None)
                    }
                    (owner, _) => owner.into_iter().for_each(tell),
                }
            }
            // An Event is named after its object, with a dot and the time.
            Watched::Refusals => {
                news(Kind::Job, &name.beside(name.name.split('.').next().unwrap_or_default()), None)
            }
        }
        if let (Watched::Objects(Kind::Secret), Some((base, _))) = (watched, name.name.rsplit_once("-part-"))
        {
            news(Kind::Secret, &name.beside(base), None);
        }
        self.introduce(watched, self.owner(watched, object));
    }

    fn list(&mut self, watched: Watched, object: &ObjectMeta, exists: bool) {
        let owner = self.owner(watched, object);
        let list = self.lists.entry(watched).or_default();
        if let Watched::Objects(kind) = watched {
            companions::note(self.context, self.leader, kind, object, exists);
            list.versions.insert(
                Subject::new(kind, &ObjectName::of(object)),
                Version::of(kind, exists.then_some(object)),
            );
        }
        if let Some(owner) = owner {
            list.checkpoints.remove(&owner);
            let checkpoint =
                Checkpoint::stored_in(object).filter(|_| exists && watched == Watched::Objects(Kind::Secret));
            list.checkpoints.extend(checkpoint.map(|checkpoint| (owner.clone(), checkpoint)));
            list.owners.push(owner);
        }
    }

    /// The Configuration or Provider that must have a reconcile because this object exists.
    fn owner(&self, watched: Watched, object: &ObjectMeta) -> Option<ObjectName> {
        let (name, settings) = (ObjectName::of(object), &self.context.settings);
        let owner = match watched {
            Watched::Objects(Kind::Configuration | Kind::Provider) => Some(name),
            Watched::Objects(Kind::Secret) if name.name.starts_with(LEDGER_PREFIX) => {
                ObjectName::owner_of(object).filter(|owner| owner.ledger(&settings.own_namespace) == name)
            }
            Watched::Pods => ObjectName::owner_of(object),
            _ => None,
        };
        owner.filter(|owner| settings.serves(&owner.namespace))
    }

    /// Gives a reconcile to those that have not had one. The others hear through their interests.
    fn introduce(&self, watched: Watched, owners: impl IntoIterator<Item = ObjectName>) {
        let LeaderState { configurations, providers, .. } = self.leader;
        match watched {
            Watched::Objects(Kind::Provider) => providers.trigger(owners),
            _ => configurations.trigger(owners.into_iter().filter(|it| !configurations.interests.knows(it))),
        }
    }

    fn has_runner(&self, owner: &ObjectName) -> bool {
        self.leader.roster.has_extra(&owner.record(&self.context.settings.own_namespace))
    }

    /// Takes over the interests of an earlier leader's last reconciles. Returns the Configurations that were at
    /// rest under other rules, and have not been edited since.
    fn resume(&mut self) -> HashSet<ObjectName> {
        let (settings, mut outdated) = (&self.context.settings, HashSet::new());
        let secrets = self.lists.entry(Watched::Objects(Kind::Secret)).or_default();
        let checkpoints = std::mem::take(&mut secrets.checkpoints);
        let listed = |kind, name: &ObjectName| {
            let subject = Subject::new(kind, name);
            (
                subject,
                self.lists.get(&Watched::Objects(kind)).and_then(|it| it.versions.get(&subject).copied()),
            )
        };
        for (name, checkpoint) in checkpoints {
            if !checkpoint.holds_under(settings) || self.has_runner(&name) {
                let (subject, version) = listed(Kind::Configuration, &name);
                let is_unedited = checkpoint.read.contains(&(subject, version.unwrap_or(Version::ABSENT)));
                outdated.extend(is_unedited.then_some(name));
                continue;
            }
            let Checkpoint { read, requeue_at, drifted, .. } = checkpoint;
            let interest = self.leader.configurations.interests.renew(&name);
            let (ledger, version) = listed(Kind::Secret, &name.ledger(&settings.own_namespace));
            interest.publish(ledger, version);
            read.into_iter().for_each(|(subject, version)| interest.publish(subject, Some(version)));
            self.leader.show(
                &name,
                drifted.map(|is_drifted| Shown {
                    reason: Reason::Applied,
                    is_drifted,
                    attention: is_drifted.then_some(Attention::Drifted),
                }),
            );
            if let Some(requeue_at) = requeue_at {
                self.leader.configurations.trigger_within(until(requeue_at), [name]);
            }
        }
        outdated
    }

    /// A watch that has listed everything anew cannot tell what happened while it was down.
    fn catch_up(&mut self, watched: Watched) {
        let List { versions, owners, .. } = self.lists.remove(&watched).unwrap_or_default();
        // Whoever waits for a pod or a refusal also waits for the Job.
        let kind = if let Watched::Objects(kind) = watched { kind } else { Kind::Job };
        companions::forget_unlisted(self.leader, kind, |it| versions.contains_key(&it));
        for line in [&self.leader.configurations, &self.leader.providers, &self.leader.notifiers] {
            line.trigger(line.interests.behind_list(kind, &versions));
        }
        if watched == Watched::Pods {
            self.leader.configurations.trigger(owners);
        } else {
            self.introduce(watched, owners);
        }
    }
}
