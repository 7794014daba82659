//! Removing the copies of Flux artifacts that no run can need any more.

use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::RunnerEffect;

/// Keeps the copy that a destroy would use, and the last run's copy until that run has succeeded.
pub fn remove_unused(draft: &mut Draft) {
    let ledger = &draft.ledger;
    let is_applied = ledger.runs.current.is_none() && ledger.sync.applied.recipe().is_some();
    let last = if is_applied { None } else { ledger.source.artifacts.last().map(String::as_str) };
    let needed = [last, ledger.deployed.work.as_ref().and_then(|work| work.recipe.source.artifact())];
    let (kept, unused): (Vec<_>, Vec<_>) =
        ledger.source.artifacts.iter().cloned().partition(|digest| needed.contains(&Some(digest)));
    if !unused.is_empty() {
        draft.commit();
        draft.emit_all(unused.into_iter().map(RunnerEffect::RemoveArtifact));
        draft.ledger.source.artifacts = kept;
    }
}

pub fn remove_all(draft: &mut Draft) {
    let all = std::mem::take(&mut draft.ledger.source.artifacts);
    draft.emit_all(all.into_iter().map(RunnerEffect::RemoveArtifact));
}
