//! The engines' JSON for a plan. Values stay text until they are compared, so no number passes through a float.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::attributes::{self, Mask, Node};
use super::changes::{Action, Change, Diff, FailedCheck};
use crate::api::Plan;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanJson<'a> {
    #[serde(borrow)]
    resource_changes: Option<Vec<Resource<'a>>>,
    #[serde(borrow)]
    resource_drift: Option<Vec<Resource<'a>>>,
    #[serde(borrow)]
    output_changes: Option<BTreeMap<String, Difference<'a>>>,
    #[serde(borrow)]
    action_invocations: Option<Vec<Invocation<'a>>>,
    checks: Option<Vec<Check>>,
    #[serde(borrow)]
    prior_state: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource<'a> {
    address: String,
    previous_address: Option<String>,
    mode: String,
    deposed: Option<String>,
    action_reason: Option<String>,
    #[serde(borrow)]
    change: Difference<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Difference<'a> {
    actions: Vec<String>,
    #[serde(borrow)]
    before: Option<&'a RawValue>,
    #[serde(borrow)]
    after: Option<&'a RawValue>,
    #[serde(borrow)]
    after_unknown: Option<&'a RawValue>,
    #[serde(borrow)]
    before_sensitive: Option<&'a RawValue>,
    #[serde(borrow)]
    after_sensitive: Option<&'a RawValue>,
    replace_paths: Option<Vec<Vec<Value>>>,
    importing: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Invocation<'a> {
    address: String,
    #[serde(borrow)]
    config_values: Option<&'a RawValue>,
    #[serde(borrow)]
    config_unknown: Option<&'a RawValue>,
    #[serde(borrow)]
    config_sensitive: Option<&'a RawValue>,
    lifecycle_action_trigger: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Check {
    instances: Option<Vec<Value>>,
}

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
    /// Only a resource has one that matters here.
    address: String,
    resources: Vec<Module>,
    child_modules: Vec<Module>,
}

impl<'a> PlanJson<'a> {
    pub fn parse(json: &'a [u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }

    /// The counts, and the first addresses. All that a refresh changes is what has drifted, and that in the state alone.
    pub fn summary(&self, is_refresh: bool) -> Plan {
        let mut plan = Plan::default();
        if is_refresh {
            for resource in self.resource_drift.iter().flatten() {
                let is_gone = resource.action() == Some(Action::Destroy);
                if is_gone { Action::Forget } else { Action::Update }.count_in(&mut plan, &resource.address);
            }
            return plan;
        }
        for (resource, action) in self.changing() {
            action.count_in(&mut plan, &resource.address);
            plan.import += u32::from(resource.change.importing.is_some());
            plan.move_ += u32::from(resource.previous_address.is_some());
        }
        let invoked: BTreeSet<_> =
            self.action_invocations.iter().flatten().map(|action| &action.address).collect();
        invoked.into_iter().for_each(|address| Action::Invoke.count_in(&mut plan, address));
        plan
    }

    /// Each value that the plan marks as sensitive. Another attribute may repeat one without a mark.
    pub fn sensitive_values(&self) -> Vec<&'a RawValue> {
        let resources = self.resource_changes.iter().chain(&self.resource_drift).flatten();
        let outputs = self.output_changes.iter().flat_map(BTreeMap::values);
        let sides = resources
            .map(|resource| &resource.change)
            .chain(outputs)
            .flat_map(|it| [it.before(), it.after()]);
        let nodes = sides.chain(self.action_invocations.iter().flatten().map(Invocation::config));
        nodes.flat_map(attributes::sensitive_values).collect()
    }

    /// `mask` gets every text that comes from a value.
    pub fn diff(&self, mask: Mask) -> Diff {
        let mut changes: Vec<_> =
            self.changing().map(|(resource, action)| resource.describe(action, mask)).collect();
        // Providers report much drift that makes no difference.
        let changing: BTreeSet<_> = self.changing().map(|(resource, _)| &resource.address).collect();
        let drift = self.resource_drift.iter().flatten();
        let drift = drift.filter(|resource| changing.is_empty() || changing.contains(&resource.address));
        changes.extend(drift.map(|resource| resource.describe(Action::Drift, mask)));
        changes.extend(self.action_invocations.iter().flatten().map(|invocation| invocation.describe(mask)));
        for (name, change) in
            self.output_changes.iter().flatten().filter(|(_, change)| change.actions != ["no-op"])
        {
            let attributes = attributes::between(change.before(), change.after(), &[], mask);
            changes.push(Change {
                action: Action::Output,
                address: format!("output.{name}"),
                notes: Vec::new(),
                attributes,
            });
        }
        changes.sort_by_key(|change| change.action);
        Diff { changes, failed_checks: self.failed_checks(mask), ..Diff::default() }
    }

