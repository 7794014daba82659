//! Carrying out effects. Nothing is decided here.

mod artifacts;
mod checks;
mod job;
mod rights;
mod runs;
mod secrets;
mod state;
mod transfer;

use std::collections::BTreeSet;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::{Client, ResourceExt};

use super::cache::CacheView;
use super::decide::{CheckEffect, OutputsEffect, RequestEffect, StateEffect};
use super::decide::{Effect, RunnerEffect, Verdict};
use super::leader::LeaderState;
use super::observe::Originals;
use crate::api::names::FINALIZER;
use crate::api::names::{AT_REST, ObjectName, STORED_BYTES};
use crate::api::{Approval, Configuration, Preview, PreviewSpec, Reason};
use crate::controller::context::Context;
use crate::controller::reporting::{events, patches};
use crate::controller::settings::Settings;
use crate::model::ledger::Ledger;
use crate::model::run::record::Fallback;
use crate::store::meta::Meta;
use crate::store::objects::{self, Found};
use crate::store::{Error, Result, ledger};

pub struct Actor<'a> {
    pub client: &'a Client,
    pub settings: &'a Settings,
    pub context: &'a Context,
    pub leader: &'a LeaderState,
    pub name: &'a ObjectName,
    pub cache: &'a CacheView<'a>,
    pub configuration: Option<&'a Configuration>,
    pub originals: Originals,
    /// What the current run has reported, for the metrics.
    pub fallbacks: BTreeSet<Fallback>,
}

/// A new version of one of the [`Originals`].
enum Rewritten {
    Ledger(Secret),
    Connection(Secret),
}

impl Actor<'_> {
    /// Stops at the first failure, and returns the error with the index of the failed effect.
    pub async fn perform_all(&mut self, effects: &[Effect]) -> Result<(), (usize, Error)> {
        let mut index = 0;
        for together in effects.chunk_by(Effect::can_run_concurrently_with) {
            for result in join_all(together.iter().map(|effect| self.perform(effect))).await {
                if let Some(rewritten) = result.map_err(|error| (index, error))? {
                    self.update_original(rewritten);
                }
                index += 1;
            }
        }
        Ok(())
    }

    fn update_original(&mut self, rewritten: Rewritten) {
        let (original, secret) = match rewritten {
            Rewritten::Ledger(secret) => (&mut self.originals.ledger, secret),
            Rewritten::Connection(secret) => (&mut self.originals.connection, secret),
        };
        self.cache.update(&ObjectName::of(&secret.metadata), Some(secret.clone()));
        *original = Some(secret);
    }

    async fn perform(&self, effect: &Effect) -> Result<Option<Rewritten>> {
        let client = self.client;
        let result = match effect {
            Effect::AddFinalizer | Effect::RemoveFinalizer => {
                self.cache.invalidate::<Configuration>(self.name);
                match self.configuration {
                    Some(configuration) if *effect == Effect::AddFinalizer => {
                        patches::add_finalizer(client, configuration, FINALIZER).await
                    }
                    Some(configuration) => patches::remove_finalizer(client, configuration, FINALIZER).await,
                    None => Ok(()),
                }
            }
            Effect::SaveLedger(ledger) => {
                return Ok(Some(Rewritten::Ledger(self.save_ledger(ledger).await?)));
            }
            Effect::DeleteLedger => {
                objects::remove::<Secret>(client, &self.name.ledger(&self.settings.own_namespace)).await
            }
            Effect::RemoveUpstreamObjects(prefixes) => {
                crate::upstream::remove(client, prefixes).await.map(drop)
            }
            Effect::HandOver { to, ledger } => {
                self.cache.clear();
                self.hand_over(to, ledger).await
            }
            Effect::CreateEvent(event) => {
                events::create(
                    client,
                    self.name,
                    self.configuration,
                    self.ledger().runs.last_number(),
                    event,
                )
                .await;
                Ok(())
            }
            Effect::Notify(notification) => {
                self.leader.others.notifiers.dispatch(self.configuration, notification).await
            }
            Effect::Runner(effect) => self.perform_on_runner(effect).await,
            Effect::Check(effect) => self.perform_on_checks(effect).await,
            Effect::Report(effect) => self.perform_on_report(effect).await,
            Effect::Request(effect) => self.perform_on_request(effect).await,
            Effect::State(effect) => self.perform_on_state(effect).await,
            Effect::Outputs(effect) => {
                return Ok(self.perform_on_outputs(effect).await?.map(Rewritten::Connection));
            }
        };
        result.map(|()| None)
    }

    async fn perform_on_request(&self, effect: &RequestEffect) -> Result<()> {
        match effect {
            RequestEffect::RemoveApproval(name) => {
                objects::remove::<Meta<Approval>>(self.client, &self.name.beside(name)).await
            }
            RequestEffect::WritePreviewStatus { preview, status } => {
                let mut object = Preview::new(&preview.name, PreviewSpec::default());
                object.metadata.namespace = Some(self.name.namespace.clone());
                object.metadata.uid.clone_from(&preview.uid);
                patches::write_status(self.client, &object, status).await.map(drop)
            }
            RequestEffect::RemovePreview(name) => {
                objects::remove::<Meta<Preview>>(self.client, &self.name.beside(name)).await
            }
        }
    }

    /// The ledger as currently stored.
    pub fn ledger(&self) -> Ledger {
        self.originals.ledger.as_ref().and_then(|secret| ledger::from_secret(secret).ok()).unwrap_or_default()
    }

    async fn save_ledger(&self, ledger: &Ledger) -> Result<Secret> {
        let under_way = self.ledger().runs.current.map(|run| run.number);
        let seen = self.originals.ledger.as_ref();
        let ledger = Ledger { saved_in: seen.and_then(ResourceExt::uid), ..ledger.clone() };
        let wanted = ledger::to_secret(
            ledger.clone(),
            self.name.mark(&self.name.ledger(&self.settings.own_namespace)),
        )?;
        let saved = match (seen, &wanted.data) {
            (Some(seen), Some(data)) => {
                let annotations =
                    serde_json::json!({AT_REST: null, STORED_BYTES: wanted.annotations().get(STORED_BYTES)});
                objects::swap_with_metadata(
                    self.client,
                    seen,
                    data,
                    &serde_json::json!({"annotations": annotations}),
                )
                .await?
            }
            _ => objects::create(self.client, &wanted).await?,
        };
        if let Some(run) =
            ledger.runs.recent.iter().find(|run| Some(run.number) == under_way && run.result.is_some())
        {
            self.leader.metrics.count_run(run, ledger.runs.plan.as_ref());
            self.leader.metrics.count_fallbacks(&self.fallbacks);
        }
        Ok(saved)
    }

    /// Writes a Secret whose data only the controller manages.
    async fn overwrite(&self, wanted: &Secret) -> Result<()> {
        let seen = objects::get(self.client, &ObjectName::of(&wanted.metadata)).await?;
        self.overwrite_seen(seen.as_ref(), wanted).await.map(drop)
    }

    /// Like [`Self::overwrite`], for a Secret that is unlikely to exist.
    async fn create_or_overwrite(&self, wanted: &Secret) -> Result<Secret> {
        match objects::create_or_get(self.client, wanted).await? {
            Found::Created(secret) => Ok(secret),
            Found::Existing(seen) => self.overwrite_seen(Some(&seen), wanted).await,
        }
    }

    async fn overwrite_seen(&self, seen: Option<&Secret>, wanted: &Secret) -> Result<Secret> {
        if seen.is_some_and(|seen| seen.type_ != wanted.type_) {
            let name = ObjectName::of(&wanted.metadata);
            return Err(Error::Unusable(name, "exists, and is not the controller's".into()));
        }
        objects::put(self.client, seen, wanted).await
    }
}

