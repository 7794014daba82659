//! A plan as people review it: its counts, and each change with its attributes.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::PlanJson;
use super::attributes::{self, Mask, Node};
use super::diff::{Diff, DiffAction, DiffEntry, FailedCheck};
use super::json::{ActionInvocation, ResourceChange, ValueChange};
use crate::api::Plan;

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorState {
    values: PriorValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorValues {
    root_module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    /// Only the address of a resource matters here.
    address: String,
    resources: Vec<Module>,
    child_modules: Vec<Module>,
}

impl<'a> PlanJson<'a> {
    /// The counts, and the first addresses. A refresh changes only what has drifted, and only in the state.
    pub fn summary(&self, is_refresh: bool) -> Plan {
        let changed_outputs =
            self.output_changes.values().filter(|change| change.actions != ["no-op"]).count();
        let mut plan =
            Plan { changed_outputs: changed_outputs.try_into().unwrap_or(u32::MAX), ..Plan::default() };
        if is_refresh {
            for resource in self.resource_drift.iter() {
                let is_gone = resource.action() == Some(DiffAction::Destroy);
                if is_gone { DiffAction::Forget } else { DiffAction::Update }
                    .count_in(&mut plan, &resource.address);
            }
            return plan;
        }
        for (resource, action) in self.changing() {
            action.count_in(&mut plan, &resource.address);
            plan.import += u32::from(resource.change.importing.is_some());
            plan.move_ += u32::from(resource.previous_address.is_some());
        }
        let invoked: BTreeSet<_> = self.action_invocations.iter().map(|action| &action.address).collect();
        invoked.into_iter().for_each(|address| DiffAction::Invoke.count_in(&mut plan, address));
        plan
    }

    /// Each value that the plan marks as sensitive. Another attribute may repeat such a value without a mark.
    pub fn sensitive_values(&self) -> Vec<&'a RawValue> {
        let resources = self.resource_changes.iter().chain(&self.resource_drift);
        let outputs = self.output_changes.values();
        let sides = resources
            .map(|resource| &resource.change)
            .chain(outputs)
            .flat_map(|change| [change.before(), change.after()]);
        let nodes = sides.chain(self.action_invocations.iter().map(ActionInvocation::config));
        nodes.flat_map(attributes::sensitive_values).collect()
    }

    /// `mask` gets every text that comes from a value.
    pub fn diff(&self, mask: Mask) -> Diff {
        let mut changes: Vec<_> =
            self.changing().map(|(resource, action)| resource.describe(action, mask)).collect();
        // Providers report much drift that makes no difference.
        let changing: BTreeSet<_> = self.changing().map(|(resource, _)| &resource.address).collect();
        let drift = self.resource_drift.iter();
        let drift = drift.filter(|resource| changing.is_empty() || changing.contains(&resource.address));
        changes.extend(drift.map(|resource| resource.describe(DiffAction::Drift, mask)));
        changes.extend(self.action_invocations.iter().map(|invocation| invocation.describe(mask)));
        for (name, change) in self.output_changes.iter().filter(|(_, change)| change.actions != ["no-op"]) {
            let attributes = attributes::between(change.before(), change.after(), &[], mask);
            changes.push(DiffEntry {
                action: DiffAction::Output,
                address: format!("output.{name}"),
                notes: Vec::new(),
                attributes,
            });
        }
        changes.sort_by_key(|change| change.action);
        Diff { changes, failed_checks: self.failed_checks(mask), ..Diff::default() }
    }

    /// The targets that match nothing. The engine ignores such a target, and lists all that the other targets
    /// match.
    pub fn unknown_targets<'t>(&self, targets: &'t [String]) -> Vec<&'t str> {
        let prior: PriorState = self.section("prior_state").unwrap_or_default();
        let mut pending = vec![prior.values.root_module];
        let mut addresses = Vec::new();
        while let Some(module) = pending.pop() {
            addresses.extend(module.resources.into_iter().map(|resource| resource.address));
            pending.extend(module.child_modules);
        }
        for resource in self.resource_changes.iter() {
            addresses.extend(
                [Some(resource.address.clone()), resource.previous_address.clone()].into_iter().flatten(),
            );
        }
        let names = |target: &str, address: &String| {
            address.strip_prefix(target).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        targets
            .iter()
            .map(String::as_str)
            .filter(|target| !addresses.iter().any(|address| names(target, address)))
            .collect()
    }

    fn changing(&self) -> impl Iterator<Item = (&ResourceChange<'a>, DiffAction)> {
        self.resource_changes.iter().filter_map(|resource| Some((resource, resource.action()?)))
    }

    fn failed_checks(&self, mask: Mask) -> Vec<FailedCheck> {
        let instances = self.checks.iter().flat_map(|check| check.instances.iter().flatten());
        let failed =
            instances.filter(|instance| instance["status"] == "fail" || instance["status"] == "error");
        let describe = |instance: &Value| {
            let problems = instance["problems"].as_array().into_iter().flatten();
            FailedCheck {
                address: instance["address"]["to_display"].as_str().unwrap_or_default().into(),
                problems: problems.filter_map(|problem| problem["message"].as_str()).map(mask).collect(),
            }
        };
        failed.map(describe).collect()
    }
}

