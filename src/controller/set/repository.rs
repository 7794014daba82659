//! Following a set's branch, and listing its commits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::observed::{Hold, Observed, Proposal};
use crate::api::names::ObjectName;
use crate::api::{PollReason, SetReason};
use crate::controller::git::GitReconciler;
use crate::controller::git::command::{Clone, Remote};
use crate::controller::kernel::queue::Queue;
use crate::controller::outbound::limiter::{Lane, Wait};
use crate::model::poll::{CommitSubscription, Subscriber};
use crate::model::pull_request::set::Heads;
use crate::model::set::catalog::Catalog;
use crate::model::set::template::Template;

pub struct Repository<'a> {
    pub git: &'a GitReconciler,
    /// The sets' queue.
    pub queue: &'a Queue,
    pub set: &'a ObjectName,
    pub subscription: Result<CommitSubscription, String>,
    /// The pull requests to examine.
    pub heads: Heads,
}

fn failed(message: impl Into<String>) -> Hold {
    Hold::new(SetReason::ListingFailed, message)
}

impl Repository<'_> {
    /// `None` until the first poll has ended, which enqueues the set.
    pub fn head(&self) -> Option<Result<String, Hold>> {
        let poll = self.git.subscribe(&Subscriber::Set(self.set.clone()), self.subscription.clone().ok());
        if let Err(why) = &self.subscription {
            return Some(Err(failed(why)));
        }
        let poll = poll?;
        let head = poll.head.filter(|_| poll.result.reason == PollReason::Succeeded);
        Some(head.ok_or_else(|| failed(poll.result.message)))
    }

    /// Adds the catalogs and the proposals that `observed` needs and lacks. After a [`Wait`], the set is enqueued
    /// when its turn comes.
    pub async fn list(&self, observed: &mut Observed) -> Result<(), Wait> {
        let mut permit = self.git.downloads.permit(self.set, self.queue);
        let mut commits = observed.commits();
        commits.retain(|commit| !observed.catalogs.contains_key(commit));
        let mut heads = self.heads.clone();
        heads.retain(|head, _| observed.proposals.as_ref().is_some_and(|known| !known.contains_key(head)));
        if let (Ok(subscription), false) = (&self.subscription, commits.is_empty() && heads.is_empty()) {
            permit.acquire(&Lane::new(&self.set.namespace, subscription.host()), Timestamp::now())?;
        }
        observed.catalogs.extend(self.catalogs(commits, &observed.template).await);

        let forks = self.forks(&heads).await;
        let mut commits = BTreeSet::from_iter(heads.keys().chain(forks.values().flatten()).cloned());
        commits.retain(|commit| !observed.catalogs.contains_key(commit));
        let listed = self.catalogs(commits, &observed.template).await;
        let catalog = |commit: &String| {
            let found = listed.get(commit).or(observed.catalogs.get(commit)).cloned();
            found.unwrap_or(Err(failed("A commit is not listed."))).map_err(|hold| hold.message)
        };
        let proposal = |head: &String, fork: Result<String, String>| {
            Ok(Proposal::between(&*catalog(&fork?)?, catalog(head)?).into())
        };
        let examined =
            Vec::from_iter(forks.into_iter().map(|(head, fork)| (head.clone(), proposal(&head, fork))));
        observed.proposals.iter_mut().for_each(|known| known.extend(examined.iter().cloned()));
        Ok(())
    }

    async fn connect(&self) -> Result<Remote, String> {
        self.git.connect(self.subscription.as_ref()?).await.map_err(|failure| failure.message)
    }

    async fn catalogs(
        &self,
        commits: BTreeSet<String>,
        template: &Arc<Template>,
    ) -> BTreeMap<String, Result<Arc<Catalog>, Hold>> {
        let mut catalogs = BTreeMap::new();
        let Some(any_commit) = commits.first() else { return catalogs };
        let list_all = async {
            let remote = self.connect().await?;
            let mut clone = remote.empty_clone(any_commit).await?;
            for commit in &commits {
                catalogs.insert(commit.clone(), catalog(&mut clone, commit, template.clone()).await);
            }
            Ok::<_, String>(())
        };
        if let Err(why) = list_all.await {
            catalogs.extend(commits.into_iter().map(|commit| (commit, Err(failed(&why)))));
        }
        catalogs
    }

    /// Where each head has left its branch. That takes the history, which the clone for catalogs does not have.
    async fn forks(&self, heads: &Heads) -> BTreeMap<String, Result<String, String>> {
        let mut forks = BTreeMap::new();
        let Some((any_head, any_base)) = heads.first_key_value() else { return forks };
        let find_all = async {
            let remote = self.connect().await?;
            let mut clone = remote.empty_clone(any_head).await?;
            // After a failure each is fetched by itself, which shows the one at fault.
            let _ = clone.fetch_history(any_base, &Vec::from_iter(heads.keys().map(String::as_str))).await;
            for (head, base) in heads {
                forks.insert(head.clone(), clone.fork(base, head).await);
            }
            Ok::<_, String>(())
        };
        if let Err(why) = find_all.await {
            forks.extend(heads.keys().map(|head| (head.clone(), Err(why.clone()))));
        }
        forks
    }
}

async fn catalog(clone: &mut Clone<'_>, commit: &str, template: Arc<Template>) -> Result<Arc<Catalog>, Hold> {
    let tree = clone.read_tree(commit).await.map_err(failed)?;
    match tokio::task::spawn_blocking(move || Catalog::new(&tree, &template)).await {
        Ok(Ok(catalog)) => Ok(catalog.into()),
        Ok(Err(too_many)) => Err(Hold::new(SetReason::TooManyMembers, too_many.to_string())),
        Err(error) => Err(failed(format!("The repository cannot be listed: {error}."))),
    }
}
