//! What policies and windows mean for a run: whether the run may start, and which rules apply to it.
//!
//! | When | A reconcile calls |
//! |---|---|
//! | at the gates | [`may_run`], [`may_apply_now`], [`how_to_approve`] |
//! | as a run starts | [`for_run`], [`has_checks`], [`digest`] |
//! | during a run | [`digest`], to detect a change of the policies, and [`checks::run_outside_checks`] |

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
use crate::model::run::rules::{Shows, Writes};

/// Checks the rules that need no pod. The run's image must be checked here: a run in a hostile image cannot
/// be trusted to check itself.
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

/// Whether the windows allow an existing plan to be applied now.
pub fn may_apply_now(facts: &Facts, ledger: &Ledger) -> Result<(), Waiting> {
    let schedules = facts.policies.schedules();
    let is_emergency = approval::emergency_plan(&approval::approvals(facts, ledger)).is_some();
    let why = match schedule::why_closed(&schedules, facts.now) {
        Some(why) if !is_emergency => why,
        _ => return Ok(()),
    };
    let plan =
        ledger.runs.plan.as_ref().map(|plan| format!(" ({plan}{})", plan.origin())).unwrap_or_default();
    let command = facts.observed.name.command("approve --emergency");
    let message = format!("The plan waits{plan}. {why} In an emergency, run `{command}`.");
    let recheck_at = schedule::next_opening(&schedules, facts.now).map(|opening| opening.start);
    Err(Waiting { recheck_at, ..Waiting::new(Reason::WaitingForWindow, message) })
}

/// Sentences on why a policy requires approval, and how to approve the plan with this `id`.
pub fn how_to_approve(facts: &Facts, ledger: &Ledger, id: &str) -> String {
    let found = ledger.runs.plan.as_ref().map_or(&[][..], |plan| &plan.policy_results);
    let demands = results::describe(found, |result| result.enforced() == Some(PolicyEffect::RequireApproval));
    let command = facts.observed.name.command("approve");
    let how = match approval::quorum(facts, ledger).map(|quorum| quorum.missing.join(" ")) {
        None => format!("To go ahead, run `{command}`, or set the annotation {APPROVE}={id}."),
        Some(missing) if facts.observed.namespace.is_deleted => format!(
            "{missing} No Approval can be made in a namespace that is being deleted. Have the policy changed, or \
             set spec.deleteResource to false, which keeps the infrastructure and its state."
        ),
        Some(missing) => format!(
            "{missing} To give one, run `{command}`. Only a proven name counts, so the annotation does not."
        ),
    };
    demands.map(|demands| format!("{how} It is required by {demands}")).unwrap_or(how)
}

/// Checks and previews are subject to the rules on what may be used, but not to windows.
pub fn for_run(facts: &Facts, ledger: &Ledger, run: &Run, spec: &RunSpec) -> PolicyRules {
    let schedules = facts.policies.schedules();
    let is_timed = run.operation().writes() == Writes::Infrastructure && !schedules.is_empty();
    let window = is_timed.then(|| WindowRule {
        opening: schedule::next_opening(&schedules, facts.now),
        emergency: approval::emergency_plan(&run.approvals),
    });
    let rejected = if run.operation().writes() == Writes::Infrastructure {
        ledger.runs.rejection.as_ref().map(|rejection| rejection.plan.clone())
    } else {
        None
    };
    PolicyRules { rule_sets: spec.rule_sets.clone(), window, rejected }
}

/// Whether the run would hand its plan to outside checks.
pub fn has_checks(spec: &RunSpec) -> bool {
    let has_plan = spec.operation().shows() == Shows::Plan && spec.operation() != Operation::Check;
    has_plan && spec.rule_sets.iter().any(|rule_set| !rule_set.checks.is_empty())
}

/// A digest of all policies and windows that apply to a run. `None` if there are none.
pub fn digest(facts: &Facts, ledger: &Ledger, other_provider: Option<&ObjectName>) -> Option<String> {
    facts.policies_with(other_provider).content().map(|content| ledger.key.digest(&content))
}
