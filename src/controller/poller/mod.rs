//! Polling one git repository for all the Configurations that follow it.
//!
//! A poll lists the refs. Only for a new commit are two commits fetched, without their files' content, to see
//! which paths differ. Nothing is kept on disk from one poll to the next. Listing and fetching each take a turn.

mod git;
pub mod webhook;

use std::time::Duration;

use jiff::Timestamp;

use self::git::{Failure, Memory, Remote};
use super::runtime::context::Context;
use super::runtime::leader_state::LeaderState;
use super::runtime::repositories::{Listing, Repository};
use super::runtime::turns::{Lane, Ticket, Wait};
use super::runtime::{clock, outbound};
use crate::api::PollReason;
use crate::api::names::ObjectName;
use crate::model::data::{Files, data_of};
use crate::model::hosts;
use crate::model::ledger::PollResult;
use crate::model::module::git::{Url, on_gitee};
use crate::model::module::git_credentials::{Credentials, GithubApp};
use crate::model::poll::Subscription;
use crate::model::spec::files;
use crate::remote::{github, http};
use crate::store::objects;

struct Poller<'a> {
    context: &'a Context,
    leader: &'a LeaderState,
    subscription: &'a Subscription,
}

/// Returns when to look again.
pub async fn reconcile(context: &Context, leader: &LeaderState, name: &ObjectName) -> Option<Duration> {
    let listing = leader.polls.ticket(&leader.turns.listings, name);
    let mut download = leader.polls.ticket(&leader.turns.downloads, name);
    let subscription = &leader.repository(name, |it| it.any_subscription().cloned())??;
    let poller = Poller { context, leader, subscription };
    let listed = poller.list_if_due(listing, &mut download).await;
    let compared = poller.compare_new_commits(&mut download).await;

    let (now, waits) = (Timestamp::now(), [&listed, &compared].map(|it| it.as_ref().err()));
    let (news, next_poll) = poller.repository(|it| {
        it.delay =
            waits.iter().flatten().find_map(|wait| wait.complaint("polls", now)).map(PollResult::failed);
        (it.take_news(), it.next_poll())
    })?;
    leader.configurations.trigger(news);
    let overdue = waits.iter().flatten().map(|wait| wait.overdue_at).filter(|at| *at > now);
    overdue.chain(listed.is_ok().then_some(next_poll)).min().map(clock::until)
}

/// With the allow-list, the credentials and the limits of a poll.
pub async fn connect(
    context: &Context,
    leader: &LeaderState,
    subscription: &Subscription,
) -> Result<Remote, PollResult> {
    Poller { context, leader, subscription }.connect().await
}

impl Poller<'_> {
    fn repository<T>(&self, visit: impl FnOnce(&mut Repository) -> T) -> Option<T> {
        self.leader.repository(&self.subscription.repository, visit)
    }

    fn ask_for_turn(&self, ticket: &mut Ticket) -> Result<(), Wait> {
        ticket.ask(
            &Lane::new(&self.subscription.repository.namespace, self.subscription.host()),
            Timestamp::now(),
        )
    }

    /// Little memory does for all but the few repositories with a great many refs. Those are listed as a download.
    async fn list_if_due<'t>(&self, mut listing: Ticket<'t>, download: &mut Ticket<'t>) -> Result<(), Wait> {
        loop {
            let at = Timestamp::now();
            let due = self.repository(|it| (it.next_poll() <= at).then(|| (it.refspecs(), it.has_many_refs)));
            let Some((refspecs, has_many_refs)) = due.flatten() else { return Ok(()) };
            let (ticket, memory) =
                if has_many_refs { (&mut *download, Memory::Much) } else { (&mut listing, Memory::Little) };
            self.ask_for_turn(ticket)?;
            let refs = match self.connect().await {
                Ok(remote) => match remote.list(refspecs, memory).await {
                    Err(Failure::OutOfMemory) if !has_many_refs => {
                        self.repository(|it| it.has_many_refs = true);
                        continue;
                    }
                    listed => listed.map_err(PollResult::failed),
                },
                Err(failure) => Err(failure),
            };
            self.context.metrics.count_poll(refs.is_ok());
            self.repository(|it| it.note_listing(Listing { at, refs }));
            return Ok(());
        }
    }

    async fn compare_new_commits(&self, download: &mut Ticket<'_>) -> Result<(), Wait> {
        let comparisons = self.repository(|it| it.comparisons()).unwrap_or_default();
        let Some((any_commit, _)) = comparisons.first() else { return Ok(()) };
        self.ask_for_turn(download)?;
        let at = Timestamp::now();
        let compare_all = async {
            let remote = self.connect().await?;
            let mut clone = remote.empty_clone(any_commit).await.map_err(PollResult::failed)?;
            for (commit, base) in &comparisons {
                let differs = clone.differs(base, commit).await;
                self.repository(|it| it.note_comparison(commit, base, &differs));
            }
            Ok(())
        };
        if let Err(failure) = compare_all.await {
            self.context.metrics.count_poll(false);
            self.repository(|it| it.note_listing(Listing { at, refs: Err(failure) }));
        }
        Ok(())
    }

    async fn connect(&self) -> Result<Remote, PollResult> {
        // It must see what runs would fetch.
        let mirror =
            on_gitee(&self.subscription.url).filter(|_| self.context.settings.upstream.is_github_blocked());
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
        let secret = objects::get(&self.context.client, name).await.map_err(|it| it.to_string())?;
        files::GIT.files(name, secret.as_ref().map(data_of))
    }

    async fn token(&self, app: &GithubApp<'_>, certificates: &str) -> Result<String, PollResult> {
        let (now, kept) = (Timestamp::now(), self.repository(|it| it.token.clone()).flatten());
        if let Some((token, _)) = kept.filter(|(_, at)| now.duration_since(*at) < github::TOKEN_REUSE) {
            return Ok(token);
        }
        let url = app.api_url.parse().map_err(|_| PollResult::failed("githubAppBaseURL is not a URL."))?;
        self.check_host(&http::host_of(&url))?;
        let client = outbound::client(self.context, certificates).map_err(PollResult::failed)?;
        let token = github::token(&client, app).await.map_err(PollResult::failed)?;
        self.repository(|it| it.token = Some((token.clone(), now)));
        Ok(token)
    }
}
