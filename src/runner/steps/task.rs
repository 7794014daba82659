//! The engine's commands that work on the state without a plan.

use crate::api::{Action, ApprovalPolicy, Plan, Reason};
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::plan::{self, Diff};
use crate::model::policy::change::Change;
use crate::model::run::options::Task;
use crate::runner::engine::Engine;
use crate::runner::error::Abort;
use crate::text;

pub const MAX_OUTPUT: u64 = 16 * 1024 * 1024;

/// An import, a move or a removal.
pub struct Edit<'a> {
    pub command: &'static str,
    pub operands: Vec<&'a str>,
    pub proposal: Proposal,
}

/// The equivalent of a plan for a state edit.
pub struct Proposal {
    pub text: String,
    pub summary: Plan,
    pub changes: Vec<Change>,
}

impl<'a> Edit<'a> {
    /// Finds out what the task would do, and changes nothing. `None` if the task does not edit the state.
    pub async fn dry_run(engine: &Engine<'_>, task: &'a Task) -> Result<Option<Self>, Abort> {
        let (command, operands): (_, Vec<&str>) = match task {
            Task::Import { address, id } => {
                let proposal = Proposal::to_import(&[(address, id)]);
                return Ok(Some(Self { command: "import", operands: vec![address, id], proposal }));
            }
            Task::StateMove { from, to } => ("state mv", vec![from, to]),
            Task::StateRemove { addresses } => ("state rm", addresses.iter().map(String::as_str).collect()),
            Task::Refresh | Task::Show { .. } | Task::Recover { .. } => return Ok(None),
        };
        let args = [&["-no-color", "-dry-run", "-lock=false"], &operands[..]].concat();
        let text =
            String::from_utf8_lossy(&engine.output(Reason::PlanFailed, command, &args, MAX_OUTPUT).await?)
                .into_owned();
        let count = |verb: &str| {
            text.lines().filter(|line| line.starts_with(verb)).count().try_into().unwrap_or(u32::MAX)
        };
        let changes = match task {
            // For a module or a whole resource, the dry run does not name the instances.
            Task::StateMove { from, to } => {
                let listed = engine.output(Reason::PlanFailed, "state list", &[from], MAX_OUTPUT).await?;
                String::from_utf8_lossy(&listed).lines().map(|instance| moved(instance, from, to)).collect()
            }
            _ => {
                let removed = text.lines().filter_map(|line| line.strip_prefix("Would remove "));
                removed.map(|address| Change::of_state(Action::Forget, address.trim())).collect()
            }
        };
        let summary = Plan {
            move_: count("Would move "),
            forget: count("Would remove "),
            addresses: operands
                .iter()
                .take(Plan::MAX_ADDRESSES)
                .map(|operand| (*operand).to_owned())
                .collect(),
            ..Plan::default()
        };
        if command == "state rm" && summary.forget == 0 {
            return Err(Abort::failed(Reason::PlanFailed, absent(&text::list(&operands, 5))));
        }
        Ok(Some(Self { command, operands, proposal: Proposal { text, summary, changes } }))
    }
}

impl Proposal {
    /// Each import is an address and an id.
    pub fn to_import(imports: &[(&str, &str)]) -> Self {
        let addresses = imports.iter().map(|(address, _)| (*address).to_owned());
        Self {
            text: imports.iter().map(|(address, id)| format!("Would import {id:?} as {address}\n")).collect(),
            summary: Plan {
                import: imports.len().try_into().unwrap_or(u32::MAX),
                addresses: addresses.take(Plan::MAX_ADDRESSES).collect(),
                ..Plan::default()
            },
            changes: imports.iter().map(|(address, _)| Change::of_state(Action::Import, address)).collect(),
        }
    }

    /// The diff has no attribute values, because there is no plan to take them from.
    pub fn diff(&self) -> Diff {
        let describe = |change: &Change| plan::DiffEntry {
            action: match change.actions[..] {
                [Action::Import] => plan::DiffAction::Import,
                [Action::Move] => plan::DiffAction::Move,
                _ => plan::DiffAction::Forget,
            },
            address: change.address.clone(),
            notes: Vec::from_iter(
                change.previous_address.iter().map(|address| format!("moved from {address}")),
            ),
            attributes: Vec::new(),
        };
        Diff { changes: self.changes.iter().map(describe).collect(), ..Diff::default() }
    }

    /// The proposal's id, if the policy requires an approval. A removal counts as destructive, since it
    /// leaves a resource that nothing manages.
    pub fn id(&self, gate: &ApprovalRule) -> Option<String> {
        let least =
            if self.summary.forget > 0 { ApprovalPolicy::Destructive } else { ApprovalPolicy::Always };
        (gate.policy >= least).then(|| format!("{:.12}", gate.key.digest(&self.text)))
    }
}

/// Whether the id by which this resource is imported may be its secret, as that of a `random_password` is.
pub fn may_have_secret_id(address: &str) -> bool {
    ["password", "secret", "token", "random_bytes", "random_string"].iter().any(|word| address.contains(word))
}

/// The change that moves `instance`, which lies within `from`.
fn moved(instance: &str, from: &str, to: &str) -> Change {
    let address = [to, instance.strip_prefix(from).unwrap_or_default()].concat();
    Change { previous_address: Some(instance.into()), ..Change::of_state(Action::Move, &address) }
}

/// The engine knows the provider's schema, and so which attributes are sensitive. The state alone may not say.
pub async fn show(engine: &Engine<'_>, address: &str) -> Result<String, Abort> {
    match engine.output(Reason::PlanFailed, "state show", &["-no-color", address], MAX_OUTPUT).await {
        // The engine reports a missing instance in a sentence that is not marked as an error.
        Err(Abort::Exited(_, status))
            if status.code() == Some(1) && engine.transcript.borrow().errors().next().is_none() =>
        {
            Err(Abort::failed(Reason::PlanFailed, absent(address)))
        }
        result => Ok(String::from_utf8_lossy(&result?).into_owned()),
    }
}

fn absent(address: &str) -> String {
    format!("The state has no resource instance {address}.")
}
