//! Importing what a killed run has created.
//!
//! Each import is first tried on a copy of the state. An import that does not yield the complete resource
//! never reaches the real state: it is reported with its obstacle, and does not fail the run.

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

/// How many imports are tried at once. An interrupted run keeps the batches that it has finished.
const BATCH: usize = 50;

struct Import<'a> {
    resource: &'a Creation,
    id: &'a str,
    /// The state still lists the object that this resource replaced, although that object is gone.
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
        let listed: BTreeMap<_, _> = tfstate::instances(&state[..], usize::MAX)
            .map(|instance| (instance.address(), instance.id))
            .collect();
        drop(state);
        let mut imports = Vec::new();
        let mut obstacles = Obstacles::new();
        // Oldest first, since the address of a later resource may depend on an earlier resource.
        for (resource, id) in
            resources.iter().rev().filter_map(|resource| Some((resource, resource.import_id()?)))
        {
            match listed.get(&resource.address) {
                Some(found) if *found == resource.id => self.report_recovered(&resource.address),
                Some(_) if !resource.has_no_predecessor => {
                    obstacles.insert(&resource.address, Obstacle::HasPredecessor);
                }
                found => imports.push(Import { resource, id, has_stale_entry: found.is_some() }),
            }
        }
        if !imports.is_empty() {
            let operands: Vec<_> =
                imports.iter().map(|import| (&*import.resource.address, import.id)).collect();
            let consent = self.propose(&Proposal::to_import(&operands), approval).await?;
            let import_all = async {
                for batch in imports.chunks(BATCH) {
                    self.import_batch(engine, workspace, batch, &mut obstacles).await?;
                }
                Ok(())
            };
            self.write_state(engine, workspace, consent, Box::pin(import_all)).await?;
        }
        let with_obstacle = |resource: &Creation| {
            Some(Creation { obstacle: Some(*obstacles.get(&*resource.address)?), ..resource.clone() })
        };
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
        // Remove stale entries whatever the import's outcome: they would also block a manual import.
        for import in batch.iter().filter(|import| import.has_stale_entry) {
            self.edit(engine, "state rm", &[&import.resource.address]).await?;
        }
        let state = Pulled::from(engine, Reason::PlanFailed).await?.json;
        obstacles
            .extend(engine.on_copy(&state, Box::pin(self.try_imports(engine, workspace, batch))).await?.0);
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

    /// Tries the imports. `engine` must be working on a copy of the state.
    async fn try_imports<'a>(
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
        let targets = imported.iter().map(|import| import.resource.address.clone()).collect();
        let unreadable = |_| plan::unreadable(Reason::PlanFailed);
        let json = self.make_trial_plan(engine, workspace, targets).await?;
        let plan = PlanJson::parse(&json).map_err(unreadable)?;
        let schemas = engine.output(Reason::PlanFailed, "providers schema", &["-json"], MAX_UNPACKED).await?;
        let schemas = serde_json::from_slice(&schemas).map_err(unreadable)?;
        for Import { resource, id, .. } in imported {
            obstacles.extend(
                verdict::of_plan(&plan, &resource.address, id, &schemas)
                    .map(|obstacle| (&*resource.address, obstacle)),
            );
        }
        Ok(obstacles)
    }

    /// Returns the JSON of a plan that is never applied, and so must not be reported as the run's plan.
    async fn make_trial_plan(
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

    /// The controller uses this report only if the run succeeds, and so has stored its state.
    fn report_recovered(&self, address: &str) {
        self.reporter.update(|record| record.recovered.push(address.into()));
    }
}
