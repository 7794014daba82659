//! Reading everything about one Configuration.
//!
//! Watches only say when to look. What is decided on is read from the API server, in an order that
//! makes the parts agree although they are not read at one instant:
//!
//! 1. the ledger, which says which run and which state to look at;
//! 2. the record: a pod that has claimed it exists before pods are listed, so if absent it is gone;
//! 3. the pods;
//! 4. the Job; and the lock and the state, which are final if the record or the pods say that the
//!    run is over.
//!
//! While a run is under way, what may be read before the record can come from a copy: the Configuration, its
//! namespace, the ledger and the connection Secret.

mod dependencies;
mod polling;
mod references;
mod requests;
mod run;
mod state;
mod upstream;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::observed::follower::Follower;
use super::observed::refusals::Refusals;
use super::observed::{Connection, Observed};
use crate::api::names::{ObjectName, RunnerKind};
use crate::api::{Configuration, ConfigurationSpec};
use crate::controller::runtime::interests::Interest;
use crate::controller::runtime::leader_state::LeaderState;
use crate::controller::runtime::roster::Roster;
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::slots::Turn;
use crate::controller::runtime::subject::Kind;
use crate::model::data::{self, is_connection_of};
use crate::model::inputs::Key;
use crate::model::ledger::Ledger;
use crate::model::spec::connection;
use crate::store::meta::Meta;
use crate::store::{self, Error, Result, configurations, ledger, objects};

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
    pub leader: &'a LeaderState,
}

