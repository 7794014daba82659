//! Reading Configurations so that what cannot be decoded affects only its own object.

use std::collections::BTreeMap;

use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, Resource};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Result, meta, objects};
use crate::api::names::ObjectName;
use crate::api::{Configuration, ConfigurationSpec};

#[derive(Clone, Debug, Deserialize, Serialize, Resource)]
#[resource(inherit = Configuration)]
pub struct Undecoded {
    #[serde(deserialize_with = "meta::slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: BTreeMap<String, Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

impl Undecoded {
    /// Fields that cannot be decoded are left out, and named in `spec.unreadable`.
    pub fn decode(self) -> Configuration {
        let Self { metadata, spec: mut fields, status } = self;
        let spec = read(&fields).unwrap_or_else(|| {
            let is_unreadable =
                |name: &String, value: &mut Box<RawValue>| read(&BTreeMap::from([(name, value)])).is_none();
            let unreadable = fields.extract_if(.., is_unreadable).map(|(name, _)| name).collect();
            ConfigurationSpec { unreadable, ..read(&fields).unwrap_or_default() }
        });
        Configuration { metadata, spec, status: status.and_then(|it| serde_json::from_str(it.get()).ok()) }
    }
}

fn read(fields: &impl Serialize) -> Option<ConfigurationSpec> {
    serde_json::from_slice(&serde_json::to_vec(fields).ok()?).ok()
}

pub async fn get(client: &Client, name: &ObjectName) -> Result<Option<Configuration>> {
    Ok(objects::get(client, name).await?.map(Undecoded::decode))
}

/// Holds one page at a time, and of the rest only what `keep` returns. `None` is all namespaces.
pub async fn list<T>(
    client: &Client,
    namespace: Option<&str>,
    mut params: ListParams,
    mut keep: impl FnMut(Configuration) -> Option<T>,
) -> Result<Vec<T>> {
    let api: Api<Undecoded> =
        namespace.map_or_else(|| Api::all(client.clone()), |it| objects::api(client, it));
    let mut kept = Vec::new();
    params.limit = Some(50);
    loop {
        let page = api.list(&params).await?;
        kept.extend(page.items.into_iter().map(Undecoded::decode).filter_map(&mut keep));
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
