//! What kubevela/terraform-controller has made for one Configuration, and what that proves.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::names;
use super::objects::{Rendered, UpstreamJob, UpstreamPod};
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::model::data::Data;
use crate::model::inputs::Work;
use crate::model::ledger::UpstreamNames;
use crate::model::module::{Source, variables};
use crate::model::state::Location;
use crate::model::tfstate::Summary;

#[derive(Clone, Debug)]
pub struct Leftovers {
    pub names: UpstreamNames,
    pub jobs: Vec<UpstreamJob>,
    pub pods: Vec<UpstreamPod>,
    /// The rest is read only until the Configuration is adopted.
    pub module: Option<Rendered>,
    /// The Job's environment, and when that Secret was created.
    pub variables: Option<(Data, Timestamp)>,
    /// Other Configurations, not yet adopted, whose state is in the same place.
    pub rivals: Vec<ObjectName>,
}

impl Leftovers {
    pub fn shows_an_apply(&self, configuration: &Configuration) -> bool {
        let shown = configuration.status.as_ref().and_then(|it| it.apply.clone()).unwrap_or_default();
        self.jobs.iter().any(|job| job.has_succeeded)
            || matches!(shown.state.as_deref(), Some("Available" | "GeneratingTerraformOutputs"))
            || !shown.outputs.is_empty()
    }

    /// Whether the last Job can have left this state. One that made something leaves no blank one.
    pub fn accounts_for(&self, location: &Location, state: &Summary) -> bool {
        self.module.as_ref().and_then(Rendered::location).as_ref() == Some(location) && !state.is_blank()
    }

    /// Whether the last Job provably applied exactly `work`. A git module's commit was never recorded.
    pub fn has_applied(&self, work: &Work) -> bool {
        let stem = self.names.stems.first();
        let (Source::Hcl(hcl), Some(module), [job]) = (&work.recipe.source, &self.module, &self.jobs[..])
        else {
            return false;
        };
        let (given, given_at) = self.variables.clone().unwrap_or_default();

        let values = work.recipe.variables.iter();
        let mut wanted: BTreeMap<_, _> =
            values.map(|(name, it)| (format!("{}{name}", variables::ENV_PREFIX), it.text())).collect();
        wanted.extend(work.env());
        let is_rotatable =
            |name: &String| work.access.credentials.contains_key(name) && !work.recipe.env.contains_key(name);
        let agrees = |(name, value): (&String, &String)| {
            given.get(name).is_some_and(|it| it == value.as_bytes() || is_rotatable(name))
        };
        job.has_succeeded
        && stem.map(names::apply_job).as_ref() == Some(&job.name)
        && module.hcl.trim_end() == hcl.trim_end()
        && module.changed_at.max(given_at) <= job.created_at
        && given.keys().all(|name| wanted.contains_key(name) && job.env.contains(name))
        && wanted.iter().all(agrees)
        // It passed null as the word, so the module saw another value than it would now.
        && !work.recipe.variables.values().any(|it| it.is_null())
        && work.recipe.backend.is_none()
    }
}
