//! Removes the objects that a run needed, once the run has ended. An idle Configuration has no runner.

use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::{Effect, RunnerEffect};
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::configuration::decide::state::lock;
use crate::controller::configuration::observed::pod::PodView;
use crate::model::ledger::{LastAttempt, Ledger};

pub fn remove_runner(facts: &Facts, draft: &mut Draft) {
    let observed = facts.observed;
    let ledger = &draft.ledger;
    if observed.ledger.is_none() || draft.removes_helpers() || is_runner_needed(facts, ledger) {
        return;
    }
    let runner = observed.runner.has_record.then(|| {
        Effect::Runner(RunnerEffect::RemoveRunner {
            namespaces: ledger.runs.namespaces.clone(),
            state: ledger.state.in_secrets().map(|known| known.location.clone()),
        })
    });
    // After an upgrade, the inputs show whether a failure or a waiting plan is still current.
    let inputs = (observed.runner.has_inputs && ledger.sync.last_attempt == LastAttempt::None)
        .then_some(Effect::Runner(RunnerEffect::RemoveInputs));
    runner.into_iter().chain(inputs).for_each(|effect| draft.defer(effect));
}

fn is_runner_needed(facts: &Facts, ledger: &Ledger) -> bool {
    let may_be_working = ledger.runs.current.is_some()
        || !facts.observed.runner.pods.iter().all(PodView::has_ended)
        || lock::own_holder(facts).is_some();
    // Under a full quota, a destroy needs the room that the runner's Secrets occupy. A report or a backup must
    // not take that room.
    may_be_working || ledger.runs.unreported.is_some() || ledger.history.is_behind
}
