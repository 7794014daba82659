//! Objects that are too large or too deeply nested, and modules that print too much.

use crate::support::*;

#[tokio::test]
async fn what_is_over_a_limit_is_refused_at_once_and_alone() {
    let s = Scenario::new("limits").await;
    let mut sources = Vec::new();
    for index in 0..5 {
        let secret = json!({"metadata": {"name": format!("large-{index}")}, "stringData": {"k": "a".repeat(1_000_000)}});
        sources.push(json!({"secretRef": {"name": s.api(SECRETS).create(secret).await.name()}}));
    }
    let repeated: Vec<_> = (0..200)
        .map(|index| json!({"name": format!("v{index}"), "secretKeyRef": {"name": "large-0", "key": "k"}}))
        .collect();
    let nested = (0..70).fold(json!(1), |inner, _| json!([inner]));
    let loops = (0..12).fold("1".to_owned(), |inner, _| format!("[for a in [1,2,3,4,5,6,7,8,9] : {inner}]"));
    let cases = [
        (json!({"hcl": "#".repeat(1_100_000)}), "The module is over the limit of 1 MiB"),
        (json!({"hcl": ECHO, "variablesFrom": sources}), "over the limit of 4 MiB"),
        (json!({"hcl": ECHO, "variablesFrom": repeated}), "over the limit of 4 MiB"),
        (
            json!({"hcl": ECHO, "backend": {"inline": "backend \"pg\" { a = \"${1 % 0}\" }"}}),
            "or an operator",
        ),
        (json!({"hcl": ECHO, "variable": {"v": nested}}), "nested more than 64 deep"),
        (
            json!({"hcl": ECHO, "backend": {"inline": format!("backend \"pg\" {{ a = {loops} }}")}}),
            "uses `for`",
        ),
    ];
    for (index, (spec, words)) in cases.into_iter().enumerate() {
        let name = format!("c{index}");
        s.create(&name, spec).await;
        assert_eq!(s.says(&name, "InvalidSpec", words).await.runs(), 0);
    }

    let large = r#"output "large" { value = [for i in range(3) : format("%01000000d", i)] }"#;
    s.create("outputs", json!({"hcl": s.cloud.mark("db") + large})).await;
    s.says("outputs", "InvalidSpec", "The outputs are over the limit of 2 MiB").await;
    s.delete_and_wait("outputs").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

/// A module with this many resources, the last of which prints this many megabytes to `file` and fails.
pub async fn apply_verbose_module(s: &Scenario, resources: usize, megabytes: usize, file: &str) {
    let hcl = format!(
        r#"resource "terraform_data" "many" {{ count = {resources} }}
        resource "terraform_data" "loud" {{
          depends_on = [terraform_data.many]
          provisioner "local-exec" {{ command = "yes $(printf %04000d 0) | head -c {megabytes}000000 >{file}; exit 1" }}
        }}"#
    );
    s.create("c", json!({"hcl": hcl, "deleteResource": false})).await;
    kubectl(&format!(
        "wait -n {} conf/c --for=jsonpath={{.status.runs[0].result}}=ApplyFailed --timeout=30m",
        s.namespace
    ))
    .await;
    s.edit("c", json!({"suspend": true})).await;
    let failed = s
        .until("c", "failed", |config| {
            config["status"]["runs"].items().iter().any(|run| run["result"] == "ApplyFailed")
        })
        .await;
    assert!(failed["status"].to_string().len() < 32 * 1024 && failed.plan()["addresses"].items().len() <= 20);
    let log = s.report("c", "log").await;
    assert!((100_000..170_000).contains(&log.len()));
    let left_out = log.lines().find_map(|line| line.strip_prefix('(')?.split(' ').next()?.parse().ok());
    assert!(left_out > Some(megabytes * 240) && log.contains(&"0".repeat(4000)), "{left_out:?}");
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_loud_module_with_many_resources_has_a_small_status() {
    let s = Scenario::new("loud").await;
    apply_verbose_module(&s, 200, 20, "/dev/stdout").await;
    s.finish_keeping(1).await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_variable_of_countless_tiny_objects_is_applied_and_such_a_runner_is_refused() {
    let s = Scenario::new("tiny-objects").await;
    let hcl = "variable \"v\" { type = string }\noutput \"v\" { value = length(var.v) }";
    s.create("c", json!({"hcl": hcl, "variable": {"v": vec![json!({"a": 1}); 100_000]}})).await;
    s.shows("c", "v", "800001").await;
    s.edit("c", json!({"variable": {"v": ""}, "runner": {"tolerations": vec![json!({}); 20_000]}})).await;
    s.says("c", "InvalidSpec", "spec.runner cannot be read").await;
    s.edit("c", json!({"runner": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn a_pod_that_only_has_a_runs_labels_holds_nothing_up() {
    let s = Scenario::new("lookalike").await;
    s.create_ready("c", json!({"hcl": ECHO})).await;
    let original = s.api(PODS).list().await.remove(0);
    let of_original = |field: &str| original["metadata"][field].clone();
    let mut labels = of_original("labels");
    labels.as_object_mut().unwrap().retain(|key, _| key.starts_with("terraform.core.oam.dev/"));
    let mut copy = json!({"metadata": {"name": "copy", "labels": labels, "annotations": of_original("annotations")}, "spec": original["spec"]});
    // The copied pod stays pending, and so never ends.
    (copy["spec"]["nodeName"], copy["spec"]["schedulerName"]) = (Value::Null, json!("none"));
    s.api(PODS).create(copy).await;
    s.edit("c", json!({"variable": {"v": "new"}})).await;
    s.shows("c", "v", "new").await;
    assert!(s.api(PODS).get("copy").await["metadata"]["deletionTimestamp"].is_null());
    s.api(PODS).delete("copy").await;
    s.finish().await;
}

#[tokio::test]
async fn the_plugin_lists_more_outputs_than_status_has_room_for() {
    let s = Scenario::new("many-outputs").await;
    let hcl: String = (0..2000).map(|n| format!("output \"o{n:04}\" {{ value = {n} }}\n")).collect();
    let ready = s.create_ready("c", json!({"hcl": hcl})).await;
    assert!(ready["status"]["apply"]["outputsLeftOut"].as_u64() > Some(0));
    let tf = plugin::Plugin::new("-n many-outputs");
    assert_eq!(tf.ok("outputs c").await.lines().count(), 2001);
    assert_eq!(tf.ok("outputs c o1999").await.trim(), "1999");
    s.finish().await;
}
