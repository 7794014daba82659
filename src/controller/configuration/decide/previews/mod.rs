//! Previews: runs that read the state and change nothing. Previews run one at a time and never delay a change.

pub mod status;

use std::time::Duration;

use kube::ResourceExt;

use super::candidate::{Candidate, RunSpec, valid_work, without_backend};
use super::decision::draft::Draft;
use super::decision::effect::RequestEffect;
use super::decision::verdict::Verdict;
use super::desired::DesiredState;
use super::facts::{Facts, after};
use crate::api::{Configuration, Operation, Preview, Reason, ReasonKind};
use crate::controller::configuration::observed::Observed;
use crate::model::addresses;
use crate::model::invalid::parse;
use crate::model::ledger::{Ledger, Run};
use crate::model::run::kind::{PreviewRef, RunKind};
use crate::model::run::options::{Options, Task};

/// How long a finished Preview is kept, so that its creator can read its status.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// Whether this run's Preview still exists as it was.
pub fn is_wanted(facts: &Facts, run: &Run) -> bool {
    facts
        .observed
        .requests
        .previews
        .iter()
        .any(|preview| Some(&PreviewRef::of(preview)) == run.kind.preview())
}

/// The oldest Preview that has had no run, if one could start now.
pub fn next<'a>(facts: &Facts<'a>, draft: &Draft) -> Option<&'a Preview> {
    let preview = facts.observed.next_preview()?;
    let is_answered = draft.answered_previews.contains(&preview.name_any());
    (draft.ledger.runs.has_room_for_preview() && !is_answered).then_some(preview)
}

pub fn candidate(
    facts: &Facts,
    ledger: &Ledger,
    configuration: &Configuration,
    preview: &Preview,
) -> Candidate {
    let edited = edited(facts.observed, configuration, preview);
    let edited_facts = edited.as_ref().map(|observed| Facts::new(observed, facts.settings, facts.now));
    let spec_facts = edited_facts.as_ref().unwrap_or(facts);
    let configuration = spec_facts.observed.configuration.as_ref().unwrap_or(configuration);

    let kind = RunKind::Preview(preview.operation(), PreviewRef::of(preview));
    let (dependencies, work) = match ledger.deployed.whole_work() {
        // The inputs that produced the state can read the state, even while the spec is broken.
        Some(work) if preview.operation() == Operation::Show => (Ok(()), Ok(without_backend(work.clone()))),
        _ => match DesiredState::of(spec_facts, ledger, configuration) {
            Ok(desired) => (desired.dependencies.clone(), valid_work(spec_facts, &desired)),
            Err(halt) => (Ok(()), Err(halt)),
        },
    };
    let spec = work.and_then(|work| {
        let address = parse("spec.showAddress", preview.spec.show_address.as_deref(), addresses::address)?;
        let mut spec = RunSpec::new(spec_facts, ledger, configuration, &kind, work)?;
        spec.options = Options { task: address.map(|address| Task::Show { address }), ..Options::default() };
        spec.use_provider(facts, configuration.spec.provider());
        Ok(spec)
    });
    Candidate { kind, dependencies, spec }
}

/// What would be observed if the Configuration had the Preview's spec.
fn edited(observed: &Observed, configuration: &Configuration, preview: &Preview) -> Option<Observed> {
    let (spec, references) =
        preview.spec.configuration_spec.clone().zip(observed.requests.preview_references.clone())?;
    Some(Observed {
        configuration: Some(Configuration { spec, ..configuration.clone() }),
        references,
        ..observed.clone()
    })
}

/// Updates the status of each Preview that this reconcile has not yet handled, and removes expired Previews.
/// `verdict` is the Configuration's verdict.
pub fn update_statuses(facts: &Facts, draft: &mut Draft, verdict: &Verdict) {
    let answered = draft.answered_previews.clone();
    for preview in
        facts.observed.requests.previews.iter().filter(|preview| !answered.contains(&preview.name_any()))
    {
        let reference = PreviewRef::of(preview);
        match (
            preview.finished_at().map(|finished_at| after(finished_at.0, KEPT_FOR)),
            draft.ledger.runs.current.clone(),
        ) {
            (Some(expiry), _) if facts.now >= expiry => {
                draft.defer(RequestEffect::RemovePreview(reference.name))
            }
            (Some(expiry), _) => draft.requeue_at(expiry),
            (None, Some(run)) if run.kind.preview() == Some(&reference) => {
                status::running(facts, draft, preview, &run)
            }
            (None, _) if facts.is_deleted() => {
                let message =
                    format!("Configuration {} does not exist, or is being deleted.", facts.observed.name);
                status::refuse(facts, draft, preview, Reason::ReferenceNotFound, &message);
            }
            (None, Some(run)) => {
                status::set_pending(facts, draft, preview, &format!("Waiting for run {} to end.", run.number))
            }
            (None, None) if facts.observed.next_preview() != Some(preview) => {
                status::set_pending(facts, draft, preview, "Waiting for an earlier Preview.");
            }
            (None, None) if matches!(verdict.reason.kind(), ReasonKind::Working | ReasonKind::Ready) => {
                status::set_pending(facts, draft, preview, "Waiting for its turn.");
            }
            (None, None) => status::refuse(facts, draft, preview, verdict.reason, &verdict.message),
        }
    }
}
