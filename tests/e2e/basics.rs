//! From `kubectl apply` to Ready, and back to nothing.

use crate::support::cluster::is_write;
use crate::support::*;

#[tokio::test]
async fn both_engines_apply_publish_and_destroy() {
    let s = Scenario::new("lifecycle").await;
    for engine in ENGINES {
        let hcl = [ID, &s.cloud.mark(engine)].concat();
        s.create(
            engine,
            json!({"engine": engine, "hcl": hcl, "writeConnectionSecretToRef": s.reference(engine)}),
        )
        .await;
        kubectl(&format!("wait -n lifecycle --for=condition=Ready configuration/{engine} --timeout=2m"))
            .await;

        let ready = s.api(CONFIGURATIONS).get(engine).await;
        assert_eq!(ready["status"]["apply"]["state"], "Available");
        assert_eq!(ready["status"]["plan"]["add"], 2);
        assert_eq!(s.api(SECRETS).get(engine).await.data("id"), ready.output("id"));
        let provider = s.state(engine).await["resources"][0]["provider"].to_string();
        assert_contains(&provider, &format!("registry.{engine}."));
        assert_eq!(s.cloud.life_of(engine), (1, 0));

        s.delete_and_wait(engine).await;
        assert_eq!(s.cloud.life_of(engine), (1, 1));
        assert_eq!(s.api(SECRETS).get(engine).await, Value::Null);
    }
    let events = s.events("Normal").await;
    let story: Vec<_> = events
        .iter()
        .filter(|event| event["involvedObject"]["name"] == "terraform")
        .map(|event| event["reason"].text())
        .collect();
    assert_eq!(story, ["Applying", "Applied", "Destroying", "Destroyed"]);
    assert!(s.witness.history().iter().any(|version| version["status"]["destroy"]["state"] == "Destroying"));
    s.finish().await;
}

#[tokio::test]
async fn every_example_becomes_ready() {
    let s = Scenario::new("examples").await;
    kubectl("apply -n default -f examples").await;
    kubectl("wait -n default --for=condition=Ready configurations,providers --all --timeout=2m").await;
    let table = kubectl("get -n default conf").await;
    assert_eq!(
        table.split_whitespace().take(7).collect::<Vec<_>>(),
        ["NAME", "READY", "REASON", "AGE", "greeting", "True", "Applied"]
    );
    assert_eq!(
        s.api_in(CONFIGURATIONS, "default").get("subnets").await.output("subnets"),
        r#"{"a":"172.16.0.0/24","b":"172.16.1.0/24"}"#
    );
    assert_contains(&kubectl("explain configuration.spec.variable").await, "input variables");
    kubectl("delete -n default -f examples --timeout=2m").await;
    s.finish().await;
}

#[tokio::test]
async fn each_change_of_an_input_gives_exactly_one_run() {
    let s = Scenario::new("one-run").await;
    let id = s.create_ready("c", json!({"hcl": ([ID, ECHO].concat())})).await.output("id").to_owned();
    let edits = [
        (
            json!({"variable": {"v": "added"}, "JobEnv": {"TF_VAR_v": "from the environment"}}),
            "from the environment",
        ),
        (
            json!({"variable": {"v": null}, "JobEnv": null, "hcl": ([ID, &ECHO.replace("unset", "edited")].concat()), "engine": "opentofu"}),
            "edited",
        ),
    ];
    for (runs, (edit, expected)) in (2..).zip(edits) {
        s.edit("c", edit).await;
        let ready = s.ready("c").await;
        assert_eq!((ready.runs(), ready.output("v"), ready.output("id")), (runs, expected, id.as_str()));
    }
    assert_eq!(s.after_a_reconcile("c").await.runs(), 3);
    assert_eq!(s.api(JOBS).list().await.len(), 3);
    s.finish().await;
}

#[tokio::test]
async fn what_is_not_an_input_gives_no_run() {
    let s = Scenario::new("no-run").await;
    let manifest = s.manifest("c", json!({"hcl": ID}));
    cluster::apply(&manifest).await;
    let id = s.ready("c").await.output("id").to_owned();

    cluster::apply(&manifest).await;
    kubectl("label -n no-run conf/c team=a").await;
    kubectl("annotate -n no-run conf/c note=b").await;
    kubectl("delete -n no-run jobs --all").await;
    s.edit("c", json!({"writeConnectionSecretToRef": s.reference("out"), "runner": {"labels": {"a": "b"}}}))
        .await;
    let after = s.after_a_reconcile("c").await;
    assert_eq!((after.reason(), after.runs(), after.output("id")), ("Applied", 1, id.as_str()));
    assert_eq!(s.api(JOBS).list().await, [""; 0]);

    let puts = s.requests().into_iter().filter(is_write).filter(|entry| entry["verb"] == "update");
    assert_eq!(puts.count(), 0);
    s.finish().await;
}

#[tokio::test]
async fn one_name_in_two_namespaces_is_two_states() {
    let first = Scenario::new("twin").await;
    let second = first.beside("twin-a").await;
    let module = |s: &Scenario| json!({"hcl": ([ID, &s.cloud.mark("db")].concat())});
    let mut ids = std::collections::BTreeSet::new();
    for (s, name) in [(&first, "db"), (&second, "db"), (&first, "a-db")] {
        ids.insert(s.create_ready(name, module(s)).await.output("id").to_owned());
    }
    assert_eq!(ids.len(), 3);

    first.delete_and_wait("db").await;
    first.delete_and_wait("a-db").await;
    assert_eq!(second.after_a_reconcile("db").await.reason(), "Applied");
    assert_eq!((first.cloud.life_of("db"), second.cloud.life_of("db")), ((2, 2), (1, 0)));
    second.finish().await;
    first.finish().await;
}

#[tokio::test]
async fn any_valid_name_works() {
    let s = Scenario::new("names").await;
    let names =
        ["db-1".to_owned(), "1".to_owned(), format!("{0}.{0}.{0}.{1}", "a".repeat(63), "b".repeat(61))];
    for (index, name) in names.iter().enumerate() {
        s.create(
            name,
            json!({"hcl": ID, "writeConnectionSecretToRef": s.reference(&format!("out-{index}"))}),
        )
        .await;
    }
    for name in &names {
        let ready = s.ready(name).await;
        assert_eq!(
            laptop::Laptop::on(&ready, "").await.pull().await["outputs"]["id"]["value"],
            ready.output("id")
        );
    }
    s.finish().await;
}
