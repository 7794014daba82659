//! What one token has found out about a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::commands::Commands;
use super::projects::Subscriber;
use crate::api::names::ObjectName;
use crate::api::{CommentStyle, Forge, ForgeReason};
use crate::controller::context::Context;
use crate::controller::outbound;
use crate::model::data::data_of;
use crate::model::hosts;
use crate::model::ledger::ForgeHealth;
use crate::model::pull_request::{Login, PullRequestSubscription};
use crate::remote::forge::{Client, Failure, Memory, Repository, Request, RequestState, User};
use crate::remote::{github, http};
use crate::store::objects;

/// The least time between two polls, however many pushes are reported.
const PACE: Duration = Duration::from_secs(1);
pub const RETRY: Duration = Duration::from_secs(30);
/// For what seldom changes: the default branch, and that an author may not write.
const CACHE_LIFETIME: SignedDuration = SignedDuration::from_mins(10);
/// A project's tokens are polled one after another, so one reconcile polls at most this many per namespace.
const POLLS_PER_NAMESPACE: usize = 4;

const MAY_NOT_WRITE: &str = "by someone who may not write";

pub type Subscribers<'a> = Vec<(&'a ObjectName, &'a Subscriber)>;

#[derive(Default)]
pub struct ForgeSession {
    pub http: Memory,
    pub user: Option<User>,
    /// `None` until a poll has succeeded. A failed poll leaves the listing unchanged.
    pub listing: Option<Listing>,
    polled_at: Option<Timestamp>,
    poll_failure: Option<ForgeHealth>,
    /// Blocks further writes until the next poll.
    publication_failure: Option<(ForgeHealth, Timestamp)>,
    connection: Option<Connection>,
}

#[derive(Clone, Default)]
pub struct Listing {
    repository: Option<(Repository, Timestamp)>,
    pub open: BTreeMap<u32, Open>,
    /// The ended pull requests that a subscriber still considers open.
    pub ended: BTreeMap<u32, (Request, RequestState)>,
    /// The commits in GitHub's merge queue.
    pub queued: Vec<String>,
    /// When the token was last found to lack the right to list the merge queue.
    queue_refused_at: Option<Timestamp>,
}

#[derive(Clone)]
pub struct Open {
    pub request: Request,
    /// Why the pull request is not planned.
    pub refusal: Option<&'static str>,
    pub judged_at: Timestamp,
    pub commands: Commands,
}

#[derive(Clone)]
pub struct Connection {
    http: reqwest::Client,
    token: String,
    /// When an App's token must be replaced.
    renew_at: Option<Timestamp>,
}

impl Connection {
    async fn open(context: &Context, subscription: &PullRequestSubscription) -> Result<Self, ForgeHealth> {
        let failed = |why: String| {
            ForgeHealth::new(ForgeReason::RequestFailed, format!("No connection can be set up: {why}."))
        };
        let url = subscription.project.api_url.parse().map_err(|_| failed("apiUrl is not a URL".into()))?;
        let host = http::host_of(&url);
        if !hosts::allows(&context.settings.git_hosts, &host) {
            return Err(ForgeHealth::new(
                ForgeReason::HostNotAllowed,
                format!("The chart's git.allowedHosts does not list {host}."),
            ));
        }
        let secret = objects::get(&context.client, &subscription.secret)
            .await
            .map_err(|error| failed(error.to_string()))?;
        let login = Login::read(&subscription.secret, secret.as_ref().map(data_of).as_ref())?;
        if login.digest() != subscription.login {
            return Err(failed(format!("Secret {} has just changed", subscription.secret)));
        }
        let certificates = outbound::certificates(context).await.map_err(failed)? + &login.authority;
        let http = outbound::client(context, &certificates).map_err(failed)?;
        let Some(app) = login.github_app(&subscription.project) else {
            return Ok(Self { http, token: login.secret, renew_at: None });
        };
        let token = github::unrestricted_token(&http, &app).await;
        let token = token.map_err(|why| ForgeHealth::new(ForgeReason::Unauthorized, why))?;
        Ok(Self { http, token, renew_at: Timestamp::now().checked_add(github::TOKEN_REUSE).ok() })
    }

