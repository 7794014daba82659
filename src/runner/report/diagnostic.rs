//! An error or a warning of the engine's.
//!
//! The exit code decides a run's outcome. A diagnostic only explains the outcome, or picks the remedy.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::module;
use crate::model::run::record::OUT_OF_DISK;
use crate::text;

const LOCK_ERROR: &str = "Error acquiring the state lock";
/// The messages by which backends that name no holder report that the lock is held.
const HELD: [&str; 4] = ["already locked", "PreconditionFailed", "ConditionalCheckFailed", "conditionNotMet"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub severity: String,
    pub summary: String,
    /// The detail may quote the module or a value, so only names are taken from the detail.
    pub detail: String,
    pub address: Option<String>,
    pub range: Option<Range>,
}

#[derive(Deserialize)]
pub struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u64,
    #[serde(default)]
    byte: usize,
}

/// The holder of an external backend's lock. Some backends report neither field.
pub struct Lock {
    pub id: String,
    pub who: String,
}

impl Diagnostic {
    pub fn plain(summary: &str) -> Self {
        Self { summary: summary.trim_end_matches('.').into(), ..Self::default() }
    }

    /// Adds a further line of an error that was printed as text.
    pub fn continue_with(&mut self, line: &str) {
        let place = ["on ", "On "]
            .iter()
            .find_map(|prefix| line.trim().strip_prefix(prefix))
            .and_then(|rest| rest.split_once(" line "));
        let number = |rest: &str| rest.split([',', ':']).next()?.parse().ok();
        match place.and_then(|(file, rest)| Some((file, number(rest)?))) {
            Some((file, line)) => {
                self.range = Some(Range { filename: file.into(), start: Position { line, byte: 0 } })
            }
            None if self.detail.len() < 4096 => self.detail += &format!("{line}\n"),
            None => {}
        }
    }

    pub fn place(&self) -> String {
        let file = self.range.as_ref().map(|range| format!("{}:{}", range.filename, range.start.line));
        let parts: Vec<_> = self.subject().into_iter().chain(file).chain(self.address.clone()).collect();
        if parts.is_empty() { String::new() } else { format!(" ({})", text::line(&parts.join(", "), 200)) }
    }

    /// The provider or variable that the summary leaves unnamed.
    fn subject(&self) -> Option<String> {
        let after = |kind: &str, is_name: fn(&str) -> bool| {
            let words: Vec<_> =
                self.detail.split_whitespace().map(|word| word.trim_matches([':', '"', ','])).collect();
            let pair = words.windows(2).find(|pair| pair[0] == kind && is_name(pair[1]))?;
            Some(pair.join(" "))
        };
        match self.summary.as_str() {
            "Failed to query available provider packages" | "Failed to resolve provider packages" => {
                after("provider", |name| name.contains('/'))
            }
            "Failed to install provider" => after("installing", |name| name.contains('/')),
            "No value for required variable" => after("variable", |_| true),
            _ => None,
        }
    }

    /// The summary, and for a lock that could not be acquired, the backend's reason, which quotes no module.
    pub fn headline(&self) -> String {
        if self.summary != LOCK_ERROR {
            return self.summary.clone();
        }
        let mut lines = self.detail.split("\n\n").map(str::trim);
        match lines.find_map(|line| line.strip_prefix("Error message: ")) {
            Some(cause) => format!("{LOCK_ERROR}: {}", cause.trim_end_matches('.')),
            None => self.summary.clone(),
        }
    }

    /// What to do, where the summary alone would leave people guessing.
    pub fn advice(&self) -> Option<&'static str> {
        if self.mentions("no space left on device") || self.mentions("No space left on device") {
            Some(OUT_OF_DISK)
        } else if self.mentions("checksums previously recorded") {
            Some(
                "The module's .terraform.lock.hcl has no checksum for this package, as happens when it was made \
                 on another platform. Add one with `providers lock -platform=linux_amd64 -platform=linux_arm64`.",
            )
        } else if self.mentions("Saving a generated plan is currently not supported") {
            Some(
                "Each run makes its own plan. Set the workspace's execution mode to local, so that it only stores the state.",
            )
        } else if self.mentions("No existing workspaces") || self.mentions("Currently selected workspace") {
            Some("Give the backend one workspace, by `name` rather than by `prefix`.")
        } else {
            None
        }
    }

    /// Whether `words` are in the diagnostic's text, however the text is wrapped, or in its file name.
    pub fn mentions(&self, words: &str) -> bool {
        let file = self.range.as_ref().map_or("", |range| &range.filename);
        [&self.summary, &self.detail, file].iter().any(|part| text::line(part, usize::MAX).contains(words))
    }

    /// A provider has died, and could not say how far it had got.
    pub fn is_a_crash(&self) -> bool {
        matches!(self.summary.as_str(), "Plugin did not respond" | "Plugin error" | "Request cancelled")
    }

    /// The engine refused the command before changing anything: someone else has, or has had, the state.
    pub fn is_a_refusal_to_begin(&self) -> bool {
        let summaries = [LOCK_ERROR, "Saved plan is stale", "Saved plan does not match the given state"];
        self.address.is_none() && summaries.contains(&self.summary.as_str())
    }

    /// Git has met a repository with another kind of hash.
    pub fn is_about_hashes(&self) -> bool {
        self.mentions("mismatched algorithms") || self.mentions("object format")
    }

    /// Git has timed out on a server that does not answer. The messages are curl's and ssh's.
    pub fn is_timeout(&self) -> bool {
        ["connection timeout", "timed out", "Timeout was reached", "too slow", "not responding"]
            .iter()
            .any(|words| self.mentions(words))
    }

    /// `init` has asked which workspace to select, and has had no answer.
    pub fn is_about_choosing_a_workspace(&self) -> bool {
        self.summary.starts_with("Failed to select workspace")
    }

    /// OpenTofu ends a destroy with this error if it has left resources in place as the module instructs.
    pub fn is_about_forgetting(&self) -> bool {
        self.summary == "Destroy was successful but left behind forgotten instances"
    }

    pub fn is_about_replace(&self) -> bool {
        self.summary.starts_with("Invalid force-replace address")
    }

    /// The output that would show a sensitive value. `files` are the root module's.
    pub fn exposing_output(&self, files: &BTreeMap<String, String>) -> Option<String> {
        if self.summary != "Output refers to sensitive values" {
            return None;
        }
        let Range { filename, start } = self.range.as_ref()?;
        module::name_of_block_at(filename, files.get(filename)?, start.byte)
    }

    /// `None` if the backend failed for another reason than that someone holds the lock.
    pub fn lock(&self) -> Option<Lock> {
        let field = |name: &str| {
            let value = self.detail.lines().find_map(|line| line.trim().strip_prefix(name));
            value.unwrap_or_default().trim().to_owned()
        };
        let lock = Lock { id: field("ID:"), who: field("Who:") };
        let is_held = !lock.id.is_empty() || HELD.iter().any(|words| self.mentions(words));
        if self.summary == LOCK_ERROR && is_held { Some(lock) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_place_is_found_among_any_other_lines(noise in crate::testing::awkward_text(), line in 1..9999_u64, on in "on|On") {
            let mut error = Diagnostic::plain("Failed");
            for text in [&noise, &format!("  {on} main.tf line {line}, in {noise}"), &noise] {
                error.continue_with(text);
            }
            assert_eq!(error.place(), format!(" (main.tf:{line})"));
        }
    }
}