/// What status says when the API server refuses an effect.
pub fn explain(effect: &Effect, error: &Error) -> Verdict {
    let (reason, what) = match effect {
        Effect::Outputs(OutputsEffect::Publish { secret, .. }) if error.is_not_found() => {
            (Reason::ReferenceNotFound, format!("write Secret {secret}"))
        }
        Effect::Outputs(OutputsEffect::Publish { secret, .. }) => {
            (Reason::SecretConflict, format!("write Secret {secret}"))
        }
        Effect::Outputs(OutputsEffect::Unpublish(secret)) => {
            (Reason::SecretConflict, format!("delete Secret {secret}"))
        }
        Effect::State(StateEffect::CreateState { at, .. }) if error.is_not_found() => {
            (Reason::ReferenceNotFound, format!("create Secret {at}"))
        }
        Effect::State(StateEffect::CreateState { at, .. }) => {
            (Reason::JobRejected, format!("create Secret {at}"))
        }
        Effect::Runner(RunnerEffect::StoreArtifact { .. }) => {
            (Reason::SourceFailed, "copy the Flux artifact".into())
        }
        Effect::Runner(RunnerEffect::PrepareRunner(needs)) => {
            (Reason::JobRejected, format!("prepare for a Job in namespace {}", needs.namespace))
        }
        Effect::Runner(RunnerEffect::CreateJob { job, .. })
        | Effect::Check(CheckEffect::CreateCheckJob { job, .. }) => {
            (Reason::JobRejected, format!("start Job {job}"))
        }
        Effect::HandOver { to, .. } => (Reason::JobRejected, format!("hand over to Configuration {to}")),
        Effect::AddFinalizer | Effect::RemoveFinalizer => {
            (Reason::JobRejected, "update the finalizers".into())
        }
        _ => (Reason::JobRejected, "update the objects that runs depend on".into()),
    };
    Verdict::new(reason, format!("Cannot {what}: {error}"))
}
