//! The API server, as plain JSON, with an administrator's rights.

use kube::Client;

use super::{Read, Value};

/// An API path and a plural.
#[derive(Clone, Copy, Debug)]
pub struct Kind(pub &'static str, pub &'static str);

pub const CONFIGURATIONS: Kind = Kind("apis/terraform.core.oam.dev/v1beta2", "configurations");
pub const PROVIDERS: Kind = Kind("apis/terraform.core.oam.dev/v1beta1", "providers");
pub const APPROVALS: Kind = Kind("apis/terraform.core.oam.dev/v1beta2", "approvals");
pub const PREVIEWS: Kind = Kind("apis/terraform.core.oam.dev/v1beta2", "previews");
pub const NOTIFIERS: Kind = Kind("apis/terraform.core.oam.dev/v1beta2", "notifiers");
pub const POLICIES: Kind = Kind("apis/terraform.core.oam.dev/v1beta2", "configurationpolicies");
pub const SETS: Kind = Kind("apis/terraform.core.oam.dev/v1beta2", "configurationsets");
pub const SECRETS: Kind = Kind("api/v1", "secrets");
pub const CONFIG_MAPS: Kind = Kind("api/v1", "configmaps");
pub const PODS: Kind = Kind("api/v1", "pods");
pub const EVENTS: Kind = Kind("api/v1", "events");
pub const NAMESPACES: Kind = Kind("api/v1", "namespaces");
pub const ACCOUNTS: Kind = Kind("api/v1", "serviceaccounts");
pub const JOBS: Kind = Kind("apis/batch/v1", "jobs");
pub const LEASES: Kind = Kind("apis/coordination.k8s.io/v1", "leases");
pub const ROLES: Kind = Kind("apis/rbac.authorization.k8s.io/v1", "roles");
pub const BINDINGS: Kind = Kind("apis/rbac.authorization.k8s.io/v1", "rolebindings");
pub const CRDS: Kind = Kind("apis/apiextensions.k8s.io/v1", "customresourcedefinitions");

/// The objects of one kind in one namespace, or in all namespaces if the namespace is empty.
#[derive(Clone)]
pub struct Objects {
    client: Client,
    path: String,
}

impl Objects {
    pub fn new(client: &Client, Kind(group, plural): Kind, namespace: &str) -> Self {
        let scope = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
        Self { client: client.clone(), path: format!("/{group}/{scope}{plural}") }
    }

    pub async fn send(&self, method: &str, rest: &str, body: &Value) -> kube::Result<Value> {
        let content_type =
            if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(format!("{}{rest}", self.path));
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        self.client.request(request.header("Content-Type", content_type).body(body).unwrap()).await
    }

    /// Null if there is none.
    pub async fn get(&self, name: &str) -> Value {
        or_null(self.send("GET", &format!("/{name}"), &Value::Null).await)
    }

    pub async fn list(&self) -> Vec<Value> {
        or_null(self.send("GET", "", &Value::Null).await)["items"].items().to_vec()
    }

    pub async fn labelled(&self, selector: &str) -> Vec<Value> {
        or_null(self.send("GET", &format!("?labelSelector={selector}"), &Value::Null).await)["items"]
            .items()
            .to_vec()
    }

    /// Lists only the objects' metadata, which costs far less.
    pub async fn labelled_metadata(&self, selector: &str) -> Vec<Value> {
        let request = http::Request::get(format!("{}?labelSelector={selector}", self.path))
            .header("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1");
        or_null(self.client.request(request.body(Vec::new()).unwrap()).await)["items"].items().to_vec()
    }

    pub async fn create(&self, object: Value) -> Value {
        self.send("POST", "", &object).await.unwrap()
    }

    pub async fn patch(&self, name: &str, patch: Value) -> Value {
        self.send("PATCH", &format!("/{name}"), &patch).await.unwrap()
    }

    pub async fn delete(&self, name: &str) {
        or_null(self.send("DELETE", &format!("/{name}"), &Value::Null).await);
    }

    pub async fn until(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        super::until(&format!("{}/{name} to be {what}", self.path), async || {
            let object = self.get(name).await;
            if holds(&object) { Ok(object) } else { Err(format!("{:.3000}", object["status"].to_string())) }
        })
        .await
    }

    pub async fn until_gone(&self, name: &str) {
        self.until(name, "gone", Value::is_null).await;
    }
}

pub fn or_null(result: kube::Result<Value>) -> Value {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Value::Null,
        other => other.unwrap(),
    }
}
