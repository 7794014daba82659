//! The Secrets that users read: the connection Secret and the report.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use serde_json::{Value, json};

use super::Actor;
use crate::api::names::ObjectName;
use crate::controller::configuration::decide::{OutputsEffect, ReportEffect};
use crate::model::data::is_connection_of;
use crate::model::pull_request;
use crate::model::run::record::KeptOutputs;
use crate::model::run::{history, report};
use crate::model::spec::connection::Content;
use crate::store::document::Document;
use crate::store::objects::{self, Found};
use crate::store::{Error, Result};

const REPORT_TYPE: &str = "terraform.core.oam.dev/report";

impl Actor<'_> {
    /// Returns the connection Secret, if it has been written.
    pub(super) async fn perform_on_outputs(&self, effect: &OutputsEffect) -> Result<Option<Secret>> {
        let kept = self.name.outputs(&self.settings.own_namespace);
        match effect {
            OutputsEffect::KeepOutputs(outputs) => {
                self.overwrite(&KeptOutputs(outputs.clone()).to_secret(self.name.mark(&kept))?).await?
            }
            OutputsEffect::RemoveOutputs => objects::remove::<Secret>(self.client, &kept).await?,
            OutputsEffect::ClaimConnection => return self.claim_connection().await,
            OutputsEffect::Publish { secret, content, stale_labels, stale_annotations } => {
                return self.publish(secret, content, stale_labels, stale_annotations).await.map(Some);
            }
            OutputsEffect::Unpublish(secret) => self.unpublish(secret).await?,
        }
        Ok(None)
    }

    pub(super) async fn perform_on_report(&self, effect: &ReportEffect) -> Result<()> {
        match effect {
            ReportEffect::WriteReport { secret, entries } => self.write_report(secret, entries).await,
            ReportEffect::RemoveReport => self.remove_report().await,
            ReportEffect::RemoveRunHistory => self.remove_run_history().await,
        }
    }
    async fn publish(
        &self,
        name: &ObjectName,
        content: &Content,
        stale_labels: &[String],
        stale_annotations: &[String],
    ) -> Result<Secret> {
        let labels: BTreeMap<_, _> =
            content.labels.clone().into_iter().chain(self.name.connection_labels()).collect();
        let metadata = ObjectMeta {
            namespace: Some(name.namespace.clone()),
            name: Some(name.name.clone()),
            labels: Some(labels.clone()),
            annotations: Some(content.annotations.clone()),
            ..ObjectMeta::default()
        };
        let data = content.data.iter().map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect();
        let wanted = Secret { metadata, type_: content.type_.clone(), data: Some(data), ..Secret::default() };
        match &self.originals.connection {
            None => objects::create(self.client, &wanted).await,
            Some(seen) if wanted.type_.is_some() && wanted.type_ != seen.type_ => {
                self.replace(seen, &wanted).await
            }
            Some(seen) => {
                let merged = |wanted: &BTreeMap<String, String>, stale: &[String]| -> Value {
                    let removed = stale.iter().map(|name| (name.clone(), Value::Null));
                    removed.chain(wanted.iter().map(|(name, value)| (name.clone(), json!(value)))).collect()
                };
                let metadata = json!({"labels": merged(&labels, stale_labels), "annotations": merged(&content.annotations, stale_annotations)});
                objects::swap_with_metadata(self.client, seen, &wanted.data.unwrap_or_default(), &metadata)
                    .await
            }
        }
    }

    /// A Secret's type cannot be changed. The old Secret is deleted only after the API server has validated the
    /// new one.
    async fn replace(&self, seen: &Secret, wanted: &Secret) -> Result<Secret> {
        let name = ObjectName::of(&seen.metadata);
        let dry_run = PostParams { dry_run: true, ..objects::post_params() };
        match objects::api(self.client, &name.namespace).create(&dry_run, wanted).await.map_err(Error::from) {
            Ok(_) | Err(Error::LostRace) => self.unpublish(&name).await?,
            Err(refusal) => return Err(refusal),
        }
        objects::create(self.client, wanted).await
    }

    async fn claim_connection(&self) -> Result<Option<Secret>> {
        let Some(seen) = &self.originals.connection else { return Ok(None) };
        let patch = json!({"metadata": {"labels": self.name.connection_labels()}});
        objects::merge_unchanged(self.client, seen, patch).await.map(Some)
    }

    async fn unpublish(&self, name: &ObjectName) -> Result<()> {
        self.cache.invalidate::<Secret>(name);
        self.remove_if(name, |secret| is_connection_of(secret, self.name)).await
    }

    async fn write_report(&self, name: &ObjectName, entries: &BTreeMap<String, Vec<u8>>) -> Result<()> {
        let seen = match self.ledger().runs.last_number() {
            Some(1) => match objects::create_or_get(self.client, &self.report(name, None, entries)).await? {
                Found::Created(_) => return Ok(()),
                Found::Existing(seen) => Some(seen),
            },
            _ => objects::get(self.client, name).await?,
        };
        self.overwrite_seen(seen.as_ref(), &self.report(name, seen.as_ref(), entries)).await.map(drop)
    }

    fn report(
        &self,
        name: &ObjectName,
        seen: Option<&Secret>,
        entries: &BTreeMap<String, Vec<u8>>,
    ) -> Secret {
        let mut data = seen.and_then(|seen| seen.data.clone()).unwrap_or_default();
        data.extend(entries.iter().map(|(key, bytes)| (key.clone(), ByteString(bytes.clone()))));
        data.retain(|_, bytes| !bytes.0.is_empty());
        report::trim(&mut data);
        pull_request::texts::trim(&mut data);
        history::trim(&mut data, self.settings.run_history_limit.into());
        Secret {
            metadata: self.name.mark(name),
            type_: Some(REPORT_TYPE.into()),
            data: Some(data),
            ..Secret::default()
        }
    }

    async fn remove_run_history(&self) -> Result<()> {
        for name in [self.name.report(), self.name.report_in(&self.settings.own_namespace)] {
            let seen = objects::get::<Secret>(self.client, &name).await?;
            if let Some(seen) = seen.filter(|secret| secret.type_.as_deref() == Some(REPORT_TYPE)) {
                let mut data = seen.data.clone().unwrap_or_default();
                history::trim(&mut data, 0);
                data.retain(|key, _| !key.starts_with(pull_request::texts::PREFIX));
                objects::put(self.client, Some(&seen), &Secret { data: Some(data), ..Secret::default() })
                    .await?;
            }
        }
        Ok(())
    }

    async fn remove_report(&self) -> Result<()> {
        let is_a_report = |secret: &Secret| secret.type_.as_deref() == Some(REPORT_TYPE);
        self.remove_if(&self.name.report(), is_a_report).await?;
        self.remove_if(&self.name.report_in(&self.settings.own_namespace), is_a_report).await
    }

    pub(super) async fn remove_if(&self, name: &ObjectName, is_ours: impl Fn(&Secret) -> bool) -> Result<()> {
        let Some(secret) = objects::get(self.client, name).await?.filter(is_ours) else { return Ok(()) };
        objects::remove_same(self.client, &secret).await
    }
}
