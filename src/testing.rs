//! Support for the unit tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// Property tests draw the same cases on every run. `PROPTEST_RNG_SEED` draws others, and `PROPTEST_CASES` more.
pub fn seeded(cases: u32) -> Config {
    let from_environment = Config::default();
    let rng_seed = match from_environment.rng_seed {
        RngSeed::Random => RngSeed::Fixed(1),
        chosen => chosen,
    };
    Config { cases, rng_seed, failure_persistence: None, ..from_environment }
}

/// Text made of characters that are special in HCL, JSON, YAML, a URL or a terminal.
pub fn awkward_text() -> impl Strategy<Value = String> {
    r#"(["\\{}\[\],:=#$%@/'~ \t\r\n\x1b.-]|\$\{|%\{|a|0|é|\x{feff}){0,12}"#
}

pub fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map_into(),
        any::<i64>().prop_map_into(),
        awkward_text().prop_map_into()
    ];
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map_into(),
            prop::collection::btree_map(awkward_text(), inner, 0..4)
                .prop_map(|fields| Value::Object(fields.into_iter().collect())),
        ]
    })
}
