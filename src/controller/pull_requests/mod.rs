//! Following the pull requests of one repository, for all the Configurations that ask for plans on them.
//!
//! ```text
//! poll, once per token ▶ update each Configuration ▶ (its run) ▶ its ledger ▶ publish, once per account
//! ```
//!
//! A Configuration receives only what its own token has found. Tokens of one account share one comment.
//! [`inquiries`] finds out what a pull request touches, in a separate queue, so that this reconciler waits
//! for no git server.

mod commands;
pub mod inquiries;
mod pages;
mod places;
pub mod projects;
mod publish;
mod session;
mod statuses;
mod touches;
pub mod updates;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use prometheus_client::registry::Registry;

use self::inquiries::InquiryReconciler;
use self::projects::{Followed, Projects, Subscriber};
use self::publish::Publisher;
use self::session::{ForgeSession, Subscribers};
use self::touches::TouchedPaths;
use super::context::Context;
use super::git::webhook;
use super::kernel::clock;
use super::kernel::metrics::LabelledCounter;
use super::kernel::queue::Queue;
use super::kernel::queue::worker::DEFAULT_CONCURRENCY;
use super::kernel::reconciler::Reconciler;
use super::kernel::watch::Watch;
use super::kernel::watch::event::WatchEvent;
use super::outbound::REQUESTS;
use super::outbound::limiter::{Lane, Limiter, Wait};
use crate::api::names::ObjectName;
use crate::api::{ForgeReason, ResourceKind};
use crate::model::ledger::{ForgeHealth, PullRequest};
use crate::model::pull_request::set::{Heads, SetView};
use crate::model::pull_request::{ForgeUpdate, PullRequestSubscription};
use crate::model::source::git::Url;
use crate::remote::forge::Tally;
use crate::store;

#[derive(Clone)]
pub struct PullRequestMetrics {
    requests: LabelledCounter,
}

impl PullRequestMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "Requests to forges about pull requests";
        let results = ["succeeded", "not_modified", "failed"];
        Self { requests: LabelledCounter::register(registry, "forge_requests", help, "result", &results) }
    }

    fn count(&self, Tally { succeeded, not_modified, failed }: Tally) {
        self.requests.add("succeeded", succeeded);
        self.requests.add("not_modified", not_modified);
        self.requests.add("failed", failed);
    }
}

pub struct PullRequestReconciler {
    context: Rc<Context>,
    configurations: Queue,
    sets: Queue,
    inquiries: Rc<InquiryReconciler>,
    limiter: Limiter,
    projects: RefCell<Projects>,
    known: RefCell<HashMap<ObjectName, KnownProject>>,
    metrics: PullRequestMetrics,
}

/// What a project's last reconcile has left for the next. A new leader rebuilds all of this data.
#[derive(Default)]
struct KnownProject {
    /// By the digest of the token.
    accounts: BTreeMap<String, ForgeSession>,
    /// By the id of the forge's user.
    boards: BTreeMap<i64, Publisher>,
}

impl PullRequestReconciler {
    /// A Configuration is enqueued in `configurations` when a poll has a new result for the Configuration,
    /// and a set in `sets` when it has pull requests to examine.
    pub fn new(
        context: &Rc<Context>,
        metrics: &PullRequestMetrics,
        (configurations, sets): (&Queue, &Queue),
        inquiries: Rc<InquiryReconciler>,
    ) -> Self {
        Self {
            context: context.clone(),
            configurations: configurations.clone(),
            sets: sets.clone(),
            inquiries,
            limiter: Limiter::new(REQUESTS),
            projects: RefCell::default(),
            known: RefCell::default(),
            metrics: metrics.clone(),
        }
    }

    /// Sets which project a Configuration follows, if any, and returns the Configuration's poll result.
    /// `entries` are the pull requests in the Configuration's ledger.
    pub fn subscribe(
        &self,
        configuration: &ObjectName,
        subscription: Option<PullRequestSubscription>,
        entries: &BTreeMap<u32, PullRequest>,
    ) -> Option<Arc<ForgeUpdate>> {
        let (update, changed) = self.projects.borrow_mut().subscribe(configuration, subscription, entries);
        self.queue().enqueue(changed);
        update
    }

    /// For a Configuration that has learnt of a commit, which may be a merge.
    pub fn poll_soon(&self, configuration: &ObjectName) {
        self.queue().enqueue(self.projects.borrow_mut().request_poll(configuration, Timestamp::now()));
    }

    /// For when a Configuration's ledger has been saved with these `entries`.
    pub fn publish(&self, configuration: &ObjectName, entries: &BTreeMap<u32, PullRequest>) {
        self.queue().enqueue(self.projects.borrow_mut().record_entries(configuration, entries));
    }

