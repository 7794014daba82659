//! Installing in any order, upgrading, and uninstalling.

use crate::support::api::CRDS;
use crate::support::cluster::{Audit, CHART, controller_log, helm_install, is_write, run, try_run, values};
use crate::support::*;

const CRD: &str = "configurations.terraform.core.oam.dev";

/// Removes the conditions from the Configuration's schema, and marks the CRD as from no release of ours.
async fn install_older_crds(s: &Scenario) {
    kubectl("apply --server-side -f crds").await;
    let mut versions = s.api_in(CRDS, "").get(CRD).await["spec"]["versions"].clone();
    for version in versions.as_array_mut().unwrap() {
        let status = &mut version["schema"]["openAPIV3Schema"]["properties"]["status"];
        status["properties"].as_object_mut().unwrap().remove("conditions");
    }
    s.api_in(CRDS, "")
        .patch(CRD, json!({"metadata": {"annotations": null}, "spec": {"versions": versions}}))
        .await;
}

fn assert_no_unserved_kind_was_asked_for(since: &Audit) {
    let is_unserved = |request: &Value| {
        request["objectRef"]["apiGroup"] == "terraform.core.oam.dev"
            && request["objectRef"]["name"].is_null()
            && request["responseStatus"]["code"] == 404
    };
    assert_eq!(since.about("").into_iter().filter(is_unserved).count(), 0);
}

#[tokio::test]
async fn the_controller_installs_missing_crds_and_upgrades_older_ones() {
    let s = Scenario::alone("managed-crds").await;
    s.uninstall_with_crds().await;
    let since = Audit::from_now();
    helm_install("--skip-crds --wait").await;
    s.create_ready("first", json!({"hcl": ID})).await;
    assert_no_unserved_kind_was_asked_for(&since);

    s.uninstall().await;
    install_older_crds(&s).await;
    s.create("second", json!({"hcl": ID})).await;
    helm_install("--skip-crds --wait").await;
    s.ready("second").await;
    assert_eq!(s.ready("first").await.runs(), 1);
    s.finish().await;
}

#[tokio::test]
async fn left_to_others_the_crds_are_waited_for() {
    let s = Scenario::alone("unmanaged-crds").await;
    s.uninstall_with_crds().await;
    let since = Audit::from_now();
    helm_install("--skip-crds --set crds.manage=false").await;
    let waits_for = async |what: &str| {
        let pod = until(what, async || {
            let pod =
                s.api_in(PODS, HOME).labelled("app=terraform-controller").await.pop().unwrap_or_default();
            let answer = try_run(
                &format!("curl -s http://{}:38081/readyz", pod["status"]["podIP"].as_str().ok_or("no pod")?),
                "",
            )
            .await?;
            if answer.contains(what) { Ok(pod) } else { Err(answer) }
        })
        .await;
        assert_contains(&controller_log().await, what);
        assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
    };
    waits_for(&format!("CRD {CRD} is not installed")).await;
    install_older_crds(&s).await;
    waits_for("is too old, as it lacks status.conditions").await;
    kubectl(&format!("wait -n {HOME} --for=condition=Ready=false pod -l app=terraform-controller")).await;

    s.create("c", json!({"hcl": ID})).await;
    kubectl("apply --server-side --force-conflicts -f crds").await;
    s.ready("c").await;
    assert_no_unserved_kind_was_asked_for(&since);
    s.finish().await;
}

#[tokio::test]
async fn one_install_of_a_packaged_chart_brings_controller_provider_and_configuration() {
    let s = Scenario::alone("umbrella").await;
    s.uninstall_with_crds().await;
    let since = Audit::from_now();
    let directory = tempfile::tempdir().unwrap();
    let chart = directory.path().display();
    std::fs::write(format!("{chart}/Chart.yaml"), "{apiVersion: v2, name: umbrella, version: 1.0.0}")
        .unwrap();
    std::fs::create_dir(format!("{chart}/templates")).unwrap();
    let provider = json!({"apiVersion": "terraform.core.oam.dev/v1beta1", "kind": "Provider", "metadata": s.reference("p"),
                          "spec": {"provider": "custom", "credentials": {"source": "None"}}});
    let configuration = s.manifest("c", json!({"hcl": ID, "providerRef": s.reference("p")}));
    std::fs::write(format!("{chart}/templates/all.yaml"), format!("{provider:#}\n---\n{configuration:#}"))
        .unwrap();
    run(&format!("helm package {CHART} -d {chart}/charts")).await;

    run(&format!(
        "helm install terraform-controller {chart} -n {HOME} --wait {}",
        values("terraform-controller.")
    ))
    .await;
    assert_eq!(s.api(CONFIGURATIONS).get("c").await.reason(), "Applied");
    assert_no_unserved_kind_was_asked_for(&since);
    s.finish().await;
}

