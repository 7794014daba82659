//! The Notifier's reconciler. It delivers the messages in the outbox, oldest first, and removes each only once
//! the receiver has accepted it. It has a queue of its own, so no receiver can hold a Configuration up, and
//! it takes turns, so none can hold up the messages for another.

mod destination;
mod format;
mod http;

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tokio::time::Instant;

use self::destination::{Destination, Problem};
use self::http::{Failure, Sender};
use super::reporting::condition::condition;
use super::reporting::notice::Notice;
use super::reporting::{events, patches};
use super::runtime::clock;
use super::runtime::context::Context;
use super::runtime::leader_state::LeaderState;
use super::runtime::metrics::{Delivery, NotifierHealth};
use super::runtime::subject::{Kind, Subject, Version};
use super::runtime::turns::{Lane, Ticket};
use crate::api::names::ObjectName;
use crate::api::{Notifier, NotifierStatus};
use crate::model::notification::Notification;
use crate::remote::http::host_of;
use crate::store::{Result, objects, outbox};
use crate::text;

/// Beyond this the oldest messages are dropped, so that the Secret always has room for new ones.
const MAX_OUTBOX_BYTES: usize = 768 * 1024;
/// After this long, other Notifiers get a turn.
const TURN: Duration = Duration::from_secs(5);
const RETRY: std::ops::RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(300);

/// What one reconcile has done with the outbox.
#[derive(Default)]
struct Round<'a> {
    delivered: Vec<&'a str>,
    dropped: Vec<&'a str>,
    problem: Option<Problem>,
    /// Nothing was sent, since its turn has not come.
    is_waiting: bool,
}

pub async fn reconcile(
    context: &Context,
    leader: &LeaderState,
    name: &ObjectName,
) -> Result<Option<Duration>> {
    let (client, home) = (&context.client, &context.settings.own_namespace);
    let (interest, outbox_name) = (leader.notifiers.interests.renew(name), name.outbox(home));
    let ticket = leader.notifiers.ticket(&leader.turns.messages, name);
    let notifier = interest.read(Kind::Notifier, name, objects::get::<Notifier>(client, name)).await?;
    let Some(notifier) = notifier else {
        interest.settle(false);
        leader.note_notifier(name, None);
        return objects::remove::<Secret>(client, &outbox_name).await.map(|()| None);
    };
    let secret = interest
        .read(Kind::Secret, &notifier.secret(), objects::get::<Secret>(client, &notifier.secret()))
        .await?;
    let found =
        interest.read(Kind::Secret, &outbox_name, objects::get::<Secret>(client, &outbox_name)).await?;
    interest.settle(true);

    let messages = found.as_ref().map(outbox::messages).unwrap_or_default();
    let destination = Destination::of(&notifier, secret.as_ref(), &context.settings);
    let mut round = deliver(context, ticket, &name.namespace, destination, &messages).await;
    if round.is_waiting {
        round.problem = last_failure(&notifier);
    }
    let done = [&round.delivered[..], &round.dropped].concat();
    if !done.is_empty() {
        let subject = Subject::new(Kind::Secret, &outbox_name);
        let _held = leader.notifiers.hold_news(subject);
        let left = outbox::remove(client, &outbox_name, &done).await?;
        // Its own write must not set off another attempt, but a message that has come meanwhile must.
        if left.data.as_ref().map_or(0, |it| it.len()) + done.len() == messages.len() {
            interest.publish(subject, Some(Version::of(Kind::Secret, Some(&left.metadata))));
        }
    }
    // Made now, it cannot be refused by a quota when a message comes.
    if found.is_none() {
        match objects::create(client, &outbox::secret(name, home)).await {
            Err(error) if !error.is_passing() => {
                round.problem = Some(Problem::delivery(format!("Its outbox cannot be created: {error}.")))
            }
            result => drop(result?),
        }
    }
    context.metrics.count_notifications(Delivery::Delivered, round.delivered.len());
    context.metrics.count_notifications(Delivery::Dropped, round.dropped.len());

    let pending = messages.len() - done.len();
    leader.note_notifier(name, Some(NotifierHealth { pending, is_failing: round.problem.is_some() }));
    let status = show(context, &notifier, &round, pending).await?;
    Ok(match &round.problem {
        _ if round.is_waiting => None,
        None => (pending > 0).then_some(Duration::ZERO),
        // The longer it has been failing, the longer the pause.
        Some(problem) if problem.is_retried() => status.conditions.first().map(|ready| {
            let failing_for = clock::now().duration_since(ready.last_transition_time.0).unsigned_abs();
            failing_for.clamp(*RETRY.start(), *RETRY.end())
        }),
        Some(_) => None,
    })
}

