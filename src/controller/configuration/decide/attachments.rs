//! The log, the plan and the progress in a run's record, cut to the size that the report has room for.

use k8s_openapi::ByteString;
use serde::Serialize;

use crate::model::gzip::gzip;
use crate::model::run::history::Attachments;
use crate::model::run::progress::{ResourceProgress, RunProgress};
use crate::model::run::record::Record;
use crate::text;

/// The limit for each text. The texts and the compressed plan together fit into one Secret.
pub const MAX_BYTES: usize = 160 * 1024;

pub fn of(record: &Record) -> Attachments {
    let has_progress = record.applying && !record.progress.is_empty();
    Attachments {
        log: if record.log.is_empty() {
            Vec::new()
        } else {
            gzip(tail(&record.log).as_bytes()).unwrap_or_default()
        },
        plan: within_limit(&record.readable_plan).unwrap_or_default().into(),
        diff: within_limit(&record.diff).unwrap_or_default().into(),
        progress: if has_progress { pack(&cut_progress(record)) } else { Vec::new() },
    }
}

pub fn within_limit(packed: &Option<ByteString>) -> Option<&[u8]> {
    packed.as_ref().map(|packed| &packed.0[..]).filter(|packed| packed.len() <= Record::MAX_PART)
}

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    gzip(&serde_json::to_vec(value).unwrap_or_default()).unwrap_or_default()
}

pub fn cut_progress(record: &Record) -> RunProgress {
    let cut = |resource: &ResourceProgress| ResourceProgress {
        address: text::line(&resource.address, 200),
        action: text::line(&resource.action, 20),
        stage: resource.stage,
    };
    let resources = record.progress.resources.iter().take(RunProgress::MAX_RESOURCES).map(cut).collect();
    RunProgress { resources, ..record.progress }
}

pub fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..]
}
