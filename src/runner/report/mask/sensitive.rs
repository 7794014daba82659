//! The values that a state marks as sensitive. Nothing else is decoded, so a large state costs little memory.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Default, Deserialize)]
#[serde(default)]
struct State<'a> {
    #[serde(borrow)]
    outputs: BTreeMap<String, Output<'a>>,
    #[serde(borrow)]
    resources: Vec<Resource<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output<'a> {
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    sensitive: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource<'a> {
    #[serde(borrow)]
    instances: Vec<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance<'a> {
    #[serde(borrow)]
    attributes: BTreeMap<String, &'a RawValue>,
    /// Each entry is a path, whose first step names an attribute.
    sensitive_attributes: Vec<Vec<Step>>,
}

#[derive(Deserialize)]
struct Step {
    /// A name, or a typed key or index.
    value: Value,
}

pub fn for_each(state: &[u8], mut visit: impl FnMut(&Value)) {
    let decode = |json: &RawValue| serde_json::from_str::<Value>(json.get()).unwrap_or_default();
    let state: State = serde_json::from_slice(state).unwrap_or_default();
    let outputs = state.outputs.values().filter(|output| output.sensitive);
    outputs.filter_map(|output| output.value).for_each(|value| visit(&decode(value)));

    for instance in state.resources.iter().flat_map(|resource| &resource.instances) {
        let instance: Instance = serde_json::from_str(instance.get()).unwrap_or_default();
        let mut decoded = BTreeMap::new();
        for (first, rest) in instance.sensitive_attributes.iter().filter_map(|path| path.split_first()) {
            let attribute = first.value.as_str().and_then(|name| instance.attributes.get_key_value(name));
            if let Some((name, json)) = attribute {
                visit(follow(decoded.entry(name).or_insert_with(|| decode(json)), rest));
            }
        }
    }
}

/// Where a path cannot be followed, as into a set, the whole value reached so far counts as sensitive.
fn follow<'a>(value: &'a Value, path: &[Step]) -> &'a Value {
    let value = without_type(value);
    let Some((step, rest)) = path.split_first() else { return value };
    let next = match without_type(&step.value) {
        Value::String(key) => value.get(key),
        Value::Number(index) => index.as_u64().and_then(|index| value.get(usize::try_from(index).ok()?)),
        _ => None,
    };
    next.map_or(value, |next| follow(next, rest))
}

/// A value whose type the schema leaves open is stored beside that type.
fn without_type(value: &Value) -> &Value {
    let is_a_type = |candidate: &Value| {
        candidate.get(0).is_some_and(Value::is_string)
            || matches!(candidate.as_str(), Some("string" | "number" | "bool" | "dynamic"))
    };
    match value.as_object() {
        Some(fields) if fields.len() == 2 && is_a_type(&value["type"]) => {
            fields.get("value").unwrap_or(value)
        }
        _ => value,
    }
}
