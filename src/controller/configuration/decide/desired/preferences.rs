//! What the spec, the annotations and the chart together ask of runs. The strictest setting wins.

use std::time::Duration;

use clap::ValueEnum;

use crate::api::names::{CHECK_INTERVAL, REQUIRE_APPROVAL};
use crate::api::{ApprovalPolicy, Configuration, DriftPolicy, duration, non_empty};
use crate::controller::settings::Settings;
use crate::model::invalid::{Checked, Invalid, parse};
use crate::model::policy::schedule::Schedule;

#[derive(Debug)]
pub struct Preferences {
    pub approval: ApprovalPolicy,
    pub check_interval: Option<Duration>,
    pub drift: DriftPolicy,
    pub timeout: Duration,
    /// The chart's ceiling, if the spec asks for more.
    pub timeout_cut_to: Option<Duration>,
}

impl Preferences {
    pub fn of(configuration: &Configuration, settings: &Settings) -> Checked<Self> {
        let spec = &configuration.spec;
        Schedule::of_spec(spec.windows.as_deref().unwrap_or_default()).map_err(Invalid::new)?;
        let what = |key| format!("The annotation {key}");
        let approval = |text: &str| {
            ApprovalPolicy::from_str(text, true).map_err(|_| "expected Never, Destructive or Always".into())
        };
        let annotated = parse(&what(REQUIRE_APPROVAL), configuration.annotation(REQUIRE_APPROVAL), approval)?;

        let intervals = [
            parse("spec.checkInterval", non_empty(&spec.check_interval), duration::interval)?,
            parse(&what(CHECK_INTERVAL), configuration.annotation(CHECK_INTERVAL), duration::interval)?,
        ];
        let default = intervals.iter().all(Option::is_none).then_some(settings.check_interval);
        let timeout =
            parse("spec.timeout", non_empty(&spec.timeout), duration::timeout)?.unwrap_or(settings.timeout);
        let ceiling = settings.max_timeout.max(settings.timeout);
        Ok(Self {
            approval: spec
                .require_approval
                .max(annotated)
                .unwrap_or(settings.require_approval)
                .max(settings.minimum_approval),
            check_interval: intervals
                .into_iter()
                .chain([default])
                .flatten()
                .filter(|interval| !interval.is_zero())
                .min(),
            drift: spec.drift.unwrap_or(settings.drift),
            timeout: timeout.min(ceiling),
            timeout_cut_to: (timeout > ceiling).then_some(ceiling),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn policy(flags: &[&str], spec: Value, annotation: Option<(&str, &str)>) -> Checked<Preferences> {
        let mut configuration = Configuration::new("c", serde_json::from_str(&spec.to_string()).unwrap());
        configuration.metadata.annotations =
            annotation.map(|(key, value)| [(key.into(), value.into())].into());
        Preferences::of(&configuration, &Settings::parse(flags))
    }

    #[test]
    fn the_strictest_approval_wins_and_only_the_default_can_be_lowered() {
        for (flags, spec, annotation, expected) in [
            (&[][..], None, None, ApprovalPolicy::Never),
            (&["--require-approval=Always"], None, None, ApprovalPolicy::Always),
            (&["--require-approval=Always"], Some("Never"), None, ApprovalPolicy::Never),
            (&["--minimum-approval=Destructive"], Some("Never"), None, ApprovalPolicy::Destructive),
            (&[], Some("Always"), Some("never"), ApprovalPolicy::Always),
            (&[], Some("Never"), Some("destructive"), ApprovalPolicy::Destructive),
        ] {
            let found = policy(
                flags,
                json!({"requireApproval": spec}),
                annotation.map(|value| (REQUIRE_APPROVAL, value)),
            );
            assert_eq!(found.unwrap().approval, expected, "{flags:?} {spec:?} {annotation:?}");
        }
    }

    #[test]
    fn the_shortest_interval_wins_and_zero_turns_the_default_off() {
        for (spec, annotation, seconds) in [
            (None, None, Some(3600)),
            (Some("0s"), None, None),
            (Some("2h"), None, Some(7200)),
            (Some("2h"), Some("5m"), Some(300)),
            (Some("2h"), Some("0s"), Some(7200)),
        ] {
            let found = policy(
                &["--check-interval=1h"],
                json!({"checkInterval": spec}),
                annotation.map(|value| (CHECK_INTERVAL, value)),
            );
            assert_eq!(
                found.unwrap().check_interval.map(|interval| interval.as_secs()),
                seconds,
                "{spec:?} {annotation:?}"
            );
        }
    }

    #[test]
    fn a_value_that_cannot_be_read_is_named() {
        for (spec, annotation, words) in [
            (json!({"timeout": "soon"}), None, "spec.timeout is \"soon\""),
            (json!({}), Some((REQUIRE_APPROVAL, "yes")), "require-approval is \"yes\": expected Never"),
            (json!({}), Some((CHECK_INTERVAL, "1s")), "check-interval is \"1s\""),
        ] {
            let message = policy(&[], spec, annotation).unwrap_err().message;
            assert!(message.contains(words), "{message}");
        }
    }
}
