//! Reading a Preview, whose spec may hold anything that a Configuration's may.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use kube::{Client, Resource};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Error, Result, configurations, meta, objects};
use crate::api::names::ObjectName;
use crate::api::{Preview, PreviewSpec, PreviewStatus};

#[derive(Clone, Debug, Deserialize, Serialize, Resource)]
#[resource(inherit = Preview)]
struct Undecoded {
    #[serde(deserialize_with = "meta::slim")]
    metadata: ObjectMeta,
    spec: Fields,
    status: Option<PreviewStatus>,
}

type Fields = BTreeMap<String, Box<RawValue>>;

pub async fn get(client: &Client, name: &ObjectName) -> Result<Option<Preview>> {
    let Some(Undecoded { metadata, spec, status }) = objects::get(client, name).await? else {
        return Ok(None);
    };
    let spec = decode_spec(spec)
        .map_err(|error| Error::Unavailable(format!("Preview {name} cannot be read: {error}")))?;
    Ok(Some(Preview { metadata, spec, status }))
}

/// The CRD's schema bounds every field but `configurationSpec`.
fn decode_spec(mut fields: Fields) -> serde_json::Result<PreviewSpec> {
    let unbounded =
        fields.remove("configurationSpec").map(|json| serde_json::from_str(json.get())).transpose()?;
    let bounded = serde_json::from_str(&serde_json::to_string(&fields)?)?;
    Ok(PreviewSpec { configuration_spec: unbounded.map(configurations::decode_spec), ..bounded })
}
