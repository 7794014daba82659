//! Copies a finished run's record into the ledger. Every value from the record is truncated to a size limit.

use std::time::Duration;

use jiff::Timestamp;

use super::{causes, pods, report, task};
use crate::api::{DriftReason, Operation, Reason, ReasonKind};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{CheckEffect, OutputsEffect, RunnerEffect};
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::source::engines;
use crate::controller::configuration::decide::state::external;
use crate::controller::configuration::decide::{
    approval, desired, drift, notifications, previews, pull_requests, record, unrecorded,
};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::{Deployed, Drift, FailedRun, HalfApplied, LastAttempt, Ledger, Run, Tracked};
use crate::model::module::providers::Pins;
use crate::model::policy::results;
use crate::model::run::history::PastRun;
use crate::model::run::inputs::Work;
use crate::model::run::record::{AwsRegion, Outcome, Record};
use crate::model::run::review::ReviewDecision;
use crate::model::run::rules::{ResultGoesTo, Writes};
use crate::model::source::git;
use crate::text;

const MAX_PINS_BYTES: usize = 32 * 1024;
const MAX_NULL_OUTPUTS: usize = 500;

/// Ends the current check or preview, if any. Such a run holds no lock and writes nothing.
pub fn withdraw_read_only_run(facts: &Facts, draft: &mut Draft) {
    let Some(run) = draft.ledger.runs.current_read_only().cloned() else { return };
    let record = Record { run: run.job.name.clone(), outcome: Some(Outcome::Withdrawn), ..Record::default() };
    draft.emit(RunnerEffect::CloseRun(Box::new(record.clone())));
    draft.emit(RunnerEffect::DeleteJob(run.job.clone()));
    let its_pods = facts.observed.runner.pods.iter().filter(|pod| pod.run == run.job.name);
    draft.emit_all(its_pods.filter_map(|pod| pods::delete_within(pod, 1, facts.now)));
    conclude(facts, draft, &run, &record, None);
}

/// `work` is what the run was given, if that is still known.
pub fn conclude(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, work: Option<&Work>) {
    let run = &causes::with_new_commit(&draft.ledger, run, record);
    let outcome = record::checked(run, record, facts.state_content());
    draft.emit_all(run.has_checks.then_some(CheckEffect::RemoveChecks));
    let destination = run.kind.rules().result;
    if destination == ResultGoesTo::PullRequestComment {
        pull_requests::result::record_result(facts, draft, run, record, &outcome);
        return draft.ledger.runs.finish(&outcome, facts.now);
    }
    let is_cut = record.unrecorded.len() >= Record::MAX_UNRECORDED;
    let record = &Record { unrecorded: record::unrecorded(record, facts.state_content()), ..record.clone() };
    let before = draft.ledger.clone();
    let past = report::past_run(run, record, &outcome, facts.now);
    if outcome != Outcome::Withdrawn {
        report::write(facts, draft, run, record, &past);
    }
    draft.emit_all(
        run.may_have_token.then(|| RunnerEffect::RevokeToken { namespace: run.job.namespace.clone() }),
    );
    announce_policy_results(draft, &past);
    match destination {
        ResultGoesTo::ReadyCondition => {
            record_findings(facts, draft, run, record, &outcome, work);
            record_change(facts, draft, run, record, &outcome);
        }
        ResultGoesTo::Event => {
            record_findings(facts, draft, run, record, &outcome, work);
            task::record_result(facts, draft, run, record, &outcome);
        }
        ResultGoesTo::DriftedCondition => {
            record_findings(facts, draft, run, record, &outcome, work);
            drift::result::record_check(facts, draft, run, record, &outcome);
        }
        ResultGoesTo::PreviewStatus => previews::status::record_result(facts, draft, &run.kind, &past),
        ResultGoesTo::PullRequestComment => {}
    }
    if let Some(review) = past.reviews.first() {
        approval::remove(facts, draft, &review.plan);
    }
    notifications::run::of_run(facts, draft, &before, &outcome, &past);

    draft.ledger.runs.engine_version = engines::likely_after(&draft.ledger, record);
    draft.ledger.runs.lacked_engine = record.needs_engine_image && outcome == Outcome::Withdrawn;
    draft.ledger.runs.finish(&outcome, facts.now);
    unrecorded::record_resources(facts, &mut draft.ledger, run, &record.unrecorded, is_cut);
    unrecorded::announce_failure(draft, run, &outcome);
    // Otherwise the run's notifications would be sent again whenever a later write is refused.
    if facts.observed.controller.has_notifiers {
        draft.commit();
    }
}

