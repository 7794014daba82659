//! Reading a Configuration as its set sees it, and the set's writes to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::api::{DeleteParams, ListParams, ObjectMeta, Patch, Preconditions};
use kube::{Client, Resource, ResourceExt};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::configurations::Undecoded;
use super::meta::Meta;
use super::{Error, Result, objects};
use crate::api::json::count_values;
use crate::api::names::{ENVIRONMENT, MEMBER, ObjectName, SET};
use crate::api::{Configuration, Json, non_empty};
use crate::model::set::fields::{self, CONTAINERS, Digests};
use crate::model::set::identity::Identity;
use crate::model::set::member::{Member, Progress};
use crate::model::source::git::Url;
use crate::model::source::path;
use crate::text;

/// A set writes fewer entries than this into one map, and no more of them are remembered.
const MAX_ENTRIES: usize = 2000;
/// A page holds whole objects until it is decoded.
pub const PAGE_SIZE: u32 = 50;

/// Replaces a Configuration in a list or a watch.
#[derive(Clone, Debug, Resource)]
#[resource(inherit = Configuration)]
pub struct Summary {
    /// Only what identifies the object, and the label of its set.
    metadata: ObjectMeta,
    pub member: Arc<Member>,
}

impl Summary {
    pub fn is_in(&self, set: &ObjectName) -> bool {
        self.metadata.namespace.as_ref() == Some(&set.namespace)
            && self.member.set.as_ref() == Some(&set.name)
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Undecoded::deserialize(deserializer)?;
        let fields = digests(&object);
        let configuration = object.decode();
        let member = summarize(&configuration, fields);
        let ObjectMeta { namespace, name, uid, resource_version, .. } = configuration.metadata;
        let labels = member.set.clone().map(|set| [(SET.to_owned(), set)].into());
        let metadata = ObjectMeta { namespace, name, uid, resource_version, labels, ..ObjectMeta::default() };
        Ok(Self { metadata, member: member.into() })
    }
}

fn digests(object: &Undecoded) -> Digests {
    let mut digests = Digests::new();
    let metadata = object.meta();
    for (container, entries) in
        [("/metadata/labels", &metadata.labels), ("/metadata/annotations", &metadata.annotations)]
    {
        digests.extend(entries.as_ref().map(|_| (container.to_owned(), String::new())));
        let entries = entries.iter().flatten().take(MAX_ENTRIES);
        digests.extend(entries.map(|(key, value)| (fields::pointer(container, key), fields::digest(value))));
    }
    add_container(&mut digests, "/spec", object.spec());
    digests
}

fn add_container(digests: &mut Digests, container: &str, entries: &BTreeMap<String, Box<RawValue>>) {
    digests.insert(container.into(), String::new());
    for (key, value) in entries {
        let pointer = fields::pointer(container, key);
        if !CONTAINERS.contains(&pointer.as_str()) {
            // The API server escapes characters that serde does not.
            let same_text = serde_json::from_str::<Json>(value.get()).unwrap_or_default();
            digests.insert(pointer, fields::digest(&same_text));
        } else if count_values(value.get(), 1) <= MAX_ENTRIES {
            add_container(digests, &pointer, &serde_json::from_str(value.get()).unwrap_or_default());
        } else {
            digests.insert(pointer, String::new());
        }
    }
}

fn summarize(configuration: &Configuration, fields: Digests) -> Member {
    let spec = &configuration.spec;
    let status = configuration.status.as_ref();
    let clean = |written: &str| path::within("", written).unwrap_or_else(|_| text::line(written, 512));
    let not_ready = configuration.readiness().filter(|ready| ready.status != "True");
    let as_member = status.and_then(|status| status.member.clone()).unwrap_or_default();
    let (namespace, dependencies) =
        (configuration.namespace().unwrap_or_default(), configuration.dependencies().into_iter());
    Member {
        name: configuration.name_any(),
        uid: configuration.uid().unwrap_or_default(),
        resource_version: configuration.resource_version().unwrap_or_default(),
        set: configuration.labels().get(SET).cloned(),
        identity: Identity {
            path: clean(non_empty(&spec.path).unwrap_or_default()),
            environment: configuration.labels().get(ENVIRONMENT).cloned(),
        },
        record: configuration
            .annotation(MEMBER)
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default(),
        repository: non_empty(&spec.remote).and_then(|url| Some(Url::parse(url.trim()).ok()?.identity())),
        var_files: spec.var_files.iter().flatten().map(|file| clean(file)).collect(),
        rollout: spec.rollout().cloned().unwrap_or_default(),
        approval: spec.require_approval,
        keeps_its_resources: spec.delete_resource == Some(false) || spec.force_delete == Some(true),
        depends_on: dependencies.filter(|name| name.namespace == namespace).map(|name| name.name).collect(),
        fields,
        is_deleted: configuration.metadata.deletion_timestamp.is_some(),
        has_finalizer: configuration.has_finalizer(),
        progress: Progress {
            reason: configuration.reason(),
            attention: status.and_then(|status| status.attention),
            message: not_ready.map(|ready| text::line(&ready.message, 300)).unwrap_or_default(),
            applied_commit: status.and_then(|status| status.applied_commit.clone()),
            has_pull_requests: status.is_some_and(|status| !status.pull_requests.is_empty()),
            has_applied: status.is_some_and(|status| status.revision.is_some()) || as_member.has_state,
            outputs_digest: as_member.outputs_digest,
            dependencies: as_member.dependencies,
        },
    }
}

/// Every Configuration of the namespace, whether or not it is in a set.
pub async fn list(client: &Client, namespace: &str) -> Result<Vec<Arc<Member>>> {
    let api = kube::Api::<Summary>::namespaced(client.clone(), namespace);
    let all = objects::list_in_pages(&api, ListParams::default().limit(PAGE_SIZE)).await?;
    Ok(all.into_iter().map(|summary| summary.member).collect())
}

pub async fn create(client: &Client, name: &ObjectName, mut object: Value) -> Result<()> {
    object["apiVersion"] = json!(Configuration::api_version(&()));
    object["kind"] = json!(Configuration::kind(&()));
    object["metadata"]["name"] = json!(name.name);
    let body = serde_json::to_vec(&object).map_err(kube::Error::SerdeError)?;
    let request = kube::core::Request::new(Configuration::url_path(&(), Some(&name.namespace)))
        .create(&objects::post_params(), body)
        .map_err(kube::Error::BuildRequest)?;
    client.request_text(request).await?;
    Ok(())
}

/// Applies only if the member is still as `seen`, so that no edit is overwritten.
pub async fn patch(client: &Client, namespace: &str, seen: &Member, operations: &[Value]) -> Result<()> {
    let test = json!({"op": "test", "path": "/metadata/resourceVersion", "value": seen.resource_version});
    let operations = Value::from_iter([test].into_iter().chain(operations.iter().cloned()));
    let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
    let api = objects::api::<Meta<Configuration>>(client, namespace);
    match api.patch(&seen.name, &objects::patch_params(), &patch).await.map_err(Error::from) {
        Err(error) if error.is_not_found() => Err(Error::LostRace),
        result => result.map(drop),
    }
}

/// Applies only if the member is still as `seen`.
pub async fn delete(client: &Client, namespace: &str, seen: &Member) -> Result<()> {
    let same =
        Preconditions { uid: Some(seen.uid.clone()), resource_version: Some(seen.resource_version.clone()) };
    let params = DeleteParams::background().preconditions(same);
    objects::delete::<Meta<Configuration>>(client, &ObjectName::new(namespace, &seen.name), &params).await
}
