//! The controller never fights a user, or another controller.

use crate::support::cluster::{controller_log, try_run};
use crate::support::*;

async fn assert_no_fight(s: &Scenario) {
    let on_configurations = |entry: &Value| {
        entry["objectRef"]["namespace"] == s.namespace && entry["objectRef"]["resource"] == "configurations"
    };
    let requests: Vec<_> = s.requests().into_iter().filter(on_configurations).collect();
    assert!(requests.iter().any(|entry| entry["verb"] == "patch"));
    for entry in requests {
        assert!(entry["verb"] != "update" && entry["responseStatus"]["code"] != 409, "{entry}");
    }
    assert_eq!(s.events("Warning").await, [""; 0]);
    let log = controller_log().await;
    let ours = log.lines().filter(|line| line.contains(&format!("object={}/", s.namespace)));
    let (quiet, loud): (Vec<_>, Vec<_>) = ours.partition(|line| line.contains(" INFO "));
    assert!(!quiet.is_empty() && loud.is_empty(), "{loud:?}");
}

async fn send_as_kubectl(s: &Scenario, path: &str, verb: &str, mut manifest: Value) {
    let (method, content_type, query) = if verb.starts_with("replace") {
        ("PUT", "application/json", "")
    } else if verb.contains("--server-side") {
        ("PATCH", "application/apply-patch+yaml", "?fieldManager=kubectl&force=true")
    } else {
        ("PATCH", "application/merge-patch+json", "")
    };
    loop {
        if method == "PUT" {
            manifest["metadata"]["resourceVersion"] =
                s.api(CONFIGURATIONS).get("c").await["metadata"]["resourceVersion"].take();
        }
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{path}{query}"))
            .header("Content-Type", content_type);
        match s.client.request::<Value>(request.body(manifest.to_string().into_bytes()).unwrap()).await {
            Err(kube::Error::Api(status)) if status.code == 409 && method == "PUT" => {}
            result => return drop(result.unwrap()),
        }
    }
}

