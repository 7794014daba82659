//! Following the commits that a poll finds, or that a ConfigurationSet rolls out.

use crate::api::ConfigurationSpec;
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::observed::Polling;
use crate::controller::reporting::event_message::EventMessage;
use crate::model::ledger::Tracked;

/// Makes a run due if a new commit touches the module. No run that writes the state may be under way.
pub fn record_poll(facts: &Facts, draft: &mut Draft) {
    let poll = match &facts.observed.git.polling {
        Polling::Off => return draft.ledger.source.poll = None,
        Polling::Pending => return,
        Polling::Done(poll) => poll,
    };
    draft.ledger.source.poll = Some(poll.result.clone());
    if poll.default_branch.is_some() {
        draft.ledger.source.default_branch.clone_from(&poll.default_branch);
    }
    let (Some(new), Some(tracked)) = (&poll.new_commit, draft.ledger.source.tracked.clone()) else { return };
    // A run that has just been concluded may have fetched a later commit.
    if (&new.base.commit, new.base.since) != (&tracked.commit, tracked.since) {
        return;
    }
    let repeat_at = draft.ledger.source.repeat_at(&new.commit, poll.interval);
    if new.is_relevant && repeat_at.is_some_and(|time| facts.now < time) {
        return draft.requeue_at(repeat_at);
    }
    draft.ledger.source.tracked = Some(Tracked { commit: new.commit.clone(), ..tracked });
    if new.is_relevant {
        draft.ledger.source.last_cause = Some(new.commit.clone());
        record_new_commit(draft, &new.commit);
    }
}

/// Makes a run due if the spec names another commit. No run that writes the state may be under way.
pub fn record_rollout(draft: &mut Draft, spec: &ConfigurationSpec) {
    let Some(rollout) = spec.rollout() else { return draft.ledger.source.pinned = None };
    let Some(commit) = &rollout.commit else { return };
    let is_new = draft.ledger.source.pinned.as_ref().or(draft.ledger.applied_commit()) != Some(commit);
    draft.ledger.source.pinned = Some(commit.clone());
    if is_new {
        record_new_commit(draft, commit);
    }
}

fn record_new_commit(draft: &mut Draft, commit: &str) {
    draft.ledger.sync.reset();
    draft.ledger.source.has_new_commit = true;
    draft.ledger.pull_requests.outdate_plans_before(commit);
    draft.emit_event(EventMessage::normal("NewCommit", format!("Commit {commit} touches the module.")));
}
