//! JSON that a tenant wrote, held so that its shape cannot cost much memory.
//!
//! Parsed into a tree, a megabyte of tiny objects takes a hundred megabytes. So a value stays text, and JSON
//! that must be decoded is measured first.

use std::collections::BTreeMap;
use std::fmt;

use schemars::{Schema, SchemaGenerator, json_schema};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// Any value, as compact text with sorted keys. So equal values have equal text, and equal digests.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn raw(&self) -> &RawValue {
        &self.0
    }

    pub fn is_null(&self) -> bool {
        self.0.get() == "null"
    }

    pub fn as_string(&self) -> Option<String> {
        serde_json::from_str(self.0.get()).ok()
    }

    /// A string as it is, anything else as JSON.
    pub fn text(&self) -> String {
        self.as_string().unwrap_or_else(|| self.0.get().to_owned())
    }

    /// How deeply the value's lists and objects are nested.
    pub fn depth(&self) -> usize {
        depths(self.0.get()).max().unwrap_or(0)
    }

    /// Not for the controller, which serves every tenant with the same memory.
    pub fn to_tree(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        to_raw_value(text).map(Self).unwrap_or_default()
    }
}

impl From<&Value> for Json {
    fn from(tree: &Value) -> Self {
        Self::deserialize(tree).unwrap_or_default()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Compactor)
    }
}

struct Compactor;

fn compact<E: Error>(value: impl Serialize) -> Result<Json, E> {
    to_raw_value(&value).map(Json).map_err(E::custom)
}

impl<'de> Visitor<'de> for Compactor {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E: Error>(self) -> Result<Json, E> {
        compact(())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Json, E> {
        compact(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Json, E> {
        compact(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Json, E> {
        compact(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Json, E> {
        compact(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Json, E> {
        compact(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        let mut joined = String::new();
        while let Some(Json(item)) = items.next_element()? {
            joined.extend([item.get(), ","]);
        }
        RawValue::from_string(format!("[{}]", joined.trim_end_matches(','))).map(Json).map_err(Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Json, A::Error> {
        compact(BTreeMap::<String, Json>::deserialize(serde::de::value::MapAccessDeserializer::new(fields))?)
    }
}

/// How many items and fields `json` has, down to those that are nested `max_depth` deep.
pub fn count_values(json: &str, max_depth: usize) -> usize {
    depths(json).filter(|depth| *depth <= max_depth).count()
}

/// The depth of each item and field. An empty list or object counts as having one.
fn depths(json: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut is_escaped = false;
    json.bytes().filter_map(move |byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        match byte {
            _ if in_string => {}
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        (!in_string && matches!(byte, b'{' | b'[' | b',')).then_some(depth)
    })
}

/// The schema of a map whose values are [`Json`].
pub fn free_form(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_items_and_fields_are_counted() {
        let json = r#"{"a,[": [1, {"b": "\\"}, "\",{"], "c": 2}"#;
        assert_eq!([1, 2, 3].map(|depth| count_values(json, depth)), [2, 5, 6]);
        assert_eq!(serde_json::from_str::<Json>(json).unwrap().depth(), 3);
    }

    /// Releases that held values as trees computed their digests from this text.
    #[test]
    fn the_text_is_that_of_the_tree() {
        let json = r#"{"b": [1.0, 1e21, -0, 18446744073709551615, 1e-7, []], "a": "\u003c\u00e9", "B": {}}"#;
        let tree: Value = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::from_str::<Json>(json).unwrap().raw().get(), tree.to_string());
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn any_value_comes_through_whole(value in crate::testing::any_json()) {
            let json: Json = serde_json::from_str(&format!("{value:#}")).unwrap();
            assert_eq!(serde_json::to_string(&json).unwrap(), value.to_string());
        }
    }
}
