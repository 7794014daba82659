//! The content of each pull request's comment and commit statuses. Pure.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::places::places;
use super::projects::Followed;
use super::session::{ForgeSession, Subscribers};
use super::touches::{Answer, TouchedPaths};
use crate::api::names::ObjectName;
use crate::model::ledger::{PullRequest, PullRequests};
use crate::model::pull_request::ForgeUpdate;
use crate::model::pull_request::row::{Row, State};
use crate::model::pull_request::set::Part;

/// A comment is no longer edited from this long before the merge expires in the Configurations' ledgers.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(1);
/// With more rows, progress is reported sparingly, since each write counts against the forge's limits.
const MANY_ROWS: usize = 10;

/// The content to publish on one pull request.
#[derive(Clone, Default, PartialEq)]
pub struct Page {
    pub head: String,
    pub rows: Vec<Row>,
    /// The new modules that can get no Configuration.
    pub unplannable: Vec<String>,
    pub is_merged: bool,
    pub is_fork: bool,
    /// Why the pull request is not planned at all. Such a pull request gets no comment.
    pub refusal: Option<&'static str>,
    /// The pull request may touch a Configuration that has no row.
    is_incomplete: bool,
    /// The pull request touches a Configuration that already follows as many newer pull requests as allowed.
    is_beyond_limit: bool,
    /// Git, or the first poll with some token, has not yet reported what the pull request touches. Until then
    /// the forge's comment and statuses stay unchanged.
    pub is_undecided: bool,
    /// The Configurations whose ledger does not yet record that the comment has their plan. A merge approves
    /// a plan only if the ledger records this, and a forge may merge as soon as a status succeeds. So until
    /// then the status of these Configurations is pending.
    pub unconfirmed: BTreeSet<ObjectName>,
}

/// A row is pending until its Configuration has a result for that very head, so that nothing passes too early.
pub fn pages(
    account: &ForgeSession,
    touches: &TouchedPaths,
    followed: &Followed,
    subscribers: &Subscribers,
    latest: &BTreeMap<&ObjectName, ForgeUpdate>,
    now: Timestamp,
) -> BTreeMap<u32, Page> {
    let mut pages = BTreeMap::<u32, Page>::new();
    let Some(listing) = &account.listing else { return pages };
    let is_quiet =
        listing.open.is_empty() && subscribers.iter().all(|(_, subscriber)| subscriber.entries.is_empty());
    let places = if is_quiet { BTreeMap::new() } else { places(followed, subscribers) };
    let mut examined = BTreeSet::new();
    for (name, subscriber) in subscribers {
        let subscription = &subscriber.subscription;
        let entries = &subscriber.entries;
        let set = followed.view_for(subscription);
        let place = || places.get(name).cloned().unwrap_or_default();
        let row = |entry| Row {
            configuration: (*name).clone(),
            style: listing.style(subscription),
            entry,
            place: place(),
        };
        let update = |number| latest.get(name)?.updates.get(number)?.touching();
        for (number, open) in &listing.open {
            let request = &open.request;
            if request.head.is_empty() || !listing.is_against(request, subscription) {
                continue;
            }
            let page = pages.entry(*number).or_default();
            (page.head, page.is_fork, page.refusal) = (request.head.clone(), request.is_fork, open.refusal);
            if open.refusal.is_some() {
                continue;
            }
            if let Some(changes) =
                set.changes(&request.head).filter(|_| examined.insert((*number, &subscription.set)))
            {
                page.unplannable.extend_from_slice(&changes.unplannable);
                let mut added = changes.parts.iter().filter(|(_, part)| **part == Part::Added);
                page.is_incomplete |=
                    added.any(|(member, _)| !followed.subscribers.contains_key(&name.beside(member)));
            }
            let answer = touches.get(request, (name, subscription), set);
            // A Configuration that has had no update yet has seen no pull request, even if git has answered.
            page.is_undecided |= answer == Some(Answer::Pending) || !latest.contains_key(name);
            match (update(number), answer) {
                (Some(touching), _) => {
                    let entry = entries.get(number).filter(|entry| touching.is_recorded_in(entry)).cloned();
                    page.rows
                        .push(row(entry
                            .unwrap_or_else(|| PullRequest::new(request.url.clone(), request.head.clone()))));
                }
                (_, Some(Answer::Untouched)) => {}
                (_, Some(Answer::Touched)) if entries.len() >= PullRequests::MAX_OPEN => {
                    page.is_beyond_limit = true
                }
                _ => page.is_incomplete = true,
            }
        }
        for (number, entry) in entries.iter().filter(|(number, _)| !listing.open.contains_key(number)) {
            let sighted = update(number).and_then(|touching| touching.merge.as_ref());
            let merge = entry.merge.as_ref().or(sighted);
            let Some(merge) = merge.filter(|merge| merge.expires_at().duration_since(now) > EXPIRY_MARGIN)
            else {
                continue;
            };
            let page = pages.entry(*number).or_default();
            (page.head, page.is_merged) = (entry.head.clone(), true);
            page.rows.push(row(PullRequest { merge: Some(merge.clone()), ..entry.clone() }));
        }
    }
    for Page { rows, unconfirmed, is_merged, .. } in pages.values_mut() {
        rows.sort_by_key(|row| (row.place.stage.as_ref().map(|(index, _)| *index), row.place.wave));
        for row in rows {
            // The rows omit `shown_at`, because showing a plan must not cause the plan to be shown again.
            let is_unconfirmed =
                row.entry.preview.as_mut().is_some_and(|preview| preview.shown_at.take().is_none());
            unconfirmed.extend((is_unconfirmed && !*is_merged).then(|| row.configuration.clone()));
        }
    }
    pages
}

