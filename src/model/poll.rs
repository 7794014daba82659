//! What a Configuration or a set asks of the poller, and what the poller reports back.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::data::Files;
use super::key::Key;
use super::ledger::{Ledger, PollResult};
use super::source::git::Url;
use super::source::git_credentials::DIRECTORY;
use super::source::watched_paths::WatchedPaths;
use super::spec::{files, source};
use crate::api::ConfigurationSpec;
use crate::api::names::ObjectName;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subscriber {
    Configuration(ObjectName),
    Set(ObjectName),
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommitSubscription {
    /// Stands for the URL and the credentials. Namespaces share no poll, so that one namespace cannot slow
    /// down another's poll.
    pub repository: ObjectName,
    pub url: String,
    pub secret: Option<ObjectName>,
    pub refspec: String,
    pub interval: Duration,
    /// As in [`Base`]. Until a run has reported which local modules the module calls, these are the paths
    /// that the spec names.
    pub paths: WatchedPaths,
    /// `None` until an apply has fetched a commit.
    pub base: Option<Base>,
}

/// What a new commit is compared with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Base {
    pub commit: String,
    pub since: Timestamp,
    pub paths: WatchedPaths,
}

/// What a server has listed.
#[derive(Debug, Default)]
pub struct Refs {
    /// The commit of each ref that was asked for, if it exists.
    pub commits: BTreeMap<String, Option<String>>,
    /// The ref that `HEAD` points to, if `HEAD` was asked for.
    pub default_branch: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Poll {
    /// As in [`Refs`].
    pub default_branch: Option<String>,
    /// The commit that the ref is at. Only a set is told, and so only a set is woken by every commit.
    pub head: Option<String>,
    pub result: PollResult,
    pub interval: Duration,
    pub new_commit: Option<NewCommit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NewCommit {
    pub base: Base,
    pub commit: String,
    pub is_relevant: bool,
}

impl CommitSubscription {
    /// The host with its port, unless the port is the scheme's default.
    pub fn host(&self) -> &str {
        Url::parse(&self.url).map_or("", |url| url.listed_host())
    }

    /// `files` is what the spec's references hold. `None` if the spec asks for no polling, or is invalid.
    pub fn of(
        owner: &ObjectName,
        spec: &ConfigurationSpec,
        files: &Files,
        ledger: Option<&Ledger>,
    ) -> Option<Self> {
        let interval = source::poll_interval(spec).ok()??;
        let source = source::of(spec).ok()?;
        let module = source.git()?;
        let var_files = source::var_files(spec, &source).ok()?;
        let globs = source::watch_paths(spec).ok()?;
        let tracked = ledger.and_then(|ledger| ledger.source.tracked.clone());
        let called = tracked.iter().flat_map(|tracked| tracked.paths.iter().flatten());
        let literals = called.chain(&var_files).chain([&module.path]).chain(&globs);
        let is_everything = literals.clone().any(String::is_empty);
        let paths = if is_everything {
            WatchedPaths::default()
        } else {
            WatchedPaths { literals: literals.cloned().collect(), globs: globs.clone() }
        };
        let base = tracked.clone().map(|tracked| {
            let paths = if tracked.paths.is_some() { paths.clone() } else { WatchedPaths::default() };
            Base { commit: tracked.commit, since: tracked.since, paths }
        });
        let credentials: Vec<_> = files.iter().filter(|(path, _)| path.starts_with(DIRECTORY)).collect();
        Some(Self {
            repository: owner.beside(format!("{:.32}", Key::default().digest(&(&module.url, credentials)))),
            url: module.url.clone(),
            secret: files::GIT.name_in(spec, &owner.namespace),
            refspec: module.revision.refspec(),
            interval,
            paths,
            base,
        })
    }
}
