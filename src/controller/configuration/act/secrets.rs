//! The Secrets that users read: the connection Secret and the report.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{DeleteParams, ObjectMeta, Preconditions};

use super::Actor;
use crate::api::names::ObjectName;
use crate::model::data::is_connection_of;
use crate::model::report;
use crate::store::{Result, objects};

const REPORT_TYPE: &str = "terraform.core.oam.dev/report";

impl Actor<'_> {
    pub(super) async fn publish(&self, name: &ObjectName, data: &BTreeMap<String, Vec<u8>>) -> Result<()> {
        let metadata = ObjectMeta {
            namespace: Some(name.namespace.clone()),
            name: Some(name.name.clone()),
            labels: Some(self.name.connection_labels()),
            ..ObjectMeta::default()
        };
        let data = data.iter().map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect();
        let wanted = Secret { metadata, data: Some(data), ..Secret::default() };
        objects::put(self.client, self.originals.connection.as_ref(), &wanted).await.map(drop)
    }

    pub(super) async fn claim_connection(&self) -> Result<Option<Secret>> {
        let Some(seen) = &self.originals.connection else { return Ok(None) };
        let patch = serde_json::json!({"metadata": {"labels": self.name.connection_labels()}});
        objects::merge_unchanged(self.client, seen, patch).await.map(Some)
    }

    pub(super) async fn unpublish(&self, name: &ObjectName) -> Result<()> {
        self.remove_if(name, |secret| is_connection_of(secret, self.name)).await
    }

    pub(super) async fn write_report(
        &self,
        name: &ObjectName,
        entries: &BTreeMap<String, Vec<u8>>,
    ) -> Result<()> {
        let seen: Option<Secret> = objects::get(self.client, name).await?;
        let mut data = seen.as_ref().and_then(|seen| seen.data.clone()).unwrap_or_default();
        data.extend(entries.iter().map(|(key, bytes)| (key.clone(), ByteString(bytes.clone()))));
        data.retain(|_, bytes| !bytes.0.is_empty());
        report::trim(&mut data);
        let wanted = Secret {
            metadata: self.name.mark(name),
            type_: Some(REPORT_TYPE.into()),
            data: Some(data),
            ..Secret::default()
        };
        self.overwrite_seen(seen.as_ref(), &wanted).await
    }

    pub(super) async fn remove_report(&self) -> Result<()> {
        let is_a_report = |secret: &Secret| secret.type_.as_deref() == Some(REPORT_TYPE);
        self.remove_if(&self.name.report(), is_a_report).await?;
        self.remove_if(&self.name.report_in(&self.settings.own_namespace), is_a_report).await
    }

    pub(super) async fn remove_if(&self, name: &ObjectName, is_ours: impl Fn(&Secret) -> bool) -> Result<()> {
        let Some(secret) = objects::get(self.client, name).await?.filter(is_ours) else { return Ok(()) };
        let same = Preconditions { uid: secret.uid(), resource_version: None };
        objects::delete::<Secret>(self.client, name, &DeleteParams::default().preconditions(same)).await
    }
}
