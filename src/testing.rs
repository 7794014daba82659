//! Support for the unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property tests draw the same cases on every run; `PROPTEST_RNG_SEED` draws others.
pub fn seeded(cases: u32) -> Config {
    let from_environment = Config::default();
    let rng_seed = match from_environment.rng_seed {
        RngSeed::Random => RngSeed::Fixed(1),
        chosen => chosen,
    };
    Config { cases, rng_seed, failure_persistence: None, ..from_environment }
}
