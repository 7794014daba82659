//! What a leader keeps in memory for as long as it leads, and how it finds that out at the start.

use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::Api;
use kube::api::ListParams;
use kube::runtime::watcher::Event;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tracing::info;

use super::clock;
use super::context::Context;
use super::interests::Interests;
use super::metrics::{NotifierHealth, Shown, Tally};
use super::mutex::lock;
use super::outbound::OutboundTurns;
use super::policies::Policies;
use super::projects::Projects;
use super::queue::Trigger;
use super::repositories::{Repositories, Repository};
use super::roster::Roster;
use super::slots::{Class, Demand, Slots, Turn};
use super::storage::Storage;
use super::subject::Subject;
use super::turns::{Ticket, Turns};
use crate::api::ConfigurationPolicy;
use crate::api::names::{ID_LABEL, ObjectName};
use crate::model::poll::{Poll, Subscription};
use crate::store::meta::Meta;
use crate::store::{Result, objects};
use crate::upstream::{self, Census};

const RETRY: Duration = Duration::from_secs(1);

pub struct LeaderState {
    pub since: Timestamp,
    pub census: Census,
    pub configurations: Subscribers,
    pub providers: Subscribers,
    pub notifiers: Subscribers,
    pub reviewer_roles: Subscribers,
    pub polls: Subscribers,
    pub forges: Subscribers,
    /// What git is asked about pull requests.
    pub inquiries: Subscribers,
    pub policy_statuses: Subscribers,
    pub turns: OutboundTurns,
    pub policies: Policies,
    pub roster: Roster,
    pub storage: Storage,
    repositories: Mutex<Repositories>,
    projects: Mutex<Projects>,
    slots: Mutex<Slots>,
    tally: Mutex<Tally>,
}

/// The objects of one kind that get reconciles.
pub struct Subscribers {
    pub interests: Interests,
    triggers: UnboundedSender<Trigger>,
}

impl Subscribers {
    pub fn new() -> (Self, UnboundedReceiver<Trigger>) {
        let (triggers, triggered) = unbounded_channel();
        (Self { interests: Interests::default(), triggers }, triggered)
    }

    pub fn trigger(&self, names: impl IntoIterator<Item = ObjectName>) {
        self.trigger_within(Duration::ZERO, names);
    }

    /// An earlier reconcile makes this one needless.
    pub fn trigger_within(&self, delay: Duration, names: impl IntoIterator<Item = ObjectName>) {
        // Sending fails only when the queue is being shut down.
        names.into_iter().for_each(|name| drop(self.triggers.send(Trigger::Within(delay, name))));
    }

    /// They get their reconciles a few at a time, beside all others.
    pub fn revisit(&self, names: impl IntoIterator<Item = ObjectName>) {
        names.into_iter().for_each(|name| drop(self.triggers.send(Trigger::Revisit(name))));
    }

    /// For the reconcile of `name`, which gets another when its turn has come.
    pub fn ticket<'a>(&'a self, turns: &'a Turns, name: &'a ObjectName) -> Ticket<'a> {
        turns.ticket(name, &self.triggers)
    }

    /// A watch may report a write before the API server has answered it. Holding the news back lets the writer
    /// first say which version is its own.
    pub fn hold_news(&self, subject: Subject) -> HeldNews<'_> {
        self.interests.hold(subject);
        HeldNews { subscribers: self, subject }
    }
}

/// Passes the news on when it is dropped.
#[must_use]
pub struct HeldNews<'a> {
    subscribers: &'a Subscribers,
    subject: Subject,
}

impl Drop for HeldNews<'_> {
    fn drop(&mut self) {
        self.subscribers.trigger(self.subscribers.interests.release(self.subject));
    }
}

impl LeaderState {
    pub async fn begin(
        context: &Context,
        [configurations, providers, notifiers, reviewer_roles, polls, forges, inquiries, policy_statuses]: [Subscribers;
            8],
    ) -> Self {
        let mut last_obstacle = String::new();
        let slots = loop {
            // This replica counts as ready while it waits, or a rolling update would never remove the old pods.
            let upstream =
                upstream::running_controller(&context.client, &context.settings.own_namespace).await;
            let obstacle = match (upstream, count_runs(context).await) {
                (Ok(Some(pod)), _) => format!("pod {pod} of kubevela/terraform-controller is not gone yet"),
                (Ok(None), Ok(slots)) => break slots,
                (Err(error), _) | (_, Err(error)) => error.to_string(),
            };
            if std::mem::replace(&mut last_obstacle, obstacle.clone()) != obstacle {
                info!("waiting: {obstacle}");
            }
            tokio::time::sleep(RETRY).await;
        };
        let tally = Tally::new(&context.metrics).into();
        Self {
            since: clock::now(),
            census: Census::default(),
            configurations,
            providers,
            notifiers,
            reviewer_roles,
            polls,
            forges,
            inquiries,
            policy_statuses,
            turns: OutboundTurns::default(),
            policies: Policies::default(),
            roster: Roster::default(),
            storage: Storage::default(),
            repositories: Mutex::default(),
            projects: Mutex::default(),
            slots: slots.into(),
            tally,
        }
    }

