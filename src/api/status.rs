//! The status of a `Configuration`.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the controller last saw. It is only a view: changing or removing it starts no run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The conditions `Ready`, `Reconciling` and `Stalled`, and with a `checkInterval` also `Drifted`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The outputs, and `Ready` in the form that KubeVela reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<ApplyStatus>,
    /// Present while the Configuration is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destroy: Option<DestroyStatus>,
    /// The most recent plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// Where the state is stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendStatus>,
    /// The commit of `remote` that was last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The value of the `reconcile` annotation that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile: Option<String>,
    /// The last few runs, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<RunStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ApplyStatus {
    /// `Available` when `Ready` is true; otherwise the state nearest to its reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The message of `Ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The module's outputs, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, OutputStatus>,
    /// The region that the infrastructure was applied in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct OutputStatus {
    /// A string as it is, anything else as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The output is sensitive, so its value is only in the connection Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensitive: Option<bool>,
    /// The value is too large for status, so it is only in the connection Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<bool>,
    /// Never set.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub type_: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct DestroyStatus {
    /// `Destroying` or `DestroyFailed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The message of `Ready`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Plan {
    /// The value for the `approve` annotation. Set when the plan needs approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The number of the run that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    /// The commit of `remote` that it was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// How many resources it creates.
    pub add: u32,
    /// How many resources it changes in place.
    pub change: u32,
    /// How many resources it destroys.
    pub destroy: u32,
    /// How many existing resources it takes into the state.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub import: u32,
    /// How many resources get another address.
    #[serde(default, rename = "move", skip_serializing_if = "is_zero")]
    pub move_: u32,
    /// How many resources it takes out of the state without destroying them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub forget: u32,
    /// The first 20 resources that it touches, or actions that it invokes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
}

impl Plan {
    pub const MAX_ADDRESSES: usize = 20;

    /// A clause that names its commit, if it has one.
    pub fn origin(&self) -> String {
        self.revision.as_ref().map(|commit| format!(", from commit {commit}")).unwrap_or_default()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to add, {} to change, {} to destroy", self.add, self.change, self.destroy)?;
        let rare = [(self.import, "import"), (self.move_, "move"), (self.forget, "forget")];
        rare.iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, verb)| write!(f, ", {count} to {verb}"))
    }
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BackendStatus {
    /// The kind of backend, such as `kubernetes` or `s3`.
    #[serde(rename = "type")]
    pub type_: String,
    /// The namespace of the state Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the state Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// Rises by one with each run.
    pub number: u32,
    /// What the run does. A `Check` only plans.
    pub operation: Operation,
    /// The name of its Job.
    pub job: String,
    /// When it was started.
    pub started_at: Time,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
    /// `Succeeded`, `Withdrawn` if it was called off, or the reason it stopped for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
    /// Resources that may exist without being in the state, because the run was killed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrecorded: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Operation {
    Apply,
    Destroy,
    Check,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Apply => "apply",
            Self::Destroy => "destroy",
            Self::Check => "check",
        })
    }
}

impl Operation {
    /// Whether a run of this kind may change the state and the infrastructure. Only such a run takes the
    /// lock, needs approval, is retried and shows in `Ready`.
    pub fn writes_state(self) -> bool {
        match self {
            Self::Apply | Self::Destroy => true,
            Self::Check => false,
        }
    }
}
