//! The git repositories that are polled, each with its subscribers and the result of its last poll.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use crate::api::PollReason;
use crate::api::names::ObjectName;
use crate::controller::kernel::watch::key::stable_hash;
use crate::model::ledger::PollResult;
use crate::model::poll::{Base, CommitSubscription, NewCommit, Poll, Refs, Subscriber};
use crate::model::source::git::Url;

/// The least time between two polls of one repository, however many pushes are reported.
const PACE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Repositories {
    all: HashMap<ObjectName, Repository>,
    by_subscriber: HashMap<Subscriber, ObjectName>,
}

#[derive(Default)]
pub struct Repository {
    subscribers: BTreeMap<Subscriber, Subscribed>,
    last: Option<Listing>,
    pushed_at: Option<Timestamp>,
    /// Why the next poll is overdue. While set, the last poll's result is not reported as a success.
    pub delay: Option<PollResult>,
    /// Listing the refs takes as much memory as a download may.
    pub has_many_refs: bool,
    /// A GitHub App's token, and when the token was created.
    pub token: Option<(String, Timestamp)>,
}

struct Subscribed {
    wants_head: bool,
    subscription: CommitSubscription,
    new_commit: Option<NewCommit>,
    /// Why the commit of the last listing could not be compared for this subscriber.
    failure: Option<PollResult>,
    /// The last result reported to this subscriber, without the message.
    last_reported: Option<PollSummary>,
}

#[derive(Clone, PartialEq)]
struct PollSummary {
    reason: PollReason,
    is_delayed: bool,
    head: Option<String>,
    new_commit: Option<NewCommit>,
}

pub struct Listing {
    /// When the poll began.
    pub at: Timestamp,
    pub refs: Result<Refs, PollResult>,
}

/// Identifies a repository in a push notification.
pub fn push_key(url: &str) -> Option<String> {
    Some(format!("{:x}", stable_hash(&Url::parse(url).ok()?.identity())))
}

impl Repositories {
    /// Returns the subscriber's poll result so far, and the repositories whose polling may have to change.
    pub fn subscribe(
        &mut self,
        name: &Subscriber,
        wanted: Option<CommitSubscription>,
    ) -> (Option<Poll>, Vec<ObjectName>) {
        let is_left =
            |repository: &ObjectName| wanted.as_ref().is_none_or(|wanted| wanted.repository != *repository);
        let mut changed = Vec::from_iter(self.by_subscriber.remove(name).filter(is_left));
        if let Some(former) = changed.first().and_then(|former_name| self.all.get_mut(former_name)) {
            former.subscribers.remove(name);
        }
        let Some(subscription) = wanted else { return (None, changed) };
        self.by_subscriber.insert(name.clone(), subscription.repository.clone());
        let repository = self.all.entry(subscription.repository.clone()).or_default();
        if repository.subscribers.get(name).is_none_or(|subscriber| subscriber.subscription != subscription) {
            changed.push(subscription.repository.clone());
            repository.subscribers.insert(
                name.clone(),
                Subscribed {
                    wants_head: matches!(name, Subscriber::Set(_)),
                    subscription,
                    new_commit: None,
                    failure: None,
                    last_reported: None,
                },
            );
        }
        let last = repository.last.as_ref();
        let delay = repository.delay.as_ref();
        let poll =
            repository.subscribers.get_mut(name).and_then(|subscriber| subscriber.report_poll(last, delay).0);
        (poll, changed)
    }

    /// A repository with no subscribers left is removed.
    pub fn get(&mut self, name: &ObjectName) -> Option<&mut Repository> {
        if self.all.get(name)?.subscribers.is_empty() {
            self.all.remove(name);
        }
        self.all.get_mut(name)
    }

