//! Everything that the runner needs for one run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::engines::Engines;
use super::options::Options;
use crate::api::names::ObjectName;
use crate::api::{Engine, Json, Operation};
use crate::model::data::Files;
use crate::model::key::Key;
use crate::model::module::backend::Backend;
use crate::model::module::outputs::Outputs;
use crate::model::module::providers::Pins;
use crate::model::plan::approval_rule::ApprovalRule;
use crate::model::policy::rules::RuleSet;
use crate::model::source::Source;
use crate::model::source::git_credentials::Credentials;
use crate::model::state::Location;
use crate::model::state::tfstate::Version;

#[derive(Clone, Debug, PartialEq)]
pub struct Inputs {
    /// The name of the Job that these inputs are for.
    pub run: String,
    pub operation: Operation,
    pub work: Work,
    pub options: Options,
    pub setup: SetupInputs,
    pub state: StateInputs,
    pub review: ReviewInputs,
    pub pull_request: PullRequestInputs,
    pub limits: TimeLimits,
}

/// How the run gets its engine, its providers and its environment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SetupInputs {
    pub pins: Pins,
    pub engines: Engines,
    pub terragrunt: TerragruntInputs,
    pub provider_cache: Option<ProviderCache>,
    /// Fetch from Gitee what the recipe has on GitHub.
    pub is_github_blocked: bool,
    /// The recipe's region wins over an `AWS_REGION` that the pod was given. See [`super::record::AwsRegion`].
    pub binds_region: bool,
}

/// For a module that turns out to be a Terragrunt unit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TerragruntInputs {
    pub versions: Engines,
    /// What exists was applied without Terragrunt, so a plan with it needs approval.
    pub was_not_used: bool,
}

/// Where the state is. If both places are set, the state first moves from Secrets to the external backend.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StateInputs {
    pub in_secrets: Option<InSecrets>,
    pub external: Option<External>,
    /// Nothing is created yet, and the spec names no backend. A module with its own backend is then refused.
    pub refuses_module_backend: bool,
}

impl StateInputs {
    pub fn uses_module_backend(&self) -> bool {
        self.external.as_ref().is_some_and(|external| external.backend.from_module)
    }

    /// For a Configuration that has made nothing.
    pub fn in_module_backend() -> Self {
        let backend = Backend::of_the_module(BTreeMap::new());
        let external = External { backend, expected: Expected::Nothing, dead_pod: None, wants_backup: false };
        Self { external: Some(external), ..Self::default() }
    }
}

/// What the plan must pass before it is applied.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReviewInputs {
    pub approval: ApprovalRule,
    pub policies: PolicyRules,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PullRequestInputs {
    /// The head of a pull request, which the run merges into the branch before it plans.
    pub head_to_merge: Option<String>,
    /// The pull request removes the module. The run merges nothing, and plans a destroy.
    pub plans_destroy: bool,
    /// The key for the fingerprint that compares a plan after a merge with the pull request's plan.
    pub fingerprint_key: Option<Key>,
}

impl PullRequestInputs {
    /// Whether the run plans a pull request.
    pub fn is_planned(&self) -> bool {
        self.head_to_merge.is_some() || self.plans_destroy
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TimeLimits {
    pub timeout: Duration,
    /// How long an interrupted engine may take to stop.
    pub grace: Duration,
}

impl Inputs {
    pub fn plans_destroy(&self) -> bool {
        self.operation == Operation::Destroy || self.pull_request.plans_destroy
    }

    /// After this time the engine has ended or been killed.
    pub fn time_limit(&self) -> Duration {
        self.limits.timeout.saturating_add(self.limits.grace)
    }
}

/// The chart's pull-through mirror.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct ProviderCache {
    pub url: String,
    /// The authority that signed the cache's certificate, as PEM.
    pub authority: String,
    /// The hosts whose providers the cache serves.
    pub registries: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct InSecrets {
    pub location: Location,
    /// The runner refuses a state that does not continue this version.
    pub version: Version,
}

/// A state that the engine itself stores and locks.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct External {
    pub backend: Backend,
    pub expected: Expected,
    /// A pod of an earlier run that was seen to die. A lock that this pod holds may be force-unlocked.
    pub dead_pod: Option<String>,
    /// Put a copy of the state into the record before the state is first written.
    pub wants_backup: bool,
}

/// What the backend must hold for the run to go on.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Expected {
    /// Any resources in the backend are of unknown origin, so a plan needs approval.
    Nothing,
    Anything,
    Something,
    Continuing(Version),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Work {
    pub recipe: Recipe,
    pub access: Access,
    /// What the spec's references hold, by path within the runner's home directory. A change here starts no run.
    #[serde(default, skip_serializing_if = "Files::is_empty")]
    pub files: Files,
    /// The image that the spec named. No other image is trusted with these credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// The exact revision of the source to use, instead of whatever its branch or tag names by now.
    #[serde(rename = "commit", skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl Work {
    /// Leaves room in one Secret for the rest of the inputs, or of the ledger.
    pub const MAX_PACKED: usize = 900 * 1024;

    pub fn git_credentials(&self) -> Credentials<'_> {
        Credentials { files: &self.files, url: self.recipe.source.git().map(|module| module.url.as_str()) }
    }

    /// The engine's environment, beyond that of its pod.
    pub fn env(&self) -> BTreeMap<String, String> {
        let mut env = self.access.credentials.clone();
        env.extend(self.access.region_variable.clone().zip(self.recipe.region.clone()));
        env.extend(self.recipe.env.clone());
        env
    }
}

/// What to build. The recipe's digest decides whether a run is needed, so a field added here must serialize
/// to nothing while unused: otherwise an upgrade would run every Configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipe {
    pub engine: Engine,
    pub source: Source,
    pub variables: BTreeMap<String, Json>,
    pub env: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<ObjectName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The backend that the spec names, if that backend is not the controller's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    /// The variables that are other modules' outputs, and so have a type of their own.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub typed: BTreeSet<String>,
    /// The variables that are sensitive whatever the module declares.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub sensitive: BTreeSet<String>,
    /// From the root of the source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub var_files: Vec<String>,
    /// A constraint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine_version: Option<String>,
    /// The outputs of the Terragrunt units that the spec names, by directory. `None` for a unit that is not applied.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub units: BTreeMap<String, Option<Outputs>>,
}

/// How to reach the cloud. A change here starts no run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub credentials: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region_variable: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_account: Option<String>,
}

/// What policies and windows ask of a run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyRules {
    pub rule_sets: Vec<RuleSet>,
    /// `None` if the run may apply at any time.
    pub window: Option<WindowRule>,
    /// The id of a plan that was rejected. That plan waits even if nothing requires an approval.
    pub rejected: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct WindowRule {
    /// When the apply may start. `None` is never.
    pub opening: Option<Range<Timestamp>>,
    /// The id of a plan that may be applied at any time.
    pub emergency: Option<String>,
}

impl PolicyRules {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_checks(&self) -> bool {
        self.rule_sets.iter().any(|set| !set.checks.is_empty())
    }
}
