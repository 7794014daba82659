//! The ledger's stored form, and the conversion to and from [`Ledger`].

use std::collections::BTreeMap;
use std::ops::Not;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::Result;
use super::document::Document;
use crate::api::names::{ObjectName, STORED_BYTES};
use crate::api::{Plan, RunStatus};
use crate::model::key::Key;
use crate::model::ledger::{
    Applied, Consumed, Deletion, Deployed, Destroy, Drift, ExternalState, FailedRun, Failure, HalfApplied,
    History, Hold, KnownState, LastAttempt, Ledger, OutputsRecord, Published, PullRequests, RequiredApproval,
    Rollback, Run, RunRequest, Runs, Snapshot, SourceRecord, StateRecord, StateStore, Streak, SyncStatus,
    Tracked, Transfer, Unrecorded, UpstreamNames,
};
use crate::model::module::providers::Pins;
use crate::model::run::author::Author;
use crate::model::run::inputs::Work;
use crate::model::run::options::Options;
use crate::model::run::record::AwsRegion;
use crate::model::run::review::Review;
use crate::model::source::git;
use crate::model::state::Location;

pub const TYPE: &str = LedgerV1::TYPE;

pub fn from_secret(secret: &Secret) -> Result<Ledger> {
    LedgerV1::from_secret(secret).map(Ledger::from).map(migrate)
}

/// Fills in what release 0.1.0 did not store, so that no rule has to handle the missing fields.
fn migrate(mut ledger: Ledger) -> Ledger {
    if ledger.source.tracked.is_none()
        && let Some(commit) = ledger.deployed.revision()
        && git::is_commit(commit)
    {
        ledger.source.tracked =
            Some(Tracked { commit: commit.clone(), since: Timestamp::UNIX_EPOCH, paths: None });
    }
    let last_run = ledger.runs.last_number();
    if let Some(plan) = &mut ledger.runs.plan {
        plan.run = plan.run.or(last_run);
    }
    ledger
}

pub fn to_secret(ledger: Ledger, mut metadata: ObjectMeta) -> Result<Secret> {
    if let Some(bytes) = ledger.history.stored_bytes() {
        metadata.annotations.get_or_insert_default().insert(STORED_BYTES.into(), bytes.to_string());
    }
    LedgerV1::from(ledger).to_secret(metadata)
}

/// Version 1 of the JSON. The field names never change; the conversions below map each name to a field of
/// [`Ledger`]. A new field is omitted while unset, so that an upgrade rewrites no ledger.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LedgerV1 {
    key: Key,
    saved_in: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handed_to: Option<String>,
    #[serde(skip_serializing_if = "Not::not")]
    is_redacted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision_before_targets: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollback: Option<Rollback>,
    retired: bool,
    run: Option<Run>,
    runs: Vec<RunStatus>,
    namespaces: Vec<String>,
    applied: Option<String>,
    correcting: Option<String>,
    retained: Option<Work>,
    failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<String>,
    applies: u32,
    awaiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting_for_window: Option<String>,
    doomed: Option<String>,
    destroyed: bool,
    has_strays: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    unrecorded: Option<Unrecorded>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unreported: Option<Run>,
    plan: Option<Plan>,
    pins: Pins,
    overridden_backend: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    aws_region: Option<AwsRegion>,
    handled: Option<String>,
    options: Options,
    #[serde(skip_serializing_if = "Option::is_none")]
    options_for: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    used_options: Option<BTreeMap<String, String>>,
    checked: Option<Drift>,
    consumed: Option<Consumed>,
    predecessor: Option<UpstreamNames>,
    state: Option<KnownState>,
    external: Option<ExternalState>,
    claim: Option<ObjectName>,
    dead_pod: Option<String>,
    discarded: Option<Location>,
    #[serde(skip_serializing_if = "Not::not")]
    is_moving: bool,
    history: Vec<Snapshot>,
    #[serde(skip_serializing_if = "Not::not")]
    is_history_behind: bool,
    has_backup: bool,
    abandoned: Option<String>,
    has_outputs: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    half_applied: Option<HalfApplied>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    null_outputs: Vec<String>,
    stamp: Option<String>,
    has_kept_outputs: bool,
    published: Option<Published>,
    #[serde(skip_serializing_if = "Option::is_none")]
    streak: Option<Streak>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hold: Option<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failed_run: Option<FailedRun>,
    #[serde(skip_serializing_if = "Option::is_none")]
    requester: Option<Author>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejection: Option<Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    required_approval: Option<RequiredApproval>,
    #[serde(skip_serializing_if = "Not::not")]
    is_request_pending: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    transfer: Option<Transfer>,
    #[serde(skip_serializing_if = "SourceRecord::is_empty")]
    source: SourceRecord,
    #[serde(skip_serializing_if = "PullRequests::is_empty")]
    pull_requests: PullRequests,
    #[serde(skip_serializing_if = "Option::is_none")]
    engine_version: Option<semver::Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_engine_version: Option<semver::Version>,
    #[serde(skip_serializing_if = "Not::not")]
    lacked_engine: bool,
    #[serde(skip_serializing_if = "Not::not")]
    engine_was_downloaded: bool,
    #[serde(skip_serializing_if = "Not::not")]
    is_unit: bool,
    #[serde(skip_serializing_if = "Not::not")]
    found_unit: bool,
}

