//! Passing values to a module's variables.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Declarations, Shape};
use crate::text;

pub const ENV_PREFIX: &str = "TF_VAR_";

/// Linux refuses to start a program with a longer environment entry.
pub const MAX_ENV_ENTRY: usize = 128 * 1024 - 1;

/// The values, sorted by the way that each reaches the engine.
#[derive(Debug, Default)]
pub struct Passed {
    /// For a JSON variables file, where nothing is interpreted and size does not matter.
    pub file: BTreeMap<String, Box<RawValue>>,
    /// Text that only the engine can parse.
    pub env: BTreeMap<String, String>,
}

/// `declared` is `None` for a module that could not be read. A `TF_VAR_` entry in `env` wins.
/// The values named in `typed` keep their type even if their variable states none.
pub fn pass(
    values: &BTreeMap<String, Value>,
    typed: &BTreeSet<String>,
    declared: Option<&Declarations>,
    env: &BTreeMap<String, String>,
) -> serde_json::Result<Passed> {
    let mut passed = Passed::default();
    for (name, value) in values {
        let env_name = format!("{ENV_PREFIX}{name}");
        let shape = declared.map(|it| it.variables.get(name).map(|variable| variable.shape));
        if env.contains_key(&env_name) || shape == Some(None) {
            continue;
        }
        let exact = match (shape.flatten(), value) {
            (Some(Shape::Untyped), value) if typed.contains(name) => serde_json::value::to_raw_value(value)?,
            (Some(Shape::Text | Shape::Untyped), value) if !value.is_null() => {
                serde_json::value::to_raw_value(&text(value))?
            }
            (Some(Shape::Collection), Value::String(text)) if let Ok(json) = serde_json::from_str(text) => {
                json
            }
            (Some(Shape::Collection) | None, Value::String(text)) if fits_env(&env_name, text) => {
                passed.env.insert(env_name, text.clone());
                continue;
            }
            _ => serde_json::value::to_raw_value(value)?,
        };
        passed.file.insert(name.clone(), exact);
    }
    Ok(passed)
}

/// A string as it is, anything else as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn fits_env(name: &str, value: &str) -> bool {
    let well_formed = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
    well_formed && name.len() + 1 + value.len() <= MAX_ENV_ENTRY
}

/// The required variables that get no value, each with the given name that it may be misspelt as.
pub fn missing<'a>(
    values: &'a BTreeMap<String, Value>,
    declared: &'a Declarations,
    in_env: impl Fn(&str) -> bool,
) -> Vec<(&'a str, Option<&'a str>)> {
    let lookalike =
        |name| text::lookalike(name, values.keys().filter(|given| !declared.variables.contains_key(*given)));
    let is_given = |name: &str| values.contains_key(name) || in_env(&format!("{ENV_PREFIX}{name}"));
    let required = declared.variables.iter().filter(|(_, variable)| variable.required);
    let missing = required.map(|(name, _)| name.as_str()).filter(|name| !is_given(name)).enumerate();
    missing.map(|(index, name)| (name, (index < 10).then(|| lookalike(name)).flatten())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::module::Source;

    fn declared(hcl: &str) -> Declarations {
        Declarations::read(&Source::Hcl(hcl.into())).unwrap()
    }

    fn values(object: Value) -> BTreeMap<String, Value> {
        serde_json::from_value(object).unwrap()
    }

    #[test]
    fn each_value_takes_the_form_that_its_variable_needs() {
        for (body, given, expected) in [
            ("type = string", json!("${a}"), r#""${a}""#),
            ("type = string", json!(1_000_000), r#""1000000""#),
            ("type = string", json!([1, "a"]), r#""[1,\"a\"]""#),
            ("type = string", json!(null), "null"),
            ("", json!({"a": true}), r#""{\"a\":true}""#),
            ("default = []", json!(["a"]), r#"["a"]"#),
            ("type = number", json!(i64::MAX), "9223372036854775807"),
            ("type = any", json!("[1]"), r#""[1]""#),
            ("type = list(number)", json!("[123456789012345678901234]"), "[123456789012345678901234]"),
        ] {
            let module = declared(&format!("variable v {{ {body} }}"));
            let passed =
                pass(&values(json!({"v": given})), &[].into(), Some(&module), &BTreeMap::new()).unwrap();
            assert_eq!(passed.file["v"].get(), expected, "{body}");
        }
    }

    #[test]
    fn text_that_is_not_json_is_left_for_the_engine_to_parse() {
        let given = values(json!({"v": "{ a = 1 }"}));
        for module in [Some(&declared("variable v { type = map(number) }")), None] {
            let passed = pass(&given, &[].into(), module, &BTreeMap::new()).unwrap();
            assert_eq!(passed.env["TF_VAR_v"], "{ a = 1 }");
            assert!(passed.file.is_empty());
        }
    }

    #[test]
    fn undeclared_values_and_those_set_by_the_environment_are_left_out() {
        let env = [("TF_VAR_b".to_owned(), "wins".to_owned())].into();
        let module = declared("variable a {}\nvariable b {}");
        let passed = pass(&values(json!({"a": 1, "b": 2, "c": 3})), &[].into(), Some(&module), &env).unwrap();
        assert_eq!(passed.file.keys().collect::<Vec<_>>(), ["a"]);
    }

    #[test]
    fn a_missing_variable_is_named_with_its_likely_misspelling() {
        let module =
            declared("variable size {}\nvariable db_name {}\nvariable token {}\nvariable x { default = 1 }");
        let given = values(json!({"dbName": "a", "other": 1}));
        let found = missing(&given, &module, |name| name == "TF_VAR_token");
        assert_eq!(found, [("db_name", Some("dbName")), ("size", None)]);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_value_reaches_the_variables_file_unchanged(value in crate::testing::any_json()) {
            let declared = Declarations::read(&crate::module::Source::Hcl("variable \"v\" { type = any }".into()));
            let passed = pass(&[("v".into(), value.clone())].into(), &BTreeSet::new(), declared.as_ref(), &BTreeMap::new()).unwrap();
            assert_eq!(serde_json::from_str::<Value>(passed.file["v"].get()).unwrap(), value);
        }
    }
}
