//! Taking a finished run's record into the ledger.
//!
//! Module code can write the record, so everything from it is cut to size on the way.

use flate2::bufread::GzDecoder;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::effect::Effect;
use super::{Pass, check, external, history, intent, report};
use crate::api::{Kind, Operation, Plan, Reason};
use crate::controller::reporting::notice::Notice;
use crate::model::inputs::{Options, Work};
use crate::model::ledger::{Failure, HalfApplied, Run};
use crate::model::module::git;
use crate::model::module::providers::Pins;
use crate::model::record::{AwsRegion, Creation, Outcome, Progress, Record};
use crate::model::tfstate;
use crate::text;

/// In a larger state, a resource that was saved at the last moment is still named.
const MAX_OUTLINE: usize = 512 * 1024;
const MAX_NAMED: usize = 20;
const MAX_PINS_BYTES: usize = 32 * 1024;
const MAX_NULL_OUTPUTS: usize = 500;

pub fn conclude(pass: &mut Pass, run: &Run, record: &Record, work: Option<&Work>) {
    let outcome = checked_outcome(pass, run, record);
    let record = &without_what_was_saved(pass, record);
    let mut unrecorded = record.unrecorded.clone();
    unrecorded.iter_mut().for_each(|it| it.address = text::line(&it.address, 200));
    if record.pod.is_some() && outcome != Outcome::Withdrawn {
        report::write(pass, run, record);
    }
    let commit = record.commit.clone().filter(|it| git::is_commit(it));
    let is_check = run.operation == Operation::Check;
    let has_succeeded = !is_check && outcome == Outcome::Succeeded;
    if has_succeeded {
        pass.ledger.half_applied = None;
    } else if record.applying && pass.ledger.half_applied.is_none() {
        pass.ledger.half_applied = Some(HalfApplied { last_good_copy: history::copy_of_known_state(pass) });
    }
    external::note_report(pass, run, record, &outcome);
    if has_succeeded || (record.applying && !is_check) {
        note_applying(pass, run, record, work.map(|work| Work { commit: commit.clone(), ..work.clone() }));
    }
    if record.is_request_refused {
        pass.ledger.options = Options::default();
    }
    let last_plan = pass.ledger.plan.clone();
    // A check that was cut short has not found the id of its plan.
    if !is_check || outcome == Outcome::Succeeded {
        note_plan(pass, run, record, commit.clone());
    }
    note_aws_region(pass, record, has_succeeded || (record.applying && !is_check));
    note_outputs(pass, record, has_succeeded);
    pass.ledger.has_strays |= unrecorded.iter().any(|it| it.progress == Progress::Created);
    pass.emit(Effect::RevokeToken { namespace: run.job.namespace.clone() });

    match &outcome {
        _ if is_check => check::conclude(pass, record, &outcome, commit, last_plan),
        Outcome::Succeeded if run.operation == Operation::Destroy => {
            (pass.ledger.destroyed, pass.ledger.failure) = (true, None)
        }
        Outcome::Succeeded => {
            let ledger = &mut pass.ledger;
            (ledger.applied, ledger.has_outputs, ledger.failure) = (Some(run.recipe.clone()), true, None);
            check::note_applied(pass, run);
        }
        Outcome::AwaitingApproval => {
            (pass.ledger.awaiting, pass.ledger.failure) = (Some(run.attempt.clone()), None);
            check::postpone(pass);
        }
        Outcome::Withdrawn => {}
        Outcome::Failed { reason, message } => note_failure(pass, run, record, *reason, message, &unrecorded),
    }
    let result = match outcome {
        Outcome::Failed { reason, .. } => reason.to_string(),
        other => format!("{other:?}"),
    };
    pass.ledger.run = None;
    if let Some(shown) = pass.ledger.runs.first_mut() {
        (shown.finished_at, shown.result) = (Some(Time(pass.now)), Some(result));
        shown.unrecorded = unrecorded.into_iter().take(MAX_NAMED).map(|it| it.address).collect();
    }
}

/// A runner may be killed between storing a resource and striking it off its list.
fn without_what_was_saved(pass: &Pass, record: &Record) -> Record {
    let mut record = record.clone();
    record.unrecorded.truncate(Record::MAX_UNRECORDED);
    let content = pass.seen.state.as_ref().and_then(|site| site.content());
    if let Some(content) = content.filter(|_| record.unrecorded.iter().any(|it| it.id.is_some())) {
        for saved in tfstate::instances(GzDecoder::new(&content.packed[..]), MAX_OUTLINE) {
            record
                .unrecorded
                .retain(|it| it.id.is_none() || it.id != saved.id || it.address != saved.address());
        }
    }
    record
}

/// Turns what would otherwise be run again at once, for ever, into a failure with a delay.
fn checked_outcome(pass: &Pass, run: &Run, record: &Record) -> Outcome {
    let content = pass.seen.state.as_ref().and_then(|site| site.content());
    let reported = record.state.as_ref().filter(|_| record.is_state_final).map(|it| it.resources);
    let remaining =
        if run.backend.is_some() { reported } else { content.and_then(|it| it.summary.resources) }
            .unwrap_or(0);
    let is_external_trouble =
        |reason| run.backend.is_some() && (reason == Reason::StateLocked || external::is_about_state(reason));
    let has_plan_id = record.plan.as_ref().is_some_and(|plan| plan.id.is_some());
    match record.outcome.clone() {
        Some(Outcome::Succeeded) if run.operation == Operation::Destroy && remaining > 0 => {
            Outcome::failed(Reason::DestroyFailed, format!("The state still lists {remaining} resources."))
        }
        Some(Outcome::Succeeded)
            if run.backend.is_some()
                && (record.state.is_none() || (record.applying && reported.is_none())) =>
        {
            Outcome::failed(Reason::Interrupted, "The state could not be read back from its backend.")
        }
        Some(outcome @ Outcome::Succeeded) => outcome,
        Some(outcome @ Outcome::AwaitingApproval) if has_plan_id => outcome,
        Some(outcome @ Outcome::Withdrawn) if record.pod.is_none() || run.operation == Operation::Check => {
            outcome
        }
        Some(outcome @ Outcome::Failed { reason, .. })
            if reason.kind() == Kind::Failed || is_external_trouble(reason) =>
        {
            outcome
        }
        _ => Outcome::failed(Reason::Interrupted, "The run's record makes no sense."),
    }
}

