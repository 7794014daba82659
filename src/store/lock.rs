//! Taking and releasing a state's lock.

use json_patch::jsonptr::PointerBuf;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use kube::api::Patch;
use serde_json::{Value, json};

use super::{Error, Result, objects};
use crate::api::names::ObjectName;
use crate::model::state::Location;
use crate::model::state::lock::{INFO, Info, Lock, NOT_SAVED};

const HOLDER: &str = "/spec/holderIdentity";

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
    let take = [
        json!({"op": "test", "path": HOLDER, "value": null}),
        json!({"op": "add", "path": HOLDER, "value": info.id}),
        json!({"op": "add", "path": annotation(INFO), "value": json!(info).to_string()}),
    ];
    if try_without_reading(client, location, take).await {
        return Ok(None);
    }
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
    let give_back = [
        json!({"op": "test", "path": HOLDER, "value": id}),
        json!({"op": "remove", "path": HOLDER}),
        json!({"op": "remove", "path": annotation(INFO)}),
    ];
    if try_without_reading(client, location, give_back).await {
        return Ok(());
    }
    let patch =
        json!({"metadata": {"annotations": {INFO: null, NOT_SAVED: null}}, "spec": {"holderIdentity": null}});
    patch_if_held(client, location, id, patch).await
}

pub async fn record_not_saved(
    client: &Client,
    location: &Location,
    id: &str,
    why: Option<&str>,
) -> Result<()> {
    patch_if_held(client, location, id, json!({"metadata": {"annotations": {NOT_SAVED: why}}})).await
}

/// Patches the Lease in one request, assuming its usual state. On failure, the caller reads the Lease.
async fn try_without_reading(client: &Client, location: &Location, operations: [Value; 3]) -> bool {
    let is_saved = json!({"op": "test", "path": annotation(NOT_SAVED), "value": null});
    let Ok(patch) = serde_json::from_value(operations.into_iter().chain([is_saved]).collect()) else {
        return false;
    };
    let api = objects::api::<Lease>(client, &location.namespace);
    let name = location.lease().name;
    api.patch(&name, &objects::patch_params(), &Patch::<()>::Json(patch)).await.is_ok()
}

fn annotation(key: &str) -> String {
    PointerBuf::from_tokens(["metadata", "annotations", key]).to_string()
}

async fn patch_if_held(client: &Client, location: &Location, id: &str, patch: Value) -> Result<()> {
    let lease: Option<Lease> = objects::get(client, &location.lease()).await?;
    if let Some(lease) = lease.filter(|lease| Lock::of(lease).is_some_and(|lock| lock.id == id)) {
        objects::merge_unchanged(client, &lease, patch).await?;
    }
    Ok(())
}
