//! The status of a Preview.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Preview, PreviewStatus, Reason, RunResult};
use crate::controller::configuration::decide::decision::draft::Draft;
use crate::controller::configuration::decide::decision::effect::RequestEffect;
use crate::controller::configuration::decide::facts::Facts;
use crate::controller::reporting::condition::condition;
use crate::model::ledger::Run;
use crate::model::run::history::PastRun;
use crate::model::run::kind::{PreviewRef, RunKind};
use crate::text;

/// The reason of a Preview's `Ready` condition.
enum Stage {
    Pending,
    Running,
    Finished(RunResult),
}

pub fn set_pending(facts: &Facts, draft: &mut Draft, preview: &Preview, why: &str) {
    update(draft, preview, status(facts, &PreviewRef::of(preview), Stage::Pending, why));
}

pub fn running(facts: &Facts, draft: &mut Draft, preview: &Preview, run: &Run) {
    let status = status(
        facts,
        &PreviewRef::of(preview),
        Stage::Running,
        &format!("It is run {}, in Job {}.", run.number, run.job),
    );
    update(draft, preview, PreviewStatus { run: Some(run.number), ..status });
}

/// Marks the Preview as failed without starting a run.
pub fn refuse(facts: &Facts, draft: &mut Draft, preview: &Preview, reason: Reason, why: &str) {
    let status = status(facts, &PreviewRef::of(preview), Stage::Finished(RunResult::Failed(reason)), why);
    update(draft, preview, PreviewStatus { finished_at: Some(Time(facts.now)), ..status });
}

/// The status is written before the ledger. Otherwise an interrupted reconcile would run the Preview again.
pub fn record_result(facts: &Facts, draft: &mut Draft, kind: &RunKind, run: &PastRun) {
    let (Some(preview), Some(result)) = (kind.preview(), run.result.clone()) else { return };
    if result == RunResult::Withdrawn
        || !facts.observed.requests.previews.iter().any(|observed| PreviewRef::of(observed) == *preview)
    {
        return;
    }
    let done =
        format!("Read it with `{}`.", facts.observed.name.command(&format!("plan --run {}", run.number)));
    let status = PreviewStatus {
        run: Some(run.number),
        finished_at: Some(Time(facts.now)),
        plan: run.plan.clone(),
        ..status(facts, preview, Stage::Finished(result), run.message.as_deref().unwrap_or(&done))
    };
    draft.answered_previews.insert(preview.name.clone());
    draft.emit(RequestEffect::WritePreviewStatus { preview: preview.clone(), status: Box::new(status) });
}

fn status(facts: &Facts, preview: &PreviewRef, stage: Stage, message: &str) -> PreviewStatus {
    let reason = match &stage {
        Stage::Pending => "Pending".into(),
        Stage::Running => "Running".into(),
        Stage::Finished(result) => result.to_string(),
    };
    let reason_and_message = (&*reason, &*text::line(message, 3000));
    PreviewStatus {
        observed_generation: preview.generation,
        conditions: vec![condition(
            &[],
            "Ready",
            matches!(stage, Stage::Finished(RunResult::Succeeded)),
            reason_and_message,
            preview.generation,
            facts.now,
        )],
        ..PreviewStatus::default()
    }
}

fn update(draft: &mut Draft, preview: &Preview, status: PreviewStatus) {
    let reason_and_message = |status: &PreviewStatus| {
        status.conditions.first().map(|ready| (ready.reason.clone(), ready.message.clone()))
    };
    draft.answered_previews.extend(preview.metadata.name.clone());
    if preview.current_status().and_then(reason_and_message) != reason_and_message(&status) {
        draft.defer(RequestEffect::WritePreviewStatus {
            preview: PreviewRef::of(preview),
            status: Box::new(status),
        });
    }
}