/// It stands until the next attempt.
fn last_failure(notifier: &Notifier) -> Option<Problem> {
    let ready = notifier.status.as_ref()?.conditions.first()?;
    (ready.reason == Problem::DELIVERY).then(|| Problem::delivery(ready.message.clone()))
}

async fn deliver<'a>(
    context: &Context,
    mut ticket: Ticket<'_>,
    namespace: &str,
    destination: Result<Destination, Problem>,
    messages: &[(&'a str, usize, Option<Notification>)],
) -> Round<'a> {
    let (mut round, mut size) = (Round::default(), messages.iter().map(|it| it.1).sum::<usize>());
    let mut due = Vec::new();
    for (key, bytes, message) in messages {
        match message.as_ref().filter(|_| size <= MAX_OUTBOX_BYTES) {
            Some(message) => due.push((*key, message)),
            None => round.dropped.push(key),
        }
        size -= bytes;
    }
    let sender = match destination {
        Ok(_) if due.is_empty() => return round,
        Ok(destination) => {
            match ticket.ask(&Lane::new(namespace, &host_of(&destination.url)), clock::now()) {
                Ok(()) => Sender::new(context, destination).await.map_err(Problem::delivery),
                Err(_) => return Round { is_waiting: true, ..round },
            }
        }
        Err(problem) => Err(problem),
    };
    let sender = match sender {
        Ok(sender) => sender,
        Err(problem) => return Round { problem: Some(problem), ..round },
    };
    let end = Instant::now() + TURN;
    for (key, message) in due.into_iter().take_while(|_| Instant::now() < end) {
        match sender.send(message).await {
            Ok(()) => round.delivered.push(key),
            Err(Failure { why, is_final }) => {
                context.metrics.count_notifications(Delivery::Failed, 1);
                round.dropped.extend(is_final.then_some(key));
                round.problem = Some(Problem::delivery(why));
                break;
            }
        }
    }
    round
}

async fn show(
    context: &Context,
    notifier: &Notifier,
    round: &Round<'_>,
    pending: usize,
) -> Result<NotifierStatus> {
    let (before, generation, now) =
        (notifier.status.clone().unwrap_or_default(), notifier.metadata.generation, clock::now());
    let was = before.conditions.first();
    // Only a delivery or an edit shows that a receiver which refused the last message will take the next.
    let is_unchanged =
        round.delivered.is_empty() && before.observed_generation == generation && before.dropped > 0;
    let last_refusal = was.filter(|it| it.reason == Problem::DELIVERY && is_unchanged);
    let (reason, message) = match (&round.problem, last_refusal) {
        (Some(problem), _) => (problem.reason, &*problem.message),
        (None, Some(it)) => (Problem::DELIVERY, &*it.message),
        (None, None) if round.is_waiting => {
            ("Ready", "Its messages wait for their turn, behind those of other Notifiers.")
        }
        (None, None) => ("Ready", "Messages are delivered as they come."),
    };
    let count = |it: usize| u32::try_from(it).unwrap_or(u32::MAX);
    let status = NotifierStatus {
        observed_generation: generation,
        conditions: vec![condition(
            &before.conditions,
            "Ready",
            reason == "Ready",
            (reason, &text::line(message, 1000)),
            generation,
            now,
        )],
        pending: count(pending),
        dropped: before.dropped.saturating_add(count(round.dropped.len())),
        last_delivered_at: (!round.delivered.is_empty())
            .then_some(Time(now))
            .or(before.last_delivered_at.clone()),
    };
    if status != before {
        patches::write_status(&context.client, notifier, &status).await?;
    }
    if reason != "Ready" && was.is_none_or(|it| it.reason != reason) {
        let (name, notice) = (ObjectName::of(&notifier.metadata), Notice::warning(reason, message.into()));
        events::announce(&context.client, &name, Some(notifier), None, &notice).await;
    }
    Ok(status)
}
