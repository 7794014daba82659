//! An approval or a rejection of a plan, as the history keeps it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::Approval;
use crate::text;

/// Together these bound the size of the ledger and of a history entry.
pub const MAX_REVIEWS: usize = 10;
const MAX_GROUPS: usize = 20;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    /// The plan's id.
    pub plan: String,
    /// `None` for the `approve` annotation.
    pub approver: Option<String>,
    pub identity: Identity,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// When the Approval was created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    pub decision: ReviewDecision,
    /// The approval allows the plan to be applied outside its change windows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emergency: bool,
    /// The pull request whose merge counts as this review.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Identity {
    /// Admission has verified that the name and the groups are the caller's.
    Proven,
    /// Whoever made the Approval could have written any name.
    Unproven,
    Anonymous,
    /// The name is that of an account in the forge.
    Forge,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum ReviewDecision {
    Approved,
    Rejected,
    /// The rejection came after the apply had begun, and so did not count.
    RejectedTooLate,
    /// The approval was for a plan other than the one that the run then made.
    Outdated,
}

impl Review {
    pub fn of(approval: &Approval, identity: Identity) -> Self {
        let spec = &approval.spec;
        Self {
            plan: text::line(&spec.plan, 64),
            approver: Some(text::line(&spec.approver, 512)),
            identity,
            groups: spec.groups.iter().take(MAX_GROUPS).map(|group| text::line(group, 100)).collect(),
            comment: spec
                .comment
                .as_deref()
                .map(|comment| text::line(comment, 1000))
                .filter(|comment| !comment.is_empty()),
            at: approval.metadata.creation_timestamp.as_ref().map(|time| time.0),
            decision: if spec.reject == Some(true) {
                ReviewDecision::Rejected
            } else {
                ReviewDecision::Approved
            },
            // Only admission checks the permission to approve as an emergency.
            emergency: spec.emergency == Some(true) && identity == Identity::Proven,
            pull_request: None,
        }
    }

    pub fn by_annotation(plan: &str) -> Self {
        Self {
            plan: text::line(plan, 64),
            approver: None,
            identity: Identity::Anonymous,
            groups: Vec::new(),
            comment: None,
            at: None,
            decision: ReviewDecision::Approved,
            emergency: false,
            pull_request: None,
        }
    }

    pub fn by_merge(plan: &str, pull_request: u32, by: &str, at: Timestamp) -> Self {
        let approver = Some(text::line(by, 512));
        let pull_request = Some(pull_request);
        Self { approver, identity: Identity::Forge, at: Some(at), pull_request, ..Self::by_annotation(plan) }
    }

    /// Such as `alice`, `alice (unproven)` or `anonymous`.
    pub fn who(&self) -> String {
        match (&self.approver, self.identity) {
            (Some(name), Identity::Proven) => name.clone(),
            (Some(name), _) if let Some(number) = self.pull_request => {
                format!("{name} (merged pull request {number})")
            }
            (Some(name), _) => format!("{name} (unproven)"),
            (None, _) => "anonymous".into(),
        }
    }
}

impl fmt::Display for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.decision {
            ReviewDecision::Approved if self.emergency => "was approved as an emergency",
            ReviewDecision::Approved => "was approved",
            ReviewDecision::Rejected => "was rejected",
            ReviewDecision::RejectedTooLate => "was being applied already when it was rejected",
            ReviewDecision::Outdated => "was out of date when it was approved",
        };
        write!(f, "Plan {} {verb} by {}", self.plan, self.who())?;
        self.comment.iter().try_for_each(|comment| write!(f, ": {comment:?}"))?;
        f.write_str(".")
    }
}
