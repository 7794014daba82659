//! Each recipe of docs/guides/gitops.md, with the real Argo CD.

use crate::support::argocd::ArgoCd;
use crate::support::cluster::{CHART, image_tag, run};
use crate::support::plugin::Plugin;
use crate::support::*;

fn in_wave(wave: u8, mut manifest: Value) -> Value {
    manifest["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"] = json!(wave.to_string());
    manifest
}

fn annotate(manifest: &mut Value, key: &str, value: &str) {
    manifest["metadata"]["annotations"][format!("terraform.core.oam.dev/{key}")] = json!(value);
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn waves_approvals_a_move_and_a_prune_all_complete() {
    let s = Scenario::alone("synced").await;
    let argo = ArgoCd::start(&s).await;
    argo.git.commit("shop", &[]).await;
    argo.application("shop", "synced", json!({}), &[]).await;
    let workload = |version: &str| {
        in_wave(
            2,
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "workload"}, "data": {"version": version}}),
        )
    };
    let spec = json!({"hcl": ECHO.to_owned() + &s.cloud.mark("db"), "requireApproval": "Always"});
    let mut old = in_wave(1, s.manifest("old", spec));

    // A later wave waits for the approval, which therefore cannot come by a commit.
    let commit = argo.push("shop", &[&old, &workload("1")]).await;
    s.awaiting_approval("old").await;
    argo.until("shop", &commit, "Running", "Suspended").await;
    assert!(s.api(CONFIG_MAPS).get("workload").await.is_null());
    Plugin::new("-n synced").ok("approve old --yes").await;
    argo.until("shop", &commit, "Succeeded", "Healthy").await;

    // With no later wave, the approval can come by a commit.
    let commit = argo.push("shop", &[&old]).await;
    argo.until("shop", &commit, "Succeeded", "Healthy").await;
    old["spec"]["variable"]["v"] = json!("2");
    let commit = argo.push("shop", &[&old]).await;
    argo.until("shop", &commit, "Succeeded", "Suspended").await;
    annotate(&mut old, "approve", s.awaiting_approval("old").await.plan()["id"].text());
    let commit = argo.push("shop", &[&old]).await;
    s.shows("old", "v", "2").await;
    argo.until("shop", &commit, "Succeeded", "Healthy").await;

    let invalid = in_wave(1, s.manifest("invalid", json!({"hcl": ECHO, "backend": {"inline": "{"}})));
    let commit = argo.push("shop", &[&old, &invalid]).await;
    argo.until("shop", &commit, "Succeeded", "Degraded").await;
    argo.push("shop", &[&old]).await;
    s.gone("invalid").await;

    let mut new = in_wave(1, s.manifest("new", json!({})));
    new["spec"] = old["spec"].clone();
    annotate(&mut old, "move-to", "synced/new");
    annotate(&mut new, "moved-from", "synced/old");
    argo.push("shop", &[&old, &new, &workload("2")]).await;
    s.reason("old", "Moved").await;
    // A sync must not be blocked by the old Configuration while that still exists.
    let commit = argo.push("shop", &[&old, &new, &workload("3")]).await;
    argo.until("shop", &commit, "Succeeded", "Healthy").await;
    let commit = argo.push("shop", &[&new, &workload("3")]).await;
    argo.until("shop", &commit, "Succeeded", "Healthy").await;
    s.gone("old").await;
    assert_eq!((s.ready("new").await.runs() > 0, s.cloud.life_of("db")), (true, (1, 0)));
    assert_eq!(argo.refresh("shop").await["status"]["sync"]["status"], "Synced");

    let commit = argo.push("shop", &[&workload("3")]).await;
    s.approve("new").await;
    s.gone("new").await;
    argo.until("shop", &commit, "Succeeded", "Healthy").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    argo.delete("shop").await;
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn the_chart_installs_with_either_owner_of_the_crds_and_no_lasting_diff() {
    let s = Scenario::alone("charted").await;
    let argo = ArgoCd::start(&s).await;
    run(&format!("cp -R {CHART} {}", argo.git.path("chart"))).await;
    let commit = argo.git.commit("chart", &[]).await;

    for (controller_owns_crds, options) in [(true, &[][..]), (false, &["ServerSideApply=true"][..])] {
        if controller_owns_crds {
            s.uninstall_with_crds().await;
        } else {
            argo.delete("chart").await;
            kubectl("delete -f crds").await;
        }
        let values = json!({
            "image": {"tag": image_tag()}, "crds": {"manage": controller_owns_crds},
            "engineDownloads": {"enabled": false},
        });
        let helm = json!({"releaseName": "terraform-controller", "skipCrds": controller_owns_crds, "valuesObject": values});
        argo.application("chart", HOME, json!({"helm": helm}), options).await;
        argo.until("chart", &commit, "Succeeded", "Healthy").await;

        s.create_ready("c", json!({"hcl": ID})).await;
        let compared = argo.refresh("chart").await;
        assert_eq!(compared["status"]["sync"]["status"], "Synced", "{}", compared["status"]["resources"]);
        s.delete_and_wait("c").await;
    }
    argo.delete("chart").await;
    // The policy that guards the states outlasts the chart, and Argo CD is its field manager.
    cluster::helm_install("--wait --force-conflicts").await;
    s.finish().await;
}
