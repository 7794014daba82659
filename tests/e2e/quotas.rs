//! Quotas that fill up, in a tenant's namespace or beside the state.

use crate::support::*;

/// Sets a quota, and returns once the API server enforces it.
pub async fn limit(namespace: &str, resource: &str, count: usize) {
    let metadata = json!({"namespace": namespace, "name": "quota"});
    let spec = json!({"hard": {resource: count.to_string()}});
    cluster::apply(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": spec}))
        .await;
    until_true("the quota to be counted", async || {
        let quota = kubectl(&format!("get -n {namespace} resourcequota quota -o json")).await;
        serde_json::from_str::<Value>(&quota).unwrap()["status"]["hard"] == spec["hard"]
    })
    .await;
}

pub async fn lift(namespace: &str) {
    kubectl(&format!("delete -n {namespace} resourcequota quota")).await;
}

#[tokio::test]
async fn a_report_that_is_refused_is_written_once_it_can_be() {
    let s = Scenario::new("quota-report").await;
    let tf = plugin::Plugin::new("-n quota-report");
    limit(&s.namespace, "secrets", 0).await;
    s.create("c", json!({"hcl": ECHO, "requireApproval": "Always"})).await;
    s.says("c", "AwaitingApproval", "exceeded quota: quota").await;
    assert_contains(&s.event("Warning", "ReportNotWritten").await, "exceeded quota");

    lift(&s.namespace).await;
    let waiting = s.until("c", "reported", |config| !config.message().contains("exceeded")).await;
    assert_eq!((waiting.reason(), waiting.runs()), ("AwaitingApproval", 1));
    assert_contains(&tf.ok("approve c --yes --wait").await, "Changes to Outputs");
    s.finish().await;
}

#[tokio::test]
async fn finished_jobs_make_room_for_the_next() {
    for (namespace, resource) in [("quota-jobs", "count/jobs.batch"), ("quota-pods", "count/pods")] {
        let s = Scenario::new(namespace).await;
        limit(namespace, resource, 1).await;
        s.create_ready("c", json!({"hcl": ECHO})).await;
        s.edit("c", json!({"variable": {"v": "new"}})).await;
        assert_eq!(s.shows("c", "v", "new").await.runs(), 2);
        s.finish().await;
    }
}

#[tokio::test]
async fn a_state_that_has_no_room_to_grow_is_said_to_be_in_danger_and_is_not_forgotten() {
    let s = Scenario::new("quota-state").await;
    // Random text does not compress, so this takes two Secrets.
    let large = r#"resource "random_bytes" "large" { length = 700000 }"#;
    for name in ["saved", "lost"] {
        let backend = json!({"backendType": "kubernetes", "kubernetes": {"namespace": s.namespace, "secret_suffix": name}});
        s.create_ready(name, json!({"hcl": ECHO, "backend": backend})).await;
    }
    limit(&s.namespace, "secrets", 0).await;
    for name in ["saved", "lost"] {
        s.edit(name, json!({"hcl": large})).await;
    }
    for name in ["saved", "lost"] {
        let message = s.says(name, "StateNotSaved", "exceeded quota").await.message().to_owned();
        assert_contains(&message, "Do not delete the pod");
    }
    let is_running = |pod: &&Value| pod.name().starts_with("lost-apply-2");
    cluster::sigkill(s.api(PODS).list().await.iter().find(is_running).unwrap()).await.unwrap();
    s.says("lost", "StateNotSaved", "behind reality").await;

    lift(&s.namespace).await;
    assert_eq!((s.ready("saved").await.runs(), s.after_a_reconcile("lost").await.runs()), (2, 2));
    let lineage = s.state("lost").await["lineage"].clone();
    s.edit("lost", json!({"hcl": ECHO})).await;
    s.annotate("lost", "abandon-state", lineage.text()).await;
    s.ready("lost").await;
    s.delete_and_wait("lost").await;
    s.finish().await;
}
