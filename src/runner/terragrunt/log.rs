//! What Terragrunt and its hooks print, and what that says about a failure.

use std::cell::RefCell;
use std::process::ExitStatus;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::checkout::Checkout;
use super::dependencies::NO_OUTPUTS;
use crate::api::Reason;
use crate::runner::error::Abort;
use crate::runner::process::Line;
use crate::runner::report::mask::Mask;
use crate::runner::report::names::Names;
use crate::runner::report::transcript::Transcript;
use crate::text;

/// The run has initialized the directory, also if that has left no providers in it.
const NEEDLESS: &str = "Detected that init is needed";

static IN_A_FILE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(/[^:]+):(\d+),[\d,-]+: ([^;]+);").ok());
static OF_A_HOOK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"^Hook "([^"]*)" (?s:.*?)(failed to execute|exited with non-zero exit code \d+)"#).ok()
});

#[derive(Default)]
pub struct Log {
    has_heading: bool,
    /// Terragrunt sums up in its last error.
    last_error: String,
    /// The name of the first hook that has failed, and how.
    failed_hook: Option<[String; 2]>,
}

#[derive(Deserialize)]
struct Entry {
    level: String,
    msg: String,
}

fn parts<const N: usize>(pattern: &Option<Regex>, text: &str) -> Option<[String; N]> {
    let found = pattern.as_ref()?.captures(text)?;
    Some(std::array::from_fn(|index| found.get(index + 1).map_or("", |part| part.as_str()).to_owned()))
}

impl Log {
    /// Every line gets a prefix, and none is read as the engine's.
    pub fn read(&mut self, line: &Line, transcript: &mut Transcript) {
        let (Line::Out(bytes) | Line::Err(bytes)) = line;
        let text = match serde_json::from_slice(bytes) {
            Ok(Entry { msg, .. }) if msg.starts_with(NEEDLESS) => return,
            Ok(Entry { level, msg }) => {
                if level == "error" {
                    self.failed_hook = self.failed_hook.take().or_else(|| parts(&OF_A_HOOK, &msg));
                    self.last_error.clone_from(&msg);
                }
                msg
            }
            Err(_) => String::from_utf8_lossy(bytes).into_owned(),
        };
        if !std::mem::replace(&mut self.has_heading, true) {
            transcript.write("\n== terragrunt");
        }
        text.trim_end().split(['\n', '\r']).for_each(|line| transcript.write(&format!("| {line}")));
    }

    /// Call before the engine writes to the log.
    pub fn end_section(&mut self) {
        self.has_heading = false;
    }

    pub fn failure(
        &self,
        reason: Reason,
        status: ExitStatus,
        checkout: &Checkout,
        mask: &RefCell<Mask>,
    ) -> Abort {
        let root = format!("{}/", checkout.root.display());
        let relative = |path: &str| text::line(&path.replace(&root, ""), 300);
        // Terragrunt's words may quote a value.
        let masked = |words: &str| {
            let mut mask = mask.borrow().clone();
            checkout.texts.iter().for_each(|text| mask.hide_literals(text));
            text::line(&mask.apply(&words.replace(&root, ""), &Names::default()), 400)
                .trim_end_matches('.')
                .to_owned()
        };
        let unit = &checkout.unit;
        let mut lines = self.last_error.lines().map(|line| line.trim().trim_start_matches("* "));
        let message = if let Some([name, how]) = &self.failed_hook {
            let place = unit.findings.commands.iter().find(|(_, hook)| hook.as_ref() == Some(name));
            match place {
                Some((place, _)) => format!("The hook {:?} {how} ({place}).", text::line(name, 100)),
                None => format!("A hook {how}."),
            }
        } else if let Some(directory) = lines.clone().find_map(|line| line.strip_prefix(NO_OUTPUTS)) {
            let directory = relative(directory);
            let place = unit.dependencies.get(&directory).map(|found| format!(" ({})", found.place));
            format!(
                "The dependency {directory} has no outputs{}. Apply it first. If its state is in Secrets, name it in \
                 spec.dependsOn, with unit. Only a pull request's plan may use mock_outputs.",
                place.unwrap_or_default()
            )
        } else if let Some([file, line, summary]) = parts(&IN_A_FILE, &self.last_error) {
            format!("Terragrunt: {} ({}:{line}).", masked(&summary), relative(&file))
        } else if let Some(first) = lines.find(|line| !line.is_empty() && !line.ends_with(" occurred:")) {
            format!("Terragrunt: {}.", masked(first))
        } else {
            format!("Terragrunt ended with {status}.")
        };
        Abort::failed(reason, message)
    }
}
