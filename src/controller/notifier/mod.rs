//! The Notifier's reconciler delivers the messages in the outbox, oldest first, and removes a message only
//! once the receiver has accepted it. The reconciler has its own queue, so no receiver can block a
//! Configuration, and each server has a limit, so no server can block the messages for another.

mod destination;
pub mod dispatch;
mod format;
mod http;
pub mod metrics;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tokio::time::Instant;

use self::destination::{Destination, Problem};
use self::http::{Failure, Sender};
use self::metrics::{HealthGauges, NotifierHealth, NotifierMetrics};
use super::context::Context;
use super::kernel::clock;
use super::kernel::queue::Queue;
use super::kernel::queue::worker::DEFAULT_CONCURRENCY;
use super::kernel::reconciler::Reconciler;
use super::kernel::watch::Watch;
use super::kernel::watch::event::WatchEvent;
use super::kernel::watch::key::{ObjectKey, ObjectVersion};
use super::kernel::watch::name_index::NameIndex;
use super::outbound::REQUESTS;
use super::outbound::limiter::{Lane, Limiter, Permit};
use super::reporting::condition::condition;
use super::reporting::event_message::EventMessage;
use super::reporting::{events, patches};
use crate::api::names::{NOTIFIER, ObjectName};
use crate::api::{Notifier, NotifierStatus, ResourceKind};
use crate::model::notification::Notification;
use crate::remote::http::host_of;
use crate::store::{Result, objects, outbox};
use crate::text;

/// Beyond this the oldest messages are dropped, so that the Secret always has room for new ones.
const MAX_OUTBOX_BYTES: usize = 768 * 1024;
/// After this long, a reconcile returns, so that other Notifiers get its permit.
const TIME_SLICE: Duration = Duration::from_secs(5);
const RETRY: std::ops::RangeInclusive<Duration> = Duration::from_secs(2)..=Duration::from_secs(300);

/// What one reconcile has done with the outbox.
#[derive(Default)]
struct Deliveries<'a> {
    delivered: Vec<&'a str>,
    dropped: Vec<&'a str>,
    problem: Option<Problem>,
    /// Nothing was sent, since the Notifier has no permit yet.
    is_waiting: bool,
}

pub struct NotifierReconciler {
    context: Rc<Context>,
    queue: Queue,
    limiter: Limiter,
    /// By namespace.
    notifiers: NameIndex,
    metrics: NotifierMetrics,
    health: RefCell<HealthGauges>,
}

impl NotifierReconciler {
    pub fn new(context: &Rc<Context>, metrics: &NotifierMetrics) -> Self {
        Self {
            context: context.clone(),
            queue: Queue::default(),
            limiter: Limiter::new(REQUESTS),
            notifiers: NameIndex::new(ResourceKind::Notifier),
            metrics: metrics.clone(),
            health: HealthGauges::new(metrics).into(),
        }
    }
}

impl Reconciler for NotifierReconciler {
    const NAME: &str = "Notifier";
    /// Reconciles that wait for a receiver cannot fill the queue.
    const CONCURRENCY: usize = DEFAULT_CONCURRENCY + REQUESTS.total;

    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn watches(&self) -> Vec<Watch> {
        vec![
            Watch::metadata::<Notifier>(ResourceKind::Notifier),
            Watch::metadata::<Secret>(ResourceKind::Secret),
        ]
    }

    fn on_event(&self, event: &WatchEvent) {
        let settings = &self.context.settings;
        let is_served =
            |name: &ObjectName| settings.serves(&name.namespace) || name.namespace == settings.own_namespace;
        self.notifiers.update(event, |notifier| {
            is_served(&notifier.name).then(|| NameIndex::namespace_key(&notifier.name.namespace))
        });
        if let Some(notifier) = event.object(ResourceKind::Notifier)
            && is_served(&notifier.name)
        {
            self.queue.enqueue_if_new([notifier.name.clone()]);
        }
        // An outbox's Notifier may have been deleted while no controller ran.
        if let Some(secret) = event.object(ResourceKind::Secret)
            && secret.exists
            && let Some(Ok(notifier)) = secret.annotation(NOTIFIER).map(str::parse::<ObjectName>)
            && notifier.outbox(&settings.own_namespace) == secret.name
        {
            self.queue.enqueue_if_new([notifier]);
        }
        self.queue.enqueue_readers(event);
    }

