//! Writing the status and the finalizers of a user's object.
//!
//! Each is a JSON patch with no `resourceVersion`, so it cannot conflict with a user's edit. Each
//! tests the UID first, so it cannot land on a successor of the same name.

use std::collections::BTreeMap;

use kube::api::Patch;
use kube::core::Request;
use kube::{Client, Resource, ResourceExt};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::store::meta::Meta;
use crate::store::objects::{self, Object};
use crate::store::{Error, Result};

/// Returns the object as stored after the patch.
pub async fn write_status<K: Resource<DynamicType = ()>>(
    client: &Client,
    object: &K,
    status: &impl Serialize,
) -> Result<Box<RawValue>> {
    #[derive(Deserialize)]
    struct Stored {
        status: Option<BTreeMap<String, IgnoredAny>>,
    }
    let patch = patch_with_uid_test(object, [json!({"op": "add", "path": "/status", "value": status})])?;
    let request = Request::new(K::url_path(&(), object.namespace().as_deref()))
        .patch_subresource("status", &object.name_any(), &objects::patch_params(), &patch)
        .map_err(kube::Error::BuildRequest)?;
    let json: Box<RawValue> = client.request(request).await.map_err(map_not_found_to_lost_race)?;
    let stored: Stored = serde_json::from_str(json.get()).map_err(kube::Error::SerdeError)?;
    // Just after the CRD is upgraded, an API server may still prune by the old schema.
    stored
        .status
        .is_some_and(|status| status.contains_key("conditions"))
        .then_some(json)
        .ok_or(Error::LostRace)
}

pub async fn add_finalizer<K: Object>(client: &Client, object: &K, finalizer: &str) -> Result<()> {
    set_finalizers(client, object, [object.finalizers(), &[finalizer.to_owned()]].concat()).await
}

pub async fn remove_finalizer<K: Object>(client: &Client, object: &K, finalizer: &str) -> Result<()> {
    let others = object.finalizers().iter().filter(|other| *other != finalizer).cloned().collect();
    set_finalizers(client, object, others).await
}

/// A `test` for null passes if the field is absent.
async fn set_finalizers<K: Object>(client: &Client, object: &K, finalizers: Vec<String>) -> Result<()> {
    let seen = object.meta();
    let patch = patch_with_uid_test(
        object,
        [
            json!({"op": "test", "path": "/metadata/deletionTimestamp", "value": seen.deletion_timestamp}),
            json!({"op": "test", "path": "/metadata/finalizers", "value": seen.finalizers}),
            json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers}),
        ],
    )?;
    let api = objects::api::<Meta<K>>(client, &object.namespace().unwrap_or_default());
    api.patch(&object.name_any(), &objects::patch_params(), &patch)
        .await
        .map(drop)
        .map_err(map_not_found_to_lost_race)
}

fn patch_with_uid_test(
    object: &impl Resource,
    operations: impl IntoIterator<Item = Value>,
) -> Result<Patch<()>> {
    let same_object = json!({"op": "test", "path": "/metadata/uid", "value": object.uid()});
    let operations = std::iter::once(same_object).chain(operations).collect();
    let patch = serde_json::from_value::<json_patch::Patch>(operations).map_err(kube::Error::SerdeError)?;
    Ok(Patch::Json(patch))
}

fn map_not_found_to_lost_race(error: kube::Error) -> Error {
    Some(Error::from(error)).filter(|error| !error.is_not_found()).unwrap_or(Error::LostRace)
}
