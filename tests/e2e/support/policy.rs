//! ConfigurationPolicies that hold for one scenario alone.

use super::api::{Objects, POLICIES};
use super::cluster::{kubectl, try_run};
use super::plugin::Plugin;
use super::*;

/// The one object of this kind in a file of `examples/policies`.
pub fn example(name: &str, kind: &str) -> Value {
    let text = std::fs::read_to_string(format!("examples/policies/{name}.yaml")).unwrap();
    serde_saphyr::from_multiple::<Value>(&text)
        .unwrap()
        .into_iter()
        .find(|object| object["kind"] == kind)
        .unwrap()
}

impl Scenario {
    pub fn policies(&self) -> Objects {
        self.api_in(POLICIES, "")
    }

    /// Creates or replaces the policy `NAMESPACE-name`, and returns the policy once the controller has observed
    /// it. A policy that names no Providers selects this namespace.
    pub async fn put_policy(&self, name: &str, mut spec: Value) -> Value {
        let name = format!("{}-{name}", self.namespace);
        let labels = json!({"scenario": self.namespace});
        if spec["providerRefs"].is_null() {
            spec["namespaceSelector"] =
                json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        }
        let metadata = json!({"name": name, "labels": labels});
        cluster::apply(&json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "ConfigurationPolicy", "metadata": metadata, "spec": spec})).await;
        self.policies()
            .until(&name, "seen", |policy| {
                policy["status"]["observedGeneration"] == policy["metadata"]["generation"]
            })
            .await
    }

    pub async fn remove_policies(&self) {
        for policy in self.policies().labelled(&format!("scenario={}", self.namespace)).await {
            self.policies().delete(policy.name()).await;
        }
    }

    /// The plugin for a user who is in `group`, and has these ClusterRoles in this namespace.
    pub async fn plugin_of(&self, user: &str, group: &str, roles: &[&str]) -> Plugin {
        let namespace = &self.namespace;
        for role in roles {
            kubectl(&format!(
                "create rolebinding {user}-{role} -n {namespace} --clusterrole {role} --user {user}"
            ))
            .await;
        }
        let can = format!("kubectl auth can-i list configurations -n {namespace} --as {user}");
        until("the roles to count", async || try_run(&can, "").await).await;
        let tf = Plugin::new(&format!("-n {namespace} --kubeconfig own"));
        let mut config: Value = serde_json::from_str(&kubectl("config view --raw -o json").await).unwrap();
        json_patch::merge(&mut config["users"][0]["user"], &json!({"as": user, "as-groups": [group]}));
        std::fs::write(tf.file("own"), config.to_string()).unwrap();
        tf
    }
}
