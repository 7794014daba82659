//! What differs on the oldest supported Kubernetes and Helm. `make test-long` runs these scenarios on those
//! versions, with some of the usual scenarios.

use crate::support::api::NAMESPACES;
use crate::support::cluster::{CHART, helm_install, run};
use crate::support::*;

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn the_versions_are_the_oldest_that_the_chart_allows_and_its_notes_warn() {
    let s = Scenario::alone("oldest").await;
    let chart: Value = serde_saphyr::from_str(&run(&format!("helm show chart {CHART}")).await).unwrap();
    let server = s.client.apiserver_version().await.unwrap();
    assert_eq!(chart["kubeVersion"], format!(">={}.{}.0-0", server.major, server.minor));
    assert!(run("helm version --short").await.starts_with("v3."));

    let warning = "may be unable to save its state";
    assert_contains(&run(&format!("helm get notes terraform-controller -n {HOME}")).await, warning);
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn with_a_namespace_for_jobs_a_run_outlasts_the_deletion_of_its_own() {
    let s = Scenario::alone("oldest-doomed").await;
    helm_install(&format!("--wait --set controllerNamespace={HOME}")).await;
    assert!(!run(&format!("helm get notes terraform-controller -n {HOME}")).await.contains("Warning"));
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;

    s.api_in(NAMESPACES, "").delete("oldest-doomed").await;
    s.until("c", "deleted", |config| config["metadata"]["deletionTimestamp"].is_string()).await;
    s.api(api::ACCOUNTS).until_gone("default").await;
    s.cloud.release();
    s.gone("c").await;
    assert_eq!((s.cloud.count("gate/slow"), s.cloud.life_of("db")), (1, (1, 1)));
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn helm_3_does_not_wait_for_a_configuration_and_kubectl_does() {
    let s = Scenario::new("oldest-wait").await;
    let directory = tempfile::tempdir().unwrap();
    let chart = directory.path().display();
    std::fs::write(format!("{chart}/Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    std::fs::create_dir(format!("{chart}/templates")).unwrap();
    let held = s.manifest("c", json!({"hcl": s.cloud.slow_module()}));
    std::fs::write(format!("{chart}/templates/c.yaml"), format!("{held:#}")).unwrap();

    run(&format!("helm install app {chart} -n oldest-wait --wait --timeout 1m")).await;
    s.cloud.until_held(1).await;
    s.reason("c", "Applying").await;
    s.cloud.release();
    kubectl("wait -n oldest-wait --for=condition=Ready configuration/c --timeout=2m").await;
    assert_eq!(s.api(CONFIGURATIONS).get("c").await.reason(), "Applied");
    s.finish().await;
}
