//! What a run does once `init` is over: check the state, plan, and see that the plan may be carried out.

use std::fs;
use std::process::ExitStatus;

use super::Steps;
use super::consent::Consent;
use crate::api::Plan;
use crate::api::{ApprovalPolicy, Operation, Reason};
use crate::model::inputs::Key;
use crate::model::inputs::{ApprovalRule, Expected};
use crate::model::options::Task;
use crate::model::policy::change::Change;
use crate::model::spec::placement;
use crate::model::tfstate::MAX_OUTPUT_COUNT;
use crate::runner::changes::Changes;
use crate::runner::engine::Engine;
use crate::runner::error::Halt;
use crate::runner::source::Tree;
use crate::runner::store::Store;
use crate::runner::task::{self, Edit, Proposal};
use crate::runner::workspace::Workspace;
use crate::runner::{code, external, plan};
use crate::text;

impl<S: Store> Steps<'_, S> {
    pub(super) async fn work(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        tree: &Tree,
    ) -> Result<(), Halt> {
        if self.inputs.refuses_module_backend {
            placement::refuse_module_backend(Some(&workspace.declared))
                .map_err(|invalid| Halt::failed(Reason::InvalidSpec, invalid.message))?;
        }
        let mut gate = self.inputs.approval.clone();
        if gate.requested_revision.is_some()
            && self.reporter.read(|record| record.revision != gate.requested_revision)
        {
            gate.policy = gate.policy.max(ApprovalPolicy::Destructive);
        }
        self.verify_state(engine, workspace, &mut gate).await?;
        let code = if self.may_need_an_id(&gate) {
            code::digest(tree, workspace, &self.inputs.work.recipe)?
        } else {
            String::new()
        };
        gate.key = Key(gate.key.digest(&code));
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
                self.report_text(&task::show(engine, address).await?, "")
            }
            Some(Task::Recover { resources }) => self.recover(engine, workspace, resources, &gate).await,
            Some(task) if let Some(edit) = Edit::rehearse(engine, task).await? => {
                self.edit_state(engine, workspace, &edit, &gate).await
            }
            _ => self.plan_and_apply(engine, workspace, gate, &code).await,
        }
    }

    fn may_wait(&self, gate: &ApprovalRule) -> bool {
        gate.policy != ApprovalPolicy::Never
            || self.inputs.guard.window.is_some()
            || self.inputs.guard.rejected.is_some()
    }

    fn may_need_an_id(&self, gate: &ApprovalRule) -> bool {
        self.may_wait(gate)
            || self.is_judged()
            || self.expects_no_state()
            || self.inputs.fingerprint_key.is_some()
    }

    fn expects_no_state(&self) -> bool {
        self.inputs.external.as_ref().is_some_and(|state| state.expected == Expected::Nothing)
    }

    fn report_text(&self, text: &str, beside: &str) -> Result<(), Halt> {
        let [text, beside] =
            [text, beside].map(|it| self.mask.borrow().apply(it, &self.transcript.borrow().names));
        let packed = plan::pack(text, beside)?;
        self.reporter.update(|record| record.readable_plan = Some(packed));
        Ok(())
    }

    /// A drift check applies nothing and asks nobody, so no rule looks at its plan.
    fn is_judged(&self) -> bool {
        !self.inputs.guard.rule_sets.is_empty() && self.inputs.operation != Operation::Check
    }

    async fn edit_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        edit: &Edit<'_>,
        gate: &ApprovalRule,
    ) -> Result<(), Halt> {
        let consent = self.propose(&edit.proposal, gate).await?;
        self.write_state(engine, workspace, consent, self.edit(engine, edit.command, &edit.operands)).await
    }

    /// Reports what an edit of the state would do, and goes on only if it may be done.
    pub(super) async fn propose(&self, proposal: &Proposal, gate: &ApprovalRule) -> Result<Consent, Halt> {
        self.reporter
            .update(|record| (record.plan, record.has_changes) = (Some(proposal.summary.clone()), true));
        let beside =
            if self.is_judged() { self.judge_changes(&proposal.changes, None).await? } else { String::new() };
        self.report_text(&proposal.text, &beside)?;
        self.require_consent(gate, |gate| proposal.id(gate))
    }

    /// Runs `import`, `state mv` or `state rm`.
    pub(super) async fn edit(
        &self,
        engine: &Engine<'_>,
        command: &str,
        operands: &[&str],
    ) -> Result<ExitStatus, Halt> {
        let args = [&["-no-color", external::LOCK_TIMEOUT], operands].concat();
        let attempt = || engine.step(Reason::ApplyFailed, command, &args);
        match (attempt().await, &self.inputs.external) {
            (Err(failure), Some(state)) => {
                external::deal_with_lock(engine, state, failure).await?;
                attempt().await
            }
            (result, _) => result,
        }
    }

    async fn plan_and_apply(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        mut gate: ApprovalRule,
        code: &str,
    ) -> Result<(), Halt> {
        let (operation, reason) = (self.inputs.operation, self.reason(Reason::PlanFailed));
        let has_changes = self.plan(engine, workspace, reason).await?;
        let orphans = if gate.is_other_account {
            self.find_orphans(engine, workspace, reason).await?
        } else {
            Vec::new()
        };
        let has_changes = has_changes || !orphans.is_empty();
        let mut json =
            if has_changes { self.show_plan(engine, workspace, reason, &orphans).await? } else { None };
        match operation {
            // A destroy with nothing to do must still store that the resources are gone.
            _ if has_changes || operation == Operation::Destroy => {}
            _ if operation.writes_state() => return self.report_encrypted_state(engine, workspace).await,
            _ => return Ok(()),
        }

        // The plan may have waited for the lock of someone who was filling the backend.
        if self.expects_no_state() && operation.writes_state() {
            self.verify_state(engine, workspace, &mut gate).await?;
        }
        if operation.is_preview() && self.inputs.head_to_merge.is_none() {
            return Ok(());
        }
        if has_changes && self.may_wait(&gate) && json.is_none() {
            json = Some(plan::json(engine, workspace, reason).await?);
        }
        let mut changes =
            json.map(|it| Changes::read(&it, operation)).transpose().map_err(|_| plan::unreadable(reason))?;
        changes.iter_mut().for_each(|changes| changes.add_orphans(&orphans));
        let fingerprint = self
            .inputs
            .fingerprint_key
            .as_ref()
            .zip(changes.as_ref())
            .map(|(key, changes)| key.digest(&(code, changes)));
        self.reporter.update(|record| record.fingerprint = fingerprint);
        let id = |gate: &_| changes.as_ref()?.id(gate);
        if !operation.writes_state() {
            // A check tells whether the plan that waits is still the one that would be made.
            self.reporter.update(|record| record.plan.get_or_insert_default().id = id(&gate));
            return Ok(());
        }
        let consent = self.require_consent(&gate, id)?;
        drop(changes);
        let args = ["-json", external::LOCK_TIMEOUT, &workspace.plan_file()];
        self.write_state(
            engine,
            workspace,
            consent,
            engine.step(self.reason(Reason::ApplyFailed), "apply", &args),
        )
        .await
    }

    async fn find_orphans(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        reason: Reason,
    ) -> Result<Vec<String>, Halt> {
        let orphans = plan::missing_resources(engine, workspace, self.inputs.operation, reason).await?;
        self.reporter.update(|record| {
            record.has_changes |= !orphans.is_empty();
            record.plan.get_or_insert_default().orphaned =
                orphans.iter().take(Plan::MAX_ADDRESSES).cloned().collect();
        });
        Ok(orphans)
    }

    /// Reports the plan, with what the policies make of it. Returns its JSON, if they or a pull request need that.
    async fn show_plan(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        reason: Reason,
        orphans: &[String],
    ) -> Result<Option<Vec<u8>>, Halt> {
        let mut beside = plan::describe_orphans(orphans);
        let text = plan::readable(engine, workspace, reason);
        if !self.is_judged() && self.inputs.head_to_merge.is_none() {
            return self.report_text(&text.await?, &beside).map(|()| None);
        }
        let (text, json) = tokio::try_join!(text, plan::json(engine, workspace, reason))?;
        if self.is_judged() {
            let changes = Change::all_in(&json).map_err(|_| plan::unreadable(reason))?;
            beside += &self.judge_changes(&changes, Some(&json)).await?;
        }
        self.report_text(&text, &beside)?;
        Ok(Some(json))
    }

    /// Returns whether there is anything to apply.
    async fn plan(&self, engine: &Engine<'_>, workspace: &Workspace, reason: Reason) -> Result<bool, Halt> {
        let result = plan::make(engine, workspace, self.inputs, reason).await;
        let transcript = self.transcript.borrow();
        // The engine passes over an address that it does not know.
        let replace = self.inputs.options.replace.iter().filter(|_| result.is_ok());
        let unknown: Vec<_> = replace.filter(|address| !transcript.creations.is_planned(address)).collect();
        let is_malformed = transcript.errors().any(|it| it.is_about_replace());
        self.reporter.update(|record| record.is_request_refused = is_malformed || !unknown.is_empty());
        if !unknown.is_empty() {
            let message = format!(
                "Nothing was replaced, since no resource instance has the address {}. `kubectl tf state list` shows them.",
                text::list(&unknown, 5)
            );
            return Err(Halt::failed(reason, message));
        }
        let has_changes = result?;
        self.reporter.update(|record| {
            (record.plan, record.has_changes) = (Some(transcript.plan.clone()), has_changes);
            record.output_names = transcript.output_names.iter().take(MAX_OUTPUT_COUNT).cloned().collect();
        });
        Ok(has_changes)
    }

    /// Closes the gate further if an external state turns out to be of unknown origin.
    async fn verify_state(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        gate: &mut ApprovalRule,
    ) -> Result<(), Halt> {
        if let Some(state) = &self.inputs.external {
            let found = external::verify(
                engine,
                state,
                self.content.and(Some(workspace)),
                self.inputs.operation,
                self.reporter,
            )
            .await?;
            self.mask.borrow_mut().hide_sensitive_in(&found.json);
            if state.expected == Expected::Nothing && found.has_resources() {
                gate.policy = ApprovalPolicy::Always;
            }
        }
        Ok(())
    }
}
