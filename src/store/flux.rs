//! Flux's sources. They are untyped here, since their CRDs need not be installed.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};

use super::{Error, Result};
use crate::api::FluxKind;
use crate::api::names::ObjectName;
use crate::model::source::flux::Advertised;

pub fn resource(kind: FluxKind) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("source.toolkit.fluxcd.io", "v1", kind.name()))
}

/// A kind whose CRD is not installed has no objects.
pub async fn get(client: &Client, kind: FluxKind, name: &ObjectName) -> Result<Option<DynamicObject>> {
    let api = Api::namespaced_with(client.clone(), &name.namespace, &resource(kind));
    match api.get(&name.name).await.map_err(Error::from) {
        Err(error) if error.is_not_found() => Ok(None),
        found => found.map(Some),
    }
}

pub fn artifact(source: &DynamicObject) -> Option<Advertised> {
    serde_json::from_value(source.data["status"]["artifact"].clone()).ok()
}