/// Emits Events for the policy results that have no reason of their own in the `Ready` condition.
fn announce_policy_results(draft: &mut Draft, run: &PastRun) {
    let plan = if run.operation.writes_state() { run.plan.as_ref() } else { None };
    if let Some(warnings) = plan.and_then(|plan| results::warnings(&plan.policy_results)) {
        draft.emit_event(EventMessage::warning("PolicyWarning", format!("Run {}: {warnings}", run.number)));
    }
    for review in
        run.reviews.iter().filter(|review| review.emergency && review.decision == ReviewDecision::Approved)
    {
        draft.emit_event(EventMessage::warning("WindowOverridden", review.to_string()));
    }
}

/// Records what any kind of run of the Configuration's own module has found.
fn record_findings(
    facts: &Facts,
    draft: &mut Draft,
    run: &Run,
    record: &Record,
    outcome: &Outcome,
    work: Option<&Work>,
) {
    let writes = run.operation().writes();
    let has_succeeded = writes == Writes::Infrastructure && *outcome == Outcome::Succeeded;
    let has_applied = has_succeeded || (writes == Writes::Infrastructure && record.applying);
    let is_complete = has_succeeded && run.targets.is_empty();

    if is_complete {
        draft.ledger.outputs.half_applied = None;
    } else if has_applied && !has_succeeded {
        record_half_applied(&mut draft.ledger);
    }
    external::record_report(facts, draft, run, record, outcome);
    if *outcome == Outcome::Withdrawn && record::needs_module_backend(run, record, facts.state_content()) {
        external::use_module_backend(&mut draft.ledger);
    }
    if has_applied {
        record_deployed(&mut draft.ledger, run, record, work);
        desired::refresh_credentials(facts, &mut draft.ledger.deployed);
    }
    if run.operation() == Operation::Apply {
        record_commit(&mut draft.ledger, record, has_succeeded, facts.now);
    }
    if record.is_request_refused {
        draft.ledger.request.keep_only_targets();
    }
    record_aws_region(&mut draft.ledger.deployed, record, has_applied);
    record_outputs(facts, draft, record, is_complete);
    if writes != Writes::Nothing && *outcome != Outcome::Withdrawn {
        record_plan(&mut draft.ledger, run, record, outcome, facts.now);
    }
}

fn record_commit(ledger: &mut Ledger, record: &Record, has_succeeded: bool, now: Timestamp) {
    let tracked = &mut ledger.source.tracked;
    match record::revision(record).filter(|revision| git::is_commit(revision)) {
        Some(commit) => {
            // The run found the commit before a poll did.
            if record.has_changes && tracked.as_ref().is_some_and(|tracked| tracked.commit != commit) {
                ledger.pull_requests.outdate_plans_before(&commit);
            }
            let paths = record::paths(record).or(tracked.take().and_then(|tracked| tracked.paths));
            // `now` is truncated to the second.
            *tracked = Some(Tracked { commit, since: after(now, Duration::from_secs(1)), paths });
        }
        None if has_succeeded => *tracked = None,
        None => {}
    }
}

