//! Carrying out effects. Nothing is decided here.

mod artifacts;
mod checks;
mod job;
mod rights;
mod runs;
mod secrets;
mod state;
mod transfer;

use futures::future::join_all;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::DeleteParams;
use kube::{Client, ResourceExt};

use super::decide::{Effect, Verdict};
use super::observe::Originals;
use crate::api::names::{AT_REST, ObjectName, RunnerKind, STORED_BYTES};
use crate::api::{Approval, Configuration, Preview, PreviewSpec, Reason};
use crate::controller::reporting::{events, notifications, patches};
use crate::controller::runtime::context::Context;
use crate::controller::runtime::interests::Interest;
use crate::controller::runtime::leader_state::LeaderState;
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::subject::Kind;
use crate::model::ledger::Ledger;
use crate::model::record::KeptOutputs;
use crate::store::document::Document;
use crate::store::meta::Meta;
use crate::store::objects::Found;
use crate::store::{Error, Result, ledger, lock, objects};

pub struct Actor<'a> {
    pub client: &'a Client,
    pub settings: &'a Settings,
    pub context: &'a Context,
    pub leader: &'a LeaderState,
    pub name: &'a ObjectName,
    pub interest: &'a Interest<'a>,
    pub configuration: Option<&'a Configuration>,
    pub originals: Originals,
}

/// A new version of one of the [`Originals`].
enum Rewritten {
    Ledger(Secret),
    Connection(Secret),
}

