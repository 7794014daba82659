//! Passing values to a module's variables.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::{RawValue, to_raw_value};

use super::declarations::{Declarations, Shape};
use crate::api::Json;
use crate::text;

pub const ENV_PREFIX: &str = "TF_VAR_";

/// Linux refuses to start a program with a longer environment entry or argument.
pub const MAX_ENV_ENTRY: usize = 128 * 1024 - 1;

/// The values, grouped by how each reaches the engine. Both ways take precedence over the module's `.tfvars`
/// files, which environment variables would not.
#[derive(Debug, Default)]
pub struct Passed {
    /// For `-var-file`, where nothing is interpreted and size does not matter. The engine ignores
    /// the names that the module does not declare.
    pub file: BTreeMap<String, Box<RawValue>>,
    /// For `-var`: text that only the engine can parse. An undeclared name would be an error.
    pub flags: BTreeMap<String, String>,
}

impl Passed {
    /// The short values as `TF_VAR_` entries, for a command that takes no flags for variables.
    pub fn short_env(&self) -> impl Iterator<Item = (String, String)> {
        const MAX_LENGTH: usize = 4096;
        let text = |json: &RawValue| serde_json::from_str(json.get()).unwrap_or_else(|_| json.to_string());
        let values = self.file.iter().filter(|(_, json)| json.get() != "null");
        let values = values.map(move |(name, json)| (name.clone(), text(json))).chain(self.flags.clone());
        let entries = values.map(|(name, value)| (format!("{ENV_PREFIX}{name}"), value));
        entries.filter(|(name, value)| value.len() <= MAX_LENGTH && fits_env(name, value))
    }
}

/// A `TF_VAR_` entry in `env` wins. The values named in `typed` keep their type even if their
/// variable states none.
pub fn pass(
    values: &BTreeMap<String, Json>,
    typed: &BTreeSet<String>,
    declared: &Declarations,
    env: &BTreeMap<String, String>,
) -> serde_json::Result<Passed> {
    let from_env = env.iter().filter_map(|(name, value)| Some((name.strip_prefix(ENV_PREFIX)?, value)));
    let from_env = from_env.filter(|(name, _)| declared.variables.contains_key(*name));
    let mut passed = Passed::default();
    passed.flags.extend(from_env.map(|(name, value)| (name.to_owned(), value.clone())));
    for (name, value) in values {
        let env_name = format!("{ENV_PREFIX}{name}");
        if env.contains_key(&env_name) {
            continue;
        }
        let exact = match (declared.variables.get(name).map(|variable| variable.shape()), value.as_string()) {
            (Some(Shape::Untyped), _) if typed.contains(name) => value.raw().to_owned(),
            (Some(Shape::Text | Shape::Untyped), _) if !value.is_null() => to_raw_value(&value.text())?,
            (Some(Shape::Collection), Some(text)) if let Ok(json) = serde_json::from_str(&text) => json,
            (Some(Shape::Collection), Some(text)) if fits_env(&env_name, &text) => {
                passed.flags.insert(name.clone(), text);
                continue;
            }
            _ => value.raw().to_owned(),
        };
        passed.file.insert(name.clone(), exact);
    }
    Ok(passed)
}

/// Whether this entry of the environment gives the engine `-var` or `-var-file` flags.
pub fn are_in_flags(name: &str, value: &str) -> bool {
    name.starts_with("TF_CLI_ARGS") && value.contains("-var")
}

pub fn fits_env(name: &str, value: &str) -> bool {
    let well_formed = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
    well_formed && name.len() + 1 + value.len() <= MAX_ENV_ENTRY
}

/// The required variables that get no value, each with the given name that it may be misspelt as.
pub fn missing<'a, T>(
    values: &'a BTreeMap<String, T>,
    declared: &'a Declarations,
    in_env: impl Fn(&str) -> bool,
) -> Vec<(&'a str, Option<&'a str>)> {
    let closest_match = |name| {
        text::closest_match(name, values.keys().filter(|given| !declared.variables.contains_key(*given)))
    };
    let is_given = |name: &str| values.contains_key(name) || in_env(&format!("{ENV_PREFIX}{name}"));
    let required = declared.variables.iter().filter(|(_, variable)| variable.is_required());
    let missing = required.map(|(name, _)| name.as_str()).filter(|name| !is_given(name)).enumerate();
    missing.map(|(index, name)| (name, (index < 10).then(|| closest_match(name)).flatten())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::source::Source;

    fn declared(hcl: &str) -> Declarations {
        Declarations::read(&Source::Hcl(hcl.into())).unwrap()
    }

    fn values(object: Value) -> BTreeMap<String, Json> {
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
            let passed = pass(&values(json!({"v": given})), &[].into(), &module, &BTreeMap::new()).unwrap();
            assert_eq!(passed.file["v"].get(), expected, "{body}");
        }
    }

    #[test]
    fn text_that_is_not_json_is_left_for_the_engine_to_parse() {
        let given = values(json!({"v": "{ a = 1 }"}));
        let module = declared("variable v { type = map(number) }");
        let passed = pass(&given, &[].into(), &module, &BTreeMap::new()).unwrap();
        assert_eq!(passed.flags["v"], "{ a = 1 }");
        assert!(passed.file.is_empty());
    }

    #[test]
    fn the_environment_wins_and_a_value_is_passed_even_if_its_variable_is_not_found() {
        let env = ["TF_VAR_b", "TF_VAR_d"].map(|name| (name.to_owned(), "wins".to_owned())).into();
        let module = declared("variable a {}\nvariable b {}");
        let passed = pass(&values(json!({"a": 1, "b": 2, "c": 3})), &[].into(), &module, &env).unwrap();
        assert_eq!(passed.file.keys().collect::<Vec<_>>(), ["a", "c"]);
        assert_eq!(passed.flags, [("b".into(), "wins".into())].into());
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
            let declared = declared("variable v { type = any }");
            let passed = pass(&values(json!({"v": value})), &BTreeSet::new(), &declared, &BTreeMap::new()).unwrap();
            assert_eq!(serde_json::from_str::<Value>(passed.file["v"].get()).unwrap(), value);
        }
    }
}
