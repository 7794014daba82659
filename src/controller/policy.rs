//! The ConfigurationPolicy's reconciler. Its status is for people: Configurations judge a policy themselves.

use std::time::Duration;

use kube::Api;

use super::reporting::condition::condition;
use super::reporting::patches;
use super::runtime::clock;
use super::runtime::context::Context;
use crate::api::names::ObjectName;
use crate::api::{ConfigurationPolicy, ConfigurationPolicyStatus};
use crate::model::policy::Policy;
use crate::store::Result;
use crate::text;

pub async fn reconcile(context: &Context, name: &ObjectName) -> Result<Option<Duration>> {
    let Some(object) = Api::<ConfigurationPolicy>::all(context.client.clone()).get_opt(&name.name).await?
    else {
        return Ok(None);
    };
    let policy = Policy::new(&object);
    let (reason, message) = match (&policy.problem, policy.is_enforced()) {
        (None, true) => ("Enforced", "It holds for the Configurations that it selects.".into()),
        (None, false) => ("Auditing", "It reports what it finds, and holds nothing up.".into()),
        (Some(problem), true) => {
            ("InvalidSpec", format!("{problem} No Configuration that it selects can run."))
        }
        (Some(problem), false) => ("InvalidSpec", format!("{problem} It is ignored, since it only audits.")),
    };
    let (before, generation) = (object.status.clone().unwrap_or_default(), object.metadata.generation);
    let story = (reason, &*text::line(&message, 1000));
    let condition =
        |type_, holds: bool| condition(&before.conditions, type_, holds, story, generation, clock::now());
    let stalled = policy.problem.as_ref().map(|_| condition("Stalled", true));
    let status = ConfigurationPolicyStatus {
        observed_generation: generation,
        conditions: [condition("Ready", stalled.is_none())].into_iter().chain(stalled).collect(),
    };
    if status != before {
        patches::write_status(&context.client, &object, &status).await?;
    }
    Ok(None)
}
