//! Past runs, and the view of the fleet.

use crate::support::plugin::{as_tenant, squeezed};
use crate::support::*;

#[tokio::test]
async fn past_runs_outlast_their_jobs_and_say_what_caused_them() {
    let s = Scenario::new("history").await;
    let tf = as_tenant(&s, "edit").await;
    let viewer = as_tenant(&s, "view").await;
    let hcl = [ECHO, r#"resource "terraform_data" "a" { input = var.v }"#].concat();
    s.put("Secret", "values", json!({"token": "canary-first"})).await;
    let sources = json!([{"secretRef": {"name": "values"}}]);
    s.create("failing", json!({})).await;
    s.create("waiting", json!({"hcl": ECHO, "requireApproval": "Always", "deleteResource": false})).await;
    s.create_ready("c", json!({"hcl": hcl, "variable": {"v": "one"}, "variablesFrom": sources})).await;
    s.edit("c", json!({"variable": {"v": "two"}})).await;
    s.shows("c", "v", "two").await;
    s.put("Secret", "values", json!({"token": "canary-second"})).await;
    s.until("c", "run 3 to end", |config| config.runs() == 3 && config.reason() == "Applied").await;
    kubectl("delete jobs --all -n history").await;

    let runs = tf.json("runs c").await;
    let causes: Vec<_> =
        runs["items"].items().iter().map(|run| (run["number"].clone(), run["causes"].clone())).collect();
    let changed = |name: &str| json!([{"type": "InputsChanged", "inputs": [name]}]);
    let expected =
        [(3, changed("variable.token")), (2, changed("variable.v")), (1, json!([{"type": "Created"}]))];
    assert_eq!(causes, expected.map(|(number, causes)| (json!(number), causes)));
    assert!(!runs.to_string().contains("canary") && !runs.to_string().contains("two"), "{runs}");
    let table = squeezed(&tf.ok("runs c").await);
    assert!(
        table.contains("2 apply Succeeded") && table.contains("+0 ~1 -0 - - changed variable.v"),
        "{table}"
    );

    assert_contains(&tf.ok("plan c --run 1").await, "will be created");
    assert_contains(tf.json("plan c --run 2").await["text"].text(), r#""one" -> "two""#);
    assert_eq!(tf.ok("plan c --run 3").await, "No changes.\n");
    assert_contains(&tf.ok("logs c --run 1").await, "terraform_data.a: create done");
    assert_contains(tf.json("logs c --run 2").await["log"].text(), "terraform_data.a: update done");
    tf.fails("logs c --run 9", 1, "the history has no run 9; it has 3, 2, 1").await;
    viewer.fails("runs c", 4, "secrets \"c-tf-report\" is forbidden").await;

    s.reason("failing", "InvalidSpec").await;
    s.awaiting_approval("waiting").await;
    for (filters, expected) in [
        ("", &["c", "failing", "waiting"][..]),
        ("--failed", &["failing"]),
        ("--awaiting-approval", &["waiting"]),
        ("--drifted", &[]),
        ("--failed --drifted --awaiting-approval", &["failing", "waiting"]),
    ] {
        let shown = viewer.json(&format!("status {filters}")).await;
        assert_eq!(
            shown["items"].items().iter().map(|item| item["name"].text()).collect::<Vec<_>>(),
            expected
        );
    }
    s.finish().await;
}
