//! Removing the sensitive values from a plan's JSON, where they appear in plain text.

use std::collections::HashSet;

use serde_json::{Map, Value};

const HIDDEN: &str = "(sensitive)";
/// A shorter text that is not marked may well be the same by chance.
const SHORTEST_COPY: usize = 5;
/// The key of each value, and the key of the tree that has `true` wherever that value is sensitive.
const MARKED: [(&str, &str); 6] = [
    ("before", "before_sensitive"),
    ("after", "after_sensitive"),
    ("values", "sensitive_values"),
    ("config_values", "config_sensitive"),
    ("value", "sensitive"),
    ("default", "sensitive"),
];

/// Hides what the plan marks, and every other copy of the same text. `mask` gets each remaining string.
pub fn redact(plan: &mut Value, mask: &dyn Fn(&str) -> String) {
    let declared = plan["configuration"]["root_module"]["variables"].clone();
    let variables = plan.get_mut("variables").and_then(Value::as_object_mut).into_iter().flatten();
    let mut found = HashSet::new();
    variables.for_each(|(name, variable)| hide(variable, &declared[name]["sensitive"], &mut found));
    hide_marked(plan, &mut found);
    for_each_string(plan, &mut |text| *text = if found.contains(text) { HIDDEN.into() } else { mask(text) });
}

fn hide_marked(value: &mut Value, found: &mut HashSet<String>) {
    match value {
        Value::Object(fields) => {
            hide_pairs(fields, found);
            fields.values_mut().for_each(|field| hide_marked(field, found));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| hide_marked(item, found)),
        _ => {}
    }
}

fn hide_pairs(fields: &mut Map<String, Value>, found: &mut HashSet<String>) {
    for (name, marks) in MARKED {
        if let Some((marks, value)) = fields.get(marks).cloned().zip(fields.get_mut(name)) {
            hide(value, &marks, found);
        }
    }
}

/// Lists and maps keep their shape, and null stays null, so that a check can still tell what is set.
fn hide(value: &mut Value, marks: &Value, found: &mut HashSet<String>) {
    let is_marked = *marks == true;
    match value {
        Value::Object(fields) => {
            fields
                .iter_mut()
                .for_each(|(name, field)| hide(field, if is_marked { marks } else { &marks[name] }, found));
        }
        Value::Array(items) => {
            items
                .iter_mut()
                .enumerate()
                .for_each(|(index, item)| hide(item, if is_marked { marks } else { &marks[index] }, found));
        }
        Value::Null => {}
        _ if !is_marked => {}
        _ => {
            let was = std::mem::replace(value, HIDDEN.into());
            found.extend(was.as_str().filter(|text| text.len() >= SHORTEST_COPY).map(str::to_owned));
        }
    }
}

fn for_each_string(value: &mut Value, visit: &mut dyn FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(fields) => {
            // A password such as `create` must not make a change unreadable.
            let has = |name| fields.contains_key(name);
            let is_structure = has("after_unknown") || (has("address") && (has("change") || has("mode")));
            let names = ["actions", "address", "mode", "name", "provider_name", "type"];
            let data =
                fields.iter_mut().filter(|(name, _)| !(is_structure && names.contains(&name.as_str())));
            data.for_each(|(_, field)| for_each_string(field, visit));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_copy_of_a_sensitive_value_remains_and_all_else_does() {
        let change = json!({
            "actions": ["create"], "after_unknown": {},
            "after": {"password": "create", "pins": [1234], "copy": "in-variable", "unset": null, "size": 8, "url": "x-token", "address": "in-state"},
            "after_sensitive": {"password": true, "pins": true, "unset": true},
        });
        let mut plan = json!({
            "variables": {"v": {"value": "in-variable"}, "plain": {"value": "visible"}},
            "resource_changes": [{"address": "a.b", "change": change}],
            "prior_state": {"values": {"outputs": {"o": {"value": "in-state", "sensitive": true}}}},
            "configuration": {"root_module": {"variables": {"v": {"sensitive": true, "default": "in-default"}}}},
        });
        redact(&mut plan, &|text| text.replace("token", "(hidden)"));
        let change = &plan["resource_changes"][0]["change"];
        let after = json!({"password": HIDDEN, "pins": [HIDDEN], "copy": HIDDEN, "unset": null, "size": 8, "url": "x-(hidden)", "address": HIDDEN});
        assert_eq!((&change["after"], &change["actions"]), (&after, &json!(["create"])));
        assert!(!plan.to_string().contains("in-") && plan.to_string().contains("visible"), "{plan}");
    }
}
