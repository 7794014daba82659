//! Reading everything about one Configuration.
//!
//! Watches only say when to look. What is decided on is read from the API server, in an order that
//! makes the parts agree although they are not read at one instant:
//!
//! 1. the ledger, which says which run and which state to look at;
//! 2. the record: a pod that has claimed it exists before pods are listed, so if absent it is gone;
//! 3. the pods;
//! 4. the lock and the state, which are final if the record or the pods say that the run is over.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Event, Namespace, Node, Pod, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ListParams;
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::decide::{placement, source};
use super::interests::{Interest, Subject};
use super::observed::{Connection, JobView, Observed, Offer, RunView, Site};
use super::pod::PodView;
use super::settings::Settings;
use super::{credentials, is_connection_of};
use crate::api::names::{ID_LABEL, ObjectName};
use crate::api::{Configuration, Provider};
use crate::module::Declarations;
use crate::storage::document::Document;
use crate::storage::inputs::{Inputs, Key};
use crate::storage::ledger::{Ledger, Request, Run};
use crate::storage::record::Record;
use crate::storage::state::Location;
use crate::storage::{Error, Result, lock, objects, state};
use crate::text;

/// The Secrets as they were read, so that a write can be made to depend on their being unchanged.
#[derive(Default)]
pub struct Originals {
    pub ledger: Option<Secret>,
    pub record: Option<Secret>,
    pub connection: Option<Secret>,
}

pub struct Observer<'a> {
    pub client: &'a Client,
    pub settings: &'a Settings,
    pub name: &'a ObjectName,
    pub interest: &'a Interest<'a>,
}