fn record_plan(ledger: &mut Ledger, run: &Run, record: &Record, outcome: &Outcome, now: Timestamp) {
    ledger.runs.plan = record::plan(run, record).or(ledger.runs.plan.take());
    if record.plan.is_some() {
        ledger.runs.found_unit = record.is_unit;
        pull_requests::merges::record_waiting_plan(ledger, record);
    }
    if matches!(outcome, Outcome::AwaitingApproval | Outcome::WaitingForWindow) {
        let attempt = run.attempt.clone();
        ledger.sync.last_attempt = if *outcome == Outcome::AwaitingApproval || record.was_approved {
            LastAttempt::AwaitingApproval { attempt }
        } else {
            LastAttempt::WaitingForWindow { attempt }
        };
        ledger.sync.streak = None;
        // A successful plan clears an earlier failure to plan, but says nothing about a half-finished apply.
        if ledger.outputs.half_applied.is_none() {
            ledger.sync.failed_run = None;
        }
        ledger.postpone_check(now);
    }
}

fn record_change(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    let ledger = &mut draft.ledger;
    match outcome {
        Outcome::Succeeded if run.operation() == Operation::Destroy => ledger.record_destroyed(),
        Outcome::Succeeded if !run.targets.is_empty() => {
            let message = format!("Run {} applied only {}.", run.number, text::list(&run.targets, 5));
            ledger.hold(run, Reason::PartiallyApplied, message);
            ledger.sync.failed_run = None;
        }
        Outcome::Succeeded => {
            ledger.record_applied(run.recipe.clone());
            let message = format!("Run {} left everything as the module says.", run.number);
            ledger.drift =
                Some(Drift { at: facts.now, reason: DriftReason::NoDrift, has_changes: false, message });
        }
        Outcome::AwaitingApproval | Outcome::WaitingForWindow | Outcome::Withdrawn => {}
        Outcome::Failed { reason, message } => record_failure(facts, draft, run, record, *reason, message),
    }
}

fn record_failure(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, reason: Reason, why: &str) {
    let unrecorded = record::describe_unrecorded(&record.unrecorded);
    if !unrecorded.is_empty() {
        let message =
            format!("Run {} was cut short.{unrecorded} See Secret {}.", run.number, facts.report_secret());
        draft.emit_event(EventMessage::warning("UnrecordedResources", message));
    }
    if reason == Reason::Cancelled {
        return draft.ledger.hold(
            run,
            reason,
            format!("Run {} was cancelled. {why}{unrecorded}", run.number),
        );
    }
    // A retry would be refused again, and a retry without the targets would change more than was requested.
    if reason == Reason::InvalidSpec && record.is_request_refused {
        return draft.ledger.hold(
            run,
            reason,
            format!("Run {} failed: {}", run.number, text::line(why, 1500)),
        );
    }
    let what = match (reason, run.operation()) {
        (Reason::PolicyDenied, Operation::Destroy) => "has destroyed nothing, and the state is kept.",
        (Reason::PolicyDenied, _) => "has changed nothing.",
        _ => "failed:",
    };
    let mut message = format!("Run {} {what} {}{unrecorded}", run.number, text::line(why, 1500));
    if reason == Reason::PolicyDenied && run.operation() == Operation::Destroy {
        message += " To end the deletion and keep the infrastructure, set spec.deleteResource to false.";
    }
    let is_from_git =
        draft.ledger.deployed.work.as_ref().is_some_and(|work| work.recipe.source.git().is_some());
    if reason == Reason::SourceFailed && run.operation() == Operation::Destroy && is_from_git {
        message += " A destroy uses the commit that was applied. If that is gone, set spec.gitRef.commit to one that \
                    has the same module.";
    }
    if external::is_about_state(reason) {
        message += &external::how_to_proceed(facts, &draft.ledger);
    }
    if record.pod.is_some() {
        message += &format!(" The details are in Secret {}.", facts.report_secret());
    }
    if reason.kind() == ReasonKind::Failed {
        draft.ledger.sync.failed_run =
            Some(FailedRun { number: run.number, reason, message: message.clone() });
    }
    draft.ledger.sync.fail(&run.attempt, reason, message, facts.now);
    draft.ledger.sync.extend_streak(&run.recipe);
}

