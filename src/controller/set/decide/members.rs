//! What to do about each member of a stage, and how far each has come.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::slots::{Slot, Slots};
use super::write::{self, Desired, Write};
use super::{adoption, rights};
use crate::api::{Attention, DirectoryChange, Reason, ReasonKind, Rollout, SetReason};
use crate::controller::set::observed::{Hold, Observed};
use crate::model::set::catalog::{Entry, SHARED_STATE};
use crate::model::set::fields::{self, Fields};
use crate::model::set::identity::Identity;
use crate::model::set::member::Member;
use crate::model::set::template::{self, Values};
use crate::text;

/// The fields that say where a member's state is.
const STATE_PLACE: [&str; 2] = ["/spec/backend", "/spec/workspace"];
/// The fields that add to the files of a member's module.
const FILES: [&str; 2] = ["/spec/varFiles", "/spec/git/watchPaths"];

#[derive(Debug, Default)]
pub struct MemberPlan {
    pub name: String,
    pub write: Option<Write>,
    /// The Configurations of the namespace that it depends on.
    pub depends_on: BTreeSet<String>,
    /// The commit changes its files, and it has yet to be told.
    pub is_touched: bool,
    /// It has applied the commit, or is untouched by it.
    pub has_the_commit: bool,
    /// It is on its way, with no help from anyone.
    pub is_working: bool,
    /// It reads files that the set does not know of, so any commit may touch it.
    pub has_its_own_files: bool,
    /// The set cannot write it.
    pub is_blocked: bool,
    /// What keeps it is a Configuration that is no member.
    pub is_about_another: bool,
    pub hold: Option<Hold>,
    /// The fields that keep someone else's value.
    pub edited: Vec<String>,
}

/// The members of one stage, as they should be once the stage has `commit`, whose slots these are.
pub fn at_commit(observed: &Observed, slots: &Slots, stage: usize, commit: &str) -> Vec<MemberPlan> {
    let is_in_the_stage = |member: &&&Arc<Member>| observed.template.stage_of(&member.identity) == stage;
    // Nothing would ask for an approval before such a member is gone, and the set would forget what it has made.
    let is_removable = |member: &&&Arc<Member>| {
        !member.keeps_its_resources || member.rollout.directory == Some(DirectoryChange::Removed)
    };
    let vanished = slots.vanished.iter().filter(is_in_the_stage).filter(is_removable);
    // Its destroy waits for a dependant, which lets go of it only once the commit has passed this stage.
    let later = observed
        .members
        .iter()
        .filter(|member| !slots.vanished.is_empty() && observed.template.stage_of(&member.identity) > stage);
    let needed_later = BTreeSet::from_iter(later.flat_map(|member| &member.depends_on));
    let remove = |member: &&Arc<Member>| {
        let plan = remove(observed, member);
        MemberPlan { has_the_commit: !plan.is_touched && needed_later.contains(&member.name), ..plan }
    };
    let planner = Planner { observed, slots, commit: Some(commit) };
    let present = slots.catalog.of_stage(stage).map(|(identity, entry)| planner.plan(identity, entry));
    present.chain(vanished.map(remove)).collect()
}

/// Those members of the newest commit that are not among `planned`. They exist and follow the template, and get no
/// commit yet.
pub fn ahead_of_the_stage(
    observed: &Observed,
    head: &Slots,
    stage: usize,
    planned: &BTreeSet<String>,
) -> Vec<MemberPlan> {
    let is_unplanned = |identity: &Identity| match head.by_identity.get(identity) {
        None | Some(Slot::Renamed(_)) => false,
        Some(slot) => !planned.contains(slot.name()),
    };
    let entries = head.catalog.of_stage(stage).filter(|(identity, _)| is_unplanned(identity));
    entries.map(|(identity, entry)| without_a_commit(observed, head, identity, entry)).collect()
}

pub fn without_a_commit(
    observed: &Observed,
    slots: &Slots,
    identity: &Identity,
    entry: &Entry,
) -> MemberPlan {
    Planner { observed, slots, commit: None }.plan(identity, entry)
}

/// Marks the member, which then destroys its infrastructure once that is approved. The object is deleted only when
/// the finalizer is gone, so that the deletion itself can destroy nothing.
pub fn remove(observed: &Observed, member: &Arc<Member>) -> MemberPlan {
    let removed = Rollout { directory: Some(DirectoryChange::Removed), ..member.rollout.clone() };
    let is_touched = !member.is_deleted && member.rollout != removed;
    let write = match (is_touched, member.has_finalizer || member.is_deleted) {
        (true, _) => write::set_rollout(member, &removed),
        (false, false) => Some(Write::Delete(member.clone())),
        (false, true) => None,
    };
    MemberPlan { write, is_touched, ..from_status(member) }.unless_refused(observed)
}

