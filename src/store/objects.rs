//! Reading and writing objects without overwriting other writers' changes.

use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::{ByteString, NamespaceResourceScope};
use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Error, Result};
use crate::api::names::{self, ObjectName};

pub trait Object:
    Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + Serialize + DeserializeOwned
{
}

impl<K> Object for K where
    K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>
        + Clone
        + Debug
        + Serialize
        + DeserializeOwned
{
}

pub fn api<K: Object>(client: &Client, namespace: &str) -> Api<K> {
    Api::namespaced(client.clone(), namespace)
}

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(names::CONTROLLER.into()), ..PatchParams::default() }
}

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(names::CONTROLLER.into()), ..PostParams::default() }
}

/// Nothing exists under an invalid name.
pub async fn get<K: Object>(client: &Client, name: &ObjectName) -> Result<Option<K>> {
    if !name.is_valid() {
        return Ok(None);
    }
    Ok(api(client, &name.namespace).get_opt(&name.name).await?)
}

/// Lists all pages.
pub async fn list<K: Clone + Debug + DeserializeOwned>(api: &Api<K>, params: ListParams) -> Result<Vec<K>> {
    list_in_pages(api, params.limit(200)).await
}

/// `params` has the size of a page.
pub async fn list_in_pages<K: Clone + Debug + DeserializeOwned>(
    api: &Api<K>,
    mut params: ListParams,
) -> Result<Vec<K>> {
    let mut all = Vec::new();
    loop {
        let page = api.list(&params).await?;
        all.extend(page.items);
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(all);
        }
    }
}

pub async fn create<K: Object>(client: &Client, object: &K) -> Result<K> {
    Ok(api(client, &object.namespace().unwrap_or_default()).create(&post_params(), object).await?)
}

pub enum Found<K> {
    Created(K),
    Existing(K),
}

/// For an object that is unlikely to exist. A quota refuses the create even if the object exists, so any
/// refusal is followed by a get.
pub async fn create_or_get<K: Object>(client: &Client, object: &K) -> Result<Found<K>> {
    match create(client, object).await {
        Err(error @ (Error::LostRace | Error::Refused { .. })) => {
            get(client, &ObjectName::of(object.meta())).await?.map(Found::Existing).ok_or(error)
        }
        result => result.map(Found::Created),
    }
}

/// For an object that is likely to exist, so a get precedes the create.
pub async fn ensure<K: Object>(client: &Client, object: &K) -> Result<()> {
    if get::<K>(client, &ObjectName::of(object.meta())).await?.is_none() {
        create(client, object).await?;
    }
    Ok(())
}

/// A merge patch of an object that was just seen, so its absence is a lost race.
pub async fn merge<K: Object>(client: &Client, name: &ObjectName, patch: &Value) -> Result<K> {
    let result = api(client, &name.namespace).patch(&name.name, &patch_params(), &Patch::Merge(patch)).await;
    result.map_err(Error::from).map_err(|error| if error.is_not_found() { Error::LostRace } else { error })
}

/// A merge patch that applies only if the object is still exactly as `seen`.
pub async fn merge_unchanged<K: Object>(client: &Client, seen: &K, mut patch: Value) -> Result<K> {
    patch["metadata"]["resourceVersion"] = json!(seen.resource_version());
    merge(client, &ObjectName::of(seen.meta()), &patch).await
}

/// Compare-and-swap on a Secret's data. Others' changes to its metadata do not count as a change.
pub async fn swap(client: &Client, seen: &Secret, data: &BTreeMap<String, ByteString>) -> Result<Secret> {
    swap_with_metadata(client, seen, data, &json!({})).await
}

/// As [`swap`], and merges `metadata` in the same write.
pub async fn swap_with_metadata(
    client: &Client,
    seen: &Secret,
    data: &BTreeMap<String, ByteString>,
    metadata: &Value,
) -> Result<Secret> {
    let mut seen = seen.clone();
    for _ in 0..10 {
        match merge_unchanged(client, &seen, json!({"data": replacing(&seen, data), "metadata": metadata}))
            .await
        {
            Err(Error::LostRace) => {}
            done => return done,
        }
        let now = get::<Secret>(client, &ObjectName::of(&seen.metadata)).await?;
        seen = now.filter(|now| now.uid() == seen.uid() && now.data == seen.data).ok_or(Error::LostRace)?;
    }
    Err(Error::LostRace)
}

/// Writes `wanted`'s data to the `seen` Secret, or creates the Secret if none was seen.
pub async fn put(client: &Client, seen: Option<&Secret>, wanted: &Secret) -> Result<Secret> {
    match seen {
        None => create(client, wanted).await,
        Some(seen) if seen.data == wanted.data => Ok(seen.clone()),
        Some(seen) => swap(client, seen, wanted.data.as_ref().unwrap_or(&BTreeMap::new())).await,
    }
}

/// The `data` of a merge patch that leaves the Secret with exactly `data`.
fn replacing(secret: &Secret, data: &BTreeMap<String, ByteString>) -> Value {
    let removed = secret.data.iter().flatten().map(|(key, _)| (key.clone(), Value::Null));
    removed.chain(data.iter().map(|(key, value)| (key.clone(), json!(value)))).collect()
}

/// An object that is already gone counts as deleted.
pub async fn delete<K: Object>(client: &Client, name: &ObjectName, params: &DeleteParams) -> Result<()> {
    match api::<K>(client, &name.namespace).delete(&name.name, params).await.map_err(Error::from) {
        Err(error) if !error.is_not_found() => Err(error),
        _ => Ok(()),
    }
}

pub async fn remove<K: Object>(client: &Client, name: &ObjectName) -> Result<()> {
    delete::<K>(client, name, &DeleteParams::background()).await
}

/// Deletes by UID, so a delayed request never deletes a newer object of the same name.
pub async fn remove_same<K: Object>(client: &Client, seen: &K) -> Result<()> {
    let same = Preconditions { uid: seen.meta().uid.clone(), resource_version: None };
    delete::<K>(client, &ObjectName::of(seen.meta()), &DeleteParams::background().preconditions(same)).await
}

pub fn secret(metadata: ObjectMeta, type_: &str, key: &str, value: Vec<u8>) -> Secret {
    Secret {
        metadata,
        type_: Some(type_.into()),
        data: Some([(key.into(), ByteString(value))].into()),
        ..Secret::default()
    }
}
