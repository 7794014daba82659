//! A real mutating admission webhook, for one scenario's namespace.

use std::sync::{Arc, Mutex};

use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::api::CONFIG_MAPS as PROBES;
use super::{Scenario, Value, cluster, json, servers, until_true};

/// Takes an admission request, and returns a JSON patch or null.
type Answer = Box<dyn Fn(&Value) -> Value + Send>;

pub struct Webhook(Arc<Mutex<Answer>>);

impl Webhook {
    /// Returns once the API server calls the webhook. At first the webhook changes nothing.
    pub async fn start(s: &Scenario, resources: &[&str]) -> Self {
        let answer = Arc::new(Mutex::new(Box::new(|_: &Value| Value::Null) as Answer));
        let webhook = Self(answer.clone());
        let handler = move |Json(review): Json<Value>| {
            std::future::ready(Json(respond(&review, &answer.lock().unwrap())))
        };
        let url = servers::serve_tls(Router::new().route("/", post(handler))).await;

        let rule = |resources| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources});
        cluster::apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": s.namespace},
            "webhooks": [{
                "name": "scenario.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                "failurePolicy": "Ignore",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(servers::certificate())},
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace}},
                "rules": [rule(resources), rule(&[PROBES.1])],
            }],
        }))
        .await;
        let probe = json!({"metadata": {"name": "probe"}});
        let is_called =
            async || s.api(PROBES).send("POST", "?dryRun=All", &probe).await.unwrap()["data"].is_object();
        until_true("the webhook to be called", is_called).await;
        webhook
    }

    pub fn answer(&self, answer: impl Fn(&Value) -> Value + Send + 'static) {
        *self.0.lock().unwrap() = Box::new(answer);
    }

    pub fn stop_mutating(&self) {
        self.answer(|_| Value::Null);
    }
}

/// A patch that fits no object.
pub fn invalid_patch() -> Value {
    json!([{"op": "add", "path": "/no/such/path", "value": 1}])
}

fn respond(review: &Value, answer: &Answer) -> Value {
    let request = &review["request"];
    let is_probe = request["resource"]["resource"] == PROBES.1;
    let patch = if is_probe {
        json!([{"op": "add", "path": "/data", "value": {"seen": ""}}])
    } else {
        answer(request)
    };
    let mut response = json!({"uid": request["uid"], "allowed": true});
    if !patch.is_null() {
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(BASE64_STANDARD.encode(patch.to_string()));
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}
