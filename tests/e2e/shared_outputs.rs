//! Outputs that cross namespaces, and connection Secrets in the form that their readers need.

use crate::support::*;

const TWO: &str = r#"
variable "v" { default = "one" }
output "public" { value = var.v }
output "private" {
  value     = "canary-private"
  sensitive = true
}
output "nothing" { value = null }
"#;

#[tokio::test]
async fn another_namespace_reads_only_what_is_shared_and_only_for_as_long_as_it_is() {
    let producer = Scenario::new("share-from").await;
    let s = producer.beside("share-to").await;
    let wire = |output: &str| json!([{"name": "v", "outputRef": {"namespace": "share-from", "name": "p", "output": output, "optional": true}}]);
    let share = json!({"shareOutputs": [{"outputs": ["public"], "namespaceSelector": {"matchLabels": {"may-read": "p"}}}]});
    producer.create_ready("p", json!({"hcl": TWO, "shareOutputs": share["shareOutputs"]})).await;
    let withheld = "share-from/p does not exist, or its spec.shareOutputs does not offer";
    s.create("c", json!({"hcl": ([ECHO, &s.cloud.mark("c")].concat()), "variablesFrom": wire("public")}))
        .await;
    s.create("greedy", json!({"hcl": ECHO, "variablesFrom": wire("private")})).await;
    s.create(
        "after",
        json!({"hcl": ECHO, "dependsOn": [{"name": "c"}, {"namespace": "share-from", "name": "p"}]}),
    )
    .await;
    s.says("c", "DependencyNotReady", withheld).await;

    kubectl("label namespace share-to may-read=p").await;
    s.shows("c", "v", "one").await;
    s.ready("after").await;
    assert_contains(s.after_a_reconcile("greedy").await.message(), withheld);
    producer.edit("p", json!({"variable": {"v": "two"}})).await;
    let runs = s.shows("c", "v", "two").await.runs();

    producer.edit("p", json!({"shareOutputs": null, "variable": {"v": "three"}})).await;
    producer.shows("p", "public", "three").await;
    let held = s.says("c", "Applied", withheld).await;
    assert_eq!((held.runs(), held.output("v")), (runs, "two"));
    s.delete_and_wait("after").await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("c"), (1, 1));

    producer.edit("p", share).await;
    producer.delete("p").await;
    producer
        .says(
            "p",
            "DependencyNotReady",
            "share-to/greedy. Delete them, or remove their references. Those of other namespaces count until",
        )
        .await;
    producer.edit("p", json!({"shareOutputs": null})).await;
    producer.gone("p").await;
    s.finish().await;
    producer.finish().await;
}

#[tokio::test]
async fn the_connection_secret_has_the_keys_labels_annotations_and_type_that_the_spec_gives() {
    let s = Scenario::new("connection-shape").await;
    let secrets = s.api(SECRETS);
    let edit = async |change: Value| s.edit("c", json!({"writeConnectionSecretToRef": change})).await;
    let keys = json!([{"output": "private", "key": "password"}, {"output": "public"}, {"output": "nothing"}]);
    let reference = json!({"namespace": s.namespace, "name": "out", "keys": keys, "labels": {"a": "1", "b": "2"}, "annotations": {"c": "3"}});
    s.create_ready("c", json!({"hcl": TWO, "writeConnectionSecretToRef": reference})).await;
    let first = secrets.get("out").await;
    assert_eq!(first["data"].as_object().unwrap().keys().collect::<Vec<_>>(), ["password", "public"]);
    assert_eq!(
        (first.data("password"), first["metadata"]["annotations"]["c"].text()),
        ("canary-private".into(), "3")
    );

    let tf = plugin::Plugin::new(&format!("-n {}", s.namespace));
    assert_eq!(tf.ok("outputs c private --show-sensitive").await, "canary-private");

    secrets.patch("out", json!({"metadata": {"labels": {"theirs": "kept", "a": "edited"}}})).await;
    edit(json!({"labels": {"b": null}, "annotations": null})).await;
    let is_relabelled = |secret: &Value| {
        secret["metadata"]["labels"]["b"].is_null() && secret["metadata"]["labels"]["a"] == "1"
    };
    let second = secrets.until("out", "relabelled", is_relabelled).await;
    assert_eq!(
        (second["metadata"]["labels"]["theirs"].text(), &second["metadata"]["annotations"]),
        ("kept", &Value::Null)
    );

    edit(json!({"type": "kubernetes.io/tls"})).await;
    s.says("c", "SecretConflict", "tls.crt").await;
    edit(json!({"type": null, "keys": [{"output": "pubic"}]})).await;
    s.says("c", "InvalidSpec", "which the module does not have").await;
    assert_eq!(secrets.get("out").await, second);

    edit(json!({"type": "kubernetes.io/basic-auth", "keys": keys})).await;
    assert_eq!(s.ready("c").await.runs(), 1);
    let third = secrets.get("out").await;
    assert_eq!((third["type"].text(), &third["data"]), ("kubernetes.io/basic-auth", &first["data"]));
    s.finish().await;
}
