//! Finding the controller.

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::cluster::Cluster;
use super::error::{Error, Result, fail};
use crate::api::names::{CONTROLLER, CONTROLLER_LABEL};
use crate::store::objects;

/// The Deployment of this controller, or of kubevela/terraform-controller.
pub struct Installation(pub Deployment);

impl Installation {
    pub async fn find(cluster: &Cluster) -> Result<Option<Self>> {
        let client = cluster.client.clone();
        let api = cluster
            .home
            .as_ref()
            .map_or_else(|| Api::<Deployment>::all(client.clone()), |home| objects::api(&client, home));
        let mut found =
            api.list(&ListParams::default().fields(&format!("metadata.name={CONTROLLER}"))).await?.items;
        if found.len() > 1 {
            return fail(format!("there are several Deployments called {CONTROLLER}; pass --home"));
        }
        Ok(found.pop().map(Self))
    }

    pub fn home(&self) -> String {
        self.0.namespace().unwrap_or_default()
    }

    pub fn is_ours(&self) -> bool {
        let labels = self.0.spec.as_ref().and_then(|spec| spec.template.metadata.as_ref()?.labels.as_ref());
        labels.is_some_and(|labels| labels.contains_key(CONTROLLER_LABEL))
    }

    /// Where new states are stored, if not in [`Self::home`].
    pub fn backend_namespace(&self) -> Option<String> {
        self.setting("--backend-namespace", "TERRAFORM_BACKEND_NAMESPACE")
    }

    /// The value of a flag, or else of an environment variable.
    pub fn setting(&self, flag: &str, variable: &str) -> Option<String> {
        let container = self.0.spec.as_ref()?.template.spec.as_ref()?.containers.first()?;
        let words = [&container.command, &container.args].into_iter().flatten().flatten();
        let by_flag = words.flat_map(|word| word.splitn(2, '=')).skip_while(|word| *word != flag).nth(1);
        let by_variable =
            || container.env.iter().flatten().find(|entry| entry.name == variable)?.value.as_deref();
        by_flag.or_else(by_variable).filter(|value| !value.is_empty()).map(str::to_owned)
    }
}

pub async fn home(cluster: &Cluster) -> Result<String> {
    if let Some(home) = &cluster.home {
        return Ok(home.clone());
    }
    let missing = || Error::Failed("the controller's Deployment is not found; pass --home".into());
    Installation::find(cluster).await?.map(|installation| installation.home()).ok_or_else(missing)
}