/// 200 quick edits of a v1beta1 Configuration, the first half of them while a run is held.
async fn edit_storm(namespace: &str, verbs: &[&str]) {
    let s = Scenario::new(namespace).await;
    s.create_provider("placeholder", "custom").await;
    s.put_credentials("placeholder", "").await;
    let manifest = |edit: usize| {
        let hcl = format!("{}output edit {{ value = {edit} }}", s.cloud.slow_module());
        let mut manifest = s.manifest("c", json!({"hcl": hcl, "providerRef": s.reference("placeholder")}));
        manifest["apiVersion"] = json!("terraform.core.oam.dev/v1beta1");
        manifest
    };
    cluster::apply(&manifest(0)).await;
    s.cloud.until_held(1).await;

    let path = format!("/apis/terraform.core.oam.dev/v1beta1/namespaces/{namespace}/configurations/c");
    for (edit, verb) in (1..=200).zip(verbs.iter().cycle()) {
        // Starting kubectl takes longer than the edit, so most edits are sent directly, as kubectl would.
        if edit % 10 != 0 {
            send_as_kubectl(&s, &path, verb, manifest(edit)).await;
            continue;
        }
        let line = format!("kubectl {verb} -n {namespace}");
        // `kubectl replace` reads the object and then writes it, so any write in between causes a conflict.
        while let Err(complaint) = try_run(&line, &manifest(edit).to_string()).await {
            assert!(verb.starts_with("replace") && complaint.contains("has been modified"), "{complaint}");
        }
        if edit == 100 {
            assert_eq!(s.after_a_reconcile("c").await.runs(), 1);
            s.cloud.release();
        }
    }
    let ready = s.ready("c").await;
    assert_eq!((ready.output("edit"), s.cloud.life_of("db")), ("200", (1, 0)));
    assert_eq!(ready["metadata"]["finalizers"], json!(["configuration.finalizers.terraform-controller"]));
    assert_no_fight(&s).await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn two_hundred_quick_edits_end_with_the_last_applied() {
    let patch = "patch configurations.v1beta1.terraform.core.oam.dev c --type merge --patch-file /dev/stdin";
    edit_storm("edits", &["apply -f -", "apply --server-side --force-conflicts -f -", patch]).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn two_hundred_replacements_end_with_the_last_applied_and_the_finalizer_back() {
    edit_storm("replacements", &["replace -f -"]).await;
}

#[tokio::test]
async fn another_controller_may_write_on_everything() {
    let s = Scenario::new("meddling").await;
    let meddle = async |round: usize| {
        let stamp = json!({"meddler/round": round.to_string()});
        let mut objects = Vec::new();
        objects.extend(s.api(CONFIGURATIONS).list().await.into_iter().map(|object| (CONFIGURATIONS, object)));
        objects.extend(s.api(SECRETS).list().await.into_iter().map(|object| (SECRETS, object)));
        for kind in [JOBS, SECRETS, LEASES] {
            objects.extend(s.made(kind).await.into_iter().map(|object| (kind, object)));
        }
        for (kind, object) in &objects {
            let api = s.api_in(*kind, object["metadata"]["namespace"].text());
            let patch = json!({"metadata": {"labels": stamp, "annotations": stamp}});
            // A run's own objects may have gone since they were listed.
            api::or_null(api.send("PATCH", &format!("/{}", object.name()), &patch).await);
        }
        objects
    };
    let work = async {
        s.create_ready(
            "c",
            json!({"hcl": ([ID, ECHO].concat()), "writeConnectionSecretToRef": s.reference("out")}),
        )
        .await;
        s.edit("c", json!({"variable": {"v": "second"}})).await;
        s.ready("c").await;
    };
    let endlessly = async {
        for round in 1..100_000 {
            meddle(round).await;
        }
    };
    tokio::select! { () = work => {}, () = endlessly => panic!("the runs never ended") }

    // A run's own objects are deleted when the run ends, along with any labels and annotations on them.
    s.until_runners_are_gone().await;
    let stamped = meddle(0).await;
    s.edit("c", json!({"variable": {"v": "third"}})).await;
    s.ready("c").await;
    assert_eq!(
        (s.after_a_reconcile("c").await.runs(), s.api(SECRETS).get("out").await.data("v").as_str()),
        (3, "third")
    );
    assert!(stamped.len() >= 8);
    for (kind, object) in stamped {
        let now = s.api_in(kind, object["metadata"]["namespace"].text()).get(object.name()).await;
        for field in ["labels", "annotations"] {
            assert!(
                now["metadata"][field]["meddler/round"].is_string(),
                "{} lost its {field}",
                object.name()
            );
        }
    }
    assert_no_fight(&s).await;
    s.finish().await;
}

#[tokio::test]
async fn a_lost_race_is_retried_quietly() {
    let s = Scenario::new("lost-race").await;
    s.create_ready("c", json!({"hcl": ID})).await;
    // Each patch drops our finalizer, and the next changes the list while we are putting it back.
    let lost_races = || {
        let is_lost = |request: &Value| {
            request["objectRef"]["namespace"] == "lost-race" && request["responseStatus"]["code"] == 422
        };
        s.requests().into_iter().filter(is_lost).count()
    };
    until_true("the controller to lose races", async || {
        for round in 0..50 {
            let finalizers = [format!("example.com/round-{round}")];
            s.api(CONFIGURATIONS).patch("c", json!({"metadata": {"finalizers": finalizers}})).await;
        }
        lost_races() >= 3
    })
    .await;
    let both = json!(["example.com/round-49", "configuration.finalizers.terraform-controller"]);
    assert_eq!(
        s.until("c", "finalized by both", |config| config["metadata"]["finalizers"] == both).await.runs(),
        1
    );
    assert_no_fight(&s).await;
    s.api(CONFIGURATIONS).patch("c", json!({"metadata": {"finalizers": [both[1]]}})).await;
    s.finish().await;
}
