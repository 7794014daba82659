//! A module's outputs as text.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::api::{Json, names};
use crate::model::key::Key;

pub type Outputs = BTreeMap<String, Output>;

/// An entry of a state's `outputs`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "Entry", into = "Entry")]
pub struct Output {
    /// A string as it is, anything else as compact JSON.
    pub text: String,
    pub is_string: bool,
    pub sensitive: bool,
    /// The type as JSON, only if it has a set, which the value cannot tell from a list.
    pub type_: Option<Json>,
}

/// The value stays raw JSON, so that no number passes through a float.
#[derive(Deserialize, Serialize)]
struct Entry {
    value: Box<RawValue>,
    #[serde(default)]
    sensitive: bool,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    type_: Option<Box<RawValue>>,
}

impl From<Entry> for Output {
    fn from(Entry { value, sensitive, type_ }: Entry) -> Self {
        let string: Option<String> = serde_json::from_str(value.get()).ok();
        let type_ = type_
            .filter(|json| json.get().contains("\"set\""))
            .and_then(|json| serde_json::from_str(json.get()).ok());
        Self {
            is_string: string.is_some(),
            text: string.unwrap_or_else(|| compact(value.get())),
            sensitive,
            type_,
        }
    }
}

impl From<Output> for Entry {
    fn from(Output { text, is_string, sensitive, type_ }: Output) -> Self {
        let json = if is_string { Value::from(text).to_string() } else { text };
        Self {
            value: RawValue::from_string(json).unwrap_or_default(),
            sensitive,
            type_: type_.map(|json| json.raw().to_owned()),
        }
    }
}

impl Output {
    pub fn null() -> Self {
        Self { text: "null".into(), is_string: false, sensitive: false, type_: None }
    }

    /// The value for another module's variable. A value that has a number with too many digits stays
    /// text, which a typed variable converts exactly.
    pub fn value(&self) -> Json {
        let is_exact = |json: &str| RawValue::from_string(json.into()).is_ok_and(|json| numbers_fit(&json));
        // Decoding refuses what is nested too deep, and so comes before the walk over the numbers.
        if let Ok(parsed) = serde_json::from_str(&self.text)
            && !self.is_string
            && is_exact(&self.text)
        {
            parsed
        } else {
            self.text.as_str().into()
        }
    }
}

/// A digest of the values, and of which are sensitive.
pub fn digest(key: &Key, outputs: &Outputs) -> String {
    let untyped = outputs.iter().map(|(name, output)| (name, Output { type_: None, ..output.clone() }));
    key.digest(&BTreeMap::from_iter(untyped))
}

/// Makes each output sensitive that has a string of one of `secrets` in it.
pub fn mark_repeats<'a>(outputs: &mut Outputs, secrets: impl Iterator<Item = &'a Output>) {
    /// A shorter string turns up by chance.
    const MIN_LENGTH: usize = 4;
    let mut pending = Vec::from_iter(secrets.map(|secret| secret.value().to_tree()));
    let mut patterns = Vec::new();
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            // An output may have escaped the other characters.
            Value::String(text) if text.len() >= MIN_LENGTH => {
                let plain = text
                    .split(|c: char| c.is_control() || "\"\\<>&".contains(c))
                    .max_by_key(|part| part.len());
                let plain = plain.filter(|part| part.len() >= MIN_LENGTH).unwrap_or(&text);
                patterns.push(regex::escape(&plain[..plain.floor_char_boundary(256)]));
            }
            _ => {}
        }
    }
    if !patterns.is_empty() {
        let any = regex::Regex::new(&patterns.join("|"));
        for output in outputs.values_mut() {
            output.sensitive |= any.as_ref().map_or(true, |any| any.is_match(&output.text));
        }
    }
}

/// What the engine's `output -json` would print.
pub fn as_printed(outputs: &Outputs) -> String {
    let entry = |output: &Output| {
        let mut entry = Entry::from(output.clone());
        let implied =
            || to_raw_value(&implied_type(&serde_json::from_str(entry.value.get()).unwrap_or_default())).ok();
        entry.type_ = entry.type_.take().or_else(implied);
        entry
    };
    serde_json::to_string(&BTreeMap::from_iter(outputs.iter().map(|(name, output)| (name, entry(output)))))
        .unwrap_or_default()
}

