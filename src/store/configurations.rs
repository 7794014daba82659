//! Reading Configurations so that what cannot be decoded affects only its own object.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry};
use kube::api::{ListParams, ObjectMeta, VersionMatch};
use kube::{Api, Client, Resource};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::{Result, meta, objects};
use crate::api::json::count_values;
use crate::api::names::{ObjectName, RECONCILE, SET};
use crate::api::{Configuration, ConfigurationSpec};
use crate::model::data::MAX_ENTRIES;

#[derive(Clone, Debug, Deserialize, Serialize, Resource)]
#[resource(inherit = Configuration)]
pub struct Undecoded {
    #[serde(deserialize_with = "metadata")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: BTreeMap<String, Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// Of `managedFields`, keeps only the last managers to write the spec and the `reconcile` annotation.
fn metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    struct Managed<'a> {
        #[serde(borrow, default, rename = "managedFields")]
        entries: Vec<Entry<'a>>,
    }
    #[derive(Deserialize)]
    struct Entry<'a> {
        manager: Option<String>,
        time: Option<String>,
        #[serde(borrow, rename = "fieldsV1")]
        fields: Option<&'a RawValue>,
    }
    let json = Box::<RawValue>::deserialize(deserializer)?;
    let entries =
        serde_json::from_str::<Managed>(json.get()).map(|managed| managed.entries).unwrap_or_default();
    let last_owner = |field: &str| {
        let key = format!("\"f:{field}\"");
        let owners =
            entries.iter().filter(|entry| entry.fields.is_some_and(|fields| fields.get().contains(&key)));
        let manager = owners.max_by_key(|entry| &entry.time)?.manager.clone();
        Some(ManagedFieldsEntry {
            manager,
            fields_v1: Some(FieldsV1(field.into())),
            ..ManagedFieldsEntry::default()
        })
    };
    Ok(ObjectMeta {
        managed_fields: Some(["spec", RECONCILE].into_iter().filter_map(last_owner).collect()),
        ..meta::slim(&*json).map_err(D::Error::custom)?
    })
}

impl Undecoded {
    pub fn spec(&self) -> &BTreeMap<String, Box<RawValue>> {
        &self.spec
    }

    /// For a view of many Configurations. Of the spec, only the connection Secret is decoded.
    pub fn decode_status(mut self) -> Configuration {
        self.spec.retain(|field, _| field == "writeConnectionSecretToRef");
        self.metadata.annotations = None;
        self.decode()
    }

    pub fn decode(self) -> Configuration {
        let Self { metadata, spec, status } = self;
        let status = status.filter(|json| count_values(json.get(), usize::MAX) <= MAX_ENTRIES);
        let mut spec = decode_spec(spec);
        // A member whose spec is replaced must not take the newest commit before its set has noticed.
        if metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(SET)) {
            spec.git.get_or_insert_default().rollout.get_or_insert_default();
        }
        Configuration {
            metadata,
            spec,
            status: status.and_then(|json| serde_json::from_str(json.get()).ok()),
        }
    }
}

/// Fields that cannot be decoded are left out, and named in `unreadable`.
pub fn decode_spec(mut fields: BTreeMap<String, Box<RawValue>>) -> ConfigurationSpec {
    let is_too_large = |name: &String, value: &mut Box<RawValue>| {
        // The values of these two stay text.
        let depth = if matches!(name.as_str(), "variable" | "JobEnv") { 1 } else { usize::MAX };
        count_values(value.get(), depth) > MAX_ENTRIES
    };
    let mut unreadable: Vec<_> = fields.extract_if(.., is_too_large).map(|(name, _)| name).collect();
    let spec = read(&fields).unwrap_or_else(|| {
        let is_unreadable =
            |name: &String, value: &mut Box<RawValue>| read(&BTreeMap::from([(name, value)])).is_none();
        unreadable.extend(fields.extract_if(.., is_unreadable).map(|(name, _)| name));
        read(&fields).unwrap_or_default()
    });
    ConfigurationSpec { unreadable, ..spec }
}

