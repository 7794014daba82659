//! Scenarios about what only shows after minutes.

use std::time::Duration;

use crate::support::cluster::control;
use crate::support::*;

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn an_apply_outlasts_two_minutes_without_the_api_server() {
    crate::whole::outages::outlast_the_api_server("api-away", Duration::from_secs(120)).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_lock_held_from_a_silent_node_is_not_broken() {
    let s = Scenario::alone("silent-node").await;
    s.create("c", json!({"hcl": s.cloud.slow_module(), "onUnrecordedResources": "Recreate"})).await;
    s.cloud.until_held(1).await;
    let pod = s.running_pod().await;
    // The only Node also runs the controller, whose container goes on without its kubelet.
    control("stop kubelet").await;
    assert_contains(s.reason("c", "StateLocked").await.message(), "Node testbed, which is not Ready");
    kubectl(&format!("delete -n silent-node pod {} --force", pod.name())).await;
    let locked = s.after_a_reconcile("c").await;
    assert_eq!((locked.reason(), locked.runs()), ("StateLocked", 1));

    control("start kubelet").await;
    s.cloud.until_held(2).await;
    s.cloud.release();
    s.ready("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_silent_node_is_named_during_a_run_on_an_external_backend() {
    let s = Scenario::alone("silent-external").await;
    let s3 = s3::S3::start().await;
    s.create("c", json!({"hcl": s.cloud.slow_module(), "backend": {"inline": s3.block("c")}})).await;
    s.cloud.until_held(1).await;
    s.running_pod().await;
    control("stop kubelet").await;
    s.says("c", "StateLocked", "Node testbed, which is not Ready").await;

    control("start kubelet").await;
    s.cloud.release();
    s.ready("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn at_rest_nothing_happens() {
    let s = Scenario::alone("at-rest").await;
    let receiver = receiver::Receiver::start().await;
    let values = json!({"caBundle": servers::certificate(), "notifications": {"allowedHosts": [receiver.host()]}, "rbac": {"reviewerRoles": true}});
    cluster::helm_install_with(&values).await;
    s.put("Secret", "hook", json!({"url": receiver.url})).await;
    let spec = json!({"format": "slack", "secretRef": {"name": "hook"}});
    let notifier = json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Notifier", "metadata": {"name": "n"}, "spec": spec});
    s.api(api::NOTIFIERS).create(notifier).await;
    s.create("waiting", json!({"hcl": ID, "providerRef": s.reference("absent")})).await;
    s.reason("waiting", "ProviderNotReady").await;
    s.create_ready("ready", json!({"hcl": ID, "writeConnectionSecretToRef": s.reference("out")})).await;
    receiver.until_accepted("/", 1).await;
    let requests = || {
        let is_about_these = |request: &Value| request["requestURI"].text().contains("at-rest");
        s.requests().into_iter().filter(is_about_these).count()
    };
    // What is measured here is a span of time in which nothing may happen.
    until_true("a quiet minute", async || {
        let before = requests();
        tokio::time::sleep(Duration::from_secs(65)).await;
        before > 0 && requests() == before
    })
    .await;
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_gigabyte_of_output_and_five_thousand_resources_leave_status_writable() {
    let s = Scenario::new("very-loud").await;
    // The module writes straight to the engine's own output. Terraform relays less than a megabyte a second.
    crate::limits::apply_verbose_module(&s, 5000, 1000, "/proc/$PPID/fd/1").await;
    s.finish_keeping(1).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_chain_that_is_five_times_as_long_costs_about_five_times_as_much() {
    let s = Scenario::alone("chains").await;
    let mut costs = Vec::new();
    for (namespace, length) in [("short-chain", 8), ("long-chain", 40)] {
        let chain = s.beside(namespace).await;
        for link in 0..length {
            let before =
                json!([{"name": "v", "outputRef": {"name": format!("c{}", link - 1), "output": "v"}}]);
            chain
                .create(
                    &format!("c{link}"),
                    json!({"hcl": ECHO, "variablesFrom": (link > 0).then_some(before)}),
                )
                .await;
        }
        for value in ["unset", "edited"] {
            if value != "unset" {
                chain.edit("c0", json!({"variable": {"v": value}})).await;
            }
            for link in 0..length {
                chain.shows(&format!("c{link}"), "v", value).await;
            }
        }
        chain.at_rest(&format!("c{}", length - 1)).await;
        costs.push(chain.requests().len());
        chain.finish().await;
    }
    println!("requests to create and edit a chain of 8 and of 40: {costs:?}");
    assert!(costs[1] < costs[0] * 7, "{costs:?}");
    s.finish().await;
}
