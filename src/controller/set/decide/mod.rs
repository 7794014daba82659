//! All the rules for a set. [`decide`] takes what was observed and the time, and returns the ledger to save, the
//! writes to make after that, and what status should say. It does no I/O.
//!
//! For each commit, [`slots`] pairs the catalog's entries with Configurations. [`stages`] then moves commits on, from
//! the first stage to the last, and [`members`] says what each member needs for its stage's commit.

mod adoption;
mod members;
mod proposals;
mod renames;
mod report;
mod rights;
mod schedule;
mod slots;
mod stages;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use self::members::MemberPlan;
use self::proposals::Proposals;
pub use self::report::Report;
pub use self::schedule::Schedule;
use self::slots::Slots;
use self::stages::Rollout;
pub use self::write::Write;
use super::observed::{Hold, Observed};
use crate::api::{SetReason, StageStatus};
use crate::controller::reporting::event_message::EventMessage;
use crate::model::pull_request::set::SetView;
use crate::model::set::ledger::SetLedger;
use crate::model::set::member::Member;
use crate::text;

#[derive(Debug)]
pub struct Decision {
    pub ledger: SetLedger,
    pub schedule: Schedule,
    pub report: Report,
    /// For the comments on pull requests.
    pub view: SetView,
    pub events: Vec<EventMessage>,
    pub requeue_at: Option<Timestamp>,
    /// A change to one of [`Observed::others`] could change the decision.
    pub depends_on_others: bool,
}

pub fn decide(observed: &Observed, now: Timestamp) -> Decision {
    let head = usable_head(observed);
    let commits = BTreeSet::from_iter(observed.ledger.commits().chain(head.clone()));
    let listed = commits.into_iter().filter_map(|commit| Some((commit.as_str(), observed.catalog(commit)?)));
    let all_slots: BTreeMap<_, _> =
        listed.map(|(commit, catalog)| (commit, Slots::new(observed, catalog))).collect();
    let slots = |commit: &str| all_slots.get(commit);
    let head_slots = head.as_ref().ok().and_then(|head| slots(head));

    let mut draft = Draft { ledger: observed.ledger.clone(), ..Draft::default() };
    let last_used =
        head_slots.and_then(|slots| slots.catalog.entries.values().map(|entry| entry.stage).max());
    let mut offered = head.clone().ok().cloned();
    for (index, stage) in observed.template.stages.iter().enumerate() {
        let is_last = last_used.is_some_and(|last| index >= last);
        offered = draft.add_stage(
            &Rollout { observed, index, stage, is_last, slots: &slots, now },
            offered,
            head_slots,
        );
    }
    head_slots.into_iter().for_each(|slots| slots.remember_origins(observed, &mut draft.ledger));
    let mut proposals = head_slots.map(|head| Proposals::of(observed, head, &draft.planned));
    let added = proposals.as_mut().map(|proposals| std::mem::take(&mut proposals.added)).unwrap_or_default();
    draft.planned.extend(added.iter().map(|member| member.name.clone()));
    let (leftovers, uncovered) = draft.leftovers(observed, &slots, head_slots);

    let notes = head_slots
        .iter()
        .flat_map(|slots| &slots.catalog.notes)
        .chain(proposals.iter().flat_map(|proposals| &proposals.notes));
    let report = Report {
        verdict: report::verdict(&head, &draft.statuses),
        commit: observed.head.clone().ok(),
        notes: report::notes(notes.cloned().collect(), &draft.members, &uncovered),
        stages: draft.statuses,
    };
    let members = Vec::from_iter(draft.members.into_iter().flatten().chain(added).chain(leftovers));
    Decision {
        ledger: draft.ledger,
        depends_on_others: members.iter().any(|member| member.is_about_another),
        schedule: Schedule::new(members),
        report,
        view: proposals.map_or(SetView::Absent, Proposals::into_view),
        events: draft.events,
        requeue_at: draft.requeue_at,
    }
}

