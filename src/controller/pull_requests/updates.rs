//! Builds the update for one Configuration from what was read from the forge with a token. Pure.

use std::collections::BTreeMap;

use super::projects::Subscriber;
use super::session::ForgeSession;
use super::touches::{Answer, TouchedPaths};
use crate::api::ForgeReason;
use crate::api::names::ObjectName;
use crate::model::ledger::{ForgeHealth, PullRequests};
use crate::model::pull_request::set::{Part, SetView};
use crate::model::pull_request::{ForgeUpdate, PullRequestUpdate, Touching};
use crate::remote::forge::{Request, RequestState};
use crate::text;

/// The update lacks what [`complete`] adds. The first update waits until git has answered, so that no pull
/// request is missing.
pub fn build(
    account: &ForgeSession,
    touches: &TouchedPaths,
    (name, Subscriber { subscription, entries, update: previous }): (&ObjectName, &Subscriber),
    set: &SetView,
) -> Option<ForgeUpdate> {
    let mut updates = BTreeMap::new();
    let mut passed_over = Vec::new();
    let mut failure = None;
    let touching = |request: &Request| {
        let fate = match set.part(&name.name, &request.head) {
            Some(Ok(Part::Fate(fate))) => Some(fate.clone()),
            Some(Ok(_)) => None,
            None | Some(Err(_)) => entries.get(&request.number).and_then(|entry| entry.fate.clone()),
        };
        Touching { url: request.url.clone(), head: request.head.clone(), fate, ..Touching::default() }
    };
    if let Some(listing) = &account.listing {
        let mut room = PullRequests::MAX_OPEN;
        for (number, open) in listing.open.iter().rev() {
            let is_ours = listing.is_against(&open.request, subscription);
            let answer = if is_ours && open.refusal.is_none() {
                touches.get(&open.request, (name, subscription), set)
            } else {
                None
            };
            let is_touching = match answer {
                Some(Answer::Failed(why)) => {
                    failure = Some(format!("It is not known what pull request {number} touches. {why}"));
                    continue;
                }
                // A pull request that touched a Configuration almost always still does, so the run can start
                // while git checks.
                Some(Answer::Pending) => match previous.as_ref()?.updates.get(number) {
                    Some(PullRequestUpdate::Touching(before)) if before.merge.is_none() => true,
                    _ => continue,
                },
                Some(Answer::Touched) => true,
                Some(Answer::Untouched) | None => false,
            };
            let refusal = if is_ours && open.refusal.is_some() {
                open.refusal
            } else if is_touching && room == 0 {
                Some("beyond the newest 30")
            } else {
                None
            };
            passed_over.extend(refusal.map(|why| format!("{number} ({why})")));
            if is_touching && room > 0 {
                room -= 1;
                let command = open.commands.last_for(&name.name, &subscription.path);
                updates.insert(
                    *number,
                    PullRequestUpdate::Touching(Touching { command, ..touching(&open.request) }.into()),
                );
            } else if entries.contains_key(number) {
                updates.insert(*number, PullRequestUpdate::Gone);
            }
        }
        for (number, (request, fate)) in
            listing.ended.iter().filter(|(number, _)| entries.contains_key(number))
        {
            let update = if let RequestState::Merged(merge) = fate
                && listing.is_against(request, subscription)
            {
                PullRequestUpdate::Touching(
                    Touching { merge: Some(merge.clone()), ..touching(request) }.into(),
                )
            } else {
                PullRequestUpdate::Gone
            };
            updates.insert(*number, update);
        }
    }
    let message = match &passed_over[..] {
        [] => "The forge answers.".into(),
        numbers => {
            format!("The forge answers. These pull requests are not planned: {}.", text::list(numbers, 5))
        }
    };
    let health = match failure {
        Some(why) => ForgeHealth::new(ForgeReason::RequestFailed, why),
        None => ForgeHealth::new(ForgeReason::Succeeded, message),
    };
    let awaits_rollout =
        set.member(&name.name).is_some_and(|member| member.awaits_rollout) && !entries.is_empty();
    Some(ForgeUpdate { health, account: account.user.as_ref().map(|user| user.id), updates, awaits_rollout })
}