    /// Anyone can make a Job that looks like a run's. So of the slots that were counted at the start, only those
    /// stay whose owner `has_runner`.
    pub fn confirm_slots(&self, has_runner: impl Fn(&ObjectName) -> bool) {
        let counted: Vec<_> = lock(&self.slots).holders().cloned().collect();
        let (real, others): (Vec<_>, Vec<_>) = counted.into_iter().partition(has_runner);
        others.iter().for_each(|name| self.demand(name, Some(Demand::None)));
        self.configurations.trigger(real);
    }

    /// See [`Slots::keep_for_pod`].
    pub fn keep_slot_for_pod(&self, name: &ObjectName, now: Timestamp) -> Option<Timestamp> {
        lock(&self.slots).keep_for_pod(name, now)
    }

    pub fn turn(&self, name: &ObjectName) -> Turn {
        lock(&self.slots).turn(name)
    }

    /// How many runs are under way, if one of them is this Configuration's.
    pub fn runs_beside(&self, name: &ObjectName) -> Option<usize> {
        let slots = lock(&self.slots);
        slots.holds(name).then(|| slots.holders().len())
    }

    /// `None` gives a turn up. Others whose turn has changed get a reconcile.
    pub fn demand(&self, name: &ObjectName, demand: Option<Demand>) {
        let mut slots = lock(&self.slots);
        let changed = match demand {
            Some(demand) => slots.update(name, demand),
            None => slots.pass_up(name),
        };
        self.configurations.trigger(changed.into_iter().filter(|other| other != name));
        lock(&self.tally).note_demand(name, demand.unwrap_or(Demand::None), &slots);
    }

    /// Says which repository a Configuration follows, if any, and returns what the polls have found for it.
    pub fn follow(&self, name: &ObjectName, subscription: Option<Subscription>) -> Option<Poll> {
        let (poll, changed) = lock(&self.repositories).subscribe(name, subscription);
        self.polls.trigger(changed);
        poll
    }

    /// `None` if nobody follows it any more.
    pub fn repository<T>(&self, name: &ObjectName, visit: impl FnOnce(&mut Repository) -> T) -> Option<T> {
        lock(&self.repositories).get(name).map(visit)
    }

    /// What a change to it returns goes to [`Self::forges`].
    pub fn projects(&self) -> MutexGuard<'_, Projects> {
        lock(&self.projects)
    }

    /// A policy bears only on runs, so a Configuration that is applied and has none is left alone.
    pub fn note_policy(&self, event: &Event<ConfigurationPolicy>) {
        if let Event::Apply(object) | Event::InitApply(object) = event {
            self.policy_statuses.trigger([ObjectName::of(&object.metadata)]);
        }
        if self.policies.note(event) {
            let running: Vec<_> = lock(&self.slots).holders().cloned().collect();
            let tally = lock(&self.tally);
            tally.note_invalid_policies(self.policies.all().iter().filter(|it| it.problem.is_some()).count());
            self.configurations.trigger(running.into_iter().chain(tally.not_applied()));
        }
    }

    pub fn note_push(&self, news: &str) {
        self.polls.trigger(lock(&self.repositories).note_push(news, Timestamp::now()));
        self.forges.trigger(self.projects().note_push(news, Timestamp::now()));
    }

    /// `None` for one that is gone.
    pub fn note_notifier(&self, name: &ObjectName, health: Option<NotifierHealth>) {
        lock(&self.tally).note_notifier(name, health);
    }

    pub fn show(&self, name: &ObjectName, shown: Option<Shown>) {
        lock(&self.tally).note_shown(name, shown);
    }
}

async fn count_runs(context: &Context) -> Result<Slots> {
    let settings = &context.settings;
    let mut slots = Slots::new(settings.max_runs.into(), settings.max_runs_per_namespace.into());
    let unfinished = ListParams::default().labels(ID_LABEL).fields("status.successful=0");
    let jobs = objects::list(&Api::<Meta<Job>>::all(context.client.clone()), unfinished).await?;
    // Some have failed, or are no runs. `confirm_slots`, and the reconciles that it asks for, correct that.
    for owner in jobs.iter().filter_map(|job| ObjectName::owner_of(&job.metadata)) {
        if settings.serves(&owner.namespace) {
            slots.update(&owner, Demand::Running(Class::Change));
        }
    }
    Ok(slots)
}
