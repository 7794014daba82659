//! The gates that every run passes before its Job is created.
//!
//! They are tried in the order of [`GATES`], and status names the first that is closed. To add one,
//! write a function and list it there.

use super::candidate::{Candidate, RunSpec};
use super::pods;
use crate::api::names::{APPROVE, RECONCILE};
use crate::api::{Operation, Reason};
use crate::controller::configuration::decide::desired::dependencies;
use crate::controller::configuration::decide::facts::{Facts, after};
use crate::controller::configuration::decide::halt::{Failed, Halt, Step, Waiting};
use crate::controller::configuration::decide::state::lock::{self, LockStatus};
use crate::controller::runtime::settings::Settings;
use crate::controller::runtime::slots::{Class, Turn};
use crate::model::ledger::{Failure, Ledger};

const GATES: &[(Stage, Gate)] = &[
    (Stage::Inputs, not_suspended),
    (Stage::Inputs, references_exist),
    (Stage::Inputs, dependencies_ready),
    (Stage::Inputs, spec_valid),
    (Stage::Consent, no_dependants),
    (Stage::Consent, plan_approved),
    (Stage::Consent, no_foreign_lock),
    (Stage::Timing, retry_due),
    (Stage::Timing, lock_released),
    (Stage::Timing, no_earlier_pod),
    (Stage::Timing, no_upstream_job),
    (Stage::Queue, slot_granted),
];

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
}