    /// Those that name nothing. The engine passes over such a target, and lists all that the others name.
    pub fn unknown_targets<'t>(&self, targets: &'t [String]) -> Vec<&'t str> {
        let prior = self.prior_state.and_then(|json| serde_json::from_str::<PriorState>(json.get()).ok());
        let mut pending = Vec::from_iter(prior.map(|state| state.values.root_module));
        let mut addresses = Vec::new();
        while let Some(module) = pending.pop() {
            addresses.extend(module.resources.into_iter().map(|resource| resource.address));
            pending.extend(module.child_modules);
        }
        for resource in self.resource_changes.iter().flatten() {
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
            .filter(|target| !addresses.iter().any(|it| names(target, it)))
            .collect()
    }

    fn changing(&self) -> impl Iterator<Item = (&Resource<'a>, Action)> {
        self.resource_changes.iter().flatten().filter_map(|resource| Some((resource, resource.action()?)))
    }

    fn failed_checks(&self, mask: Mask) -> Vec<FailedCheck> {
        let instances = self.checks.iter().flatten().flat_map(|check| check.instances.iter().flatten());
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

impl Resource<'_> {
    /// `None` if nothing happens to it.
    fn action(&self) -> Option<Action> {
        let actions: Vec<_> = self.change.actions.iter().map(String::as_str).collect();
        Some(match actions[..] {
            _ if self.mode == "ephemeral" => return None,
            ["read"] => Action::Read,
            _ if self.mode == "data" => return None,
            ["no-op"] if self.change.importing.is_some() => Action::Import,
            ["no-op"] if self.previous_address.is_some() => Action::Move,
            ["no-op"] => return None,
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Destroy,
            ["forget"] => Action::Forget,
            ["delete", "create"] | ["create", "delete"] => Action::Replace,
            ["forget", "create"] | ["create", "forget"] => Action::ForgetAndCreate,
            _ => Action::Other,
        })
    }

    fn describe(&self, action: Action, mask: Mask) -> Change {
        let change = &self.change;
        let notes = [
            self.action_reason.as_deref().map(explain),
            (change.actions == ["create", "delete"]).then(|| "the new one is created first".into()),
            (action == Action::Drift && change.actions == ["delete"]).then(|| "has been deleted".into()),
            (action == Action::Other).then(|| change.actions.join(", ")),
            self.deposed.as_ref().map(|key| format!("deposed object {key}")),
            self.previous_address.as_ref().map(|address| format!("moved from {address}")),
            change
                .importing
                .as_ref()
                .map(|it| format!("imported from {}", mask(it["id"].as_str().unwrap_or("its identity")))),
        ];
        let forcing = change.replace_paths.as_deref().unwrap_or_default();
        Change {
            action,
            address: self.address.clone(),
            notes: notes.into_iter().flatten().collect(),
            attributes: match action {
                // The object stays as it is.
                Action::Forget => Vec::new(),
                _ => attributes::between(change.before(), change.after(), forcing, mask),
            },
        }
    }
}

impl<'a> Difference<'a> {
    fn before(&self) -> Node<'a> {
        Node::new(self.before, None, self.before_sensitive)
    }

    fn after(&self) -> Node<'a> {
        Node::new(self.after, self.after_unknown, self.after_sensitive)
    }
}

impl<'a> Invocation<'a> {
    fn config(&self) -> Node<'a> {
        Node::new(self.config_values, self.config_unknown, self.config_sensitive)
    }

    fn describe(&self, mask: Mask) -> Change {
        let trigger = self.lifecycle_action_trigger["triggering_resource_address"].as_str();
        Change {
            action: Action::Invoke,
            address: self.address.clone(),
            notes: Vec::from_iter(trigger.map(|address| format!("triggered by {address}"))),
            attributes: attributes::between(Node::default(), self.config(), &[], mask),
        }
    }
}

/// The engine's `action_reason`, in words.
fn explain(reason: &str) -> String {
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
