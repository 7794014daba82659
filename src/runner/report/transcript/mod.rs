//! Parsing the engine's `-json` stream.
//!
//! Any free text in the stream may hold a secret. The pod's log therefore gets only lines that are
//! put together from addresses and actions; the text goes to the report.

mod tail;
mod tracker;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tracing::info;

use self::tail::Tail;
use self::tracker::Tracker;
use super::creations::{Creations, Instance, SideEffects};
use super::diagnostic::Diagnostic;
use super::mask::Mask;
use super::names::Names;
use super::pace::Tally;
use crate::model::run::record::CreationProgress;
use crate::model::run::report;
use crate::remote::git;
use crate::runner::process::Line;
use crate::text;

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
    /// In the first message.
    #[serde(rename = "terraform", alias = "tofu")]
    version: Option<String>,
    outputs: BTreeMap<String, OutputChange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputChange {
    action: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Instance,
    /// In the events of an `action` block, it is that block's address.
    action: serde_json::Value,
    id_value: Option<String>,
    importing: Option<IgnoredAny>,
    previous_resource: Option<IgnoredAny>,
}

#[derive(Default)]
pub struct Transcript {
    pub tracker: Tracker,
    pub creations: Creations,
    pub side_effects: SideEffects,
    pub tally: Tally,
    /// The outputs that the plan leaves or makes, null ones too.
    pub output_names: Vec<String>,
    pub names: Names,
    pub version: Option<semver::Version>,
    /// The current command has printed JSON.
    pub speaks_json: bool,
    is_planning: bool,
    /// The errors of the current command.
    errors: Vec<Diagnostic>,
    log: Tail,
    /// Text that may quote a secret which the mask does not know yet.
    held: Option<Tail>,
}

impl Transcript {
    pub fn begin(&mut self, command: &str) {
        info!("{command}");
        self.forget_errors();
        self.is_planning = command == "plan";
        if self.is_planning {
            (self.tracker, self.creations, self.tally, self.output_names) = Default::default();
        }
        let heading = format!("\n== {command}");
        if command == "apply" { self.log.push(&heading) } else { self.write(&heading) }
    }

    /// From now on the log gets only what is put together from addresses and actions.
    pub fn hold_back_text(&mut self) {
        self.held = Some(Tail::default());
    }

    pub fn is_holding_back(&self) -> bool {
        self.held.is_some()
    }

    /// Call when the mask knows every secret. The held text is appended, because log followers count lines.
    pub fn release_text(&mut self) {
        if let Some((left_out, text)) = self.held.take().map(|held| held.read()) {
            report::log(left_out, &text).lines().for_each(|line| self.log.push(line));
        }
    }

    /// Call when the secrets that the held text may quote are lost.
    pub fn discard_text(&mut self) {
        if self.held.take().is_some() {
            self.log.push("(The engine's own output is left out: it may quote a secret that no state has.)");
        }
    }

    /// Replaces this transcript's errors with the errors of `other`'s last command.
    pub fn take_errors_of(&mut self, other: Self) {
        for error in &other.errors {
            self.write(&format!("Error: {}{}\n{}", error.summary, error.place(), error.detail));
        }
        self.errors = other.errors;
    }

    /// Call at the start of a command.
    pub fn forget_errors(&mut self) {
        self.errors.clear();
        self.speaks_json = false;
    }

    pub fn read(&mut self, line: &Line) {
        match line {
            Line::Out(json) if let Ok(message) = serde_json::from_slice(json) => self.take(message),
            Line::Out(bytes) => self.write(String::from_utf8_lossy(bytes).trim_end()),
            Line::Err(bytes) => self.take_text(String::from_utf8_lossy(bytes).trim_end()),
        }
    }

    /// Records a line of git's standard error. The last lines, except general advice, explain a failure.
    pub fn read_git_stderr(&mut self, line: &str) {
        self.write(line);
        if let Some(error_message) = git::error_message(line) {
            self.errors.drain(..self.errors.len().saturating_sub(1));
            self.record_error(Diagnostic::plain(error_message));
        }
    }

    /// Some commands, and older engines, have no JSON for their errors.
    fn take_text(&mut self, line: &str) {
        self.write(line);
        match (line.strip_prefix("Error: "), self.errors.last_mut()) {
            _ if self.speaks_json => {}
            (Some(summary), _) => self.record_error(Diagnostic::plain(summary)),
            (None, Some(error)) => error.continue_with(line),
            // This is how `init` reports a state that it cannot read.
            (None, None) if line.starts_with("Error ") => self.record_error(Diagnostic::plain(line)),
            (None, None) => {}
        }
    }

