//! The Provider's reconciler. Its status is for people: Configurations read the Secret themselves.

mod sharing;

use std::time::Duration;

use self::sharing::offer_to_allowed_namespaces;
use super::reporting::notice::Notice;
use super::reporting::{condition, events, patches};
use super::runtime::clock;
use super::runtime::context::Context;
use super::runtime::leader_state::LeaderState;
use super::runtime::subject::Kind;
use crate::api::names::ObjectName;
use crate::api::{Provider, ProviderStatus};
use crate::model::spec::credentials;
use crate::store::{Result, objects};
use crate::text;

pub async fn reconcile(
    context: &Context,
    leader: &LeaderState,
    name: &ObjectName,
) -> Result<Option<Duration>> {
    let client = &context.client;
    let interest = leader.providers.interests.renew(name);
    let provider = objects::get::<Provider>(client, name).await?;
    let mut secret = None;
    if let Some(name) = provider.as_ref().and_then(Provider::secret) {
        secret = interest.read(Kind::Secret, &name, objects::get(client, &name)).await?;
    }
    interest.settle(provider.is_some());
    let Some(provider) = provider else { return Ok(None) };

    // Once it is `Ready`, others can name it. A refusal must not keep its status from being written.
    let offered = offer_to_allowed_namespaces(context, &provider).await;
    let problem = credentials::resolve(&provider, secret.as_ref()).err().map(|why| text::line(&why, 1000));
    let (state, reason, message) = match &problem {
        None => ("ready", "CredentialsFound", "the credentials can be read"),
        Some(why) => ("ProviderNotReady", "ProviderNotReady", why.as_str()),
    };
    let before = provider.status.clone().unwrap_or_default();
    let generation = provider.metadata.generation;
    let condition = |type_, holds: bool| {
        condition::condition(&before.conditions, type_, holds, (reason, message), generation, clock::now())
    };
    let waiting = credentials::is_awaited(&provider, secret.as_ref()).then(|| condition("Reconciling", true));
    let status = ProviderStatus {
        observed_generation: generation,
        conditions: [condition("Ready", problem.is_none())].into_iter().chain(waiting).collect(),
        state: Some(state.into()),
        message: problem.clone(),
    };
    if status == before {
        return offered.map(|()| None);
    }
    patches::write_status(client, &provider, &status).await?;
    if (&status.state, &status.message) != (&before.state, &before.message) {
        events::announce(client, name, Some(&provider), None, &Notice::normal(reason, message.into())).await;
    }
    offered.map(|()| None)
}
