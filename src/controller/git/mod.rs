//! Polling one git repository for all the Configurations and sets that follow it.
//!
//! A poll lists the refs. Only for a new commit are two commits fetched, without their files' content, to see
//! which paths differ. Nothing is kept on disk from one poll to the next. Listing and fetching each need a permit.

pub mod command;
pub mod metrics;
pub mod repositories;
mod tree;
pub mod webhook;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use self::command::{Failure, Memory, Remote};
use self::metrics::GitMetrics;
use self::repositories::{Listing, Repositories, Repository};
use super::context::Context;
use super::kernel::clock;
use super::kernel::queue::Queue;
use super::kernel::queue::worker::DEFAULT_CONCURRENCY;
use super::kernel::reconciler::Reconciler;
use super::kernel::watch::Watch;
use super::kernel::watch::event::WatchEvent;
use super::outbound::limiter::{Lane, Limiter, Permit, Wait};
use super::outbound::{self, DOWNLOADS, LISTINGS};
use crate::api::names::ObjectName;
use crate::api::{PollReason, ResourceKind};
use crate::model::data::{Files, data_of};
use crate::model::hosts;
use crate::model::ledger::PollResult;
use crate::model::poll::{CommitSubscription, Poll, Subscriber};
use crate::model::source::git::{Url, on_gitee};
use crate::model::source::git_credentials::{Credentials, GithubApp};
use crate::model::spec::files;
use crate::remote::{github, http};
use crate::store::{self, objects};

pub struct GitReconciler {
    context: Rc<Context>,
    queue: Queue,
    configurations: Queue,
    sets: Queue,
    repositories: RefCell<Repositories>,
    /// For listing a repository's refs.
    listings: Limiter,
    /// For fetching commits, and for listing a repository that has a great many refs.
    pub downloads: Limiter,
    metrics: GitMetrics,
}

impl GitReconciler {
    /// A subscriber is enqueued in the queue of its kind when a poll has a new result for the subscriber.
    pub fn new(context: &Rc<Context>, metrics: &GitMetrics, configurations: &Queue, sets: &Queue) -> Self {
        Self {
            context: context.clone(),
            queue: Queue::default(),
            configurations: configurations.clone(),
            sets: sets.clone(),
            repositories: RefCell::default(),
            listings: Limiter::new(LISTINGS),
            downloads: Limiter::new(DOWNLOADS),
            metrics: metrics.clone(),
        }
    }

    /// Sets which repository a subscriber follows, if any, and returns the subscriber's poll result.
    pub fn subscribe(
        &self,
        subscriber: &Subscriber,
        subscription: Option<CommitSubscription>,
    ) -> Option<Poll> {
        let (poll, changed) = self.repositories.borrow_mut().subscribe(subscriber, subscription);
        self.queue.enqueue(changed);
        poll
    }

    /// Connects with the allow-list, the credentials and the limits of a poll.
    pub async fn connect(&self, subscription: &CommitSubscription) -> Result<Remote, PollResult> {
        Poller { git: self, context: &self.context, subscription }.connect().await
    }

    /// Returns when to poll again.
    async fn poll(&self, name: &ObjectName) -> Option<Duration> {
        let listing = self.listings.permit(name, &self.queue);
        let mut download = self.downloads.permit(name, &self.queue);
        let subscription = &self.repositories.borrow_mut().get(name)?.any_subscription()?.clone();
        let poller = Poller { git: self, context: &self.context, subscription };
        let listed = poller.list_if_due(listing, &mut download).await;
        let compared = poller.compare_new_commits(&mut download).await;

        let now = Timestamp::now();
        let waits = Vec::from_iter(listed.as_ref().err().into_iter().chain(compared.as_ref().err()));
        let (outdated, next_poll) = poller.with_repository(|repository| {
            repository.delay =
                waits.iter().find_map(|wait| wait.overdue_message("polls", now)).map(PollResult::failed);
            (repository.outdated_subscribers(), repository.next_poll())
        })?;
        for subscriber in outdated {
            match subscriber {
                Subscriber::Configuration(name) => self.configurations.enqueue([name]),
                Subscriber::Set(name) => self.sets.enqueue([name]),
            }
        }
        let overdue = waits.iter().map(|wait| wait.overdue_at).filter(|at| *at > now);
        overdue.chain(listed.is_ok().then_some(next_poll)).min().map(clock::until)
    }
}

impl Reconciler for GitReconciler {
    const NAME: &str = "repository";
    /// Reconciles that wait for a git server cannot fill the queue.
    const CONCURRENCY: usize = DEFAULT_CONCURRENCY + LISTINGS.total + DOWNLOADS.total;

    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn watches(&self) -> Vec<Watch> {
        vec![Watch::metadata::<Secret>(ResourceKind::Secret)]
    }

    fn on_event(&self, event: &WatchEvent) {
        if let Some(keys) = webhook::pushed_keys(event, &self.context.settings) {
            self.queue.enqueue(self.repositories.borrow_mut().record_push(keys, Timestamp::now()));
        }
    }

    async fn reconcile(&self, name: &ObjectName, _failures: u32) -> store::Result<Option<Duration>> {
        Ok(self.poll(name).await)
    }
}

/// One poll of one repository.
struct Poller<'a> {
    git: &'a GitReconciler,
    context: &'a Context,
    subscription: &'a CommitSubscription,
}

