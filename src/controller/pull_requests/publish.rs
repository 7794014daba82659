//! Keeping one account's comment and commit statuses on each pull request up to date.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;

use super::pages::{Page, overall};
use super::session::ForgeSession;
use super::statuses::{Statuses, Wanted};
use crate::api::names::ObjectName;
use crate::api::{CommentStyle, Forge, ForgeReason};
use crate::controller::context::Context;
use crate::model::ledger::ForgeHealth;
use crate::model::notification::links::{Screen, link};
use crate::model::pull_request::comment::{self, DetailsSection};
use crate::model::pull_request::row::{Row, State};
use crate::model::pull_request::{PullRequestSubscription, texts};
use crate::model::run::history::{self, Part};
use crate::remote::forge::{Client, Failure, Urgency, User};
use crate::store::objects;

/// No more folds than this fit in a comment.
const MAX_FOLDS: usize = 60;
/// How often the comment is edited while many Configurations are planning, and how soon a deferred write is
/// retried.
const PACE: SignedDuration = SignedDuration::from_secs(15);
const STATUSES_ARE_REFUSED: &str = "\nGitLab refuses commit statuses here. If the source branch is protected, allow this \
                                    account to merge into it.\n";

/// What the forge is known to show.
#[derive(Default)]
pub struct Publisher {
    pull_requests: BTreeMap<u32, Shown>,
    /// By the commit in the merge queue.
    queued: BTreeMap<String, Statuses>,
    /// When to resume the deferred writes.
    pub resume_at: Option<Timestamp>,
}

#[derive(Default)]
struct Shown {
    comment: Option<u64>,
    commented_at: Option<Timestamp>,
    /// `None` until the comment has been looked for.
    page: Option<Page>,
    statuses: Statuses,
}

impl Publisher {
    pub fn shown_run(&self, number: u32, configuration: &ObjectName) -> Option<u32> {
        let page = self.pull_requests.get(&number)?.page.as_ref().filter(|page| !page.is_merged)?;
        Some(page.rows.iter().find(|row| row.configuration == *configuration)?.entry.preview.as_ref()?.run)
    }

    /// A pull request whose writes are refused, such as a locked one, blocks no other pull request.
    pub async fn publish(
        &mut self,
        context: &Context,
        account: &mut ForgeSession,
        writer: &PullRequestSubscription,
        pages: BTreeMap<u32, Page>,
    ) -> Result<(), Failure> {
        let queued = account.listing.as_ref().map(|listing| listing.queued.clone()).unwrap_or_default();
        self.pull_requests.retain(|number, _| pages.contains_key(number));
        self.queued.retain(|commit, _| queued.contains(commit));
        let (Some(connection), Some(user)) = (account.connection(), account.user.clone()) else {
            return Ok(());
        };
        let mut client = connection.client(writer, &mut account.http);
        let mut results = Vec::new();
        for commit in &queued {
            let overall = (State::Success, "Not planned again in the merge queue".into());
            let wanted = Wanted { commit, pull_request: None, overall, each: Vec::new() };
            results.push(
                self.queued.entry(commit.clone()).or_default().update(&mut client, &user, wanted).await,
            );
        }
        let held_back: BTreeSet<_> =
            pages.values().filter(|page| page.is_undecided).map(|page| &page.head).collect();
        // Anyone can open a pull request that is not planned, so unplanned pull requests come last.
        let mut due: Vec<_> =
            pages.iter().rev().filter(|(_, page)| !held_back.contains(&page.head)).collect();
        due.sort_by_key(|(_, page)| page.refusal.is_some());
        for (number, page) in due {
            let others = pages.iter().filter(|(other, other_page)| {
                *other != number && other_page.head == page.head && !other_page.is_merged
            });
            let sharing: Vec<_> = others.map(|(_, page)| page).collect();
            let shown = self.pull_requests.entry(*number).or_default();
            results.push(shown.update(context, &mut client, &user, (*number, page), &sharing).await);
        }
        let is_behind = results.iter().any(|result| matches!(result, Ok(false)));
        self.resume_at = if is_behind { Timestamp::now().checked_add(PACE).ok() } else { None };
        results.into_iter().try_for_each(|result| result.map(drop))
    }
}

