//! The Provider's reconciler. A Provider's status is only for people: the Configuration's reconciler reads
//! the Secret itself.

mod sharing;

use std::rc::Rc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::Client;

use self::sharing::offer_to_allowed_namespaces;
use super::context::Context;
use super::kernel::clock;
use super::kernel::queue::Queue;
use super::kernel::reconciler::Reconciler;
use super::kernel::watch::Watch;
use super::kernel::watch::event::WatchEvent;
use super::reporting::event_message::EventMessage;
use super::reporting::{condition, events, patches};
use crate::api::names::ObjectName;
use crate::api::{Provider, ProviderStatus, ResourceKind};
use crate::model::spec::credentials;
use crate::store::{Result, objects};
use crate::text;

pub struct ProviderReconciler {
    context: Rc<Context>,
    queue: Queue,
}

impl ProviderReconciler {
    pub fn new(context: &Rc<Context>) -> Self {
        Self { context: context.clone(), queue: Queue::default() }
    }
}

impl Reconciler for ProviderReconciler {
    const NAME: &str = "Provider";

    fn queue(&self) -> &Queue {
        &self.queue
    }

    fn watches(&self) -> Vec<Watch> {
        vec![
            Watch::metadata::<Provider>(ResourceKind::Provider),
            Watch::metadata::<Secret>(ResourceKind::Secret),
        ]
    }

    fn on_event(&self, event: &WatchEvent) {
        self.queue.enqueue_readers(event);
        if let Some(provider) = event.object(ResourceKind::Provider)
            && self.context.settings.serves(&provider.name.namespace)
        {
            self.queue.enqueue([provider.name.clone()]);
        }
    }

    async fn reconcile(&self, name: &ObjectName, _failures: u32) -> Result<Option<Duration>> {
        let client = &self.context.client;
        let reads = self.queue.reads.begin(name);
        let provider = objects::get::<Provider>(client, name).await?;
        let mut secret = None;
        if let Some(name) = provider.as_ref().and_then(Provider::secret) {
            secret = reads.read(ResourceKind::Secret, &name, objects::get(client, &name)).await?;
        }
        reads.finish(provider.is_some());
        let Some(provider) = provider else { return Ok(None) };

        // Once the Provider is `Ready`, other namespaces can reference the Provider. A refused request
        // must not prevent the status update.
        let offered = offer_to_allowed_namespaces(&self.context, &provider).await;
        update_status(client, &provider, secret.as_ref()).await?;
        offered.map(|()| None)
    }
}

async fn update_status(client: &Client, provider: &Provider, secret: Option<&Secret>) -> Result<()> {
    let problem = credentials::resolve(provider, secret).err().map(|why| text::line(&why, 1000));
    let (state, reason, message) = match &problem {
        None => ("ready", "CredentialsFound", "the credentials can be read"),
        Some(why) => ("ProviderNotReady", "ProviderNotReady", why.as_str()),
    };
    let before = provider.status.clone().unwrap_or_default();
    let generation = provider.metadata.generation;
    let condition = |type_, holds: bool| {
        condition::condition(&before.conditions, type_, holds, (reason, message), generation, clock::now())
    };
    let waiting = credentials::is_awaited(provider, secret).then(|| condition("Reconciling", true));
    let status = ProviderStatus {
        observed_generation: generation,
        conditions: [condition("Ready", problem.is_none())].into_iter().chain(waiting).collect(),
        state: Some(state.into()),
        message: problem.clone(),
    };
    if status == before {
        return Ok(());
    }
    patches::write_status(client, provider, &status).await?;
    if (&status.state, &status.message) != (&before.state, &before.message) {
        let event = EventMessage::normal(reason, message.into());
        events::create(client, &ObjectName::of(&provider.metadata), Some(provider), None, &event).await;
    }
    Ok(())
}
