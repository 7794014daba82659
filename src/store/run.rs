//! The stored form of a ledger's current run.

use std::ops::Not;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::api::Operation;
use crate::api::names::ObjectName;
use crate::model::ledger::Run;
use crate::model::module::backend::Backend;
use crate::model::run::author::Author;
use crate::model::run::cause::Cause;
use crate::model::run::kind::{PreviewRef, PullRequestRef, RunKind};
use crate::model::run::review::Review;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct RunV1 {
    job: ObjectName,
    number: u32,
    operation: Operation,
    recipe: String,
    attempt: String,
    started_at: Timestamp,
    backend: Option<Backend>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    causes: Vec<Cause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    authors: Vec<Author>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    targets: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    approvals: Vec<Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<PreviewRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_request: Option<PullRequestRef>,
    #[serde(default, skip_serializing_if = "Not::not")]
    follows_engine_change: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_cancelled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<ObjectName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    region: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_provider: Option<ObjectName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    guardrails: Option<String>,
    #[serde(default, skip_serializing_if = "Not::not")]
    is_overtaken: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    has_checks: bool,
    /// Negated, since a run stored by release 0.1.0 lacks this field and may have a token.
    #[serde(default, skip_serializing_if = "Not::not")]
    borrows_no_token: bool,
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = RunV1::deserialize(deserializer)?;
        let kind = match (stored.operation, stored.preview, stored.pull_request) {
            (_, _, Some(pull_request)) => RunKind::PullRequest(pull_request),
            (operation, Some(preview), None) => RunKind::Preview(operation, preview),
            (Operation::Apply, ..) => RunKind::Apply,
            (Operation::Destroy, ..) => RunKind::Destroy,
            (Operation::Check, ..) => RunKind::DriftCheck,
            (Operation::Import, ..) if stored.causes == [Cause::Recovery] => RunKind::Recovery,
            (operation, ..) => RunKind::Task(operation),
        };
        Ok(Self {
            kind,
            job: stored.job,
            number: stored.number,
            recipe: stored.recipe,
            attempt: stored.attempt,
            started_at: stored.started_at,
            backend: stored.backend,
            causes: stored.causes,
            authors: stored.authors,
            targets: stored.targets,
            approvals: stored.approvals,
            follows_engine_change: stored.follows_engine_change,
            is_cancelled: stored.is_cancelled,
            provider: stored.provider,
            region: stored.region,
            other_provider: stored.other_provider,
            policies: stored.guardrails,
            is_called_off: stored.is_overtaken,
            has_checks: stored.has_checks,
            may_have_token: !stored.borrows_no_token,
        })
    }
}

impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let run = self.clone();
        let stored = RunV1 {
            operation: run.kind.operation(),
            preview: run.kind.preview().cloned(),
            pull_request: run.kind.pull_request().cloned(),
            job: run.job,
            number: run.number,
            recipe: run.recipe,
            attempt: run.attempt,
            started_at: run.started_at,
            backend: run.backend,
            causes: run.causes,
            authors: run.authors,
            targets: run.targets,
            approvals: run.approvals,
            follows_engine_change: run.follows_engine_change,
            is_cancelled: run.is_cancelled,
            provider: run.provider,
            region: run.region,
            other_provider: run.other_provider,
            guardrails: run.policies,
            is_overtaken: run.is_called_off,
            has_checks: run.has_checks,
            borrows_no_token: !run.may_have_token,
        };
        stored.serialize(serializer)
    }
}
