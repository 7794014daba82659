//! The gates that every run passes before its Job is created.
//!
//! They are tried in the order of [`GATES`], and status names the first that is closed. To add one,
//! write a function and list it there.

use std::time::Duration;

use super::candidate::{Candidate, RunSpec};
use super::doubt::Doubts;
use super::{guardrails, pods, unrecorded};
use crate::api::names::RECONCILE;
use crate::api::{Operation, Reason, Writes};
use crate::controller::configuration::decide::approval;
use crate::controller::configuration::decide::desired::dependencies;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::halt::{Blocked, Failed, Halt, Step, Waiting};
use crate::controller::configuration::decide::state::lock::{self, LockStatus};
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::slots::{Class, Turn};
use crate::model::ledger::{Failure, Ledger};

const GATES: &[(Stage, Gate)] = &[
    (Stage::Inputs, not_suspended),
    (Stage::Inputs, references_exist),
    (Stage::Inputs, dependencies_ready),
    (Stage::Inputs, spec_valid),
    (Stage::Inputs, allowed_by_policy),
    (Stage::Consent, not_held),
    (Stage::Consent, nothing_unrecorded),
    (Stage::Consent, no_dependants),
    (Stage::Consent, plan_approved),
    (Stage::Consent, no_foreign_lock),
    (Stage::Consent, room_for_state),
    (Stage::Timing, window_open),
    (Stage::Timing, retry_due),
    (Stage::Timing, state_copied),
    (Stage::Timing, lock_released),
    (Stage::Timing, no_earlier_pod),
    (Stage::Timing, no_upstream_job),
    (Stage::Queue, slot_granted),
];

/// Nothing tells a Configuration that another's state has gone.
const STORAGE_RECHECK: Duration = Duration::from_secs(30);

type Gate = fn(&GateContext) -> Step;

/// What a closed gate waits for. A new gate takes the stage whose description fits it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Stage {
    /// The spec, or something that it refers to. While such a gate is closed no run is wanted at all, so one
    /// whose pod has trouble starting is withdrawn.
    Inputs,
    /// A person or another program, who has to act first.
    Consent,
    /// Time to pass, or a pod to end.
    Timing,
    /// A slot among the runs that may go at once. It comes last, so that no slot goes to a run that cannot use it.
    Queue,
}

/// A run at the gates, and what they may look at.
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

/// Proof that every gate was open. No Job can be created without one.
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
    for (stage, gate) in GATES {
        gate(&context).map_err(|halt| Closed { stage: *stage, halt })?;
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
    /// The digest of the run, if it would change something. Failures and approvals belong to one.
    fn attempt(&self) -> Option<&str> {
        let spec = self.candidate.spec.as_ref().ok()?;
        spec.operation.writes_state().then_some(&spec.attempt)
    }

    /// Whether a run like this one has made a plan, which waits.
    fn has_planned(&self) -> bool {
        self.attempt().is_some() && self.attempt() == self.ledger.sync.waiting_plan()
    }
}

/// A deletion goes on while the Configuration is suspended.
fn not_suspended(it: &GateContext) -> Step {
    let is_suspended = it.facts.seen.configuration.as_ref().is_some_and(|it| it.spec.suspend == Some(true));
    if is_suspended && it.candidate.operation != Operation::Destroy && !it.facts.is_deleted() {
        return Err(Waiting::new(Reason::Suspended, "A run is due, but spec.suspend is set.").into());
    }
    Ok(())
}

/// The Provider, and the Secrets and ConfigMaps that the spec names.
fn references_exist(it: &GateContext) -> Step {
    match &it.candidate.spec {
        Err(missing @ Halt::Waiting(_)) => Err(missing.clone()),
        Ok(_) | Err(_) => Ok(()),
    }
}

fn dependencies_ready(it: &GateContext) -> Step {
    Ok(it.candidate.dependencies.clone()?)
}

fn spec_valid(it: &GateContext) -> Step {
    it.candidate.spec.as_ref().map(drop).map_err(Halt::clone)
}

fn allowed_by_policy(it: &GateContext) -> Step {
    Ok(it.candidate.spec.as_ref().map_or(Ok(()), |spec| guardrails::may_run(it.facts, spec))?)
}

/// After a cancelled or a targeted run.
fn not_held(it: &GateContext) -> Step {
    let (Some(hold), Ok(spec)) = (&it.ledger.sync.hold, &it.candidate.spec) else { return Ok(()) };
    if hold.operation != spec.operation || hold.recipe != it.ledger.key.digest(&spec.work.recipe) {
        return Ok(());
    }
    let command = it.facts.seen.name.command("run");
    let message = format!(
        "{} No run starts until an input changes, or you ask for one with `{command}`.",
        hold.message
    );
    Err(Blocked::new(hold.reason, message).into())
}

fn nothing_unrecorded(it: &GateContext) -> Step {
    Ok(unrecorded::may_go_on(it.facts, it.ledger, it.candidate.operation)?)
}

fn no_dependants(it: &GateContext) -> Step {
    if it.candidate.operation == Operation::Destroy {
        dependencies::no_dependants(it.facts)?;
    }
    Ok(())
}

