//! What is going on with a Configuration, and what to do about it.

use kube::ResourceExt;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::names::{ObjectName, SET};
use crate::api::{Attention, Configuration, Reason, ReasonKind};

#[derive(Serialize)]
pub struct NextStep {
    pub what: String,
    /// The `kubectl tf` command that performs the step.
    pub verb: Option<&'static str>,
}

impl From<&str> for NextStep {
    fn from(what: &str) -> Self {
        Self { what: what.into(), verb: None }
    }
}

impl NextStep {
    pub fn with_command(self, configuration: &Configuration) -> String {
        self.verb.map(|verb| format!("{}: {}", self.what, command(configuration, verb))).unwrap_or(self.what)
    }
}

/// The summary leaves out the spec, which may hold secrets.
pub fn summary(configuration: &Configuration) -> Value {
    json!({
        "namespace": configuration.namespace(), "name": configuration.name_any(), "ready": configuration.reason() == Some(Reason::Applied),
        "reason": reason(configuration), "message": message(configuration), "next": next_step(configuration).map(|step| step.with_command(configuration)),
        "attention": attention(configuration), "attentionMessage": attention_message(configuration), "deleted": configuration.is_deleted(),
        "status": configuration.status, "connectionSecret": configuration.connection_secret(),
    })
}

/// `Pending` until the controller has seen the current spec.
pub fn reason(configuration: &Configuration) -> &str {
    configuration.readiness().map_or("Pending", |ready| &ready.reason)
}

pub fn message(configuration: &Configuration) -> Option<&str> {
    configuration.readiness().map(|ready| ready.message.as_str())
}

pub fn is_drifted(configuration: &Configuration) -> bool {
    configuration.condition("Drifted").is_some_and(|condition| condition.status == "True")
}

pub fn attention(configuration: &Configuration) -> Option<Attention> {
    configuration.status.as_ref()?.attention
}

pub fn attention_message(configuration: &Configuration) -> Option<&str> {
    configuration.status.as_ref()?.attention_message.as_deref()
}

/// [`attention_message`], unless the message of `Ready` says the same.
pub fn further_message(configuration: &Configuration) -> Option<&str> {
    attention_message(configuration)
        .filter(|why| message(configuration).is_none_or(|message| !message.contains(why)))
}

/// The number of the run that failed, if `Ready` is about something else by now.
fn earlier_failure(configuration: &Configuration) -> Option<u32> {
    let is_reported = configuration
        .reason()
        .is_some_and(|reason| matches!(reason.kind(), ReasonKind::Failed | ReasonKind::Blocked));
    if is_reported || attention(configuration) == Some(Attention::MissingReference) {
        return None;
    }
    configuration.status.as_ref()?.failed_run
}

/// For every screen of a Configuration that is deleted.
pub fn deletion_notice(configuration: &Configuration) -> Option<&'static str> {
    let is_kept = configuration.spec.delete_resource == Some(false)
        || configuration.is_forced()
        || configuration.reason() == Some(Reason::Released);
    configuration.is_deleted().then_some(
        match (configuration.metadata.deletion_timestamp.is_some(), is_kept) {
            (true, true) => "This Configuration is deleted. Its infrastructure is kept.",
            (true, false) => "This Configuration is deleted. All of its infrastructure is to be destroyed.",
            (false, true) => "Its module is gone from the repository. Its infrastructure is kept.",
            (false, false) => {
                "Its module is gone from the repository. All of its infrastructure is to be destroyed."
            }
        },
    )
}