impl Actor<'_> {
    /// Stops at a failure, and returns it with the index of its effect.
    pub async fn perform_all(&mut self, effects: &[Effect]) -> Result<(), (usize, Error)> {
        let mut index = 0;
        for together in effects.chunk_by(Effect::goes_with) {
            for result in join_all(together.iter().map(|effect| self.perform(effect))).await {
                if let Some(rewritten) = result.map_err(|error| (index, error))? {
                    self.take(rewritten);
                }
                index += 1;
            }
        }
        Ok(())
    }

    fn take(&mut self, rewritten: Rewritten) {
        let (original, secret) = match rewritten {
            Rewritten::Ledger(secret) => (&mut self.originals.ledger, secret),
            Rewritten::Connection(secret) => (&mut self.originals.connection, secret),
        };
        self.interest.keep_copy(Kind::Secret, &ObjectName::of(&secret.metadata), Some(secret.clone()));
        *original = Some(secret);
    }

    async fn perform(&self, effect: &Effect) -> Result<Option<Rewritten>> {
        let (client, own_namespace) = (self.client, &self.settings.own_namespace);
        let result = match effect {
            Effect::AddFinalizer | Effect::RemoveFinalizer => {
                self.interest.forget_copy(Kind::Configuration, self.name);
                match self.configuration {
                    Some(it) if *effect == Effect::AddFinalizer => patches::add_finalizer(client, it).await,
                    Some(it) => patches::remove_finalizer(client, it).await,
                    None => Ok(()),
                }
            }
            Effect::SaveLedger(ledger) => {
                return Ok(Some(Rewritten::Ledger(self.save_ledger(ledger).await?)));
            }
            Effect::DeleteLedger => objects::remove::<Secret>(client, &self.name.ledger(own_namespace)).await,

            Effect::StoreArtifact { digest, url } => self.store_artifact(digest, url.as_deref()).await,
            Effect::RemoveArtifact(digest) => self.remove_artifact(digest).await,
            Effect::WriteInputs(inputs) => self.write_inputs(inputs).await,
            Effect::PrepareRunner(needs) => self.prepare_runner(needs).await,
            Effect::CreateCheckJob { job, run, check } => self.create_check_job(job, run, check).await,
            Effect::ReportChecks { run, reports } => self.report_checks(run, reports).await,
            Effect::RemoveChecks => self.remove_checks().await,
            Effect::CreateJob { job, kind, pod, engine } => {
                self.create_job(job, *kind, pod, engine.as_ref()).await
            }
            Effect::CloseRun(record) => self.close_run(record).await,
            Effect::DeleteJob(job) => objects::remove::<Job>(client, job).await,
            Effect::RemoveFinishedJobs { namespace } => self.remove_finished_jobs(namespace).await.map(drop),
            Effect::DeletePod { pod, grace_seconds } => {
                objects::delete::<Pod>(client, pod, &DeleteParams::default().grace_period(*grace_seconds))
                    .await
            }
            Effect::StopPod(pod) => objects::delete::<Pod>(client, pod, &DeleteParams::default()).await,
            Effect::RevokeToken { namespace } => {
                objects::remove::<Secret>(client, &self.name.runner(RunnerKind::Usual, namespace)).await
            }
            Effect::RemoveRunner { namespaces, state } => {
                self.remove_runner(namespaces, state.as_ref()).await
            }
            Effect::RemoveInputs => {
                self.remove_extra(&self.name.inputs(RunnerKind::Usual, own_namespace)).await
            }
            Effect::RemovePullRequestRunner { namespaces } => {
                self.remove_pull_request_runner(namespaces).await
            }
            Effect::WriteReport { secret, entries } => self.write_report(secret, entries).await,
            Effect::RemoveReport => self.remove_report().await,
            Effect::RemoveRunHistory => self.remove_run_history().await,
            Effect::RemoveApproval(name) => {
                objects::remove::<Meta<Approval>>(client, &self.name.beside(name)).await
            }
            Effect::WritePreviewStatus { preview, status } => {
                let mut object = Preview::new(&preview.name, PreviewSpec::default());
                (object.metadata.namespace, object.metadata.uid) =
                    (Some(self.name.namespace.clone()), preview.uid.clone());
                patches::write_status(client, &object, status).await.map(drop)
            }
            Effect::RemovePreview(name) => {
                objects::remove::<Meta<Preview>>(client, &self.name.beside(name)).await
            }
            Effect::RemoveHelpers { namespaces } => self.remove_helpers(namespaces).await,

            Effect::CreateState { at, packed } => self.create_state(at, packed).await,
            Effect::AddPieces { at, count } => {
                crate::store::state_writer::add_pieces(client, self.name, at, *count).await
            }
            Effect::ClaimState { at, count } => self.claim_state(at, *count).await,
            Effect::TrimState { at, count, seen } => self.trim_state(at, *count, seen.as_deref()).await,
            Effect::UnprotectState(at) => self.unprotect_state(at).await,
            Effect::RemoveState(at) => self.remove_state(at).await,
            Effect::ReleaseLock { at, id } => lock::release(client, at, id).await,
            Effect::SaveSnapshot { number, packed } => self.save_snapshot(*number, packed).await,
            Effect::RemoveSnapshot { number } => self.remove_snapshot(*number).await,

            Effect::KeepOutputs(outputs) => {
                let metadata = self.name.mark(&self.name.outputs(own_namespace));
                self.overwrite(&KeptOutputs(outputs.clone()).to_secret(metadata)?).await
            }
            Effect::RemoveOutputs => {
                objects::remove::<Secret>(client, &self.name.outputs(own_namespace)).await
            }
            Effect::Claim { name, first, sample } => self.claim(name, first, sample).await,
            Effect::Unclaim(claim) => self.unclaim(claim).await,
            Effect::RemoveUpstreamObjects(prefixes) => {
                crate::upstream::remove(client, prefixes).await.map(drop)
            }

            Effect::ClaimConnection => return Ok(self.claim_connection().await?.map(Rewritten::Connection)),
            Effect::Publish { secret, content, stale_labels, stale_annotations } => {
                let published = self.publish(secret, content, stale_labels, stale_annotations).await?;
                return Ok(Some(Rewritten::Connection(published)));
            }
            Effect::Unpublish(secret) => self.unpublish(secret).await,

            Effect::HandOver { to, ledger } => {
                self.interest.forget_copies();
                self.hand_over(to, ledger).await
            }
            Effect::Notify(it) => {
                notifications::enqueue(self.context, self.leader, self.configuration, it).await
            }
            Effect::Announce(notice) => {
                events::announce(
                    client,
                    self.name,
                    self.configuration,
                    self.ledger().runs.last_number(),
                    notice,
                )
                .await;
                Ok(())
            }
        };
        result.map(|()| None)
    }

    /// The ledger as it is stored by now.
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
        ledger
            .runs
            .recent
            .iter()
            .filter(|run| Some(run.number) == under_way)
            .for_each(|run| self.context.metrics.count_run(run, ledger.runs.plan.as_ref()));
        Ok(saved)
    }

    /// Writes a Secret of which nobody else has a say in the data.
    async fn overwrite(&self, wanted: &Secret) -> Result<()> {
        let seen = objects::get(self.client, &ObjectName::of(&wanted.metadata)).await?;
        self.overwrite_seen(seen.as_ref(), wanted).await.map(drop)
    }

    /// As [`Self::overwrite`], for one that is unlikely to exist.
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
        Effect::Publish { secret, .. } if error.is_not_found() => {
            (Reason::ReferenceNotFound, format!("write Secret {secret}"))
        }
        Effect::Publish { secret, .. } => (Reason::SecretConflict, format!("write Secret {secret}")),
        Effect::Unpublish(secret) => (Reason::SecretConflict, format!("delete Secret {secret}")),
        Effect::CreateState { at, .. } if error.is_not_found() => {
            (Reason::ReferenceNotFound, format!("create Secret {at}"))
        }
        Effect::CreateState { at, .. } => (Reason::JobRejected, format!("create Secret {at}")),
        Effect::StoreArtifact { .. } => (Reason::SourceFailed, "copy the Flux artifact".into()),
        Effect::PrepareRunner(needs) => {
            (Reason::JobRejected, format!("prepare for a Job in namespace {}", needs.namespace))
        }
        Effect::CreateJob { job, .. } | Effect::CreateCheckJob { job, .. } => {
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