fn note_applying(pass: &mut Pass, run: &Run, record: &Record, work: Option<Work>) {
    let ledger = &mut pass.ledger;
    // A retry must not replace a resource a second time.
    ledger.options = Options::default();
    ledger.correcting = None;
    ledger.applies = ledger.applies.wrapping_add(u32::from(record.applying));
    if let Some(state) = &mut ledger.state {
        (state.in_use, state.unverified) = (true, false);
    }
    // Only a run that gets this far moves the providers' versions. A plan may never be approved.
    let is_small = |pins: &&Pins| serde_json::to_vec(pins).is_ok_and(|it| it.len() <= MAX_PINS_BYTES);
    if let Some(pins) = record.pins.as_ref().filter(is_small) {
        ledger.pins = pins.clone();
        ledger.overridden_backend = record.overridden_backend.as_deref().map(|it| text::line(it, 40));
    }
    if let Some(work) = work.filter(|_| run.operation == Operation::Apply) {
        ledger.retained = Some(work);
        intent::refresh_credentials(pass);
    }
}

fn note_plan(pass: &mut Pass, run: &Run, record: &Record, revision: Option<String>) {
    let Some(plan) = &record.plan else { return };
    let addresses = plan.addresses.iter().take(Plan::MAX_ADDRESSES).map(|it| text::line(it, 200)).collect();
    let id = plan.id.as_deref().map(|id| text::line(id, 64));
    pass.ledger.plan = Some(Plan { id, run: Some(run.number), revision, addresses, ..*plan });
}

/// Only a run that has applied settles on the specified region. A plan may never be approved.
fn note_aws_region(pass: &mut Pass, record: &Record, has_applied: bool) {
    pass.ledger.aws_region = match &record.aws_region {
        Some(AwsRegion::OfThePod(region)) => Some(AwsRegion::OfThePod(text::line(region, 64))),
        reported => reported.clone().filter(|_| has_applied).or(pass.ledger.aws_region.take()),
    };
}

/// An encrypted state's outputs are reported only by an apply that succeeds.
fn note_outputs(pass: &mut Pass, record: &Record, has_succeeded: bool) {
    let reported = record.state.as_ref().map(|state| state.outputs.as_ref());
    if has_succeeded {
        let stored = || pass.seen.state.as_ref()?.content()?.summary.outputs.as_ref();
        let outputs = reported.unwrap_or_else(stored);
        let is_null = |name: &&String| name.len() <= 253 && outputs.is_some_and(|it| !it.contains_key(*name));
        pass.ledger.null_outputs =
            record.output_names.iter().filter(is_null).take(MAX_NULL_OUTPUTS).cloned().collect();
    }
    match reported {
        _ if pass.ledger.half_applied.is_some() => {}
        // A deletion must need no new Secret. A successor that finds none fetches them with a run.
        Some(Some(_)) if pass.is_leaving() && pass.kept_outputs.is_none() => {
            pass.ledger.has_kept_outputs = true
        }
        Some(Some(outputs)) => {
            pass.effects.extend(
                (pass.kept_outputs.as_ref() != Some(outputs)).then(|| Effect::KeepOutputs(outputs.clone())),
            );
            (pass.kept_outputs, pass.ledger.has_kept_outputs) = (Some(outputs.clone()), true);
        }
        None if !has_succeeded => {}
        _ => pass
            .effects
            .extend(std::mem::take(&mut pass.ledger.has_kept_outputs).then_some(Effect::RemoveOutputs)),
    }
}

fn note_failure(
    pass: &mut Pass,
    run: &Run,
    record: &Record,
    reason: Reason,
    why: &str,
    unrecorded: &[Creation],
) {
    let mut message = format!("Run {} failed: {}", run.number, text::line(why, 1500));
    let named = |is_created| {
        let resources = unrecorded.iter().filter(|it| (it.progress == Progress::Created) == is_created);
        Some(resources.map(|it| it.address.as_str()).collect::<Vec<_>>())
            .filter(|it| !it.is_empty())
            .map(|it| text::list(&it, 5))
    };
    let strays: String = [
        ("Created, but missing from the state", named(true)),
        ("Perhaps created, and not in the state", named(false)),
    ]
    .into_iter()
    .filter_map(|(what, resources)| Some(format!(" {what}: {}.", resources?)))
    .collect();
    if !strays.is_empty() {
        let notice = format!("Run {} was cut short.{strays} See Secret {}.", run.number, pass.report());
        pass.last.push(Effect::Announce(Notice::warning("UnrecordedResources", notice)));
    }
    message += &strays;
    if external::is_about_state(reason) {
        message += &external::way_out(pass);
    }
    if record.pod.is_some() {
        message += &format!(" The details are in Secret {}.", pass.report());
    }
    let earlier =
        pass.ledger.failure.as_ref().filter(|it| it.attempt == run.attempt).map_or(0, |it| it.count);
    let count = earlier.saturating_add(1);
    pass.ledger.failure =
        Some(Failure { attempt: run.attempt.clone(), count, at: pass.now, reason, message });
}
