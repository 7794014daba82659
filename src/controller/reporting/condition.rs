//! Building a condition whose transition time changes only with its status.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

pub fn condition(
    before: &[Condition],
    type_: &str,
    holds: impl Into<Option<bool>>,
    (reason, message): (&str, &str),
    observed_generation: Option<i64>,
    now: Timestamp,
) -> Condition {
    let status = holds.into().map_or("Unknown", |holds| if holds { "True" } else { "False" });
    let unchanged = before.iter().find(|condition| condition.type_ == type_ && condition.status == status);
    Condition {
        type_: type_.into(),
        status: status.into(),
        reason: reason.into(),
        message: message.into(),
        observed_generation,
        last_transition_time: unchanged.map_or(Time(now), |condition| condition.last_transition_time.clone()),
    }
}