impl ResourceChange<'_> {
    /// `None` if nothing happens to the resource.
    fn action(&self) -> Option<DiffAction> {
        let actions: Vec<_> = self.change.actions.iter().map(String::as_str).collect();
        Some(match actions[..] {
            _ if self.mode == "ephemeral" => return None,
            ["read"] => DiffAction::Read,
            _ if self.mode == "data" => return None,
            ["no-op"] if self.change.importing.is_some() => DiffAction::Import,
            ["no-op"] if self.previous_address.is_some() => DiffAction::Move,
            ["no-op"] => return None,
            ["create"] => DiffAction::Create,
            ["update"] => DiffAction::Update,
            ["delete"] => DiffAction::Destroy,
            ["forget"] => DiffAction::Forget,
            ["delete", "create"] | ["create", "delete"] => DiffAction::Replace,
            ["forget", "create"] | ["create", "forget"] => DiffAction::ForgetAndCreate,
            _ => DiffAction::Other,
        })
    }

    fn describe(&self, action: DiffAction, mask: Mask) -> DiffEntry {
        let change = &self.change;
        let notes = [
            self.action_reason.as_deref().map(explain_action_reason),
            (change.actions == ["create", "delete"]).then(|| "the new one is created first".into()),
            (action == DiffAction::Drift && change.actions == ["delete"]).then(|| "has been deleted".into()),
            (action == DiffAction::Other).then(|| change.actions.join(", ")),
            self.deposed.as_ref().map(|key| format!("deposed object {key}")),
            self.previous_address.as_ref().map(|address| format!("moved from {address}")),
            change.importing.as_ref().map(|import| {
                format!("imported from {}", mask(import["id"].as_str().unwrap_or("its identity")))
            }),
        ];
        let forcing = change.replace_paths.as_deref().unwrap_or_default();
        DiffEntry {
            action,
            address: self.address.clone(),
            notes: notes.into_iter().flatten().collect(),
            attributes: match action {
                // The object stays as it is.
                DiffAction::Forget => Vec::new(),
                _ => attributes::between(change.before(), change.after(), forcing, mask),
            },
        }
    }
}

impl<'a> ValueChange<'a> {
    fn before(&self) -> Node<'a> {
        Node::new(self.before, None, self.before_sensitive)
    }

    fn after(&self) -> Node<'a> {
        Node::new(self.after, self.after_unknown, self.after_sensitive)
    }
}

impl<'a> ActionInvocation<'a> {
    fn config(&self) -> Node<'a> {
        Node::new(self.config_values, self.config_unknown, self.config_sensitive)
    }

    fn describe(&self, mask: Mask) -> DiffEntry {
        let trigger = self.lifecycle_action_trigger["triggering_resource_address"].as_str();
        DiffEntry {
            action: DiffAction::Invoke,
            address: self.address.clone(),
            notes: Vec::from_iter(trigger.map(|address| format!("triggered by {address}"))),
            attributes: attributes::between(Node::default(), self.config(), &[], mask),
        }
    }
}

/// The engine's `action_reason`, in words.
fn explain_action_reason(reason: &str) -> String {
    match reason {
        "replace_because_tainted" => "it is tainted",
        "replace_because_cannot_update" => "it cannot be changed in place",
        "replace_by_request" => "as requested",
        "replace_by_triggers" => "due to replace_triggered_by",
        "delete_because_no_resource_config" | "delete_because_no_module" => "it is no longer in the module",
        "delete_because_wrong_repetition" => "its count or for_each has come or gone",
        "delete_because_count_index" => "its index is beyond the count",
        "delete_because_each_key" => "its key is no longer in for_each",
        "read_because_config_unknown" | "read_because_dependency_pending" => "it is read during the apply",
        other => return other.replace('_', " "),
    }
    .into()
}
