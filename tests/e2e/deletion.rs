//! Deletion finishes, and destroys exactly when it should.

use crate::support::api::NAMESPACES;
use crate::support::cluster::try_run;
use crate::support::*;

#[tokio::test]
async fn it_waits_for_a_running_apply_even_in_the_foreground() {
    let s = Scenario::new("mid-run").await;
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    kubectl("delete -n mid-run conf/c --cascade=foreground --wait=false").await;
    assert_eq!(s.after_a_reconcile("c").await.reason(), "Applying");
    assert_eq!(s.running_pod().await["metadata"]["deletionTimestamp"], Value::Null);
    s.cloud.release();
    s.gone("c").await;
    assert_eq!((s.cloud.life_of("db"), s.cloud.count("gate/slow")), ((1, 1), 1));
    s.finish().await;
}

#[tokio::test]
async fn what_never_applied_goes_at_once_and_half_an_apply_is_destroyed() {
    let s = Scenario::new("half").await;
    let fail = "resource terraform_data fail {\ndepends_on = [terraform_data.db]\nprovisioner local-exec { command = \"false\" }\n}";
    for (name, spec, reason) in [
        ("syntax", json!({"hcl": "resource {"}), "InitFailed"),
        ("orphan", json!({"hcl": ID, "providerRef": s.reference("absent")}), "ProviderNotReady"),
        ("half", json!({"hcl": s.cloud.mark("db") + fail}), "ApplyFailed"),
    ] {
        s.create(name, spec).await;
        s.reason(name, reason).await;
        s.delete_and_wait(name).await;
    }
    let destroying = s.events("Normal").await.into_iter().filter(|event| event["reason"] == "Destroying");
    assert_eq!(destroying.map(|event| event["involvedObject"]["name"].clone()).collect::<Vec<_>>(), ["half"]);
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn it_destroys_with_what_was_applied_and_the_last_credentials_seen() {
    let s = Scenario::new("retained").await;
    s.create_provider("p", "custom").await;
    s.put_credentials("p", "WHO: first").await;
    let hcl = s.cloud.mark("db").replace("destroy/db", "destroy/$WHO");
    s.create_ready("c", json!({"hcl": hcl, "providerRef": s.reference("p")})).await;
    s.edit("c", json!({"hcl": "broken {"})).await;
    s.reason("c", "InitFailed").await;
    s.put_credentials("p", "WHO: rotated").await;
    s.after_a_reconcile("c").await;

    s.api(PROVIDERS).delete("p").await;
    s.api(SECRETS).delete("p").await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.count("destroy/rotated"), 1);
    s.finish().await;
}

#[tokio::test]
async fn a_failing_destroy_is_shown_and_ends_by_an_edit_or_by_force() {
    let s = Scenario::new("stubborn").await;
    let hcl = s.cloud.mark("db").replace(
        &format!("curl -sf {}/destroy", s.cloud.url),
        &format!("test -n \\\"$MENDED\\\" && curl -sf {}/destroy", s.cloud.url),
    );
    for (name, remedy) in
        [("edited", json!({"JobEnv": {"MENDED": "yes"}})), ("forced", json!({"forceDelete": true}))]
    {
        s.create_ready(name, json!({"hcl": hcl})).await;
        s.delete(name).await;
        let failed = s.reason(name, "DestroyFailed").await;
        assert_eq!(failed["status"]["destroy"]["state"], "DestroyFailed");
        assert_contains(failed.message(), "main.tf:3");
        s.edit(name, remedy).await;
        s.gone(name).await;
    }
    assert_eq!(s.cloud.life_of("db"), (2, 1));
    assert_contains(&s.event("Normal", "StateKept").await, "tfstate-default-stubborn-forced-");
    s.finish_keeping(1).await;
}

#[tokio::test]
async fn force_stops_a_run_gracefully_and_keeps_its_state() {
    let s = Scenario::new("forced").await;
    let spec = json!({"engine": "opentofu", "hcl": s.cloud.slow_module()});
    s.create("c", spec.clone()).await;
    s.cloud.until_held(1).await;
    s.edit("c", json!({"forceDelete": true})).await;
    s.delete_and_wait("c").await;
    s.cloud.release();
    s.create_ready("c", spec).await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}

