//! Removing what kubevela/terraform-controller made for a Configuration.

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::Actor;
use crate::api::names::ObjectName;
use crate::api::predecessor;
use crate::controller::legacy::{LegacyJob, Rendered};
use crate::storage::{Result, objects};

impl Actor<'_> {
    /// Nothing marks these objects, so each must look the part. The Secret cannot, so it goes only
    /// with its ConfigMap, and before it.
    pub(super) async fn remove_predecessor(&self, stems: &[ObjectName]) -> Result<()> {
        let client = self.client;
        for stem in stems {
            for job in [predecessor::apply_job(stem), predecessor::destroy_job(stem)] {
                if objects::get(client, &job).await?.as_ref().and_then(LegacyJob::of).is_some() {
                    objects::remove::<Job>(client, &job).await?;
                }
            }
            let config_map = predecessor::config_map(stem);
            if objects::get(client, &config_map).await?.as_ref().and_then(Rendered::of).is_some() {
                objects::remove::<Secret>(client, &predecessor::variables(stem)).await?;
                objects::remove::<ConfigMap>(client, &config_map).await?;
            }
        }
        Ok(())
    }
}
