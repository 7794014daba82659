//! Approving and rejecting a plan, by its id.

use std::time::Duration;

use kube::api::{ListParams, ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::error::{Error, Result, fail};
use super::plan::{summary, unapplied_id, waiting_id};
use super::report::ReportSecret;
use super::status;
use crate::api::names::{self, APPROVE, ObjectName};
use crate::api::{Approval, ApprovalSpec, Configuration, PlanDecision};
use crate::model::run::review::{Identity, Review};
use crate::store::{self, configurations, objects};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Answer {
    Approve,
    /// Approve the plan, and let it be applied outside its change windows.
    Override,
    Reject,
}

impl Answer {
    pub fn past_tense(self) -> &'static str {
        match self {
            Self::Approve | Self::Override => "Approved",
            Self::Reject => "Rejected",
        }
    }
}

/// How the history will name whoever has answered.
pub enum Recorded {
    As(String),
    /// Holds the reason why no Approval could be created.
    Anonymously(String),
}

/// The id of the plan that can be given this answer. Fails if the id is not the `expected` one.
pub fn answerable_id<'a>(
    configuration: &'a Configuration,
    answer: Answer,
    expected: Option<&str>,
) -> Result<&'a str> {
    let id = match answer {
        Answer::Approve => waiting_id(configuration),
        Answer::Override => unapplied_id(configuration),
        // The plan's run may have started. The controller reports whether the rejection came in time.
        Answer::Reject => summary(configuration).and_then(|plan| plan.id.as_deref()),
    };
    match (id, expected) {
        (None, _) => fail(format!("no plan waits for approval; it is {}", status::reason(configuration))),
        (Some(id), Some(expected)) if id != expected => {
            fail(format!("the plan that waits is {id}, not {expected}"))
        }
        (Some(id), _) => Ok(id),
    }
}

pub fn has_named_approvers(configuration: &Configuration) -> bool {
    configuration.status.as_ref().is_some_and(|status| status.approval.is_some())
}

pub fn anonymous_approval(id: &str) -> Value {
    json!({"metadata": {"annotations": {APPROVE: id}}})
}

/// How long the controller may take to say whether a rejection has come in time.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(150);

/// The controller applies an answer only to the plan with this `id`. Fails if the opposite answer has
/// already taken effect.
pub async fn give(
    cluster: &Cluster,
    configuration: &Configuration,
    id: &str,
    given: Answer,
    comment: Option<String>,
) -> Result<Recorded> {
    let recorded = send(cluster, configuration, id, given, comment).await?;
    match given {
        Answer::Reject => confirm_rejection(cluster, configuration, id).await?,
        Answer::Approve | Answer::Override => confirm_approval(cluster, configuration, id).await?,
    }
    Ok(recorded)
}

/// The answers to one plan, as far as the person may see them. An Approval exists until the history has its copy.
pub async fn answers(cluster: &Cluster, configuration: &Configuration, id: &str) -> Result<Vec<Review>> {
    let name = ObjectName::of(&configuration.metadata);
    let api = objects::api::<Approval>(&cluster.client, &name.namespace);
    let approvals = match objects::list(&api, ListParams::default()).await.map_err(Error::from) {
        Err(Error::Forbidden(_)) => Vec::new(),
        listed => listed?,
    };
    let history = match ReportSecret::of(cluster, configuration).await {
        Err(Error::Forbidden(_)) => Vec::new(),
        report => report?.runs(),
    };
    let mut answers: Vec<_> =
        history.into_iter().flat_map(|run| run.reviews).filter(|review| review.plan == id).collect();
    for approval in approvals
        .iter()
        .filter(|approval| approval.spec.configuration == name.name && approval.spec.plan == id)
    {
        // Only the controller can tell whether admission has checked the name.
        let review = Review::of(approval, Identity::Unproven);
        if !answers.iter().any(|known| (&known.approver, known.at) == (&review.approver, review.at)) {
            answers.push(review);
        }
    }
    if answers.is_empty() && configuration.annotation(APPROVE) == Some(id) {
        answers.push(Review::by_annotation(id));
    }
    Ok(answers)
}

