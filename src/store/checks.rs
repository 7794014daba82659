//! The Secret through which a run hands its plan to outside checks, and gets their reports.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Client;
use kube::api::ObjectMeta;
use serde_json::json;

use super::meta::Meta;
use super::{Result, objects};
use crate::api::names::ObjectName;
use crate::model::data;
use crate::model::policy::checks::CheckResult;

/// Gzipped. The rest of the Secret is for the reports.
pub const MAX_PLAN: usize = 768 * 1024;
/// The output of all of a run's checks together.
pub const MAX_OUTPUT: usize = 96 * 1024;

pub fn empty(metadata: ObjectMeta) -> Secret {
    Secret { metadata, type_: Some("terraform.core.oam.dev/checks".into()), ..Secret::default() }
}

/// The keys have the run's name, so that no check ever mounts another run's plan.
pub fn plan_key(run: &str) -> String {
    format!("{run}.plan.json.gz")
}

fn reports_key(run: &str) -> String {
    format!("{run}.reports.json")
}

pub async fn write_plan(client: &Client, name: &ObjectName, run: &str, packed: &[u8]) -> Result<()> {
    write(client, name, plan_key(run), packed.into()).await
}

pub async fn write_reports(
    client: &Client,
    name: &ObjectName,
    run: &str,
    reports: &[CheckResult],
) -> Result<()> {
    write(client, name, reports_key(run), json!(reports).to_string().into()).await
}

pub async fn read_reports(client: &Client, name: &ObjectName, run: &str) -> Result<Option<Vec<CheckResult>>> {
    let secret = objects::get::<Secret>(client, name).await?;
    Ok(secret.and_then(|secret| serde_json::from_slice(data::bytes(&secret, &reports_key(run))?).ok()))
}

async fn write(client: &Client, name: &ObjectName, key: String, value: Vec<u8>) -> Result<()> {
    objects::merge::<Meta<Secret>>(client, name, &json!({"data": {key: ByteString(value)}})).await.map(drop)
}
