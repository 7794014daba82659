//! The Provider's reconciler. Its status is for people: Configurations read the Secret themselves.

use std::time::Duration;

use super::decide::Notice;
use super::interests::Subject;
use super::{Context, credentials, events, patches, status};
use crate::api::names::ObjectName;
use crate::api::{Provider, ProviderStatus};
use crate::storage::{Error, Result, objects};
use crate::text;

pub async fn reconcile(context: &Context, name: &ObjectName) -> Result<Option<Duration>> {
    let client = &context.client;
    let interest = context.providers.renew(name);
    let provider = objects::get::<Provider>(client, name).await?;
    let mut secret = None;
    if let Some(name) = provider.as_ref().and_then(Provider::secret) {
        interest.watch(Subject::Secret(name.clone()));
        secret = objects::get(client, &name).await?;
    }
    interest.settle(provider.is_some());
    let Some(provider) = provider else { return Ok(None) };

    let problem = credentials::resolve(&provider, secret.as_ref()).err().map(|why| text::line(&why, 1000));
    let (state, reason, message) = match &problem {
        None => ("ready", "CredentialsFound", "the credentials can be read"),
        Some(why) => ("ProviderNotReady", "ProviderNotReady", why.as_str()),
    };
    let before = provider.status.clone().unwrap_or_default();
    let generation = provider.metadata.generation;
    let ready = status::condition(
        &before.conditions,
        "Ready",
        problem.is_none(),
        (reason, message),
        generation,
        super::now(),
    );
    let status = ProviderStatus {
        observed_generation: generation,
        conditions: vec![ready],
        state: Some(state.into()),
        message: problem.clone(),
    };
    if status == before {
        return Ok(None);
    }
    // Just after the CRD is upgraded, an API server may still prune by the old schema.
    if patches::write_status(client, &provider, &status)
        .await?
        .status
        .is_none_or(|it| it.conditions.is_empty())
    {
        return Err(Error::LostRace);
    }
    if (&status.state, &status.message) != (&before.state, &before.message) {
        events::announce(client, name, Some(&provider), &Notice::normal(reason, message.into())).await;
    }
    Ok(None)
}
