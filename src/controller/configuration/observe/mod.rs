//! Reading everything about one Configuration.
//!
//! Watches only trigger a reconcile. The data for a decision is read from the API server, in an order that
//! keeps the parts consistent although they are not read at one instant:
//!
//! 1. the ledger, which says which run and which state to read;
//! 2. the record: a pod that has claimed the record exists before pods are listed, so an unlisted pod is gone;
//! 3. the pods;
//! 4. the Job; and the lock and the state, which are final if the record or the pods say that the
//!    run is over.
//!
//! While a run is under way, the objects that may be read before the record can come from a cached copy: the
//! Configuration, its namespace, the ledger and the connection Secret.

mod dependencies;
mod git;
mod references;
mod requests;
mod run;
mod state;
mod upstream;

use k8s_openapi::api::core::v1::{Namespace, Secret};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::cache::{CacheView, Cached};
use super::leader::LeaderState;
use super::observed::follower::Follower;
use super::observed::refusals::Refusals;
use super::observed::{
    Connection, ControllerView, LifecycleView, NamespaceView, Observed, OutputsView, RunnerView, StatesView,
};
use crate::api::names::{ObjectName, RunnerKind};
use crate::api::{Configuration, ConfigurationSpec, ResourceKind};
use crate::controller::kernel::watch::read_index::ReadSet;
use crate::controller::settings::Settings;
use crate::model::data::{self, is_connection_of};
use crate::model::key::Key;
use crate::model::ledger::Ledger;
use crate::model::spec::connection;
use crate::store::meta::Meta;
use crate::store::{self, Error, Result, configurations, ledger, objects};
use crate::upstream::Leftovers;

/// The Secrets as they were read, so that a write can require the Secret to be unchanged.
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
    pub reads: &'a ReadSet<'a>,
    pub cache: &'a CacheView<'a>,
    pub leader: &'a LeaderState,
}

struct RunnerAndState {
    leftovers: Option<Leftovers>,
    record: Option<Secret>,
    runner: RunnerView,
    state: StatesView,
}

