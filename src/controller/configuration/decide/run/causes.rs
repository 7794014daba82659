//! Why the run that is about to start is due.

use crate::api::{DriftReason, Operation};
use crate::controller::configuration::decide::candidate::RunSpec;
use crate::controller::configuration::decide::record;
use crate::model::ledger::{Ledger, Run};
use crate::model::run::cause::Cause;
use crate::model::run::inputs::Recipe;
use crate::model::run::kind::RunKind;
use crate::model::run::record::Record;

pub fn causes(ledger: &Ledger, spec: &RunSpec) -> Vec<Cause> {
    let mut causes = match spec.kind {
        RunKind::Apply => of_apply(ledger, &spec.work.recipe),
        RunKind::Destroy => vec![Cause::Deletion],
        RunKind::DriftCheck => return vec![Cause::Schedule],
        RunKind::Recovery => return vec![Cause::Recovery],
        RunKind::Task(_) | RunKind::Preview(..) | RunKind::PullRequest(_) => return vec![Cause::Request],
    };
    causes.extend(ledger.request.is_pending.then_some(Cause::Request));
    causes
        .extend((ledger.sync.failures_of(&ledger.key.digest(&spec.work.recipe)) > 0).then_some(Cause::Retry));
    if causes.is_empty() { vec![Cause::Recovery] } else { causes }
}

/// Only the finished run shows whether its branch or tag had moved. `ledger` does not have the result yet.
pub fn with_new_commit(ledger: &Ledger, run: &Run, record: &Record) -> Run {
    let mut run = run.clone();
    let has_moved = ledger
        .deployed
        .last_whole_revision()
        .zip(record::revision(record))
        .is_some_and(|(old, new)| *old != new);
    if run.operation() == Operation::Apply && has_moved && !run.causes.iter().any(Cause::brings_new_code) {
        run.causes.push(Cause::NewCommit);
    }
    run
}

fn of_apply(ledger: &Ledger, recipe: &Recipe) -> Vec<Cause> {
    let changed = ledger
        .deployed
        .work
        .as_ref()
        .map_or(Some(Cause::Created), |work| Cause::between(&work.recipe, recipe));
    let finding =
        if ledger.sync.applied.pending_correction().is_some() { ledger.drift.as_ref() } else { None };
    let found = finding
        .map(|drift| if drift.reason == DriftReason::NewCommit { Cause::NewCommit } else { Cause::Drift });
    let is_first_rollout = changed == Some(Cause::Created) && ledger.source.pinned.is_some();
    let is_pushed = ledger.source.has_new_commit && found != Some(Cause::NewCommit) && !is_first_rollout;
    let inputs =
        Vec::from_iter(ledger.source.changed_outputs.iter().map(|name| format!("outputs of {name}")));
    let read = (!inputs.is_empty()).then_some(Cause::InputsChanged { inputs });
    changed.into_iter().chain(read).chain(is_pushed.then_some(Cause::NewCommit)).chain(found).collect()
}
