//! What is known of a Configuration that this one depends on.

use std::collections::{BTreeMap, BTreeSet};

use super::follower::Follower;
use crate::model::module::outputs::Outputs;

#[derive(Clone, Debug, Default)]
pub struct Dependency {
    /// The dependency's own dependencies.
    pub depends_on: Vec<String>,
    pub is_deleted: bool,
    pub readiness: Readiness,
    /// The dependency's ledger, which may be newer than the status, says that a recipe is applied in full.
    pub is_applied: bool,
    /// An apply or a destroy is under way.
    pub is_running: bool,
    /// The digest of the dependency's outputs, from its ledger.
    pub outputs_digest: Option<String>,
    /// The outputs in the dependency's state do not match `outputs_digest`.
    pub has_newer_outputs: bool,
    /// The digests of the outputs that the dependency last consumed from its own dependencies.
    pub consumed: BTreeMap<String, Option<String>>,
    pub follower: Option<Follower>,
    /// The referenced outputs, including null outputs.
    pub outputs: Outputs,
    /// A list of the first few output names, for messages.
    pub output_names: String,
}

/// What a dependency's `Ready` condition says about the current generation.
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
    /// Whether the outputs are worth reading. A dependency that is being deleted waits for its dependants,
    /// whose destroy may need the outputs.
    pub fn has_usable_outputs(&self) -> bool {
        self.is_deleted || (self.readiness == Readiness::Ready && self.is_applied && !self.is_running)
    }
}

/// Why a dependant of the Configuration `name` cannot run yet, as the end of a sentence.
pub fn problem(name: &str, all: &BTreeMap<String, Dependency>) -> Option<String> {
    let Some(dependency) = all.get(name) else {
        // One message for both cases, so that a namespace cannot find out what exists in another namespace.
        let or_withheld = ", or its spec.shareOutputs does not offer what is asked of it to this namespace";
        return Some(format!("does not exist{}", if is_foreign(name) { or_withheld } else { "" }));
    };
    let is_behind = |before: &String| {
        dependency.consumed.get(before) != all.get(before).map(|other| &other.outputs_digest)
    };
    Some(match &dependency.readiness {
        _ if dependency.is_deleted => "is being deleted".into(),
        Readiness::NotReady { reason } => format!("is not ready ({reason})"),
        Readiness::Unknown if !dependency.is_running => "has yet to be reconciled".into(),
        _ if dependency.is_running || !dependency.is_applied || dependency.has_newer_outputs => {
            "is being changed".into()
        }
        _ if dependency.depends_on.iter().any(is_behind) => "has yet to take in new outputs".into(),
        _ => return None,
    })
}

/// The first dependency that has a [`problem`]. The `direct` dependencies are checked first.
pub fn first_not_ready<'a>(
    direct: &'a BTreeSet<String>,
    all: &'a BTreeMap<String, Dependency>,
) -> Option<(&'a String, String)> {
    let mut names = direct.iter().chain(all.values().flat_map(|dependency| &dependency.depends_on));
    names.find_map(|name| Some((name, problem(name, all)?)))
}

/// The dependencies that follow the same branch as `own`.
pub fn on_the_branch_of<'a>(
    own: &'a Follower,
    all: &'a BTreeMap<String, Dependency>,
) -> impl Iterator<Item = (&'a String, &'a Follower)> {
    let followers = all.iter().filter_map(|(name, dependency)| Some((name, dependency.follower.as_ref()?)));
    followers.filter(|(_, follower)| follower.has_branch_of(own))
}

pub fn is_foreign(name: &str) -> bool {
    name.contains('/')
}
