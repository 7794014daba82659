//! The report: what a run showed, for those with rights in the Configuration's namespace alone.

use std::collections::BTreeMap;

use super::effect::Effect;
use super::{Pass, refusals};
use crate::api::Operation;
use crate::model::gzip::gunzip;
use crate::model::ledger::Run;
use crate::model::record::{Creation, Record};
use crate::model::report::{CHECK_LOG, LOG, PLAN, UNRECORDED, WHOLE_PLAN, heading};

/// For each text. Together with the compressed plan they fit one Secret.
const MAX_BYTES: usize = 160 * 1024;

/// For a run that is under way.
pub fn write_log(pass: &mut Pass, run: &Run, record: &Record) {
    if !record.log.is_empty() && pass.seen.refusals.report.is_none() {
        pass.last.push(Effect::WriteReport { secret: pass.report(), entries: [log(run, record)].into() });
    }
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

/// Writes the report that was refused earlier.
pub fn catch_up(pass: &mut Pass) {
    if let (Some(run), Some(record)) = (pass.ledger.unreported.take(), &pass.seen.unreported) {
        write(pass, &run, record);
    }
}

pub fn write(pass: &mut Pass, run: &Run, record: &Record) {
    if let Some(words) = &pass.seen.refusals.report {
        pass.ledger.unreported = Some(run.clone());
        let message = format!("The report of run {} cannot be written yet: {words}.", run.number);
        return refusals::put_off(pass, "ReportNotWritten", message, pass.saved.unreported.is_none());
    }
    let (heading, mut entries) = (heading(run.number, &run.job), BTreeMap::from([log(run, record)]));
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
    pass.emit(Effect::WriteReport { secret: pass.report(), entries });
}