    async fn reconcile(&self, name: &ObjectName, _failures: u32) -> Result<Option<Duration>> {
        let context = &*self.context;
        let client = &context.client;
        let home = &context.settings.own_namespace;
        let outbox_name = name.outbox(home);
        let reads = self.queue.reads.begin(name);
        let permit = self.limiter.permit(name, &self.queue);
        let notifier =
            reads.read(ResourceKind::Notifier, name, objects::get::<Notifier>(client, name)).await?;
        let Some(notifier) = notifier else {
            reads.finish(false);
            self.health.borrow_mut().set(name, None);
            return objects::remove::<Secret>(client, &outbox_name).await.map(|()| None);
        };
        let secret = reads
            .read(
                ResourceKind::Secret,
                &notifier.secret(),
                objects::get::<Secret>(client, &notifier.secret()),
            )
            .await?;
        let found = reads
            .read(ResourceKind::Secret, &outbox_name, objects::get::<Secret>(client, &outbox_name))
            .await?;
        reads.finish(true);

        let messages = found.as_ref().map(outbox::messages).unwrap_or_default();
        let destination = Destination::of(&notifier, secret.as_ref(), &context.settings);
        let mut deliveries =
            deliver(context, &self.metrics, permit, &name.namespace, destination, &messages).await;
        if deliveries.is_waiting {
            deliveries.problem = last_failure(&notifier);
        }
        let done = [&deliveries.delivered[..], &deliveries.dropped].concat();
        if !done.is_empty() {
            let key = ObjectKey::new(ResourceKind::Secret, &outbox_name);
            let _held = self.queue.hold_events(key);
            let left = outbox::remove(client, &outbox_name, &done).await?;
            // The reconcile's own write must not trigger another attempt, but a message added meanwhile must.
            if left.data.as_ref().map_or(0, |entries| entries.len()) + done.len() == messages.len() {
                reads
                    .expect_version(key, Some(ObjectVersion::of(ResourceKind::Secret, Some(&left.metadata))));
            }
        }
        // The outbox is created now, so that a quota cannot refuse the outbox when a message comes.
        if found.is_none() {
            match objects::create(client, &outbox::secret(name, home)).await {
                Err(error) if !error.is_transient() => {
                    deliveries.problem =
                        Some(Problem::delivery(format!("Its outbox cannot be created: {error}.")))
                }
                result => drop(result?),
            }
        }
        self.metrics.count_delivered(deliveries.delivered.len());
        self.metrics.count_dropped(deliveries.dropped.len());

        let pending = messages.len() - done.len();
        self.health
            .borrow_mut()
            .set(name, Some(NotifierHealth { pending, is_failing: deliveries.problem.is_some() }));
        let status = update_status(context, &notifier, &deliveries, pending).await?;
        if deliveries.is_waiting {
            return Ok(None);
        }
        Ok(match &deliveries.problem {
            None => (pending > 0).then_some(Duration::ZERO),
            // The longer delivery has been failing, the longer the pause.
            Some(problem) if problem.is_retried() => status.conditions.first().map(|ready| {
                let failing_for = clock::now().duration_since(ready.last_transition_time.0).unsigned_abs();
                failing_for.clamp(*RETRY.start(), *RETRY.end())
            }),
            Some(_) => None,
        })
    }
}

/// The last delivery failure stays in status until the next attempt.
fn last_failure(notifier: &Notifier) -> Option<Problem> {
    let ready = notifier.status.as_ref()?.conditions.first()?;
    (ready.reason == Problem::DELIVERY).then(|| Problem::delivery(ready.message.clone()))
}

async fn deliver<'a>(
    context: &Context,
    metrics: &NotifierMetrics,
    mut permit: Permit<'_>,
    namespace: &str,
    destination: Result<Destination, Problem>,
    messages: &[(&'a str, usize, Option<Notification>)],
) -> Deliveries<'a> {
    let mut deliveries = Deliveries::default();
    let mut size = messages.iter().map(|message| message.1).sum::<usize>();
    let mut due = Vec::new();
    for (key, bytes, message) in messages {
        if let Some(message) = message
            && size <= MAX_OUTBOX_BYTES
        {
            due.push((*key, message));
        } else {
            deliveries.dropped.push(key);
        }
        size -= bytes;
    }
    let sender = match destination {
        Ok(_) if due.is_empty() => return deliveries,
        Ok(destination) => {
            match permit.acquire(&Lane::new(namespace, &host_of(&destination.url)), clock::now()) {
                Ok(()) => Sender::new(context, destination).await.map_err(Problem::delivery),
                Err(_) => return Deliveries { is_waiting: true, ..deliveries },
            }
        }
        Err(problem) => Err(problem),
    };
    let sender = match sender {
        Ok(sender) => sender,
        Err(problem) => return Deliveries { problem: Some(problem), ..deliveries },
    };
    let end = Instant::now() + TIME_SLICE;
    for (key, message) in due.into_iter().take_while(|_| Instant::now() < end) {
        match sender.send(message).await {
            Ok(()) => deliveries.delivered.push(key),
            Err(Failure { why, is_final }) => {
                metrics.count_failed_attempt();
                deliveries.dropped.extend(is_final.then_some(key));
                deliveries.problem = Some(Problem::delivery(why));
                break;
            }
        }
    }
    deliveries
}

async fn update_status(
    context: &Context,
    notifier: &Notifier,
    deliveries: &Deliveries<'_>,
    pending: usize,
) -> Result<NotifierStatus> {
    let before = notifier.status.clone().unwrap_or_default();
    let generation = notifier.metadata.generation;
    let now = clock::now();
    let was = before.conditions.first();
    // Only a delivery or an edit shows that a receiver which refused the last message will take the next.
    let is_unchanged =
        deliveries.delivered.is_empty() && before.observed_generation == generation && before.dropped > 0;
    let last_refusal = was.filter(|ready| ready.reason == Problem::DELIVERY && is_unchanged);
    let (reason, message) = match (&deliveries.problem, last_refusal) {
        (Some(problem), _) => (problem.reason, &*problem.message),
        (None, Some(ready)) => (Problem::DELIVERY, &*ready.message),
        (None, None) if deliveries.is_waiting => {
            ("Ready", "Its messages wait for their turn, behind those of other Notifiers.")
        }
        (None, None) => ("Ready", "Messages are delivered as they come."),
    };
    let count = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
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
        dropped: before.dropped.saturating_add(count(deliveries.dropped.len())),
        last_delivered_at: (!deliveries.delivered.is_empty())
            .then_some(Time(now))
            .or(before.last_delivered_at.clone()),
    };
    if status != before {
        patches::write_status(&context.client, notifier, &status).await?;
    }
    if reason != "Ready" && was.is_none_or(|ready| ready.reason != reason) {
        let name = ObjectName::of(&notifier.metadata);
        let notice = EventMessage::warning(reason, message.into());
        events::create(&context.client, &name, Some(notifier), None, &notice).await;
    }
    Ok(status)
}
