//! The `ConfigurationSet` resource.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::configuration::ConfigurationSpec;
use super::duration;
use super::names::LABEL_PATTERN;

/// Which root modules to run, with which settings, and in which order.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "terraform.core.oam.dev",
    version = "v1beta2",
    kind = "ConfigurationSet",
    doc = "A git repository of root modules. The controller keeps a Configuration for each, and takes every commit \
           through them stage by stage.",
    namespaced,
    status = "ConfigurationSetStatus",
    derive = "PartialEq",
    shortname = "confset",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Members", "type": "integer", "jsonPath": ".status.members"}"#,
    printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].message", "priority": 1}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationSetSpec {
    /// Directories or globs, each with all that is below it. Unset means every root module of the repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), inner(length(min = 1, max = 512)))]
    pub include: Vec<String>,
    /// Directories or globs that give no member, whatever `include` says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), inner(length(min = 1, max = 512)))]
    pub exclude: Vec<String>,
    /// How one root module gives several members. The first entry that matches counts. With none, variables files
    /// that are named for environments, such as `prod.tfvars`, give one member each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub environments: Vec<EnvironmentRule>,
    /// What every member gets.
    pub template: MemberTemplate,
    /// What some members get instead. Later entries win.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub overrides: Vec<Override>,
    /// The order in which a commit reaches the members. A member is in the first stage that matches it, or else in
    /// a last one, `default`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub stages: Vec<Stage>,
    /// Make a member of each Configuration in this namespace that already runs one of the root modules. It keeps
    /// its name and its state, and no run starts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt_existing: bool,
    /// Deleting the set deletes its members, and so destroys their infrastructure. Unset means that they stay.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delete_members: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentRule {
    /// Directories or globs, each with all that is below it. Unset means all.
    #[serde(default, rename = "match", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), inner(length(min = 1, max = 512)))]
    pub paths: Vec<String>,
    /// A path from the module's directory with one `*`, such as `envs/*.tfvars`. Each file that fits gives a
    /// member, and `*` is its environment.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub var_file: Option<String>,
    /// Each gives a member with that `workspace`, which is also its environment. With neither this nor `varFile`,
    /// a module gives one member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 63)))]
    pub workspaces: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct MemberTemplate {
    /// Labels and annotations.
    #[serde(default, skip_serializing_if = "MemberMetadata::is_empty")]
    pub metadata: MemberMetadata,
    /// Fields of a Configuration's spec, but for `path`. Values may have placeholders, such as `$(environment)`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(with = "ConfigurationSpec")]
    pub spec: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct MemberMetadata {
    /// Labels for the members.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the members.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 64))]
    pub annotations: BTreeMap<String, String>,
}

impl MemberMetadata {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct MemberSelector {
    /// Directories or globs, each with all that is below it. Unset means all.
    #[serde(default, rename = "match", skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500), inner(length(min = 1, max = 512)))]
    pub paths: Vec<String>,
    /// Names of environments, or globs. Unset means any, or none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 63)))]
    pub environments: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Override {
    #[serde(flatten)]
    pub selector: MemberSelector,
    #[serde(flatten)]
    pub template: MemberTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// The stage's name, which its members have as a label.
    #[schemars(length(max = 63), pattern(LABEL_PATTERN))]
    pub name: String,
    #[serde(flatten)]
    pub selector: MemberSelector,
    /// How long a commit that touches this stage waits after it has passed the one before, such as `1h`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "duration::timeout_schema")]
    pub delay: Option<String>,
    /// A commit that touches this stage waits for `kubectl tf promote`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_promotion: bool,
}

/// What the controller last saw. It is only a view: changing or removing it starts no run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigurationSetStatus {
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The conditions `Ready`, `Reconciling` and `Stalled`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The newest commit of the branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// How many members there are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<u32>,
    /// The stages, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
    /// What holds nothing up, and may still be a mistake: such as a pattern that matches nothing, or a member's
    /// field that someone has edited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StageStatus {
    /// The stage's name.
    pub name: String,
    /// The commit that has reached it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// A later commit that has passed the stages before it, and waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_commit: Option<String>,
    /// `Applied`, or what it waits for, as one of the reasons of `Ready`.
    #[schemars(with = "String")]
    pub reason: SetReason,
    /// The same as a sentence, with what to do.
    pub message: String,
    /// How many members it has.
    pub members: u32,
    /// How many of them have applied `commit`, or are untouched by it.
    pub applied: u32,
    /// How many of them have a plan that waits for approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaiting_approval: Option<u32>,
}

/// The reasons of a ConfigurationSet's `Ready` condition, and of its stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum SetReason {
    // In the order of urgency.
    InvalidSpec,
    TooManyMembers,
    NoModules,
    ListingFailed,
    MemberBlocked,
    MemberFailed,
    AwaitingApproval,
    Progressing,
    AwaitingPromotion,
    Delayed,
    AwaitingRollout,
    Deleting,
    Applied,
}

impl SetReason {
    pub const ALL: [Self; 13] = [
        Self::InvalidSpec,
        Self::TooManyMembers,
        Self::NoModules,
        Self::ListingFailed,
        Self::MemberBlocked,
        Self::MemberFailed,
        Self::AwaitingApproval,
        Self::Progressing,
        Self::AwaitingPromotion,
        Self::Delayed,
        Self::AwaitingRollout,
        Self::Deleting,
        Self::Applied,
    ];

    pub fn is_a_failure(self) -> bool {
        self <= Self::MemberFailed
    }

    /// Whether something is wrong that only a person can put right.
    pub fn is_stalled(self) -> bool {
        matches!(self, Self::InvalidSpec | Self::TooManyMembers | Self::NoModules | Self::MemberBlocked)
    }
}

impl std::fmt::Display for SetReason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl ConfigurationSet {
    /// `Ready`, if it describes the current generation.
    pub fn readiness(&self) -> Option<&Condition> {
        let ready = self.status.as_ref()?.conditions.iter().find(|condition| condition.type_ == "Ready");
        ready.filter(|condition| condition.observed_generation == self.metadata.generation)
    }

    /// The reason of [`Self::readiness`].
    pub fn reason(&self) -> Option<SetReason> {
        serde_json::from_value(self.readiness()?.reason.as_str().into()).ok()
    }

    pub fn stages(&self) -> &[StageStatus] {
        self.status.as_ref().map_or(&[], |status| &status.stages)
    }
}
