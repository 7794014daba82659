//! What is known of a Configuration that this one depends on.

use std::collections::BTreeMap;

use crate::model::module::outputs::Outputs;

#[derive(Clone, Debug, Default)]
pub struct Dependency {
    /// Its own dependencies.
    pub depends_on: Vec<String>,
    pub is_deleted: bool,
    pub readiness: Readiness,
    /// Its ledger, which may be newer than its status, says that a recipe is applied in full.
    pub is_applied: bool,
    /// An apply or a destroy is under way.
    pub is_running: bool,
    /// The digest of its outputs, as its ledger has it.
    pub outputs_digest: Option<String>,
    /// The outputs in its state are not those of that digest.
    pub has_newer_outputs: bool,
    /// The digests of its dependencies' outputs, as it last took them in.
    pub consumed: BTreeMap<String, Option<String>>,
    /// Those that are referred to, null ones too.
    pub outputs: Outputs,
    /// A list of the first few, for messages.
    pub output_names: String,
}

/// What its `Ready` condition says about its current generation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Readiness {
    #[default]
    Unknown,
    Ready,
    NotReady {
        reason: String,
    },
}

impl Dependency {
    /// Whether its outputs are worth reading. One that is being deleted waits for its dependants, whose
    /// destroy may need them.
    pub fn has_usable_outputs(&self) -> bool {
        self.is_deleted || (self.readiness == Readiness::Ready && self.is_applied && !self.is_running)
    }
}
