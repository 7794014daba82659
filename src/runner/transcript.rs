//! Making sense of the engine's `-json` stream.
//!
//! Any free text in the stream may hold a secret. The pod's log therefore gets only lines that are
//! put together from addresses and actions; the text goes to the report.

use std::collections::VecDeque;

use serde::Deserialize;
use tracing::info;

use super::creations::{Creations, Instance};
use super::engine::Line;
use super::mask::Mask;
use crate::api::Plan;
use crate::storage::record::Progress;
use crate::text;

const MAX_LOG: usize = 128 * 1024;
const MAX_ERRORS: usize = 100;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    #[serde(rename = "@message")]
    text: String,
    #[serde(rename = "type")]
    type_: String,
    diagnostic: Option<Diagnostic>,
    #[serde(alias = "change")]
    hook: Hook,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Instance,
    action: String,
    id_value: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Diagnostic {
    severity: String,
    summary: String,
    detail: String,
    address: Option<String>,
    range: Option<Range>,
}

#[derive(Deserialize)]
struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u64,
}

impl Diagnostic {
    fn place(&self) -> String {
        let file = self.range.as_ref().map(|range| format!("{}:{}", range.filename, range.start.line));
        let parts: Vec<_> = file.into_iter().chain(self.address.clone()).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", text::line(&parts.join(", "), 200)) }
    }
}

#[derive(Default)]
pub struct Transcript {
    pub plan: Plan,
    pub creations: Creations,
    /// Those of the current command.
    errors: Vec<Diagnostic>,
    log: VecDeque<u8>,
}

impl Transcript {
    pub fn begin(&mut self, command: &str) {
        info!("{command}");
        self.errors.clear();
        self.write(&format!("\n== {command}"));
    }

    pub fn read(&mut self, line: &Line) {
        match line {
            Line::Out(json) if let Ok(message) = serde_json::from_slice(json) => self.take(message),
            Line::Out(bytes) | Line::Err(bytes) => self.write(String::from_utf8_lossy(bytes).trim_end()),
        }
    }

    fn take(&mut self, message: Message) {
        if let Some(diagnostic) = message.diagnostic {
            self.write(&format!("{}{}\n{}", message.text, diagnostic.place(), diagnostic.detail));
            if diagnostic.severity == "error" && self.errors.len() < MAX_ERRORS {
                self.errors.push(diagnostic);
            }
            return;
        }
        let Hook { resource, action, id_value } = message.hook;
        let address = text::line(&resource.addr, 200);
        let (step, progress) = match message.type_.as_str() {
            "planned_change" => ("planned", Some(Progress::Planned)),
            "apply_start" => ("started", Some(Progress::Started)),
            "apply_complete" => ("done", Some(Progress::Created)),
            "apply_errored" => ("failed", None),
            "refresh_start" | "refresh_complete" => return,
            _ => return self.write(&message.text),
        };
        let summary = format!("{address}: {} {step}", text::line(&action, 20));
        info!("{summary}");
        self.write(&summary);
        if progress == Some(Progress::Planned) {
            self.count(&action, address);
        }
        if let Some(progress) = progress.filter(|_| matches!(action.as_str(), "create" | "replace")) {
            self.creations.note(resource, progress, id_value);
        }
    }

    fn count(&mut self, action: &str, address: String) {
        self.plan.add += u32::from(matches!(action, "create" | "replace"));
        self.plan.change += u32::from(action == "update");
        self.plan.destroy += u32::from(matches!(action, "delete" | "replace"));
        if action != "read" && self.plan.addresses.len() < Plan::MAX_ADDRESSES {
            self.plan.addresses.push(address);
        }
    }

    pub fn write(&mut self, text: &str) {
        self.log.extend(text.bytes().chain([b'\n']));
        self.log.drain(..self.log.len().saturating_sub(MAX_LOG));
    }

    /// The end of the output. A first line that was cut is dropped: half a secret evades the mask.
    pub fn log(&self, mask: &Mask) -> String {
        let bytes: Vec<u8> = self.log.iter().copied().skip_while(|byte| *byte != b'\n').collect();
        mask.apply(String::from_utf8_lossy(&bytes).trim_start())
    }

    /// The first errors of the last command, by summary, file and line.
    pub fn errors(&self, mask: &Mask) -> Option<String> {
        // An error with no place is often a mere preamble to those that have one.
        let has_places = self.errors.iter().any(|error| error.range.is_some());
        let errors = self.errors.iter().filter(|error| error.range.is_some() || !has_places);
        let describe = |error: &Diagnostic| text::line(&mask.apply(&error.summary), 300) + &error.place();
        let errors: Vec<_> = errors.map(describe).collect();
        (!errors.is_empty()).then(|| text::list(&errors, 3))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn transcript(messages: impl IntoIterator<Item = Value>) -> Transcript {
        let mut transcript = Transcript::default();
        transcript.begin("plan");
        messages
            .into_iter()
            .for_each(|message| transcript.read(&Line::Out(message.to_string().into_bytes())));
        transcript
    }

    #[test]
    fn an_error_is_told_by_summary_file_and_line_and_its_detail_goes_only_to_the_log() {
        let range = json!({"filename": "main.tf", "start": {"line": 7}});
        let transcript = transcript([
            json!({"diagnostic": {"severity": "error", "summary": "Problems follow"}}),
            json!({"diagnostic": {"severity": "warning", "summary": "Deprecated", "range": range}}),
            json!({"diagnostic": {"severity": "error", "summary": "Bad\nhunter2", "detail": "Because", "range": range}}),
        ]);
        let mut mask = Mask::default();
        mask.hide("hunter2");
        assert_eq!(transcript.errors(&mask).unwrap(), "Bad (hidden) (main.tf:7)");
        assert!(transcript.log(&mask).contains("Because"));
    }

    #[test]
    fn text_that_looks_like_an_error_is_none() {
        let transcript = transcript([json!({"@message": "Error: boom", "type": "provision_progress"})]);
        assert_eq!(transcript.errors(&Mask::default()), None);
    }

    #[test]
    fn a_huge_plan_is_counted_in_full_and_kept_small() {
        let change = |n| json!({"type": "planned_change", "change": {"action": "replace", "resource": {"addr": format!("a.b[{n}]")}}});
        let transcript = transcript((0..10_000).map(change));
        assert_eq!((transcript.plan.add, transcript.plan.destroy), (10_000, 10_000));
        assert_eq!(transcript.plan.addresses.len(), Plan::MAX_ADDRESSES);
        let log = transcript.log(&Mask::default());
        assert!(log.len() <= MAX_LOG && log.ends_with("a.b[9999]: replace planned\n"));
    }
}
