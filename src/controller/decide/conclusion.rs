//! Taking a finished run's record into the ledger.
//!
//! Module code can write the record, so everything from it is cut to size on the way.

use flate2::bufread::GzDecoder;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Effect, Notice, Pass, check, external, intent, report};
use crate::api::{Kind, Operation, Plan, Reason};
use crate::module::git;
use crate::storage::inputs::{Options, Work};
use crate::storage::ledger::{Failure, Run};
use crate::storage::record::{Creation, Outcome, Progress, Record};
use crate::storage::tfstate;
use crate::text;

/// In a larger state, a resource that was saved at the last moment is still named.
const MAX_OUTLINE: usize = 512 * 1024;
const MAX_NAMED: usize = 20;
const MAX_PINS_BYTES: usize = 32 * 1024;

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
    external::note_report(pass, run, record, &outcome);
    if !is_check && (record.applying || outcome == Outcome::Succeeded) {
        note_applying(pass, run, record, work.map(|work| Work { commit: commit.clone(), ..work.clone() }));
    }
    note_findings(pass, record, !is_check && (record.applying || !matches!(outcome, Outcome::Failed { .. })));
    note_outputs(pass, record, &outcome, is_check);
    pass.ledger.has_strays |= unrecorded.iter().any(|it| it.progress == Progress::Created);
    pass.emit(Effect::RevokeToken { namespace: run.job.namespace.clone() });

    match &outcome {
        _ if is_check => check::conclude(pass, record, &outcome, commit),
        Outcome::Succeeded if run.operation == Operation::Destroy => {
            (pass.ledger.destroyed, pass.ledger.failure) = (true, None)
        }
        Outcome::Succeeded => {
            let ledger = &mut pass.ledger;
            (ledger.applied, ledger.has_outputs, ledger.failure) = (Some(run.recipe.clone()), true, None);
            check::note_applied(pass, run);
        }
        Outcome::AwaitingApproval => {
            (pass.ledger.awaiting, pass.ledger.failure) = (Some(run.attempt.clone()), None)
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
    if let Some(work) = work.filter(|_| run.operation == Operation::Apply) {
        ledger.retained = Some(work);
        intent::refresh_credentials(pass);
    }
}

/// A run that failed before it changed anything leaves the provider versions as they were.
fn note_findings(pass: &mut Pass, record: &Record, counts: bool) {
    if let Some(plan) = &record.plan {
        let addresses =
            plan.addresses.iter().take(Plan::MAX_ADDRESSES).map(|it| text::line(it, 200)).collect();
        pass.ledger.plan =
            Some(Plan { id: plan.id.as_deref().map(|id| text::line(id, 64)), addresses, ..*plan });
    }
    if let Some(pins) = record
        .pins
        .as_ref()
        .filter(|it| counts && serde_json::to_vec(it).is_ok_and(|it| it.len() <= MAX_PINS_BYTES))
    {
        pass.ledger.pins = pins.clone();
        pass.ledger.overridden_backend = record.overridden_backend.as_deref().map(|it| text::line(it, 40));
    }
}

/// An encrypted state's outputs are reported only by an apply that succeeds.
fn note_outputs(pass: &mut Pass, record: &Record, outcome: &Outcome, is_check: bool) {
    match record.state.as_ref().map(|state| &state.outputs) {
        Some(Some(outputs)) => {
            pass.effects.extend(
                (pass.kept_outputs.as_ref() != Some(outputs)).then(|| Effect::KeepOutputs(outputs.clone())),
            );
            (pass.kept_outputs, pass.ledger.has_kept_outputs) = (Some(outputs.clone()), true);
        }
        None if is_check || *outcome != Outcome::Succeeded => {}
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
