//! Making a plan, and reporting it for people to review: as counts, as a diff, and as the engine's own text.

use k8s_openapi::ByteString;

use super::{Steps, plan};
use crate::api::{Operation, Plan, Reason};
use crate::model::plan::covered::CoveredChanges;
use crate::model::plan::{Diff, PlanJson};
use crate::model::policy::change::Change;
use crate::model::run::record::Record;
use crate::model::state::tfstate::MAX_OUTPUT_COUNT;
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::runner::store::Store;
use crate::runner::workspace::Workspace;
use crate::text;

/// The diff gets the space that the plan's text leaves in a part of the record, but at least this much.
const MIN_ROOM_FOR_DIFF: usize = 64 * 1024;

/// A plan that has something to apply.
pub(super) struct Planned {
    /// The input to the plan's id, if the plan may need an id.
    pub changes: Option<CoveredChanges>,
}

impl<S: Store> Steps<'_, S> {
    /// `None` if there is nothing to apply.
    pub(super) async fn plan_and_report(
        &self,
        engine: &Engine<'_>,
        workspace: &Workspace,
        is_other_account: bool,
        needs_id: bool,
    ) -> Result<Option<Planned>, Abort> {
        let operation = self.inputs.operation;
        let reason = self.reason(Reason::PlanFailed);
        let may_have_changes = self.plan(engine, workspace, reason).await?;
        self.after_command(Reason::PlanFailed).await?;
        let orphans = if is_other_account {
            plan::missing_resources(engine, workspace, operation, reason).await?
        } else {
            Vec::new()
        };
        if !may_have_changes && orphans.is_empty() && self.inputs.options.target.is_empty() {
            return Ok(None);
        }

        // Each `show` starts the providers, and two copies of a large provider exceed the pod's usual memory.
        let json = plan::json(engine, workspace, reason).await?;
        let parsed = PlanJson::parse(&json).map_err(|_| plan::unreadable(reason))?;
        self.refuse_unknown_targets(&parsed)?;
        let summary = Plan {
            orphaned: orphans.iter().take(Plan::MAX_ADDRESSES).cloned().collect(),
            ..parsed.summary(operation == Operation::Refresh)
        };
        let changes_more_than_resources = || match CoveredChanges::of(&parsed, operation) {
            Ok(changes) => Ok(operation == Operation::Refresh || !changes.is_empty()),
            Err(_) => Err(plan::unreadable(reason)),
        };
        if orphans.is_empty()
            && (!may_have_changes || (summary.addresses.is_empty() && !changes_more_than_resources()?))
        {
            return Ok(None);
        }
        let text = plan::readable(engine, workspace, reason).await?;
        self.reporter.update(|record| (record.plan, record.has_changes) = (Some(summary), true));

        let mut notes = plan::describe_orphans(&orphans);
        if self.is_judged() {
            notes += &self.judge_changes(&Change::all_in(&parsed), Some(&json)).await?;
        }
        for value in parsed.sensitive_values() {
            self.mask.borrow_mut().hide_all(&serde_json::from_str(value.get()).unwrap_or_default());
        }
        let diff = parsed.diff(&|value| self.masked_value(value));
        self.plan_has_secrets.set(diff.has_sensitive_values());
        self.report_plan(&text, &notes, Some(diff))?;
        if !needs_id {
            return Ok(Some(Planned { changes: None }));
        }
        let mut changes = CoveredChanges::of(&parsed, operation).map_err(|_| plan::unreadable(reason))?;
        changes.add_orphans(&orphans);
        Ok(Some(Planned { changes: Some(changes) }))
    }

    /// The mask skips the engine's own words unless they are quoted, and a value is never the engine's word.
    fn masked_value(&self, value: &str) -> String {
        let masked = self.masked(&format!("\"{value}"));
        masked.strip_prefix('"').unwrap_or(&masked).into()
    }

    /// `diff` is masked already.
    pub(super) fn report_plan(&self, text: &str, notes: &str, diff: Option<Diff>) -> Result<(), Abort> {
        let notes = self.masked(notes);
        let packed_text = plan::pack(self.masked(text), notes.clone())?;
        let room = Record::MAX_PART.saturating_sub(packed_text.0.len()).max(MIN_ROOM_FOR_DIFF);
        let packed_diff = diff.map(|diff| Diff { notes, ..diff }.pack(room)).transpose()?.map(ByteString);
        self.reporter.update(|record| (record.readable_plan, record.diff) = (Some(packed_text), packed_diff));
        Ok(())
    }

    fn masked(&self, text: &str) -> String {
        self.mask.borrow().apply(text, &self.transcript.borrow().names)
    }

    /// Returns whether the engine sees anything to apply.
    async fn plan(&self, engine: &Engine<'_>, workspace: &Workspace, reason: Reason) -> Result<bool, Abort> {
        let result = plan::make(engine, workspace, self.inputs, reason).await;
        let transcript = self.transcript.borrow();
        // The engine silently ignores an unknown address.
        let replace = if result.is_ok() { &self.inputs.options.replace[..] } else { &[] };
        let unknown: Vec<_> =
            replace.iter().filter(|address| !transcript.creations.is_planned(address)).collect();
        let is_malformed = transcript.errors().any(|error| error.is_about_replace());
        self.reporter.update(|record| record.is_request_refused = is_malformed || !unknown.is_empty());
        if !unknown.is_empty() {
            let message = format!(
                "Nothing was replaced, since no resource instance has the address {}. `kubectl tf state list` shows them.",
                text::list(&unknown, 5)
            );
            return Err(Abort::failed(reason, message));
        }
        let may_have_changes = result?;
        self.reporter.update(|record| {
            record.plan = Some(Plan::default());
            record.output_names = transcript.output_names.iter().take(MAX_OUTPUT_COUNT).cloned().collect();
        });
        Ok(may_have_changes)
    }

    fn refuse_unknown_targets(&self, plan: &PlanJson) -> Result<(), Abort> {
        let targets = &self.inputs.options.target;
        let unknown = if targets.is_empty() { Vec::new() } else { plan.unknown_targets(targets) };
        if unknown.is_empty() {
            return Ok(());
        }
        self.reporter.update(|record| (record.is_request_refused, record.plan) = (true, None));
        let message = format!(
            "Nothing was applied, since no resource or module has the address {}. `kubectl tf state list` shows them.",
            text::list(&unknown, 5)
        );
        Err(Abort::failed(Reason::InvalidSpec, message))
    }
}
