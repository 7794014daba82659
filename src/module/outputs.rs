//! A module's outputs as text.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::api::names;

pub type Outputs = BTreeMap<String, Output>;

/// An entry of a state's `outputs`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Output {
    /// A string as it is, anything else as compact JSON.
    #[serde(rename = "value", deserialize_with = "text")]
    pub text: String,
    #[serde(default)]
    pub sensitive: bool,
}

/// Works on the raw JSON, so that no number passes through a float.
fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let json = Box::<RawValue>::deserialize(deserializer)?;
    Ok(serde_json::from_str(json.get()).unwrap_or_else(|_| compact(json.get())))
}

fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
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
}
