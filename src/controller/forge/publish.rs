//! Keeping one account's comment and commit statuses on each pull request up to date.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;

use super::account::{Account, Subscribers};
use super::touches::{Answer, Touches};
use crate::api::names::ObjectName;
use crate::api::{CommentStyle, ForgeReason};
use crate::controller::runtime::context::Context;
use crate::model::ledger::{ForgeHealth, PullRequest};
use crate::model::links::{Screen, link};
use crate::model::pull_request::comment::{self, Fold};
use crate::model::pull_request::row::{Row, State};
use crate::model::pull_request::{News, Sighting, Subscription, texts};
use crate::model::run_history::{self, Part};
use crate::remote::forge::{Client, Failure, User};
use crate::store::objects;

/// A comment is left alone from this long before its Configurations begin to forget the merge.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(1);
/// No more than this many could have room in a comment.
const MAX_FOLDS: usize = 60;

/// What there is to say on one pull request.
#[derive(Clone, Default, PartialEq)]
pub struct Page {
    head: String,
    rows: Vec<Row>,
    is_merged: bool,
    /// It may touch a Configuration that has no row.
    is_incomplete: bool,
    /// Git, or the first poll with some token, has yet to say what it touches. Until then the forge goes on showing what it does.
    is_undecided: bool,
}

/// What the forge is known to show, by pull request.
#[derive(Default)]
pub struct Board(BTreeMap<u32, Shown>);

#[derive(Default)]
struct Shown {
    comment: Option<u64>,
    page: Option<Page>,
    /// By name: the commit, the state and the description.
    statuses: BTreeMap<String, (String, State, String)>,
}

/// A row is pending until its Configuration has a result for that very head, so that nothing passes too early.
pub fn pages(
    account: &Account,
    touches: &Touches,
    subscribers: &Subscribers,
    news: &BTreeMap<&ObjectName, News>,
) -> BTreeMap<u32, Page> {
    let (mut pages, now) = (BTreeMap::<u32, Page>::new(), Timestamp::now());
    let Some(listing) = &account.listing else { return pages };
    for (name, subscriber) in subscribers {
        let (subscription, entries) = (&subscriber.subscription, &subscriber.entries);
        let row = |entry| Row { configuration: (*name).clone(), style: listing.style(subscription), entry };
        let sighting = |number| news.get(name)?.sightings.get(number);
        for (number, open) in listing
            .open
            .iter()
            .filter(|(_, it)| it.refusal.is_none() && listing.is_against(&it.request, subscription))
        {
            let (page, request) = (pages.entry(*number).or_default(), &open.request);
            page.head.clone_from(&request.head);
            let answer = touches.get(request, subscription);
            // One that has not been told anything yet has no sightings, even of what git has answered.
            page.is_undecided |= answer == Some(&Answer::Pending) || !news.contains_key(name);
            if matches!(sighting(number), Some(Sighting::Touching { .. })) {
                let entry = entries.get(number).filter(|it| it.head == request.head).cloned();
                page.rows.push(row(
                    entry.unwrap_or_else(|| PullRequest::new(request.url.clone(), request.head.clone()))
                ));
            } else {
                page.is_incomplete |= answer != Some(&Answer::Untouched);
            }
        }
        for (number, entry) in entries.iter().filter(|(number, _)| !listing.open.contains_key(number)) {
            let sighted = if let Some(Sighting::Touching { merge, .. }) = sighting(number) {
                merge.as_ref()
            } else {
                None
            };
            let Some(merge) = entry
                .merge
                .as_ref()
                .or(sighted)
                .filter(|it| it.expires_at().duration_since(now) > EXPIRY_MARGIN)
            else {
                continue;
            };
            let page = pages.entry(*number).or_default();
            (page.head, page.is_merged) = (entry.head.clone(), true);
            page.rows.push(row(PullRequest { merge: Some(merge.clone()), ..entry.clone() }));
        }
    }
    // That the plan is shown is no reason to show it again.
    let previews = pages.values_mut().flat_map(|it| &mut it.rows).filter_map(|it| it.entry.preview.as_mut());
    previews.for_each(|it| it.shown_at = None);
    pages
}

impl Board {
    pub fn shown_run(&self, number: u32, configuration: &ObjectName) -> Option<u32> {
        let mut rows = self.0.get(&number)?.page.iter().filter(|it| !it.is_merged).flat_map(|it| &it.rows);
        Some(rows.find(|it| it.configuration == *configuration)?.entry.preview.as_ref()?.run)
    }

