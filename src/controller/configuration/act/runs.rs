//! The objects that a run needs.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{LimitRange, Pod, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, ListParams};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Actor, job, rights};
use crate::api::RunnerSpec;
use crate::api::names::{ID_LABEL, ObjectName, RunnerKind};
use crate::controller::configuration::decide::{RunnerEffect, RunnerNeeds};
use crate::model::run::engines::Offer;
use crate::model::run::inputs::Inputs;
use crate::model::run::record::Record;
use crate::model::state::Location;
use crate::store::document::Document;
use crate::store::objects::{self, Found};
use crate::store::{Error, Result, checks, lock};

impl Actor<'_> {
    pub(super) async fn perform_on_runner(&self, effect: &RunnerEffect) -> Result<()> {
        let client = self.client;
        match effect {
            RunnerEffect::StoreArtifact { digest, url } => self.store_artifact(digest, url.as_deref()).await,
            RunnerEffect::RemoveArtifact(digest) => self.remove_artifact(digest).await,
            RunnerEffect::WriteInputs(inputs) => self.write_inputs(inputs).await,
            RunnerEffect::PrepareRunner(needs) => self.prepare_runner(needs).await,
            RunnerEffect::CreateJob { job, kind, pod, engine } => {
                self.create_job(job, *kind, pod, engine.as_ref()).await
            }
            RunnerEffect::CloseRun(record) => self.close_run(record).await,
            RunnerEffect::DeleteJob(job) => objects::remove::<Job>(client, job).await,
            RunnerEffect::RemoveFinishedJobs { namespace } => {
                self.remove_finished_jobs(namespace).await.map(drop)
            }
            RunnerEffect::DeletePod { pod, grace_seconds } => {
                objects::delete::<Pod>(client, pod, &DeleteParams::default().grace_period(*grace_seconds))
                    .await
            }
            RunnerEffect::StopPod(pod) => objects::delete::<Pod>(client, pod, &DeleteParams::default()).await,
            RunnerEffect::RevokeToken { namespace } => {
                objects::remove::<Secret>(client, &self.name.runner(RunnerKind::Usual, namespace)).await
            }
            RunnerEffect::RemoveRunner { namespaces, state } => {
                self.remove_runner(namespaces, state.as_ref()).await
            }
            RunnerEffect::RemoveInputs => {
                self.remove_indexed_secret(&self.name.inputs(RunnerKind::Usual, &self.settings.own_namespace))
                    .await
            }
            RunnerEffect::RemovePullRequestRunner { namespaces } => {
                self.remove_pull_request_runner(namespaces).await
            }
            RunnerEffect::RemoveHelpers { namespaces } => self.remove_helpers(namespaces).await,
        }
    }
    async fn write_inputs(&self, inputs: &Inputs) -> Result<()> {
        let kind = if inputs.pull_request.is_planned() { RunnerKind::PullRequest } else { RunnerKind::Usual };
        let name = self.name.inputs(kind, &self.settings.own_namespace);
        let written = self.create_or_overwrite(&inputs.to_secret(self.name.mark(&name))?).await?;
        self.cache.insert(&name, written);
        Ok(())
    }

    /// The record is created first, since the record is the sign that there is a runner to remove.
    async fn prepare_runner(&self, needs: &RunnerNeeds) -> Result<()> {
        let client = self.client;
        let owner = self.name;
        let own_namespace = &self.settings.own_namespace;
        let account = owner.runner(needs.kind, &needs.namespace);
        objects::create_or_get(
            client,
            &Record::default().to_secret(owner.mark(&owner.record(own_namespace)))?,
        )
        .await?;
        let lease = if needs.has_lease {
            None
        } else {
            needs.state.as_ref().map(|location| lock::lease(location, owner))
        };
        let service_account = rights::account(owner, &account);
        let roles = rights::roles(owner, self.settings, needs);
        tokio::try_join!(
            try_join_all(lease.iter().map(|lease| objects::create_or_get(client, lease))),
            objects::create_or_get(client, &service_account),
            try_join_all(roles.iter().map(|role| self.grant(role, &account))),
        )?;
        if needs.has_checks {
            objects::ensure(client, &checks::empty(owner.mark(&owner.checks(own_namespace)))).await?;
        }
        if needs.lends_token {
            objects::ensure(client, &rights::token(owner, &account)).await?;
        }
        Ok(())
    }

    async fn create_job(
        &self,
        name: &ObjectName,
        kind: RunnerKind,
        pod: &RunnerSpec,
        engine: Option<&Offer>,
    ) -> Result<()> {
        let limit_ranges = objects::api::<LimitRange>(self.client, &name.namespace);
        let limit_ranges = objects::list(&limit_ranges, ListParams::default()).await?;
        let job = job::build(
            self.name,
            name,
            kind,
            &job::with_disk_request(pod.clone(), &limit_ranges),
            engine,
            self.settings,
        );
        let create = async || objects::create(self.client, &job).await.map(drop);
        let is_over_quota = |result: &Result<()>| matches!(result, Err(Error::Refused { code: 403, message }) if message.contains("count/jobs.batch"));
        let mut result = create().await;
        if is_over_quota(&result) && self.remove_finished_jobs(&name.namespace).await? {
            // A quota takes a moment to count what was deleted.
            let deadline = Instant::now() + Duration::from_secs(3);
            while is_over_quota(&result) && Instant::now() < deadline {
                sleep(Duration::from_millis(250)).await;
                result = create().await;
            }
        }
        result
    }

    /// Returns whether any Job was removed. Another Configuration's Job that has only just failed is kept,
    /// since that Job's pod may be the only evidence of how the run ended.
    async fn remove_finished_jobs(&self, namespace: &str) -> Result<bool> {
        let is_removable = |job: &&Job| {
            let is_own = ObjectName::owner_of(&job.metadata).as_ref() == Some(self.name);
            let is_old = |at: &Time| Timestamp::now().duration_since(at.0).as_secs() > 60;
            let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
            conditions.any(|condition| match (condition.type_.as_str(), condition.status.as_str()) {
                ("Complete", "True") => true,
                ("Failed", "True") => is_own || condition.last_transition_time.as_ref().is_some_and(is_old),
                _ => false,
            })
        };
        let ours = ListParams::default().labels(ID_LABEL).limit(100);
        let jobs = objects::api::<Job>(self.client, namespace).list(&ours).await?;
        let finished: Vec<_> =
            jobs.iter().filter(is_removable).map(|job| ObjectName::of(&job.metadata)).collect();
        for job in &finished {
            objects::remove::<Job>(self.client, job).await?;
        }
        Ok(!finished.is_empty())
    }

    async fn grant(&self, role: &Role, account: &ObjectName) -> Result<()> {
        let client = self.client;
        let name = ObjectName::of(&role.metadata);
        let binding = rights::binding(self.name, &name, account);
        if matches!(objects::create_or_get(client, role).await?, Found::Existing(seen) if seen.rules != role.rules)
        {
            objects::merge::<Role>(client, &name, &json!({"rules": role.rules})).await?;
        }
        if matches!(objects::create_or_get(client, &binding).await?, Found::Existing(seen) if seen.subjects != binding.subjects)
        {
            objects::merge::<RoleBinding>(client, &name, &json!({"subjects": binding.subjects})).await?;
        }
        Ok(())
    }

    /// With no record there is nothing to close: no runner can have claimed the run, or will.
    async fn close_run(&self, record: &Record) -> Result<()> {
        let Some(seen) = &self.originals.record else { return Ok(()) };
        crate::store::record::replace(self.client, seen, record).await.map(drop)
    }

    async fn remove_runner(&self, namespaces: &[String], state: Option<&Location>) -> Result<()> {
        let kind = RunnerKind::Usual;
        let own_namespace = &self.settings.own_namespace;
        let with_rights: BTreeSet<_> =
            state.map(|location| &location.namespace).into_iter().chain([own_namespace]).collect();
        let remove_account = async |namespace: &String| {
            objects::remove::<ServiceAccount>(self.client, &self.name.runner(kind, namespace)).await
        };
        tokio::try_join!(
            try_join_all(with_rights.into_iter().map(|namespace| self.remove_rights(kind, namespace))),
            try_join_all(namespaces.iter().map(remove_account)),
        )?;
        self.remove_indexed_secret(&self.name.record(own_namespace)).await
    }

    async fn remove_indexed_secret(&self, secret: &ObjectName) -> Result<()> {
        objects::remove::<Secret>(self.client, secret).await?;
        self.leader.index.remove_secret(secret);
        Ok(())
    }

    async fn remove_helpers(&self, namespaces: &[String]) -> Result<()> {
        let client = self.client;
        let owner = self.name;
        let own_namespace = &self.settings.own_namespace;
        let ours = ListParams::default().labels(&format!("{ID_LABEL}={}", owner.id()));
        let usual = self.settings.job_namespace(&owner.namespace);
        let namespaces: BTreeSet<&str> =
            namespaces.iter().map(String::as_str).chain([own_namespace, usual]).collect();
        for namespace in namespaces {
            objects::api::<Job>(client, namespace)
                .delete_collection(&DeleteParams::background(), &ours)
                .await?;
            self.remove_identity(RunnerKind::Usual, namespace).await?;
        }

        self.remove_indexed_secret(&owner.inputs(RunnerKind::Usual, own_namespace)).await?;
        self.remove_indexed_secret(&owner.record(own_namespace)).await
    }

    /// The runner's Roles are in `namespaces`, or in the controller's namespace.
    async fn remove_pull_request_runner(&self, namespaces: &[String]) -> Result<()> {
        let kind = RunnerKind::PullRequest;
        let own_namespace = &self.settings.own_namespace;
        let namespaces: BTreeSet<_> = namespaces.iter().chain([own_namespace]).collect();
        try_join_all(namespaces.into_iter().map(|namespace| self.remove_identity(kind, namespace))).await?;
        objects::remove::<Secret>(self.client, &self.name.inputs(kind, own_namespace)).await
    }

    async fn remove_identity(&self, kind: RunnerKind, namespace: &str) -> Result<()> {
        self.remove_rights(kind, namespace).await?;
        objects::remove::<Secret>(self.client, &self.name.runner(kind, namespace)).await?;
        objects::remove::<ServiceAccount>(self.client, &self.name.runner(kind, namespace)).await
    }

    pub(super) async fn remove_rights(&self, kind: RunnerKind, namespace: &str) -> Result<()> {
        objects::remove::<RoleBinding>(self.client, &self.name.runner(kind, namespace)).await?;
        objects::remove::<Role>(self.client, &self.name.runner(kind, namespace)).await
    }
}