impl Shown {
    /// `sharing` are the other open pull requests with the same head. Returns `false` if some writes are
    /// deferred.
    async fn update(
        &mut self,
        context: &Context,
        client: &mut Client<'_>,
        user: &User,
        (number, page): (u32, &Page),
        sharing: &[&Page],
    ) -> Result<bool, Failure> {
        let commented = self.update_comment(context, client, user, number, page).await;
        let is_needless = if page.is_merged {
            !sharing.is_empty() || !(page.has_failed_since_merge() || self.statuses.has_any_but_success())
        } else {
            // GitLab requires no status by name, and would put this status into a pipeline of our own branch
            // with the same name as the fork's branch.
            page.is_fork && client.forge() == Forge::GitLab
        };
        if is_needless {
            return commented;
        }
        let mut page = page.clone();
        if commented.is_err() {
            page.unconfirmed.clear();
        }
        let overall = overall(&[&[&page], sharing].concat());
        let wanted = Wanted {
            commit: &page.head,
            pull_request: Some(number),
            overall,
            each: page.statuses().collect(),
        };
        let was_refused = self.statuses.is_refused;
        let is_complete = self.statuses.update(client, user, wanted).await?;
        if self.statuses.is_refused && !was_refused {
            self.page = None;
            return self.update_comment(context, client, user, number, &page).await;
        }
        Ok(commented? && is_complete)
    }

    async fn update_comment(
        &mut self,
        context: &Context,
        client: &mut Client<'_>,
        user: &User,
        number: u32,
        page: &Page,
    ) -> Result<bool, Failure> {
        // A Configuration that has forgotten a merge, or is deleted, must not take its plan out of the record.
        let has_only_lost_rows =
            |before: &Page| before.is_merged && page.rows.iter().all(|row| before.rows.contains(row));
        let has_nothing_to_say = page.is_empty() && self.page.is_some() && self.comment.is_none();
        if self
            .page
            .as_ref()
            .is_some_and(|before| before.has_same_comment(page) || has_only_lost_rows(before))
            || page.refusal.is_some()
            || has_nothing_to_say
        {
            return Ok(true);
        }
        let is_recent = self.commented_at.is_some_and(|at| Timestamp::now().duration_since(at) < PACE);
        if !client.may_write(Urgency::High) || (is_recent && page.is_large() && page.is_planning()) {
            return Ok(false);
        }
        let console = context.settings.console_url.as_deref();
        let link = |row: &Row| link(console, &row.configuration, Screen::PlanOfPullRequest(number));
        let mut body = comment::render(
            &page.head,
            &page.rows,
            &page.unplannable,
            &folds(context, number, page).await?,
            &link,
        );
        if self.statuses.is_refused {
            body += STATUSES_ARE_REFUSED;
        }
        // A write that has failed may or may not have been made.
        self.page = None;
        let mut id = self.comment.take();
        let mut is_current = false;
        if id.is_none() {
            let own = client.own_comments(number, user).await?;
            // An earlier leader's last request may have landed after its successor had looked.
            for extra in own.iter().skip(1) {
                client.delete_comment(number, extra.id).await?;
            }
            id = own.first().map(|comment| comment.id);
            is_current = match own.first() {
                Some(comment) => {
                    comment.body.as_deref().is_some_and(|existing| existing.trim() == body.trim())
                }
                None => page.is_empty(),
            };
        }
        if !is_current {
            id = Some(match client.put_comment(number, id, &body).await {
                Err(failure) if failure.is_not_found() && id.is_some() => {
                    client.put_comment(number, None, &body).await?
                }
                result => result?,
            });
        }
        (self.comment, self.page, self.commented_at) = (id, Some(page.clone()), Some(Timestamp::now()));
        Ok(true)
    }
}

async fn folds(context: &Context, number: u32, page: &Page) -> Result<Vec<DetailsSection>, Failure> {
    let mut folds = Vec::new();
    for row in page.rows.iter().filter(|row| row.style == CommentStyle::Plan) {
        let preview = row.entry.preview.as_ref().filter(|preview| preview.has_changes);
        let post_merge_apply = row.entry.post_merge_apply.as_ref().filter(|apply| apply.differs);
        let mut data = BTreeMap::new();
        if preview.is_some() || post_merge_apply.is_some() {
            let secret = objects::get::<Secret>(&context.client, &row.configuration.report()).await;
            let unread = |error| {
                ForgeHealth::new(ForgeReason::RequestFailed, format!("A plan cannot be read: {error}."))
            };
            data = secret.map_err(unread)?.and_then(|secret| secret.data).unwrap_or_default();
        }
        let shown = preview.map(|preview| {
            let is_same_run = texts::run(&data, number) == Some(preview.run);
            let text = if is_same_run { texts::text(&data, number, texts::Part::Plan) } else { None };
            text.unwrap_or("There was no room to keep this plan.".into())
        });
        let later = post_merge_apply.and_then(|apply| history::text(&data, apply.run, Part::Plan));
        folds.extend(DetailsSection::all_of(row, number, shown.as_deref(), later.as_deref()));
        if folds.len() > MAX_FOLDS {
            break;
        }
    }
    Ok(folds)
}
