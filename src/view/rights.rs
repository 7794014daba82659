//! What a person may do to a Configuration. The API server is asked, and still authorizes each request.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, Resource};
use serde::Serialize;

use super::cluster::Cluster;
use super::error::Result;
use super::plan::waiting_id;
use super::review::{anonymous_approval, has_named_approvers};
use crate::api::Configuration;
use crate::api::names::ObjectName;

/// For each action, the right that is missing. `None` if it is allowed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Missing {
    /// Asking for a run, cancelling and suspending.
    steer: Option<String>,
    approve: Option<String>,
    /// Without this right, an approval is anonymous.
    reject: Option<String>,
    r#override: Option<String>,
    reveal: Option<String>,
}

pub async fn missing(cluster: &Cluster, configuration: &Configuration) -> Result<Missing> {
    let name = ObjectName::of(&configuration.metadata);
    let group = Configuration::group(&());
    let on_it = |verb| missing_right(cluster, verb, &group, "configurations", &name);
    let any = name.beside("");
    let secret = configuration.connection_secret().unwrap_or(name.beside(""));
    let (steer, approve, r#override, create, reveal) = tokio::try_join!(
        on_it("patch"),
        on_it("approve"),
        on_it("override"),
        missing_right(cluster, "create", &group, "approvals", &any),
        missing_right(cluster, "get", "", "secrets", &secret),
    )?;
    let answer = approve.or(create);
    let may_annotate = match waiting_id(configuration) {
        _ if answer.is_none() || steer.is_some() || has_named_approvers(configuration) => false,
        Some(id) => cluster.would_accept(configuration, anonymous_approval(id)).await,
        None => true,
    };
    Ok(Missing {
        approve: if may_annotate { None } else { answer.clone() },
        r#override: answer.clone().or(r#override),
        reject: answer,
        steer,
        reveal,
    })
}

/// `object` has no name if the verb takes none.
async fn missing_right(
    cluster: &Cluster,
    verb: &str,
    group: &str,
    resource: &str,
    object: &ObjectName,
) -> Result<Option<String>> {
    let attributes = ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        namespace: Some(object.namespace.clone()),
        name: Some(object.name.clone()),
        ..ResourceAttributes::default()
    };
    let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let answer = Api::all(cluster.client.clone()).create(&Default::default(), &review).await?;
    let what = format!("{resource}/{}", object.name);
    let right = format!("{verb} {} in namespace {}", what.trim_end_matches('/'), object.namespace);
    let is_allowed = answer.status.is_some_and(|status| status.allowed);
    Ok(if is_allowed { None } else { Some(right) })
}
