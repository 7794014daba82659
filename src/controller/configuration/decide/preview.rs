//! Previews: runs that read the state and change nothing. They go one at a time, and never hold a change up.

use std::time::Duration;

use kube::ResourceExt;

use super::draft::Draft;
use super::effect::Effect;
use super::facts::{Facts, after};
use super::halt::Halt;
use super::run::candidate::Candidate;
use super::run::{answer, start};
use super::state::verify::VerifiedState;
use super::verdict::Verdict;
use crate::api::{Configuration, Kind, Operation, Preview, Reason};
use crate::controller::configuration::observed::Observed;
use crate::model::ledger::{PreviewRef, Run};

/// How long a finished Preview stays, for whoever made it to read its status.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// Whether this run's Preview still exists as it was.
pub fn is_wanted(facts: &Facts, run: &Run) -> bool {
    facts.seen.previews.iter().any(|it| Some(PreviewRef::of(it)) == run.preview)
}

/// Starts the run for the oldest Preview that has had none.
pub fn start_next(facts: &Facts, draft: &mut Draft, configuration: &Configuration, state: &VerifiedState) {
    let is_busy = draft.ledger.runs.current.as_ref().is_some_and(|run| run.operation != Operation::Check);
    let next =
        facts.seen.next_preview().filter(|it| !is_busy && !draft.answered_previews.contains(&it.name_any()));
    let Some(preview) = next else { return };
    let edited = edited(facts.seen, configuration, preview);
    let edited_facts = edited.as_ref().map(|seen| Facts::new(seen, facts.settings, facts.now));
    let spec_facts = edited_facts.as_ref().unwrap_or(facts);
    let configuration = spec_facts.seen.configuration.as_ref().unwrap_or(configuration);
    let mut candidate = Candidate::preview(spec_facts, &draft.ledger, configuration, preview);
    if let Ok(spec) = &mut candidate.spec {
        spec.note_provider(facts, configuration.spec.provider());
    }
    // Someone waits for the answer, so what only an edit can mend ends the Preview.
    match start::why_unwanted(facts, &draft.ledger, &candidate) {
        Some(halt) => answer::refuse(facts, draft, preview, halt.reason(), halt.message()),
        None => {
            let halt = start::start(facts, draft, &candidate, state);
            if !matches!(halt, Halt::Running { .. }) {
                answer::put_off(facts, draft, preview, halt.message());
            }
            draft.halt_quietly(halt);
        }
    }
}

/// What would be observed if the Configuration had the Preview's spec.
fn edited(seen: &Observed, configuration: &Configuration, preview: &Preview) -> Option<Observed> {
    let (spec, references) = preview.spec.configuration_spec.clone().zip(seen.preview_references.clone())?;
    Some(Observed {
        configuration: Some(Configuration { spec, ..configuration.clone() }),
        references,
        ..seen.clone()
    })
}

/// Brings the status of every other Preview up to date, and removes those that are long finished. `verdict`
/// is the Configuration's.
pub fn tend(facts: &Facts, draft: &mut Draft, verdict: &Verdict) {
    let answered = draft.answered_previews.clone();
    for preview in facts.seen.previews.iter().filter(|it| !answered.contains(&it.name_any())) {
        let reference = PreviewRef::of(preview);
        match (preview.finished_at().map(|it| after(it.0, KEPT_FOR)), draft.ledger.runs.current.clone()) {
            (Some(expiry), _) if facts.now >= expiry => draft.defer(Effect::RemovePreview(reference.name)),
            (Some(expiry), _) => draft.requeue_at(expiry),
            (None, Some(run)) if run.preview == Some(reference) => {
                answer::running(facts, draft, preview, &run)
            }
            (None, _) if facts.is_deleted() => {
                let message =
                    format!("Configuration {} does not exist, or is being deleted.", facts.seen.name);
                answer::refuse(facts, draft, preview, Reason::ReferenceNotFound, &message);
            }
            (None, Some(run)) => {
                answer::put_off(facts, draft, preview, &format!("Waiting for run {} to end.", run.number))
            }
            (None, None) if facts.seen.next_preview() != Some(preview) => {
                answer::put_off(facts, draft, preview, "Waiting for an earlier Preview.");
            }
            (None, None) if matches!(verdict.reason.kind(), Kind::Working | Kind::Ready) => {
                answer::put_off(facts, draft, preview, "Waiting for its turn.");
            }
            (None, None) => answer::refuse(facts, draft, preview, verdict.reason, &verdict.message),
        }
    }
}
