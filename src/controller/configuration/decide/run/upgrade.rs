//! Carrying a failure, or a plan that awaits approval, across an upgrade of the controller.
//!
//! Both belong to an attempt, whose digest covers the controller's image and its defaults for pods.
//! An upgrade changes the digest, and would otherwise run every such Configuration again at once.

use crate::api::Reason;
use crate::controller::configuration::decide::approval::doubt::Doubts;
use crate::controller::configuration::decide::candidate::RunSpec;
use crate::controller::configuration::decide::facts::Facts;
use crate::model::ledger::{Failure, LastAttempt, Ledger};
use crate::model::run::inputs::{Inputs, Work};

pub fn carry_over(facts: &Facts, ledger: &mut Ledger, spec: &RunSpec) {
    let image = &facts.settings.image;
    if ledger.sync.image.replace(image.clone()).as_ref() == Some(image) {
        return;
    }
    let is_the_same = |last: &&Inputs| {
        // The commit that dependencies have passed is no part of an attempt.
        let work = Work { revision: spec.work.revision.clone(), ..last.work.clone() };
        (last.operation, &work, last.limits.timeout) == (spec.operation(), &spec.work, spec.timeout)
            && last.review.policies.rule_sets == spec.rule_sets
            && last.state.external.as_ref().map(|external| &external.backend) == spec.backend.as_ref()
    };
    let Some(last) = facts.observed.runner.last_inputs.as_ref().filter(is_the_same) else { return };
    let approval = Doubts::about(facts, ledger, spec).rule(spec.approval).policy;
    match &mut ledger.sync.last_attempt {
        LastAttempt::AwaitingApproval { attempt } | LastAttempt::WaitingForWindow { attempt }
            if last.review.approval.policy == approval =>
        {
            attempt.clone_from(&spec.attempt)
        }
        // A new image or new defaults may be just what a pod needs in order to start.
        LastAttempt::Failed(Failure { reason: Reason::PodNotStarting | Reason::JobRejected, .. }) => {}
        LastAttempt::Failed(failure) => failure.attempt.clone_from(&spec.attempt),
        LastAttempt::AwaitingApproval { .. } | LastAttempt::WaitingForWindow { .. } | LastAttempt::None => {}
    }
}
