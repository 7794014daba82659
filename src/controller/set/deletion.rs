//! Deleting a set. Its members stay, unless it has `deleteMembers`; only then has it a finalizer.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, CustomResourceExt, ResourceExt};

use super::observed::Hold;
use crate::api::names::SET_FINALIZER;
use crate::api::{ConfigurationSet, SetReason};
use crate::controller::reporting::patches;
use crate::store::meta::Meta;
use crate::store::{Error, Result, members};
use crate::text;

fn has_finalizer(set: &ConfigurationSet) -> bool {
    set.finalizers().iter().any(|finalizer| finalizer == SET_FINALIZER)
}

/// For a set that is not being deleted.
pub async fn update_finalizer(client: &Client, set: &ConfigurationSet) -> Result<()> {
    match (set.spec.delete_members, has_finalizer(set)) {
        (true, false) => patches::add_finalizer(client, set, SET_FINALIZER).await,
        (false, true) => patches::remove_finalizer(client, set, SET_FINALIZER).await,
        _ => Ok(()),
    }
}

/// Returns what the deletion waits for. `None` once the controller has let go of the set.
pub async fn finish(client: &Client, set: &ConfigurationSet) -> Result<Option<Hold>> {
    if !has_finalizer(set) {
        return Ok(None);
    }
    let namespace = set.namespace().unwrap_or_default();
    let mut left = Vec::new();
    // Deleting the CRD deletes every set, and is never meant to destroy anything.
    if set.spec.delete_members && !is_crd_deleted(client).await? {
        left = members::list(client, &namespace).await?;
        left.retain(|member| member.set == set.metadata.name);
    }
    if left.is_empty() {
        return patches::remove_finalizer(client, set, SET_FINALIZER).await.map(|()| None);
    }
    let mut refusal = None;
    for member in left.iter().filter(|member| !member.is_deleted) {
        match members::delete(client, &namespace, member).await {
            Err(Error::Refused { message, .. }) => {
                refusal = refusal.or(Some(format!("{}: {message}", member.name)))
            }
            // The member's change enqueues the set again.
            Err(Error::LostRace) => {}
            result => result?,
        }
    }
    let names = Vec::from_iter(left.iter().map(|member| &member.name));
    let waiting = format!("It waits for its members to be deleted: {}.", text::list(&names, 5));
    let way_out = "To keep them, unset spec.deleteMembers.";
    Ok(Some(match refusal {
        Some(refusal) => {
            Hold::new(SetReason::MemberBlocked, format!("{} {way_out}", text::sentence(&refusal)))
        }
        None => Hold::new(SetReason::Deleting, waiting),
    }))
}

async fn is_crd_deleted(client: &Client) -> Result<bool> {
    let crd = Api::<Meta<CustomResourceDefinition>>::all(client.clone())
        .get_opt(ConfigurationSet::crd_name())
        .await?;
    Ok(crd.is_none_or(|crd| crd.metadata.deletion_timestamp.is_some()))
}