#[tokio::test]
async fn a_new_controller_looks_only_at_what_has_changed_and_moves_no_state() {
    let s = Scenario::alone("reinstalled").await;
    s.create_provider("p", "custom").await;
    s.put_credentials("p", "A: b").await;
    let spec = json!({"hcl": ([ID, ECHO].concat()), "providerRef": s.reference("p"), "writeConnectionSecretToRef": s.reference("out")});
    let before = s.create_ready("c", spec).await;
    let changed = s.beside("reinstalled-changed").await;
    changed
        .create_ready("c", json!({"hcl": ID, "writeConnectionSecretToRef": changed.reference("out")}))
        .await;
    s.at_rest("c").await;
    changed.at_rest("c").await;
    s.uninstall().await;

    let delete_namespace = format!("kubectl delete namespace {HOME} --dry-run=server");
    assert_contains(&cluster::try_run(&delete_namespace, "").await.unwrap_err(), "helm install carries on");
    kubectl(&format!("annotate namespace {HOME} terraform.core.oam.dev/abandon-state={HOME}")).await;
    cluster::run(&delete_namespace).await;
    kubectl(&format!("annotate namespace {HOME} terraform.core.oam.dev/abandon-state-")).await;

    changed.api(SECRETS).delete("out").await;
    let since = Audit::from_now();
    helm_install(&format!("--wait --set controllerNamespace={HOME},backend.namespace=reinstalled")).await;
    changed.api(SECRETS).until("out", "restored", Value::is_object).await;
    changed.after_a_reconcile("c").await;
    let is_about_configuration = |request: &Value| {
        request["objectRef"]["namespace"] == "reinstalled"
            || request["objectRef"]["name"].text().contains("-reinstalled-c-")
    };
    // A Provider has no ledger, and so is read again.
    let is_provider_read = |request: &Value| request["objectRef"]["name"] == "p" && !is_write(request);
    let requests: Vec<_> = since
        .about("reinstalled")
        .into_iter()
        .filter(|request| is_about_configuration(request) && !is_provider_read(request))
        .collect();
    assert_eq!(requests, [""; 0]);

    s.edit("c", json!({"variable": {"v": "new"}})).await;
    let after = s.ready("c").await;
    assert_eq!(
        (after.runs(), after.output("id"), &after["status"]["backend"]),
        (2, before.output("id"), &before["status"]["backend"])
    );
    assert!(s.api_in(JOBS, HOME).get(after["status"]["runs"][0]["job"].text()).await.is_object());
    changed.finish().await;
    s.finish().await;
}

#[tokio::test]
async fn deleting_the_crd_destroys_nothing_even_if_the_controller_returns_meanwhile() {
    let s = Scenario::alone("crd-deleted").await;
    let spec = json!({"hcl": ([ID, &s.cloud.mark("db")].concat()), "writeConnectionSecretToRef": s.reference("out")});
    let id = s.create_ready("c", spec.clone()).await.output("id").to_owned();
    s.uninstall().await;
    s.api_in(CRDS, "").delete(CRD).await;
    s.api(CONFIGURATIONS)
        .until("c", "terminating", |config| config["metadata"]["deletionTimestamp"].is_string())
        .await;
    helm_install("--skip-crds").await;
    s.api_in(CRDS, "").until_gone(CRD).await;
    assert_eq!((s.cloud.life_of("db"), s.api(SECRETS).get("out").await.data("id")), ((1, 0), id.clone()));

    kubectl("apply --server-side -f crds").await;
    kubectl("wait --for=condition=Established -f crds").await;
    let again = s.create_ready("c", spec).await;
    assert_eq!((again.runs(), again.output("id")), (1, id.as_str()));
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn both_crds_can_be_deleted_under_a_running_controller() {
    let s = Scenario::alone("for-good").await;
    s.create_provider("p", "custom").await;
    s.put_credentials("p", "A: b").await;
    s.create_ready("c", json!({"hcl": s.cloud.mark("db"), "providerRef": s.reference("p")})).await;
    // The worse of the two orders.
    kubectl("delete -f crds/providers.yaml --timeout=1m").await;
    kubectl(&format!(
        "wait -n {HOME} --for=condition=Ready=false pod -l app=terraform-controller --timeout=1m"
    ))
    .await;
    kubectl("delete -f crds/configurations.yaml --timeout=1m").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));

    kubectl("apply --server-side -f crds").await;
    kubectl("wait --for=condition=Established -f crds").await;
    s.finish_keeping(1).await;
}

#[tokio::test]
async fn an_upgrade_touches_no_run_and_no_provider_version() {
    let s = Scenario::alone("upgraded").await;
    let version = async |name: &str| s.report(name, "log").await.contains("random v99.0.0");
    s.create_ready("pinned", json!({"hcl": ID})).await;
    s.create("running", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    let rules = s.at_rest("pinned").await["rules"].clone();
    helm_install(&format!(
        "--wait --set image.tag={}-next",
        cluster::setting("TEST_IMAGE").rsplit(':').next().unwrap()
    ))
    .await;
    until_true("an idle one to be revisited", async || s.at_rest("pinned").await["rules"] != rules).await;
    assert_eq!(s.after_a_reconcile("running").await.reason(), "Applying");
    s.cloud.release();
    assert_eq!((s.ready("running").await.runs(), s.cloud.count("gate/slow")), (1, 1));

    s.create_ready("new", json!({"hcl": ID})).await;
    s.edit("pinned", json!({"hcl": ([ID, ECHO].concat())})).await;
    assert_eq!(
        (s.ready("pinned").await.runs(), version("pinned").await, version("new").await),
        (2, false, true)
    );

    let newer = "terraform {\nrequired_providers {\nrandom = { version = \">= 99\" }\n}\n}\n";
    s.edit("pinned", json!({"hcl": ([newer, ID, "output o { value = var.none }"].concat())})).await;
    s.reason("pinned", "PlanFailed").await;
    for (hcl, is_newer) in [(ID.to_owned(), false), ([newer, ID].concat(), true)] {
        s.edit("pinned", json!({"hcl": hcl})).await;
        s.ready("pinned").await;
        assert_eq!(version("pinned").await, is_newer);
    }
    s.finish().await;
}
