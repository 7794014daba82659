//! Runs that are cut short, and the lock.

use crate::support::cluster::sigkill;
use crate::support::laptop::Laptop;
use crate::support::*;

async fn until_stored(s: &Scenario, name: &str, resource: &str) {
    until_true("the resource to be in the stored state", async || {
        s.state(name).await["resources"].items().iter().any(|stored| stored["name"] == resource)
    })
    .await;
}

#[tokio::test]
async fn an_evicted_run_saves_its_state_and_the_next_continues() {
    let s = Scenario::new("evicted").await;
    for (held, engine) in (0..).step_by(2).zip(ENGINES) {
        let hcl = [s.cloud.mark(engine), s.cloud.slow(&format!("terraform_data.{engine}"))].concat();
        s.create(engine, json!({"engine": engine, "hcl": hcl})).await;
        s.cloud.until_held(held + 1).await;
        let pod = s.api(PODS).list().await.into_iter().find(|pod| pod.name().starts_with(engine)).unwrap();
        assert_eq!(pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"], "false");
        assert!(pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap() >= 1800);
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name()}});
        s.api(PODS).send("POST", &format!("/{}/eviction", pod.name()), &eviction).await.unwrap();
        s.cloud.until_held(held + 2).await;
        assert_contains(&s.event("Warning", "Interrupted").await, "evicted or deleted");
    }
    s.cloud.release();
    for engine in ENGINES {
        assert_eq!((s.ready(engine).await.runs(), s.cloud.life_of(engine)), (2, (1, 0)));
    }
    assert!(s.events("Normal").await.iter().all(|event| event["reason"] != "LockRecovered"));
    s.finish().await;
}

#[tokio::test]
async fn after_sigkill_terraform_has_lost_nothing_and_the_lock_is_recovered() {
    let s = Scenario::new("killed").await;
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    until_stored(&s, "c", "db").await;
    sigkill(&s.running_pod().await).await.unwrap();
    assert_contains(&s.event("Warning", "Interrupted").await, "exit code 137");
    s.event("Normal", "LockRecovered").await;
    let waiting = s.reason("c", "UnrecordedResources").await;
    assert_eq!(waiting["status"]["runs"][0]["unrecorded"], json!(["terraform_data.slow"]));
    s.annotate("c", "reconcile", "first").await;

    // This time only the engine is killed, and the runner reports the kill.
    s.cloud.until_held(2).await;
    let script =
        "for p in /proc/[0-9]*; do [ \"$(cat $p/comm)\" != terraform ] || kill -9 ${p#/proc/}; done; true";
    let pod = s.running_pod().await;
    // The pod may end before the shell does.
    drop(
        cluster::attempt("kubectl", &["exec", "-n", "killed", pod.name(), "--", "sh", "-c", script], "")
            .await,
    );
    s.says("c", "UnrecordedResources", "killed by SIGKILL").await;

    s.cloud.release();
    s.annotate("c", "reconcile", "second").await;
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (3, (1, 0)));
    s.finish().await;
}

#[tokio::test]
async fn a_laptops_lock_stops_us_and_ours_stops_the_laptop() {
    let s = Scenario::new("locks").await;
    let ready = s.create_ready("c", json!({"hcl": ID})).await;
    let laptop = Laptop::on(&ready, &[ID, &s.cloud.slow("")].concat()).await;
    let meanwhile = async {
        s.cloud.until_held(1).await;
        s.edit("c", json!({"hcl": ([ID, ECHO].concat())})).await;
        let locked = s.reason("c", "StateLocked").await;
        assert_contains(locked.message(), "root@");
        assert_eq!(s.after_a_reconcile("c").await.runs(), 1);
        s.cloud.release();
    };
    tokio::join!(laptop.run("apply -auto-approve"), meanwhile).0.unwrap();
    assert_eq!(s.ready("c").await.output("id"), ready.output("id"));

    let second = cloud::Cloud::start().await;
    s.edit("c", json!({"hcl": ([ID, &second.slow("")].concat())})).await;
    second.until_held(1).await;
    assert_contains(&laptop.run("plan").await.unwrap_err(), "terraform-controller for locks/c");
    second.release();
    s.ready("c").await;
    s.finish().await;
}

#[tokio::test]
async fn a_lock_left_with_no_state_and_no_configuration_is_recovered() {
    let s = Scenario::new("stale-lock").await;
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    let held = s.made(LEASES).await.remove(0);
    s.cloud.release();
    s.delete_and_wait("c").await;
    s.api_in(LEASES, HOME).until_gone(held.name()).await;

    let metadata = json!({"name": held.name(), "labels": held["metadata"]["labels"], "annotations": held["metadata"]["annotations"]});
    s.api_in(LEASES, HOME).create(json!({"metadata": metadata, "spec": held["spec"]})).await;
    s.create_ready("c", json!({"hcl": ID})).await;
    s.event("Normal", "LockRecovered").await;
    s.finish().await;
}

#[tokio::test]
async fn a_second_pod_for_a_run_does_nothing() {
    let s = Scenario::new("second-pod").await;
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    let mut spec = s.api(PODS).list().await.remove(0)["spec"].clone();
    spec["nodeName"] = Value::Null;
    s.api(PODS).create(json!({"metadata": {"name": "again"}, "spec": spec})).await;
    s.api(PODS).until("again", "over", |pod| pod["status"]["phase"] == "Failed").await;
    assert_contains(&kubectl("logs -n second-pod again").await, "another pod has it");
    s.cloud.release();
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (1, (1, 0)));
    s.finish().await;
}

#[tokio::test]
async fn state_that_cannot_be_saved_is_held_until_it_can() {
    let s = Scenario::new("unsaved").await;
    s.create("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;
    let roles = s.api_in(api::ROLES, HOME);
    let role = s.made(api::ROLES).await.remove(0);
    let mut rules = role["rules"].clone();
    for rule in rules.as_array_mut().unwrap().iter_mut().filter(|rule| rule["resources"][0] == "secrets") {
        rule["verbs"] = json!(["get"]);
    }
    roles.patch(role.name(), json!({"rules": rules})).await;
    s.cloud.release();
    assert_contains(s.reason("c", "StateNotSaved").await.message(), "forbidden");
    assert_eq!(s.after_a_reconcile("c").await.runs(), 1);

    roles.patch(role.name(), json!({"rules": role["rules"]})).await;
    assert_eq!((s.ready("c").await.runs(), s.state("c").await["resources"].items().len()), (1, 3));
    s.finish().await;
}
