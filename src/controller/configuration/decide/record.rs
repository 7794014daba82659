//! Interprets a finished run's record. Module code can write the record, so the record is not trusted.

use flate2::bufread::GzDecoder;

use super::state::external;
use crate::api::{Operation, Plan, Reason, ReasonKind};
use crate::model::ledger::Run;
use crate::model::policy::results;
use crate::model::run::record::{Creation, CreationProgress, Outcome, Record};
use crate::model::source::{Source, path};
use crate::model::state::{Content, tfstate};
use crate::text;

/// In a larger state, a resource that was saved at the last moment is still named as unrecorded.
pub const MAX_OUTLINE: usize = 512 * 1024;
const MAX_PATHS: usize = 200;

/// Turns an outcome that would otherwise start the same run again at once, for ever, into a failure
/// with a delay. `content` is the state in Secrets.
pub fn checked(run: &Run, record: &Record, content: Option<&Content>) -> Outcome {
    let is_external = run.backend.is_some();
    let reported =
        if record.is_state_final { record.state.as_ref().map(|state| state.resources) } else { None };
    let remaining =
        if is_external { reported } else { content.and_then(|content| content.summary.resources) }
            .unwrap_or(0);
    let is_unread = record.state.is_none() || (record.applying && reported.is_none());
    let is_a_failure = |reason: Reason| {
        reason.kind() == ReasonKind::Failed
            || matches!(reason, Reason::PolicyDenied | Reason::InvalidSpec)
            || (is_external && (reason == Reason::StateLocked || external::is_about_state(reason)))
    };
    match record.outcome.clone() {
        Some(outcome) if run.is_cancelled && outcome != Outcome::Succeeded => {
            let how = match (&record.pod, record.applying) {
                (None, _) => "It had not begun.",
                (Some(_), false) => "It had changed nothing.",
                (Some(_), true) => "It may have made a part of its changes.",
            };
            Outcome::failed(Reason::Cancelled, how)
        }
        Some(Outcome::Withdrawn)
            if record.needs_engine_image && (run.follows_engine_change || record.applying) =>
        {
            Outcome::failed(
                Reason::InitFailed,
                "The version of the engine that is needed has changed twice in a row.",
            )
        }
        Some(outcome @ Outcome::Withdrawn) if record.needs_engine_image => outcome,
        Some(outcome @ Outcome::Withdrawn) if needs_module_backend(run, record, content) => outcome,
        Some(Outcome::Succeeded) if run.operation() == Operation::Destroy && remaining > 0 => {
            Outcome::failed(Reason::DestroyFailed, format!("The state still lists {remaining} resources."))
        }
        Some(Outcome::Succeeded) if is_external && is_unread => {
            Outcome::failed(Reason::Interrupted, "The state could not be read back from its backend.")
        }
        Some(outcome @ Outcome::Succeeded) => outcome,
        Some(outcome @ Outcome::AwaitingApproval)
            if record.plan.as_ref().is_some_and(|plan| plan.id.is_some()) =>
        {
            outcome
        }
        Some(outcome @ Outcome::WaitingForWindow)
            if run.policies.is_some() && record.plan.as_ref().is_some_and(|plan| plan.id.is_some()) =>
        {
            outcome
        }
        Some(outcome @ Outcome::Withdrawn) if run.is_called_off && !record.applying => outcome,
        Some(outcome @ Outcome::Withdrawn) if record.pod.is_none() || !run.operation().writes_state() => {
            outcome
        }
        Some(outcome @ Outcome::Failed { reason, .. }) if is_a_failure(reason) => outcome,
        _ => Outcome::failed(Reason::Interrupted, "The run's record makes no sense."),
    }
}

/// Whether a unit has asked for its own backend, and nothing is lost by giving up the state that it was given.
pub fn needs_module_backend(run: &Run, record: &Record, content: Option<&Content>) -> bool {
    record.needs_module_backend
        && !record.applying
        && run.operation().writes_state()
        && run.backend.as_ref().is_none_or(|backend| !backend.from_module)
        && content.is_none_or(|content| content.summary.is_provably_empty())
}

/// The resources that the run may have created and that the state does not list. A runner may be killed after
/// saving a resource to the state but before removing it from the record, so the state is checked too.
pub fn unrecorded(record: &Record, content: Option<&Content>) -> Vec<Creation> {
    let mut unrecorded: Vec<_> = record.unrecorded.iter().take(Record::MAX_UNRECORDED).cloned().collect();
    if let Some(content) = content
        && unrecorded.iter().any(|creation| creation.id.is_some())
    {
        for saved in tfstate::instances(GzDecoder::new(&content.packed[..]), MAX_OUTLINE) {
            unrecorded.retain(|creation| {
                creation.id.is_none() || creation.id != saved.id || creation.address != saved.address()
            });
        }
    }
    unrecorded
}

/// One sentence for the resources that certainly exist and one for those that may, each after a space.
pub fn describe_unrecorded(unrecorded: &[Creation]) -> String {
    let sentence = |(what, is_created): (&str, bool)| {
        let resources = unrecorded
            .iter()
            .filter(|creation| (creation.progress == CreationProgress::Created) == is_created);
        let addresses: Vec<_> = resources.map(|creation| text::line(&creation.address, 200)).collect();
        (!addresses.is_empty()).then(|| format!(" {what}: {}.", text::list(&addresses, 5)))
    };
    [("Created, but missing from the state", true), ("Perhaps created, and not in the state", false)]
        .into_iter()
        .filter_map(sentence)
        .collect()
}