    /// The pull requests that a set must examine. `None` if none of its members follows any.
    pub fn heads_for(&self, set: &ObjectName) -> Option<Heads> {
        self.projects.borrow().heads_for(set)
    }

    pub fn record_view(&self, set: &ObjectName, view: SetView) {
        self.queue().enqueue(self.projects.borrow_mut().record_view(set, view));
    }

    /// No comment is written until each of `configurations` has been [reconciled](Self::mark_reconciled),
    /// since any of these Configurations may subscribe.
    pub fn wait_for(&self, configurations: impl Iterator<Item = ObjectName>) {
        self.projects.borrow_mut().expect(configurations);
    }

    pub fn mark_reconciled(&self, configuration: &ObjectName) {
        self.queue().enqueue(self.projects.borrow_mut().record_reconciled(configuration));
    }

    /// Returns when to poll again.
    async fn poll_and_publish(&self, key: &ObjectName) -> Option<Timestamp> {
        let mut permit = self.limiter.permit(key, self.queue());
        let Some(followed) = self.projects.borrow_mut().get(key) else {
            self.known.borrow_mut().remove(key);
            self.inquiries.ask(key, []);
            return None;
        };
        if let Err(wait) = permit.acquire(&lane(key, &followed)?, Timestamp::now()) {
            return self.report_wait(key, &followed, &wait);
        }
        let mut project = self.known.borrow_mut().remove(key).unwrap_or_default();
        let next = project.reconcile(self, key, &followed).await;
        self.known.borrow_mut().insert(key.clone(), project);
        next
    }

    /// Once the wait is overdue, reports the wait to the subscribers that have no other failure. Until then,
    /// returns when the wait becomes overdue.
    fn report_wait(&self, key: &ObjectName, followed: &Followed, wait: &Wait) -> Option<Timestamp> {
        let Some(message) = wait.overdue_message("polls of pull requests", Timestamp::now()) else {
            return Some(wait.overdue_at);
        };
        for (name, subscriber) in &followed.subscribers {
            let health = ForgeHealth::new(ForgeReason::RequestFailed, &message);
            let update = match subscriber.update.as_deref() {
                Some(last) if last.health.reason != ForgeReason::Succeeded => continue,
                Some(last) => ForgeUpdate { health, ..last.clone() },
                None => {
                    ForgeUpdate { health, account: None, updates: BTreeMap::new(), awaits_rollout: false }
                }
            };
            self.send_update(key, name, update);
        }
        None
    }

    fn send_update(&self, key: &ObjectName, configuration: &ObjectName, update: ForgeUpdate) {
        if self.projects.borrow_mut().record_update(key, configuration, update) {
            self.configurations.enqueue([configuration.clone()]);
        }
    }
}

impl Reconciler for PullRequestReconciler {
    const NAME: &str = "forge";
    /// Reconciles that wait for a forge cannot fill the queue.
    const CONCURRENCY: usize = DEFAULT_CONCURRENCY + REQUESTS.total;

    fn queue(&self) -> &Queue {
        &self.inquiries.projects
    }

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::metadata::<Secret>(ResourceKind::Secret)]
    }

    fn on_event(&self, event: &WatchEvent) {
        if let Some(keys) = webhook::pushed_keys(event, &self.context.settings) {
            self.queue().enqueue(self.projects.borrow_mut().record_push(keys, Timestamp::now()));
        }
    }

    async fn reconcile(&self, key: &ObjectName, _failures: u32) -> store::Result<Option<Duration>> {
        Ok(self.poll_and_publish(key).await.map(clock::until))
    }
}

/// A project that several namespaces follow counts as a namespace of its own, so that the project waits
/// behind none of those namespaces.
fn lane(key: &ObjectName, followed: &Followed) -> Option<Lane> {
    let (first, any) = followed.subscribers.first_key_value()?;
    let is_shared = followed.subscribers.keys().any(|name| name.namespace != first.namespace);
    let host = Url::parse(&any.subscription.project.api_url).map_or("", |url| url.listed_host());
    Some(Lane::new(if is_shared { &key.name } else { &first.namespace }, host))
}