    pub fn client<'a>(
        &'a self,
        subscription: &'a PullRequestSubscription,
        memory: &'a mut Memory,
    ) -> Client<'a> {
        Client::new(self.http.clone(), &subscription.project, &self.token, memory)
    }
}

impl Listing {
    pub fn is_against(&self, request: &Request, subscription: &PullRequestSubscription) -> bool {
        let default_branch = self.repository.as_ref().map(|(repository, _)| &repository.default_branch);
        subscription.branch.as_ref().or(default_branch) == Some(&request.base)
    }

    /// Unless the spec says otherwise, a plan is shown only to the members of a repository.
    pub fn style(&self, subscription: &PullRequestSubscription) -> CommentStyle {
        let is_private = self.repository.as_ref().is_some_and(|(repository, _)| repository.is_private);
        subscription.style.unwrap_or(if is_private { CommentStyle::Plan } else { CommentStyle::Summary })
    }
}

impl ForgeSession {
    pub fn next_poll(&self, subscribers: &Subscribers, pushed_at: Option<Timestamp>) -> Timestamp {
        let Some(last) = self.polled_at else { return Timestamp::MIN };
        let interval = subscribers
            .iter()
            .map(|(_, subscriber)| subscriber.subscription.git.interval)
            .min()
            .unwrap_or(RETRY);
        let delay = if pushed_at.is_some_and(|at| at >= last) {
            PACE
        } else if self.failure().is_some() {
            interval.min(RETRY)
        } else if self.is_behind(subscribers) {
            PACE
        } else {
            interval
        };
        last.checked_add(delay)
            .unwrap_or(Timestamp::MAX)
            .min(
                self.connection.as_ref().and_then(|connection| connection.renew_at).unwrap_or(Timestamp::MAX),
            )
            .max(self.http.not_before().unwrap_or(Timestamp::MIN))
    }

    /// Whether a Configuration has subscribed since the last poll, with something not yet polled.
    fn is_behind(&self, subscribers: &Subscribers) -> bool {
        self.listing.as_ref().is_some_and(|listing| {
            let is_known = |number| listing.open.contains_key(number) || listing.ended.contains_key(number);
            !open_in_ledgers(subscribers).iter().all(is_known) || listing.repository.is_none()
        })
    }

    pub fn failure(&self) -> Option<&ForgeHealth> {
        self.poll_failure.as_ref().or(self.publication_failure.as_ref().map(|failure| &failure.0))
    }

    pub fn can_publish(&self) -> bool {
        self.user.is_some()
            && self.poll_failure.is_none()
            && self.publication_failure.as_ref().is_none_or(|(_, at)| Some(*at) < self.polled_at)
    }

    pub fn connection(&self) -> Option<Connection> {
        self.connection.clone()
    }

    pub fn record_publication(&mut self, result: Result<(), Failure>) {
        self.publication_failure = result.err().map(|failure| (failure.health, Timestamp::now()));
    }

    pub fn was_polled(&self) -> bool {
        self.polled_at.is_some()
    }

    pub async fn poll(&mut self, context: &Context, subscribers: &Subscribers<'_>) {
        let now = Timestamp::now();
        self.polled_at = Some(now);
        self.poll_failure = self.list(context, subscribers, now).await.err().map(|failure| failure.health);
        // After a failure, the next poll reads the chart's certificates again.
        if self.poll_failure.is_some() {
            self.connection = None;
        }
    }

