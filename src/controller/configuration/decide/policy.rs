//! What the spec, the annotations and the chart together ask of runs. The stricter one wins.

use std::time::Duration;

use clap::ValueEnum;

use super::{Pass, Step, invalid};
use crate::api::names::{CHECK_INTERVAL, REQUIRE_APPROVAL};
use crate::api::{Approval, Configuration, DriftPolicy, duration, given};
use crate::text;

pub struct Policy {
    pub approval: Approval,
    pub check_interval: Option<Duration>,
    pub drift: DriftPolicy,
    pub timeout: Duration,
}

impl Policy {
    pub fn of(pass: &Pass, configuration: &Configuration) -> Step<Self> {
        let (spec, settings) = (&configuration.spec, pass.settings);
        let annotated = |key| (format!("The annotation {key}"), configuration.annotation(key));
        let approval = |text: &str| {
            Approval::from_str(text, true).map_err(|_| "expected Never, Destructive or Always".into())
        };
        let approval = spec.require_approval.max(read(annotated(REQUIRE_APPROVAL), approval)?);

        let intervals = [
            read(("spec.checkInterval".into(), given(&spec.check_interval)), duration::interval)?,
            read(annotated(CHECK_INTERVAL), duration::interval)?,
        ];
        let default = intervals.iter().all(Option::is_none).then_some(settings.check_interval);
        Ok(Self {
            approval: approval.unwrap_or(settings.require_approval).max(settings.minimum_approval),
            check_interval: intervals.into_iter().chain([default]).flatten().filter(|it| !it.is_zero()).min(),
            drift: spec.drift.unwrap_or(settings.drift),
            timeout: read(("spec.timeout".into(), given(&spec.timeout)), duration::timeout)?
                .unwrap_or(settings.timeout),
        })
    }
}

pub fn read<T>(
    (what, text): (String, Option<&str>),
    parse: impl Fn(&str) -> Result<T, String>,
) -> Step<Option<T>> {
    let Some(text) = text else { return Ok(None) };
    parse(text).map(Some).or_else(|why| invalid(format!("{what} is {:?}: {why}.", text::line(text, 60))))
}
