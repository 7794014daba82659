//! What is known of a Configuration that this one depends on.

use std::collections::{BTreeMap, BTreeSet};

use super::follower::Follower;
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
    pub follower: Option<Follower>,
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

/// Why a Configuration that comes after the one of this `name` cannot run yet, as the end of a sentence.
pub fn problem(name: &str, all: &BTreeMap<String, Dependency>) -> Option<String> {
    let Some(it) = all.get(name) else {
        // One message for both, so that a namespace cannot find out what another has.
        let or_withheld = ", or its spec.shareOutputs does not offer what is asked of it to this namespace";
        return Some(format!("does not exist{}", if is_foreign(name) { or_withheld } else { "" }));
    };
    let is_behind = |before: &String| it.consumed.get(before) != all.get(before).map(|it| &it.outputs_digest);
    Some(match &it.readiness {
        _ if it.is_deleted => "is being deleted".into(),
        Readiness::NotReady { reason } => format!("is not ready ({reason})"),
        Readiness::Unknown if !it.is_running => "has yet to be reconciled".into(),
        _ if it.is_running || !it.is_applied || it.has_newer_outputs => "is being changed".into(),
        _ if it.depends_on.iter().any(is_behind) => "has yet to take in new outputs".into(),
        _ => return None,
    })
}

/// The first that has a [`problem`], with the `direct` ones ahead of the others.
pub fn first_not_ready<'a>(
    direct: &'a BTreeSet<String>,
    all: &'a BTreeMap<String, Dependency>,
) -> Option<(&'a String, String)> {
    let mut names = direct.iter().chain(all.values().flat_map(|it| &it.depends_on));
    names.find_map(|name| Some((name, problem(name, all)?)))
}

/// Those that follow the same branch as `own`.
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