/// A rejection that was there first always wins.
async fn confirm_approval(cluster: &Cluster, before: &Configuration, id: &str) -> Result {
    let name = ObjectName::of(&before.metadata);
    // The right to approve does not need the right to list.
    let answers =
        objects::list(&objects::api::<Approval>(&cluster.client, &name.namespace), ListParams::default())
            .await;
    let rejects = |answer: &Approval| {
        answer.spec.reject == Some(true) && answer.spec.configuration == name.name && answer.spec.plan == id
    };
    let is_rejected = answers.is_ok_and(|answers| answers.iter().any(rejects))
        || configurations::get(&cluster.client, &name)
            .await?
            .is_some_and(|now| decision(&now, id) == Some(PlanDecision::Rejected));
    if is_rejected {
        fail(format!("plan {id} has been rejected, so this approval does not count"))
    } else {
        Ok(())
    }
}

async fn confirm_rejection(cluster: &Cluster, before: &Configuration, id: &str) -> Result {
    let name = ObjectName::of(&before.metadata);
    let deadline = tokio::time::Instant::now() + PATIENCE;
    while tokio::time::Instant::now() < deadline {
        let now = configurations::get(&cluster.client, &name).await?;
        match now.map_or(Some(PlanDecision::Approved), |now| decision_since(before, &now, id)) {
            Some(PlanDecision::Rejected) => return Ok(()),
            Some(PlanDecision::Approved) => {
                return fail(format!(
                    "too late: plan {id} was approved, and its apply had begun. To stop what is left of it: {}",
                    status::command(before, "cancel")
                ));
            }
            None => tokio::time::sleep(POLL).await,
        }
    }
    fail(format!(
        "the rejection is stored, but the controller has yet to confirm it: {}",
        status::command(before, "status")
    ))
}

fn decision(configuration: &Configuration, id: &str) -> Option<PlanDecision> {
    summary(configuration).filter(|plan| plan.id.as_deref() == Some(id))?.decision
}

/// A plan that no longer waits counts as rejected, unless a run has applied something since `before`.
fn decision_since(before: &Configuration, now: &Configuration, id: &str) -> Option<PlanDecision> {
    if summary(now).is_some_and(|plan| plan.id.as_deref() == Some(id)) {
        return decision(now, id);
    }
    let known = before.runs().first().map(|run| run.number);
    let mut later = now.runs().iter().filter(|run| Some(run.number) > known);
    Some(if later.any(|run| run.result.is_some() && run.may_have_changed_something()) {
        PlanDecision::Approved
    } else {
        PlanDecision::Rejected
    })
}

async fn send(
    cluster: &Cluster,
    configuration: &Configuration,
    id: &str,
    given: Answer,
    comment: Option<String>,
) -> Result<Recorded> {
    let flag = |wanted| (given == wanted).then_some(true);
    let kind = ApprovalSpec {
        emergency: flag(Answer::Override),
        reject: flag(Answer::Reject),
        ..ApprovalSpec::default()
    };
    let may_annotate = given == Answer::Approve && !has_named_approvers(configuration);
    match create_approval(cluster, configuration, id, comment, kind).await {
        Ok(who) => Ok(Recorded::As(who)),
        // Nothing can be created in a namespace that is being deleted.
        Err(refusal @ store::Error::Refused { code: 403 | 404, .. }) if may_annotate => {
            match cluster.patch(configuration, anonymous_approval(id)).await {
                Ok(()) => Ok(Recorded::Anonymously(refusal.to_string())),
                Err(_) => Err(Error::Forbidden(refusal.to_string())),
            }
        }
        Err(refusal @ store::Error::Refused { code: 403, .. }) => Err(Error::Forbidden(refusal.to_string())),
        Err(error) => Err(error.into()),
    }
}

/// Creates an Approval that is otherwise like `kind`, and returns the name that the cluster knows the user by.
async fn create_approval(
    cluster: &Cluster,
    configuration: &Configuration,
    id: &str,
    comment: Option<String>,
    kind: ApprovalSpec,
) -> store::Result<String> {
    let user = cluster.user().await?;
    let name = ObjectName::of(&configuration.metadata);
    let spec = ApprovalSpec {
        configuration: name.name.clone(),
        plan: id.into(),
        approver: user.username.unwrap_or_default(),
        groups: user
            .groups
            .into_iter()
            .flatten()
            .filter(|group| group.len() <= 256)
            .take(ApprovalSpec::MAX_GROUPS)
            .collect(),
        comment,
        ..kind
    };
    let metadata = ObjectMeta {
        namespace: Some(name.namespace),
        generate_name: Some(format!("{}-", names::fit(&name.name, 50))),
        ..ObjectMeta::default()
    };
    Ok(objects::create(&cluster.client, &Approval { metadata, spec }).await?.spec.approver)
}