/// Takes back the mark of [`remove`].
pub fn keep(observed: &Observed, member: &Arc<Member>) -> MemberPlan {
    let directory = member.rollout.directory.filter(|change| *change != DirectoryChange::Removed);
    let write = write::set_rollout(member, &Rollout { directory, ..member.rollout.clone() });
    MemberPlan { name: member.name.clone(), write, ..MemberPlan::default() }.unless_refused(observed)
}

struct Planner<'a> {
    observed: &'a Observed,
    slots: &'a Slots<'a>,
    /// `None` if the slots' commit has not reached the stage.
    commit: Option<&'a str>,
}

impl Planner<'_> {
    fn plan(&self, identity: &Identity, entry: &Entry) -> MemberPlan {
        let Some(slot) = self.slots.by_identity.get(identity) else { return MemberPlan::default() };
        let entry = self.slots.with_its_reads(identity, entry);
        let plan = self.try_to_plan(slot, identity, &entry).unwrap_or_else(|hold| MemberPlan {
            is_touched: true,
            is_blocked: true,
            is_about_another: matches!(slot, Slot::Other(_) | Slot::Contested { .. }),
            hold: Some(hold),
            ..MemberPlan::default()
        });
        MemberPlan { name: slot.name().into(), ..plan }.unless_refused(self.observed)
    }

    fn try_to_plan(&self, slot: &Slot, identity: &Identity, entry: &Entry) -> Result<MemberPlan, Hold> {
        let blocked = |why: &str| Hold::new(SetReason::MemberBlocked, why);
        let existing = match slot {
            Slot::Member(member) | Slot::Renamed(member) => Some(*member),
            Slot::Other(other) => Some(&other.configuration),
            Slot::Free(_) => None,
            Slot::Contested { why, .. } => return Err(blocked(why)),
        };
        if let Some(problem) = &entry.problem {
            return Err(blocked(problem));
        }
        if let Some(other) = &entry.shares_state_with
            && existing.is_none_or(|member| !member.has_run())
        {
            return Err(blocked(&format!("{SHARED_STATE} The other is {other}.")));
        }
        let first_path = slot.first_path().unwrap_or(&identity.path);
        let values =
            Values { identity, name: slot.name(), first_path, name_of: &|other| self.slots.name_of(other) };
        let fields = entry.fields(&self.observed.template, &values).map_err(|why| blocked(&why))?;
        match existing {
            Some(member) if member.set.is_some() => rights::check(member, &fields),
            Some(_) => Ok(()),
            None => self.check_the_state_is_free(entry, &values, &fields),
        }
        .map_err(|why| blocked(&why))?;
        let depends_on = template::dependencies(&fields, &self.observed.template.set.namespace);
        let desired = Desired {
            identity,
            entry,
            first_path,
            fields,
            rollout: Rollout::default(),
            has_the_content: false,
        };

        let plan = match (slot, existing) {
            (Slot::Other(other), _) => {
                let commit = adoption::check(self.observed, other, (identity, entry), &desired.fields)?;
                rights::check(&other.configuration, &desired.fields).map_err(|why| blocked(&why))?;
                let rollout = Rollout { commit: Some(commit.clone()), directory: None };
                let desired = Desired { rollout, has_the_content: true, ..desired };
                MemberPlan { write: desired.update(self.observed, &other.configuration).0, ..just_written() }
            }
            (_, None) => {
                let rollout = self.first_rollout(identity, entry);
                let desired = Desired { rollout, has_the_content: self.commit.is_some(), ..desired };
                MemberPlan {
                    write: Some(desired.create(self.observed, slot.name())),
                    is_touched: true,
                    ..just_written()
                }
            }
            // It is made anew once it is gone.
            (_, Some(member)) if member.is_deleted => {
                MemberPlan { is_touched: member.record.content != entry.content, ..from_status(member) }
            }
            (_, Some(member)) => self.update(member, desired),
        };
        Ok(MemberPlan { depends_on, ..plan })
    }

    /// A member that was renamed keeps the place that its first path gave to its state.
    fn check_the_state_is_free(&self, entry: &Entry, values: &Values, wanted: &Fields) -> Result<(), String> {
        let place = |fields: &Fields| STATE_PLACE.map(|pointer| fields.get(pointer).map(fields::digest));
        let origins = self.observed.ledger.origins.values();
        let renamed =
            origins.filter(|origin| origin.first_path == values.first_path && origin.name != values.name);
        for member in renamed.filter_map(|origin| self.slots.member(&origin.name)) {
            let moved = entry
                .fields(&self.observed.template, &Values { first_path: &member.identity.path, ..*values })?;
            if place(&moved) != place(wanted)
                && place(wanted) == STATE_PLACE.map(|pointer| member.fields.get(pointer).cloned())
            {
                return Err(format!(
                    "It would share its state with {}, which was renamed from this directory. Give it a backend \
                     setting of its own in an override.",
                    member.name
                ));
            }
        }
        Ok(())
    }

    /// Whether it is up to date with the outputs of the members that it depends on.
    fn has_consumed_all(&self, member: &Member) -> bool {
        member.depends_on.iter().all(|name| {
            let digest =
                self.slots.member(name).and_then(|producer| producer.progress.outputs_digest.as_ref());
            digest.is_none_or(|digest| member.progress.dependencies.get(name) == Some(digest))
        })
    }

    fn first_rollout(&self, identity: &Identity, entry: &Entry) -> Rollout {
        let may_have_moved_here = |member: &&Arc<Member>| {
            member.identity.environment == identity.environment
                || member.identity.path == identity.path
                || member.record.shape == entry.shape
        };
        let is_in_doubt = self.commit.is_some() && self.slots.vanished.iter().any(may_have_moved_here);
        Rollout {
            commit: self.commit.map(Into::into),
            directory: is_in_doubt.then_some(DirectoryChange::PossiblyRenamed),
        }
    }

    fn update(&self, member: &Arc<Member>, desired: Desired) -> MemberPlan {
        let before = &member.rollout;
        let is_removed = before.directory == Some(DirectoryChange::Removed);
        let has_its_own_files = FILES.iter().any(|pointer| {
            member.fields.get(*pointer).is_some_and(|live| {
                Some(live) != member.record.written.get(*pointer)
                    && fields::differs(&desired.fields, &member.fields, pointer)
            })
        });
        let is_touched = !member.is_pinned()
            || is_removed
            || member.record.content != desired.entry.content
            || (has_its_own_files
                && self.commit.is_some_and(|commit| before.commit.as_deref() != Some(commit)));
        // After a forced push, its own commit may be gone.
        let has_lost_its_commit = member.progress.reason == Some(Reason::SourceFailed);
        let is_settled = member.has_applied_its_commit() && member.progress.reason == Some(Reason::Applied);
        let rollout = match self.commit.map(str::to_owned) {
            _ if !member.has_run() => self.first_rollout(desired.identity, desired.entry),
            commit @ Some(_) if member.identity != *desired.identity || member.has_edited_path() => {
                Rollout { commit, directory: Some(DirectoryChange::Renamed) }
            }
            commit @ Some(_) if is_touched || has_lost_its_commit => {
                Rollout { commit, directory: before.directory.filter(|_| !is_removed) }
            }
            _ if is_settled && !is_removed => Rollout { directory: None, ..before.clone() },
            _ => before.clone(),
        };
        let has_consumed_all = self.has_consumed_all(member);
        let has_the_commit = !is_touched && member.has_applied_its_commit() && has_consumed_all;
        let desired = Desired { rollout, has_the_content: self.commit.is_some(), ..desired };
        let (write, edited) = desired.update(self.observed, member);
        let is_behind = (is_touched && write.is_some()) || (is_settled && !has_consumed_all);
        let progress = if is_behind { just_written() } else { from_status(member) };
        MemberPlan { write, edited, is_touched, has_the_commit, has_its_own_files, ..progress }
    }
}