    /// `keys` has [`push_key`]s among its words. Returns the repositories that the keys identify.
    pub fn record_push(&mut self, keys: &str, now: Timestamp) -> Vec<ObjectName> {
        let is_named = |repository: &Repository| {
            repository
                .any_subscription()
                .and_then(|subscription| push_key(&subscription.url))
                .is_some_and(|key| keys.split(' ').any(|word| word == key))
        };
        let named = self.all.iter_mut().filter(|(_, repository)| is_named(repository));
        named.map(|(name, repository)| (name.clone(), repository.pushed_at.replace(now)).0).collect()
    }
}

impl Repository {
    /// All subscriptions have the same URL and credentials.
    pub fn any_subscription(&self) -> Option<&CommitSubscription> {
        self.subscriptions().next()
    }

    pub fn refspecs(&self) -> BTreeSet<String> {
        self.subscriptions().map(|subscription| subscription.refspec.clone()).collect()
    }

    pub fn next_poll(&self) -> Timestamp {
        let Some(last) = &self.last else { return Timestamp::MIN };
        let after = |delay| last.at.checked_add(delay).unwrap_or(Timestamp::MAX);
        let due = |subscription: &CommitSubscription| match (
            last.refs.as_ref().map(|refs| refs.commits.get(&subscription.refspec)),
            &subscription.base,
        ) {
            (Err(_), _) => after(subscription.interval.min(RETRY)),
            (Ok(None), _) => after(PACE),
            // Either commit may be the newer.
            (Ok(Some(Some(commit))), Some(base)) if *commit != base.commit && last.at < base.since => {
                base.since
            }
            _ => after(subscription.interval),
        };
        let pushed = self.pushed_at.filter(|at| *at >= last.at).map(|_| after(PACE));
        let failed =
            self.subscribers.values().filter(|subscriber| subscriber.failure.is_some()).map(|_| after(RETRY));
        self.subscriptions().map(due).chain(pushed).chain(failed).min().unwrap_or(Timestamp::MAX)
    }

    pub fn record_listing(&mut self, listing: Listing) {
        self.last = Some(listing);
        self.subscribers.values_mut().for_each(|subscriber| subscriber.failure = None);
    }

    /// Each new commit that is still to be compared, and the base to compare against.
    pub fn comparisons(&self) -> BTreeSet<(String, Base)> {
        let open = self.subscribers.values().filter_map(|subscriber| {
            let last = self.last.as_ref()?;
            let base = subscriber.subscription.base.as_ref()?;
            let commit = last.refs.as_ref().ok()?.commits.get(&subscriber.subscription.refspec)?.as_ref()?;
            let is_compared = subscriber.failure.is_some()
                || subscriber.new_commit.as_ref().is_some_and(|new_commit| new_commit.commit == *commit);
            (*commit != base.commit && last.at >= base.since && !is_compared)
                .then(|| (commit.clone(), base.clone()))
        });
        open.collect()
    }

    /// `differs` is whether `commit` differs from `base` in a watched path. A failure affects only the
    /// subscribers that need this comparison.
    pub fn record_comparison(&mut self, commit: &str, base: &Base, differs: &Result<bool, String>) {
        let refs = self.last.as_ref().and_then(|listing| listing.refs.as_ref().ok());
        for subscriber in self.subscribers.values_mut() {
            let listed = refs.and_then(|refs| refs.commits.get(&subscriber.subscription.refspec)?.as_deref());
            if subscriber.subscription.base.as_ref() != Some(base) || listed != Some(commit) {
                continue;
            }
            match *differs {
                Ok(is_relevant) => {
                    subscriber.new_commit =
                        Some(NewCommit { base: base.clone(), commit: commit.into(), is_relevant });
                }
                Err(ref why) => subscriber.failure = Some(PollResult::failed(why)),
            }
        }
    }

    /// The subscribers for which there is something new.
    pub fn outdated_subscribers(&mut self) -> Vec<Subscriber> {
        let last = self.last.as_ref();
        let delay = self.delay.as_ref();
        self.subscribers
            .iter_mut()
            .filter_map(|(name, subscriber)| subscriber.report_poll(last, delay).1.then(|| name.clone()))
            .collect()
    }