impl Page {
    pub fn has_same_comment(&self, other: &Self) -> bool {
        (&self.head, &self.rows, &self.unplannable, self.is_merged)
            == (&other.head, &other.rows, &other.unplannable, other.is_merged)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.unplannable.is_empty()
    }

    pub fn is_large(&self) -> bool {
        self.rows.len() > MANY_ROWS
    }

    pub fn is_planning(&self) -> bool {
        self.rows.iter().any(|row| row.state() == State::Pending)
    }

    pub fn has_failed_since_merge(&self) -> bool {
        self.rows.iter().any(|row| {
            row.entry
                .post_merge_apply
                .as_ref()
                .is_some_and(|post_merge_apply| post_merge_apply.failure.is_some())
        })
    }

    fn state_of(&self, row: &Row) -> State {
        if self.unconfirmed.contains(&row.configuration) {
            row.state().max(State::Pending)
        } else {
            row.state()
        }
    }

    /// The name, the state and the description of each Configuration's status that is worth a write.
    pub fn statuses(&self) -> impl Iterator<Item = (String, State, String)> {
        let is_worth_writing = |row: &&Row| {
            self.state_of(row) != State::Pending || (row.state() == State::Pending && !self.is_large())
        };
        let rows = self.rows.iter().filter(is_worth_writing);
        rows.map(|row| (format!("terraform/{}", row.configuration), self.state_of(row), row.description()))
    }
}

/// A status that a branch requires must be on every pull request and must reach a final state, so there is
/// also one status for all Configurations together. That status belongs to the commit, which several `pages`
/// may share.
pub fn overall(pages: &[&Page]) -> (State, String) {
    let states = pages.iter().flat_map(|page| {
        page.rows.iter().map(|row| page.state_of(row)).chain(page.is_incomplete.then_some(State::Pending))
    });
    let states: Vec<_> = states.collect();
    let fine = states.iter().filter(|state| **state == State::Success).count();
    let refusal = pages.iter().map(|page| page.refusal).min().flatten();
    if pages.iter().any(|page| page.is_beyond_limit) {
        return (
            State::Failure,
            format!("Not planned: it is beyond the newest {} that are open", PullRequests::MAX_OPEN),
        );
    }
    if pages.iter().any(|page| !page.unplannable.is_empty()) {
        return (State::Failure, "A new module cannot be planned".into());
    }
    match states.iter().max() {
        None if let Some(why) = refusal => (State::Success, format!("Not planned: it is {why}")),
        None => (State::Success, "It changes no module. Edits of manifests are not planned here".into()),
        Some(State::Pending) => (State::Pending, "Planning".into()),
        Some(State::Failure) if pages.iter().any(|page| page.is_merged && page.has_failed_since_merge()) => {
            (State::Failure, "A run failed after the merge".into())
        }
        Some(worst) => (*worst, format!("{fine} of {} plans are fine", states.len())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::CommentStyle;

    fn planned(count: usize, entry: &serde_json::Value) -> Page {
        let row = |number| Row {
            configuration: ObjectName::new("shop", format!("c{number}")),
            style: CommentStyle::Plan,
            place: Default::default(),
            entry: serde_json::from_value(entry.clone()).unwrap(),
        };
        Page { rows: (0..count).map(row).collect(), ..Page::default() }
    }

    #[test]
    fn the_required_status_ends_and_says_why_there_is_no_plan() {
        let fork = Page { refusal: Some("from a fork"), ..Page::default() };
        assert_eq!(overall(&[&fork]), (State::Success, "Not planned: it is from a fork".into()));
        assert_eq!(overall(&[&Page { is_beyond_limit: true, ..Page::default() }]).0, State::Failure);
        // A stranger's pull request with the same commit must not pass the pull request being planned.
        assert_eq!(overall(&[&fork, &planned(1, &json!({"url": "", "head": ""}))]).0, State::Pending);
    }

    #[test]
    fn a_status_succeeds_only_once_the_ledger_knows_that_the_plan_is_shown() {
        let mut page = planned(
            1,
            &json!({"url": "", "head": "", "preview": {"run": 2, "hasChanges": false, "basis": ""}}),
        );
        assert_eq!(overall(&[&page]).0, State::Success);
        page.unconfirmed.insert(ObjectName::new("shop", "c0"));
        assert_eq!((overall(&[&page]).0, page.statuses().count()), (State::Pending, 0));
    }

    #[test]
    fn many_configurations_get_no_pending_status_each() {
        let counts =
            [10, 100].map(|count| planned(count, &json!({"url": "", "head": ""})).statuses().count());
        assert_eq!(counts, [10, 0]);
    }
}
