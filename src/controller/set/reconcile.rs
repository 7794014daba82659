//! One reconcile of a set: observe, decide, act, report.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use super::decide::{Decision, Report, decide};
use super::memory::Memory;
use super::metrics::Tally;
use super::observed::{Hold, Observed, Other};
use super::repository::Repository;
use super::watches::{PAUSE, Watches};
use super::{act, deletion, status};
use crate::api::names::ObjectName;
use crate::api::{ConfigurationSet, ResourceKind, SetReason};
use crate::controller::context::Context;
use crate::controller::git::GitReconciler;
use crate::controller::kernel::clock;
use crate::controller::kernel::queue::Queue;
use crate::controller::outbound::limiter::Wait;
use crate::controller::pull_requests::PullRequestReconciler;
use crate::controller::reporting::{events, patches};
use crate::model::data::{Files, data_of};
use crate::model::poll::{CommitSubscription, Subscriber};
use crate::model::pull_request::set::SetView;
use crate::model::set::ledger::SetLedger;
use crate::model::set::member::Member;
use crate::model::set::template::Template;
use crate::model::spec::files;
use crate::store::{Error, Result, members, objects, sets};

/// What all reconciles of sets share for as long as this replica leads.
pub struct Leader {
    pub context: Rc<Context>,
    pub queue: Queue,
    pub git: Rc<GitReconciler>,
    pub pull_requests: Rc<PullRequestReconciler>,
    pub watches: Watches,
    /// A set's reconcile takes its memory out of here, and puts it back.
    pub memories: RefCell<HashMap<ObjectName, Memory>>,
    pub tally: Tally,
}

pub struct Reconcile<'a> {
    pub leader: &'a Leader,
    pub name: &'a ObjectName,
}

