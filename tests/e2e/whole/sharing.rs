//! What tenants share: one namespace for Jobs, and one controller.

use crate::support::cluster::helm_install;
use crate::support::tenant::{LENT_TOKEN, PODS_TOKEN, Tenant, assert_confined, call};
use crate::support::*;

#[tokio::test]
async fn a_shared_namespace_and_a_shared_identity_give_no_way_to_anothers_things() {
    let s = Scenario::alone("sharing").await;
    let jobs = s.beside("sharing-jobs").await;
    let tenant = Tenant::new(&s, "edit").await;
    let values = "--wait --set controllerNamespace=sharing-jobs,networkPolicy.enabled=true";
    helm_install(values).await;
    kubectl("create serviceaccount -n sharing-jobs cloud").await;
    let with = |runner| s.manifest("c", json!({"runner": runner}));
    for (runner, right) in [
        (json!({"labels": {"a": "b"}}), "create pods"),
        (json!({"annotations": {"a": "b"}}), "create pods"),
        (json!({"imagePullSecrets": [{"name": "a"}]}), "get secrets"),
        (json!({"serviceAccountName": "cloud"}), "impersonate serviceaccounts/cloud"),
    ] {
        let manifest = with(runner);
        let refusal =
            until("the new policy", async || tenant.try_out(&manifest).await.err().ok_or_else(String::new))
                .await;
        assert_contains(&refusal, &format!("{right} in namespace sharing-jobs"));
    }

    let runner = json!({"serviceAccountName": "cloud"});
    let other = s.create_ready("other", json!({"hcl": ID, "runner": runner})).await;
    s.create("own", json!({"hcl": s.cloud.slow_module(), "runner": runner})).await;
    s.cloud.until_held(1).await;
    let own = s.reason("own", "Applying").await;
    let pod = jobs.running_pod().await;
    assert_confined(&pod, LENT_TOKEN, &own, &other).await;
    let state = format!("/api/v1/namespaces/{HOME}/secrets/{}", s.state_of(&own).1);
    assert_eq!(call(&pod, PODS_TOKEN, "GET", &state, &json!({})).await, "403");
    assert_contains(&kubectl("get networkpolicies -n sharing-jobs").await, "terraform.core.oam.dev/run");

    helm_install(&format!("{values},admissionPolicies.warnOnly=true")).await;
    let manifest = with(runner);
    until("only a warning", async || tenant.try_out(&manifest).await).await;
    let strictly = format!("kubectl apply --dry-run=server --warnings-as-errors --as {} -f -", tenant.user);
    assert_contains(&cluster::try_run(&strictly, &manifest.to_string()).await.unwrap_err(), "impersonate");
    jobs.check_for_leaks().await;
    s.finish().await;
}

/// This scenario uses kubectl, since the JSON parser here stops at the same depth as the controller's.
#[tokio::test]
async fn an_object_that_cannot_be_decoded_is_reported_alone_and_can_still_be_destroyed() {
    let s = Scenario::alone("undecodable").await;
    s.create_ready("c", json!({"hcl": s.cloud.mark("db")})).await;
    let deep = r#"{"a":"#.repeat(300) + "1" + &"}".repeat(300);
    kubectl(&format!(r#"patch -n undecodable conf/c --type merge -p {{"spec":{{"variable":{deep}}}}}"#))
        .await;
    kubectl("wait -n undecodable conf/c --for=condition=Stalled --timeout=1m").await;
    assert_contains(&kubectl("get -n undecodable conf/c -o wide").await, "spec.variable cannot be read");

    // A new controller has to list the undecodable object.
    kubectl(&format!("delete pod -n {HOME} -l app=terraform-controller")).await;
    s.create_ready("other", json!({"hcl": ID})).await;
    s.delete_and_wait("other").await;
    kubectl("delete -n undecodable conf/c --timeout=2m").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}
