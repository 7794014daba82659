//! All that a set's reconcile has read, as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::api::{ConfigurationSet, SetReason};
use crate::model::set::catalog::Catalog;
use crate::model::set::identity::Identity;
use crate::model::set::ledger::SetLedger;
use crate::model::set::member::Member;
use crate::model::set::template::Template;
use crate::model::source::git::{Url, is_commit};

/// Each is a fetch. Configurations at further commits are adopted once these are.
const MAX_COMMITS_OF_OTHERS: usize = 50;

#[derive(Clone)]
pub struct Observed {
    pub set: Arc<ConfigurationSet>,
    pub template: Arc<Template>,
    pub ledger: SetLedger,
    /// The newest commit of the branch.
    pub head: Result<String, Hold>,
    /// By commit.
    pub catalogs: BTreeMap<String, Result<Arc<Catalog>, Hold>>,
    /// They may be out of date. Every write tests the version that it is based on.
    pub members: Vec<Arc<Member>>,
    /// The namespace's other Configurations. Empty until a decision has wanted to create a member.
    pub others: Vec<Other>,
    /// By the head of each pull request. An error is a sentence. `None` if no member follows pull requests.
    pub proposals: Option<BTreeMap<String, Result<Arc<Proposal>, String>>>,
    /// What the API server has said to the last write to each of these members.
    pub refusals: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Other {
    pub configuration: Arc<Member>,
    /// The set that its label names exists.
    pub is_in_another_set: bool,
}

/// The members that a pull request would add and remove.
#[derive(Default)]
pub struct Proposal {
    pub added: BTreeSet<Identity>,
    pub removed: BTreeSet<Identity>,
    /// That of its head, unless there are none of either.
    pub catalog: Option<Arc<Catalog>>,
}

impl Proposal {
    /// `fork` is the catalog of the commit at which the pull request has left the branch.
    pub fn between(fork: &Catalog, head: Arc<Catalog>) -> Self {
        let only_in = |one: &Catalog, other: &Catalog| -> BTreeSet<Identity> {
            one.entries.keys().filter(|identity| !other.entries.contains_key(identity)).cloned().collect()
        };
        let (added, removed) = (only_in(&head, fork), only_in(fork, &head));
        Self { catalog: (!added.is_empty() || !removed.is_empty()).then_some(head), added, removed }
    }
}

/// What keeps a set, a stage or a member from being applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub reason: SetReason,
    pub message: String,
}

impl Hold {
    pub fn new(reason: SetReason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl Observed {
    pub fn catalog(&self, commit: &str) -> Option<&Catalog> {
        self.catalogs.get(commit)?.as_deref().ok()
    }

    /// The other Configurations that have their module in the set's repository.
    pub fn others_in_the_repository(&self) -> impl Iterator<Item = &Other> {
        let remote = self.template.repository.remote.as_deref().unwrap_or_default();
        let own = Url::parse(remote.trim()).ok().map(|url| url.identity());
        self.others.iter().filter(move |other| own.is_some() && other.configuration.repository == own)
    }

    /// The commits whose catalogs a decision needs.
    pub fn commits(&self) -> BTreeSet<String> {
        let may_be_adopted = |other: &&Other| self.set.spec.adopt_existing && !other.is_in_another_set;
        let head = self.head.as_ref().ok().and_then(|head| self.catalog(head));
        let is_covered = |other: &&Other| {
            head.is_some_and(|head| head.at(&other.configuration.identity.path).next().is_some())
        };
        let others = self.others_in_the_repository().filter(may_be_adopted).filter(is_covered);
        let applied = others.filter_map(|other| other.configuration.progress.applied_commit.as_ref());
        let applied = BTreeSet::from_iter(applied.filter(|commit| is_commit(commit)));
        let own = self.head.iter().chain(self.ledger.commits());
        own.chain(applied.into_iter().take(MAX_COMMITS_OF_OTHERS)).cloned().collect()
    }
}
