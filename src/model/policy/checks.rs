//! Outside checks: what a run expects of them, and what their reports mean.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::api::{OutsideCheck, PolicyEffect, duration};
use crate::text;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// A check as the run knows it. The container's settings may be secret, and stay with the controller.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Expected {
    pub name: String,
    pub effect: PolicyEffect,
    pub timeout: Duration,
}

impl Expected {
    pub fn of(check: &OutsideCheck) -> Self {
        let timeout = check.timeout.as_deref().and_then(|text| duration::timeout(text).ok());
        Self { name: check.name.clone(), effect: check.effect, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT) }
    }
}

/// How one check has ended.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    pub policy: String,
    pub check: String,
    /// A sentence that says why the check failed. `None` if the check passed.
    pub failure: Option<String>,
    /// The end of the check's log.
    pub output: String,
    pub monthly_cost_change: Option<f64>,
}

impl CheckResult {
    /// `termination_message` is what the container has written to `/dev/termination-log`.
    pub fn record_cost(&mut self, termination_message: &str) {
        let json: serde_json::Value = serde_json::from_str(termination_message).unwrap_or_default();
        let cost = &json["monthlyCostChange"];
        // Cost tools write amounts as strings.
        let cost = cost.as_f64().or_else(|| cost.as_str()?.trim().parse().ok());
        self.monthly_cost_change = cost.filter(|amount: &f64| amount.abs() < 1e15);
    }
}

/// The lines that follow a plan.
pub fn text(reports: &[CheckResult]) -> String {
    let section = |report: &CheckResult| {
        let output = text::escape_controls(report.output.trim_matches('\n'));
        let lines: String = output.lines().map(|line| format!("    | {line}\n")).collect();
        format!(
            "\nCheck {}/{} {}:\n{lines}",
            report.policy,
            report.check,
            if report.failure.is_some() { "failed" } else { "passed" }
        )
    };
    reports.iter().filter(|report| !report.output.trim().is_empty()).map(section).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_is_a_number_or_a_string_and_anything_else_is_none() {
        for (message, expected) in [
            (r#"{"monthlyCostChange": -12.5}"#, Some(-12.5)),
            ("{\"monthlyCostChange\": \"40\"}\n", Some(40.0)),
            (r#"{"monthlyCostChange": "NaN"}"#, None),
            (r#"{"monthlyCostChange": null}"#, None),
            ("done", None),
        ] {
            let mut report = CheckResult::default();
            report.record_cost(message);
            assert_eq!(report.monthly_cost_change, expected, "{message}");
        }
    }
}