impl Document for LedgerV1 {
    const KEY: &'static str = "ledger";
    const TYPE: &'static str = "terraform.core.oam.dev/ledger";
    const VERSION: u32 = 1;
}

/// No release writes both `failure` and `awaiting`, or both `state` and `external`.
impl From<LedgerV1> for Ledger {
    fn from(stored: LedgerV1) -> Self {
        let applied = match (stored.applied, stored.correcting) {
            (None, None) => Applied::Nothing,
            (Some(recipe), None) => Applied::Recipe(recipe),
            (Some(recipe), Some(_)) => Applied::CorrectionDue(recipe),
            (None, Some(recipe)) => Applied::Correcting(recipe),
        };
        let last_attempt = match (stored.awaiting, stored.waiting_for_window, stored.failure) {
            (Some(attempt), ..) => LastAttempt::AwaitingApproval { attempt },
            (None, Some(attempt), _) => LastAttempt::WaitingForWindow { attempt },
            (None, None, Some(failure)) => LastAttempt::Failed(failure),
            (None, None, None) => LastAttempt::None,
        };
        let store = match (stored.external, stored.state) {
            (Some(known), _) => StateStore::External(known),
            (None, Some(known)) => StateStore::Secrets(known),
            (None, None) => StateStore::Unknown,
        };
        let destroy = match (stored.destroyed, stored.doomed) {
            (true, spec) => Destroy::Succeeded { spec },
            (false, Some(spec)) => Destroy::Begun { spec },
            (false, None) => Destroy::NotBegun,
        };
        Self {
            key: stored.key,
            saved_in: stored.saved_in,
            handed_to: stored.handed_to,
            runs: Runs {
                current: stored.run,
                recent: stored.runs,
                namespaces: stored.namespaces,
                plan: stored.plan,
                rejection: stored.rejection,
                required_approval: stored.required_approval,
                engine_version: stored.last_engine_version,
                lacked_engine: stored.lacked_engine,
                found_unit: stored.found_unit,
                applies: stored.applies,
                unreported: stored.unreported,
                unrecorded: stored.unrecorded,
                left_unrecorded: stored.has_strays,
            },
            sync: SyncStatus {
                applied,
                last_attempt,
                streak: stored.streak,
                hold: stored.hold,
                failed_run: stored.failed_run,
                image: stored.image,
            },
            deployed: Deployed {
                work: stored.retained,
                is_redacted: stored.is_redacted,
                revision_before_targets: stored.revision_before_targets,
                pins: stored.pins,
                engine_version: stored.engine_version,
                engine_was_downloaded: stored.engine_was_downloaded,
                is_unit: stored.is_unit,
                overridden_backend: stored.overridden_backend,
                aws_region: stored.aws_region,
                consumed: stored.consumed,
            },
            source: stored.source,
            pull_requests: stored.pull_requests,
            request: RunRequest {
                handled: stored.handled,
                by: stored.requester,
                is_pending: stored.is_request_pending,
                options: stored.options,
                options_for: stored.options_for,
                used_options: stored.used_options,
            },
            drift: stored.checked,
            state: StateRecord {
                store,
                claim: stored.claim,
                dead_pod: stored.dead_pod,
                discarded: stored.discarded,
                is_moving: stored.is_moving,
                abandoned: stored.abandoned,
                rollback: stored.rollback,
            },
            history: History {
                snapshots: stored.history,
                is_behind: stored.is_history_behind,
                has_backup: stored.has_backup,
            },
            outputs: OutputsRecord {
                exist: stored.has_outputs,
                half_applied: stored.half_applied,
                nulls: stored.null_outputs,
                digest: stored.stamp,
                are_kept: stored.has_kept_outputs,
                published: stored.published,
            },
            deletion: Deletion { destroy, is_released: stored.retired },
            transfer: stored.transfer,
            upstream: stored.predecessor,
        }
    }
}