/// A deletion goes on while the Configuration is suspended.
fn not_suspended(it: &GateContext) -> Step {
    let is_suspended = it.facts.seen.configuration.as_ref().is_some_and(|it| it.spec.suspend == Some(true));
    if is_suspended && it.candidate.operation != Operation::Destroy {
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

fn no_dependants(it: &GateContext) -> Step {
    if it.candidate.operation == Operation::Destroy {
        dependencies::no_dependants(it.facts.seen)?;
    }
    Ok(())
}

/// Only a run can make a plan, so the first passes. It stops after planning if its plan needs approval.
fn plan_approved(it: &GateContext) -> Step {
    let is_waiting = it.attempt().is_some() && it.attempt() == it.ledger.sync.awaiting_approval();
    let Some(plan) = it.ledger.runs.plan.as_ref().filter(|_| is_waiting) else { return Ok(()) };
    let Some(id) = plan.id.as_deref().filter(|id| it.facts.annotation(APPROVE) != Some(id)) else {
        return Ok(());
    };
    let why = if it.ledger.state.is_unverified() {
        "The state has resources that no run of this controller has vouched for, and the plan would change things"
    } else if it.candidate.operation == Operation::Destroy {
        "The destroy needs approval"
    } else {
        "The plan needs approval"
    };
    let message = format!(
        "{why} ({plan}{}). Read it in Secret {}. To go ahead, set the annotation {APPROVE}={id}.",
        plan.origin(),
        it.facts.report_secret()
    );
    Err(Waiting::new(Reason::AwaitingApproval, message).into())
}

fn no_foreign_lock(it: &GateContext) -> Step {
    match it.lock {
        LockStatus::Held(waiting) => Err(waiting.clone().into()),
        LockStatus::Free | LockStatus::BeingReleased(_) => Ok(()),
    }
}

fn retry_due(it: &GateContext) -> Step {
    let failure = it.ledger.sync.failure().filter(|failure| Some(&*failure.attempt) == it.attempt());
    let Some(&Failure { count, at, reason, ref message, .. }) = failure else { return Ok(()) };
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
        "Waiting for its turn: {max_runs} runs go at once, and {max_runs_per_namespace} for one namespace."
    );
    Err(Waiting { slot: Some(Class::of(it.candidate.operation)), ..Waiting::new(Reason::Queued, message) }
        .into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Plan;
    use crate::controller::configuration::decide::desired::DesiredState;
    use crate::controller::configuration::observed::Observed;
    use crate::controller::configuration::simulation::World;
    use crate::model::invalid::Invalid;
    use crate::model::ledger::LastAttempt;

    struct Case {
        seen: Observed,
        ledger: Ledger,
        candidate: Candidate,
        lock: LockStatus,
    }

    fn waiting(reason: Reason) -> Waiting {
        Waiting::new(reason, "")
    }

    impl Case {
        fn attempt(&self) -> String {
            self.candidate.spec.as_ref().map(|it| it.attempt.clone()).unwrap_or_default()
        }

        fn suspend(&mut self) {
            self.seen.configuration.as_mut().unwrap().spec.suspend = Some(true);
        }

        fn await_approval(&mut self) {
            self.ledger.sync.last_attempt = LastAttempt::AwaitingApproval { attempt: self.attempt() };
            self.ledger.runs.plan = Some(Plan { id: Some("id".into()), ..Plan::default() });
        }

        fn approve(&mut self, id: &str) {
            self.await_approval();
            self.seen.configuration.as_mut().unwrap().metadata.annotations =
                Some([(APPROVE.into(), id.into())].into());
        }

        fn fail(&mut self, attempt: &str, seconds_ago: i64) {
            let at = jiff::Timestamp::from_second(-seconds_ago).unwrap();
            self.ledger.sync.fail(attempt, Reason::ApplyFailed, String::new(), at);
        }
    }

    /// What holds up an apply, a destroy and a check.
    fn held_up_by(change: fn(&mut Case)) -> [Option<Reason>; 3] {
        let world = World::applied(json!({}));
        let (seen, now) = (world.observe(), jiff::Timestamp::UNIX_EPOCH);
        let (facts, ledger) = (Facts::new(&seen, &world.settings, now), seen.ledger.clone().unwrap());
        let configuration = seen.configuration.as_ref().unwrap();
        let desired = DesiredState::of(&facts, &ledger, configuration).unwrap();
        let candidates = [
            Candidate::apply(&facts, &ledger, configuration, &desired),
            Candidate::destroy(&facts, &ledger, configuration),
            Candidate::check(&facts, &ledger, configuration, &desired),
        ];
        candidates.map(|candidate| {
            let mut case =
                Case { seen: seen.clone(), ledger: ledger.clone(), candidate, lock: LockStatus::Free };
            change(&mut case);
            let facts = Facts::new(&case.seen, &world.settings, now);
            pass(&facts, &case.ledger, &case.candidate, &case.lock).err().map(|closed| closed.halt.reason())
        })
    }

    #[test]
    fn each_gate_holds_up_the_runs_that_it_is_for() {
        use Reason::*;
        let all = |reason| [Some(reason); 3];
        let changes = |reason| [Some(reason), Some(reason), None];
        assert_eq!(held_up_by(|_| {}), [None; 3]);
        assert_eq!(held_up_by(Case::suspend), [Some(Suspended), None, Some(Suspended)]);
        assert_eq!(
            held_up_by(|it| it.candidate.spec = Err(waiting(ProviderNotReady).into())),
            all(ProviderNotReady)
        );
        assert_eq!(
            held_up_by(|it| it.candidate.dependencies = Err(waiting(DependencyNotReady))),
            all(DependencyNotReady)
        );
        assert_eq!(held_up_by(|it| it.candidate.spec = Err(Invalid::new("").into())), all(InvalidSpec));
        assert_eq!(
            held_up_by(|it| it.seen.dependants.push("app".into())),
            [None, Some(DependencyNotReady), None]
        );
        assert_eq!(held_up_by(Case::await_approval), changes(AwaitingApproval));
        assert_eq!(held_up_by(|it| it.approve("another")), changes(AwaitingApproval));
        assert_eq!(held_up_by(|it| it.approve("id")), [None; 3]);
        assert_eq!(held_up_by(|it| it.lock = LockStatus::Held(waiting(StateLocked))), all(StateLocked));
        assert_eq!(held_up_by(|it| it.fail(&it.attempt(), 9)), changes(ApplyFailed));
        assert_eq!(held_up_by(|it| it.fail(&it.attempt(), 10)), [None; 3]);
        assert_eq!(held_up_by(|it| it.fail("of other inputs", 0)), [None; 3]);
        assert_eq!(held_up_by(|it| it.lock = LockStatus::BeingReleased(waiting(Queued))), all(Queued));
        assert_eq!(
            held_up_by(|it| it.seen.pods[0].runner_state =
                crate::controller::configuration::observed::pod::RunnerState::Running),
            all(Queued)
        );
        assert_eq!(held_up_by(|it| it.seen.turn = Turn::No), all(Queued));
    }

    #[test]
    fn status_names_the_gate_that_a_user_can_do_most_about() {
        use Reason::*;
        let cases: [(fn(&mut Case), _); 5] = [
            (|it| (_, it.candidate.spec) = (it.suspend(), Err(waiting(ProviderNotReady).into())), Suspended),
            (
                |it| {
                    (it.candidate.dependencies, it.candidate.spec) =
                        (Err(waiting(DependencyNotReady)), Err(Invalid::new("").into()))
                },
                DependencyNotReady,
            ),
            (
                |it| (_, it.lock) = (it.await_approval(), LockStatus::Held(waiting(StateLocked))),
                AwaitingApproval,
            ),
            (
                |it| (_, it.lock) = (it.fail(&it.attempt(), 0), LockStatus::Held(waiting(StateLocked))),
                StateLocked,
            ),
            (|it| (_, it.seen.turn) = (it.fail(&it.attempt(), 0), Turn::No), ApplyFailed),
        ];
        for (change, expected) in cases {
            assert_eq!(held_up_by(change)[0], Some(expected));
        }
    }

    #[test]
    fn the_gates_are_listed_by_stage() {
        assert!(GATES.is_sorted_by_key(|(stage, _)| *stage));
    }
}
