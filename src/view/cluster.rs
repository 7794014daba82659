//! A cluster, accessed with one user's credentials.

use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use kube::{Api, Client};
use serde_json::{Value, json};

use super::error::{Error, Result};
use crate::api::Configuration;
use crate::api::names::{AUTHOR, ObjectName};
use crate::store::meta::Meta;
use crate::store::{self, configurations, objects};

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    /// The controller's namespace, if known without a lookup.
    pub home: Option<String>,
}

impl Cluster {
    pub async fn configuration_named(&self, name: &ObjectName) -> Result<Configuration> {
        let missing = || {
            Error::NotFound(format!(
                "there is no Configuration {:?} in namespace {}",
                name.name, name.namespace
            ))
        };
        configurations::get(&self.client, name).await?.ok_or_else(missing)
    }

    /// The user's identity, as the API server authenticates it.
    pub async fn user(&self) -> store::Result<UserInfo> {
        let review =
            Api::all(self.client.clone()).create(&Default::default(), &SelfSubjectReview::default()).await?;
        Ok(review.status.and_then(|status| status.user_info).unwrap_or_default())
    }

    /// Fails if the object has been replaced by another object with the same name.
    pub async fn patch(&self, configuration: &Configuration, patch: Value) -> Result {
        self.send_patch(configuration, patch, false).await
    }

    /// A dry-run patch. Unlike an access review, a dry run goes through admission too.
    pub async fn would_accept(&self, configuration: &Configuration, patch: Value) -> bool {
        self.send_patch(configuration, patch, true).await.is_ok()
    }

    async fn send_patch(&self, configuration: &Configuration, mut patch: Value, dry_run: bool) -> Result {
        let mut spec = json!(configuration.spec);
        json_patch::merge(&mut spec, patch.get("spec").unwrap_or(&json!({})));
        if spec != json!(configuration.spec) && configuration.annotation(AUTHOR).is_some() {
            patch["metadata"]["annotations"][AUTHOR] = json!(self.user().await?.username);
        }
        patch["metadata"]["uid"] = json!(configuration.metadata.uid);
        let name = ObjectName::of(&configuration.metadata);
        let patch = kube::api::Patch::Merge(patch);
        let params = kube::api::PatchParams {
            field_manager: Some("kubectl-tf".into()),
            dry_run,
            ..Default::default()
        };
        objects::api::<Meta<Configuration>>(&self.client, &name.namespace)
            .patch(&name.name, &params, &patch)
            .await?;
        Ok(())
    }
}
