//! The id of a resource to import, passed from `kubectl tf import` to the controller.
//!
//! An id may be a password, and whoever can read a Configuration can read its annotations. So the id is
//! passed in a Secret.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Client, Resource};

use super::{Error, Result, objects};
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::model::data;

/// A Secret's type is immutable, so no other Secret can be read as an import.
const TYPE: &str = "terraform.core.oam.dev/import";

/// The Secret is deleted with its Configuration, and the next import replaces the Secret.
pub async fn write(client: &Client, configuration: &Configuration, address: &str, id: &str) -> Result<()> {
    let name = ObjectName::of(&configuration.metadata).import();
    let seen = objects::get::<Secret>(client, &name).await?;
    if seen.as_ref().is_some_and(|secret| secret.type_.as_deref() != Some(TYPE)) {
        return Err(Error::Unusable(name, "exists, and is not the controller's".into()));
    }
    let metadata = ObjectMeta {
        namespace: Some(name.namespace),
        name: Some(name.name),
        owner_references: Some(Vec::from_iter(configuration.owner_ref(&()))),
        ..ObjectMeta::default()
    };
    let data =
        [("address", address), ("id", id)].map(|(key, text)| (key.to_owned(), ByteString(text.into())));
    let wanted = Secret { metadata, type_: Some(TYPE.into()), data: Some(data.into()), ..Secret::default() };
    objects::put(client, seen.as_ref(), &wanted).await.map(drop)
}

/// The address and the id.
pub fn read(secret: &Secret) -> Option<(String, String)> {
    let text = |key| String::from_utf8(data::bytes(secret, key)?.to_vec()).ok();
    if secret.type_.as_deref() == Some(TYPE) { text("address").zip(text("id")) } else { None }
}