/// One short sentence. [`message`] has the details.
pub fn headline(configuration: &Configuration) -> &'static str {
    use Reason::*;
    match configuration.reason() {
        None => "The controller has not seen the latest change yet.",
        Some(Applied) if attention(configuration) == Some(Attention::Failed) => {
            "The last drift check failed, so it is not known whether the infrastructure matches the module."
        }
        Some(Applied) if attention(configuration) == Some(Attention::MissingReference) => {
            "It is applied, but something that it refers to is missing."
        }
        Some(Applied) if is_drifted(configuration) => "The infrastructure no longer matches the module.",
        Some(Queued | Applying | Destroying) if earlier_failure(configuration).is_some() => {
            "A run failed, and it is being tried again."
        }
        Some(AwaitingApproval) if earlier_failure(configuration).is_some() => {
            "A run failed, and the plan of the next is waiting for approval."
        }
        Some(Suspended) if earlier_failure(configuration).is_some() => "A run failed, and it is suspended.",
        Some(AwaitingApproval) if configuration.is_deleted() => {
            "Nothing is destroyed until the plan is approved."
        }
        Some(DependencyNotReady) if attention(configuration) == Some(Attention::MissingReference) => {
            "Something that it refers to is missing."
        }
        Some(Applied) => "The infrastructure matches the module.",
        Some(Queued) => "A run is waiting for its turn.",
        Some(Applying) => "A run is under way.",
        Some(Destroying) => "The run that destroys it is under way. It plans first.",
        Some(AwaitingApproval) => "A plan is waiting for approval.",
        Some(AwaitingRollout) => "No commit has reached its stage yet.",
        Some(WaitingForWindow) => "A plan is waiting for its change window.",
        Some(PolicyDenied) => "A policy forbids this change.",
        Some(Rejected) => "The plan was rejected.",
        Some(Suspended) => "A run is due, but it is suspended.",
        Some(ProviderNotReady | ReferenceNotFound) => "Something that it refers to is missing.",
        Some(DependencyNotReady) => "It is waiting for another Configuration.",
        Some(StateLocked) => "Someone else holds the state's lock.",
        Some(DeletionProtected) => "It is deleted, but protected from being destroyed.",
        Some(Destroyed | Released) => "The controller is done with it.",
        Some(Moving | Moved) => "It is moving to another name.",
        Some(SourceFailed | MergeConflict) => "The module cannot be fetched.",
        Some(InitFailed | PlanFailed) => "The last run could not make a plan.",
        Some(ApplyFailed | DestroyFailed) => "The last run failed.",
        Some(Interrupted | TimedOut | Cancelled) => "The last run was cut short.",
        Some(PartiallyApplied) => "Only a part of the module is applied.",
        Some(JobRejected | PodNotStarting) => "Its run cannot start.",
        Some(InvalidSpec | DependencyCycle) => "The spec has to be corrected.",
        Some(StateMissing | StateConflict) => "The state is not as it was left, so nothing runs.",
        Some(StateNotSaved) => "The state cannot be saved.",
        Some(UnrecordedResources) => "A killed run may have made resources that the state lacks.",
        Some(SecretConflict) => "The outputs cannot be published.",
    }
}

pub fn command(configuration: &Configuration, verb: &str) -> String {
    ObjectName::of(&configuration.metadata).command(verb)
}

pub fn next_step(configuration: &Configuration) -> Option<NextStep> {
    use Reason::*;
    let step = |what: &str, verb| Some(NextStep { what: what.into(), verb: Some(verb) });
    let Some(reason) = configuration.reason() else {
        return Some("If this lasts, check the controller: kubectl tf doctor".into());
    };
    match reason {
        Applied if attention(configuration) == Some(Attention::MissingReference) => {
            Some("Restore what is named above. Until then no run or check can start.".into())
        }
        Applied if is_drifted(configuration) => {
            step(&format!("See what differs with `{}`, and apply it", command(configuration, "plan")), "run")
        }
        Applied
            if configuration
                .condition("Drifted")
                .is_some_and(|condition| condition.reason == "CheckFailed") =>
        {
            step("See why the check failed", "logs --check")
        }
        Applied => None,
        UnrecordedResources => step("Import or delete the resources that are named above, and go on", "run"),
        Queued | StateNotSaved | SecretConflict | InvalidSpec | DeletionProtected | ReferenceNotFound
        | JobRejected | PodNotStarting => Some(
            if reason == Queued {
                "Nothing; it goes on by itself."
            } else {
                "Mend what is named above; it then goes on by itself."
            }
            .into(),
        ),
        Destroyed | Released => Some("See whose finalizers keep it, in its metadata.".into()),
        Applying | Destroying => step("Follow the run", "logs -f"),
        ProviderNotReady => Some("Create or mend the Provider: kubectl get providers -A -o wide".into()),
        DependencyNotReady if configuration.is_deleted() => Some(
            format!(
                "See what depends on it: kubectl tf tree -n {}",
                configuration.namespace().unwrap_or_default()
            )
            .as_str()
            .into(),
        ),
        DependencyNotReady | DependencyCycle => step("See its dependencies", "tree"),
        AwaitingApproval => step("Review the plan and approve it", "approve"),
        AwaitingRollout => {
            let set = configuration.labels().get(SET)?;
            let command = format!("kubectl tf status --set {set} -n {}", configuration.namespace()?);
            Some(format!("See what its stage waits for: {command}").as_str().into())
        }
        WaitingForWindow | PolicyDenied => step("See what its policies ask", "policy explain"),
        StateLocked => step("If the holder has died, release the lock", "state unlock"),
        Cancelled if configuration.is_deleted() => step("Destroy the rest", "run"),
        Cancelled | PartiallyApplied => step("Carry out the rest", "run"),
        Rejected => step("Edit it, or have the same plan offered again", "run"),
        Moving => Some("Annotate both Configurations as is said above, or run kubectl tf move again.".into()),
        Moved => Some("Delete it.".into()),
        Suspended => step("Let it run", "resume"),
        SourceFailed | MergeConflict | InitFailed | PlanFailed | ApplyFailed | DestroyFailed
        | Interrupted | TimedOut => step("Read the engine's output", "logs"),
        StateMissing | StateConflict => step("Look for a copy to restore", "state history"),
    }
}
