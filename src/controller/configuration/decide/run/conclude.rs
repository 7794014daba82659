//! Taking a finished run's record into the ledger. All that comes from it is cut to size on the way.

use super::{finding, outcome, pods, report};
use crate::api::{DriftReason, Operation, Reason};
use crate::controller::configuration::decide::desired;
use crate::controller::configuration::decide::draft::Draft;
use crate::controller::configuration::decide::effect::Effect;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::state::external;
use crate::controller::reporting::notice::Notice;
use crate::model::inputs::{Options, Work};
use crate::model::ledger::{Deployed, Drift, HalfApplied, LastAttempt, Ledger, Run};
use crate::model::module::providers::Pins;
use crate::model::record::{AwsRegion, Outcome, Progress, Record};
use crate::text;

const MAX_NAMED: usize = 20;
const MAX_PINS_BYTES: usize = 32 * 1024;
const MAX_NULL_OUTPUTS: usize = 500;

/// Ends the check that is under way, if one is. It holds no lock and writes nothing.
pub fn cancel_check(facts: &Facts, draft: &mut Draft) {
    let Some(run) = draft.ledger.runs.current_check().cloned() else { return };
    let record = Record { run: run.job.name.clone(), outcome: Some(Outcome::Withdrawn), ..Record::default() };
    draft.emit(Effect::CloseRun(Box::new(record.clone())));
    draft.emit(Effect::DeleteJob(run.job.clone()));
    let its_pods = facts.seen.pods.iter().filter(|pod| pod.run == run.job.name);
    draft.emit_all(its_pods.filter_map(|pod| pods::delete_within(pod, 1, facts.now)));
    conclude(facts, draft, &run, &record, None);
}

/// `work` is what the run was given, if that is still known.
pub fn conclude(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, work: Option<&Work>) {
    let outcome = outcome::checked(run, record, facts.state_content());
    let record = &Record { unrecorded: outcome::unrecorded(record, facts.state_content()), ..record.clone() };
    let has_succeeded = run.operation.writes_state() && outcome == Outcome::Succeeded;
    let has_applied = has_succeeded || (run.operation.writes_state() && record.applying);

    if record.pod.is_some() && outcome != Outcome::Withdrawn {
        report::write(facts, draft, run, record);
    }
    note_half_applied(&mut draft.ledger, record, has_succeeded);
    external::note_report(facts, draft, run, record, &outcome);
    if has_applied {
        note_deployed(&mut draft.ledger, run, record, work);
        desired::refresh_credentials(facts, &mut draft.ledger.deployed);
    }
    if record.is_request_refused {
        draft.ledger.request.options = Options::default();
    }
    note_aws_region(&mut draft.ledger.deployed, record, has_applied);
    note_outputs(facts, draft, record, has_succeeded);
    draft.emit(Effect::RevokeToken { namespace: run.job.namespace.clone() });

    if run.operation.writes_state() {
        note_change(facts, draft, run, record, &outcome);
    } else {
        finding::note_check(facts, draft, run, record, &outcome);
    }
    let runs = &mut draft.ledger.runs;
    runs.left_unrecorded |= record.unrecorded.iter().any(|it| it.progress == Progress::Created);
    let named = record.unrecorded.iter().take(MAX_NAMED).map(|it| text::line(&it.address, 200));
    runs.finish(&outcome, named.collect(), facts.now);
}

fn note_change(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, outcome: &Outcome) {
    let ledger = &mut draft.ledger;
    ledger.runs.plan = outcome::plan(run, record).or(ledger.runs.plan.take());
    match outcome {
        Outcome::Succeeded if run.operation == Operation::Destroy => ledger.note_destroyed(),
        Outcome::Succeeded => {
            ledger.note_applied(run.recipe.clone());
            let message = format!("Run {} left everything as the module says.", run.number);
            ledger.drift =
                Some(Drift { at: facts.now, reason: DriftReason::NoDrift, has_changes: false, message });
        }
        Outcome::AwaitingApproval => {
            ledger.sync.last_attempt = LastAttempt::AwaitingApproval { attempt: run.attempt.clone() };
            ledger.postpone_check(facts.now);
        }
        Outcome::Withdrawn => {}
        Outcome::Failed { reason, message } => note_failure(facts, draft, run, record, *reason, message),
    }
}