impl From<Ledger> for LedgerV1 {
    fn from(ledger: Ledger) -> Self {
        let Ledger {
            key,
            saved_in,
            handed_to,
            runs,
            sync,
            deployed,
            source,
            pull_requests,
            request,
            drift,
            state,
            history,
            outputs,
            deletion,
            transfer,
            upstream,
        } = ledger;
        Self {
            key,
            saved_in,
            handed_to,
            is_redacted: deployed.is_redacted,
            revision_before_targets: deployed.revision_before_targets,
            rollback: state.rollback.clone(),
            run: runs.current,
            runs: runs.recent,
            namespaces: runs.namespaces,
            plan: runs.plan,
            applies: runs.applies,
            unreported: runs.unreported,
            has_strays: runs.left_unrecorded,
            unrecorded: runs.unrecorded,
            applied: sync.applied.recipe().map(str::to_owned),
            correcting: sync.applied.pending_correction().map(str::to_owned),
            failure: sync.failure().cloned(),
            awaiting: sync.awaiting_approval().map(str::to_owned),
            waiting_for_window: if sync.awaiting_approval().is_none() {
                sync.waiting_plan().map(str::to_owned)
            } else {
                None
            },
            image: sync.image,
            retained: deployed.work,
            pins: deployed.pins,
            overridden_backend: deployed.overridden_backend,
            aws_region: deployed.aws_region,
            consumed: deployed.consumed,
            handled: request.handled,
            options: request.options,
            options_for: request.options_for,
            used_options: request.used_options,
            checked: drift,
            state: state.in_secrets().cloned(),
            external: state.external().cloned(),
            claim: state.claim,
            dead_pod: state.dead_pod,
            discarded: state.discarded,
            is_moving: state.is_moving,
            abandoned: state.abandoned,
            history: history.snapshots,
            is_history_behind: history.is_behind,
            has_backup: history.has_backup,
            has_outputs: outputs.exist,
            half_applied: outputs.half_applied,
            null_outputs: outputs.nulls,
            stamp: outputs.digest,
            has_kept_outputs: outputs.are_kept,
            published: outputs.published,
            retired: deletion.is_released,
            doomed: deletion.destroy.spec().map(str::to_owned),
            destroyed: deletion.destroy.has_succeeded(),
            predecessor: upstream,
            streak: sync.streak,
            hold: sync.hold,
            failed_run: sync.failed_run,
            requester: request.by,
            rejection: runs.rejection,
            required_approval: runs.required_approval,
            is_request_pending: request.is_pending,
            source,
            pull_requests,
            engine_version: deployed.engine_version,
            last_engine_version: runs.engine_version,
            lacked_engine: runs.lacked_engine,
            found_unit: runs.found_unit,
            engine_was_downloaded: deployed.engine_was_downloaded,
            is_unit: deployed.is_unit,
            transfer,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_ledger_of_the_first_release_tracks_its_commit_and_knows_the_run_of_its_plan() {
        let mut sample: Value =
            serde_json::from_str(include_str!("../../tests/formats/ledger-1.json")).unwrap();
        let commit = "a".repeat(40);
        sample["content"]["retained"]["commit"] = json!(commit);
        let stored: LedgerV1 = serde_json::from_str(&sample["content"].to_string()).unwrap();
        let ledger = from_secret(&stored.to_secret(ObjectMeta::default()).unwrap()).unwrap();
        assert_eq!(ledger.source.tracked.unwrap().commit, commit);
        assert_eq!(ledger.runs.plan.unwrap().run, Some(ledger.runs.recent[0].number));
    }

    /// The sample sets every field, including fields that are mutually exclusive.
    #[test]
    fn every_combination_that_a_release_can_write_survives_the_conversion() {
        let sample: Value = serde_json::from_str(include_str!("../../tests/formats/ledger-1.json")).unwrap();
        let fields = [
            "applied",
            "correcting",
            "doomed",
            "destroyed",
            "retired",
            "failure",
            "awaiting",
            "state",
            "external",
        ];
        for unset in 0..1_u32 << fields.len() {
            let mut stored = sample["content"].clone();
            stored["correcting"] = stored["applied"].clone();
            for (_, field) in fields.iter().enumerate().filter(|(bit, _)| unset >> bit & 1 == 1) {
                stored[field] = if stored[field].is_boolean() {
                    json!(!stored[field].as_bool().unwrap())
                } else {
                    Value::Null
                };
            }
            let has_both = |a: &str, b: &str| !stored[a].is_null() && !stored[b].is_null();
            if !has_both("failure", "awaiting") && !has_both("state", "external") {
                let ledger = Ledger::from(serde_json::from_str::<LedgerV1>(&stored.to_string()).unwrap());
                assert_eq!(json!(LedgerV1::from(ledger)), stored);
            }
        }
    }
}