/// Adds what writing to the forge can change. `shown_run` gives the run whose plan a request's comment has.
pub fn complete(
    update: &ForgeUpdate,
    account: &ForgeSession,
    shown_run: impl Fn(u32) -> Option<u32>,
) -> ForgeUpdate {
    let mut completed =
        ForgeUpdate { health: account.failure().unwrap_or(&update.health).clone(), ..update.clone() };
    for (number, update) in &mut completed.updates {
        if let PullRequestUpdate::Touching(touching) = update {
            touching.shown_run = shown_run(*number);
        }
    }
    completed
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::Timestamp;
    use serde_json::json;

    use super::*;
    use crate::api::CommentStyle;
    use crate::controller::pull_requests::session::{Listing, Open};
    use crate::controller::pull_requests::touches::questions;
    use crate::model::poll;
    use crate::model::pull_request::{Project, PullRequestSubscription};

    fn touching(head: &str) -> PullRequestUpdate {
        PullRequestUpdate::Touching(Touching { head: head.into(), ..Touching::default() }.into())
    }

    /// A subscriber that follows `main`. `previous` is the last update it received for pull request 1.
    fn subscriber(previous: Option<PullRequestUpdate>) -> Subscriber {
        let url = "https://forge.test/a/b.git";
        let name = ObjectName::new("shop", "forge");
        let options = serde_json::from_value(json!({"forge": "gitea", "secretRef": {"name": "forge"}}));
        let git = poll::CommitSubscription {
            repository: name.clone(),
            url: url.into(),
            secret: None,
            refspec: "refs/heads/main".into(),
            interval: Default::default(),
            paths: Default::default(),
            base: None,
        };
        let subscription = PullRequestSubscription {
            project: Project::new(url, &options.unwrap()).unwrap(),
            secret: name,
            login: String::new(),
            last_account: None,
            branch: Some("main".into()),
            style: Some(CommentStyle::Plan),
            git,
            path: String::new(),
            set: None,
            dependencies: Default::default(),
            producers: Default::default(),
        };
        let update = ForgeUpdate {
            health: ForgeHealth::new(ForgeReason::Succeeded, ""),
            account: None,
            awaits_rollout: false,
            updates: previous.into_iter().map(|update| (1, update)).collect(),
        };
        Subscriber { subscription: subscription.into(), entries: Arc::default(), update: Some(update.into()) }
    }

    #[test]
    fn a_new_head_is_told_early_only_for_a_request_that_was_planned_and_still_may_be() {
        for (previous, base, refusal, expected) in [
            (Some(touching("old")), "main", None, Some(touching("new"))),
            (Some(touching("old")), "main", Some("by someone who may not write"), None),
            (Some(touching("old")), "other", None, None),
            (Some(PullRequestUpdate::Gone), "main", None, None),
            (None, "main", None, None),
        ] {
            let request = Request {
                number: 1,
                url: String::new(),
                head: "new".into(),
                base: base.into(),
                is_fork: false,
                author: None,
                activity: String::new(),
            };
            let mut account = ForgeSession::default();
            let open = &mut account.listing.insert(Listing::default()).open;
            open.insert(
                1,
                Open { request, refusal, judged_at: Timestamp::UNIX_EPOCH, commands: Default::default() },
            );
            let subscriber = subscriber(previous);
            let pending = questions(&account, &subscriber.subscription)
                .map(|(_, question)| (question, Answer::Pending));
            let touches: TouchedPaths = pending.collect();
            let build = |subscriber| {
                build(&account, &touches, (&ObjectName::new("shop", "c"), &subscriber), &SetView::Absent)
            };
            let updates = build(subscriber.clone()).unwrap().updates;
            assert_eq!(updates.get(&1), expected.as_ref(), "{base} {refusal:?}");
            let first = build(Subscriber { update: None, ..subscriber });
            assert_eq!(first.is_none(), base == "main" && refusal.is_none());
        }
    }
}
