//! What a set's status says.

use std::collections::BTreeMap;

use super::members::MemberPlan;
use super::stages::Outcome;
use crate::api::{SetReason, StageStatus};
use crate::controller::set::observed::{Hold, Observed};
use crate::model::set::fields;
use crate::model::set::ledger::StageRecord;
use crate::text;

const MAX_NOTES: usize = 20;

#[derive(Debug)]
pub struct Report {
    /// The reason and the message of `Ready`.
    pub verdict: Hold,
    pub commit: Option<String>,
    pub stages: Vec<StageStatus>,
    pub notes: Vec<String>,
}

impl From<Hold> for Report {
    fn from(verdict: Hold) -> Self {
        Self { verdict, commit: None, stages: Vec::new(), notes: Vec::new() }
    }
}

/// `ahead` are the members that only the newest commit has.
pub fn stage(
    observed: &Observed,
    name: &str,
    record: &StageRecord,
    outcome: &Outcome,
    ahead: &[MemberPlan],
) -> StageStatus {
    let members = outcome.members.as_deref().unwrap_or_default();
    let unlisted = record.commit.as_ref().and_then(|commit| observed.catalogs.get(commit)?.clone().err());
    let is_behind = record.commit.is_none()
        || observed.head.as_ref().is_ok_and(|head| record.commit.as_ref() != Some(head));
    let behind = is_behind.then(|| {
        Hold::new(SetReason::AwaitingRollout, "The newest commit has yet to pass the stages before it.")
    });
    let of_members = of_members(members.iter().chain(ahead.iter().filter(|member| member.is_blocked)));
    let holds = [unlisted, of_members, outcome.hold.clone(), behind].into_iter().flatten();
    let applied = Hold::new(SetReason::Applied, "Every member has applied its commit.");
    let Hold { reason, message } = holds.min_by_key(|hold| hold.reason).unwrap_or(applied);
    let count = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
    let waiting = members
        .iter()
        .flat_map(|member| &member.hold)
        .filter(|hold| hold.reason == SetReason::AwaitingApproval);
    StageStatus {
        awaiting_approval: Some(count(waiting.count())).filter(|count| *count > 0),
        name: name.into(),
        commit: record.commit.clone(),
        next_commit: outcome.next.clone(),
        reason,
        message: text::line(&message, 1000),
        members: count(members.len() + ahead.len()),
        applied: count(members.iter().filter(|member| member.has_the_commit).count()),
    }
}

/// Names the member that most needs looking at, and counts those like it.
fn of_members<'a>(members: impl Iterator<Item = &'a MemberPlan>) -> Option<Hold> {
    let held = Vec::from_iter(members.filter_map(|member| Some((member, member.hold.as_ref()?))));
    let (first, hold) = held.iter().min_by_key(|(member, hold)| (hold.reason, !member.is_working))?;
    let others =
        held.iter().filter(|(member, other)| other.reason == hold.reason && member.name != first.name);
    let others = Vec::from_iter(others.map(|(member, _)| &member.name));
    let likewise =
        if others.is_empty() { String::new() } else { format!(" Likewise {}.", text::list(&others, 3)) };
    Some(Hold::new(hold.reason, format!("{}: {}{likewise}", first.name, hold.message)))
}

pub fn verdict(head: &Result<&String, Hold>, stages: &[StageStatus]) -> Hold {
    let worst =
        stages.iter().filter(|stage| stage.reason != SetReason::Applied).min_by_key(|stage| stage.reason);
    match (head, worst) {
        (Err(hold), _) => hold.clone(),
        (Ok(_), Some(stage)) if stages.len() == 1 => Hold::new(stage.reason, &stage.message),
        (Ok(_), Some(stage)) => Hold::new(stage.reason, format!("Stage {}: {}", stage.name, stage.message)),
        (Ok(head), None) => {
            Hold::new(SetReason::Applied, format!("Every member is up to date with commit {head}."))
        }
    }
}

/// `stages` has the members of each stage, and `uncovered` the names of those that the set no longer covers.
pub fn notes(
    of_the_repository: Vec<String>,
    stages: &[Vec<MemberPlan>],
    uncovered: &[&String],
) -> Vec<String> {
    let mut notes = Vec::new();
    if !uncovered.is_empty() {
        notes.push(format!(
            "The set no longer covers these members, or may not destroy them. They stay at their commits until you delete them: {}.",
            text::list(uncovered, 5)
        ));
    }
    let members = || {
        stages
            .iter()
            .enumerate()
            .flat_map(|(stage, members)| members.iter().map(move |member| (stage, member)))
    };
    let stage_of: BTreeMap<_, _> = members().map(|(stage, member)| (&member.name, stage)).collect();
    let mut edited = BTreeMap::<_, Vec<_>>::new();
    for (stage, member) in members() {
        if let Some(later) =
            member.depends_on.iter().find(|name| stage_of.get(name).is_some_and(|other| *other > stage))
        {
            notes.push(format!("{} depends on {later}, which is in a later stage. Put that in the same stage or an earlier one.", member.name));
        }
        member.edited.iter().for_each(|pointer| edited.entry(pointer).or_default().push(&member.name));
    }
    notes.extend(edited.into_iter().map(|(pointer, names)| {
        let field = fields::display(pointer);
        format!(
            "{field} keeps someone's own value on {}. Remove the field there to get the set's.",
            text::list(&names, 5)
        )
    }));
    notes.extend(of_the_repository);
    if notes.len() > MAX_NOTES {
        let more = notes.drain(MAX_NOTES - 1..).count();
        notes.push(format!("There are {more} more notes."));
    }
    notes.iter().map(|note| text::line(note, 600)).collect()
}
