//! Following the pull requests of one repository, for all the Configurations that ask for plans on them.
//!
//! ```text
//! poll, once for each token ▶ tell each Configuration ▶ (its run) ▶ its ledger ▶ publish, once for each account
//! ```
//!
//! A Configuration hears only what its own token has found. Tokens of one account share one comment.
//! What a request touches is found out by [`inquiries`], in a queue of its own, so that this waits for no git server.

mod account;
pub mod inquiries;
mod pages;
mod publish;
mod sightings;
mod statuses;
mod touches;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use self::account::{Account, Subscribers};
use self::inquiries::Inquiries;
use self::publish::Board;
use self::touches::Touches;
use super::runtime::clock;
use super::runtime::context::Context;
use super::runtime::leader_state::LeaderState;
use super::runtime::projects::{Followed, Subscriber};
use super::runtime::turns::{Lane, Wait};
use crate::api::ForgeReason;
use crate::api::names::ObjectName;
use crate::model::ledger::ForgeHealth;
use crate::model::module::git::Url;
use crate::model::pull_request::News;

/// What each project's last reconcile has left for the next. A new leader finds all of it out again.
#[derive(Default)]
pub struct Memories {
    projects: RefCell<HashMap<ObjectName, Memory>>,
    pub inquiries: Inquiries,
}

#[derive(Default)]
struct Memory {
    /// By the digest of the token.
    accounts: BTreeMap<String, Account>,
    /// By the id of the forge's user.
    boards: BTreeMap<i64, Board>,
}

/// Returns when to look again.
pub async fn reconcile(
    context: &Context,
    leader: &LeaderState,
    memories: &Memories,
    key: &ObjectName,
) -> Option<Duration> {
    let mut ticket = leader.forges.ticket(&leader.turns.forges, key);
    let Some(followed) = leader.projects().get(key) else {
        memories.projects.borrow_mut().remove(key);
        memories.inquiries.ask(leader, key, []);
        return None;
    };
    if let Err(wait) = ticket.ask(&lane(key, &followed)?, Timestamp::now()) {
        return report_wait(leader, key, &followed, &wait).map(clock::until);
    }
    let mut memory = memories.projects.borrow_mut().remove(key).unwrap_or_default();
    let next = memory.reconcile(context, leader, &memories.inquiries, key, &followed).await;
    memories.projects.borrow_mut().insert(key.clone(), memory);
    next.map(clock::until)
}

/// A project that several namespaces follow counts as a namespace of its own, so that it waits behind none of them.
fn lane(key: &ObjectName, followed: &Followed) -> Option<Lane> {
    let (first, any) = followed.subscribers.first_key_value()?;
    let is_shared = followed.subscribers.keys().any(|name| name.namespace != first.namespace);
    let host = Url::parse(&any.subscription.project.api_url).map_or("", |url| url.listed_host());
    Some(Lane::new(if is_shared { &key.name } else { &first.namespace }, host))
}

/// Tells those who have heard of no failure, once the wait is long. Until then it returns when that will be.
fn report_wait(
    leader: &LeaderState,
    key: &ObjectName,
    followed: &Followed,
    wait: &Wait,
) -> Option<Timestamp> {
    let Some(complaint) = wait.complaint("polls of pull requests", Timestamp::now()) else {
        return Some(wait.overdue_at);
    };
    for (name, subscriber) in &followed.subscribers {
        let health = ForgeHealth::new(ForgeReason::RequestFailed, &complaint);
        let news = match subscriber.news.as_deref() {
            Some(news) if news.health.reason != ForgeReason::Succeeded => continue,
            Some(news) => News { health, ..news.clone() },
            None => News { health, account: None, sightings: BTreeMap::new() },
        };
        tell_one(leader, key, name, news);
    }
    None
}

