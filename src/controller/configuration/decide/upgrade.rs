//! Carrying a failure, or a plan that awaits approval, across an upgrade of the controller.
//!
//! Both belong to an attempt, whose digest covers the controller's image and its defaults for pods.
//! An upgrade changes those, and would otherwise run every such Configuration again at once.

use super::Pass;
use super::intent::Intent;
use crate::api::{Approval, Reason};

pub fn carry_over(pass: &mut Pass, intent: &Intent) {
    let ledger = &mut pass.ledger;
    if ledger.image.replace(pass.settings.image.clone()).as_ref() == Some(&pass.settings.image) {
        return;
    }
    let approval = if ledger.is_unverified() { Approval::Always } else { intent.approval };
    let is_the_same = pass.seen.last_inputs.as_ref().is_some_and(|last| {
        (last.operation, &last.work, last.timeout) == (intent.operation, &intent.work, intent.timeout)
            && last.external.as_ref().map(|it| &it.backend) == intent.backend.as_ref()
            && (last.approval.policy == approval || ledger.awaiting.is_none())
    });
    if !is_the_same {
        return;
    }
    ledger.awaiting.iter_mut().for_each(|attempt| attempt.clone_from(&intent.attempt));
    // A new image or new defaults may be just what a pod needs in order to start.
    let has_run = |reason| !matches!(reason, Reason::PodNotStarting | Reason::JobRejected);
    if let Some(failure) = ledger.failure.as_mut().filter(|it| has_run(it.reason)) {
        failure.attempt.clone_from(&intent.attempt);
    }
}
