//! The report: a run's output, in a Secret that needs permissions only in the Configuration's namespace.

use flate2::read::GzDecoder;
use jiff::Timestamp;

use crate::api::Operation;
use crate::controller::configuration::decide::attachments::{
    self, MAX_BYTES, cut_progress, pack, tail, within_limit,
};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, ReportEffect};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::{approval, authors, record};
use crate::model::data::Data;
use crate::model::gzip::gunzip;
use crate::model::ledger::Run;
use crate::model::run::history::PastRun;
use crate::model::run::record::{Creation, Outcome, Record};
use crate::model::run::report::{
    self, CHECK_LOG, LOG, OUTPUTS, PLAN, PROGRESS, RESOURCES, UNRECORDED, WHOLE_PLAN, heading,
};
use crate::model::state::output_listing::OutputListing;
use crate::model::state::tfstate;
use crate::text;

/// Writes the log and the progress of a run that is under way.
pub fn progress(facts: &Facts, run: &Run, record: &Record) -> Option<Effect> {
    if record.log.is_empty()
        || run.operation().is_preview()
        || facts.observed.controller.refusals.report.is_some()
    {
        return None;
    }
    let progress = (PROGRESS.into(), pack(&(run.number, cut_progress(record))));
    Some(Effect::Report(ReportEffect::WriteReport {
        secret: facts.report_secret(),
        entries: [log(run, record), progress].into(),
    }))
}

/// Writes the report that was refused earlier.
pub fn retry_refused(facts: &Facts, draft: &mut Draft) {
    if let (Some(run), Some(record)) =
        (draft.ledger.runs.unreported.take(), &facts.observed.runner.unreported)
    {
        let shown = draft.ledger.runs.recent.iter().find(|recent| recent.number == run.number);
        let finished_at =
            shown.and_then(|recent| recent.finished_at.as_ref()).map_or(facts.now, |time| time.0);
        let past = past_run(&run, record, &record::checked(&run, record, facts.state_content()), finished_at);
        write(facts, draft, &run, record, &past);
    }
}

/// The history's entry for a run that is over.
pub fn past_run(run: &Run, record: &Record, outcome: &Outcome, finished_at: Timestamp) -> PastRun {
    PastRun {
        number: run.number,
        operation: run.operation(),
        job: run.job.name.clone(),
        causes: run.causes.clone(),
        authors: run.authors.iter().cloned().chain(authors::of_commit(run, record)).collect(),
        targets: run.targets.clone(),
        revision: record::revision(record),
        plan: record::plan(run, record),
        has_changes: record.has_changes,
        started_at: run.started_at,
        finished_at: Some(finished_at),
        result: Some(outcome.result()),
        message: if let Outcome::Failed { message, .. } = outcome {
            Some(text::line(message, 1000))
        } else {
            None
        },
        reviews: approval::reviews_for_history(run, record, outcome),
    }
}

/// Writes the report of a run that has ended.
pub fn write(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record, past: &PastRun) {
    let Some(words) = &facts.observed.controller.refusals.report else {
        let mut entries = past.entries(attachments::of(record));
        // A preview must not overwrite the waiting plan or the last apply's log.
        if record.pod.is_some() && !run.operation().is_preview() {
            entries.extend(latest(run, record));
            entries.extend(resources(facts, record).map(|packed| (RESOURCES.into(), packed)));
            entries.extend(outputs(facts, run, record).map(|packed| (OUTPUTS.into(), packed)));
            entries.insert(PROGRESS.into(), Vec::new());
        }
        return draft.emit(ReportEffect::WriteReport { secret: facts.report_secret(), entries });
    };
    draft.ledger.runs.unreported = Some(run.clone());
    let is_first_refusal =
        facts.observed.ledger.as_ref().is_none_or(|ledger| ledger.runs.unreported.is_none());
    let message = format!("The report of run {} cannot be written yet: {words}.", run.number);
    draft.retry_refused_write("ReportNotWritten", message, is_first_refusal);
}

/// Like the status, the report has the outputs of the last successful apply. `None` keeps the old outputs.
fn outputs(facts: &Facts, run: &Run, record: &Record) -> Option<Vec<u8>> {
    if !run.operation().writes_state() || record.outcome != Some(Outcome::Succeeded) {
        return None;
    }
    let outputs = match &record.state {
        Some(reported) => reported.outputs.as_ref(),
        None => facts.state_content()?.summary.outputs.as_ref(),
    };
    Some(outputs.map(OutputListing::pack_if_status_is_cut).unwrap_or_default())
}

/// Few users may read a state, so the report lists the state's resources. `None` keeps the old list.
fn resources(facts: &Facts, record: &Record) -> Option<Vec<u8>> {
    if let Some(reported) = &record.state {
        return Some(match &reported.addresses {
            Some(packed) => Some(packed.0.clone())
                .filter(|bytes| bytes.len() <= report::MAX_RESOURCES_BYTES)
                .unwrap_or_default(),
            None => report::resources(std::iter::empty()),
        });
    }
    let content = facts.state_content()?;
    let mut instances =
        tfstate::instances(GzDecoder::new(&content.packed[..]), record::MAX_OUTLINE).peekable();
    let is_unread = instances.peek().is_none() && content.summary.resources != Some(0);
    Some(if is_unread { Vec::new() } else { report::resources(instances.map(|instance| instance.address())) })
}

/// The keys that show the latest run, as plain text.
fn latest(run: &Run, record: &Record) -> Data {
    let heading = heading(run.number, &run.job);
    let mut entries = Data::from([log(run, record)]);
    if record.plan.is_some() {
        let packed = within_limit(&record.readable_plan);
        let text = packed.map_or(b"No changes.\n".to_vec(), |packed| gunzip(packed, MAX_BYTES as u64));
        let whole = if text.len() == MAX_BYTES { packed.unwrap_or_default() } else { &[] };
        let rest = if whole.is_empty() { "" } else { "\n\n(The whole plan is under the key plan.gz.)\n" };
        entries.insert(PLAN.into(), [&heading, &*String::from_utf8_lossy(&text), rest].concat().into_bytes());
        entries.insert(WHOLE_PLAN.into(), whole.to_vec());
    }
    if !record.unrecorded.is_empty() {
        let row = |creation: &Creation| {
            format!(
                "{}\t{:?}\t{}\n",
                creation.address,
                creation.progress,
                creation.id.as_deref().unwrap_or("-")
            )
        };
        // The key includes the run's number, so that no later run overwrites the list.
        let rows: String = record.unrecorded.iter().map(row).collect();
        entries.insert(format!("{UNRECORDED}{}", run.number), tail(&rows).into());
    }
    entries
}

fn log(run: &Run, record: &Record) -> (String, Vec<u8>) {
    let text = if record.log.is_empty() {
        "The run left no log here. Its pod may still have one.\n"
    } else {
        &record.log
    };
    let key = if run.operation() == Operation::Check { CHECK_LOG } else { LOG };
    (key.into(), (heading(run.number, &run.job) + tail(text)).into_bytes())
}
