//! The report: what a run showed, for those with rights in the Configuration's namespace alone.

use std::collections::BTreeMap;

use super::{Effect, Pass};
use crate::api::Operation;
use crate::storage::document::gunzip;
use crate::storage::ledger::Run;
use crate::storage::record::{Creation, Record};

/// For each text. Together with the compressed plan they fit one Secret.
const MAX_BYTES: usize = 160 * 1024;

pub fn write(pass: &mut Pass, run: &Run, record: &Record) {
    let heading = format!("Run {}, Job {}\n\n", run.number, run.job);
    let end = |text: &str| text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..].to_owned();
    let log = if record.log.is_empty() {
        "The run left no log here. Its pod may still have one.\n"
    } else {
        &record.log
    };
    let key = if run.operation == Operation::Check { "check-log" } else { "log" };
    let mut entries = BTreeMap::from([(key.to_owned(), (heading.clone() + &end(log)).into_bytes())]);

    if record.plan.is_some() {
        let packed =
            record.readable_plan.as_ref().map(|it| &it.0[..]).filter(|it| it.len() <= Record::MAX_PART);
        let text = packed.map_or(b"No changes.\n".to_vec(), |it| gunzip(it, MAX_BYTES as u64));
        let whole = packed.filter(|_| text.len() == MAX_BYTES).unwrap_or_default();
        let rest = if whole.is_empty() { "" } else { "\n\n(The whole plan is under the key plan.gz.)\n" };
        entries
            .insert("plan".into(), [&heading, &*String::from_utf8_lossy(&text), rest].concat().into_bytes());
        entries.insert("plan.gz".into(), whole.to_vec());
    }
    if !record.unrecorded.is_empty() {
        let row = |it: &Creation| {
            format!("{}\t{:?}\t{}\n", it.address, it.progress, it.id.as_deref().unwrap_or("-"))
        };
        // A key of its own, so that no later run overwrites it.
        let rows = end(&record.unrecorded.iter().map(row).collect::<String>());
        entries.insert(format!("unrecorded-{}", run.number), rows.into_bytes());
    }
    pass.emit(Effect::WriteReport { secret: pass.report(), entries });
}
