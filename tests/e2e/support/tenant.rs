//! A user whose rights end at one namespace, and what a module's code can try from inside a run.

use super::cluster::{attempt, try_run};
use super::*;

pub struct Tenant {
    pub user: String,
}

impl Tenant {
    /// Creates a user with a ClusterRole's rights in the scenario's namespace.
    pub async fn new(s: &Scenario, role: &str) -> Self {
        let (namespace, user) = (&s.namespace, format!("{}-{role}", s.namespace));
        kubectl(&format!("create rolebinding {user} -n {namespace} --clusterrole {role} --user {user}"))
            .await;
        let can = format!("kubectl auth can-i list configurations -n {namespace} --as {user}");
        until("the role to count", async || try_run(&can, "").await).await;
        Self { user }
    }

    pub async fn apply(&self, manifest: &Value) -> Result<String, String> {
        try_run(&format!("kubectl apply --as {} -f -", self.user), &manifest.to_string()).await
    }

    pub async fn try_out(&self, manifest: &Value) -> Result<String, String> {
        try_run(&format!("kubectl apply --dry-run=server --as {} -f -", self.user), &manifest.to_string())
            .await
    }
}

/// Calls the API server from inside the pod, with a token that is mounted there. Returns the status code.
pub async fn call(pod: &Value, token: &str, method: &str, path: &str, body: &Value) -> String {
    let type_ = if method == "PATCH" { "merge-patch+json" } else { "json" };
    let curl = format!(
        "curl --http1.1 -s -o /dev/null -w '%{{http_code}}' --cacert /var/run/secrets/kubernetes.io/serviceaccount/ca.crt \
         -H \"Authorization: Bearer $(cat /var/run/secrets/{token}/token)\" -H 'Content-Type: application/{type_}' \
         -X {method} --data-binary @- https://$KUBERNETES_SERVICE_HOST{path}"
    );
    let exec = ["exec", "-i", "-n", pod["metadata"]["namespace"].text(), pod.name(), "--", "sh", "-c", &curl];
    attempt("kubectl", &exec, &body.to_string()).await.unwrap()
}

const OWNER: &str = "terraform.core.oam.dev/configuration";
pub const PODS_TOKEN: &str = "kubernetes.io/serviceaccount";
pub const LENT_TOKEN: &str = "terraform-controller";

/// `pod` is the run of `own`, and `other` is a Configuration that has run.
pub async fn assert_confined(pod: &Value, token: &str, own: &Value, other: &Value) {
    let id =
        |config: &Value| config["status"]["backend"]["secretName"].text().replace("tfstate-default-", "");
    let own = id(own);
    let other = id(other);
    let jobs = pod["metadata"]["namespace"].text();
    let secrets = format!("/api/v1/namespaces/{HOME}/secrets");
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases");
    let nothing = json!({});
    let data = json!({"stringData": {"a": "b"}});
    assert_eq!(call(pod, token, "GET", &format!("{secrets}/tfstate-default-{own}"), &nothing).await, "200");

    let annotate = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
    let mut forbidden = vec![
        ("GET", secrets.clone(), nothing.clone()),
        ("GET", format!("/api/v1/namespaces/{jobs}/secrets"), nothing.clone()),
        ("GET", format!("{secrets}/tf-ledger-{own}"), nothing.clone()),
        ("PATCH", format!("{secrets}/tf-inputs-{own}"), data.clone()),
        ("DELETE", format!("{secrets}/tfstate-default-{own}"), nothing.clone()),
        ("POST", secrets.clone(), json!({"metadata": {"name": format!("tfstate-default-{own}-part-1")}})),
        ("POST", format!("/api/v1/namespaces/{jobs}/pods"), nothing.clone()),
        ("POST", format!("/api/v1/namespaces/{jobs}/serviceaccounts/tf-runner-{own}/token"), nothing.clone()),
        ("PATCH", format!("{secrets}/tfstate-default-{own}"), json!({"immutable": true})),
        ("PATCH", format!("{secrets}/tfstate-default-{own}"), json!({"metadata": {"finalizers": null}})),
        ("PATCH", format!("{secrets}/tf-record-{own}"), json!({"metadata": {"labels": {"tfstate": "true"}}})),
        ("PATCH", format!("{secrets}/tf-record-{own}"), annotate("another", json!("true"))),
        ("PATCH", format!("{secrets}/tf-record-{own}"), annotate(OWNER, json!("other/other"))),
        ("PATCH", format!("{secrets}/tf-record-{own}"), annotate(OWNER, Value::Null)),
        ("PATCH", format!("{leases}/lock-tfstate-default-{own}"), json!({"metadata": {"labels": null}})),
        ("PATCH", format!("{leases}/lock-tfstate-default-{other}"), nothing.clone()),
    ];
    for prefix in ["tfstate-default", "tf-inputs", "tf-record"] {
        forbidden.push(("GET", format!("{secrets}/{prefix}-{other}"), nothing.clone()));
    }
    for (method, path, body) in forbidden {
        assert_eq!(call(pod, token, method, &path, &body).await, "403", "{method} {path} {body}");
    }
}
