//! The messages that wait for one Notifier: a Secret in the controller's namespace, with a key for each.
//!
//! Reconciles add keys and the Notifier's reconcile removes keys. All use merge patches, so none conflict.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;

use super::{Error, Result, objects};
use crate::api::names::{NOTIFIER, ObjectName};
use crate::model::notification::Notification;
use serde_json::json;

const TYPE: &str = "terraform.core.oam.dev/outbox";

/// An empty outbox.
pub fn secret(notifier: &ObjectName, home: &str) -> Secret {
    let ObjectName { namespace, name } = notifier.outbox(home);
    let annotations = Some([(NOTIFIER.into(), notifier.to_string())].into());
    let metadata =
        ObjectMeta { namespace: Some(namespace), name: Some(name), annotations, ..ObjectMeta::default() };
    Secret { metadata, type_: Some(TYPE.into()), ..Secret::default() }
}

pub async fn add(
    client: &Client,
    notifier: &ObjectName,
    home: &str,
    notification: &Notification,
) -> Result<()> {
    let json = ByteString(serde_json::to_vec(notification).unwrap_or_default());
    let name = notifier.outbox(home);
    let data = BTreeMap::from([(notification.key(), json)]);
    match objects::merge::<Secret>(client, &name, &json!({"data": data})).await {
        // The Notifier has not been reconciled yet, so its outbox does not exist.
        Err(Error::LostRace) => {
            objects::create(client, &Secret { data: Some(data), ..secret(notifier, home) }).await
        }
        result => result,
    }
    .map(drop)
}

/// Oldest first, each with its key and its size. `None` is a message that cannot be decoded.
pub fn messages(outbox: &Secret) -> Vec<(&str, usize, Option<Notification>)> {
    let entries = outbox.data.iter().flatten();
    entries.map(|(key, json)| (key.as_str(), json.0.len(), serde_json::from_slice(&json.0).ok())).collect()
}

pub async fn remove(client: &Client, outbox: &ObjectName, keys: &[&str]) -> Result<Secret> {
    let data: BTreeMap<_, _> = keys.iter().map(|key| (key, ())).collect();
    objects::merge(client, outbox, &json!({"data": data})).await
}
