//! A Configuration that applies the commits of a branch automatically, and the commit that it has reached.

use crate::api::{ConfigurationSpec, DriftPolicy, PollReason};
use crate::controller::settings::Settings;
use crate::model::ledger::Ledger;
use crate::model::source::git::{Revision, Url};
use crate::model::spec::source;

#[derive(Clone, Debug, PartialEq)]
pub struct Follower {
    /// The same for every spelling of the URL, and for both SSH and HTTPS.
    pub repository: String,
    /// Each name of the branch. The default branch has two names, once a poll has identified the branch.
    pub refspecs: Vec<String>,
    /// If false, drift checks find the commits.
    pub is_polled: bool,
    /// The newest commit that the Configuration has processed. An applied Configuration has applied that commit
    /// or is not affected by the commit.
    pub commit: Option<String>,
}

impl Follower {
    pub fn of(spec: &ConfigurationSpec, ledger: &Ledger, settings: &Settings) -> Option<Self> {
        if spec.rollout().is_some() {
            return None;
        }
        let source = source::of(spec).ok()?;
        let module = source.git().filter(|module| !matches!(module.revision, Revision::Commit(_)))?;
        let is_forbidden =
            ledger.source.poll.as_ref().is_some_and(|poll| poll.reason == PollReason::HostNotAllowed);
        let is_polled = source::poll_interval(spec).ok()?.is_some() && !is_forbidden;
        let is_corrected =
            ledger.drift.is_some() && spec.drift.unwrap_or(settings.drift) == DriftPolicy::Correct;
        let commit = match (is_polled, is_corrected) {
            (true, _) => ledger.source.tracked.as_ref().map(|tracked| tracked.commit.clone()),
            (false, true) => ledger.deployed.revision().cloned(),
            (false, false) => return None,
        };
        let repository = Url::parse(&module.url).ok()?.identity();
        let mut refspecs = vec![module.revision.refspec()];
        if module.revision == Revision::DefaultBranch {
            refspecs.extend(ledger.source.default_branch.clone());
        }
        Some(Self { repository, refspecs, is_polled, commit })
    }

    pub fn has_branch_of(&self, other: &Self) -> bool {
        self.repository == other.repository && self.refspecs.iter().any(|name| other.refspecs.contains(name))
    }
}
