//! The changes in a plan as rules see them.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::api::Action;
use crate::model::plan::PlanJson;
use crate::model::plan::json::ResourceChange;

/// The values stay text until an expression needs them.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Change {
    pub address: String,
    /// Where the resource is moved from. Rules match this address too, so that renaming escapes no rule.
    pub previous_address: Option<String>,
    pub type_: String,
    pub name: String,
    /// Empty in the root module.
    pub module: String,
    pub provider: String,
    pub actions: Vec<Action>,
    pub before: Option<Box<RawValue>>,
    pub after: Option<Box<RawValue>>,
    /// These two fields have `true` wherever `before` or `after` is not known.
    pub before_unknown: Option<Box<RawValue>>,
    pub after_unknown: Option<Box<RawValue>>,
}

impl Change {
    /// Leaves out the resources that do not change.
    pub fn all_in(plan: &PlanJson) -> Vec<Self> {
        let owned = |value: Option<&RawValue>| value.map(RawValue::to_owned);
        let resources = plan.resource_changes.iter().map(|resource| Self {
            address: resource.address.clone(),
            previous_address: resource.previous_address.clone(),
            type_: resource.type_.clone(),
            name: resource.name.clone(),
            module: resource.module_address.clone(),
            provider: resource.provider_name.clone(),
            actions: actions_of(resource),
            before: owned(resource.change.before),
            after: owned(resource.change.after),
            before_unknown: None,
            after_unknown: owned(resource.change.after_unknown),
        });
        let invocations = plan.action_invocations.iter().map(|invocation| Self {
            address: invocation.address.clone(),
            type_: invocation.type_.clone(),
            name: invocation.name.clone(),
            module: invocation.module_address.clone(),
            provider: invocation.provider_name.clone(),
            actions: vec![Action::Invoke],
            after: owned(invocation.config_values),
            after_unknown: owned(invocation.config_unknown),
            ..Self::default()
        });
        resources.chain(invocations).filter(|change| !change.actions.is_empty()).collect()
    }

    /// The resource's address and type, and its address and type before a move.
    pub fn identities(&self) -> impl Iterator<Item = (&str, &str)> {
        let former = self
            .previous_address
            .as_deref()
            .map(|address| (address, steps_of(address).into_iter().nth_back(1).unwrap_or_default()));
        [(&*self.address, &*self.type_)].into_iter().chain(former)
    }

    /// For an import, a move or a removal by hand. There is no plan that gives the resource's values.
    pub fn of_state(action: Action, address: &str) -> Self {
        let mut steps = &steps_of(address)[..];
        let mut module = Vec::new();
        while let ["module", name, rest @ ..] = steps {
            module.extend(["module", name]);
            steps = rest;
        }
        let [type_, name] = steps.last_chunk().copied().unwrap_or_default();
        let unknown = || Some(RawValue::TRUE.to_owned());
        Self {
            address: address.into(),
            type_: type_.into(),
            name: name.split('[').next().unwrap_or_default().into(),
            module: module.join("."),
            actions: vec![action],
            before_unknown: if action == Action::Import { None } else { unknown() },
            after_unknown: if action == Action::Forget { None } else { unknown() },
            ..Self::default()
        }
    }
}

fn steps_of(address: &str) -> Vec<&str> {
    let mut is_quoted = crate::model::addresses::quotes();
    address.split(|c| !is_quoted(c) && c == '.').collect()
}

fn actions_of(resource: &ResourceChange) -> Vec<Action> {
    let named = resource.change.actions.iter().filter_map(|name| match name.as_str() {
        "no-op" => None,
        _ if resource.mode == "ephemeral" => Some(Action::Read),
        "create" => Some(Action::Create),
        "delete" => Some(Action::Delete),
        "forget" => Some(Action::Forget),
        "read" => Some(Action::Read),
        // An action that a later engine adds also counts as an update.
        _ => Some(Action::Update),
    });
    let mut actions: Vec<_> =
        named.filter(|action| resource.mode != "data" || *action == Action::Read).collect();
    actions.extend((actions.len() > 1 && actions.contains(&Action::Create)).then_some(Action::Replace));
    actions.extend(resource.change.importing.is_some().then_some(Action::Import));
    actions.extend(resource.previous_address.is_some().then_some(Action::Move));
    actions
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Action::*;

    #[test]
    fn every_kind_of_change_has_its_actions() {
        let changes = [
            json!({"change": {"actions": ["no-op"]}}),
            json!({"change": {"actions": ["delete"]}, "mode": "data"}),
            json!({"change": {"actions": ["delete", "create"], "before": {"a": 1}}}),
            json!({"change": {"actions": ["create", "delete"]}}),
            json!({"change": {"actions": ["no-op"], "importing": {"id": "x"}}}),
            json!({"change": {"actions": ["update"]}, "previous_address": "a.b"}),
            json!({"change": {"actions": ["forget"]}}),
            json!({"change": {"actions": ["transmute"]}}),
        ];
        let plan = json!({"planned_values": {}, "resource_changes": changes, "action_invocations": [{"address": "action.a.b"}]});
        let found = Change::all_in(&PlanJson::parse(plan.to_string().as_bytes()).unwrap());
        let expected: [&[_]; 7] = [
            &[Delete, Create, Replace],
            &[Create, Delete, Replace],
            &[Import],
            &[Update, Move],
            &[Forget],
            &[Update],
            &[Invoke],
        ];
        assert_eq!(Vec::from_iter(found.iter().map(|change| &change.actions[..])), expected);
        assert!(!PlanJson::parse(br#"{"format_version": "1.0", "values": {}}"#).unwrap().is_a_plan());
    }

    #[test]
    fn an_address_tells_its_module_type_and_name() {
        let change = Change::of_state(Forget, r#"module.a["x.y"].module.b.aws_db_instance.main["module.c"]"#);
        assert_eq!(
            [change.module, change.type_, change.name],
            [r#"module.a["x.y"].module.b"#, "aws_db_instance", "main"]
        );
    }
}
