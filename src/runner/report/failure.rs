//! Builds the status message that says why a run failed. Pure.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use super::mask::Mask;
use super::transcript::Transcript;
use crate::api::Reason;
use crate::model::run::inputs::Recipe;
use crate::model::run::record::{OUT_OF_DISK, Outcome};
use crate::runner::error::Error;
use crate::text;

/// What the steps found that helps to explain an error from git or the engine.
#[derive(Default)]
pub struct Evidence {
    /// The text of each of the module's files.
    pub module: Vec<String>,
    /// The inputs of a Terragrunt unit.
    pub values: Vec<String>,
    pub lfs_pointers: Vec<PathBuf>,
}

impl Evidence {
    /// The message hides every variable and literal, sensitive or not.
    pub fn explain(
        &self,
        reason: Reason,
        status: ExitStatus,
        recipe: &Recipe,
        transcript: &Transcript,
        mut mask: Mask,
    ) -> Outcome {
        self.module.iter().for_each(|text| mask.hide_literals(text));
        self.values.iter().for_each(|value| mask.hide_input(value));
        if reason != Reason::SourceFailed {
            mask.hide_variables(recipe, None);
        }
        let errors = match (status.signal(), transcript.describe_errors(&mask)) {
            (Some(9), _) => {
                let message =
                    "The engine was killed by SIGKILL. If it ran out of memory, raise spec.runner.resources.";
                return Outcome::failed(Reason::Interrupted, message);
            }
            (None, Some(errors)) => errors + ".",
            _ => format!("The engine ended with {status}."),
        };
        let advice: BTreeSet<_> =
            transcript.errors().filter_map(|error| error.advice()).map(str::to_owned).collect();
        let sentences: Vec<_> = [errors].into_iter().chain(advice).chain(self.lfs_note(transcript)).collect();
        Outcome::failed(reason, sentences.join(" "))
    }

    fn lfs_note(&self, transcript: &Transcript) -> Option<String> {
        let is_mentioned = |file: &&PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            transcript.errors().any(|error| error.mentions(&name))
        };
        let files: Vec<_> =
            self.lfs_pointers.iter().filter(is_mentioned).map(|path| path.to_string_lossy()).collect();
        let note = || {
            format!(
                "Git LFS is not fetched, and the module needs {} from it. With spec.remote, set spec.git.lfs.",
                text::list(&files, 3)
            )
        };
        (!files.is_empty()).then(note)
    }
}

pub fn from_runner_error(error: &Error) -> Outcome {
    let is_full = matches!(error, Error::Io(error) if error.kind() == ErrorKind::StorageFull);
    let message = if is_full { OUT_OF_DISK.into() } else { format!("The runner could not go on: {error}.") };
    Outcome::failed(Reason::Interrupted, message)
}