impl MemberPlan {
    fn unless_refused(self, observed: &Observed) -> Self {
        let Some(refusal) = observed.refusals.get(&self.name).filter(|_| self.write.is_some()) else {
            return self;
        };
        let message = format!("The API server refuses the set's write: {}", text::sentence(refusal));
        let hold = Some(Hold::new(SetReason::MemberBlocked, message));
        Self { write: None, is_working: false, is_blocked: true, hold, ..self }
    }
}

fn just_written() -> MemberPlan {
    let hold = Hold::new(SetReason::Progressing, "It has yet to be reconciled.");
    MemberPlan { is_working: true, hold: Some(hold), ..MemberPlan::default() }
}

fn from_status(member: &Member) -> MemberPlan {
    let progress = &member.progress;
    let name = member.name.clone();
    let is_removed = member.is_deleted || member.rollout.directory == Some(DirectoryChange::Removed);
    let own = match progress.reason {
        Some(Reason::Applied) if member.has_applied_its_commit() && !is_removed => {
            return MemberPlan { name, ..MemberPlan::default() };
        }
        None | Some(Reason::Applied | Reason::Destroyed | Reason::Released) => {
            return MemberPlan { name, ..just_written() };
        }
        Some(own) => own,
    };
    let reason = match (own.kind(), progress.attention) {
        _ if own == Reason::AwaitingApproval => SetReason::AwaitingApproval,
        _ if own == Reason::AwaitingRollout => SetReason::AwaitingRollout,
        (ReasonKind::Blocked, _) | (_, Some(Attention::Stalled | Attention::MissingReference)) => {
            SetReason::MemberBlocked
        }
        (ReasonKind::Failed, _) | (_, Some(Attention::Failed)) => SetReason::MemberFailed,
        _ => SetReason::Progressing,
    };
    let is_working = reason == SetReason::Progressing && own.kind() == ReasonKind::Working;
    MemberPlan {
        name,
        is_working,
        hold: Some(Hold::new(reason, format!("{own}: {}", progress.message))),
        ..MemberPlan::default()
    }
}
