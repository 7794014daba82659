//! Removing what kubevela/terraform-controller created for a Configuration.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Client;

use super::names;
use super::objects::{Rendered, UpstreamJob};
use crate::api::names::ObjectName;
use crate::store::{Result, objects};

/// These objects have no marker, so each is recognized by its content. The Secret cannot be recognized, so it
/// is deleted only with its ConfigMap, and before the ConfigMap. Returns what was removed.
pub async fn remove(client: &Client, prefixes: &[ObjectName]) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for prefix in prefixes {
        for job in [names::apply_job(prefix), names::destroy_job(prefix)] {
            if objects::get(client, &job).await?.as_ref().and_then(UpstreamJob::of).is_some() {
                objects::remove::<Job>(client, &job).await?;
                removed.push(format!("Job {job}"));
            }
        }
        let config_map = names::config_map(prefix);
        let secret = names::variables(prefix);
        if objects::get(client, &config_map).await?.as_ref().and_then(Rendered::of).is_some() {
            objects::remove::<Secret>(client, &secret).await?;
            objects::remove::<ConfigMap>(client, &config_map).await?;
            removed.extend([format!("Secret {secret}"), format!("ConfigMap {config_map}")]);
        }
    }
    Ok(removed)
}