fn implied_type(value: &Value) -> Value {
    match value {
        Value::Null => json!("dynamic"),
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::String(_) => json!("string"),
        Value::Array(items) => json!(["tuple", Value::from_iter(items.iter().map(implied_type))]),
        Value::Object(fields) => {
            json!([
                "object",
                Value::from_iter(fields.iter().map(|(name, field)| (name, implied_type(field))))
            ])
        }
    }
}

fn numbers_fit(json: &RawValue) -> bool {
    let text = json.get();
    match text.as_bytes().first() {
        Some(b'[') => {
            serde_json::from_str::<Vec<&RawValue>>(text).is_ok_and(|items| items.into_iter().all(numbers_fit))
        }
        Some(b'{') => serde_json::from_str::<BTreeMap<String, &RawValue>>(text)
            .is_ok_and(|fields| fields.into_values().all(numbers_fit)),
        Some(b'-' | b'0'..=b'9') => {
            text.parse::<i64>().is_ok()
                || text.parse::<f64>().is_ok_and(|number| text.contains('.') && number.to_string() == text)
        }
        _ => true,
    }
}

fn compact(json: &str) -> String {
    let mut in_string = false;
    let mut escaped = false;
    let mut keep = |c: char| {
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        in_string || !c.is_ascii_whitespace()
    };
    json.chars().filter(|c| keep(*c)).collect()
}

/// The output's name, with each character that a Secret key may not hold written as `.u<hex>.`.
/// No output name has a dot, so the keys of two outputs never collide.
pub fn secret_key(name: &str) -> String {
    let escape = |c: char| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' | '-' => c.to_string(),
        _ => format!(".u{:x}.", u32::from(c)),
    };
    names::fit(&name.chars().map(escape).collect::<String>(), 253)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn output(value: &str) -> String {
        serde_json::from_str::<Output>(&format!(r#"{{"value": {value}, "type": "any"}}"#)).unwrap().text
    }

    #[test]
    fn strings_are_verbatim_and_the_rest_is_json_with_every_digit() {
        assert_eq!(output(r#""a \"b\"\n""#), "a \"b\"\n");
        assert_eq!(output("123456789012345678901234567890.5"), "123456789012345678901234567890.5");
        assert_eq!(output("{\n  \"a b\": [ true, null ]\n}"), r#"{"a b":[true,null]}"#);
    }

    #[test]
    fn a_value_keeps_its_type_on_the_way_to_another_module_and_never_loses_a_digit() {
        let huge = "[123456789012345678901234567890]";
        for (json, expected) in
            [(r#""[1]""#, r#""[1]""#), (r#"{"a":[1.5,2]}"#, r#"{"a":[1.5,2]}"#), (huge, &format!("{huge:?}"))]
        {
            let output: Output = serde_json::from_str(&format!(r#"{{"value": {json}}}"#)).unwrap();
            assert_eq!(output.value().raw().get(), expected);
            assert_eq!(
                serde_json::from_str::<Output>(&serde_json::to_string(&output).unwrap()).unwrap(),
                output
            );
        }
    }

    #[test]
    fn an_awkward_name_still_gets_a_key() {
        assert_eq!(secret_key("DB_HOST-1"), "DB_HOST-1");
        assert_eq!(secret_key("größe"), "gr.uf6..udf.e");
        assert!(secret_key(&"é".repeat(200)).len() <= 253);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn compacting_changes_no_string(map in prop::collection::btree_map("[ \"\\\\a]*", "[ \"\\\\\n\u{e9}]*", 0..4)) {
            let pretty = serde_json::to_string_pretty(&map).unwrap();
            prop_assert_eq!(compact(&pretty), serde_json::to_string(&map).unwrap());
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn two_outputs_never_share_a_key(a in "[a_é-]{1,4}|[aé]{100,300}", b in "[a_é-]{1,4}|[aé]{100,300}") {
            let key = secret_key(&a);
            assert!(key.len() <= 253 && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) && !key.starts_with(".."));
            assert_eq!(key == secret_key(&b), a == b);
        }
    }
}
