//! Values from other objects, and the order of Configurations.

use crate::support::*;

fn from(name: &str, configuration: &str, output: &str) -> Value {
    json!({"name": name, "outputRef": {"name": configuration, "output": output}})
}

#[tokio::test]
async fn a_changed_value_gives_one_run_and_an_unchanged_one_none() {
    let s = Scenario::new("variables-from").await;
    let hcl = r#"
        variable "size" { type = number }
        variable "zones" { type = list(string) }
        variable "password" {}
        variable "extra" { default = "none" }
        output "v" { value = "${var.size + 1} ${var.zones[1]} ${var.extra}" }
        output "password" { value = var.password }"#;
    let sources = json!([
        {"configMapRef": {"name": "settings"}},
        {"name": "password", "secretKeyRef": {"name": "login", "key": "pw"}},
        {"name": "extra", "configMapKeyRef": {"name": "later", "key": "k", "optional": true}},
    ]);
    s.create(
        "c",
        json!({"hcl": hcl, "variablesFrom": sources, "writeConnectionSecretToRef": s.reference("out")}),
    )
    .await;
    s.says("c", "ReferenceNotFound", "ConfigMap settings").await;
    let settings =
        |size, unused| json!({"size": size, "zones": r#"["a", "b"]"#, "extra": "early", "unused": unused});
    s.put("ConfigMap", "settings", settings("1", "a")).await;
    s.put("Secret", "login", json!({"other": "a"})).await;
    s.says("c", "ReferenceNotFound", "has no key \"pw\"").await;
    s.put("Secret", "login", json!({"pw": "canary-one"})).await;
    let ready = s.shows("c", "v", "2 b early").await;
    assert_eq!(
        (ready.runs(), &ready["status"]["apply"]["outputs"]["password"]),
        (1, &json!({"sensitive": true}))
    );

    s.put("Secret", "login", json!({"pw": "canary-one", "other": "b"})).await;
    kubectl("label -n variables-from configmap settings a=b").await;
    assert_eq!(s.after_a_reconcile("c").await.runs(), 1);

    s.put("ConfigMap", "later", json!({"k": "later"})).await;
    assert_eq!(s.shows("c", "v", "2 b later").await.runs(), 2);
    s.put("Secret", "login", json!({"pw": "canary-two"})).await;
    s.api(SECRETS).until("out", "rotated", |secret| secret.data("password") == "canary-two").await;
    s.edit("c", json!({"variable": {"size": 10}})).await;
    assert_eq!(s.shows("c", "v", "11 b later").await.runs(), 4);
    s.put("ConfigMap", "settings", settings("overridden", "a")).await;
    assert_eq!(s.after_a_reconcile("c").await.runs(), 4);

    kubectl("delete -n variables-from configmap/settings secret/login").await;
    s.finish().await;
}

#[tokio::test]
async fn a_diamond_applies_its_last_member_once_per_change_and_is_destroyed_in_reverse() {
    let s = Scenario::new("diamond").await;
    let member = |name, hcl: &str, sources| json!({"hcl": hcl.to_owned() + "\n" + &s.cloud.mark(name), "variablesFrom": sources});
    let join = r#"
        variable "left" {}
        variable "right" {}
        variable "key" {}
        output "v" { value = "${var.left.items[0]} ${var.right.items[0]} ${var.left.big}" }
        output "key" { value = var.key }"#;
    let top = r#"
        variable "v" { default = "one" }
        output "v" { value = { items = [var.v], big = 9007199254740993 } }
        output "key" {
          value     = "canary-key"
          sensitive = true
        }"#;
    s.create(
        "last",
        member(
            "last",
            join,
            json!([from("left", "left", "v"), from("right", "right", "v"), from("key", "top", "key")]),
        ),
    )
    .await;
    s.says("last", "DependencyNotReady", "Configuration left does not exist").await;
    s.create("left", member("left", ECHO, json!([from("v", "top", "v")]))).await;
    s.create("right", member("right", ECHO, json!([from("v", "top", "v")]))).await;
    s.create("top", member("top", top, json!([]))).await;
    let ready = s.shows("last", "v", "one one 9007199254740993").await;
    assert_eq!((ready.runs(), &ready["status"]["apply"]["outputs"]["key"]), (1, &json!({"sensitive": true})));

    s.edit("top", json!({"variable": {"v": "two"}})).await;
    assert_eq!(s.shows("last", "v", "two two 9007199254740993").await.runs(), 2);

    s.reconcile("top").await;
    assert_eq!(s.ready("top").await.runs(), 3);
    assert_eq!((s.after_a_reconcile("left").await.runs(), s.after_a_reconcile("last").await.runs()), (2, 2));

    for name in ["top", "left", "right"] {
        s.delete(name).await;
        s.says(name, "DependencyNotReady", "depend on it: last").await;
    }
    s.delete("last").await;
    s.gone("top").await;
    let mut order: Vec<_> = s
        .witness
        .history()
        .into_iter()
        .filter(|version| version.reason() == "Destroying")
        .map(|version| version.name().to_owned())
        .collect();
    order.dedup();
    assert_eq!((&*order[0], &*order[order.len() - 1]), ("last", "top"));
    assert!(["top", "left", "right", "last"].iter().all(|name| s.cloud.life_of(name) == (1, 1)));
    s.finish().await;
}

#[tokio::test]
async fn a_cycle_and_a_missing_output_are_named() {
    let s = Scenario::new("cycle").await;
    s.create("a", json!({"hcl": ECHO, "dependsOn": [{"name": "b"}]})).await;
    s.create("b", json!({"hcl": ECHO, "variablesFrom": [from("v", "a", "typo")]})).await;
    s.says("a", "DependencyCycle", "a → b → a").await;
    s.says("b", "DependencyCycle", "b → a → b").await;

    s.edit("a", json!({"dependsOn": null})).await;
    s.says("b", "DependencyNotReady", "has no output \"typo\". It has planted_with_v, v.").await;
    s.edit("a", json!({"dependsOn": [{"name": "b"}]})).await;
    s.finish().await;
}

#[tokio::test]
async fn the_wired_example_is_applied_and_deleted_as_a_folder() {
    let s = Scenario::new("wired").await;
    kubectl("apply -n wired -f examples/wired").await;
    let app = s.ready("app").await;
    assert_eq!((app.runs(), app.output("endpoint")), (1, "10.20.1.10:5432"));
    assert_eq!(app["status"]["apply"]["outputs"]["url"], json!({"sensitive": true}));
    kubectl("delete -n wired -f examples/wired --timeout=2m").await;
    s.finish().await;
}

#[tokio::test]
async fn a_destroy_that_is_mended_gets_the_outputs_of_a_dependency_that_waits_for_it() {
    let s = Scenario::new("mended").await;
    s.create_ready("a", json!({"hcl": ID})).await;
    let broken = r#"resource "terraform_data" "t" {
        depends_on = [terraform_data.db]
        provisioner "local-exec" { command = "exit 1" }
    }"#;
    let hcl = ECHO.to_owned() + &s.cloud.mark("db");
    s.create("b", json!({"hcl": hcl.replace("/destroy/db", "/destroy/no; exit 1") + broken, "variablesFrom": [from("v", "a", "id")]})).await;
    s.reason("b", "ApplyFailed").await;
    s.delete("a").await;
    s.delete("b").await;
    s.reason("b", "DestroyFailed").await;
    s.edit("b", json!({"hcl": hcl})).await;
    s.gone("a").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn a_null_output_is_passed_an_optional_one_may_be_absent_and_their_source_waits_to_go() {
    let s = Scenario::new("null-output").await;
    s.create("source", json!({"hcl": "output \"none\" { value = one([]) }"})).await;
    let hcl = r#"
        variable "a" { default = "unset" }
        variable "b" { default = "unset" }
        output "v" { value = jsonencode([var.a, var.b]) }"#;
    let mut optional = from("b", "source", "later");
    s.create("c", json!({"hcl": hcl, "variablesFrom": [from("a", "source", "none"), optional]})).await;
    s.says("c", "DependencyNotReady", "has no output \"later\"").await;
    optional["outputRef"]["optional"] = json!(true);
    s.edit("c", json!({"variablesFrom": [from("a", "source", "none"), optional]})).await;
    s.shows("c", "v", r#"[null,"unset"]"#).await;

    s.edit("source", json!({"hcl": "output \"none\" { value = null }\noutput \"later\" { value = 1 }"}))
        .await;
    assert_eq!(s.shows("c", "v", "[null,1]").await.runs(), 2);
    assert!(s.witness.since_ready("c").iter().all(|version| version.reason() != "DependencyNotReady"));
    s.delete("source").await;
    s.says("source", "DependencyNotReady", "depend on it: c").await;
    s.finish().await;
}