impl Observer<'_> {
    pub async fn observe(&self, configuration: Option<Configuration>) -> Result<(Observed, Originals)> {
        let ledger_secret = self.secret_or_copy(&self.name.ledger(&self.settings.own_namespace)).await?;
        let ledger = ledger_secret.as_ref().map(ledger::from_secret).transpose()?;
        let was_restored = |secret: &&Secret| {
            ledger.as_ref().is_some_and(|ledger| ledger.saved_in.is_some() && ledger.saved_in != secret.uid())
        };
        let ledger_restored_at = ledger_secret
            .as_ref()
            .filter(was_restored)
            .and_then(|secret| Some(secret.creation_timestamp()?.0));

        let nothing = ConfigurationSpec { inline_credentials: Some(true), ..ConfigurationSpec::default() };
        let spec = configuration.as_ref().map_or(&nothing, |configuration| &configuration.spec);
        let is_deleted = configuration.as_ref().is_some_and(Configuration::is_deleted);
        let follower = Follower::of(spec, ledger.as_ref().unwrap_or(&Ledger::default()), self.settings);

        let own = configuration.as_ref();
        let stored = ledger.as_ref();
        let inputs =
            async { tokio::try_join!(self.references(spec, follower.as_ref()), self.requests(own, stored)) };
        let lifecycle = async {
            let dependants = if is_deleted { self.dependants(spec).await? } else { Vec::new() };
            Ok((self.successor(own, stored).await?, dependants, is_deleted && self.crd_is_deleted().await?))
        };
        // Boxed, since together the futures are too large for the stack of an unoptimised build.
        let (
            ordered,
            (references, requests),
            (outputs, connection),
            namespace,
            (successor, dependants, crd_is_deleted),
        ) = tokio::try_join!(
            Box::pin(self.runner_and_state(own, stored)),
            Box::pin(inputs),
            Box::pin(self.outputs(own, stored)),
            self.own_namespace(),
            Box::pin(lifecycle)
        )?;
        let RunnerAndState { leftovers, record, runner, state } = ordered;
        let git = self.git(own, &references, stored).await?;

        let state_created_at = match (&ledger_secret, stored) {
            // An administrator has restored the ledger, and may have created the namespace afterwards.
            (Some(_), Some(ledger)) if ledger_restored_at.is_some() && !ledger.deletion.is_released => None,
            (Some(secret), _) => secret.creation_timestamp(),
            (None, _) => state.current.as_ref().and_then(|view| view.created_for(self.name)),
        };
        let observed = Observed {
            name: self.name.clone(),
            configuration,
            references,
            ledger,
            lifecycle: LifecycleView { leftovers, successor, dependants, ledger_restored_at, crd_is_deleted },
            namespace: self.view_of_namespace(namespace, state_created_at),
            git,
            requests,
            runner,
            state,
            outputs,
            controller: self.controller()?,
        };
        Ok((observed, Originals { ledger: ledger_secret, record, connection }))
    }

    /// These are the reads whose order matters.
    async fn runner_and_state(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<RunnerAndState> {
        let home = &self.settings.own_namespace;
        let (leftovers, inherited) = self.leftovers(configuration, ledger).await?;
        let run = ledger.and_then(|ledger| ledger.runs.current.as_ref());
        let record = if run.is_some() { self.secret(&self.name.record(home)).await? } else { None };
        let pods = self.pods(ledger).await?;
        let decoded = record.as_ref().and_then(|secret| store::record::read(secret).ok());
        let decoded = decoded.filter(|record| run.is_some_and(|run| run.job.name == record.run));
        let has_grown = decoded.as_ref().is_some_and(|record| record.pieces > 1);
        let current_run = async {
            let Some(run) = run else { return Ok(None) };
            self.run(run, decoded, &pods).await.map(Some)
        };
        let (current_run, (current, destination), claims, last_inputs, unreported) = tokio::try_join!(
            current_run,
            self.states(configuration, ledger, inherited, has_grown),
            self.claims(ledger),
            self.last_inputs(ledger),
            self.unreported(ledger),
        )?;
        let runner = RunnerView {
            current: current_run,
            pods,
            has_record: self.leader.index.has_secret(&self.name.record(home)),
            has_inputs: self.leader.index.has_secret(&self.name.inputs(RunnerKind::Usual, home)),
            last_inputs,
            unreported,
        };
        Ok(RunnerAndState { leftovers, record, runner, state: StatesView { current, destination, claims } })
    }

    /// Also returns the connection Secret.
    async fn outputs(
        &self,
        configuration: Option<&Configuration>,
        ledger: Option<&Ledger>,
    ) -> Result<(OutputsView, Option<Secret>)> {
        let name = configuration
            .and_then(|configuration| connection::secret_of(configuration, &self.name.namespace, ledger));
        let (secret, kept, last_good) = tokio::try_join!(
            self.connection(name),
            self.kept_outputs(self.name, ledger),
            self.last_good_outputs(ledger)
        )?;
        let connection = secret.as_ref().map(|secret| self.view_of_connection(secret));
        Ok((OutputsView { kept, last_good, connection }, secret))
    }

    fn controller(&self) -> Result<ControllerView> {
        Ok(ControllerView {
            since: self.leader.since,
            slot: self.leader.slot_grant(self.name),
            policies: self.leader.others.policies.all(),
            has_notifiers: self.leader.others.notifiers.has_any_for(&self.name.namespace),
            fresh_key: fresh_key()?,
            refusals: Refusals::default(),
        })
    }

    fn view_of_namespace(
        &self,
        namespace: Option<Meta<Namespace>>,
        state_created_at: Option<Time>,
    ) -> NamespaceView {
        let metadata = namespace.map(|namespace| namespace.metadata).unwrap_or_default();
        NamespaceView {
            uid: metadata.uid,
            labels: metadata.labels.unwrap_or_default(),
            is_deleted: metadata.deletion_timestamp.is_some(),
            is_newer_than_state: state_created_at
                .zip(metadata.creation_timestamp)
                .is_some_and(|(state, namespace)| state < namespace),
            state_bytes: self.leader.index.state_bytes_of(&self.name.namespace),
        }
    }

    fn view_of_connection(&self, secret: &Secret) -> Connection {
        let is_unset_or_ours = |(key, ours): (String, String)| {
            secret.labels().get(&key).is_none_or(|value| value.is_empty() || *value == ours)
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
        self.reads.read(ResourceKind::Secret, name, objects::get(self.client, name)).await
    }

    async fn secret_or_copy(&self, name: &ObjectName) -> Result<Option<Secret>> {
        self.read_or_copy(name, |_| true, objects::get(self.client, name)).await
    }

    async fn read_or_copy<K: Cached>(
        &self,
        name: &ObjectName,
        is_usable: impl FnOnce(Option<&K>) -> bool,
        get: impl Future<Output = Result<Option<K>>>,
    ) -> Result<Option<K>> {
        self.reads.read(K::KIND, name, self.cache.get_or_read(name, is_usable, get)).await
    }

    async fn own_namespace(&self) -> Result<Option<Meta<Namespace>>> {
        let name = ObjectName::new("", &self.name.namespace);
        self.read_or_copy(&name, |_| true, self.get_namespace(&name.name)).await
    }

    async fn configuration(&self, name: &ObjectName) -> Result<Option<Configuration>> {
        self.reads.read(ResourceKind::Configuration, name, configurations::get(self.client, name)).await
    }

    async fn namespace(&self, name: &str) -> Result<Option<Meta<Namespace>>> {
        self.reads.read(ResourceKind::Namespace, &ObjectName::new("", name), self.get_namespace(name)).await
    }

    async fn get_namespace(&self, name: &str) -> Result<Option<Meta<Namespace>>> {
        Ok(Api::all(self.client.clone()).get_opt(name).await?)
    }

    /// For a namespace that may have yet to be created.
    fn wait_for_namespace(&self, name: &str) {
        self.reads.watch(ResourceKind::Namespace, &ObjectName::new("", name));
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
        Ok(self
            .namespace(name)
            .await?
            .is_some_and(|namespace| namespace.metadata.deletion_timestamp.is_some()))
    }

    async fn crd_is_deleted(&self) -> Result<bool> {
        let crds = Api::<Meta<CustomResourceDefinition>>::all(self.client.clone());
        let name = Configuration::crd_name();
        let get = async { Ok(crds.get_opt(name).await?) };
        let crd = self.reads.read(ResourceKind::Crd, &ObjectName::new("", name), get).await?;
        Ok(crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()))
    }
}

fn fresh_key() -> Result<Key> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Error::Unavailable(format!("no random numbers: {error}")))?;
    Ok(Key(hex::encode(bytes)))
}
