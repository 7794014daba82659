//! The run under way, and the runner pods.

use std::collections::BTreeMap;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Pod, Secret};
use kube::ResourceExt;
use kube::api::ListParams;

use super::Observer;
use crate::api::ResourceKind;
use crate::api::names::{CHECK_LABEL, ID_LABEL, ObjectName, RunnerKind};
use crate::controller::configuration::observed::check::{CheckState, CheckView};
use crate::controller::configuration::observed::pod::{self, PodView};
use crate::controller::configuration::observed::{JobView, RunView};
use crate::model::ledger::{LastAttempt, Ledger, Run};
use crate::model::run::inputs::Inputs;
use crate::model::run::record::Record;
use crate::store::document::Document;
use crate::store::{Result, objects, record};
use crate::text;

impl Observer<'_> {
    pub(super) async fn pods(&self, ledger: Option<&Ledger>) -> Result<Vec<PodView>> {
        let usual = self.settings.job_namespace(&self.name.namespace);
        let others = ledger
            .into_iter()
            .flat_map(|ledger| &ledger.runs.namespaces)
            .filter(|namespace| *namespace != usual);
        let params = ListParams::default().labels(&format!("{ID_LABEL}={}", self.name.id()));
        let mut pods = Vec::new();
        for namespace in others.map(String::as_str).chain([usual]) {
            let labelled = objects::api::<Pod>(self.client, namespace).list(&params).await?;
            pods.extend(
                labelled.iter().filter(|candidate| pod::is_of_a_run(candidate, self.name)).map(PodView::of),
            );
        }
        for pod in pods.iter().filter(|pod| !pod.has_ended() || pod.has_running_sidecar) {
            self.reads.watch(ResourceKind::Job, &pod.name.beside(&pod.run));
        }
        Ok(pods)
    }

    pub(super) async fn run(&self, run: &Run, record: Option<Record>, pods: &[PodView]) -> Result<RunView> {
        self.reads.watch(ResourceKind::Job, &run.job);
        let job = async {
            // Once a pod has claimed the run, the Job adds no information.
            if record.as_ref().is_some_and(|record| record.pod.is_some()) {
                return Ok(None);
            }
            let Some(job) = objects::get::<Job>(self.client, &run.job).await? else { return Ok(None) };
            self.job(&job, pods.iter().any(|pod| pod.run == run.job.name)).await.map(Some)
        };
        let (inputs, job) = tokio::try_join!(self.inputs(run), job)?;
        let holds_no_lease = run.backend.is_some() || !run.operation().writes_state();
        let pod = pods.iter().find(|pod| pod.run == run.job.name && !pod.has_ended() && holds_no_lease);
        let is_unreachable = match pod.and_then(|pod| pod.node.as_ref()) {
            Some(node) => self.is_unreachable(node).await?,
            None => false,
        };
        let awaits_checks = run.has_checks && record.as_ref().is_some_and(|record| record.awaits_checks);
        let checks = if awaits_checks { self.checks().await? } else { BTreeMap::new() };
        let time_limit = inputs.as_ref().map(Inputs::time_limit);
        Ok(RunView {
            record,
            work: inputs.map(|inputs| inputs.work),
            time_limit,
            job,
            is_unreachable,
            checks,
        })
    }

    /// The inputs never change during a run, so any cached copy of this run's inputs is usable.
    async fn inputs(&self, run: &Run) -> Result<Option<Inputs>> {
        let name = self.name.inputs(run.kind.runner(), &self.settings.own_namespace);
        let of_the_run = |secret: Option<&Secret>| {
            Inputs::from_secret(secret?).ok().filter(|inputs| inputs.run == run.job.name)
        };
        let mut from_copy = None;
        let is_usable = |copy: Option<&Secret>| {
            from_copy = of_the_run(copy);
            from_copy.is_some()
        };
        let get = objects::get(self.client, &name);
        let secret = self.read_or_copy(&name, is_usable, get).await?;
        Ok(from_copy.or_else(|| of_the_run(secret.as_ref())))
    }

    /// The watch on pods reports when a check's pod ends.
    async fn checks(&self) -> Result<BTreeMap<String, CheckView>> {
        let home = &self.settings.own_namespace;
        let ours = ListParams::default().labels(&format!("{ID_LABEL}={},{CHECK_LABEL}", self.name.id()));
        let jobs = objects::api::<Job>(self.client, home).list(&ours).await?;
        let pods = objects::api::<Pod>(self.client, home).list(&ours).await?;
        let mut checks = BTreeMap::new();
        for job in &jobs {
            let pod = pods.iter().find(|pod| pod.labels().get(CHECK_LABEL) == job.metadata.name.as_ref());
            let state = match (pod, self.job(job, pod.is_some()).await?) {
                (Some(pod), _) => CheckState::of(pod),
                (None, JobView { is_over: true, .. }) => CheckState::Broken("its pod was removed".into()),
                (None, JobView { refusal, .. }) => CheckState::Starting(refusal),
            };
            let created_at = job.creation_timestamp().map(|time| time.0).unwrap_or_default();
            checks.insert(
                job.name_any(),
                CheckView { created_at, pod: pod.map(|pod| ObjectName::of(&pod.metadata)), state },
            );
        }
        Ok(checks)
    }

    pub(super) async fn last_inputs(&self, ledger: Option<&Ledger>) -> Result<Option<Inputs>> {
        let is_pending =
            |ledger: &&Ledger| ledger.runs.current.is_some() || ledger.sync.last_attempt != LastAttempt::None;
        if ledger
            .filter(is_pending)
            .is_none_or(|ledger| ledger.sync.image.as_ref() == Some(&self.settings.image))
        {
            return Ok(None);
        }
        let secret =
            objects::get(self.client, &self.name.inputs(RunnerKind::Usual, &self.settings.own_namespace))
                .await?;
        Ok(secret.and_then(|secret| Inputs::from_secret(&secret).ok()))
    }

    pub(super) async fn unreported(&self, ledger: Option<&Ledger>) -> Result<Option<Record>> {
        let Some(run) = ledger.and_then(|ledger| ledger.runs.unreported.as_ref()) else { return Ok(None) };
        let secret = objects::get(self.client, &self.name.record(&self.settings.own_namespace)).await?;
        Ok(secret.and_then(|secret| record::read(&secret).ok()).filter(|record| record.run == run.job.name))
    }

    async fn job(&self, job: &Job, has_pod: bool) -> Result<JobView> {
        let name = ObjectName::of(&job.metadata);
        let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let has_ended = conditions.any(|condition| {
            condition.status == "True" && matches!(condition.type_.as_str(), "Failed" | "Complete")
        });
        let mut view =
            JobView { is_over: has_ended || job.metadata.deletion_timestamp.is_some(), refusal: None };
        if !has_pod {
            // A refused pod leaves no trace but an Event.
            let fields = format!("reason=FailedCreate,involvedObject.uid={}", job.uid().unwrap_or_default());
            let events = objects::api::<Event>(self.client, &name.namespace)
                .list(&ListParams::default().fields(&fields))
                .await?;
            let latest = events.into_iter().max_by_key(|event| event.last_timestamp.clone());
            view.refusal = latest.and_then(|event| Some(text::line(&event.message?, 600)));
        }
        Ok(view)
    }
}
