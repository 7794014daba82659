//! Durations as Kubernetes writes them, such as `90s` and `1h30m`.

use std::time::Duration;

use schemars::{Schema, SchemaGenerator, json_schema};

const YEAR: Duration = Duration::from_secs(8760 * 3600);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(5);

pub fn timeout(text: &str) -> Result<Duration, String> {
    let in_range = parse(text).filter(|duration| *duration >= Duration::from_secs(1));
    in_range.ok_or_else(|| "expected a duration from a second to a year, such as 90s, 10m or 1h30m".into())
}

/// Zero stands for never.
pub fn interval(text: &str) -> Result<Duration, String> {
    let in_range = parse(text).filter(|duration| duration.is_zero() || *duration >= SHORTEST_INTERVAL);
    in_range.ok_or_else(|| "expected 0s, or a duration from 5s to a year, such as 90s, 10m or 1h30m".into())
}

fn parse(text: &str) -> Option<Duration> {
    // No more than the schema accepts.
    text.bytes().all(|byte| byte.is_ascii_digit() || b"hms".contains(&byte)).then_some(())?;
    let signed: jiff::SignedDuration = text.parse().ok()?;
    Duration::try_from(signed).ok().filter(|duration| *duration <= YEAR)
}

pub fn show(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or_default()).replace(' ', "")
}

pub fn timeout_schema(_: &mut SchemaGenerator) -> Schema {
    schema(
        "duration(self) >= duration('1s')",
        "must be a duration from 1s to 8760h, such as 90s, 10m or 1h30m",
    )
}

pub fn interval_schema(_: &mut SchemaGenerator) -> Schema {
    schema(
        "(duration(self) == duration('0s') || duration(self) >= duration('5s'))",
        "must be 0s, or a duration from 5s to 8760h, such as 90s, 10m or 1h30m",
    )
}

fn schema(is_long_enough: &str, message: &str) -> Schema {
    let rule = format!(
        "self != '' && self.matches('^([0-9]{{1,5}}h)?([0-9]{{1,6}}m)?([0-9]{{1,8}}s)?$') && {is_long_enough} \
         && duration(self) <= duration('8760h')"
    );
    json_schema!({"type": "string", "maxLength": 32, "x-kubernetes-validations": [{"rule": rule, "message": message}]})
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_duration_needs_a_unit_and_a_sensible_size() {
        assert_eq!(timeout("1h30m"), Ok(Duration::from_secs(5400)));
        for text in ["", "10", "0s", "-5m", "99999999h", "1d", "soon"] {
            assert!(timeout(text).is_err(), "{text}");
        }
        assert_eq!((interval("0s"), interval("4s").ok()), (Ok(Duration::ZERO), None));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn what_is_shown_is_read_back(seconds in 1..=YEAR.as_secs()) {
            prop_assert_eq!(timeout(&show(Duration::from_secs(seconds))), Ok(Duration::from_secs(seconds)));
        }
    }
}
