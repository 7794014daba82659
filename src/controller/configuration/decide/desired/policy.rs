//! What the spec, the annotations and the chart together ask of runs. The stricter one wins.

use std::time::Duration;

use clap::ValueEnum;

use crate::api::names::{CHECK_INTERVAL, REQUIRE_APPROVAL};
use crate::api::{Approval, Configuration, DriftPolicy, duration, given};
use crate::controller::runtime::settings::Settings;
use crate::model::invalid::{Checked, Invalid};
use crate::text;

#[derive(Debug)]
pub struct Policy {
    pub approval: Approval,
    pub check_interval: Option<Duration>,
    pub drift: DriftPolicy,
    pub timeout: Duration,
}

impl Policy {
    pub fn of(configuration: &Configuration, settings: &Settings) -> Checked<Self> {
        let spec = &configuration.spec;
        let what = |key| format!("The annotation {key}");
        let approval = |text: &str| {
            Approval::from_str(text, true).map_err(|_| "expected Never, Destructive or Always".into())
        };
        let annotated = parse(&what(REQUIRE_APPROVAL), configuration.annotation(REQUIRE_APPROVAL), approval)?;

        let intervals = [
            parse("spec.checkInterval", given(&spec.check_interval), duration::interval)?,
            parse(&what(CHECK_INTERVAL), configuration.annotation(CHECK_INTERVAL), duration::interval)?,
        ];
        let default = intervals.iter().all(Option::is_none).then_some(settings.check_interval);
        Ok(Self {
            approval: spec
                .require_approval
                .max(annotated)
                .unwrap_or(settings.require_approval)
                .max(settings.minimum_approval),
            check_interval: intervals.into_iter().chain([default]).flatten().filter(|it| !it.is_zero()).min(),
            drift: spec.drift.unwrap_or(settings.drift),
            timeout: parse("spec.timeout", given(&spec.timeout), duration::timeout)?
                .unwrap_or(settings.timeout),
        })
    }
}

/// `what` names the field or annotation that has this `text`.
pub fn parse<T>(
    what: &str,
    text: Option<&str>,
    parser: impl Fn(&str) -> Result<T, String>,
) -> Checked<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    parser(text)
        .map(Some)
        .map_err(|why| Invalid::new(format!("{what} is {:?}: {why}.", text::line(text, 60))))
}
