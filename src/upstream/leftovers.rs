//! What kubevela/terraform-controller has made for one Configuration, and what that proves.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::names;
use super::objects::{Rendered, UpstreamJob, UpstreamPod};
use crate::api::names::{ABANDON_STATE, ObjectName};
use crate::api::{Configuration, Reason};
use crate::model::data::Data;
use crate::model::ledger::UpstreamNames;
use crate::model::module::backend::Backend;
use crate::model::module::variables;
use crate::model::run::inputs::Work;
use crate::model::source::Source;
use crate::model::state::Location;
use crate::model::state::tfstate::Summary;
use crate::text;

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

/// What the evidence says that kubevela/terraform-controller has done for a Configuration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Past {
    NeverRan,
    /// An engine has begun to apply, and may have made something.
    Attempted,
    Applied,
}

impl Leftovers {
    /// `owns_connection` is whether the connection Secret exists with this Configuration's labels.
    pub fn past(&self, configuration: &Configuration, owns_connection: bool) -> Past {
        // By then, this controller's status has replaced the upstream status that showed an apply.
        let is_known_to_lack_its_state = configuration
            .condition("Ready")
            .is_some_and(|condition| condition.reason == Reason::StateMissing.to_string());
        if self.shows_an_apply(configuration) || owns_connection || is_known_to_lack_its_state {
            Past::Applied
        } else if self.pods.iter().any(|pod| pod.has_run) {
            Past::Attempted
        } else {
            Past::NeverRan
        }
    }

    /// The backend of the last upstream Job, unless that backend keeps the state in a Secret.
    pub fn external_backend(&self) -> Option<Backend> {
        self.module
            .as_ref()
            .map(|module| module.backend.clone())
            .filter(|backend| backend.type_ != "kubernetes")
    }

    /// What to tell the user if no state is found. `usual` is where this controller would put one.
    pub fn missing_state(&self, usual: Option<&Location>, uid: &str) -> String {
        let expected = self.module.as_ref().and_then(Rendered::location).or(usual.cloned());
        let place = expected.map(|location| format!(" in Secret {location}")).unwrap_or_default();
        format!(
            "kubevela/terraform-controller has applied this Configuration, but there is no state{place}. Restore it, or \
             name its place in spec.backend. To start afresh instead, set the annotation {ABANDON_STATE}={uid}."
        )
    }

    /// What to tell the user if other Configurations have their state at `location` too.
    pub fn shared_state(&self, location: &Location, uid: &str) -> Option<String> {
        let rivals: Vec<_> = self.rivals.iter().map(ToString::to_string).collect();
        (!rivals.is_empty()).then(|| format!(
            "The state in Secret {location} is shared with Configuration {}, so none of them runs. If it is not this one's, make sure \
             that spec.backend does not name it, and start afresh with the annotation {ABANDON_STATE}={uid}.",
            text::list(&rivals, 5)
        ))
    }

    /// A Job whose engine may be running, or may be started again.
    pub fn unfinished_job(&self) -> Option<ObjectName> {
        let running = self.pods.iter().filter(|pod| !pod.has_ended).map(|pod| pod.name.beside(&pod.job));
        running.chain(self.jobs.iter().filter(|job| !job.is_over).map(|job| job.name.clone())).next()
    }

    /// The Jobs that are between two attempts, so that deleting them interrupts no engine.
    pub fn idle_jobs(&self, now: Timestamp) -> impl Iterator<Item = &ObjectName> {
        let is_idle = move |job: &&UpstreamJob| {
            let pods = || self.pods.iter().filter(|pod| pod.job == job.name.name);
            let mut live = pods().filter(|pod| !pod.has_ended).peekable();
            // A Job whose last pod has just ended is about to update its status, or to create another pod.
            let is_settled = live.peek().is_some() || pods().next().is_none();
            is_settled && live.all(|pod| pod.idle_until.is_some_and(|until| until > now))
        };
        self.jobs.iter().filter(|job| !job.is_over).filter(is_idle).map(|job| &job.name)
    }

    pub fn shows_an_apply(&self, configuration: &Configuration) -> bool {
        let shown = configuration.status.as_ref().and_then(|status| status.apply.clone()).unwrap_or_default();
        self.jobs.iter().any(|job| job.has_succeeded)
            || matches!(shown.state.as_deref(), Some("Available" | "GeneratingTerraformOutputs"))
            || !shown.outputs.is_empty()
    }

    /// Whether the last Job can have left this state. A Job that created something leaves no blank state.
    pub fn accounts_for(&self, location: &Location, state: &Summary) -> bool {
        self.module.as_ref().and_then(Rendered::location).as_ref() == Some(location) && !state.is_blank()
    }

    /// Whether the last Job provably applied exactly `work`. A git module's commit was never recorded.
    pub fn has_applied(&self, work: &Work) -> bool {
        let prefix = self.names.prefixes.first();
        let (Source::Hcl(hcl), Some(module), [job]) = (&work.recipe.source, &self.module, &self.jobs[..])
        else {
            return false;
        };
        let (given, given_at) = self.variables.clone().unwrap_or_default();

        let values = work.recipe.variables.iter();
        let mut wanted: BTreeMap<_, _> =
            values.map(|(name, value)| (format!("{}{name}", variables::ENV_PREFIX), value.text())).collect();
        wanted.extend(work.env());
        let is_rotatable =
            |name: &String| work.access.credentials.contains_key(name) && !work.recipe.env.contains_key(name);
        let agrees = |(name, value): (&String, &String)| {
            given.get(name).is_some_and(|bytes| bytes == value.as_bytes() || is_rotatable(name))
        };
        job.has_succeeded
        && prefix.map(names::apply_job).as_ref() == Some(&job.name)
        && module.hcl.trim_end() == hcl.trim_end()
        && module.changed_at.max(given_at) <= job.created_at
        && given.keys().all(|name| wanted.contains_key(name) && job.env.contains(name))
        && wanted.iter().all(agrees)
        // The upstream controller passed null as the word "null", so the module saw a different value.
        && !work.recipe.variables.values().any(|value| value.is_null())
        && work.recipe.backend.is_none()
    }
}
