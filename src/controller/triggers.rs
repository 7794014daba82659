//! From what the watches report, to who needs a pass.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::SelectAll;
use kube::api::ObjectMeta;
use kube::runtime::watcher::Event;

use super::metrics::Shown;
use super::rest::Rest;
use super::subject::{Kind, Subject, Version};
use super::term::Term;
use super::urgency::{Urgency, routine_delay};
use super::watches::{self, Watch, Watched};
use super::{Context, until};
use crate::api::Reason;
use crate::api::names::{LEDGER_PREFIX, ObjectName};

pub struct Triggers<'a> {
    context: &'a Context,
    term: &'a Term,
    watches: SelectAll<Watch<'a>>,
    /// Those that are being listed. At the start, all are kept until the last is complete.
    lists: HashMap<Watched, List>,
    urgency: Urgency,
}

#[derive(Default)]
struct List {
    versions: HashMap<Subject, Version>,
    /// The Configurations that the objects stand for.
    owners: Vec<ObjectName>,
    resting: HashMap<ObjectName, Rest>,
}

impl<'a> Triggers<'a> {
    /// Returns once every watch is running. No pass may start before that, or a change could fall
    /// between its read and the start of the watch.
    pub async fn start(context: &'a Context, term: &'a Term) -> Self {
        let watches = futures::stream::select_all(watches::all(context));
        let mut this = Self { context, term, watches, lists: HashMap::new(), urgency: Urgency::default() };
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
        this.resume();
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
                    self.urgency.forget();
                    self.catch_up(watched);
                }
            }
        }
    }

    fn change(&mut self, watched: Watched, object: &ObjectMeta, exists: bool) {
        let (term, name) = (self.term, ObjectName::of(object));
        let routine_for = self.urgency.routine_for(watched, object, exists);
        let tell = |name: ObjectName| {
            let delay = if routine_for.as_ref() == Some(&name) {
                routine_delay(term.runs_beside(&name))
            } else {
                Duration::ZERO
            };
            term.configurations.trigger_within(delay, [name]);
        };
        let news = |kind, name: &ObjectName, version| {
            let subject = Subject::new(kind, name);
            term.configurations.interests.behind(subject, version).into_iter().for_each(tell);
            term.providers.trigger(term.providers.interests.behind(subject, version));
        };
        match watched {
            Watched::Objects(kind) => news(kind, &name, Some(Version::of(kind, exists.then_some(object)))),
            Watched::Pods => self.owner(watched, object).into_iter().for_each(tell),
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
            list.versions.insert(
                Subject::new(kind, &ObjectName::of(object)),
                Version::of(kind, exists.then_some(object)),
            );
        }
        if let Some(owner) = owner {
            list.resting.remove(&owner);
            let rest = Rest::of(object, &self.context.settings)
                .filter(|_| exists && watched == Watched::Objects(Kind::Secret));
            list.resting.extend(rest.map(|rest| (owner.clone(), rest)));
            list.owners.push(owner);
        }
    }

    /// The Configuration or Provider that must have a pass because this object exists.
    fn owner(&self, watched: Watched, object: &ObjectMeta) -> Option<ObjectName> {
        let (name, settings) = (ObjectName::of(object), &self.context.settings);
        let owner = match watched {
            Watched::Objects(Kind::Configuration | Kind::Provider) => Some(name),
            Watched::Objects(Kind::Secret) if name.name.starts_with(LEDGER_PREFIX) => {
                ObjectName::owner_of(object).filter(|owner| owner.ledger(&settings.home) == name)
            }
            Watched::Pods => ObjectName::owner_of(object),
            _ => None,
        };
        owner.filter(|owner| settings.serves(&owner.namespace))
    }

    /// Gives a pass to those that have not had one. The others hear through their interests.
    fn introduce(&self, watched: Watched, owners: impl IntoIterator<Item = ObjectName>) {
        let Term { configurations, providers, .. } = self.term;
        match watched {
            Watched::Objects(Kind::Provider) => providers.trigger(owners),
            _ => configurations.trigger(owners.into_iter().filter(|it| !configurations.interests.knows(it))),
        }
    }

    /// Takes over the interests of an earlier leader's last passes.
    fn resume(&mut self) {
        let secrets = self.lists.entry(Watched::Objects(Kind::Secret)).or_default();
        for (name, Rest { read, wake, drifted, .. }) in std::mem::take(&mut secrets.resting) {
            let interest = self.term.configurations.interests.renew(&name);
            let ledger = Subject::new(Kind::Secret, &name.ledger(&self.context.settings.home));
            interest.publish(ledger, secrets.versions.get(&ledger).copied());
            read.into_iter().for_each(|(subject, version)| interest.publish(subject, Some(version)));
            self.term.show(&name, drifted.map(|is_drifted| Shown { reason: Reason::Applied, is_drifted }));
            if let Some(wake) = wake {
                self.term.configurations.trigger_within(until(wake), [name]);
            }
        }
    }

    /// A watch that has listed everything anew cannot tell what happened while it was down.
    fn catch_up(&mut self, watched: Watched) {
        let List { versions, owners, .. } = self.lists.remove(&watched).unwrap_or_default();
        // Whoever waits for a pod or a refusal also waits for the Job.
        let kind = if let Watched::Objects(kind) = watched { kind } else { Kind::Job };
        for line in [&self.term.configurations, &self.term.providers] {
            line.trigger(line.interests.behind_list(kind, &versions));
        }
        if watched == Watched::Pods {
            self.term.configurations.trigger(owners);
        } else {
            self.introduce(watched, owners);
        }
    }
}
