//! The gates that a run passes before its Job is created.
//!
//! The gates are checked in the order of [`GATES`], and the status names the first closed gate.
//! [`crate::model::run::rules`] lists the gates that apply only to some kinds of run.

use std::time::Duration;

use super::pods;
use crate::api::Reason;
use crate::api::names::RECONCILE;
use crate::controller::configuration::decide::approval::doubt::Doubts;
use crate::controller::configuration::decide::candidate::{Candidate, RunSpec};
use crate::controller::configuration::decide::decision::halt::{Blocked, Failed, Halt, Step, Waiting};
use crate::controller::configuration::decide::desired::dependencies;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::state::lock::{self, LockStatus};
use crate::controller::configuration::decide::{approval, policies, unrecorded};
use crate::controller::configuration::slots::{Priority, SlotGrant};
use crate::controller::settings::Settings;
use crate::model::ledger::{Failure, Ledger};
use crate::model::run::kind::RunKind;
use crate::model::run::rules::{Gate, Writes};

const EVERY_RUN: Option<Gate> = None;

const GATES: &[(Stage, Option<Gate>, Check)] = &[
    (Stage::Inputs, Some(Gate::Suspend), not_suspended),
    (Stage::Inputs, EVERY_RUN, references_exist),
    (Stage::Inputs, Some(Gate::Dependencies), dependencies_ready),
    (Stage::Inputs, EVERY_RUN, spec_valid),
    (Stage::Inputs, EVERY_RUN, allowed_by_policy),
    (Stage::Consent, Some(Gate::Hold), not_held),
    (Stage::Consent, Some(Gate::Unrecorded), nothing_unrecorded),
    (Stage::Consent, Some(Gate::Dependants), no_dependants),
    (Stage::Consent, Some(Gate::Approval), plan_approved),
    (Stage::Consent, EVERY_RUN, no_foreign_lock),
    (Stage::Consent, Some(Gate::StorageLimit), room_for_state),
    (Stage::Timing, Some(Gate::Window), window_open),
    (Stage::Timing, Some(Gate::Backoff), retry_due),
    (Stage::Timing, Some(Gate::StateCopied), state_copied),
    (Stage::Timing, EVERY_RUN, lock_released),
    (Stage::Timing, EVERY_RUN, no_earlier_pod),
    (Stage::Timing, EVERY_RUN, no_upstream_job),
    (Stage::Queue, EVERY_RUN, slot_granted),
];

/// No watch notifies a Configuration that another Configuration's state was deleted.
const STORAGE_RECHECK: Duration = Duration::from_secs(30);

type Check = fn(&GateContext) -> Step;

/// What a closed gate waits for. A new gate belongs to the stage with the matching description.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stage {
    /// The spec, or something that the spec refers to. While such a gate is closed no run is wanted at all, so
    /// a run whose pod has trouble starting is withdrawn.
    Inputs,
    /// A person or another program, who has to act first.
    Consent,
    /// Time to pass, or a pod to end.
    Timing,
    /// A slot among the concurrent runs. This stage is last, so that no slot goes to a run that cannot start.
    Queue,
}

/// A run at the gates, and the data that the gates may read.
pub struct GateContext<'a> {
    pub facts: &'a Facts<'a>,
    pub ledger: &'a Ledger,
    pub candidate: &'a Candidate,
    pub lock: &'a LockStatus,
}

pub struct Closed {
    pub stage: Stage,
    pub halt: Halt,
}

/// Proof that every gate was open. No Job can be created without this proof.
pub struct Cleared<'a>(&'a RunSpec);

impl<'a> Cleared<'a> {
    pub fn spec(&self) -> &'a RunSpec {
        self.0
    }
}

pub fn pass<'a>(
    facts: &Facts,
    ledger: &Ledger,
    candidate: &'a Candidate,
    lock: &LockStatus,
) -> Result<Cleared<'a>, Closed> {
    let context = GateContext { facts, ledger, candidate, lock };
    for (stage, gate, check) in GATES {
        if gate.is_none_or(|gate| candidate.kind.rules().gates.contains(&gate)) {
            check(&context).map_err(|halt| Closed { stage: *stage, halt })?;
        }
    }
    candidate.spec.as_ref().map(Cleared).map_err(|halt| Closed { stage: Stage::Inputs, halt: halt.clone() })
}

