//! Reading everything about one Configuration.
//!
//! Watches only say when to look. What is decided on is read from the API server, in an order that
//! makes the parts agree although they are not read at one instant:
//!
//! 1. the ledger, which says which run and which state to look at;
//! 2. the record: a pod that has claimed it exists before pods are listed, so if absent it is gone;
//! 3. the pods;
//! 4. the lock and the state, which are final if the record or the pods say that the run is over.

mod dependencies;
mod predecessor;
mod references;
mod run;
mod state;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, CustomResourceExt, ResourceExt};
pub use predecessor::Census;

use super::decide::source;
use super::files::Kind;
use super::interests::{Interest, Subject};
use super::is_connection_of;
use super::legacy::Legacy;
use super::observed::{Connection, Observed};
use super::settings::Settings;
use super::slots::Turn;
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec};
use crate::module::Declarations;
use crate::storage::document::Document;
use crate::storage::inputs::Key;
use crate::storage::ledger::Ledger;
use crate::storage::state::Location;
use crate::storage::{Error, Result, objects};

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
    pub census: &'a Census,
    pub since: Timestamp,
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

        let nothing = ConfigurationSpec { inline_credentials: Some(true), ..ConfigurationSpec::default() };
        let spec = configuration.as_ref().map_or(&nothing, |it| &it.spec);
        let is_deleted = configuration.as_ref().is_some_and(Configuration::is_deleted);
        let run_and_state = async {
            let (legacy, inherited) = self.past(configuration.as_ref(), ledger.as_ref()).await?;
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
            let sites = self.sites(configuration.as_ref(), ledger.as_ref(), inherited).await?;
            Ok((legacy, record, pods, run, sites))
        };
        let inputs = async {
            tokio::try_join!(
                self.provider(spec.provider()),
                self.files(spec),
                self.sources(spec, Kind::Secret),
                self.sources(spec, Kind::ConfigMap),
                self.dependencies(spec),
                declarations(source(spec).ok()),
            )
        };
        let results = async {
            tokio::try_join!(
                self.connection(spec.connection_secret()),
                self.kept_outputs(self.name, ledger.as_ref()),
                self.claimant(ledger.as_ref()),
            )
        };
        let surroundings = async {
            let namespace_is_deleted = self.namespace_is_deleted(&self.name.namespace).await?;
            let dependants = if is_deleted { self.dependants().await? } else { Vec::new() };
            Ok((namespace_is_deleted, is_deleted && self.crd_is_deleted().await?, dependants))
        };
        let (
            (legacy, record, pods, run, (state, destination)),
            (provider, files, secrets, config_maps, dependencies, declared),
            (connection, kept_outputs, claimant),
            (namespace_is_deleted, crd_is_deleted, dependants),
        ) = tokio::try_join!(Box::pin(run_and_state), Box::pin(inputs), results, Box::pin(surroundings))?;

        let observed = Observed {
            name: self.name.clone(),
            connection: connection.as_ref().map(|secret| self.view_of_connection(secret)),
            fresh_key: fresh_key()?,
            turn: Turn::No,
            since: self.since,
            configuration,
            declared,
            provider,
            files,
            secrets,
            config_maps,
            dependencies,
            dependants,
            ledger,
            ledger_restored_at,
            run,
            pods,
            state,
            destination,
            kept_outputs,
            claimant,
            legacy,
            namespace_is_deleted,
            crd_is_deleted,
        };
        Ok((observed, Originals { ledger: ledger_secret, record, connection }))
    }

    async fn past(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<(Option<Legacy>, Option<Location>)> {
        match (ledger.map(|it| &it.predecessor), configuration.filter(|it| it.has_finalizer())) {
            (Some(Some(known)), _) => Ok((Some(self.legacy(known.stems.clone()).await?), None)),
            (None, Some(held)) => {
                Ok(self.discover(held).await?.map_or((None, None), |(it, at)| (Some(it), at)))
            }
            _ => Ok((None, None)),
        }
    }

    fn view_of_connection(&self, secret: &Secret) -> Connection {
        let is_unset_or_ours = |(key, ours): (String, String)| {
            secret.labels().get(&key).is_none_or(|it| it.is_empty() || *it == ours)
        };
        Connection {
            is_ours: is_connection_of(secret, self.name),
            is_claimable: secret.type_.as_deref() == Some("Opaque")
                && self.name.connection_labels().into_iter().all(is_unset_or_ours),
            data: references::data_of(secret),
        }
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