impl KnownProject {
    async fn reconcile(
        &mut self,
        reconciler: &PullRequestReconciler,
        key: &ObjectName,
        followed: &Followed,
    ) -> Option<Timestamp> {
        let context = &*reconciler.context;
        let mut by_login = BTreeMap::<_, Subscribers>::new();
        followed.subscribers.iter().for_each(|subscriber| {
            by_login.entry(&subscriber.1.subscription.login).or_default().push(subscriber)
        });
        self.accounts.retain(|login, _| by_login.contains_key(login));

        let mut due = Vec::new();
        for (login, subscribers) in &by_login {
            let at =
                self.accounts.entry((*login).clone()).or_default().next_poll(subscribers, followed.pushed_at);
            if let Some((name, _)) = subscribers.first()
                && at <= Timestamp::now()
            {
                due.push((at, name.namespace.as_str(), *login));
            }
        }
        for login in session::pick_polls(due) {
            if let Some((account, subscribers)) = self.accounts.get_mut(login).zip(by_login.get(login)) {
                account.poll(context, subscribers).await;
            }
        }
        let with_accounts = || {
            followed.subscribers.iter().filter_map(|(name, subscriber)| {
                Some((name, subscriber, self.accounts.get(&subscriber.subscription.login)?))
            })
        };
        let questions = with_accounts()
            .flat_map(|(_, subscriber, account)| touches::questions(account, &subscriber.subscription));
        let touches = reconciler.inquiries.ask(key, questions);
        let mut heads = BTreeMap::<_, Heads>::new();
        for (_, Subscriber { subscription, .. }, account) in with_accounts() {
            let Some(set) = &subscription.set else { continue };
            let asked =
                touches::questions(account, subscription).map(|(_, question)| (question.head, question.base));
            heads.entry(set.clone()).or_default().extend(asked);
        }
        reconciler.sets.enqueue(reconciler.projects.borrow_mut().ask_sets(key, heads));
        let latest = with_accounts()
            .filter(|(_, _, account)| account.was_polled())
            .filter_map(|(name, subscriber, account)| {
                Some((
                    name,
                    updates::build(
                        account,
                        &touches,
                        (name, subscriber),
                        followed.view_for(&subscriber.subscription),
                    )?,
                ))
            })
            .collect();
        // Runs need not wait for the comment that announces them.
        self.send_updates(reconciler, key, followed, &latest);

        // Until a new leader has reconciled every Configuration, a comment would lack some Configurations.
        if followed.is_complete {
            self.publish(context, followed, &touches, &latest).await;
            self.send_updates(reconciler, key, followed, &latest);
        }
        self.accounts.values_mut().for_each(|session| reconciler.metrics.count(session.http.take_tally()));
        let polls = by_login.iter().filter_map(|(login, subscribers)| {
            Some(self.accounts.get(*login)?.next_poll(subscribers, followed.pushed_at))
        });
        let resumptions = self.boards.values_mut().filter_map(|publisher| publisher.resume_at.take());
        polls.chain(resumptions).min()
    }

    async fn publish(
        &mut self,
        context: &Context,
        followed: &Followed,
        touches: &TouchedPaths,
        latest: &BTreeMap<&ObjectName, ForgeUpdate>,
    ) {
        let mut by_user = BTreeMap::<_, Subscribers>::new();
        for subscriber in &followed.subscribers {
            let user =
                self.accounts.get(&subscriber.1.subscription.login).and_then(|account| account.user.as_ref());
            let user = user.map(|user| user.id).or(subscriber.1.subscription.last_account);
            user.into_iter().for_each(|user| by_user.entry(user).or_default().push(subscriber));
        }
        self.boards.retain(|user, _| by_user.contains_key(user));
        for (user, subscribers) in by_user {
            let can_write = |subscriber: &&(_, &Subscriber)| {
                self.accounts.get(&subscriber.1.subscription.login).is_some_and(ForgeSession::can_publish)
            };
            let Some((_, writer)) = subscribers.iter().find(can_write) else { continue };
            let Some(account) = self.accounts.get_mut(&writer.subscription.login) else { continue };
            let pages = pages::pages(account, touches, followed, &subscribers, latest, Timestamp::now());
            let result = self
                .boards
                .entry(user)
                .or_default()
                .publish(context, account, &writer.subscription, pages)
                .await;
            account.record_publication(result);
        }
    }

    fn send_updates(
        &self,
        reconciler: &PullRequestReconciler,
        key: &ObjectName,
        followed: &Followed,
        latest: &BTreeMap<&ObjectName, ForgeUpdate>,
    ) {
        for (name, subscriber) in &followed.subscribers {
            let (Some(account), Some(update)) =
                (self.accounts.get(&subscriber.subscription.login), latest.get(name))
            else {
                continue;
            };
            let publisher = account.user.as_ref().and_then(|user| self.boards.get(&user.id));
            let update = updates::complete(update, account, |number| publisher?.shown_run(number, name));
            reconciler.send_update(key, name, update);
        }
    }
}