/// The run that is wanted, whether or not it may start yet.
pub fn wanted<'a>(facts: &Facts, ledger: &Ledger, candidate: &'a Candidate) -> Option<&'a RunSpec> {
    match pass(facts, ledger, candidate, &LockStatus::Free) {
        Err(Closed { stage: Stage::Inputs, .. }) => None,
        Ok(_) | Err(_) => candidate.spec.as_ref().ok(),
    }
}

impl GateContext<'_> {
    /// The digest of the run. Each failure and approval belongs to one digest.
    fn attempt(&self) -> Option<&str> {
        Some(&self.candidate.spec.as_ref().ok()?.attempt)
    }

    /// Whether a run with the same digest has made a plan that is still waiting.
    fn has_planned(&self) -> bool {
        self.attempt().is_some() && self.attempt() == self.ledger.sync.waiting_plan()
    }
}

/// A deletion continues while the Configuration is suspended.
fn not_suspended(context: &GateContext) -> Step {
    let is_suspended = context
        .facts
        .observed
        .configuration
        .as_ref()
        .is_some_and(|configuration| configuration.spec.suspend == Some(true));
    if is_suspended && !context.facts.is_deleted() {
        return Err(Waiting::new(Reason::Suspended, "A run is due, but spec.suspend is set.").into());
    }
    Ok(())
}

/// The Provider, and the Secrets and ConfigMaps that the spec names.
fn references_exist(context: &GateContext) -> Step {
    match &context.candidate.spec {
        Err(missing @ Halt::Waiting(_)) => Err(missing.clone()),
        Ok(_) | Err(_) => Ok(()),
    }
}

fn dependencies_ready(context: &GateContext) -> Step {
    Ok(context.candidate.dependencies.clone()?)
}

fn spec_valid(context: &GateContext) -> Step {
    context.candidate.spec.as_ref().map(drop).map_err(Halt::clone)
}

fn allowed_by_policy(context: &GateContext) -> Step {
    Ok(context.candidate.spec.as_ref().map_or(Ok(()), |spec| policies::may_run(context.facts, spec))?)
}

/// A hold is set after a cancelled or a targeted run.
fn not_held(context: &GateContext) -> Step {
    let (Some(hold), Ok(spec)) = (&context.ledger.sync.hold, &context.candidate.spec) else { return Ok(()) };
    if hold.operation != spec.operation() || hold.recipe != context.ledger.key.digest(&spec.work.recipe) {
        return Ok(());
    }
    let command = context.facts.observed.name.command("run");
    let message = format!(
        "{} No run starts until an input changes, or you ask for one with `{command}`.",
        hold.message
    );
    Err(Blocked::new(hold.reason, message).into())
}

fn nothing_unrecorded(context: &GateContext) -> Step {
    Ok(unrecorded::may_go_on(context.facts, context.ledger)?)
}

fn no_dependants(context: &GateContext) -> Step {
    Ok(dependencies::no_dependants(context.facts)?)
}

/// Only a run can make a plan, so the first run passes, and stops after planning if the plan needs approval.
fn plan_approved(context: &GateContext) -> Step {
    if !context.has_planned() {
        return Ok(());
    }
    let Some(plan) = &context.ledger.runs.plan else { return Ok(()) };
    if let Some(rejection) = context.ledger.runs.current_rejection() {
        let command = context.facts.observed.name.command("run");
        let message =
            format!("{rejection} It is not offered again until it changes, or you ask with `{command}`.");
        return Err(Blocked::new(Reason::Rejected, message).into());
    }
    let approved = approval::approved_plan(
        context.facts,
        context.ledger,
        &approval::approvals(context.facts, context.ledger),
    );
    let needs_approval =
        |id: &&str| context.ledger.sync.awaiting_approval().is_some() && approved.as_deref() != Some(id);
    let Some(id) = plan.id.as_deref().filter(needs_approval) else { return Ok(()) };
    let doubt = context
        .candidate
        .spec
        .as_ref()
        .ok()
        .and_then(|spec| Doubts::about(context.facts, context.ledger, spec).explain(plan));
    let why = if let Some(doubt) = &doubt {
        doubt
    } else if context.candidate.kind == RunKind::Destroy {
        "The destroy needs approval"
    } else if context.candidate.kind.operation().writes() == Writes::State {
        "The change to the state needs approval"
    } else {
        "The plan needs approval"
    };
    let mut message = format!(
        "{why} ({plan}{}). Read it in Secret {}. {}",
        plan.origin(),
        context.facts.report_secret(),
        policies::how_to_approve(context.facts, context.ledger, id)
    );
    if plan.uses_plantimestamp {
        message += " The module calls plantimestamp(). While its value reaches a resource or an output, each plan \
                    differs from the one that was approved, and asks again. Use timestamp() there instead.";
    }
    Err(Waiting::new(Reason::AwaitingApproval, message).into())
}

