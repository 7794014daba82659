//! Turning what each member needs into a template and few overrides.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::set::identity::Identity;
use crate::model::tree;

/// The pattern for a directory, with all below it.
pub fn pattern(directory: &str) -> String {
    if directory.is_empty() { ".".into() } else { globset::escape(directory) }
}

/// Gives each member its value of `field`: the usual one in the template, and the others in overrides. `unset` is a
/// value that has the effect of none.
pub fn assign(set: &mut Value, field: &[&str], values: &BTreeMap<Identity, Value>, unset: &Value) {
    let mut counts = BTreeMap::<String, (usize, &Value)>::new();
    values.values().for_each(|value| counts.entry(value.to_string()).or_insert((0, value)).0 += 1);
    // A new directory gets the template's value, which must not be one that was meant for a few.
    let usual =
        counts.into_values().find(|(count, _)| 2 * count > values.len()).map_or(unset, |(_, value)| value);
    let with_field =
        |value: &Value| field.iter().rev().fold(value.clone(), |inner, key| json!({*key: inner}));
    if usual != unset {
        json_patch::merge(&mut set["template"]["spec"], &with_field(usual));
    }

    // An override matches the directories below its own too, so deeper ones come later.
    let mut by_depth = Vec::from_iter(values);
    by_depth.sort_by_key(|(member, _)| depth(member));
    let mut overridden = BTreeMap::<Identity, &Value>::new();
    let mut groups = BTreeMap::<_, (&Value, Vec<String>)>::new();
    for (member, value) in by_depth {
        let parents =
            std::iter::successors(Some(tree::parent(&member.path)), |path| Some(tree::parent(path)));
        let inherited = parents.take_while(|path| !path.is_empty()).find_map(|path| {
            let mut environments = [member.environment.clone(), None].into_iter();
            environments.find_map(|environment| overridden.get(&Identity { path: path.into(), environment }))
        });
        if value != inherited.copied().unwrap_or(usual) {
            overridden.insert(member.clone(), value);
            let group = groups.entry((depth(member), &member.environment, value.to_string()));
            group.or_insert((value, Vec::new())).1.push(pattern(&member.path));
        }
    }
    for ((_, environment, _), (value, patterns)) in groups {
        let mut entry = json!({"match": patterns, "spec": with_field(value)});
        if let Some(name) = environment {
            entry["environments"] = json!([name]);
        }
        push(&mut set["overrides"], entry);
    }
}

fn depth(member: &Identity) -> usize {
    member.path.split_terminator('/').count()
}

/// `list` may be null.
pub fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
