//! The order of the writes. A member must not learn of a commit before the members that it depends on have, or it
//! would take them for up to date and run first.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::members::MemberPlan;
use super::write::Write;
use crate::model::set::graph::{self, Graph};

#[derive(Debug, Default)]
pub struct Schedule {
    waves: VecDeque<Vec<MemberPlan>>,
    /// The members that were not written, and those that depend on them.
    held: BTreeSet<String>,
}

impl Schedule {
    pub fn new(mut members: Vec<MemberPlan>) -> Self {
        if members.iter().all(|member| member.write.is_none()) {
            return Self::default();
        }
        let graph: Graph<String> =
            members.iter().map(|member| (member.name.clone(), member.depends_on.clone())).collect();
        let mut by_name: BTreeMap<_, _> =
            members.drain(..).map(|member| (member.name.clone(), member)).collect();
        let (waves, in_cycles) = graph::waves(&graph);
        let take = |names: Vec<&String>| names.into_iter().filter_map(|name| by_name.remove(name)).collect();
        Self { waves: waves.into_iter().chain([in_cycles]).map(take).collect(), held: BTreeSet::new() }
    }

    /// Whether a member would be created or adopted. That must not rest on a watch, which may be behind.
    pub fn adds_members(&self, set: &str) -> bool {
        self.waves.iter().flatten().any(|member| match &member.write {
            Some(Write::Create { .. }) => true,
            Some(Write::Update { member, .. }) => member.set.as_deref() != Some(set),
            Some(Write::Delete(_)) | None => false,
        })
    }

    /// Writes that may be made in any order, once the last ones have been answered.
    pub fn next_wave(&mut self) -> Option<Vec<Write>> {
        let mut writes = Vec::new();
        for member in self.waves.pop_front()? {
            let must_wait = member.depends_on.iter().any(|name| self.held.contains(name));
            if must_wait || member.is_blocked {
                self.held.insert(member.name);
            }
            writes.extend(member.write.filter(|_| !(must_wait && member.is_touched)));
        }
        Some(writes)
    }

    pub fn record_failure(&mut self, write: &Write) {
        self.held.insert(write.name().into());
    }
}