/// As many addresses as the status shows, each truncated to one line of limited length.
pub fn cut_addresses(addresses: &[String]) -> Vec<String> {
    addresses.iter().take(Plan::MAX_ADDRESSES).map(|address| text::line(address, 200)).collect()
}

/// The record's plan, truncated to the size limits.
pub fn plan(run: &Run, record: &Record) -> Option<Plan> {
    let plan = record.plan.as_ref()?;
    let id = plan.id.as_deref().map(|id| text::line(id, 64));
    Some(Plan {
        id,
        run: Some(run.number),
        revision: revision(record),
        provider: run.provider.as_ref().map(ToString::to_string),
        region: run.region.clone(),
        decision: None,
        addresses: cut_addresses(&plan.addresses),
        orphaned: cut_addresses(&plan.orphaned),
        policy_results: results::brief(&plan.policy_results),
        monthly_cost_change: plan.monthly_cost_change.as_deref().map(|cost| text::line(cost, 32)),
        ..*plan
    })
}

/// The paths that make up the module. A list that is too long or invalid means the whole repository.
pub fn paths(record: &Record) -> Option<Vec<String>> {
    let paths = record.paths.as_ref()?;
    let is_sound = |entry: &String| entry.len() <= 512 && path::within("", entry).as_ref() == Ok(entry);
    Some(if paths.len() <= MAX_PATHS && paths.iter().all(is_sound) {
        paths.clone()
    } else {
        vec![String::new()]
    })
}

pub fn engine_version(record: &Record) -> Option<semver::Version> {
    record.engine_version.as_ref().filter(|version| version.len() <= 64)?.parse().ok()
}

pub fn fingerprint(record: &Record) -> Option<String> {
    record.fingerprint.as_deref().map(|fingerprint| text::line(fingerprint, 64))
}

pub fn revision(record: &Record) -> Option<String> {
    record.revision.clone().filter(|revision| Source::is_revision(revision))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::names::ObjectName;
    use crate::model::module::backend::Backend;
    use crate::model::run::kind::RunKind::{Apply, Destroy, DriftCheck};

    #[test]
    fn a_record_that_would_start_the_same_run_again_at_once_is_a_failure() {
        let failed = |reason| json!({"failed": {"reason": reason, "message": ""}});
        let state = |resources| json!({"version": null, "resources": resources, "outputs": null});
        for (kind, is_external, record, expected) in [
            (Apply, false, json!({"outcome": "succeeded"}), "Succeeded"),
            (Apply, false, json!({}), "Interrupted"),
            (
                Apply,
                false,
                json!({"outcome": "awaitingApproval", "plan": {"id": "a", "add": 1, "change": 0, "destroy": 0}}),
                "AwaitingApproval",
            ),
            (Apply, false, json!({"outcome": "awaitingApproval"}), "Interrupted"),
            (Apply, false, json!({"outcome": "withdrawn"}), "Withdrawn"),
            (Apply, false, json!({"outcome": "withdrawn", "pod": "p"}), "Interrupted"),
            (DriftCheck, false, json!({"outcome": "withdrawn", "pod": "p"}), "Withdrawn"),
            (Apply, false, json!({"outcome": failed("PlanFailed")}), "PlanFailed"),
            (Apply, false, json!({"outcome": failed("Applied")}), "Interrupted"),
            (Apply, false, json!({"outcome": failed("StateMissing")}), "Interrupted"),
            (Apply, true, json!({"outcome": failed("StateMissing")}), "StateMissing"),
            (Apply, true, json!({"outcome": "succeeded"}), "Interrupted"),
            (
                Apply,
                true,
                json!({"outcome": "succeeded", "applying": true, "state": state(1)}),
                "Interrupted",
            ),
            (
                Destroy,
                true,
                json!({"outcome": "succeeded", "isStateFinal": true, "state": state(1)}),
                "DestroyFailed",
            ),
            (
                Destroy,
                true,
                json!({"outcome": "succeeded", "isStateFinal": true, "state": state(0)}),
                "Succeeded",
            ),
        ] {
            let run = Run {
                provider: None,
                region: None,
                job: ObjectName::new("n", "j"),
                number: 1,
                kind,
                recipe: String::new(),
                attempt: String::new(),
                started_at: jiff::Timestamp::UNIX_EPOCH,
                backend: is_external.then(|| Backend::parse("backend \"s3\" {}").unwrap()),
                causes: Vec::new(),
                authors: Vec::new(),
                targets: Vec::new(),
                approvals: Vec::new(),
                follows_engine_change: false,
                is_cancelled: false,
                other_provider: None,
                policies: None,
                is_called_off: false,
                has_checks: false,
                may_have_token: false,
            };
            let found = match checked(&run, &serde_json::from_str(&record.to_string()).unwrap(), None) {
                Outcome::Failed { reason, .. } => reason.to_string(),
                other => format!("{other:?}"),
            };
            assert_eq!(found, expected, "{:?}: {record}", run.kind);
        }
    }
}
