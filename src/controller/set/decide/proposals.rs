//! The members that pull requests would add, move or remove. An added one is created at once, so that it can plan
//! the pull request. It gets no commit until the branch has its directory.

use std::collections::{BTreeMap, BTreeSet};

use super::members::{self, MemberPlan};
use super::slots::{Slot, Slots};
use crate::controller::set::observed::{Observed, Proposal};
use crate::model::pull_request::set::{HeadChanges, MemberView, Part, SetView};
use crate::model::run::kind::Fate;
use crate::model::set::catalog::{Entry, trial_spec};
use crate::model::set::identity::Identity;
use crate::model::set::member::Member;

/// In all pull requests together.
const MAX_ADDED: usize = 500;

#[derive(Default)]
pub struct Proposals {
    pub added: Vec<MemberPlan>,
    /// Why some cannot be planned.
    pub notes: Vec<String>,
    members: BTreeMap<String, MemberView>,
    changes: BTreeMap<String, Result<HeadChanges, String>>,
}

impl Proposals {
    /// `planned` has the names of the members that the branch has or had.
    pub fn of(observed: &Observed, head: &Slots, planned: &BTreeSet<String>) -> Self {
        let mut proposals = Self::default();
        let Some(all) = &observed.proposals else { return proposals };
        for (identity, entry) in &head.catalog.entries {
            let Some(slot) = head.by_identity.get(identity) else { continue };
            let has_the_content =
                matches!(slot, Slot::Member(member) if member.record.content == entry.content);
            proposals.members.insert(slot.name().into(), view(observed, entry, true, !has_the_content));
        }
        for (commit, proposal) in all {
            let changes =
                proposal.as_ref().map(|proposal| proposals.examine(observed, head, planned, proposal));
            proposals.changes.insert(commit.clone(), changes.map_err(String::clone));
        }
        // One that a closed pull request has added must not be planned for another.
        for member in &head.unneeded {
            let entry = Entry { stage: observed.template.stage_of(&member.identity), ..Entry::default() };
            proposals
                .members
                .entry(member.name.clone())
                .or_insert_with(|| view(observed, &entry, false, true));
        }
        proposals
    }

    pub fn into_view(self) -> SetView {
        SetView::Known { members: self.members, changes: self.changes }
    }

    fn examine(
        &mut self,
        observed: &Observed,
        head: &Slots,
        planned: &BTreeSet<String>,
        proposal: &Proposal,
    ) -> HeadChanges {
        let mut changes = HeadChanges::default();
        let Some(catalog) = &proposal.catalog else { return changes };
        let slots = Slots::among(observed, catalog, |member| proposal.removed.contains(&member.identity));
        for member in slots
            .vanished
            .iter()
            .chain(&slots.unneeded)
            .filter(|member| proposal.removed.contains(&member.identity))
        {
            let part = if would_destroy(member) { Part::Fate(Fate::Removed) } else { Part::None };
            changes.parts.insert(member.name.clone(), part);
        }
        let is_new = |identity: &&Identity| {
            proposal.added.contains(identity) && !head.catalog.entries.contains_key(identity)
        };
        for (identity, entry) in catalog.entries.iter().filter(|(identity, _)| is_new(identity)) {
            let spec = trial_spec(&observed.template, identity, entry).ok();
            if let Some(Slot::Renamed(member)) = slots.by_identity.get(identity) {
                let var_files = spec.and_then(|spec| spec.var_files).unwrap_or_default();
                changes.parts.insert(
                    member.name.clone(),
                    Part::Fate(Fate::Moved { path: identity.path.clone(), var_files }),
                );
            } else if spec.is_none_or(|spec| spec.pull_requests().is_some()) {
                let plan = members::without_a_commit(observed, &slots, identity, entry);
                match self.add(observed, plan, entry, planned) {
                    Ok(name) => _ = changes.parts.insert(name, Part::Added),
                    Err(why) => {
                        self.notes
                            .push(format!("A pull request adds {identity}, which cannot be planned: {why}"));
                        changes.unplannable.push(identity.to_string());
                    }
                }
            }
        }
        changes
    }

    /// Returns the member's name, or why there can be none.
    fn add(
        &mut self,
        observed: &Observed,
        plan: MemberPlan,
        entry: &Entry,
        planned: &BTreeSet<String>,
    ) -> Result<String, String> {
        let name = plan.name.clone();
        if self.added.len() == MAX_ADDED {
            return Err(format!("Pull requests may add {MAX_ADDED} modules in all."));
        }
        let problem = plan.hold.as_ref().filter(|_| plan.is_blocked).map(|hold| hold.message.clone());
        if !planned.contains(&name) && !self.members.contains_key(&name) {
            self.members.insert(name.clone(), view(observed, entry, false, true));
            self.added.push(plan);
        }
        problem.map_or(Ok(name), Err)
    }
}

fn would_destroy(member: &Member) -> bool {
    member.has_run() && !member.keeps_its_resources
}

fn view(observed: &Observed, entry: &Entry, is_on_the_branch: bool, awaits_rollout: bool) -> MemberView {
    let name = observed.template.stages.get(entry.stage).map(|stage| stage.name.clone());
    MemberView { stage: (entry.stage, name.unwrap_or_default()), is_on_the_branch, awaits_rollout }
}
