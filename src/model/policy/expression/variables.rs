//! What an expression can refer to.

use std::collections::HashMap;

use cel::Context;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::unknown;
use crate::api::Scope;
use crate::model::policy::change::Change;

pub fn names(scope: Scope) -> &'static [&'static str] {
    match scope {
        Scope::Resource => &["resource", "before", "after", "operation", "monthlyCostChange"],
        Scope::Plan => &["changes", "operation", "monthlyCostChange"],
    }
}

/// What is the same for all the changes of a plan.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct RuleContext {
    pub operation: String,
    /// `None` if no check of the policy has reported a cost.
    pub monthly_cost_change: Option<f64>,
}

pub struct Variables(pub(super) Context<'static, 'static>);

impl Variables {
    pub fn of_change(
        context: Context<'static, 'static>,
        change: &Change,
        circumstances: &RuleContext,
    ) -> Self {
        Self::new(context, parts(change), circumstances)
    }

    pub fn of_plan<'a>(
        context: Context<'static, 'static>,
        changes: impl Iterator<Item = &'a Change>,
        circumstances: &RuleContext,
    ) -> Self {
        let changes: Vec<_> =
            changes.map(|change| map(parts(change).map(|(name, value)| (name.to_owned(), value)))).collect();
        Self::new(context, [("changes", Box::new(CelList::from(changes)) as _)], circumstances)
    }

    fn new(
        context: Context<'static, 'static>,
        variables: impl IntoIterator<Item = (&'static str, Box<dyn Val>)>,
        circumstances: &RuleContext,
    ) -> Self {
        let mut result = Self(context);
        variables.into_iter().for_each(|(name, value)| result.0.add_variable_as_val(name, value));
        result.set(circumstances);
        result
    }

    pub fn set(&mut self, RuleContext { operation, monthly_cost_change }: &RuleContext) {
        let cost =
            monthly_cost_change.map_or_else(unknown::value, |amount| Box::new(CelDouble::from(amount)));
        self.0.add_variable_as_val("operation", Box::new(CelString::from(operation.clone())));
        self.0.add_variable_as_val("monthlyCostChange", cost);
    }
}

fn parts(change: &Change) -> [(&'static str, Box<dyn Val>); 3] {
    let Change { address, type_, name, module, provider, actions, .. } = change;
    let resource = json!({"address": address, "type": type_, "name": name, "module": module, "provider": provider, "actions": actions});
    // What is too deeply nested to be read counts as unknown.
    let read = |json: &Option<Box<RawValue>>| {
        json.as_ref().map_or(Some(Value::Null), |raw| serde_json::from_str(raw.get()).ok())
    };
    let side = |value, marks| {
        read(value).zip(read(marks)).map_or_else(unknown::value, |(value, marks)| convert(value, &marks))
    };
    [
        ("resource", convert(resource, &Value::Null)),
        ("before", side(&change.before, &change.before_unknown)),
        ("after", side(&change.after, &change.after_unknown)),
    ]
}

/// A plan leaves an unknown attribute out, and has null for an unknown element. `marks` has `true` for both.
fn convert(value: Value, marks: &Value) -> Box<dyn Val> {
    match value {
        _ if *marks == true => unknown::value(),
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(flag)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text)),
        Value::Array(items) => {
            let items: Vec<_> =
                items.into_iter().enumerate().map(|(index, item)| convert(item, &marks[index])).collect();
            Box::new(CelList::from(items))
        }
        Value::Object(fields) => {
            let left_out = marks.as_object().into_iter().flatten().filter(|(_, mark)| **mark == true);
            let known = fields.into_iter().map(|(name, field)| {
                let value = convert(field, &marks[&name]);
                (name, value)
            });
            map(known.chain(left_out.map(|(name, _)| (name.clone(), unknown::value()))))
        }
    }
}

fn map(entries: impl IntoIterator<Item = (String, Box<dyn Val>)>) -> Box<dyn Val> {
    let entries: HashMap<_, _> =
        entries.into_iter().map(|(name, value)| (CelMapKey::from(name), value)).collect();
    Box::new(CelMap::from(entries))
}
