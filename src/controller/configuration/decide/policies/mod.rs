//! What policies and windows mean for a run: whether it may start, and what it must then keep to.
//!
//! | When | A reconcile calls |
//! |---|---|
//! | at the gates | [`may_run`], [`may_apply_now`], [`how_to_approve`] |
//! | as a run starts | [`for_run`], [`has_checks`], [`digest`] |
//! | while it runs | [`digest`], to see whether they have changed, and [`checks::run_outside_checks`] |

pub mod checks;

use super::approval;
use super::candidate::RunSpec;
use super::decision::halt::{Blocked, Waiting};
use super::facts::Facts;
use crate::api::names::{APPROVE, ObjectName};
use crate::api::{Operation, PolicyEffect, Reason};
use crate::model::ledger::{Ledger, Run};
use crate::model::policy::usage::Usage;
use crate::model::policy::{results, schedule};
use crate::model::run::inputs::{PolicyRules, WindowRule};
use crate::model::run::rules::Writes;

/// What can be judged with no pod. The run's image must be, since a run in a hostile one cannot be trusted to.
pub fn may_run(facts: &Facts, spec: &RunSpec) -> Result<(), Blocked> {
    let denial = || {
        results::denial(
            &Usage::of_spec(&spec.work.recipe.source, spec.work.image.as_deref()).judge(&spec.rule_sets),
        )
    };
    facts
        .policies_with(spec.other_provider.as_ref())
        .why_broken()
        .or_else(denial)
        .map_or(Ok(()), |why| Err(Blocked::new(Reason::PolicyDenied, why)))
}

/// For a plan that has been made.
pub fn may_apply_now(facts: &Facts, ledger: &Ledger) -> Result<(), Waiting> {
    let schedules = facts.policies.schedules();
    let is_emergency = approval::emergency_plan(&approval::approvals(facts, ledger)).is_some();
    let Some(why) = schedule::why_closed(&schedules, facts.now).filter(|_| !is_emergency) else {
        return Ok(());
    };
    let plan = ledger.runs.plan.as_ref().map(|it| format!(" ({it}{})", it.origin())).unwrap_or_default();
    let command = facts.observed.name.command("approve --emergency");
    let message = format!("The plan waits{plan}. {why} In an emergency, run `{command}`.");
    let recheck_at = schedule::next_opening(&schedules, facts.now).map(|it| it.start);
    Err(Waiting { recheck_at, ..Waiting::new(Reason::WaitingForWindow, message) })
}

/// Sentences on why a policy asks for approval, and how to give it to the plan with this `id`.
pub fn how_to_approve(facts: &Facts, ledger: &Ledger, id: &str) -> String {
    let found = ledger.runs.plan.as_ref().map_or(&[][..], |it| &it.policy_results);
    let demands = results::describe(found, |it| it.enforced() == Some(PolicyEffect::RequireApproval));
    let command = facts.observed.name.command("approve");
    let how = match approval::quorum(facts, ledger).map(|it| it.missing.join(" ")) {
        None => format!("To go ahead, run `{command}`, or set the annotation {APPROVE}={id}."),
        Some(missing) if facts.observed.namespace.is_deleted => format!(
            "{missing} No Approval can be made in a namespace that is being deleted. Have the policy changed, or \
             set spec.deleteResource to false, which keeps the infrastructure and its state."
        ),
        Some(missing) => format!(
            "{missing} To give one, run `{command}`. Only a proven name counts, so the annotation does not."
        ),
    };
    demands.map(|it| format!("{how} It is required by {it}")).unwrap_or(how)
}

/// Checks and previews are kept to what may be used, but to no window.
pub fn for_run(facts: &Facts, ledger: &Ledger, run: &Run, spec: &RunSpec) -> PolicyRules {
    let schedules = facts.policies.schedules();
    let is_timed = run.operation().writes() == Writes::Infrastructure && !schedules.is_empty();
    let window = is_timed.then(|| WindowRule {
        opening: schedule::next_opening(&schedules, facts.now),
        emergency: approval::emergency_plan(&run.approvals),
    });
    let rejection =
        ledger.runs.rejection.as_ref().filter(|_| run.operation().writes() == Writes::Infrastructure);
    PolicyRules { rule_sets: spec.rule_sets.clone(), window, rejected: rejection.map(|it| it.plan.clone()) }
}

/// Whether the run would hand its plan to outside checks.
pub fn has_checks(spec: &RunSpec) -> bool {
    let has_plan =
        !spec.operation().edits_state() && !matches!(spec.operation(), Operation::Check | Operation::Show);
    has_plan && spec.rule_sets.iter().any(|it| !it.checks.is_empty())
}

/// It changes with any policy or window that holds for a run. `None` if there are none.
pub fn digest(facts: &Facts, ledger: &Ledger, other_provider: Option<&ObjectName>) -> Option<String> {
    facts.policies_with(other_provider).content().map(|it| ledger.key.digest(&it))
}