fn no_foreign_lock(context: &GateContext) -> Step {
    match context.lock {
        LockStatus::Held(waiting) => Err(waiting.clone().into()),
        LockStatus::Free | LockStatus::BeingReleased(_) => Ok(()),
    }
}

/// A run that has begun can always save its state, so the limit is enforced only before a run starts.
fn room_for_state(context: &GateContext) -> Step {
    let used = context.facts.observed.namespace.state_bytes >> 20;
    let limit = context.facts.settings.state_mib_per_namespace;
    let is_in_secrets = context.candidate.spec.as_ref().is_ok_and(|spec| spec.backend.is_none());
    if !is_in_secrets || used < limit {
        return Ok(());
    }
    let message = format!(
        "The states of this namespace take {used} MiB with their copies, and the chart's backend.maxMiBPerNamespace \
         is {limit}. Nothing is applied until there is room. Move large states to another backend with spec.backend, \
         or delete Configurations."
    );
    Err(Waiting::new(Reason::JobRejected, message)
        .recheck_at(after(context.facts.now, STORAGE_RECHECK))
        .into())
}

/// A run plans at any time, and stops after planning if no window is open.
fn window_open(context: &GateContext) -> Step {
    if context.has_planned() {
        policies::may_apply_now(context.facts, context.ledger)?;
    }
    Ok(())
}

fn retry_due(context: &GateContext) -> Step {
    let failure =
        context.ledger.sync.failure().filter(|failure| Some(&*failure.attempt) == context.attempt());
    let Some(&Failure { count, at, reason, ref message, .. }) = failure else { return Ok(()) };
    if reason == Reason::PolicyDenied {
        let message = format!(
            "{message} It is tried again when an input or a policy changes, or you ask with `{}`.",
            context.facts.observed.name.command("run")
        );
        return Err(Failed { reason, message, attempts: count, retry_at: None }.into());
    }
    if context.facts.settings.upstream.retry_limit().is_some_and(|limit| count > limit) {
        let message =
            format!("{message} The retries are used up. Change an input, or set the annotation {RECONCILE}.");
        return Err(Failed { reason, message, attempts: u32::MAX, retry_at: None }.into());
    }
    let due = after(at, context.facts.settings.retry_delay(count));
    if context.facts.now < due {
        let message =
            format!("{message} Attempt {} starts at {due:.0}, or when an input changes.", count + 1);
        return Err(Failed { reason, message, attempts: count, retry_at: Some(due) }.into());
    }
    Ok(())
}

fn state_copied(context: &GateContext) -> Step {
    if context.ledger.history.is_behind && context.ledger.state.in_secrets().is_some() {
        return Err(Waiting::new(
            Reason::Queued,
            "The state is not changed until the history has a copy of it.",
        )
        .into());
    }
    Ok(())
}

fn lock_released(context: &GateContext) -> Step {
    Ok(context.lock.free()?)
}

fn no_earlier_pod(context: &GateContext) -> Step {
    Ok(lock::no_pod_left(context.facts)?)
}

fn no_upstream_job(context: &GateContext) -> Step {
    Ok(pods::no_upstream_job(context.facts)?)
}

fn slot_granted(context: &GateContext) -> Step {
    if context.facts.observed.controller.slot == SlotGrant::Granted {
        return Ok(());
    }
    let Settings { max_runs, max_runs_per_namespace, .. } = context.facts.settings;
    let message = format!(
        "Waiting for its turn: {max_runs} runs go at once, and {max_runs_per_namespace} for one namespace. \
         The last few are for namespaces that have no run."
    );
    Err(Waiting {
        slot: Some(Priority::of(context.candidate.kind.operation())),
        ..Waiting::new(Reason::Queued, message)
    }
    .into())
}

#[cfg(test)]
mod tests;
