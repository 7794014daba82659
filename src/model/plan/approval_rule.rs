//! Which plans of a run need approval, and which plan is approved.

use serde::{Deserialize, Serialize};

use crate::api::ApprovalPolicy;
use crate::model::key::Key;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApprovalRule {
    pub policy: ApprovalPolicy,
    /// A plan's id is the digest of its code and its changes under this key. The key represents the inputs
    /// and the account.
    pub key: Key,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved: Option<String>,
    /// The last revision that someone has asked for. For any other revision, the policy is at least
    /// `Destructive`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_revision: Option<String>,
    /// The resources were made in another account, so resources that are not found would be orphaned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_other_account: bool,
}