    async fn list(
        &mut self,
        context: &Context,
        subscribers: &Subscribers<'_>,
        now: Timestamp,
    ) -> Result<(), Failure> {
        let Some((_, any)) = subscribers.first() else { return Ok(()) };
        let connection =
            match self.connection.take().filter(|connection| connection.renew_at.is_none_or(|at| now < at)) {
                Some(connection) => connection,
                None => Connection::open(context, &any.subscription).await?,
            };
        let mut client = self.connection.insert(connection).client(&any.subscription, &mut self.http);
        if self.user.is_none() {
            self.user = Some(client.user().await?);
        }
        let before = self.listing.clone().unwrap_or_default();
        let is_recent = |at: Timestamp| now.duration_since(at) < CACHE_LIFETIME;
        let mut listing = Listing {
            repository: before.repository.filter(|cached| is_recent(cached.1)),
            ..Listing::default()
        };
        if listing.repository.is_none() {
            listing.repository = Some((client.repository().await?, now));
        }

        let mut open = client.open_requests().await?;
        let planned = open_in_ledgers(subscribers);
        for &number in &planned {
            if open.iter().all(|request| request.number != number) {
                match client.request(number).await {
                    // Pages shift while they are read.
                    Ok((request, RequestState::Open)) => open.push(request),
                    Err(failure) if failure.is_not_found() => {
                        drop(listing.ended.insert(number, (deleted(number), RequestState::Closed)))
                    }
                    ended => drop(listing.ended.insert(number, ended?)),
                }
            }
        }
        listing.queue_refused_at = before.queue_refused_at.filter(|at| is_recent(*at));
        if client.forge() == Forge::GitHub && !open.is_empty() && listing.queue_refused_at.is_none() {
            match client.queued_commits().await {
                Err(failure) if failure.is_forbidden() || failure.is_not_found() => {
                    listing.queue_refused_at = Some(now)
                }
                queued => listing.queued = queued?,
            }
        }
        let mut writers = BTreeMap::new();
        for request in open {
            let known = before.open.get(&request.number).filter(|known| {
                Request { activity: request.activity.clone(), ..known.request.clone() } == request
                    && (known.refusal.is_none() || is_recent(known.judged_at))
            });
            let refusal = match (known, &request.author) {
                (Some(known), _) => known.refusal,
                _ if request.is_fork => Some("from a fork"),
                _ if request.head.is_empty() => Some("with no commit"),
                (_, Some(author)) => {
                    let can_write = match writers.get(&author.id) {
                        Some(can_write) => *can_write,
                        None => client.can_write(author).await?,
                    };
                    writers.insert(author.id, can_write);
                    (!can_write).then_some(MAY_NOT_WRITE)
                }
                (_, None) => Some(MAY_NOT_WRITE),
            };
            let judged_at = known.map_or(now, |known| known.judged_at);
            let mut commands =
                before.open.get(&request.number).map(|known| known.commands.clone()).unwrap_or_default();
            // A command only repeats a plan, so no other pull request's comments are read.
            if planned.contains(&request.number) {
                commands.update(&mut client, &request).await?;
            }
            listing.open.insert(request.number, Open { request, refusal, judged_at, commands });
        }
        self.listing = Some(listing);
        Ok(())
    }
}

/// `due` has the time, the namespace and the token of each poll. Skipped polls go first next time.
pub fn pick_polls<T: Ord>(mut due: Vec<(Timestamp, &str, T)>) -> Vec<T> {
    due.sort();
    let mut picked = Vec::new();
    let mut counts = BTreeMap::<_, usize>::new();
    for (_, namespace, login) in due {
        let count = counts.entry(namespace).or_default();
        *count += 1;
        if *count <= POLLS_PER_NAMESPACE {
            picked.push(login);
        }
    }
    picked
}

fn open_in_ledgers(subscribers: &Subscribers) -> BTreeSet<u32> {
    let entries = subscribers.iter().flat_map(|(_, subscriber)| subscriber.entries.iter());
    entries.filter(|(_, entry)| entry.merge.is_none()).map(|(number, _)| *number).collect()
}

fn deleted(number: u32) -> Request {
    Request {
        number,
        url: String::new(),
        head: String::new(),
        base: String::new(),
        is_fork: false,
        author: None,
        activity: String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_with_many_tokens_puts_only_a_few_polls_before_anothers() {
        let poll = |second, namespace| (Timestamp::from_second(second).unwrap(), namespace, second);
        let due = (0..100).rev().map(|second| poll(second, "many")).chain([poll(100, "one")]);
        assert_eq!(pick_polls(due.collect()), [0, 1, 2, 3, 100]);
    }
}
