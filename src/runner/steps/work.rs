//! What a run does after `init`: verify the state, plan, and check that the plan may be applied.

use std::fs;
use std::process::ExitStatus;

use super::Steps;
use super::consent::Consent;
use super::task::{self, Edit, Proposal};
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::key::Key;
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::run::inputs::Expected;
use crate::model::run::options::Task;
use crate::model::spec::placement;
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::source::Tree;
use crate::runner::source::code::Code;
use crate::runner::state::external;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;

impl<S: Store> Steps<'_, S> {
    pub(super) async fn work(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        tree: &Tree,
    ) -> Result<(), Abort> {
        if self.inputs.state.refuses_module_backend {
            placement::refuse_module_backend(Some(&workspace.declared))
                .map_err(|invalid| Abort::failed(Reason::InvalidSpec, invalid.message))?;
        }
        let mut approval = self.inputs.review.approval.clone();
        if approval.requested_revision.is_some()
            && self.reporter.read(|record| record.revision != approval.requested_revision)
        {
            approval.policy = approval.policy.max(ApprovalPolicy::Destructive);
        }
        if tree.unit.is_some()
            && self.inputs.setup.terragrunt.was_not_used
            && self.inputs.operation.writes_state()
        {
            approval.policy = ApprovalPolicy::Always;
        }
        self.verify_state(engine, workspace, &mut approval).await?;
        let code = if self.may_need_an_id(&approval) {
            Code::read(tree, workspace, &self.inputs.work.recipe)?
        } else {
            Code::default()
        };
        approval.key = Key(approval.key.digest(&code.digest));
        self.before_plan(engine.path(), workspace).await?;
        if let Some(Task::Import { address, id }) = &self.inputs.options.task
            && task::may_have_secret_id(address)
        {
            self.mask.borrow_mut().hide(id);
        }
        match &self.inputs.options.task {
            Some(Task::Show { address }) => {
                self.mask
                    .borrow_mut()
                    .hide_sensitive_in(&fs::read(workspace.state_file()).unwrap_or_default());
                self.report_plan(&task::show(engine, address).await?, "", None)
            }
            Some(Task::Recover { resources }) => self.recover(engine, workspace, resources, &approval).await,
            Some(task) if let Some(edit) = Edit::dry_run(engine, task).await? => {
                self.edit_state(engine, workspace, &edit, &approval).await
            }
            _ => match self.inputs.operation {
                Operation::Apply
                | Operation::Destroy
                | Operation::Refresh
                | Operation::Check
                | Operation::Plan
                | Operation::Diff => self.plan_and_apply(engine, workspace, approval, &code).await,
                Operation::Import | Operation::StateMove | Operation::StateRemove | Operation::Show => {
                    Err(Abort::failed(Reason::InvalidSpec, "The run's inputs lack its task."))
                }
            },
        }
    }

    fn may_wait(&self, approval: &ApprovalRule) -> bool {
        approval.policy != ApprovalPolicy::Never
            || self.inputs.review.policies.window.is_some()
            || self.inputs.review.policies.rejected.is_some()
    }

    fn may_need_an_id(&self, approval: &ApprovalRule) -> bool {
        self.may_wait(approval)
            || self.is_judged()
            || self.expects_no_state()
            || self.inputs.pull_request.fingerprint_key.is_some()
    }

    fn expects_no_state(&self) -> bool {
        self.inputs.state.external.as_ref().is_some_and(|state| state.expected == Expected::Nothing)
    }

    /// A drift check applies nothing and needs no approval, so no policy rule evaluates its plan.
    pub(super) fn is_judged(&self) -> bool {
        !self.inputs.review.policies.rule_sets.is_empty() && self.inputs.operation != Operation::Check
    }

    async fn edit_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        edit: &Edit<'_>,
        approval: &ApprovalRule,
    ) -> Result<(), Abort> {
        let consent = self.propose(&edit.proposal, approval).await?;
        self.write_state(engine, workspace, consent, self.edit(engine, edit.command, &edit.operands)).await
    }

    /// Reports what a state edit would do, and continues only if the edit is allowed.
    pub(super) async fn propose(
        &self,
        proposal: &Proposal,
        approval: &ApprovalRule,
    ) -> Result<Consent, Abort> {
        self.reporter
            .update(|record| (record.plan, record.has_changes) = (Some(proposal.summary.clone()), true));
        let beside =
            if self.is_judged() { self.judge_changes(&proposal.changes, None).await? } else { String::new() };
        self.report_plan(&proposal.text, &beside, Some(proposal.diff()))?;
        self.require_consent(approval, |approval| proposal.id(approval))
    }

    /// Runs `import`, `state mv` or `state rm`.
    pub(super) async fn edit(
        &self,
        engine: &Engine<'_>,
        command: &str,
        operands: &[&str],
    ) -> Result<ExitStatus, Abort> {
        let args = [&["-no-color", external::LOCK_TIMEOUT], operands].concat();
        let attempt = || engine.step(Reason::ApplyFailed, command, &args);
        match (attempt().await, &self.inputs.state.external) {
            (Err(failure), Some(state)) => {
                external::handle_lock_error(engine, state, failure).await?;
                attempt().await
            }
            (result, _) => result,
        }
    }

    async fn plan_and_apply(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        mut approval: ApprovalRule,
        code: &Code,
    ) -> Result<(), Abort> {
        let operation = self.inputs.operation;
        let is_only_shown = operation.is_preview() && !self.inputs.pull_request.is_planned();
        let needs_id = !is_only_shown && self.may_need_an_id(&approval);
        let planned = self.plan_and_report(engine, workspace, approval.is_other_account, needs_id).await?;
        match operation {
            // A destroy with nothing to do must still store that the resources are gone.
            _ if planned.is_some() || operation == Operation::Destroy => {}
            _ if operation.writes_state() => return self.report_encrypted_state(engine, workspace).await,
            _ => return Ok(()),
        }

        // The plan may have waited for the state lock while someone else was writing a state to the backend.
        if self.expects_no_state() && operation.writes_state() {
            self.verify_state(engine, workspace, &mut approval).await?;
        }
        if is_only_shown {
            return Ok(());
        }
        let changes = planned.and_then(|planned| planned.changes);
        let fingerprint = self
            .inputs
            .pull_request
            .fingerprint_key
            .as_ref()
            .zip(changes.as_ref())
            .filter(|_| !self.reporter.read(|record| record.has_mock_outputs))
            .map(|(key, changes)| key.digest(&(&code.digest, changes)));
        self.reporter.update(|record| {
            record.fingerprint = fingerprint;
            record.plan.get_or_insert_default().uses_plantimestamp = code.uses_plantimestamp;
        });
        let id = |approval: &_| changes.as_ref()?.id(approval);
        if !operation.writes_state() {
            // A drift check reports whether the plan awaiting approval is still the plan that would be made.
            self.reporter.update(|record| record.plan.get_or_insert_default().id = id(&approval));
            return Ok(());
        }
        let consent = self.require_consent(&approval, id)?;
        drop(changes);
        self.write_state(engine, workspace, consent, self.apply(engine, workspace)).await?;
        self.after_command(Reason::ApplyFailed).await
    }

    async fn apply(&self, engine: &Engine<'_>, workspace: &Workspace) -> Result<(), Abort> {
        self.before_apply(workspace).await?;
        let args = ["-json", external::LOCK_TIMEOUT, &workspace.plan_file()];
        let result = engine.step(self.reason(Reason::ApplyFailed), "apply", &args).await;
        let mut transcript = self.transcript.borrow_mut();
        let has_only_forgotten = transcript.errors().next().is_some()
            && transcript.errors().all(|error| error.is_about_forgetting());
        if result.is_ok() || has_only_forgotten {
            transcript.tracker.finish();
            return Ok(());
        }
        result.map(drop)
    }

    /// Requires approval if an external state turns out to be of unknown origin.
    async fn verify_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        approval: &mut ApprovalRule,
    ) -> Result<(), Abort> {
        if let Some(state) = &self.inputs.state.external {
            let found = external::verify(
                engine,
                state,
                self.content.and(Some(workspace)),
                self.inputs.operation,
                self.reporter,
            )
            .await?;
            self.learn_from_state(workspace, &found.json)?;
            if state.expected == Expected::Nothing && found.has_resources() {
                approval.policy = ApprovalPolicy::Always;
            }
        }
        Ok(())
    }
}
