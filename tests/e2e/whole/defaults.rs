//! Chart values that apply to every Configuration.

use std::sync::atomic::Ordering;

use crate::support::cluster::{helm_install_with, run, setting};
use crate::support::s3::S3;
use crate::support::servers::{HIDDEN_NAME, NODE};
use crate::support::*;

#[tokio::test]
async fn with_a_default_backend_a_cluster_that_knows_nothing_recreates_nothing() {
    let s = Scenario::alone("outlived").await;
    let s3 = S3::start().await;
    let spec = json!({"hcl": ([ID, ECHO, &s.cloud.mark("db")].concat())});
    s.create_ready("earlier", spec.clone()).await;
    let mut values = json!({"backend": {"default": s3.block("${namespace}/${name}")}});
    helm_install_with(&values).await;
    let id = s.create_ready("c", spec.clone()).await.output("id").to_owned();
    assert_eq!(s3.object("outlived/c").await["outputs"]["id"]["value"], id);
    s.edit("earlier", json!({"variable": {"v": "new"}})).await;
    assert_eq!(s.ready("earlier").await["status"]["backend"]["type"], "kubernetes");
    s.delete_and_wait("earlier").await;

    s.uninstall().await;
    s.api(CONFIGURATIONS).patch("c", json!({"metadata": {"finalizers": null}})).await;
    s.delete_and_wait("c").await;
    for secret in s.made(SECRETS).await {
        s.api_in(SECRETS, secret["metadata"]["namespace"].text()).delete(secret.name()).await;
    }
    values["minimumApproval"] = json!("Destructive");
    helm_install_with(&values).await;
    assert_eq!((s.create_ready("c", spec).await.output("id"), s.cloud.life_of("db")), (&*id, (2, 1)));

    s.edit("c", json!({"requireApproval": "Never"})).await;
    s.delete("c").await;
    s.approve("c").await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (2, 2));
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn twenty_runs_at_once_share_a_volume_and_a_mirror_behind_a_proxy() {
    let s = Scenario::alone("mirrors").await;
    kubectl("label namespace mirrors pod-security.kubernetes.io/enforce-").await;
    let url = mirror::start(None).await;
    let (proxy, tunnels) = mirror::proxy().await;
    let volume = servers::directory();
    let path = volume.path().display();
    run(&format!("mkdir -p {path}/registry.terraform.io/hashicorp")).await;
    run(&format!(
        "cp -RL {}/plugins/registry.terraform.io/hashicorp/random {path}/registry.terraform.io/hashicorp",
        setting("CLUSTER_TOOLS")
    ))
    .await;
    helm_install_with(&json!({
        "providers": {"networkMirror": url.replace(NODE, HIDDEN_NAME), "mirrorVolume": {"hostPath": {"path": path.to_string()}}},
        "proxy": {"https": proxy}, "caBundle": servers::certificate(), "queue": {"maxRunsPerNamespace": 20},
    }))
    .await;

    let names: Vec<_> = (0..20).map(|index| format!("c{index}")).collect();
    for name in &names {
        s.create(name, json!({"hcl": ([ID, mirror::MODULE, &s.cloud.slow("")].concat())})).await;
    }
    s.cloud.until_held(20).await;
    s.cloud.release();
    for name in &names {
        assert_eq!(s.ready(name).await.runs(), 1);
    }
    assert!(tunnels.load(Ordering::Relaxed) >= 20);

    // The image has this provider, but the chart's mirrors replace the image's mirror.
    s.create("lacking", json!({"hcl": "resource \"local_file\" \"f\" {}"})).await;
    s.says("lacking", "InitFailed", "provider hashicorp/local").await;
    for name in &names {
        s.edit(name, json!({"deleteResource": false})).await;
    }
    s.finish_keeping(20).await;
}