    /// One pull request that is refused, such as a locked one, holds up no other.
    pub async fn publish(
        &mut self,
        context: &Context,
        account: &mut Account,
        writer: &Subscription,
        pages: BTreeMap<u32, Page>,
    ) -> Result<(), Failure> {
        self.0.retain(|number, _| pages.contains_key(number));
        let (Some(connection), Some(user)) = (account.connection(), account.user.clone()) else {
            return Ok(());
        };
        let (mut client, mut result) = (connection.client(writer, &mut account.http), Ok(()));
        let held_back: BTreeSet<_> = pages.values().filter(|it| it.is_undecided).map(|it| &it.head).collect();
        for (number, page) in pages.iter().rev().filter(|(_, it)| !held_back.contains(&it.head)) {
            let shown = self.0.entry(*number).or_default();
            result = result.and(shown.update_comment(context, &mut client, &user, *number, page).await);
            let overall = overall(pages.values().filter(|it| it.head == page.head && !it.is_merged));
            result = result.and(shown.update_statuses(&mut client, &user, page, overall).await);
        }
        result
    }
}

impl Shown {
    async fn update_comment(
        &mut self,
        context: &Context,
        client: &mut Client<'_>,
        user: &User,
        number: u32,
        page: &Page,
    ) -> Result<(), Failure> {
        // A Configuration that has forgotten a merge, or is deleted, must not take its plan out of the record.
        let has_only_lost_rows =
            |before: &Page| before.is_merged && page.rows.iter().all(|it| before.rows.contains(it));
        if self.page.as_ref().is_some_and(|it| it == page || has_only_lost_rows(it))
            || (page.rows.is_empty() && self.comment.is_none())
        {
            return Ok(());
        }
        let link = |it: &Row| {
            link(
                context.settings.console_url.as_deref(),
                &it.configuration,
                Screen::PlanOfPullRequest(number),
            )
        };
        let body = comment::render(&page.head, &page.rows, &folds(context, number, page).await?, &link);
        // After a write that has failed, nobody knows whether it was made.
        let (mut id, mut is_current) = (self.comment.take(), false);
        if id.is_none() {
            let own = client.own_comments(number, user).await?;
            // An earlier leader's last request may have landed after its successor had looked.
            for extra in own.iter().skip(1) {
                client.delete_comment(number, extra.id).await?;
            }
            id = own.first().map(|it| it.id);
            is_current =
                own.first().and_then(|it| it.body.as_deref()).is_some_and(|it| it.trim() == body.trim());
        }
        if !is_current {
            id = Some(match client.put_comment(number, id, &body).await {
                Err(failure) if failure.is_not_found() && id.is_some() => {
                    client.put_comment(number, None, &body).await?
                }
                result => result?,
            });
        }
        (self.comment, self.page) = (id, Some(page.clone()));
        Ok(())
    }

    async fn update_statuses(
        &mut self,
        client: &mut Client<'_>,
        user: &User,
        page: &Page,
        overall: (State, String),
    ) -> Result<(), Failure> {
        let each = page
            .rows
            .iter()
            .map(|it| (format!("terraform/{}", it.configuration), (it.state(), it.description())));
        for (name, (state, description)) in
            each.chain([(format!("terraform ({})", user.name), overall)]).filter(|_| !page.is_merged)
        {
            let status = (page.head.clone(), state, description);
            if self.statuses.get(&name) != Some(&status) {
                client.set_status(&status.0, &name, status.1, &status.2).await?;
                self.statuses.insert(name, status);
            }
        }
        Ok(())
    }
}

/// A status that a branch requires must be on every pull request, so there is also one for all together. It belongs
/// to the commit, which several `pages` may share.
fn overall<'a>(pages: impl Iterator<Item = &'a Page>) -> (State, String) {
    let states =
        |it: &'a Page| it.rows.iter().map(Row::state).chain(it.is_incomplete.then_some(State::Pending));
    let states: Vec<_> = pages.flat_map(states).collect();
    let fine = states.iter().filter(|it| **it == State::Success).count();
    match states.iter().max() {
        None => (State::Success, "It touches no Configuration".into()),
        Some(worst) => (*worst, format!("{fine} of {} plans are fine", states.len())),
    }
}

async fn folds(context: &Context, number: u32, page: &Page) -> Result<Vec<Fold>, Failure> {
    let mut folds = Vec::new();
    for row in page.rows.iter().filter(|it| it.style == CommentStyle::Plan) {
        let (preview, sequel) = (
            row.entry.preview.as_ref().filter(|it| it.has_changes),
            row.entry.sequel.as_ref().filter(|it| it.differs),
        );
        let mut data = BTreeMap::new();
        if preview.is_some() || sequel.is_some() {
            let secret = objects::get::<Secret>(&context.client, &row.configuration.report()).await;
            let unread = |error| {
                ForgeHealth::new(ForgeReason::RequestFailed, format!("A plan cannot be read: {error}."))
            };
            data = secret.map_err(unread)?.and_then(|it| it.data).unwrap_or_default();
        }
        let shown = preview.map(|it| {
            texts::text(&data, number, texts::Part::Plan)
                .filter(|_| texts::run(&data, number) == Some(it.run))
                .unwrap_or("There was no room to keep this plan.".into())
        });
        let later = sequel.and_then(|it| run_history::text(&data, it.run, Part::Plan));
        folds.extend(Fold::all_of(row, number, shown.as_deref(), later.as_deref()));
        if folds.len() > MAX_FOLDS {
            break;
        }
    }
    Ok(folds)
}