    fn subscriptions(&self) -> impl Iterator<Item = &CommitSubscription> {
        self.subscribers.values().map(|subscriber| &subscriber.subscription)
    }
}

impl Subscribed {
    /// Returns this subscriber's part of the listing, and whether the result differs from the last report.
    fn report_poll(&mut self, last: Option<&Listing>, delay: Option<&PollResult>) -> (Option<Poll>, bool) {
        let mut poll = last.and_then(|listing| self.poll(listing));
        // A git error is more informative than a delay.
        let has_failed = poll.as_ref().is_some_and(|poll| poll.result.reason != PollReason::Succeeded);
        let is_delayed = delay.is_some() && !has_failed;
        if is_delayed {
            let interval = self.subscription.interval;
            let new_commit = poll.and_then(|poll| poll.new_commit);
            poll = delay.cloned().map(|result| Poll {
                default_branch: None,
                head: None,
                result,
                interval,
                new_commit,
            });
        }
        let summary = poll.as_ref().map(|poll| PollSummary {
            reason: poll.result.reason,
            is_delayed,
            head: poll.head.clone(),
            new_commit: poll.new_commit.clone(),
        });
        (poll, std::mem::replace(&mut self.last_reported, summary.clone()) != summary)
    }

    fn poll(&self, last: &Listing) -> Option<Poll> {
        let refspec = &self.subscription.refspec;
        let (result, commit) = match last.refs.as_ref().map(|refs| refs.commits.get(refspec)) {
            Err(failure) => (failure.clone(), None),
            Ok(found) => match found? {
                None => (PollResult::failed(format!("The repository has no {refspec}.")), None),
                Some(commit) => {
                    (PollResult { reason: PollReason::Succeeded, message: String::new() }, Some(commit))
                }
            },
        };
        Some(Poll {
            default_branch: if refspec == "HEAD" {
                last.refs.as_ref().ok().and_then(|refs| refs.default_branch.clone())
            } else {
                None
            },
            head: if self.wants_head { commit.cloned() } else { None },
            result: self.failure.clone().unwrap_or(result),
            interval: self.subscription.interval,
            new_commit: self.new_commit.clone().filter(|new_commit| Some(&new_commit.commit) == commit),
        })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use serde_json::json;

    use super::*;
    use crate::model::data::Files;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn subscription(namespace: &str, url: &str, token: Option<&str>) -> CommitSubscription {
        let spec = serde_json::from_value(json!({"remote": url, "git": {"pollInterval": "1h"}})).unwrap();
        let files: Files =
            token.map(|token| (".ssh/token".into(), ByteString(token.into()))).into_iter().collect();
        CommitSubscription::of(&ObjectName::new(namespace, "c"), &spec, &files, None).unwrap()
    }

    fn listing(seconds: i64, commit: &str) -> Listing {
        let commits = [("HEAD".into(), Some(commit.into()))].into();
        Listing { at: at(seconds), refs: Ok(Refs { commits, default_branch: None }) }
    }

    #[test]
    fn a_poll_is_shared_by_url_and_credentials_and_only_within_a_namespace() {
        let public = "https://forge.test/a";
        let with_login = "https://u:p@forge.test/a";
        for (first, second, is_shared) in [
            (("a", public, None), ("a", public, None), true),
            (("a", public, None), ("b", public, None), false),
            (("a", public, Some("t")), ("a", public, Some("t")), true),
            (("a", public, Some("t")), ("b", public, Some("t")), false),
            (("a", public, Some("t")), ("a", public, Some("u")), false),
            (("a", public, Some("t")), ("a", public, None), false),
            (("a", with_login, None), ("b", with_login, None), false),
        ] {
            let [one, other] = [first, second].map(|case| subscription(case.0, case.1, case.2).repository);
            assert_eq!(one == other, is_shared, "{first:?} {second:?}");
        }
    }

    #[test]
    fn a_poll_from_before_an_apply_is_repeated_rather_than_taken_for_a_new_commit() {
        let mut all = Repositories::default();
        let name = Subscriber::Configuration(ObjectName::new("a", "c"));
        let base = Base { commit: "applied".into(), since: at(20), paths: Default::default() };
        let wanted = CommitSubscription {
            base: Some(base.clone()),
            ..subscription("a", "https://forge.test/a", None)
        };
        assert_eq!(all.subscribe(&name, Some(wanted.clone())), (None, vec![wanted.repository.clone()]));

        let repository = all.get(&wanted.repository).unwrap();
        repository.record_listing(listing(10, "older"));
        assert_eq!((repository.comparisons().len(), repository.next_poll()), (0, at(20)));
        assert_eq!(repository.outdated_subscribers().len(), 1);

        repository.record_listing(listing(20, "newer"));
        assert_eq!(repository.comparisons(), [("newer".into(), base.clone())].into());
        repository.record_comparison("newer", &base, &Ok(true));
        let found = NewCommit { base, commit: "newer".into(), is_relevant: true };
        assert_eq!(
            (repository.outdated_subscribers().len(), repository.outdated_subscribers().len()),
            (1, 0)
        );
        assert_eq!((repository.comparisons().len(), repository.next_poll()), (0, at(3620)));
        assert_eq!(all.subscribe(&name, Some(wanted.clone())).0.unwrap().new_commit, Some(found));

        assert!(all.record_push(&push_key("git@forge.test:b.git").unwrap(), at(30)).is_empty());
        assert_eq!(all.record_push(&push_key("git@forge.test:a.git").unwrap(), at(30)).len(), 1);
        assert_eq!(all.get(&wanted.repository).unwrap().next_poll(), at(21));

        all.subscribe(&name, None);
        assert!(all.get(&wanted.repository).is_none() && all.by_subscriber.is_empty());
    }

    #[test]
    fn an_overdue_poll_is_a_failure_until_it_is_made_and_hides_no_error() {
        let mut all = Repositories::default();
        let name = Subscriber::Configuration(ObjectName::new("a", "c"));
        let wanted = subscription("a", "https://forge.test/a", None);
        all.subscribe(&name, Some(wanted.clone()));
        let refused = || Listing { at: at(0), refs: Err(PollResult::failed("Refused.")) };
        for (listing, is_overdue, is_changed, message) in [
            (None, true, true, "Late."),
            (Some(listing(0, "a")), false, true, ""),
            (None, true, true, "Late."),
            (Some(refused()), false, true, "Refused."),
            (None, true, false, "Refused."),
        ] {
            let repository = all.get(&wanted.repository).unwrap();
            listing.into_iter().for_each(|listing| repository.record_listing(listing));
            repository.delay = is_overdue.then(|| PollResult::failed("Late."));
            assert_eq!(repository.outdated_subscribers().len(), usize::from(is_changed), "{message}");
            assert_eq!(all.subscribe(&name, Some(wanted.clone())).0.unwrap().result.message, message);
        }
    }

    #[test]
    fn a_comparison_that_fails_concerns_only_those_who_need_it() {
        let mut all = Repositories::default();
        let [broken, sound] = ["broken", "sound"].map(|name| {
            let base = Some(Base { commit: name.into(), since: at(0), paths: Default::default() });
            (
                Subscriber::Configuration(ObjectName::new("a", name)),
                CommitSubscription { base, ..subscription("a", "https://forge.test/a", None) },
            )
        });
        for (name, wanted) in [&broken, &sound] {
            all.subscribe(name, Some(wanted.clone()));
        }
        let repository = all.get(&sound.1.repository).unwrap();
        repository.record_listing(listing(10, "new"));
        repository.record_comparison("new", broken.1.base.as_ref().unwrap(), &Err("Too large.".into()));
        assert_eq!((repository.comparisons().len(), repository.next_poll()), (1, at(70)));
        let reasons =
            [broken, sound].map(|(name, wanted)| all.subscribe(&name, Some(wanted)).0.unwrap().result.reason);
        assert_eq!(reasons, [PollReason::PollFailed, PollReason::Succeeded]);
    }
}
