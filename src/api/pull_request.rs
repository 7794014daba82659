//! Plans on pull requests: what a spec asks for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::names::{NAME_PATTERN, ObjectName};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestOptions {
    /// What serves `remote`.
    pub forge: Forge,
    /// A Secret in this namespace with the key `token`, and optionally `ca.crt`. No run gets it.
    pub secret_ref: ForgeSecretReference,
    /// The root of the forge's API. Unset means the usual place at the host of `remote`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 512))]
    pub api_url: Option<String>,
    /// The Provider for these plans, whose code nobody has reviewed yet. One that can only read is best. It is required
    /// unless `inlineCredentials` is set, and may be the Configuration's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_ref: Option<PreviewProviderReference>,
    /// With `Summary` the comment has counts and the names of rules, and no plan. Unset means `Plan` in a private
    /// repository, and `Summary` in any other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<CommentStyle>,
    /// A merge approves the plan that the comment has shown, unless a policy names approvers. Setting it needs
    /// the verb `approve`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approve_on_merge: Option<bool>,
}

impl PullRequestOptions {
    pub fn provider(&self) -> Option<ObjectName> {
        let reference = self.provider_ref.as_ref()?;
        Some(ObjectName::new(reference.namespace.as_deref().unwrap_or("default"), &reference.name))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum Forge {
    GitHub,
    GitLab,
    Gitea,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ForgeSecretReference {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct PreviewProviderReference {
    /// The Provider's name.
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub name: String,
    /// The Provider's namespace. Unset means `default`, and is refused if this namespace has a Provider of that name too.
    #[schemars(length(max = 63), pattern(NAME_PATTERN))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum CommentStyle {
    Plan,
    Summary,
}

/// The reasons of the `PullRequests` condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum ForgeReason {
    Succeeded,
    InvalidSpec,
    ReferenceNotFound,
    HostNotAllowed,
    Unauthorized,
    RateLimited,
    RequestFailed,
}
