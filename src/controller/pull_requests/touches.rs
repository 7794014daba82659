//! Which pull requests touch which Configurations. Git decides, so that a path means the same for a pull
//! request as for a commit. Pure.

use std::collections::BTreeMap;

use super::session::ForgeSession;
use crate::api::names::ObjectName;
use crate::model::poll;
use crate::model::pull_request::PullRequestSubscription;
use crate::model::pull_request::set::{Part, SetView};
use crate::model::source::watched_paths::WatchedPaths;
use crate::remote::forge::Request;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    /// Stands for the URL and the credentials that git is given.
    repository: ObjectName,
    pub base: String,
    pub head: String,
    pub paths: WatchedPaths,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Pending,
    Touched,
    Untouched,
    /// With a sentence that says why.
    Failed(String),
}

pub struct TouchedPaths(BTreeMap<Question, Answer>);

impl Question {
    fn new(request: &Request, subscription: &PullRequestSubscription) -> Self {
        let repository = subscription.git.repository.clone();
        let paths = subscription.git.paths.clone();
        Self { repository, base: request.base.clone(), head: request.head.clone(), paths }
    }
}

/// One question for each pull request that the Configuration may plan, with the repository to ask.
pub fn questions<'a>(
    account: &'a ForgeSession,
    subscription: &'a PullRequestSubscription,
) -> impl Iterator<Item = (&'a poll::CommitSubscription, Question)> {
    account.listing.iter().flat_map(move |listing| {
        let plannable = listing
            .open
            .values()
            .filter(|open| open.refusal.is_none() && listing.is_against(&open.request, subscription));
        plannable.map(|open| (&subscription.git, Question::new(&open.request, subscription)))
    })
}

impl TouchedPaths {
    /// `None` if git has not been asked about this pull request and subscription. For a member, its set has the
    /// last word.
    pub fn get(
        &self,
        request: &Request,
        (name, subscription): (&ObjectName, &PullRequestSubscription),
        set: &SetView,
    ) -> Option<Answer> {
        let of_git = self.0.get(&Question::new(request, subscription))?;
        Some(match set.part(&name.name, &request.head) {
            None => Answer::Pending,
            Some(Err(why)) => Answer::Failed(why.clone()),
            Some(Ok(Part::Usual)) => of_git.clone(),
            Some(Ok(Part::Added | Part::Fate(_))) => Answer::Touched,
            Some(Ok(Part::None)) => Answer::Untouched,
        })
    }
}

impl FromIterator<(Question, Answer)> for TouchedPaths {
    fn from_iter<I: IntoIterator<Item = (Question, Answer)>>(answers: I) -> Self {
        Self(answers.into_iter().collect())
    }
}
