//! `helm upgrade` from a release of kubevela/terraform-controller.

use crate::support::cluster::{Audit, CHART, is_write, run, try_run};
use crate::support::plugin::{Plugin, squeezed};
use crate::support::upstream::{ACCOUNT, Upstream};
use crate::support::*;

/// Terraform 1.3 has no `terraform_data`.
fn for_old_terraform(hcl: &str) -> String {
    hcl.replace("terraform_data", "null_resource")
}

fn module(s: &Scenario, mark: &str) -> Value {
    json!({"hcl": for_old_terraform(&[ID, ECHO, &s.cloud.mark(mark)].concat()), "variable": {"v": "old"}})
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn everything_is_taken_over_as_it_is_and_can_be_handed_back() {
    let s = Scenario::alone("adopted").await;
    let values = json!({"backend": {"namespace": "adopted"}, "githubBlocked": "'false'", "gitImage": "git", "jobNodeSelector": "'{\"kubernetes.io/os\": \"linux\"}'", "resources": {"limits": {"cpu": 2}}});
    let old = Upstream::install(&s, &values).await;
    let mut made = Vec::new();
    let mut ids = Vec::new();
    let names = ["db-1", "edited", "touched", "lost"];
    for name in names {
        let mut spec = module(&s, name);
        spec["writeConnectionSecretToRef"] = s.reference(&format!("{name}-out"));
        made.push(old.start(&s, name, spec).await);
    }
    for (name, made) in names.iter().zip(&made) {
        ids.push(old.finish(&s, name, made).await);
    }
    s.api(SECRETS)
        .create(
            json!({"metadata": {"name": "db-1-out", "labels": {"team": "a"}}, "stringData": {"id": ids[0]}}),
        )
        .await;
    s.edit("edited", json!({"variable": {"v": null}})).await;
    s.edit("touched", json!({"variable": {"undeclared": null}})).await;
    s.api(SECRETS).delete("tfstate-default-lost").await;
    let running = old.start(&s, "running", json!({"hcl": for_old_terraform(&s.cloud.slow_module())})).await;
    let looping = old.start(&s, "looping", json!({"hcl": "broken {"})).await;
    s.cloud.until_held(1).await;
    let helpers = made[0].helpers(&s).await;
    let state = s.api(SECRETS).get(&made[0].state).await;

    let tf = Plugin::new("");
    let forecast = squeezed(&tf.fails("doctor", 1, "problems found").await.out);
    for line in [
        "ok adopted/db-1 would be Ready with no run",
        "warning adopted/edited would be planned",
        "problem adopted/lost would be StateMissing",
        "warning adopted/running would wait for Job",
        "adopted-tf-executor-clusterrole-binding",
    ] {
        assert_contains(&forecast, line);
    }
    tf.fails("migrate finish --yes", 1, "upgrade the release first").await;

    let upgrade = format!("helm upgrade terraform-controller {CHART} -n {HOME}");
    assert_contains(
        &try_run(&format!("{upgrade} --reuse-values"), "").await.unwrap_err(),
        "--reset-then-reuse-values",
    );
    let refused = try_run(&format!("{upgrade} --set image.repository=oamdev/terraform-controller"), "").await;
    assert_contains(&refused.unwrap_err(), "which this chart cannot run");
    let since = Audit::from_now();
    let pods = s.api_in(PODS, HOME);
    let old_pod = pods.labelled("app=terraform-controller").await.remove(0);
    let writes_while_old_pod_runs = async {
        let mut requests = Vec::new();
        until_true("the old pod to go", async || {
            let so_far = since.about("adopted");
            let is_gone = pods.get(old_pod.name()).await["status"]["phase"] != "Running";
            requests.extend(so_far.into_iter().filter(|request| !is_gone && is_write(request)));
            is_gone
        })
        .await;
        requests
    };
    let (notes, early_writes) = tokio::join!(old.upgrade(""), writes_while_old_pod_runs);
    assert_contains(&notes, "gitImage has no effect");
    assert_eq!(early_writes, [""; 0]);

    let unchanged = s.ready("db-1").await;
    assert_eq!(
        (unchanged.runs(), unchanged.output("id"), s.state_of(&unchanged).1),
        (0, &*ids[0], made[0].state.clone())
    );
    let connection = s.api(SECRETS).get("db-1-out").await;
    let labels = &connection["metadata"]["labels"];
    assert_eq!(
        [&*connection.data("v"), labels["team"].text(), labels["terraform.core.oam.dev/owned-by"].text()],
        ["old", "a", "db-1"]
    );
    assert_eq!(s.ready("touched").await.output("id"), ids[2]);
    assert_contains(
        s.awaiting_approval("edited").await.message(),
        "no run of this controller has vouched for",
    );
    s.says("lost", "StateMissing", "tfstate-default-lost").await;
    s.says("running", "Queued", "adopted/running-apply").await;
    s.reason("looping", "InitFailed").await;
    assert_eq!(looping.helpers(&s).await[0], Value::Null);
    s.delete_and_wait("looping").await;
    s.cloud.release();
    assert_eq!((s.ready("running").await.runs(), s.cloud.count("gate/slow")), (0, 1));
    assert!(running.helpers(&s).await.iter().all(Value::is_object));

    // The objects that the old controller needs in order to apply nothing are unchanged.
    run(&format!("helm rollback terraform-controller 1 -n {HOME} --wait")).await;
    assert_eq!(
        (made[0].helpers(&s).await, &s.api(SECRETS).get(&made[0].state).await["data"]),
        (helpers, &state["data"])
    );
    old.upgrade("").await;

    s.approve("edited").await;
    assert_eq!(s.shows("edited", "v", "unset").await.output("id"), ids[1]);
    s.edit("db-1", json!({"variable": {"v": "new"}})).await;
    let edited = s.shows("db-1", "v", "new").await;
    assert_eq!((edited.runs(), edited.output("id")), (1, &*ids[0]));
    let pod = &s.api(JOBS).get(edited["status"]["runs"][0]["job"].text()).await["spec"]["template"]["spec"];
    let limit = &pod["containers"][0]["resources"]["limits"]["cpu"];
    assert_eq!(
        [&pod["serviceAccountName"], &pod["nodeSelector"]["kubernetes.io/os"], limit],
        [ACCOUNT, "linux", "2"]
    );
    let backups = s.secrets_named("tf-history-adopted-db-1-").await;
    assert_eq!(backups.iter().find(|backup| backup.name().ends_with("-0")).unwrap()["data"], state["data"]);

    tf.fails("migrate finish --yes", 1, "not adopted yet: adopted/lost").await;
    s.edit("lost", json!({"forceDelete": true})).await;
    for name in names.into_iter().chain(["running"]) {
        s.delete_and_wait(name).await;
    }
    assert_eq!(names.map(|name| s.cloud.life_of(name)), [(1, 1), (1, 1), (1, 1), (1, 0)]);
    assert_eq!(made[0].helpers(&s).await, [Value::Null, Value::Null, Value::Null]);
    kubectl("delete -n adopted job/lost-apply configmap/tf-lost").await;
    s.finish().await;
}

#[tokio::test]
async fn states_named_by_uid_are_found_and_a_shared_one_stops_both_its_users() {
    let s = Scenario::alone("central").await;
    let other = s.beside("central-other").await;
    let jobs = s.beside("central-jobs").await;
    let mut old = Upstream::install(
        &s,
        &json!({"backend": {"namespace": "central-jobs"}, "controllerNamespace": "central-jobs"}),
    )
    .await;
    let made = old.start(&s, "c", module(&s, "c")).await;
    let id = old.finish(&s, "c", &made).await;
    // The old controller's own move to one namespace copies a state without the labels.
    s.api_in(SECRETS, &old.states).patch(&made.state, json!({"metadata": {"labels": null}})).await;
    // Before that move, Configurations of the same name in two namespaces shared one state.
    old.central = None;
    for s in [&s, &other] {
        let made = old.start(s, "db", json!({"hcl": ID})).await;
        old.finish(s, "db", &made).await;
    }
    let tf = Plugin::new("");
    assert_contains(
        &tf.fails("doctor", 1, "problems found: 2").await.out,
        "tfstate-default-db with central-other/db",
    );
    old.upgrade("").await;

    let adopted = s.ready("c").await;
    assert_eq!((adopted.runs(), adopted.output("id"), s.state_of(&adopted).1), (0, &*id, made.state.clone()));
    s.says("db", "StateConflict", "shared with Configuration central-other/db").await;
    let rival = other.says("db", "StateConflict", "shared with Configuration central/db").await;
    other.annotate("db", "abandon-state", rival["metadata"]["uid"].text()).await;
    assert_ne!(other.ready("db").await.output("id"), s.ready("db").await.output("id"));

    tf.fails("migrate finish", 1, "pass --yes").await;
    assert!(made.helpers(&s).await.iter().all(Value::is_object));
    tf.ok("migrate finish --yes").await;
    assert_eq!(made.helpers(&s).await, [Value::Null, Value::Null, Value::Null]);
    assert_contains(&squeezed(&tf.ok("doctor").await), "ok old bindings none remain");

    s.edit("c", json!({"variable": {"v": "new"}})).await;
    let edited = s.shows("c", "v", "new").await;
    let job = jobs.api(JOBS).get(edited["status"]["runs"][0]["job"].text()).await;
    assert_eq!(
        (edited.output("id"), job["spec"]["template"]["spec"]["serviceAccountName"].text()),
        (&*id, ACCOUNT)
    );
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("c"), (1, 1));
    other.finish().await;
    s.finish().await;
}
