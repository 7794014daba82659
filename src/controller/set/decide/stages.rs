//! Taking a commit from one stage to the next.

use jiff::Timestamp;

use super::members::{self, MemberPlan};
use super::slots::Slots;
use crate::api::SetReason;
use crate::api::names::PROMOTE;
use crate::controller::set::observed::{Hold, Observed};
use crate::model::set::fields::digest;
use crate::model::set::ledger::{StageRecord, WaitingChange};
use crate::model::set::template::Stage;

/// How many commits with the same content a promotion may name.
const MAX_WAITING_COMMITS: usize = 20;

/// One stage, and the commit that is offered to it.
pub struct Rollout<'a> {
    pub observed: &'a Observed,
    pub index: usize,
    pub stage: &'a Stage,
    /// No later stage has a member.
    pub is_last: bool,
    /// The slots of a commit, unless it could not be listed.
    pub slots: &'a dyn Fn(&str) -> Option<&'a Slots<'a>>,
    pub now: Timestamp,
}

#[derive(Default)]
pub struct Outcome {
    /// For the commit that the stage has now. `None` if it has none, or that could not be listed.
    pub members: Option<Vec<MemberPlan>>,
    /// The offered commit, if it has to wait.
    pub next: Option<String>,
    /// What it waits for, unless that is the stage's own members.
    pub hold: Option<Hold>,
    pub requeue_at: Option<Timestamp>,
    /// How many members the commit touches, if it has reached the stage just now.
    pub newly_touched: usize,
}

impl Rollout<'_> {
    /// `offered` has passed all earlier stages.
    pub fn advance(&self, record: &mut StageRecord, offered: Option<&String>) -> Outcome {
        let current = record.commit.as_ref().and_then(|commit| self.plan(commit));
        record_if_passed(record, current.as_deref());
        let stay = Outcome { members: current, ..Outcome::default() };
        let Some(offered) = offered else { return stay };
        if record.commit.as_ref() == Some(offered) {
            record.waiting = None;
            return stay;
        }
        let Some(next) = self.plan(offered) else { return stay };
        let newly_touched = next.iter().filter(|member| member.is_touched).count();
        let has_the_same_files =
            record.commit.as_ref().is_some_and(|commit| self.content(commit) == self.content(offered))
                && !next.iter().any(|member| member.has_its_own_files);
        if newly_touched > 0 && !has_the_same_files {
            let (hold, requeue_at) = self.wait(record, offered).unzip();
            // Otherwise a steady stream of commits would keep every one of them from passing.
            let must_finish = !self.is_last && stay.members.as_deref().is_some_and(is_working);
            if hold.is_some() || must_finish {
                return Outcome {
                    next: Some(offered.clone()),
                    hold,
                    requeue_at: requeue_at.flatten(),
                    ..stay
                };
            }
        }
        (record.commit, record.waiting) = (Some(offered.clone()), None);
        record_if_passed(record, Some(&next));
        Outcome { members: Some(next), newly_touched, ..Outcome::default() }
    }

    fn plan(&self, commit: &str) -> Option<Vec<MemberPlan>> {
        Some(members::at_commit(self.observed, (self.slots)(commit)?, self.index, commit))
    }

    /// A digest of the files of all the stage's members.
    fn content(&self, commit: &str) -> Option<String> {
        let entries = self.observed.catalog(commit)?.of_stage(self.index);
        Some(digest(&Vec::from_iter(entries.map(|(identity, entry)| (identity, &entry.content)))))
    }

    /// The delay or the promotion that the commit has yet to wait for, and when a delay ends.
    fn wait(&self, record: &mut StageRecord, commit: &String) -> Option<(Hold, Option<Timestamp>)> {
        let Stage { name, delay, requires_promotion, .. } = self.stage;
        let before = record.waiting.take();
        if delay.is_none() && !requires_promotion {
            return None;
        }
        let content = self.content(commit).unwrap_or_default();
        let unchanged = before.filter(|before| before.content == content);
        let waiting = record.waiting.insert(unchanged.unwrap_or(WaitingChange {
            content,
            commits: Vec::new(),
            since: self.now,
        }));
        if waiting.commits.last() != Some(commit) {
            waiting.commits.drain(..waiting.commits.len().saturating_sub(MAX_WAITING_COMMITS - 1));
            waiting.commits.push(commit.clone());
        }
        if waiting.commits.iter().any(|commit| self.is_promoted(commit)) {
            return None;
        }
        let set = &self.observed.template.set;
        let command = format!("`{} --stage {name}`", set.command("promote"));
        let Some(delay) = delay else {
            let message = format!("Commit {commit:.12} waits for {command}.");
            return Some((Hold::new(SetReason::AwaitingPromotion, message), None));
        };
        let due = waiting.since.checked_add(*delay).unwrap_or(Timestamp::MAX);
        let message = format!("Commit {commit:.12} waits until {due:.0}, or for {command}.");
        (self.now < due).then(|| (Hold::new(SetReason::Delayed, message), Some(due)))
    }

    /// The annotation may abbreviate the commit, as git does.
    fn is_promoted(&self, commit: &str) -> bool {
        let written =
            self.observed.set.metadata.annotations.as_ref().and_then(|annotations| annotations.get(PROMOTE));
        let words = Vec::from_iter(written.into_iter().flat_map(|text| text.split_whitespace()));
        matches!(words[..], [stage, start] if stage == self.stage.name && start.len() >= 7 && commit.starts_with(start))
    }
}

fn record_if_passed(record: &mut StageRecord, members: Option<&[MemberPlan]>) {
    if members.is_some_and(|members| members.iter().all(|member| member.has_the_commit)) {
        record.passed.clone_from(&record.commit);
    }
}

/// A member that the set cannot write holds up its dependants, and a later commit may be the cure.
fn is_working(members: &[MemberPlan]) -> bool {
    members.iter().any(|member| member.is_working && !member.has_the_commit)
        && !members.iter().any(|member| member.is_blocked)
}