impl Poller<'_> {
    /// `None` if nobody follows the repository any more.
    fn with_repository<T>(&self, visit: impl FnOnce(&mut Repository) -> T) -> Option<T> {
        self.git.repositories.borrow_mut().get(&self.subscription.repository).map(visit)
    }

    fn acquire(&self, permit: &mut Permit) -> Result<(), Wait> {
        permit.acquire(
            &Lane::new(&self.subscription.repository.namespace, self.subscription.host()),
            Timestamp::now(),
        )
    }

    /// Little memory is enough except for the few repositories with a great many refs, which are listed with
    /// a download permit.
    async fn list_if_due<'t>(&self, mut listing: Permit<'t>, download: &mut Permit<'t>) -> Result<(), Wait> {
        loop {
            let at = Timestamp::now();
            let due = self.with_repository(|repository| {
                (repository.next_poll() <= at).then(|| (repository.refspecs(), repository.has_many_refs))
            });
            let Some((refspecs, has_many_refs)) = due.flatten() else { return Ok(()) };
            let (permit, memory) =
                if has_many_refs { (&mut *download, Memory::Much) } else { (&mut listing, Memory::Little) };
            self.acquire(permit)?;
            let refs = match self.connect().await {
                Ok(remote) => match remote.list(refspecs, memory).await {
                    Err(Failure::OutOfMemory) if !has_many_refs => {
                        self.with_repository(|repository| repository.has_many_refs = true);
                        continue;
                    }
                    listed => listed.map_err(PollResult::failed),
                },
                Err(failure) => Err(failure),
            };
            self.git.metrics.count_poll(refs.is_ok());
            self.with_repository(|repository| repository.record_listing(Listing { at, refs }));
            return Ok(());
        }
    }

    async fn compare_new_commits(&self, download: &mut Permit<'_>) -> Result<(), Wait> {
        let comparisons = self.with_repository(|repository| repository.comparisons()).unwrap_or_default();
        let Some((any_commit, _)) = comparisons.first() else { return Ok(()) };
        self.acquire(download)?;
        let at = Timestamp::now();
        let compare_all = async {
            let remote = self.connect().await?;
            let mut clone = remote.empty_clone(any_commit).await.map_err(PollResult::failed)?;
            for (commit, base) in &comparisons {
                let differs = clone.differs(base, commit).await;
                self.with_repository(|repository| repository.record_comparison(commit, base, &differs));
            }
            Ok(())
        };
        if let Err(failure) = compare_all.await {
            self.git.metrics.count_poll(false);
            self.with_repository(|repository| repository.record_listing(Listing { at, refs: Err(failure) }));
        }
        Ok(())
    }

    async fn connect(&self) -> Result<Remote, PollResult> {
        // A poll must see what runs would fetch.
        let mirror = if self.context.settings.upstream.is_github_blocked() {
            on_gitee(&self.subscription.url)
        } else {
            None
        };
        let address = mirror.as_ref().unwrap_or(&self.subscription.url);
        let url = Url::parse(address).ok().filter(Url::is_unambiguous);
        let odd = || {
            PollResult::failed(
                "spec.remote has characters that an SSH or git URL must not have in order to be polled.",
            )
        };
        self.check_host(url.ok_or_else(odd)?.listed_host())?;
        let files = self.credentials().await.map_err(PollResult::failed)?;
        let credentials = Credentials { files: &files, url: Some(&self.subscription.url) };
        let certificates = outbound::certificates(self.context).await.map_err(PollResult::failed)?
            + credentials.key("ca.crt").unwrap_or_default();
        let token = match credentials.github_app() {
            Some(app) => Some(self.token(&app, &certificates).await?),
            None => None,
        };
        Remote::new(address, credentials, token.as_deref(), &certificates, &self.context.settings).map_err(
            |error| {
                PollResult::failed(format!("The controller cannot write to its scratch directory: {error}."))
            },
        )
    }

    fn check_host(&self, host: &str) -> Result<(), PollResult> {
        if hosts::allows(&self.context.settings.git_hosts, host) {
            return Ok(());
        }
        let message = format!("The chart's git.allowedHosts does not list {host}.");
        Err(PollResult { reason: PollReason::HostNotAllowed, message })
    }

    async fn credentials(&self) -> Result<Files, String> {
        let Some(name) = &self.subscription.secret else { return Ok(Files::new()) };
        let secret = objects::get(&self.context.client, name).await.map_err(|error| error.to_string())?;
        files::GIT.files(name, secret.as_ref().map(data_of))
    }

    async fn token(&self, app: &GithubApp<'_>, certificates: &str) -> Result<String, PollResult> {
        let now = Timestamp::now();
        let kept = self.with_repository(|repository| repository.token.clone()).flatten();
        if let Some((token, _)) = kept.filter(|(_, at)| now.duration_since(*at) < github::TOKEN_REUSE) {
            return Ok(token);
        }
        let url = app.api_url.parse().map_err(|_| PollResult::failed("githubAppBaseURL is not a URL."))?;
        self.check_host(&http::host_of(&url))?;
        let client = outbound::client(self.context, certificates).map_err(PollResult::failed)?;
        let token = github::token(&client, app).await.map_err(PollResult::failed)?;
        self.with_repository(|repository| repository.token = Some((token.clone(), now)));
        Ok(token)
    }
}
