//! `plan --fresh` and `diff`.

use crate::support::api::PREVIEWS;
use crate::support::plugin::{Plugin, as_tenant};
use crate::support::tenant::{PODS_TOKEN, Tenant, call};
use crate::support::*;

#[tokio::test]
async fn a_diff_plans_against_the_real_state_with_its_authors_rights_and_cannot_write() {
    let s = Scenario::new("diff").await;
    let tf = as_tenant(&s, "edit").await;
    let hcl = [ID, ECHO, r#"resource "terraform_data" "a" { input = var.v }"#].concat();
    let before = s.create_ready("c", json!({"hcl": hcl, "variable": {"v": "one"}})).await;
    let state = s.state("c").await;
    assert_eq!(tf.ok("plan c --fresh").await, "No changes.\n");

    s.put("ConfigMap", "values", json!({"v": "edited"})).await;
    let write = |tf: &Plugin, spec: Value| {
        std::fs::write(tf.file("c.json"), s.manifest("c", spec).to_string()).unwrap()
    };
    write(&tf, json!({"hcl": hcl, "variablesFrom": [{"configMapRef": {"name": "values"}}]}));
    let diff = &tf.json("diff -f c.json").await["items"][0];
    assert_contains(diff["text"].text(), r#""one" -> "edited""#);
    assert_eq!(
        (&diff["summary"]["add"], &diff["summary"]["change"], &diff["hasChanges"]),
        (&json!(0), &json!(1), &json!(true))
    );
    assert_contains(&tf.ok("plan c").await, "will be created");

    for (spec, code, words) in [
        (
            json!({"hcl": hcl, "variablesFrom": [{"secretRef": {"name": "absent"}}]}),
            1,
            "ReferenceNotFound: Secret absent",
        ),
        (json!({"hcl": hcl, "varible": {}}), 1, "varible"),
        (
            json!({"hcl": "output \"a\" { value = var.absent }"}),
            1,
            "PlanFailed: Reference to undeclared input variable",
        ),
        (
            json!({"hcl": hcl, "gitCredentialsSecretReference": {"namespace": HOME, "name": "a"}}),
            4,
            "needs the right to get secrets/a",
        ),
    ] {
        write(&tf, spec);
        tf.fails("diff -f c.json", code, words).await;
    }

    // This tenant may create Previews, but may not edit Configurations.
    let onlooker = Tenant::new(&s, "view").await;
    kubectl("create role previews -n diff --verb=create,get,delete --resource=previews").await;
    kubectl(&format!("create rolebinding previews -n diff --role=previews --user={}", onlooker.user)).await;
    let preview = |spec| json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Preview", "metadata": s.reference("p"), "spec": spec});
    until("the role to count", async || onlooker.try_out(&preview(json!({"configuration": "c"}))).await)
        .await;
    let edit =
        preview(json!({"configuration": "c", "configurationSpec": {"hcl": "", "inlineCredentials": true}}));
    assert_contains(&onlooker.try_out(&edit).await.unwrap_err(), "needs the right to patch configurations/c");

    let slow = format!(
        "data \"terraform_remote_state\" \"slow\" {{\nbackend = \"http\"\nconfig = {{ address = \"{}/gate/slow\" }}\n}}",
        s.cloud.url
    );
    s.api(PREVIEWS)
        .create(preview(
            json!({"configuration": "c", "configurationSpec": {"hcl": slow, "inlineCredentials": true}}),
        ))
        .await;
    s.cloud.until_held(1).await;
    let pod = s.running_pod().await;
    let secret = s.state_of(&before).1;
    let stored = format!("/api/v1/namespaces/{HOME}/secrets/{secret}");
    let lock = format!("/apis/coordination.k8s.io/v1/namespaces/{HOME}/leases/lock-{secret}");
    for (method, path, code) in [("GET", &stored, "200"), ("PATCH", &stored, "403"), ("PATCH", &lock, "403")]
    {
        assert_eq!(call(&pod, PODS_TOKEN, method, path, &json!({})).await, code, "{method} {path}");
    }
    let unchanged = s.after_a_reconcile("c").await;
    assert_eq!(
        (&unchanged["spec"], unchanged.plan(), s.state("c").await),
        (&before["spec"], before.plan(), state)
    );
    assert!(s.witness.since_ready("c").iter().all(|version| ["Applied", ""].contains(&version.reason())));

    // The Preview's run is still held at the gate, and an edit does not wait for that run.
    s.edit("c", json!({"variable": {"v": "two"}})).await;
    s.shows("c", "v", "two").await;
    s.api(PREVIEWS).delete("p").await;
    assert_eq!(s.api(PREVIEWS).list().await, [Value::Null; 0]);
    s.finish().await;
}
