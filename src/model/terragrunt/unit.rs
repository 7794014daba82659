//! What is found out about a unit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

use crate::api::Engine;

#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub findings: Findings,
    pub source: Source,
    /// By directory.
    pub dependencies: BTreeMap<String, Dependency>,
    pub remote_state: Option<RemoteState>,
    /// It has a `generate` block.
    pub generates_files: bool,
    /// The type of the backend that such a block writes.
    pub generated_backend: Option<String>,
    /// A stack has yet to download its files, so little is known of it.
    pub is_not_downloaded: bool,
    pub exclusion: Exclusion,
    /// If it is excluded, so are its dependencies.
    pub excludes_dependencies: bool,
    /// The files that it includes.
    pub includes: BTreeSet<String>,
    /// From `terraform_binary`.
    pub engine: Option<Engine>,
    pub engine_constraint: Option<String>,
    pub terragrunt_constraint: Option<String>,
    /// It uses `values`, and has none. So it is there for stacks to copy.
    pub is_template: bool,
}

/// What comes up while the files of a unit or a stack are evaluated.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The files and directories of the repository whose change may change the result.
    pub reads: BTreeSet<String>,
    /// The files that Terragrunt parses.
    pub configs: BTreeSet<String>,
    /// The sources that Terragrunt downloads. `None` stands for one that is unknown.
    pub downloads: BTreeSet<Option<String>>,
    /// Calls of `run_cmd`, and hooks with their names.
    pub commands: BTreeMap<Place, Option<String>>,
    /// Where a file is read that is unknown, and that may have commands and dependencies of its own.
    pub unknown_configs: BTreeSet<Place>,
    pub unknown_dependencies: BTreeSet<Place>,
    /// The first place that reads a path which could be anywhere in the repository.
    pub unknown_path: Option<Place>,
    /// What Terragrunt would refuse, each as a sentence.
    pub errors: BTreeMap<Place, String>,
    /// What takes their mock outputs from the dependencies that may be enabled.
    pub mocks: Edits,
    /// What removes `download_dir`.
    pub download_directories: Edits,
}

/// A part of a file, and its replacement.
pub type Edit = (Range<usize>, &'static str);
/// By file.
pub type Edits = BTreeMap<String, Vec<Edit>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Source {
    /// The module is in the unit's own directory.
    #[default]
    Own,
    /// A directory of the repository.
    Local(String),
    Elsewhere,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub place: Place,
    /// Otherwise it only comes first.
    pub gives_outputs: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RemoteState {
    /// The backend's type, if that is known.
    pub backend: Option<String>,
    /// The file of a `local` backend, if that is in the repository's directory.
    pub file: Option<String>,
}

/// Whether `terragrunt run --all apply` would leave the unit out.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Exclusion {
    #[default]
    No,
    Yes,
    /// That is unknown, and Terragrunt would not refuse the unit by itself.
    Unknown(Place),
    /// A filter that only Terragrunt can evaluate may leave it out.
    UnknownFilter(Place),
}

impl Findings {
    /// Adds what generating a unit takes. The unit's own run parses none of those files.
    pub fn add_stack(&mut self, stack: &Self) {
        self.reads.extend(stack.reads.iter().cloned());
        self.downloads.extend(stack.downloads.iter().cloned());
        self.commands.extend(stack.commands.clone());
        self.unknown_configs.extend(stack.unknown_configs.iter().cloned());
        self.errors.extend(stack.errors.clone());
    }

    /// How many entries [`Self::add_stack`] would copy.
    pub fn count(&self) -> usize {
        self.reads.len()
            + self.downloads.len()
            + self.commands.len()
            + self.unknown_configs.len()
            + self.errors.len()
    }

    /// The first error, with its place.
    pub fn error(&self) -> Option<String> {
        self.errors.first_key_value().map(|(place, why)| format!("{place}: {why}"))
    }
}

impl Unit {
    /// The type of the backend that Terragrunt gives the module, if that is known.
    pub fn backend(&self) -> Option<&str> {
        self.remote_state.as_ref().map_or(&self.generated_backend, |state| &state.backend).as_deref()
    }

    /// Whether its state is certain to be in a backend that outlives a pod.
    pub fn has_remote_backend(&self) -> bool {
        self.backend().is_some_and(is_remote_backend)
    }
}

/// Whether a unit's state stays in a backend of this type.
pub fn is_remote_backend(type_: &str) -> bool {
    !["local", "cloud"].contains(&type_)
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", crate::text::line(&self.file, 300), self.line)
    }
}
