//! The state's lock: the Lease that Terraform's `kubernetes` backend takes.

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::state::Location;
use super::{Error, Result, objects};
use crate::api::names::ObjectName;

const INFO: &str = "app.terraform.io/lock-info";
/// Why the holder cannot store its state. It is told here because the cause may well be that
/// Secrets, and so the record, cannot be written.
pub const NOT_SAVED: &str = "terraform.core.oam.dev/state-not-saved";

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub id: String,
    pub info: Info,
    pub not_saved: Option<String>,
}

/// Terraform's description of a lock's holder, which it shows to whoever is kept out.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Info {
    #[serde(rename = "ID")]
    pub id: String,
    pub operation: String,
    pub who: String,
    pub created: String,
    /// Present if the holder is a runner. Terraform ignores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<Runner>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Runner {
    pub configuration: ObjectName,
    pub pod: String,
    pub node: String,
}

impl Lock {
    /// As for Terraform, an empty holder is still a holder.
    pub fn of(lease: &Lease) -> Option<Self> {
        let id = lease.spec.as_ref()?.holder_identity.clone()?;
        let info = lease.annotations().get(INFO).and_then(|json| serde_json::from_str::<Info>(json).ok());
        let info = info.filter(|info| info.id == id).unwrap_or_default();
        let not_saved = lease.annotations().get(NOT_SAVED).filter(|_| info.runner.is_some()).cloned();
        Some(Self { id, info, not_saved })
    }

    pub fn holder(&self) -> String {
        let Info { who, operation, created, .. } = &self.info;
        let known = if who.is_empty() {
            "an unknown holder".into()
        } else {
            format!("{who} ({operation}, since {created})")
        };
        crate::text::line(&format!("{known}, lock ID {}", self.id), 300)
    }
}

pub fn lease(location: &Location, owner: &ObjectName) -> Lease {
    let mut metadata = owner.mark(&location.lease());
    metadata.labels.get_or_insert_default().extend(location.labels());
    Lease { metadata, spec: None }
}

pub async fn read(client: &Client, location: &Location) -> Result<Option<Lock>> {
    Ok(objects::get(client, &location.lease()).await?.as_ref().and_then(Lock::of))
}

/// Returns the other holder, if there is one.
pub async fn acquire(client: &Client, location: &Location, info: &Info) -> Result<Option<Lock>> {
    let missing =
        || Error::Refused { code: 404, message: format!("Lease {} does not exist", location.lease()) };
    let lease: Lease = objects::get(client, &location.lease()).await?.ok_or_else(missing)?;
    if let Some(lock) = Lock::of(&lease) {
        return Ok(Some(lock).filter(|lock| lock.id != info.id));
    }
    let annotations = json!({INFO: json!(info).to_string(), NOT_SAVED: null});
    let patch = json!({"metadata": {"annotations": annotations}, "spec": {"holderIdentity": info.id}});
    objects::merge_unchanged(client, &lease, patch).await.map(|_| None)
}

pub async fn release(client: &Client, location: &Location, id: &str) -> Result<()> {
    let patch =
        json!({"metadata": {"annotations": {INFO: null, NOT_SAVED: null}}, "spec": {"holderIdentity": null}});
    patch_if_held(client, location, id, patch).await
}

pub async fn note_not_saved(client: &Client, location: &Location, id: &str, why: Option<&str>) -> Result<()> {
    patch_if_held(client, location, id, json!({"metadata": {"annotations": {NOT_SAVED: why}}})).await
}

async fn patch_if_held(
    client: &Client,
    location: &Location,
    id: &str,
    patch: serde_json::Value,
) -> Result<()> {
    let lease: Option<Lease> = objects::get(client, &location.lease()).await?;
    if let Some(lease) = lease.filter(|lease| Lock::of(lease).is_some_and(|lock| lock.id == id)) {
        objects::merge_unchanged(client, &lease, patch).await?;
    }
    Ok(())
}
