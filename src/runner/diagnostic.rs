//! An error or a warning of the engine's.
//!
//! The exit code decides how a run went. What is read here only explains it, or picks the remedy.

use serde::Deserialize;

use crate::text;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub severity: String,
    pub summary: String,
    /// It may quote the module or a value, so only names are taken from it.
    pub detail: String,
    pub address: Option<String>,
    pub range: Option<Range>,
    pub snippet: Option<Snippet>,
}

#[derive(Deserialize)]
pub struct Range {
    filename: String,
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Snippet {
    code: String,
}

/// The holder of an external backend's lock. Some backends tell neither.
pub struct Lock {
    pub id: String,
    pub who: String,
}

impl Diagnostic {
    pub fn plain(summary: &str) -> Self {
        Self { summary: summary.trim_end_matches('.').into(), ..Self::default() }
    }

    /// Takes in a further line of an error that was printed as text.
    pub fn continue_with(&mut self, line: &str) {
        let place = ["on ", "On "]
            .iter()
            .find_map(|it| line.trim().strip_prefix(it))
            .and_then(|it| it.split_once(" line "));
        let number = |rest: &str| rest.split([',', ':']).next()?.parse().ok();
        match place.and_then(|(file, rest)| Some((file, number(rest)?))) {
            Some((file, line)) => {
                self.range = Some(Range { filename: file.into(), start: Position { line } })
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
                self.detail.split_whitespace().map(|it| it.trim_matches([':', '"', ','])).collect();
            let pair = words.windows(2).find(|pair| pair[0] == kind && is_name(pair[1]))?;
            Some(pair.join(" "))
        };
        match self.summary.as_str() {
            "Failed to query available provider packages" | "Failed to resolve provider packages" => {
                after("provider", |name| name.contains('/'))
            }
            "No value for required variable" => after("variable", |_| true),
            _ => None,
        }
    }

    /// The output that would show a sensitive value.
    pub fn exposing_output(&self) -> Option<String> {
        let name = self
            .snippet
            .as_ref()?
            .code
            .trim()
            .strip_prefix("output")?
            .split(['"', ' ', '\t', '{'])
            .find(|it| !it.is_empty());
        name.filter(|_| self.summary == "Output refers to sensitive values").map(str::to_owned)
    }

    pub fn lock(&self) -> Option<Lock> {
        let field = |name: &str| {
            let value = self.detail.lines().find_map(|line| line.trim().strip_prefix(name));
            value.unwrap_or_default().trim().to_owned()
        };
        (self.summary == "Error acquiring the state lock")
            .then(|| Lock { id: field("ID:"), who: field("Who:") })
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