/// Only a run can make a plan, so the first passes. It stops after planning if its plan needs approval.
fn plan_approved(it: &GateContext) -> Step {
    let Some(plan) = it.ledger.runs.plan.as_ref().filter(|_| it.has_planned()) else { return Ok(()) };
    if let Some(rejection) = it.ledger.runs.current_rejection() {
        let command = it.facts.seen.name.command("run");
        let message =
            format!("{rejection} It is not offered again until it changes, or you ask with `{command}`.");
        return Err(Blocked::new(Reason::Rejected, message).into());
    }
    let approved = approval::approved_plan(it.facts, it.ledger, &approval::approvals(it.facts, it.ledger));
    let needs_approval =
        |id: &&str| it.ledger.sync.awaiting_approval().is_some() && approved.as_deref() != Some(id);
    let Some(id) = plan.id.as_deref().filter(needs_approval) else { return Ok(()) };
    let doubt = it
        .candidate
        .spec
        .as_ref()
        .ok()
        .and_then(|spec| Doubts::about(it.facts, it.ledger, spec).explain(plan));
    let why = if let Some(doubt) = &doubt {
        doubt
    } else if it.candidate.operation == Operation::Destroy {
        "The destroy needs approval"
    } else if it.candidate.operation.writes() == Writes::State {
        "The change to the state needs approval"
    } else {
        "The plan needs approval"
    };
    let mut message = format!(
        "{why} ({plan}{}). Read it in Secret {}. {}",
        plan.origin(),
        it.facts.report_secret(),
        guardrails::how_to_approve(it.facts, it.ledger, id)
    );
    if plan.uses_plantimestamp {
        message += " The module calls plantimestamp(). While its value reaches a resource or an output, each plan \
                    differs from the one that was approved, and asks again. Use timestamp() there instead.";
    }
    Err(Waiting::new(Reason::AwaitingApproval, message).into())
}

fn no_foreign_lock(it: &GateContext) -> Step {
    match it.lock {
        LockStatus::Held(waiting) => Err(waiting.clone().into()),
        LockStatus::Free | LockStatus::BeingReleased(_) => Ok(()),
    }
}

/// A run that has begun always gets to save its state, so the limit can hold only before one.
fn room_for_state(context: &GateContext) -> Step {
    let (used, limit) =
        (context.facts.seen.namespace_bytes >> 20, context.facts.settings.state_mib_per_namespace);
    let is_in_secrets = context.candidate.spec.as_ref().is_ok_and(|spec| spec.backend.is_none());
    if context.candidate.operation != Operation::Apply || !is_in_secrets || used < limit {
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

/// A run plans at any time, and stops after that if no window is open.
fn window_open(it: &GateContext) -> Step {
    if it.has_planned() && it.candidate.operation.writes() == Writes::Infrastructure {
        guardrails::may_apply_now(it.facts, it.ledger)?;
    }
    Ok(())
}

fn retry_due(it: &GateContext) -> Step {
    let failure = it.ledger.sync.failure().filter(|failure| Some(&*failure.attempt) == it.attempt());
    let Some(&Failure { count, at, reason, ref message, .. }) = failure else { return Ok(()) };
    if reason == Reason::PolicyDenied {
        let message = format!(
            "{message} It is tried again when an input or a policy changes, or you ask with `{}`.",
            it.facts.seen.name.command("run")
        );
        return Err(Failed { reason, message, attempts: count, retry_at: None }.into());
    }
    if it.facts.settings.upstream.retry_limit().is_some_and(|limit| count > limit) {
        let message =
            format!("{message} The retries are used up. Change an input, or set the annotation {RECONCILE}.");
        return Err(Failed { reason, message, attempts: u32::MAX, retry_at: None }.into());
    }
    let due = after(at, it.facts.settings.retry_delay(count));
    if it.facts.now < due {
        let message =
            format!("{message} Attempt {} starts at {due:.0}, or when an input changes.", count + 1);
        return Err(Failed { reason, message, attempts: count, retry_at: Some(due) }.into());
    }
    Ok(())
}

fn state_copied(it: &GateContext) -> Step {
    if it.candidate.operation.edits_state()
        && it.ledger.history.is_behind
        && it.ledger.state.in_secrets().is_some()
    {
        return Err(Waiting::new(
            Reason::Queued,
            "The state is not changed until the history has a copy of it.",
        )
        .into());
    }
    Ok(())
}

fn lock_released(it: &GateContext) -> Step {
    Ok(it.lock.free()?)
}

fn no_earlier_pod(it: &GateContext) -> Step {
    Ok(lock::no_pod_left(it.facts)?)
}

fn no_upstream_job(it: &GateContext) -> Step {
    Ok(pods::no_upstream_job(it.facts)?)
}

fn slot_granted(it: &GateContext) -> Step {
    if it.facts.seen.turn == Turn::Granted {
        return Ok(());
    }
    let Settings { max_runs, max_runs_per_namespace, .. } = it.facts.settings;
    let message = format!(
        "Waiting for its turn: {max_runs} runs go at once, and {max_runs_per_namespace} for one namespace. \
         The last few are for namespaces that have no run."
    );
    Err(Waiting { slot: Some(Class::of(it.candidate.operation)), ..Waiting::new(Reason::Queued, message) }
        .into())
}

#[cfg(test)]
mod tests;