impl Observer<'_> {
    pub async fn observe(&self, configuration: Option<Configuration>) -> Result<(Observed, Originals)> {
        let ledger_secret = self.secret(&self.name.ledger(&self.settings.home)).await?;
        let ledger = ledger_secret.as_ref().map(Ledger::from_secret).transpose()?;
        let was_restored = |secret: &&Secret| {
            ledger.as_ref().is_some_and(|it| it.saved_in.is_some() && it.saved_in != secret.uid())
        };
        let ledger_restored_at =
            ledger_secret.as_ref().filter(was_restored).and_then(|it| Some(it.creation_timestamp()?.0));

        let spec = configuration.as_ref().map(|it| &it.spec);
        let is_deleted = configuration.as_ref().is_some_and(Configuration::is_deleted);
        let run_and_state = async {
            let noted = ledger.as_ref().and_then(|ledger| ledger.run.as_ref());
            let record = match noted {
                Some(_) => self.secret(&self.name.record(&self.settings.home)).await?,
                None => None,
            };
            let pods = self.pods(ledger.as_ref()).await?;
            let run = match noted {
                Some(run) => Some(self.run(run, record.as_ref(), &pods).await?),
                None => None,
            };
            Ok((record, pods, run, self.sites(configuration.as_ref(), ledger.as_ref()).await?))
        };
        let (
            (record, pods, run, (state, destination)),
            provider,
            connection,
            declared,
            namespace_is_deleted,
            crd_is_deleted,
        ) = tokio::try_join!(
            run_and_state,
            self.provider(spec.and_then(|spec| spec.provider())),
            self.connection(spec.and_then(|spec| spec.connection_secret())),
            declarations(spec.and_then(|spec| source(spec).ok())),
            self.namespace_is_deleted(&self.name.namespace),
            async { Ok(is_deleted && self.crd_is_deleted().await?) },
        )?;

        let observed = Observed {
            name: self.name.clone(),
            connection: connection.as_ref().map(|secret| Connection {
                is_ours: is_connection_of(secret, self.name),
                data: secret
                    .data
                    .iter()
                    .flatten()
                    .map(|(key, value)| (key.clone(), value.0.clone()))
                    .collect(),
            }),
            fresh_key: fresh_key()?,
            configuration,
            declared,
            provider,
            ledger,
            ledger_restored_at,
            run,
            pods,
            state,
            destination,
            namespace_is_deleted,
            crd_is_deleted,
        };
        Ok((observed, Originals { ledger: ledger_secret, record, connection }))
    }

    async fn secret(&self, name: &ObjectName) -> Result<Option<Secret>> {
        self.interest.watch(Subject::Secret(name.clone()));
        objects::get(self.client, name).await
    }

    async fn connection(&self, name: Option<ObjectName>) -> Result<Option<Secret>> {
        let Some(name) = name else { return Ok(None) };
        self.interest.watch(Subject::Namespace(name.namespace.clone()));
        self.secret(&name).await
    }

    async fn provider(&self, name: Option<ObjectName>) -> Result<Option<Result<Offer, String>>> {
        let Some(name) = name else { return Ok(None) };
        self.interest.watch(Subject::Provider(name.clone()));
        let Some(provider) = objects::get::<Provider>(self.client, &name).await? else {
            return Ok(Some(Err(format!("Provider {name} does not exist"))));
        };
        let secret = match provider.secret() {
            Some(secret) => self.secret(&secret).await?,
            None => None,
        };
        let offer = credentials::resolve(&provider, secret.as_ref())
            .map(|access| Offer { access, region: provider.spec.region.unwrap_or_default() });
        Ok(Some(offer.map_err(|why| format!("Provider {name} is not ready: {why}"))))
    }

    async fn pods(&self, ledger: Option<&Ledger>) -> Result<Vec<PodView>> {
        let usual = self.settings.job_namespace(&self.name.namespace);
        let others = ledger.into_iter().flat_map(|ledger| &ledger.namespaces).filter(|it| *it != usual);
        let params = ListParams::default().labels(&format!("{ID_LABEL}={}", self.name.id()));
        let mut pods = Vec::new();
        for namespace in others.map(String::as_str).chain([usual]) {
            pods.extend(
                objects::api::<Pod>(self.client, namespace).list(&params).await?.iter().map(PodView::of),
            );
        }
        Ok(pods)
    }

    async fn run(&self, run: &Run, record: Option<&Secret>, pods: &[PodView]) -> Result<RunView> {
        let record = record.and_then(|it| Record::from_secret(it).ok()).filter(|it| it.run == run.job.name);
        let inputs = self.name.inputs(&self.settings.home);
        let (inputs, job) =
            tokio::try_join!(objects::get(self.client, &inputs), objects::get::<Job>(self.client, &run.job))?;
        let inputs = inputs.and_then(|it| Inputs::from_secret(&it).ok()).filter(|it| it.run == run.job.name);
        let job = match job {
            Some(job) => Some(self.job(&job, pods.iter().any(|pod| pod.run == run.job.name)).await?),
            None => None,
        };
        Ok(RunView { record, work: inputs.map(|inputs| inputs.work), job })
    }

    async fn job(&self, job: &Job, has_pod: bool) -> Result<JobView> {
        let name = ObjectName::of(&job.metadata);
        let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let has_ended =
            conditions.any(|it| it.status == "True" && matches!(it.type_.as_str(), "Failed" | "Complete"));
        let mut view =
            JobView { is_over: has_ended || job.metadata.deletion_timestamp.is_some(), refusal: None };
        if !has_pod {
            // A refused pod leaves no trace but an Event.
            self.interest.watch(Subject::Job(name.clone()));
            let fields = format!("reason=FailedCreate,involvedObject.uid={}", job.uid().unwrap_or_default());
            let events = objects::api::<Event>(self.client, &name.namespace)
                .list(&ListParams::default().fields(&fields))
                .await?;
            let latest = events.into_iter().max_by_key(|event| event.last_timestamp.clone());
            view.refusal = latest.and_then(|event| Some(text::line(&event.message?, 600)));
        }
        Ok(view)
    }

    async fn sites(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<(Option<Site>, Option<Site>)> {
        let (current, mut destination) = placement::sites(self.name, configuration, ledger, self.settings);
        let Some((location, request)) = current else { return Ok((None, None)) };
        let site = self.site(location, request).await?;

        let is_leaving = configuration.is_none_or(Configuration::is_deleted)
            && ledger.is_some_and(|it| it.state.is_some());
        let is_deleted = site.stored.as_ref().is_some_and(|it| it.is_deleted());
        if is_leaving && (is_deleted || self.namespace_is_deleted(&site.location.namespace).await?) {
            destination =
                Some((placement::refuge(self.name, &site.location, self.settings), site.request.clone()));
        }
        let destination = match destination {
            Some((location, request)) => Some(self.site(location, request).await?),
            None => None,
        };
        Ok((Some(site), destination))
    }

    async fn site(&self, location: Location, request: Request) -> Result<Site> {
        self.interest.watch(Subject::Lease(location.lease()));
        self.interest.watch(Subject::Secret(location.piece(0)));
        self.interest.watch(Subject::Namespace(location.namespace.clone()));
        let lock = lock::read(self.client, &location).await?;
        let holder_is_unreachable = match lock.as_ref().and_then(|lock| lock.info.runner.as_ref()) {
            Some(runner) => self.is_unreachable(&runner.node).await?,
            None => false,
        };
        let stored = state::read(self.client, &location).await?;
        Ok(Site { location, request, stored, lock, holder_is_unreachable })
    }

    async fn is_unreachable(&self, node: &str) -> Result<bool> {
        if !crate::api::names::is_dns_subdomain(node) {
            return Ok(false);
        }
        let Some(node) = Api::<Node>::all(self.client.clone()).get_opt(node).await? else { return Ok(false) };
        let mut conditions = node.status.into_iter().flat_map(|status| status.conditions).flatten();
        Ok(!conditions.any(|it| it.type_ == "Ready" && it.status == "True"))
    }

    async fn namespace_is_deleted(&self, name: &str) -> Result<bool> {
        self.interest.watch(Subject::Namespace(name.to_owned()));
        let namespace = Api::<Namespace>::all(self.client.clone()).get_metadata_opt(name).await?;
        Ok(namespace.is_some_and(|it| it.metadata.deletion_timestamp.is_some()))
    }

    async fn crd_is_deleted(&self) -> Result<bool> {
        let crds = Api::<CustomResourceDefinition>::all(self.client.clone());
        Ok(crds
            .get_metadata_opt(Configuration::crd_name())
            .await?
            .is_none_or(|it| it.metadata.deletion_timestamp.is_some()))
    }
}

/// The API server's limit on an object's size also bounds the time that this takes.
async fn declarations(source: Option<crate::module::Source>) -> Result<Option<Declarations>> {
    let Some(source) = source else { return Ok(None) };
    Ok(tokio::task::spawn_blocking(move || Declarations::read(&source)).await.unwrap_or_default())
}

fn fresh_key() -> Result<Key> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(Key(hex::encode(bytes)))
}
