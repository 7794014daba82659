//! The connection to a cluster, and the reads that most commands begin with.

use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};

use super::args::{Common, Format, Selection};
use super::{Error, Result, terminal};
use crate::api::Configuration;
use crate::api::names::ObjectName;
use crate::storage::meta::Meta;
use crate::storage::report::{PLAN, Text, WHOLE_PLAN};
use crate::storage::{client, configurations, document, objects};
use crate::text;

pub struct Session {
    pub client: Client,
    pub namespace: String,
    pub output: Option<Format>,
    pub home: Option<String>,
    is_confirmed: bool,
}

impl Session {
    pub async fn connect(common: &Common) -> Result<Self> {
        let unusable = |error: &dyn std::error::Error| {
            Error::Cluster(format!("the kubeconfig cannot be used: {}", text::causes(error)))
        };
        let options = KubeConfigOptions { context: common.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&common.kubeconfig, &common.context) {
            (None, None) => Config::infer().await.map_err(|it| unusable(&it))?,
            (file, _) => {
                let kubeconfig = file
                    .as_ref()
                    .map_or_else(Kubeconfig::read, Kubeconfig::read_from)
                    .map_err(|it| unusable(&it))?;
                Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|it| unusable(&it))?
            }
        };
        config.auth_info.impersonate = common.user.clone().or(config.auth_info.impersonate);
        let namespace = common.namespace.clone().unwrap_or(config.default_namespace.clone());
        let client = client::new(config).map_err(|it| unusable(&it))?;
        Ok(Self {
            client,
            namespace,
            output: common.output,
            home: common.home.clone(),
            is_confirmed: common.yes,
        })
    }

    /// Takes the name as `kubectl get -o name` prints it, too.
    pub fn name(&self, name: &str) -> ObjectName {
        let bare = name.split_once('/').filter(|(kind, _)| kind.starts_with("conf")).map_or(name, |it| it.1);
        ObjectName::new(&self.namespace, bare)
    }

    pub async fn configuration(&self, name: &str) -> Result<Configuration> {
        let name = self.name(name);
        let missing = || {
            Error::Failed(format!(
                "there is no Configuration {:?} in namespace {}",
                name.name, name.namespace
            ))
        };
        configurations::get(&self.client, &name).await?.ok_or_else(missing)
    }

    pub async fn select(&self, selection: &Selection) -> Result<Vec<Configuration>> {
        let namespace = Some(self.namespace.as_str()).filter(|_| !selection.all_namespaces);
        let params = ListParams { label_selector: selection.selector.clone(), ..ListParams::default() };
        Ok(configurations::list(&self.client, namespace, params, Some).await?)
    }

    pub async fn everything(&self) -> Result<Vec<Configuration>> {
        self.select(&Selection { all_namespaces: true, selector: None }).await
    }

    /// Fails if the object has been replaced by another of its name.
    pub async fn patch(&self, configuration: &Configuration, mut patch: Value) -> Result {
        patch["metadata"]["uid"] = json!(configuration.metadata.uid);
        let (name, patch) = (ObjectName::of(&configuration.metadata), kube::api::Patch::Merge(patch));
        let params =
            kube::api::PatchParams { field_manager: Some("kubectl-tf".into()), ..Default::default() };
        objects::api::<Meta<Configuration>>(&self.client, &name.namespace)
            .patch(&name.name, &params, &patch)
            .await?;
        Ok(())
    }

    pub async fn report(&self, configuration: &Configuration, key: &str) -> Result<Option<Text>> {
        const MAX_PLAN: u64 = 32 * 1024 * 1024;
        let report: Option<Secret> =
            objects::get(&self.client, &ObjectName::of(&configuration.metadata).report()).await?;
        let bytes = |key| objects::bytes(report.as_ref()?, key);
        let mut text = bytes(key).and_then(|it| Text::parse(&String::from_utf8_lossy(it)));
        if let Some((text, whole)) = text.as_mut().zip(bytes(WHOLE_PLAN).filter(|_| key == PLAN)) {
            text.body = String::from_utf8_lossy(&document::gunzip(whole, MAX_PLAN)).into_owned();
        }
        Ok(text)
    }

    pub fn confirm(&self, question: &str) -> Result {
        if self.is_confirmed { Ok(()) } else { terminal::confirm(question) }
    }

    /// Prints `value` if data was asked for, and otherwise has `as_text` print it.
    pub fn print(&self, value: &impl serde::Serialize, as_text: impl FnOnce() -> Result) -> Result {
        self.output.map_or_else(as_text, |format| terminal::data(format, value))
    }
}