fn note_failure(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, reason: Reason, why: &str) {
    let unrecorded = outcome::describe_unrecorded(&record.unrecorded);
    if !unrecorded.is_empty() {
        let message =
            format!("Run {} was cut short.{unrecorded} See Secret {}.", run.number, facts.report_secret());
        draft.announce(Notice::warning("UnrecordedResources", message));
    }
    let mut message = format!("Run {} failed: {}{unrecorded}", run.number, text::line(why, 1500));
    if external::is_about_state(reason) {
        message += &external::way_out(facts, &draft.ledger);
    }
    if record.pod.is_some() {
        message += &format!(" The details are in Secret {}.", facts.report_secret());
    }
    draft.ledger.sync.fail(&run.attempt, reason, message, facts.now);
}

fn note_half_applied(ledger: &mut Ledger, record: &Record, has_succeeded: bool) {
    if has_succeeded {
        ledger.outputs.half_applied = None;
    } else if record.applying {
        let last_good_copy =
            ledger.state.in_secrets().and_then(|known| ledger.history.copy_of(&known.version));
        ledger.outputs.half_applied.get_or_insert(HalfApplied { last_good_copy });
    }
}

/// Only a run that has got as far as applying moves these on, since a plan may never be approved.
fn note_deployed(ledger: &mut Ledger, run: &Run, record: &Record, work: Option<&Work>) {
    ledger.note_apply_began();
    ledger.runs.applies = ledger.runs.applies.wrapping_add(u32::from(record.applying));
    let is_small = |pins: &&Pins| serde_json::to_vec(pins).is_ok_and(|it| it.len() <= MAX_PINS_BYTES);
    if let Some(pins) = record.pins.as_ref().filter(is_small) {
        ledger.deployed.pins = pins.clone();
        ledger.deployed.overridden_backend =
            record.overridden_backend.as_deref().map(|it| text::line(it, 40));
    }
    if let Some(work) = work.filter(|_| run.operation == Operation::Apply) {
        ledger.deployed.work = Some(Work { revision: outcome::revision(record), ..work.clone() });
    }
}

/// Only a run that has applied settles on the specified region.
fn note_aws_region(deployed: &mut Deployed, record: &Record, has_applied: bool) {
    deployed.aws_region = match &record.aws_region {
        Some(AwsRegion::OfThePod(region)) => Some(AwsRegion::OfThePod(text::line(region, 64))),
        reported => reported.clone().filter(|_| has_applied).or(deployed.aws_region.take()),
    };
}

/// A run reports the outputs of a state that the controller cannot read, and they are kept in a Secret.
fn note_outputs(facts: &Facts, draft: &mut Draft, record: &Record, has_succeeded: bool) {
    let reported = record.state.as_ref().map(|state| state.outputs.as_ref());
    let known = &mut draft.ledger.outputs;
    if has_succeeded {
        let outputs = reported.unwrap_or_else(|| facts.state_content()?.summary.outputs.as_ref());
        let is_null = |name: &&String| name.len() <= 253 && outputs.is_some_and(|it| !it.contains_key(*name));
        known.nulls = record.output_names.iter().filter(is_null).take(MAX_NULL_OUTPUTS).cloned().collect();
    }
    match reported {
        _ if known.half_applied.is_some() => {}
        // A deletion must need no new Secret. A successor that finds none fetches the outputs with a run.
        Some(Some(_)) if facts.is_deleted() && draft.kept_outputs.is_none() => known.are_kept = true,
        Some(Some(outputs)) => {
            known.are_kept = true;
            if draft.kept_outputs.replace(outputs.clone()).as_ref() != Some(outputs) {
                draft.emit(Effect::KeepOutputs(outputs.clone()));
            }
        }
        None if !has_succeeded => {}
        // They are too large to be reported, or can be read from the state again.
        Some(None) | None => {
            if std::mem::take(&mut known.are_kept) {
                draft.emit(Effect::RemoveOutputs);
            }
        }
    }
}