fn read(fields: &impl Serialize) -> Option<ConfigurationSpec> {
    serde_json::from_slice(&serde_json::to_vec(fields).ok()?).ok()
}

pub async fn get(client: &Client, name: &ObjectName) -> Result<Option<Configuration>> {
    Ok(objects::get(client, name).await?.map(Undecoded::decode))
}

pub fn decode(json: &RawValue) -> Option<Configuration> {
    serde_json::from_str(json.get()).ok().map(Undecoded::decode)
}

/// Naming a version lets the API server answer from its cache, three times as fast as from etcd.
pub fn cached(params: ListParams) -> ListParams {
    params.at("1").matching(VersionMatch::NotOlderThan)
}

/// Decodes little of each Configuration, and so can afford large pages.
pub async fn list_statuses(
    client: &Client,
    namespace: Option<&str>,
    params: ListParams,
    mut keep: impl FnMut(Configuration) -> Option<Configuration>,
) -> Result<Vec<Configuration>> {
    let decode = Undecoded::decode_status;
    // When nothing has changed for a while, the cache serves only the first page, hence the large limit.
    match list_pages(client, namespace, cached(params.clone().limit(10_000)), decode, &mut keep).await {
        // etcd may have compacted the cache's version away.
        Err(super::Error::Refused { code: 410, .. }) => {
            list_pages(client, namespace, params.limit(500), decode, keep).await
        }
        listed => listed,
    }
}

/// Holds one page at a time, and of the rest only what `keep` returns. `None` is all namespaces.
pub async fn list<T>(
    client: &Client,
    namespace: Option<&str>,
    params: ListParams,
    keep: impl FnMut(Configuration) -> Option<T>,
) -> Result<Vec<T>> {
    list_pages(client, namespace, params.limit(50), Undecoded::decode, keep).await
}

async fn list_pages<T>(
    client: &Client,
    namespace: Option<&str>,
    mut params: ListParams,
    decode: impl Fn(Undecoded) -> Configuration,
    mut keep: impl FnMut(Configuration) -> Option<T>,
) -> Result<Vec<T>> {
    let api: Api<Undecoded> =
        namespace.map_or_else(|| Api::all(client.clone()), |namespace| objects::api(client, namespace));
    let mut kept = Vec::new();
    loop {
        let page = api.list(&params).await?;
        kept.extend(page.items.into_iter().map(&decode).filter_map(&mut keep));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_may_have_any_number_of_entries_but_a_field_that_is_decoded_may_not() {
        let many = vec![serde_json::json!({"key": "a"}); MAX_ENTRIES];
        let spec = serde_json::json!({"variable": {"v": many}, "runner": {"tolerations": many}});
        let json = serde_json::json!({"metadata": {}, "spec": spec}).to_string();
        let spec = serde_json::from_str::<Undecoded>(&json).unwrap().decode().spec;
        assert_eq!(spec.unreadable, ["runner"]);
        assert_eq!(spec.variable.unwrap()["v"].to_tree(), serde_json::json!(many));
    }

    #[test]
    fn a_field_that_cannot_be_decoded_is_named_and_the_others_still_count() {
        let deep = "{\"a\":".repeat(5000) + "1" + &"}".repeat(5000);
        let json = format!(
            r#"{{"metadata": {{"name": "c", "managedFields": [{{"fieldsV1": {deep}}}]}}, "status": {{"runs": 1}},
                "spec": {{"variable": {deep}, "engine": "other", "forceDelete": true}}}}"#
        );
        let spec = serde_json::from_str::<Undecoded>(&json).unwrap().decode().spec;
        assert_eq!(
            (spec.unreadable, spec.force_delete),
            (vec!["engine".into(), "variable".into()], Some(true))
        );
    }
}
