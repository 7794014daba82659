//! Importing what a killed run has created.
//!
//! Each import is first tried on a copy of the state. One that does not give the resource whole never reaches the
//! real state: it is reported with its obstacle, and fails nothing.

mod verdict;

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::task::Proposal;
use super::{Steps, plan};
use crate::api::Reason;
use crate::model::plan::PlanJson;
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::run::creation::{Creation, Obstacle};
use crate::model::state::tfstate::{self, MAX_UNPACKED};
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::state::external::Pulled;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;

/// How many are tried at once. A run that is cut short keeps the batches that it has finished.
const BATCH: usize = 50;

struct Import<'a> {
    resource: &'a Creation,
    id: &'a str,
    /// The state still lists what the resource has replaced, although that is gone.
    has_stale_entry: bool,
}

/// By address.
type Obstacles<'a> = BTreeMap<&'a str, Obstacle>;

impl<S: Store> Steps<'_, S> {
    pub(super) async fn recover(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        resources: &[Creation],
        approval: &ApprovalRule,
    ) -> Result<(), Abort> {
        let state = Pulled::from(engine, Reason::PlanFailed).await?.json;
        let listed: BTreeMap<_, _> =
            tfstate::instances(&state[..], usize::MAX).map(|it| (it.address(), it.id)).collect();
        drop(state);
        let mut imports = Vec::new();
        let mut obstacles = Obstacles::new();
        // Oldest first, since a resource may be needed to tell the address of a later one.
        for (resource, id) in resources.iter().rev().filter_map(|it| Some((it, it.import_id()?))) {
            match listed.get(&resource.address) {
                Some(found) if *found == resource.id => self.report_recovered(&resource.address),
                Some(_) if !resource.has_no_predecessor => {
                    obstacles.insert(&resource.address, Obstacle::HasPredecessor);
                }
                found => imports.push(Import { resource, id, has_stale_entry: found.is_some() }),
            }
        }
        if !imports.is_empty() {
            let operands: Vec<_> = imports.iter().map(|it| (&*it.resource.address, it.id)).collect();
            let consent = self.propose(&Proposal::to_import(&operands), approval).await?;
            let import_all = async {
                for batch in imports.chunks(BATCH) {
                    self.import_batch(engine, workspace, batch, &mut obstacles).await?;
                }
                Ok(())
            };
            self.write_state(engine, workspace, consent, Box::pin(import_all)).await?;
        }
        let with_obstacle =
            |it: &Creation| Some(Creation { obstacle: Some(*obstacles.get(&*it.address)?), ..it.clone() });
        self.reporter
            .update(|record| record.unrecorded = resources.iter().filter_map(with_obstacle).collect());
        Ok(())
    }

    async fn import_batch<'a>(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        batch: &[Import<'a>],
        obstacles: &mut Obstacles<'a>,
    ) -> Result<(), Abort> {
        // Whatever comes of the import, such an entry would also be in the way of a person's.
        for import in batch.iter().filter(|it| it.has_stale_entry) {
            self.edit(engine, "state rm", &[&import.resource.address]).await?;
        }
        let state = Pulled::from(engine, Reason::PlanFailed).await?.json;
        obstacles.extend(engine.on_copy(&state, Box::pin(self.rehearse(engine, workspace, batch))).await?.0);
        for import in batch {
            let address = import.resource.address.as_str();
            if !obstacles.contains_key(address) {
                match self.import(engine, import).await? {
                    Some(obstacle) => drop(obstacles.insert(address, obstacle)),
                    None => self.report_recovered(address),
                }
            }
        }
        Ok(())
    }

    /// For an engine that works on a copy of the state.
    async fn rehearse<'a>(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        batch: &[Import<'a>],
    ) -> Result<Obstacles<'a>, Abort> {
        let mut obstacles = Obstacles::new();
        let mut imported = Vec::new();
        for import in batch {
            match self.import(engine, import).await? {
                Some(obstacle) => drop(obstacles.insert(&import.resource.address, obstacle)),
                None => imported.push(import),
            }
        }
        if imported.is_empty() {
            return Ok(obstacles);
        }
        let pulled = Pulled::from(engine, Reason::PlanFailed).await?;
        self.mask.borrow_mut().hide_sensitive_in(&pulled.json);
        let targets = imported.iter().map(|it| it.resource.address.clone()).collect();
        let unreadable = |_| plan::unreadable(Reason::PlanFailed);
        let json = self.plan_aside(engine, workspace, targets).await?;
        let plan = PlanJson::parse(&json).map_err(unreadable)?;
        let schemas = engine.output(Reason::PlanFailed, "providers schema", &["-json"], MAX_UNPACKED).await?;
        let schemas = serde_json::from_slice(&schemas).map_err(unreadable)?;
        for Import { resource, id, .. } in imported {
            obstacles.extend(
                verdict::of_plan(&plan, &resource.address, id, &schemas).map(|it| (&*resource.address, it)),
            );
        }
        Ok(obstacles)
    }

    /// Returns the JSON of a plan that is never applied, and so must not pass for the run's own.
    async fn plan_aside(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        targets: Vec<String>,
    ) -> Result<Vec<u8>, Abort> {
        let aside = RefCell::default();
        let mut inputs = self.inputs.clone();
        let make = async |inputs: &_| {
            plan::make(&engine.writing_to(&aside), workspace, inputs, Reason::PlanFailed).await
        };
        inputs.options.target = targets;
        let mut result = make(&inputs).await;
        // The engines refuse targets that leave out what a `moved` block names.
        if matches!(result, Err(Abort::Exited(..))) {
            result = make(self.inputs).await;
        }
        self.transcript.borrow_mut().take_errors_of(aside.take());
        result?;
        plan::json(engine, workspace, Reason::PlanFailed).await
    }

    /// Returns the obstacle, if the engine has refused.
    async fn import(&self, engine: &Engine<'_>, import: &Import<'_>) -> Result<Option<Obstacle>, Abort> {
        match self.edit(engine, "import", &[&import.resource.address, import.id]).await {
            Ok(_) => Ok(None),
            Err(Abort::Exited(_, status)) if status.code() == Some(1) => {
                self.stop.check()?;
                Ok(Some(verdict::of_failure(self.transcript.borrow().errors())))
            }
            Err(halt) => Err(halt),
        }
    }

    /// The controller goes by this only if the run succeeds, and so has stored its state.
    fn report_recovered(&self, address: &str) {
        self.reporter.update(|record| record.recovered.push(address.into()));
    }
}