impl Memory {
    async fn reconcile(
        &mut self,
        context: &Context,
        leader: &LeaderState,
        inquiries: &Inquiries,
        key: &ObjectName,
        followed: &Followed,
    ) -> Option<Timestamp> {
        let mut by_login = BTreeMap::<_, Subscribers>::new();
        followed
            .subscribers
            .iter()
            .for_each(|it| by_login.entry(&it.1.subscription.login).or_default().push(it));
        self.accounts.retain(|login, _| by_login.contains_key(login));

        let mut due = Vec::new();
        for (login, subscribers) in &by_login {
            let at =
                self.accounts.entry((*login).clone()).or_default().next_poll(subscribers, followed.pushed_at);
            if let Some((name, _)) = subscribers.first().filter(|_| at <= Timestamp::now()) {
                due.push((at, name.namespace.as_str(), *login));
            }
        }
        for login in account::pick_polls(due) {
            if let Some((account, subscribers)) = self.accounts.get_mut(login).zip(by_login.get(login)) {
                account.poll(context, subscribers).await;
            }
        }
        let with_accounts = || {
            followed
                .subscribers
                .iter()
                .filter_map(|(name, it)| Some((name, it, self.accounts.get(&it.subscription.login)?)))
        };
        let questions =
            with_accounts().flat_map(|(_, it, account)| touches::questions(account, &it.subscription));
        let touches = inquiries.ask(leader, key, questions);
        let news = with_accounts()
            .filter(|(_, _, account)| account.was_polled())
            .filter_map(|(name, it, account)| Some((name, sightings::news(account, &touches, it)?)))
            .collect();
        // Runs need not wait for the comment that announces them.
        self.tell(leader, key, followed, &news);

        // Until a new leader has met every Configuration, a comment would lack some.
        if followed.is_complete {
            self.publish(context, followed, &touches, &news).await;
            self.tell(leader, key, followed, &news);
        }
        self.accounts.values_mut().for_each(|it| context.metrics.count_forge_requests(&it.http.take_tally()));
        let polls = by_login
            .iter()
            .filter_map(|(login, it)| Some(self.accounts.get(*login)?.next_poll(it, followed.pushed_at)));
        let resumptions = self.boards.values_mut().filter_map(|board| board.resume_at.take());
        polls.chain(resumptions).min()
    }

    async fn publish(
        &mut self,
        context: &Context,
        followed: &Followed,
        touches: &Touches,
        news: &BTreeMap<&ObjectName, News>,
    ) {
        let mut by_user = BTreeMap::<_, Subscribers>::new();
        for subscriber in &followed.subscribers {
            let user = self.accounts.get(&subscriber.1.subscription.login).and_then(|it| it.user.as_ref());
            let user = user.map(|it| it.id).or(subscriber.1.subscription.last_account);
            user.into_iter().for_each(|user| by_user.entry(user).or_default().push(subscriber));
        }
        self.boards.retain(|user, _| by_user.contains_key(user));
        for (user, subscribers) in by_user {
            let is_well = |it: &&(_, &Subscriber)| {
                self.accounts.get(&it.1.subscription.login).is_some_and(Account::can_publish)
            };
            let Some((_, writer)) = subscribers.iter().find(is_well) else { continue };
            let Some(account) = self.accounts.get_mut(&writer.subscription.login) else { continue };
            let pages = pages::pages(account, touches, &subscribers, news, Timestamp::now());
            let result = self
                .boards
                .entry(user)
                .or_default()
                .publish(context, account, &writer.subscription, pages)
                .await;
            account.note_publication(result);
        }
    }

    fn tell(
        &self,
        leader: &LeaderState,
        key: &ObjectName,
        followed: &Followed,
        news: &BTreeMap<&ObjectName, News>,
    ) {
        for (name, subscriber) in &followed.subscribers {
            let (Some(account), Some(news)) =
                (self.accounts.get(&subscriber.subscription.login), news.get(name))
            else {
                continue;
            };
            let board = account.user.as_ref().and_then(|it| self.boards.get(&it.id));
            let news = sightings::complete(news, account, |number| board?.shown_run(number, name));
            tell_one(leader, key, name, news);
        }
    }
}

fn tell_one(leader: &LeaderState, key: &ObjectName, name: &ObjectName, news: News) {
    if leader.projects().tell(key, name, news) {
        leader.configurations.trigger([name.clone()]);
    }
}
