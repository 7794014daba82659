//! A policy's rules, and what they find.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::NAME_PATTERN;
use crate::text;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// Names it in results.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    pub name: String,
    /// The changes that it looks at. Unset means all.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub match_: Option<Match>,
    /// A CEL expression, which narrows the rule to the changes for which it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub when: Option<String>,
    /// With `Plan`, `when` is evaluated once, with all of those changes. Unset means `Resource`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// The effect follows only if there are more such changes than this. Unset means 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(max = 1_000_000))]
    pub max_changes: Option<u32>,
    /// Instead of looking at changes: the effect follows if the module uses anything else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowed: Option<Allowed>,
    /// What follows for the plan.
    pub effect: PolicyEffect,
    /// What follows if `when` depends on a value that is unknown until apply. Unset means `RequireApproval`,
    /// or `Warn` if that is the effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_unknown: Option<OnUnknown>,
    /// Shown as it is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 300))]
    pub message: Option<String>,
}

/// A change must fit each list that is given. In a pattern, `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Match {
    /// Patterns for the resource's type, such as `aws_db_*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 256)))]
    pub types: Vec<String>,
    /// Patterns for its address, such as `module.database.*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 100), inner(length(min = 1, max = 256)))]
    pub addresses: Vec<String>,
    /// A replacement is also a `create` and a `delete`. Unset means all but `read`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 9))]
    pub actions: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Replace,
    Import,
    Move,
    Forget,
    Invoke,
    Read,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Scope {
    Resource,
    Plan,
}

/// Each is a list of patterns. One that is unset allows anything, and an empty one nothing.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Allowed {
    /// Where the module and those that it calls come from, such as `https://git.example.com/platform/*` or `inline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub sources: Option<Vec<String>>,
    /// Such as `hashicorp/aws`, with the registry's host before it unless that is the engine's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub providers: Option<Vec<String>>,
    /// Such as `local-exec`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub provisioners: Option<Vec<String>>,
    /// What `spec.runner.image` may name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100), inner(length(min = 1, max = 256)))]
    pub images: Option<Vec<String>>,
}

/// Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub enum PolicyEffect {
    Warn,
    RequireApproval,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum OnUnknown {
    Allow,
    Warn,
    RequireApproval,
    Deny,
}

/// What one rule or outside check has found.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct PolicyResult {
    /// The ConfigurationPolicy's name.
    pub policy: String,
    /// The name of its rule or check.
    pub rule: String,
    /// What follows for the plan.
    pub effect: PolicyEffect,
    /// The policy only audits, so nothing follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub audit: bool,
    /// The rule's message, and what else there is to say. It quotes no value from the plan.
    pub message: String,
    /// The first few resources that it is about, or of the things that may not be used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addresses: Vec<String>,
    /// How many of those there are.
    #[serde(default)]
    pub count: u32,
}

impl PolicyResult {
    /// The effect, or `None` if the policy only audits.
    pub fn enforced(&self) -> Option<PolicyEffect> {
        (!self.audit).then_some(self.effect)
    }

    /// Such as `Deny` or `Deny (audit)`.
    pub fn verdict(&self) -> String {
        format!("{:?}{}", self.effect, if self.audit { " (audit)" } else { "" })
    }
}

/// A sentence such as `production/keep-databases (aws_db_instance.main): Databases stay.`
impl fmt::Display for PolicyResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.policy, self.rule)?;
        let shown = self.addresses.get(..5).unwrap_or(&self.addresses);
        match (self.count as usize).saturating_sub(shown.len()) {
            _ if shown.is_empty() => {}
            0 => write!(f, " ({})", shown.join(", "))?,
            more => write!(f, " ({} and {more} more)", shown.join(", "))?,
        }
        write!(f, ": {}", text::sentence(&self.message))
    }
}