    fn record_error(&mut self, error: Diagnostic) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error);
        }
    }

    /// The errors of the last command.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.errors.iter()
    }

    /// The errors of the last command as the engine prints them for people, for a program to search.
    pub fn errors_as_text(&self, mask: &Mask) -> String {
        let errors =
            self.errors.iter().map(|error| format!("Error: {}\n\n{}\n", error.summary, error.detail));
        mask.apply(&String::from_iter(errors), &self.names)
    }

    fn take(&mut self, message: Message) {
        self.speaks_json = true;
        self.version = message.version.and_then(|version| version.parse().ok()).or(self.version.take());
        if let Some(diagnostic) = message.diagnostic {
            self.write(&format!("{}{}\n{}", message.text, diagnostic.place(), diagnostic.detail));
            if diagnostic.severity == "error" {
                self.record_error(diagnostic);
            }
            return;
        }
        let Hook { resource, action, id_value, importing, previous_resource } = message.hook;
        let address = text::line(&resource.addr, 200);
        let action = match action.as_str().unwrap_or_default() {
            // OpenTofu has no word here for a resource that it forgets and creates again.
            "noop" if importing.is_none() && previous_resource.is_none() && resource.is_managed() => "create",
            action => action,
        };
        self.names.note(&resource);
        let (step, progress) = match message.type_.as_str() {
            "outputs" if self.is_planning => {
                let kept = message.outputs.into_iter().filter(|(_, change)| change.action != "delete");
                return self.output_names.extend(kept.map(|(name, _)| name));
            }
            // An apply begins by repeating its plan.
            "planned_change" if !self.is_planning => return,
            "planned_change" => ("planned", Some(CreationProgress::Planned)),
            "apply_start" => ("started", Some(CreationProgress::Started)),
            "apply_complete" => ("done", Some(CreationProgress::Created)),
            "apply_errored" => ("failed", None),
            "refresh_start" | "refresh_complete" => return,
            // These events have only an address, and a time or a provisioner's kind.
            "apply_progress" | "provision_start" => return self.log.push(&message.text),
            _ => return self.write(&message.text),
        };
        let summary = format!("{address}: {} {step}", text::line(action, 20));
        info!("{summary}");
        self.log.push(&summary);
        if progress == Some(CreationProgress::Planned) {
            self.tracker.plan(&address, &text::line(action, 20));
        } else if !self.is_planning {
            self.tracker.note(&address, &message.type_);
        }
        match progress {
            Some(CreationProgress::Planned) => self.tally.planned += 1,
            Some(CreationProgress::Created) | None if !self.is_planning => self.tally.record_finished(),
            _ => {}
        }
        if let Some(progress) = progress {
            let loss = resource.loss(&self.side_effects);
            self.creations.note(resource, loss, action, progress, id_value);
        }
    }

    pub fn write(&mut self, text: &str) {
        self.held.as_mut().unwrap_or(&mut self.log).push(text);
    }

    /// The end of the output.
    pub fn log(&self, mask: &Mask) -> String {
        let (left_out, text) = self.log.read();
        // The empty line before the first heading is neither shown nor counted.
        let text = if left_out == 0 { text.strip_prefix('\n').unwrap_or(&text) } else { &text };
        report::log(left_out.saturating_sub(1), &mask.apply(text, &self.names))
    }

    /// The first errors of the last command, by summary, file and line.
    pub fn describe_errors(&self, mask: &Mask) -> Option<String> {
        // An error with no source location is often only a preamble to the errors that have a location.
        let has_places = self.errors.iter().any(|error| error.range.is_some());
        let errors = self.errors.iter().filter(|error| error.range.is_some() || !has_places);
        let describe = |error: &Diagnostic| {
            text::line(&mask.apply(&error.headline(), &self.names), 400) + &error.place()
        };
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
        assert_eq!(transcript.describe_errors(&mask).unwrap(), "Bad (hidden) (main.tf:7)");
        assert!(transcript.log(&mask).contains("Because"));
    }

    #[test]
    fn an_error_that_is_no_diagnostic_is_told_too() {
        let line = "Error refreshing state: operation error S3: HeadObject, api error Forbidden";
        let mut transcript = transcript([]);
        transcript.read(&Line::Err(line.into()));
        assert_eq!(transcript.describe_errors(&Mask::default()).unwrap(), line);
    }

    #[test]
    fn text_that_looks_like_an_error_is_none() {
        let transcript = transcript([json!({"@message": "Error: boom", "type": "provision_progress"})]);
        assert_eq!(transcript.describe_errors(&Mask::default()), None);
    }

    #[test]
    fn a_huge_plan_is_counted_in_full_and_kept_small() {
        let change = |n| json!({"type": "planned_change", "change": {"action": "replace", "resource": {"addr": format!("a.b[{n}]")}}});
        let transcript = transcript((0..10_000).map(change));
        let progress = transcript.tracker.report();
        assert_eq!((progress.planned, progress.resources.len()), (10_000, 200));
        let log = transcript.log(&Mask::default());
        let (note, kept) = log.split_once('\n').unwrap();
        assert!(kept.len() <= tail::MAX_BYTES && kept.ends_with("a.b[9999]: replace planned\n"));
        assert_eq!(note, format!("({} earlier lines are left out)", 10_001 - kept.lines().count()));
    }
}