/// A commit with no root module at all is more likely a mistake than a wish to destroy everything.
fn usable_head(observed: &Observed) -> Result<&String, Hold> {
    let head = observed.head.as_ref().map_err(Hold::clone)?;
    match observed.catalogs.get(head) {
        Some(Ok(catalog)) if !catalog.entries.is_empty() => Ok(head),
        Some(Ok(catalog)) => {
            let message =
                format!("Commit {head:.12} has no root module that the set covers, and is not rolled out.");
            Err(Hold::new(SetReason::NoModules, [&[message], &catalog.notes[..]].concat().join(" ")))
        }
        Some(Err(hold)) => Err(hold.clone()),
        None => Err(Hold::new(SetReason::Progressing, "The repository has yet to be listed.")),
    }
}

/// What has been decided for the stages so far.
#[derive(Default)]
struct Draft {
    ledger: SetLedger,
    /// By stage.
    members: Vec<Vec<MemberPlan>>,
    /// The names of all of those.
    planned: BTreeSet<String>,
    statuses: Vec<StageStatus>,
    events: Vec<EventMessage>,
    requeue_at: Option<Timestamp>,
}

impl Draft {
    /// Returns the commit that has passed the stage.
    fn add_stage(
        &mut self,
        rollout: &Rollout,
        offered: Option<String>,
        head: Option<&Slots>,
    ) -> Option<String> {
        let Rollout { observed, index, stage, .. } = *rollout;
        let record = self.ledger.stages.entry(stage.name.clone()).or_default();
        let outcome = rollout.advance(record, offered.as_ref());
        self.planned.extend(outcome.members.iter().flatten().map(|member| member.name.clone()));
        // Nothing is known of a stage whose commit cannot be listed, so its members are left alone.
        let ahead = match head {
            Some(head) if record.commit.is_none() || outcome.members.is_some() => {
                members::ahead_of_the_stage(observed, head, index, &self.planned)
            }
            _ => Vec::new(),
        };
        self.planned.extend(ahead.iter().map(|member| member.name.clone()));

        let status = report::stage(observed, &stage.name, record, &outcome, &ahead);
        self.statuses.extend((!stage.is_implied || status.members > 0).then_some(status));
        if let (Some(commit), touched @ 1..) = (&record.commit, outcome.newly_touched) {
            let message = format!(
                "Commit {commit} has reached stage {}, and touches {}.",
                stage.name,
                text::count(touched, "member")
            );
            self.events.push(EventMessage::normal("RolledOut", message));
        }
        self.requeue_at = self.requeue_at.into_iter().chain(outcome.requeue_at).min();
        self.members.push(outcome.members.into_iter().flatten().chain(ahead).collect());
        record.passed.clone()
    }

    /// Plans for the members that run no entry, of any commit. Also returns the names of those that stay.
    fn leftovers<'a>(
        &self,
        observed: &Observed,
        slots: &dyn Fn(&str) -> Option<&'a Slots<'a>>,
        head: Option<&'a Slots<'a>>,
    ) -> (Vec<MemberPlan>, Vec<&'a String>) {
        let (mut plans, mut uncovered) = (Vec::new(), Vec::new());
        for (index, stage) in observed.template.stages.iter().enumerate() {
            let commit = self.ledger.stages.get(&stage.name).and_then(|record| record.commit.as_deref());
            let Some(own) = commit.map_or(head, slots) else { continue };
            let is_left = |member: &&Arc<Member>| {
                observed.template.stage_of(&member.identity) == index && !self.planned.contains(&member.name)
            };
            for member in own.uncovered.iter().chain(&own.vanished).copied().filter(is_left) {
                uncovered.push(&member.name);
                plans.push(members::keep(observed, member));
            }
            // A poll may not have found the merge of its pull request yet.
            let unneeded = head.into_iter().flat_map(|head| &head.unneeded).copied().filter(is_left);
            let unneeded = unneeded.filter(|member| !member.progress.has_pull_requests);
            plans.extend(unneeded.map(|member| members::remove(observed, member)));
        }
        (plans, uncovered)
    }
}