impl Reconcile<'_> {
    pub async fn run(&self) -> Result<Option<Duration>> {
        let Leader { context, memories, tally, .. } = self.leader;
        let client = &context.client;
        let kept = memories.borrow_mut().remove(self.name);
        let Some((set, is_readable)) = sets::get(client, self.name).await? else {
            self.stop_following();
            tally.record(self.name, None);
            return sets::remove_ledger(client, self.name, &context.settings.own_namespace)
                .await
                .map(|()| None);
        };
        if set.metadata.deletion_timestamp.is_some() {
            self.stop_following();
            let Some(hold) = deletion::finish(client, &set).await? else { return Ok(None) };
            return self.report(&set, hold.into()).await.map(|()| None);
        }
        deletion::update_finalizer(client, &set).await?;
        let mut memory = match is_readable.and_then(|()| Memory::for_set(&set, kept, Timestamp::now())) {
            Ok(memory) => memory,
            Err(invalid) => {
                self.stop_following();
                return self
                    .report(&set, Hold::new(SetReason::InvalidSpec, invalid.message).into())
                    .await
                    .map(|()| None);
            }
        };
        let result = self.converge(set.into(), &mut memory).await;
        let retry_at = memory.retry_at;
        memories.borrow_mut().insert(self.name.clone(), memory);
        Ok(result?.into_iter().chain(retry_at).min().map(clock::until))
    }

    fn stop_following(&self) {
        let Leader { git, pull_requests, queue, watches, .. } = self.leader;
        pull_requests.record_view(self.name, SetView::Absent);
        git.subscribe(&Subscriber::Set(self.name.clone()), None);
        drop(git.downloads.permit(self.name, queue));
        queue.reads.begin(self.name).finish(false);
        watches.follow_others(self.name, false);
    }

    /// Returns when to reconcile again.
    async fn converge(&self, set: Arc<ConfigurationSet>, memory: &mut Memory) -> Result<Option<Timestamp>> {
        let Leader { context, git, pull_requests, queue, watches, .. } = self.leader;
        let (client, home) = (&context.client, &context.settings.own_namespace);
        let subscription = self.subscription(&memory.template).await?;
        let heads = pull_requests.heads_for(self.name);
        memory.proposals.retain(|head, _| heads.as_ref().is_some_and(|heads| heads.contains_key(head)));
        let proposals = heads.as_ref().map(|_| memory.proposals.clone());
        let repository =
            Repository { git, queue, set: self.name, subscription, heads: heads.unwrap_or_default() };
        let Some(head) = repository.head() else {
            drop(git.downloads.permit(self.name, queue));
            return Ok(None);
        };
        if !watches.are_others_unchanged(self.name) {
            memory.others.clear();
        }
        let mut stored = sets::read_ledger(client, self.name, home).await?;
        let mut observed = Observed {
            ledger: SetLedger::for_set(&set, stored.ledger.as_ref()),
            set: set.clone(),
            template: memory.template.clone(),
            head,
            catalogs: memory.catalogs.clone(),
            proposals,
            members: Vec::new(),
            others: memory.others.clone(),
            refusals: memory.refusals.clone(),
        };
        let decided = self.decide(&repository, &mut observed).await;
        let needs_others = !matches!(&decided, Ok(Ok(decision)) if !decision.depends_on_others);
        if !needs_others {
            observed.others.clear();
            watches.follow_others(self.name, false);
        }
        memory.keep(observed, Timestamp::now());
        let decision = match decided? {
            Ok(decision) => decision,
            Err(wait) => return self.wait_for_git(&set, &wait).await,
        };

        sets::save_ledger(client, self.name, home, &mut stored, &decision.ledger).await?;
        for event in &decision.events {
            events::create(client, self.name, Some(&*set), None, event).await;
        }
        pull_requests.record_view(self.name, decision.view);
        let failures = act::write_all(client, &self.name.namespace, decision.schedule).await?;
        if !failures.refusals.is_empty() {
            // The next decision puts them into the status.
            memory.refusals.extend(failures.refusals);
            return Ok(Some(Timestamp::now()));
        }
        self.report(&set, decision.report).await?;
        let after_a_race = failures.has_lost_a_race.then(|| Timestamp::now() + PAUSE);
        Ok(decision.requeue_at.into_iter().chain(after_a_race).min())
    }

    async fn decide(
        &self,
        repository: &Repository<'_>,
        observed: &mut Observed,
    ) -> Result<Result<Decision, Wait>> {
        let Leader { context, watches, .. } = self.leader;
        if let Err(wait) = repository.list(observed).await {
            return Ok(Err(wait));
        }
        observed.members = watches.members(self.name);
        let decision = in_another_thread(observed).await?;
        if !decision.schedule.adds_members(&self.name.name) {
            return Ok(Ok(decision));
        }

        drop(decision);
        watches.follow_others(self.name, true);
        let all = members::list(&context.client, &self.name.namespace).await?;
        let others;
        (observed.members, others) =
            all.into_iter().partition(|found| found.set.as_ref() == Some(&self.name.name));
        let other = |configuration: Arc<Member>| Other {
            is_in_another_set: configuration
                .set
                .as_ref()
                .is_some_and(|set| watches.has_set(&self.name.beside(set))),
            configuration,
        };
        observed.others = others.into_iter().map(other).collect();
        match repository.list(observed).await {
            Ok(()) => in_another_thread(observed).await.map(Ok),
            Err(wait) => Ok(Err(wait)),
        }
    }

    /// The inner error is a sentence.
    async fn subscription(&self, template: &Template) -> Result<Result<CommitSubscription, String>> {
        let Leader { context, queue, .. } = self.leader;
        let reads = queue.reads.begin(self.name);
        let credentials = match files::GIT.name_in(&template.repository, &self.name.namespace) {
            Some(name) => {
                let get = objects::get::<Secret>(&context.client, &name);
                files::GIT
                    .files(&name, reads.read(ResourceKind::Secret, &name, get).await?.as_ref().map(data_of))
            }
            None => Ok(Files::new()),
        };
        reads.finish(true);
        Ok(credentials.and_then(|files| {
            CommitSubscription::of(self.name, &template.repository, &files, None)
                .ok_or("The repository cannot be polled.".into())
        }))
    }

    async fn wait_for_git(&self, set: &ConfigurationSet, wait: &Wait) -> Result<Option<Timestamp>> {
        match wait.overdue_message("listings", Timestamp::now()) {
            Some(message) => {
                self.report(set, Hold::new(SetReason::ListingFailed, message).into()).await.map(|()| None)
            }
            None => Ok(Some(wait.overdue_at)),
        }
    }

    async fn report(&self, set: &ConfigurationSet, report: Report) -> Result<()> {
        let Leader { context, watches, tally, .. } = self.leader;
        tally.record(self.name, Some(report.verdict.reason));
        let event = status::transition(set, &report);
        let status = status::render(set, report, watches.members(self.name).len(), clock::now());
        if set.status.as_ref() == Some(&status) {
            return Ok(());
        }
        patches::write_status(&context.client, set, &status).await?;
        if let Some(event) = event {
            events::create(&context.client, self.name, Some(set), None, &event).await;
        }
        Ok(())
    }
}

/// Deciding for thousands of members must not hold up the other reconcilers.
async fn in_another_thread(observed: &Observed) -> Result<Decision> {
    let observed = observed.clone();
    let decision = tokio::task::spawn_blocking(move || decide(&observed, clock::now())).await;
    decision.map_err(|error| Error::Unavailable(error.to_string()))
}
