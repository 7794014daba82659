//! The report: what a run showed, in a Secret that needs rights in the Configuration's namespace alone.

use crate::api::Operation;
use crate::controller::configuration::decide::draft::Draft;
use crate::controller::configuration::decide::effect::Effect;
use crate::controller::configuration::decide::facts::Facts;
use crate::model::data::Data;
use crate::model::gzip::gunzip;
use crate::model::ledger::Run;
use crate::model::record::{Creation, Record};
use crate::model::report::{CHECK_LOG, LOG, PLAN, UNRECORDED, WHOLE_PLAN, heading};

/// For each text. Together with the compressed plan they fit one Secret.
const MAX_BYTES: usize = 160 * 1024;

/// For a run that is under way.
pub fn progress(facts: &Facts, run: &Run, record: &Record) -> Option<Effect> {
    (!record.log.is_empty() && facts.seen.refusals.report.is_none())
        .then(|| Effect::WriteReport { secret: facts.report_secret(), entries: [log(run, record)].into() })
}

/// Writes the report that was refused earlier.
pub fn catch_up(facts: &Facts, draft: &mut Draft) {
    if let (Some(run), Some(record)) = (draft.ledger.runs.unreported.take(), &facts.seen.unreported) {
        write(facts, draft, &run, record);
    }
}

/// For a run that is over.
pub fn write(facts: &Facts, draft: &mut Draft, run: &Run, record: &Record) {
    let Some(words) = &facts.seen.refusals.report else {
        return draft
            .emit(Effect::WriteReport { secret: facts.report_secret(), entries: entries(run, record) });
    };
    draft.ledger.runs.unreported = Some(run.clone());
    let is_news = facts.seen.ledger.as_ref().is_none_or(|it| it.runs.unreported.is_none());
    let message = format!("The report of run {} cannot be written yet: {words}.", run.number);
    draft.put_off("ReportNotWritten", message, is_news);
}

/// The keys of the Secret that belong to this run.
fn entries(run: &Run, record: &Record) -> Data {
    let (heading, mut entries) = (heading(run.number, &run.job), Data::from([log(run, record)]));
    if record.plan.is_some() {
        let packed =
            record.readable_plan.as_ref().map(|it| &it.0[..]).filter(|it| it.len() <= Record::MAX_PART);
        let text = packed.map_or(b"No changes.\n".to_vec(), |it| gunzip(it, MAX_BYTES as u64));
        let whole = packed.filter(|_| text.len() == MAX_BYTES).unwrap_or_default();
        let rest = if whole.is_empty() { "" } else { "\n\n(The whole plan is under the key plan.gz.)\n" };
        entries.insert(PLAN.into(), [&heading, &*String::from_utf8_lossy(&text), rest].concat().into_bytes());
        entries.insert(WHOLE_PLAN.into(), whole.to_vec());
    }
    if !record.unrecorded.is_empty() {
        let row = |it: &Creation| {
            format!("{}\t{:?}\t{}\n", it.address, it.progress, it.id.as_deref().unwrap_or("-"))
        };
        // A key of its own, so that no later run overwrites it.
        let rows: String = record.unrecorded.iter().map(row).collect();
        entries.insert(format!("{UNRECORDED}{}", run.number), end(&rows).into());
    }
    entries
}

fn log(run: &Run, record: &Record) -> (String, Vec<u8>) {
    let text = if record.log.is_empty() {
        "The run left no log here. Its pod may still have one.\n"
    } else {
        &record.log
    };
    let key = if run.operation == Operation::Check { CHECK_LOG } else { LOG };
    (key.into(), (heading(run.number, &run.job) + end(text)).into_bytes())
}

fn end(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..]
}
