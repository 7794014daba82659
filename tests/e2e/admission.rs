//! Admission webhooks that change, or break, what the controller writes.

use crate::support::webhook::{Webhook, invalid_patch};
use crate::support::*;

#[tokio::test]
async fn mutations_are_accepted_and_a_sidecar_holds_nothing_up() {
    let s = Scenario::new("mutated").await;
    let webhook = Webhook::start(&s, &["jobs", "pods"]).await;
    webhook.answer(|request| {
        let label = json!({"op": "add", "path": "/metadata/labels/mutated", "value": "yes"});
        match (request["operation"].text(), request["resource"]["resource"].text()) {
            ("CREATE", "jobs") => json!([label, {"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "TF_VAR_v", "value": "injected"}}]),
            ("CREATE", _) => {
                let mut sidecar = request["object"]["spec"]["containers"][0].clone();
                (sidecar["name"], sidecar["command"]) = (json!("a-sidecar"), json!(["sleep", "infinity"]));
                json!([label, {"op": "add", "path": "/spec/containers/0", "value": sidecar}])
            }
            _ => Value::Null,
        }
    });
    let runner = json!({"labels": {"team": "a"}, "annotations": {"linkerd.io/inject": "enabled"}});
    s.create("c", json!({"hcl": ([ECHO, &s.cloud.slow("")].concat()), "runner": runner})).await;
    s.cloud.until_held(1).await;
    let pod = s.running_pod().await["metadata"].clone();
    assert_eq!([&pod["labels"]["mutated"], &pod["labels"]["team"]], ["yes", "a"]);
    assert_eq!(
        [&pod["annotations"]["sidecar.istio.io/inject"], &pod["annotations"]["linkerd.io/inject"]],
        ["false", "enabled"]
    );

    s.cloud.release();
    assert_eq!(s.ready("c").await.output("v"), "injected");
    s.api(PODS).until_gone(pod["name"].text()).await;
    assert_eq!(s.after_a_reconcile("c").await.runs(), 1);
    assert_eq!(s.events("Warning").await, [""; 0]);
    s.finish().await;
}

#[tokio::test]
async fn a_refused_job_is_shown_backs_off_and_heals() {
    let s = Scenario::new("refused-job").await;
    let webhook = Webhook::start(&s, &["jobs/*"]).await;
    webhook.answer(|_| invalid_patch());
    s.create("c", json!({"hcl": ID})).await;
    let rejected = s.reason("c", "JobRejected").await;
    assert_contains(rejected.message(), "Internal error occurred");
    assert_contains(rejected.message(), "doc is missing path");

    let attempts = until("six attempts", async || {
        let is_attempt = |request: &Value| {
            request["objectRef"]["namespace"] == "refused-job"
                && request["objectRef"]["resource"] == "jobs"
                && request["verb"] == "create"
        };
        let time =
            |request: Value| request["requestReceivedTimestamp"].text().parse::<jiff::Timestamp>().unwrap();
        // The client sends a request four times if the answer is a 500.
        let attempts: Vec<_> = s.requests().into_iter().filter(is_attempt).step_by(4).map(time).collect();
        if attempts.len() >= 6 { Ok(attempts) } else { Err(format!("{attempts:?}")) }
    })
    .await;
    assert!(attempts[5].duration_since(attempts[0]).as_secs() >= 8, "{attempts:?}");
    assert_eq!(s.reason("c", "JobRejected").await.condition("Stalled")["status"], "True");

    webhook.stop_mutating();
    assert_eq!(s.ready("c").await.runs(), 1);
    s.finish().await;
}

#[tokio::test]
async fn a_result_outlasts_a_webhook_that_breaks_every_write() {
    let s = Scenario::new("broken-webhook").await;
    let webhook = Webhook::start(&s, &["configurations/*", "jobs/*"]).await;
    s.create("c", json!({"hcl": s.cloud.slow_module(), "writeConnectionSecretToRef": s.reference("out")}))
        .await;
    s.cloud.until_held(1).await;
    webhook.answer(|_| invalid_patch());
    s.cloud.release();
    assert_contains(&s.event("Warning", "ReconcileFailed").await, "doc is missing path");
    let id = s.api(SECRETS).until("out", "written", Value::is_object).await.data("id");

    webhook.stop_mutating();
    let ready = s.ready("c").await;
    assert_eq!((ready.runs(), ready.output("id"), s.cloud.life_of("db")), (1, id.as_str(), (1, 0)));
    s.finish().await;
}

#[tokio::test]
async fn a_422_that_names_a_field_is_reported() {
    let s = Scenario::new("real-422").await;
    let webhook = Webhook::start(&s, &["configurations/status"]).await;
    webhook.answer(|_| json!([{"op": "add", "path": "/status/observedGeneration", "value": "text"}]));
    s.create("c", json!({"hcl": ID})).await;
    assert_contains(&s.event("Warning", "ReconcileFailed").await, "observedGeneration: Invalid value");
    webhook.stop_mutating();
    s.ready("c").await;

    s.edit("c", json!({"variable": {"a": 1}, "runner": {"labels": {"not a label": "x"}}})).await;
    assert_contains(s.reason("c", "JobRejected").await.message(), "spec.template.labels: Invalid value");
    s.edit("c", json!({"runner": null})).await;
    s.ready("c").await;
    s.finish().await;
}
