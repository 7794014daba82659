//! What must hold at the end of every scenario.

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, LogParams};

use super::api::{ACCOUNTS, BINDINGS, EVENTS, ROLES};
use super::*;

impl Scenario {
    pub async fn leftovers(&self) -> Vec<String> {
        let mut names = Vec::new();
        for kind in [SECRETS, JOBS, PODS, LEASES, ACCOUNTS, ROLES, BINDINGS] {
            names.extend(
                self.made_metadata(kind).await.iter().map(|object| format!("{}/{}", kind.1, object.name())),
            );
        }
        names
    }

    /// Checks that no secret has leaked, that deleting everything leaves nothing behind, and that
    /// status has made sense throughout.
    pub async fn finish(self) {
        self.finish_keeping(0).await;
    }

    pub async fn finish_keeping(self, states: usize) {
        self.clean_up(states).await;
    }

    /// For scenarios whose namespaces have the same name. The namespace is gone before the next scenario starts.
    pub async fn finish_and_delete_namespace(self) {
        self.clean_up(0).await;
        kubectl(&format!("delete namespace {}", self.namespace)).await;
    }

    async fn clean_up(&self, states: usize) {
        self.check_for_leaks().await;
        self.remove_policies().await;
        self.cloud.release();
        for configuration in self.api(CONFIGURATIONS).list().await {
            self.delete(configuration.name()).await;
        }
        until("everything to be cleaned up", async || {
            let stuck = self.api(CONFIGURATIONS).list().await;
            let mut left: Vec<_> =
                stuck.iter().map(|config| format!("{}: {}", config.name(), config.message())).collect();
            if left.is_empty() {
                left = self.leftovers().await;
            }
            let kept = ["secrets/tfstate-", "secrets/tf-ledger-", "secrets/tf-history-", "leases/lock-"];
            left.retain(|name| states == 0 || !kept.iter().any(|prefix| name.starts_with(prefix)));
            if left.is_empty() { Ok(()) } else { Err(format!("{left:?}")) }
        })
        .await;
        assert_eq!(self.secrets_named("tfstate-").await.len(), states);
        self.check_for_leaks().await;
        self.witness.check();
    }

    pub async fn check_for_leaks(&self) {
        let mut public = self.logs(HOME, "app=terraform-controller", None).await;
        public.extend(self.logs(&self.namespace, "terraform.core.oam.dev/run", Some("runner")).await);
        for kind in [EVENTS, JOBS, PODS, CONFIG_MAPS] {
            public.extend(self.api(kind).list().await.iter().map(Value::to_string));
        }
        // The fake kubevela/terraform-controller puts modules into ConfigMaps, as the real one does.
        public.retain(|text| !text.contains(r#""kubeconfig":"""#));
        let leaks: Vec<_> =
            public.iter().flat_map(|text| text.lines()).filter(|line| line.contains("canary")).collect();
        assert_eq!(leaks, [""; 0]);
    }

    /// What these pods have logged during the scenario.
    async fn logs(&self, namespace: &str, selector: &str, container: Option<&str>) -> Vec<String> {
        let params = LogParams {
            container: container.map(Into::into),
            since_time: Some(self.began),
            ..LogParams::default()
        };
        let mut logs = Vec::new();
        for pod in self.api_in(PODS, namespace).labelled(selector).await {
            match Api::<Pod>::namespaced(self.client.clone(), namespace).logs(pod.name(), &params).await {
                // The pod has yet to start, or has just been deleted.
                Err(kube::Error::Api(status)) if [400, 404, 500].contains(&status.code) => {}
                log => logs.push(log.unwrap()),
            }
        }
        logs
    }
}