impl Observer<'_> {
    pub async fn observe(&self, configuration: Option<Configuration>) -> Result<(Observed, Originals)> {
        let ledger_secret = self.secret_or_copy(&self.name.ledger(&self.settings.own_namespace)).await?;
        let ledger = ledger_secret.as_ref().map(ledger::from_secret).transpose()?;
        let was_restored = |secret: &&Secret| {
            ledger.as_ref().is_some_and(|it| it.saved_in.is_some() && it.saved_in != secret.uid())
        };
        let ledger_restored_at =
            ledger_secret.as_ref().filter(was_restored).and_then(|it| Some(it.creation_timestamp()?.0));

        let nothing = ConfigurationSpec { inline_credentials: Some(true), ..ConfigurationSpec::default() };
        let spec = configuration.as_ref().map_or(&nothing, |it| &it.spec);
        let is_deleted = configuration.as_ref().is_some_and(Configuration::is_deleted);
        let follower = Follower::of(spec, ledger.as_ref().unwrap_or(&Ledger::default()), self.settings);

        let run_and_state = async {
            let (leftovers, inherited) = self.leftovers(configuration.as_ref(), ledger.as_ref()).await?;
            let noted = ledger.as_ref().and_then(|ledger| ledger.runs.current.as_ref());
            let record = match noted {
                Some(_) => self.secret(&self.name.record(&self.settings.own_namespace)).await?,
                None => None,
            };
            let pods = self.pods(ledger.as_ref()).await?;
            let decoded = record.as_ref().and_then(|it| store::record::read(it).ok());
            let decoded = decoded.filter(|it| noted.is_some_and(|run| run.job.name == it.run));
            let has_grown = decoded.as_ref().is_some_and(|it| it.pieces > 1);
            let run = async {
                let Some(run) = noted else { return Ok(None) };
                self.run(run, decoded, &pods).await.map(Some)
            };
            let states = self.states(configuration.as_ref(), ledger.as_ref(), inherited, has_grown);
            let (run, states) = tokio::try_join!(run, states)?;
            Ok((leftovers, record, pods, run, states))
        };
        let inputs = async {
            let successor = self.successor(configuration.as_ref(), ledger.as_ref());
            tokio::try_join!(
                self.references(spec, follower.as_ref()),
                self.approvals(configuration.as_ref()),
                self.previews(),
                successor
            )
        };
        let results = async {
            tokio::try_join!(
                self.connection(configuration.as_ref().and_then(|it| connection::secret_of(
                    it,
                    &self.name.namespace,
                    ledger.as_ref()
                ))),
                self.kept_outputs(self.name, ledger.as_ref()),
                self.last_good_outputs(ledger.as_ref()),
                self.claims(ledger.as_ref()),
                self.last_inputs(ledger.as_ref()),
                self.unreported(ledger.as_ref()),
            )
        };
        let surroundings = async {
            let namespace = self.own_namespace().await?.map(|it| it.metadata).unwrap_or_default();
            let dependants = if is_deleted { self.dependants(spec).await? } else { Vec::new() };
            Ok((namespace, is_deleted && self.crd_is_deleted().await?, dependants))
        };
        let (
            (leftovers, record, pods, run, (state, destination)),
            (references, (approvals, are_authors_proven), (previews, preview_references), successor),
            (connection, kept_outputs, last_good_outputs, claims, last_inputs, unreported),
            (namespace, crd_is_deleted, dependants),
        ) = tokio::try_join!(
            Box::pin(run_and_state),
            Box::pin(inputs),
            Box::pin(results),
            Box::pin(surroundings)
        )?;

        let (polling, pull_requests, pull_request_provider) =
            self.polling(configuration.as_ref(), &references, ledger.as_ref()).await?;
        let import = self.import(configuration.as_ref(), ledger.as_ref()).await?;
        let kept_since = match (&ledger_secret, &ledger) {
            // An administrator has restored it, and its namespace may have come later.
            (Some(_), Some(ledger)) if ledger_restored_at.is_some() && !ledger.deletion.is_released => None,
            (Some(secret), _) => secret.creation_timestamp(),
            (None, _) => state.as_ref().and_then(|view| view.created_for(self.name)),
        };
        let observed = Observed {
            import,
            predates_namespace: kept_since
                .zip(namespace.creation_timestamp)
                .is_some_and(|(kept, created)| kept < created),
            namespace_uid: namespace.uid,
            name: self.name.clone(),
            connection: connection.as_ref().map(|secret| self.view_of_connection(secret)),
            fresh_key: fresh_key()?,
            turn: Turn::No,
            since: self.leader.since,
            polling,
            pull_requests,
            pull_request_provider,
            configuration,
            references,
            approvals,
            has_notifiers: [&self.name.namespace, &self.settings.own_namespace]
                .iter()
                .any(|it| !self.leader.roster.names(Kind::Notifier, &Roster::whole(it)).is_empty()),
            previews,
            preview_references,
            successor,
            dependants,
            ledger,
            ledger_restored_at,
            run,
            pods,
            namespace_bytes: self.leader.storage.bytes_of(&self.name.namespace),
            has_record: self.leader.roster.has_extra(&self.name.record(&self.settings.own_namespace)),
            has_inputs: self
                .leader
                .roster
                .has_extra(&self.name.inputs(RunnerKind::Usual, &self.settings.own_namespace)),
            state,
            destination,
            kept_outputs,
            last_good_outputs,
            last_inputs,
            unreported,
            refusals: Refusals::default(),
            claims,
            leftovers,
            namespace_is_deleted: namespace.deletion_timestamp.is_some(),
            namespace_labels: namespace.labels.unwrap_or_default(),
            policies: self.leader.policies.all(),
            are_authors_proven,
            crd_is_deleted,
        };
        Ok((observed, Originals { ledger: ledger_secret, record, connection }))
    }

    fn view_of_connection(&self, secret: &Secret) -> Connection {
        let is_unset_or_ours = |(key, ours): (String, String)| {
            secret.labels().get(&key).is_none_or(|it| it.is_empty() || *it == ours)
        };
        Connection {
            is_ours: is_connection_of(secret, self.name),
            is_claimable: secret.type_.as_deref() == Some("Opaque")
                && self.name.connection_labels().into_iter().all(is_unset_or_ours),
            content: connection::Content {
                type_: secret.type_.clone(),
                labels: secret.labels().clone(),
                annotations: secret.annotations().clone(),
                data: data::data_of(secret),
            },
        }
    }

    async fn secret(&self, name: &ObjectName) -> Result<Option<Secret>> {
        self.interest.read(Kind::Secret, name, objects::get(self.client, name)).await
    }

    async fn secret_or_copy(&self, name: &ObjectName) -> Result<Option<Secret>> {
        self.interest.read_or_copy(Kind::Secret, name, |_| true, objects::get(self.client, name)).await
    }

    async fn own_namespace(&self) -> Result<Option<Meta<Namespace>>> {
        let name = ObjectName::new("", &self.name.namespace);
        self.interest.read_or_copy(Kind::Namespace, &name, |_| true, self.get_namespace(&name.name)).await
    }

    async fn configuration(&self, name: &ObjectName) -> Result<Option<Configuration>> {
        self.interest.read(Kind::Configuration, name, configurations::get(self.client, name)).await
    }

    async fn namespace(&self, name: &str) -> Result<Option<Meta<Namespace>>> {
        self.interest.read(Kind::Namespace, &ObjectName::new("", name), self.get_namespace(name)).await
    }

    async fn get_namespace(&self, name: &str) -> Result<Option<Meta<Namespace>>> {
        Ok(Api::all(self.client.clone()).get_opt(name).await?)
    }

    /// For a namespace that may have yet to be created.
    fn wait_for_namespace(&self, name: &str) {
        self.interest.watch(Kind::Namespace, &ObjectName::new("", name));
    }

    async fn connection(&self, name: Option<ObjectName>) -> Result<Option<Secret>> {
        let Some(name) = name else { return Ok(None) };
        let secret = self.secret_or_copy(&name).await?;
        if secret.is_none() {
            self.wait_for_namespace(&name.namespace);
        }
        Ok(secret)
    }

    async fn namespace_is_deleted(&self, name: &str) -> Result<bool> {
        Ok(self.namespace(name).await?.is_some_and(|it| it.metadata.deletion_timestamp.is_some()))
    }

    async fn crd_is_deleted(&self) -> Result<bool> {
        let (crds, name) =
            (Api::<Meta<CustomResourceDefinition>>::all(self.client.clone()), Configuration::crd_name());
        let get = async { Ok(crds.get_opt(name).await?) };
        let crd = self.interest.read(Kind::Crd, &ObjectName::new("", name), get).await?;
        Ok(crd.is_none_or(|it| it.metadata.deletion_timestamp.is_some()))
    }
}

fn fresh_key() -> Result<Key> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(Key(hex::encode(bytes)))
}
