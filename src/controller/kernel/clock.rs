//! The time, as reconciles use it.

use std::time::Duration;

use jiff::Timestamp;

pub fn until(time: Timestamp) -> Duration {
    Timestamp::now().duration_until(time).try_into().unwrap_or_default()
}

/// Whole seconds, as the API server stores them, so that an unchanged status compares equal.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