#[tokio::test]
async fn kept_state_is_picked_up_by_a_successor() {
    let s = Scenario::new("kept").await;
    let spec = json!({"hcl": ([ID, &s.cloud.mark("db")].concat()), "deleteResource": false, "writeConnectionSecretToRef": s.reference("out")});
    let first = s.create_ready("c", spec.clone()).await;
    kubectl("delete -n kept jobs,serviceaccounts -l terraform.core.oam.dev/configuration-id").await;
    s.delete_and_wait("c").await;
    assert_eq!(s.api(SECRETS).get("out").await, Value::Null);
    assert_eq!(s.secrets_named("tfstate-").await[0]["metadata"]["finalizers"], Value::Null);

    let second = s.create_ready("c", spec).await;
    assert_eq!((second.runs(), s.api(SECRETS).get("out").await.data("id").as_str()), (1, first.output("id")));
    s.delete_and_wait("c").await;

    // The kept ledger has no module, since a module could hold credentials. A successor that never applied is
    // destroyed with its own module.
    s.create("c", json!({"hcl": "broken {"})).await;
    s.reason("c", "InitFailed").await;
    s.delete("c").await;
    s.until("c", "failing to destroy", |config| {
        config["status"]["runs"][0]["operation"] == "Destroy" && config.reason() == "InitFailed"
    })
    .await;
    s.edit("c", json!({"hcl": first["spec"]["hcl"]})).await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_stripped_finalizer_leaves_only_state_that_lists_resources() {
    let s = Scenario::new("stripped").await;
    for (name, hcl) in [("full", s.cloud.slow_module()), ("empty", ECHO.to_owned())] {
        s.create(name, json!({"hcl": hcl})).await;
    }
    s.ready("empty").await;
    s.cloud.until_held(1).await;
    // A lock keeps the controller from finishing first.
    let lease = s.made(LEASES).await.into_iter().find(|lease| lease.name().contains("-empty-")).unwrap();
    let lock = async |holder: Value| {
        s.api_in(LEASES, HOME).patch(lease.name(), json!({"spec": {"holderIdentity": holder}})).await
    };
    lock(json!("test")).await;
    for name in ["full", "empty"] {
        s.delete(name).await;
        s.api(CONFIGURATIONS).patch(name, json!({"metadata": {"finalizers": null}})).await;
    }
    lock(Value::Null).await;
    s.cloud.release();
    s.api_in(LEASES, HOME).until_gone(lease.name()).await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish_keeping(1).await;
}

#[tokio::test]
async fn a_missing_state_holds_the_deletion_up() {
    let s = Scenario::new("no-proof").await;
    let ready = s.create_ready("c", json!({"hcl": s.cloud.mark("db")})).await;
    let (secrets, name) = s.state_of(&ready);
    let good = secrets.get(&name).await;
    secrets.patch(&name, json!({"stringData": {"tfstate": "unreadable"}})).await;
    s.delete("c").await;
    assert_eq!(s.reason("c", "StateConflict").await["status"]["destroy"]["state"], "DestroyFailed");
    secrets.patch(&name, json!({"data": good["data"]})).await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn protection_refuses_the_delete_or_else_holds_it() {
    let s = Scenario::new("protected").await;
    s.create("c", json!({"hcl": s.cloud.slow_module(), "deletionProtection": true})).await;
    s.cloud.until_held(1).await;
    let delete = async || try_run("kubectl delete -n protected conf/c --wait=false", "").await;
    assert_contains(&delete().await.unwrap_err(), "unset spec.deletionProtection");
    s.edit("c", json!({"deletionProtection": null})).await;
    s.annotate("c", "deletion-protection", "true").await;
    assert_contains(&delete().await.unwrap_err(), "remove the annotation");

    s.annotate("c", "deletion-protection", "false").await;
    delete().await.unwrap();
    s.edit("c", json!({"deletionProtection": true})).await;
    s.cloud.release();
    s.reason("c", "DeletionProtected").await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.edit("c", json!({"deletionProtection": false})).await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn deleting_the_namespace_destroys_from_outside_it() {
    let s = Scenario::new("doomed").await;
    kubectl("create -n doomed serviceaccount cloud").await;
    let inside = json!({"backendType": "kubernetes", "kubernetes": {"namespace": "doomed", "secret_suffix": "inside"}});
    s.create_ready("inside", json!({"hcl": s.cloud.mark("inside"), "backend": inside})).await;
    s.create_ready(
        "identity",
        json!({"hcl": s.cloud.mark("identity"), "runner": {"serviceAccountName": "cloud"}}),
    )
    .await;
    s.create("running", json!({"engine": "opentofu", "hcl": s.cloud.slow_module(), "runner": {"labels": {"tenant": "label"}}})).await;
    s.cloud.until_held(1).await;

    let outside = witness::Witness::start(&s.client, HOME);
    s.api_in(NAMESPACES, "").delete("doomed").await;
    s.gone("inside").await;
    s.gone("running").await;
    assert_eq!((s.cloud.life_of("inside"), s.cloud.life_of("db")), ((1, 1), (1, 1)));
    let pods: Vec<_> =
        outside.pods().into_iter().filter(|pod| pod.name().starts_with("running-destroy")).collect();
    assert!(!pods.is_empty() && pods.iter().all(|pod| pod["metadata"]["labels"]["tenant"].is_null()));

    assert_contains(s.reason("identity", "ReferenceNotFound").await.message(), "ServiceAccount doomed/cloud");
    s.edit("identity", json!({"forceDelete": true})).await;
    s.api_in(NAMESPACES, "").until_gone("doomed").await;
    assert_eq!(s.cloud.life_of("identity"), (1, 0));
    s.finish_keeping(1).await;
}

#[tokio::test]
async fn a_damaged_ledger_stops_everything_but_force() {
    let s = Scenario::new("damaged").await;
    let spec = json!({"hcl": s.cloud.mark("db")});
    s.create_ready("c", spec.clone()).await;
    let home = s.api_in(SECRETS, HOME);
    let ledger = s.secrets_named("tf-ledger-").await.remove(0);
    home.patch(ledger.name(), json!({"stringData": {"ledger": "damaged"}})).await;
    assert_contains(s.reason("c", "StateConflict").await.message(), ledger.name());
    s.edit("c", json!({"forceDelete": true})).await;
    s.delete_and_wait("c").await;

    home.delete(ledger.name()).await;
    s.create_ready("c", spec).await;
    assert_eq!(s.cloud.life_of("db"), (1, 0));
    s.finish().await;
}

#[tokio::test]
async fn under_another_finalizer_status_has_a_last_word_and_removing_ours_destroys_nothing() {
    let s = Scenario::new("finalizers").await;
    let set_finalizers = async |name, finalizers: Value| {
        s.api(CONFIGURATIONS).patch(name, json!({"metadata": {"finalizers": finalizers}})).await;
    };
    for name in ["destroyed", "released"] {
        s.create(name, json!({"hcl": s.cloud.mark(name)})).await;
    }
    for name in ["destroyed", "released"] {
        let ours = s.ready(name).await["metadata"]["finalizers"][0].clone();
        set_finalizers(name, json!([ours, "example.com/other"])).await;
    }
    s.delete("destroyed").await;
    let last = s.says("destroyed", "Destroyed", "The infrastructure is destroyed").await;
    assert_eq!(last["metadata"]["finalizers"], json!(["example.com/other"]));

    s.edit("released", json!({"requireApproval": "Always"})).await;
    s.delete("released").await;
    s.awaiting_approval("released").await;
    set_finalizers("released", json!(["example.com/other"])).await;
    s.edit("released", json!({"requireApproval": null})).await;
    s.reason("released", "Released").await;
    assert_eq!((s.cloud.life_of("destroyed"), s.cloud.life_of("released")), ((1, 1), (1, 0)));
    for name in ["destroyed", "released"] {
        set_finalizers(name, Value::Null).await;
    }
    s.finish_keeping(1).await;
}