fn record_half_applied(ledger: &mut Ledger) {
    let last_good_copy = ledger.state.in_secrets().and_then(|known| ledger.history.copy_of(&known.version));
    ledger.outputs.half_applied.get_or_insert(HalfApplied { last_good_copy });
}

/// Only a run that has begun to apply updates these fields, since a plan may never be approved.
fn record_deployed(ledger: &mut Ledger, run: &Run, record: &Record, work: Option<&Work>) {
    ledger.record_apply_began(run.targets.is_empty());
    let changes_account =
        work.zip(ledger.deployed.work.as_ref()).is_some_and(|(new, old)| new.account() != old.account());
    if changes_account && !run.targets.is_empty() {
        // A targeted plan does not show what happens to the other resources.
        ledger.state.mark_unverified();
    }
    if record.was_approved && run.targets.is_empty() {
        // The next reconcile records which approval the Configuration itself requires.
        ledger.runs.required_approval = None;
    }
    // After this apply, no plan has the id of the rejected plan.
    if record.applying {
        ledger.runs.rejection = None;
    }
    ledger.runs.applies = ledger.runs.applies.wrapping_add(u32::from(record.applying));
    let is_small = |pins: &&Pins| serde_json::to_vec(pins).is_ok_and(|json| json.len() <= MAX_PINS_BYTES);
    if let Some(pins) = record.pins.as_ref().filter(is_small) {
        ledger.deployed.pins = pins.clone();
        ledger.deployed.overridden_backend =
            record.overridden_backend.as_deref().map(|backend| text::line(backend, 40));
    }
    engines::record_applied(&mut ledger.deployed, record);
    ledger.deployed.is_unit = record.is_unit;
    if let Some(work) = work
        && run.operation() == Operation::Apply
    {
        ledger.deployed.revision_before_targets =
            if run.targets.is_empty() { None } else { ledger.deployed.last_whole_revision().cloned() };
        ledger.record_work(Work { revision: record::revision(record), ..work.clone() });
    }
}

/// The specified region is recorded only for a run that has applied.
fn record_aws_region(deployed: &mut Deployed, record: &Record, has_applied: bool) {
    deployed.aws_region = match &record.aws_region {
        Some(AwsRegion::OfThePod(region)) => Some(AwsRegion::OfThePod(text::line(region, 64))),
        reported if has_applied => reported.clone().or(deployed.aws_region.take()),
        _ => deployed.aws_region.take(),
    };
}

/// If the controller cannot read the state, the run reports the outputs, which are then kept in a Secret.
fn record_outputs(facts: &Facts, draft: &mut Draft, record: &Record, has_succeeded: bool) {
    let reported = record.state.as_ref().map(|state| state.outputs.as_ref());
    let known = &mut draft.ledger.outputs;
    if has_succeeded {
        let outputs = reported.unwrap_or_else(|| facts.state_content()?.summary.outputs.as_ref());
        let is_null =
            |name: &&String| name.len() <= 253 && outputs.is_some_and(|outputs| !outputs.contains_key(*name));
        known.nulls = record.output_names.iter().filter(is_null).take(MAX_NULL_OUTPUTS).cloned().collect();
    }
    match reported {
        _ if known.half_applied.is_some() => {}
        // A deletion must not need a new Secret. A successor that finds no Secret fetches the outputs with a run.
        Some(Some(_)) if facts.is_deleted() && draft.kept_outputs.is_none() => known.are_kept = true,
        Some(Some(outputs)) => {
            known.are_kept = true;
            if draft.kept_outputs.replace(outputs.clone()).as_ref() != Some(outputs) {
                draft.emit(OutputsEffect::KeepOutputs(outputs.clone()));
            }
        }
        None if !has_succeeded => {}
        // The outputs are too large to be reported, or can be read from the state again.
        Some(None) | None => {
            if std::mem::take(&mut known.are_kept) {
                draft.emit(OutputsEffect::RemoveOutputs);
            }
        }
    }
}
