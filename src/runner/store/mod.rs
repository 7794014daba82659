//! Where a run leaves what must outlive its pod: its record, and a state that is kept in Secrets.

pub mod reporter;
pub mod retry;

use std::cell::Cell;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use tokio::sync::Mutex;

use super::args::Args;
use super::error::Error;
use crate::api::names::ObjectName;
use crate::model::policy::checks::CheckResult;
use crate::model::run::inputs::{InSecrets, Inputs};
use crate::model::run::record::{Creation, Record};
use crate::model::state::{Content, Location, Stored};
use crate::store::document::Document;
use crate::store::state_writer::StateWriter;
use crate::store::{Result, artifact, checks, lock, objects, state};

/// All that the steps need of the cluster. Each call is one attempt, and may be repeated.
pub trait Store {
    /// Returns false if the controller has closed the run.
    async fn save_record(&self, record: &Record) -> Result<bool>;

    /// Appends to `unrecorded` in the last saved record. Returns false if the whole record must be saved.
    async fn append_to_record(&self, created: &[Creation]) -> Result<bool>;

    /// The controller's copy of a Flux artifact. Empty if there is no copy.
    async fn artifact(&self, digest: &str) -> Result<Vec<u8>>;

    async fn save_state(&self, packed: Arc<[u8]>) -> Result<Saving>;

    /// Stores the gzipped plan for the controller to pass to outside checks.
    async fn hand_to_checks(&self, plan: &[u8]) -> Result<()>;

    /// `None` until all checks have ended.
    async fn reports_of_checks(&self) -> Result<Option<Vec<CheckResult>>>;

    /// Records why the state is not saved, in a place that outlives the pod. `None` clears the reason.
    async fn record_not_saved(&self, why: Option<&str>) -> Result<()>;
}

pub enum Saving {
    Done,
    /// Nothing was written: the controller must first create this many pieces.
    NeedsPieces(usize),
}

pub struct Secrets {
    client: Client,
    run: String,
    owner: ObjectName,
    record: ObjectName,
    /// The record's Secret after the last write, which saves the next write a read. If the Secret has
    /// changed since, the next write gets a conflict and reads the Secret after all.
    last_written: Cell<Option<Secret>>,
    state: Option<(Location, Mutex<StateWriter>)>,
}

impl Secrets {
    /// The record is read before the inputs and swapped after. So a claim succeeds only if the
    /// controller did not move on to another run in between.
    pub async fn claim(client: &Client, args: &Args) -> Result<(Self, Record, Inputs), Error> {
        let name = args.configuration.record(&args.home);
        let claim = Record { run: args.run.clone(), pod: Some(args.pod.clone()), ..Record::default() };
        let attempt = || async {
            let seen = fetch(client, &name).await?;
            let inputs = Inputs::from_secret(
                &fetch(client, &args.configuration.inputs(args.kind, &args.home)).await?,
            )?;
            let earlier = Record::from_secret(&seen).unwrap_or_default();
            if inputs.run != claim.run || (earlier.run == claim.run && earlier != claim) {
                return Ok(None);
            }
            Ok(Some((crate::store::record::replace(client, &seen, &claim).await?, inputs)))
        };
        let (written, inputs) = retry::with_retries(attempt).await?.ok_or(Error::Fenced)?;
        let secrets = Self {
            client: client.clone(),
            run: args.run.clone(),
            owner: args.configuration.clone(),
            record: name,
            last_written: Cell::new(Some(written)),
            state: None,
        };
        Ok((secrets, claim, inputs))
    }

    /// `None` unless what is stored continues the state that the run was started for.
    pub async fn open_state(
        &mut self,
        InSecrets { location, version }: &InSecrets,
    ) -> Result<Option<Content>> {
        let stored = retry::with_retries(|| state::read_content(&self.client, location)).await?;
        let Some(Stored { pieces, content, .. }) = stored else { return Ok(None) };
        let content = content.filter(|content| content.summary.version.continues(version));
        let writer = content.as_ref().map(|content| {
            StateWriter::new(self.client.clone(), location.clone(), content).with_pieces(&pieces)
        });
        self.state = writer.map(|writer| (location.clone(), Mutex::new(writer)));
        Ok(content)
    }

    fn state(&self) -> Result<&(Location, Mutex<StateWriter>)> {
        let unopened =
            || crate::store::Error::Unusable(self.record.clone(), "is of a run with no state".into());
        self.state.as_ref().ok_or_else(unopened)
    }
}

impl Store for Secrets {
    async fn save_record(&self, ours: &Record) -> Result<bool> {
        let seen = match self.last_written.take() {
            Some(written) => written,
            None => fetch(&self.client, &self.record).await?,
        };
        // A record that names no run was damaged or recreated, so this run may overwrite it.
        let theirs = Record::from_secret(&seen).unwrap_or_default();
        let is_open = theirs.run.is_empty() || (theirs.run == ours.run && theirs.outcome.is_none());
        if is_open {
            self.last_written.set(Some(crate::store::record::replace(&self.client, &seen, ours).await?));
        }
        Ok(is_open || theirs == *ours)
    }

    async fn append_to_record(&self, created: &[Creation]) -> Result<bool> {
        let Some(seen) = self.last_written.take() else { return Ok(false) };
        self.last_written.set(Some(crate::store::record::append(&self.client, &seen, created).await?));
        Ok(true)
    }

    async fn artifact(&self, digest: &str) -> Result<Vec<u8>> {
        artifact::read(&self.client, &self.owner.artifact(&self.record.namespace, digest)).await
    }

    async fn save_state(&self, packed: Arc<[u8]>) -> Result<Saving> {
        let mut writer = self.state()?.1.lock().await;
        let count = writer.pieces_for(packed.len());
        if !writer.has_pieces(count).await? {
            return Ok(Saving::NeedsPieces(count));
        }
        writer.write(packed).await.map(|()| Saving::Done)
    }

    async fn hand_to_checks(&self, plan: &[u8]) -> Result<()> {
        checks::write_plan(&self.client, &self.owner.checks(&self.record.namespace), &self.run, plan).await
    }

    async fn reports_of_checks(&self) -> Result<Option<Vec<CheckResult>>> {
        checks::read_reports(&self.client, &self.owner.checks(&self.record.namespace), &self.run).await
    }

    async fn record_not_saved(&self, why: Option<&str>) -> Result<()> {
        lock::record_not_saved(&self.client, &self.state()?.0, &self.run, why).await
    }
}

async fn fetch(client: &Client, name: &ObjectName) -> Result<Secret> {
    Ok(objects::api(client, &name.namespace).get(&name.name).await?)
}
