//! Pull requests: noting what the forge has told, and planning each. Like previews, they never hold a change up.

use jiff::Timestamp;

use super::draft::Draft;
use super::effect::Effect;
use super::facts::{Facts, after};
use super::halt::Halt;
use super::run::candidate::Candidate;
use super::run::start;
use super::state::verify::VerifiedState;
use crate::api::{Configuration, Operation, Reason};
use crate::controller::configuration::observed::Following;
use crate::model::ledger::{HeadPlan, Ledger, PullRequest, PullRequestRef, PullRequests};
use crate::model::pull_request::row::State;
use crate::model::pull_request::{Sighting, texts};
use crate::text;

/// Of a plan whose failure may be no fault of the branch.
const MAX_ATTEMPTS: u32 = 3;

pub fn take(facts: &Facts, draft: &mut Draft) {
    // Whether a ledger may be begun is not for pull requests to decide.
    if facts.seen.ledger.is_none() {
        return;
    }
    let before: Vec<_> = draft
        .ledger
        .pull_requests
        .entries
        .iter()
        .map(|(number, it)| (*number, it.preview.is_some()))
        .collect();
    let known = &mut draft.ledger.pull_requests;
    match &facts.seen.pull_requests {
        Following::Off => *known = PullRequests::default(),
        Following::Pending => {}
        Following::Impossible(health) => known.health = Some(health.clone()),
        Following::Told(news) => {
            known.health = Some(news.health.clone());
            known.account = news.account.or(known.account);
            news.sightings.iter().for_each(|(number, it)| note(known, *number, it, facts.now));
        }
    }
    let merged =
        known.entries.iter().filter_map(|(number, it)| Some((it.merge.as_ref()?.expires_at(), *number)));
    let mut merged: Vec<_> = merged.collect();
    merged.sort_by_key(|it| std::cmp::Reverse(*it));
    for (index, (expiry, number)) in merged.into_iter().enumerate() {
        if index >= PullRequests::MAX_MERGED || facts.now >= expiry {
            draft.ledger.pull_requests.entries.remove(&number);
        } else {
            draft.requeue_at(expiry);
        }
    }
    let entries = &draft.ledger.pull_requests.entries;
    let is_dropped = |(number, had_plan): &(u32, bool)| {
        *had_plan && entries.get(number).is_none_or(|it| it.preview.is_none())
    };
    let removals: Vec<_> = before.into_iter().filter(is_dropped).map(|(number, _)| number).collect();
    // A report goes with its Configuration, and in a namespace that is being deleted none can be written.
    if !removals.is_empty() && !facts.is_deleted() && facts.seen.refusals.report.is_none() {
        let entries = removals.into_iter().flat_map(texts::removal).collect();
        draft.emit(Effect::WriteReport { secret: facts.report_secret(), entries });
    }
}

fn note(known: &mut PullRequests, number: u32, sighting: &Sighting, now: Timestamp) {
    let Sighting::Touching { url, head, merge, shown_run } = sighting else {
        return drop(known.entries.remove(&number));
    };
    let new = || PullRequest::new(url.clone(), head.clone());
    if merge.is_some() && !known.entries.contains_key(&number) {
        return;
    }
    let entry = known.entries.entry(number).or_insert_with(new);
    if entry.head != *head {
        *entry = new();
    }
    entry.merge = merge.clone().or(entry.merge.take());
    entry.obstacle.take_if(|_| entry.merge.is_some());
    if let Some(shown) = entry.preview.as_mut().filter(|it| *shown_run == Some(it.run)) {
        shown.shown_at.get_or_insert(now);
    }
}

/// Whether this run's pull request is still open, and at that head.
pub fn is_wanted(ledger: &Ledger, wanted: &PullRequestRef) -> bool {
    ledger
        .pull_requests
        .entries
        .get(&wanted.number)
        .is_some_and(|it| it.head == wanted.head && it.merge.is_none())
}

/// Whether some open pull request has yet to get its first plan.
pub fn is_any_due(facts: &Facts, ledger: &Ledger) -> bool {
    matches!(facts.seen.pull_requests, Following::Told(_))
        && ledger
            .pull_requests
            .entries
            .values()
            .any(|it| it.merge.is_none() && it.preview.is_none() && it.obstacle.is_none())
}

/// Starts the run for the oldest one that needs a plan. Someone's own Preview goes first.
pub fn start_next(facts: &Facts, draft: &mut Draft, configuration: &Configuration, state: &VerifiedState) {
    let is_busy = draft.ledger.runs.current.as_ref().is_some_and(|run| run.operation != Operation::Check);
    let is_followed = matches!(facts.seen.pull_requests, Following::Told(_));
    let open = draft
        .ledger
        .pull_requests
        .entries
        .iter()
        .filter(|(_, it)| it.merge.is_none() && State::of(it) != State::Success);
    let open: Vec<_> = open.map(|(number, it)| (*number, it.clone())).collect();
    if is_busy || !is_followed || open.is_empty() || facts.seen.next_preview().is_some() {
        return;
    }
    for (number, entry) in open {
        let candidate = Candidate::pull_request(facts, &draft.ledger, configuration, number, &entry.head);
        let basis = candidate.spec.as_ref().ok().and_then(|it| Some(&it.pull_request.as_ref()?.basis));
        if entry.preview.as_ref().is_some_and(|last| !is_worth_repeating(facts, draft, last, basis)) {
            continue;
        }
        // Starting it would end a drift check, even if it then could not start.
        let halt = start::why_unwanted(facts, &draft.ledger, &candidate)
            .unwrap_or_else(|| start::start(facts, draft, &candidate, state));
        let is_under_way = matches!(halt, Halt::Running { .. }) || halt.is_brief();
        if let Some(entry) =
            draft.ledger.pull_requests.entries.get_mut(&number).filter(|it| it.preview.is_none())
        {
            entry.obstacle = (!is_under_way).then(|| text::line(halt.message(), 500));
        }
        draft.halt_quietly(halt);
        if is_under_way {
            return;
        }
    }
}

/// A plan that has succeeded stays until the next push, so that it cannot change between a review and the merge.
/// One that has failed or is denied is made again on a new `basis`.
fn is_worth_repeating(facts: &Facts, draft: &mut Draft, last: &HeadPlan, basis: Option<&String>) -> bool {
    let is_lasting = |reason| {
        matches!(
            reason,
            Reason::MergeConflict | Reason::PolicyDenied | Reason::PlanFailed | Reason::Cancelled
        )
    };
    match &last.failure {
        _ if basis != Some(&last.basis) => basis.is_some(),
        Some(failure) if !is_lasting(failure.reason) && failure.count < MAX_ATTEMPTS => {
            let due = after(failure.at, facts.settings.retry_delay(failure.count));
            draft.requeue_at(Some(due).filter(|due| facts.now < *due));
            facts.now >= due
        }
        _ => false,
    }
}
