//! Writing a run's record, which the runner and the controller may try at the same time.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;
use serde_json::json;

use super::document::Document;
use super::{Result, objects};
use crate::api::names::URGENT;
use crate::model::run::record::{Creation, Record};

/// The prefix of the keys that [`append`] adds.
const CREATED: &str = "created-";

/// The record, with all that has been appended to it.
pub fn read(secret: &Secret) -> Result<Record> {
    let mut record = Record::from_secret(secret)?;
    let appended = secret.data.iter().flatten().filter(|(key, _)| key.starts_with(CREATED));
    let lists =
        appended.map(|(_, json)| serde_json::from_slice::<Vec<Creation>>(&json.0).unwrap_or_default());
    record.add_created(lists.flatten());
    Ok(record)
}

/// Adds resources to the record's `unrecorded` without sending the rest again. Fails if the Secret has
/// changed since `seen`. The next [`replace`] removes the appended keys.
pub async fn append(client: &Client, seen: &Secret, created: &[Creation]) -> Result<Secret> {
    let key = format!("{CREATED}{:06}", seen.data.as_ref().map_or(0, BTreeMap::len));
    let json = ByteString(json!(created).to_string().into_bytes());
    objects::merge_unchanged(client, seen, json!({"data": {key: json}})).await
}

/// Compare-and-swap. Watches carry no data, so an annotation says whether anyone waits for the
/// controller to read the new record.
pub async fn replace(client: &Client, seen: &Secret, record: &Record) -> Result<Secret> {
    let data = record.to_secret(ObjectMeta::default())?.data.unwrap_or_default();
    if seen.data.as_ref() == Some(&data) {
        return Ok(seen.clone());
    }
    let is_urgent =
        record.outcome.is_some() || record.unsaved.is_some() || record.pieces > 1 || record.awaits_checks;
    objects::swap_with_metadata(
        client,
        seen,
        &data,
        &json!({"annotations": {URGENT: is_urgent.then_some("true")}}),
    )
    .await
}
