//! The connection Secret.

use crate::support::*;

#[tokio::test]
async fn it_comes_back_without_a_run_and_keeps_others_labels() {
    let s = Scenario::new("restored").await;
    let other = s.beside("restored-elsewhere").await;
    for (name, target) in [("near", &s), ("far", &other)] {
        let ready = s
            .create_ready(name, json!({"hcl": ID, "writeConnectionSecretToRef": target.reference("out")}))
            .await;
        let secrets = target.api(SECRETS);
        let original = secrets.get("out").await;
        let is_restored = |secret: &Value| secret["data"] == original["data"];
        assert_eq!(
            (original.data("id").as_str(), &original["metadata"]["ownerReferences"]),
            (ready.output("id"), &Value::Null)
        );

        secrets.delete("out").await;
        secrets.until("out", "back", is_restored).await;
        secrets
            .patch(
                "out",
                json!({"metadata": {"labels": {"team": "a"}}, "stringData": {"id": "x", "extra": "y"}}),
            )
            .await;
        assert_eq!(secrets.until("out", "restored", is_restored).await["metadata"]["labels"]["team"], "a");
        assert_eq!(s.after_a_reconcile(name).await.runs(), 1);
    }
    s.finish().await;
    assert_eq!(other.api(SECRETS).get("out").await, Value::Null);
}

#[tokio::test]
async fn it_follows_the_outputs_and_the_spec() {
    let s = Scenario::new("follows").await;
    let secrets = s.api(SECRETS);
    s.create_ready(
        "c",
        json!({"hcl": ([ID, ECHO].concat()), "writeConnectionSecretToRef": s.reference("old")}),
    )
    .await;

    s.edit("c", json!({"hcl": ([ECHO, &s.cloud.slow("")].concat()), "variable": {"v": "new"}})).await;
    s.cloud.until_held(1).await;
    secrets.delete("old").await;
    secrets.until("old", "back during the run", Value::is_object).await;
    s.cloud.release();
    s.ready("c").await;
    assert_eq!(secrets.get("old").await.data("v"), "new");

    s.edit("c", json!({"writeConnectionSecretToRef": {"namespace": "follows-later", "name": "new"}})).await;
    assert_contains(s.reason("c", "ReferenceNotFound").await.message(), "follows-later");
    let later = s.beside("follows-later").await;
    assert_eq!(s.ready("c").await.runs(), 2);
    assert_eq!(
        (later.api(SECRETS).get("new").await.data("v").as_str(), secrets.get("old").await),
        ("new", Value::Null)
    );
    s.finish().await;
}

#[tokio::test]
async fn a_secret_that_is_not_ours_is_never_overwritten_or_deleted() {
    let s = Scenario::new("not-ours").await;
    let secrets = s.api(SECRETS);
    let theirs =
        secrets.create(json!({"metadata": {"name": "theirs"}, "stringData": {"id": "precious"}})).await;
    let spec = json!({"hcl": ID, "writeConnectionSecretToRef": s.reference("theirs")});
    for name in ["first", "second"] {
        s.create(name, spec.clone()).await;
        let conflict = s.reason(name, "SecretConflict").await;
        assert_eq!(conflict.condition("Stalled")["status"], "True");
        assert_eq!(conflict["status"]["apply"]["state"], "GeneratingTerraformOutputs");
    }
    s.delete_and_wait("second").await;
    assert_eq!(secrets.get("theirs").await, theirs);

    secrets.delete("theirs").await;
    let first = s.ready("first").await;
    s.create("third", spec).await;
    s.reason("third", "SecretConflict").await;
    s.delete_and_wait("third").await;
    assert_eq!((secrets.get("theirs").await.data("id").as_str(), first.runs()), (first.output("id"), 1));
    s.finish().await;
}

#[tokio::test]
async fn outputs_change_only_when_an_apply_succeeds() {
    let s = Scenario::new("half-applied").await;
    let s3 = s3::S3::start().await;
    let hcl = r#"
        variable "v" {}
        resource "terraform_data" "first" { input = var.v }
        resource "terraform_data" "second" {
          triggers_replace = terraform_data.first.output
          provisioner "local-exec" { command = "test ${var.v} != bad" }
        }
        output "v" { value = terraform_data.first.output }"#;
    let scenario = async |name: &str, backend: Value| {
        let spec = json!({"hcl": hcl, "variable": {"v": "good"}, "backend": backend, "writeConnectionSecretToRef": s.reference(name)});
        s.create_ready(name, spec).await;
        s.edit(name, json!({"variable": {"v": "bad"}})).await;
        assert_eq!(s.reason(name, "ApplyFailed").await.output("v"), "good");
        // A status that is wiped during a retry gets its outputs back when that run ends.
        s.after_a_reconcile(name).await;
        let shown =
            s.until(name, "showing outputs", |config| config["status"]["apply"]["outputs"].is_object()).await;
        assert_eq!(shown.output("v"), "good");
        s.api(SECRETS).delete(name).await;
        assert_eq!(s.api(SECRETS).until(name, "back", Value::is_object).await.data("v"), "good");
        s.edit(name, json!({"variable": {"v": "better"}})).await;
        s.api(SECRETS).until(name, "current", |secret| secret.data("v") == "better").await;
    };
    tokio::join!(scenario("own", json!({})), scenario("external", json!({"inline": s3.block("c")})));
    s.finish().await;
}
