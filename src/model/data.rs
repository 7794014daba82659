//! The data of Secrets and ConfigMaps.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::names::ObjectName;

/// The most data that a Secret can hold.
pub const MAX_SECRET: usize = 1024 * 1024;

/// The content of a Secret or a ConfigMap.
pub type Data = BTreeMap<String, Vec<u8>>;

pub fn data_of(secret: &Secret) -> Data {
    secret.data.iter().flatten().map(|(key, value)| (key.clone(), value.0.clone())).collect()
}

pub fn bytes<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

/// The limit for each field of the spec. Decoded, an entry may take a hundred times the size of its text.
pub const MAX_ENTRIES: usize = 10_000;

pub fn is_connection_of(secret: &Secret, owner: &ObjectName) -> bool {
    owner.connection_labels().iter().all(|(key, value)| secret.labels().get(key) == Some(value))
}

/// The content of files by their path.
pub type Files = BTreeMap<String, ByteString>;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum DataKind {
    Secret,
    ConfigMap,
}

/// The text of a file that a person may have saved, unless it is blank.
pub fn text_of<'a>(files: &'a Files, path: &str) -> Option<&'a str> {
    let text = std::str::from_utf8(&files.get(path)?.0).ok()?;
    Some(text.trim_start_matches('\u{feff}').trim()).filter(|text| !text.is_empty())
}
