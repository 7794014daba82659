//! An object's metadata without its `managedFields`.
//!
//! `managedFields` make up most of the metadata's size, and nest as deeply as the object's author likes.
//! Decoding them would let one object fail a list or a watch of all objects.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::ObjectMeta;
use serde::{Deserialize, Deserializer, Serialize};

use crate::api::names::{OWNER, ObjectName};

/// Replaces `K` in requests, which then fetch only metadata.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(bound = "")]
pub struct Meta<K> {
    #[serde(deserialize_with = "slim")]
    pub metadata: ObjectMeta,
    #[serde(skip)]
    kind: PhantomData<fn() -> K>,
}

pub fn slim<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct SlimMetadata {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
        resource_version: Option<String>,
        generation: Option<i64>,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        labels: Option<BTreeMap<String, String>>,
        annotations: Option<BTreeMap<String, String>>,
        finalizers: Option<Vec<String>>,
    }
    let fields = SlimMetadata::deserialize(deserializer)?;
    Ok(ObjectMeta {
        namespace: fields.namespace,
        name: fields.name,
        uid: fields.uid,
        resource_version: fields.resource_version,
        generation: fields.generation,
        creation_timestamp: fields.creation_timestamp,
        deletion_timestamp: fields.deletion_timestamp,
        labels: fields.labels,
        annotations: fields.annotations,
        finalizers: fields.finalizers,
        ..ObjectMeta::default()
    })
}

macro_rules! impl_resource {
    ($type:ident, metadata_api: $metadata_api:expr) => {
        impl<K: Resource<DynamicType = ()>> Resource for $type<K> {
            type DynamicType = ();
            type Scope = K::Scope;

            fn metadata_api() -> bool {
                $metadata_api
            }

            fn kind((): &()) -> Cow<'_, str> {
                K::kind(&())
            }

            fn group((): &()) -> Cow<'_, str> {
                K::group(&())
            }

            fn version((): &()) -> Cow<'_, str> {
                K::version(&())
            }

            fn plural((): &()) -> Cow<'_, str> {
                K::plural(&())
            }

            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

impl_resource!(Meta, metadata_api: true);
impl_resource!(Addressed, metadata_api: false);

/// Replaces an Approval or a Preview in a watch. The Configuration named in the spec becomes the owner.
#[derive(Clone, Debug, Deserialize)]
#[serde(bound = "")]
pub struct Addressed<K> {
    #[serde(deserialize_with = "slim")]
    metadata: ObjectMeta,
    #[serde(default)]
    spec: ObjectIdentity,
    #[serde(skip)]
    kind: PhantomData<fn() -> K>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct ObjectIdentity {
    configuration: String,
}

impl<K> From<Addressed<K>> for ObjectMeta {
    fn from(Addressed { metadata, spec, .. }: Addressed<K>) -> Self {
        let owner = ObjectName::of(&metadata).beside(spec.configuration);
        Self { annotations: Some([(OWNER.into(), owner.to_string())].into()), ..metadata }
    }
}

impl<K> From<Meta<K>> for ObjectMeta {
    fn from(object: Meta<K>) -> Self {
        object.metadata
    }
}
