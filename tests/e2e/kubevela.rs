//! KubeVela as a client.

use crate::support::*;

fn is_healthy(configuration: &Value) -> bool {
    let observed = configuration["status"]["observedGeneration"].as_i64().unwrap_or(0);
    configuration["status"]["apply"]["state"] == "Available"
        && (observed == 0 || configuration["metadata"]["generation"] == observed)
}

#[tokio::test]
async fn its_objects_work_as_they_come_and_are_healthy_only_with_current_outputs() {
    let s = Scenario::new("kubevela").await;
    s.create_provider("p", "alibaba").await;
    s.put_credentials("p", "accessKeyID: 123\naccessKeySecret: canary-key\nsecurityToken:").await;
    let properties =
        json!({"v": "0", "deleteResource": true, "region": "west", "backend": {"secretSuffix": "x"}});
    let spec = json!({"hcl": ECHO, "gitRef": {}, "variable": properties, "providerRef": s.reference("p"), "writeConnectionSecretToRef": s.reference("out")});
    s.create_ready("c", spec).await;
    kubectl("label -n kubevela secret out app.oam.dev/name=app").await;

    for edit in
        [json!({"variable": {"v": "1"}}), json!({"deleteResource": false}), json!({"variable": {"v": "2"}})]
    {
        s.edit("c", edit).await;
        s.api(CONFIGURATIONS).until("c", "healthy", is_healthy).await;
    }
    let secret = s.api(SECRETS).get("out").await;
    assert_eq!((&*secret.data("v"), secret["metadata"]["labels"]["app.oam.dev/name"].text()), ("2", "app"));
    let healthy: Vec<_> = s.witness.history().into_iter().filter(is_healthy).collect();
    assert!(
        healthy.len() >= 3
            && healthy.iter().all(|version| version["spec"]["variable"]["v"] == version.output("v"))
    );
    assert_eq!(s.ready("c").await["status"]["apply"]["region"], "north");
    s.finish().await;
}
