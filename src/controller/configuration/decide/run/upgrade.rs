//! Carrying a failure, or a plan that awaits approval, across an upgrade of the controller.
//!
//! Both belong to an attempt, whose digest covers the controller's image and its defaults for pods.
//! An upgrade changes those, and would otherwise run every such Configuration again at once.

use super::candidate::RunSpec;
use super::doubt::Doubts;
use crate::api::Reason;
use crate::controller::configuration::decide::facts::Facts;
use crate::model::inputs::{Inputs, Work};
use crate::model::ledger::{Failure, LastAttempt, Ledger};

pub fn carry_over(facts: &Facts, ledger: &mut Ledger, spec: &RunSpec) {
    let image = &facts.settings.image;
    if ledger.sync.image.replace(image.clone()).as_ref() == Some(image) {
        return;
    }
    let is_the_same = |last: &&Inputs| {
        // The commit that dependencies have passed is no part of an attempt.
        let work = Work { revision: spec.work.revision.clone(), ..last.work.clone() };
        (last.operation, &work, last.timeout) == (spec.operation, &spec.work, spec.timeout)
            && last.guard.rule_sets == spec.rule_sets
            && last.external.as_ref().map(|it| &it.backend) == spec.backend.as_ref()
    };
    let Some(last) = facts.seen.last_inputs.as_ref().filter(is_the_same) else { return };
    let approval = Doubts::about(facts, ledger, spec).rule(spec.approval).policy;
    match &mut ledger.sync.last_attempt {
        LastAttempt::AwaitingApproval { attempt } | LastAttempt::WaitingForWindow { attempt }
            if last.approval.policy == approval =>
        {
            attempt.clone_from(&spec.attempt)
        }
        // A new image or new defaults may be just what a pod needs in order to start.
        LastAttempt::Failed(Failure { reason: Reason::PodNotStarting | Reason::JobRejected, .. }) => {}
        LastAttempt::Failed(failure) => failure.attempt.clone_from(&spec.attempt),
        LastAttempt::AwaitingApproval { .. } | LastAttempt::WaitingForWindow { .. } | LastAttempt::None => {}
    }
}
