//! The memory and disk of a run's pod.

use crate::support::*;

#[tokio::test]
async fn a_run_that_is_short_of_memory_or_disk_says_which_value_to_raise() {
    let s = Scenario::new("short").await;
    let using = |command: &str| {
        format!(
            "resource \"terraform_data\" \"a\" {{\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}"
        )
    };
    let hungry = json!({"limits": {"memory": "300Mi"}, "requests": {"cpu": 0.25}});
    s.create("memory", json!({"hcl": using("tail /dev/zero"), "runner": {"resources": hungry}})).await;
    let fill = format!("head -c 200000000 /dev/zero >/tmp/large; exec curl -sf {}/gate/slow", s.cloud.url);
    let small = json!({"limits": {"ephemeral-storage": "100Mi"}});
    s.create("disk", json!({"hcl": using(&fill), "runner": {"resources": small}})).await;

    for (name, advice) in [("memory", "Raise limits.memory"), ("disk", "Raise ephemeral-storage")] {
        s.until(name, advice, |config| config.message().contains(advice)).await;
        s.edit(name, json!({"hcl": ECHO, "onUnrecordedResources": "Recreate"})).await;
    }
    let pods = s.api(PODS).list().await;
    let pod = pods.iter().find(|pod| pod.name().starts_with("memory")).unwrap();
    assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"], "250m");
    s.finish().await;
}

#[tokio::test]
async fn a_limit_range_for_disk_wins_over_the_default_request() {
    let s = Scenario::new("small-disks").await;
    let spec = json!({"limits": [{"type": "Container", "max": {"ephemeral-storage": "1Gi"}}]});
    cluster::apply(
        &json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": s.reference("disk"), "spec": spec}),
    )
    .await;
    assert_eq!(s.create_ready("c", json!({"hcl": ECHO})).await.runs(), 1);
    let pod = s.api(PODS).list().await.remove(0);
    assert_eq!(pod["spec"]["containers"][0]["resources"]["requests"]["ephemeral-storage"], "1Gi");
    s.finish().await;
}
