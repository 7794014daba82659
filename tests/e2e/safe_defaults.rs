//! What a tenant with `edit` cannot do, and what does not go wrong, with the chart's default values.

use crate::support::api::{APPROVALS, NAMESPACES, ROLES};
use crate::support::cluster::try_run;
use crate::support::plugin::Plugin;
use crate::support::tenant::Tenant;
use crate::support::*;

const PREFIX: &str = "terraform.core.oam.dev";

impl Tenant {
    async fn try_patch(&self, s: &Scenario, name: &str, patch: &Value) -> Result<String, String> {
        let line = format!(
            "kubectl patch conf/{name} -n {} --as {} --dry-run=server --type merge --patch-file /dev/stdin",
            s.namespace, self.user
        );
        try_run(&line, &patch.to_string()).await
    }
}

fn annotation(key: &str, value: Value) -> Value {
    json!({"metadata": {"annotations": {format!("{PREFIX}/{key}"): value}}})
}

#[tokio::test]
async fn only_an_approver_gives_an_approval_or_removes_the_need_for_one() {
    let s = Scenario::new("approving").await;
    let editor = Tenant::new(&s, "edit").await;
    let admin = Tenant::new(&s, "admin").await;
    let pull_requests = json!({"forge": "gitea", "secretRef": {"name": "forge"}, "approveOnMerge": true});
    s.create("spec", json!({"requireApproval": "Always"})).await;
    s.create(
        "annotated",
        json!({"suspend": true, "remote": "https://a/b", "git": {"pullRequests": pull_requests}}),
    )
    .await;
    s.annotate("annotated", "require-approval", " destructive").await;

    for (name, patch) in [
        ("spec", annotation("approve", json!("id"))),
        ("spec", json!({"spec": {"requireApproval": null}})),
        ("spec", json!({"spec": {"requireApproval": "Destructive"}})),
        ("spec", json!({"spec": {"git": {"pullRequests": pull_requests}}})),
        ("annotated", annotation("require-approval", Value::Null)),
        ("annotated", annotation("require-approval", json!("Never"))),
        ("annotated", annotation("require-approval", json!("unreadable"))),
        ("annotated", json!({"spec": {"remote": "https://mine/b"}})),
    ] {
        let refusal = editor.try_patch(&s, name, &patch).await.expect_err(&patch.to_string());
        assert_contains(&refusal, "needs the right to approve");
        admin.try_patch(&s, name, &patch).await.unwrap();
    }
    for patch in [json!({"spec": {"requireApproval": "Always"}}), json!({"spec": {"path": "other"}})] {
        editor.try_patch(&s, "annotated", &patch).await.unwrap();
    }
    s.finish().await;
}

#[tokio::test]
async fn a_provider_in_default_needs_the_verb_use_or_its_own_offer() {
    let s = Scenario::new("unoffered").await;
    let editor = Tenant::new(&s, "edit").await;
    let providers = s.api_in(PROVIDERS, "default");
    let provider = json!({
        "apiVersion": format!("{PREFIX}/v1beta1"), "kind": "Provider", "metadata": {"name": "unoffered"},
        "spec": {"provider": "custom", "credentials": {"source": "None"}},
    });
    let spec = json!({"hcl": ECHO, "providerRef": {"name": "unoffered"}});
    let manifest = s.manifest("new", spec.clone());
    let words = "needs the right to use providers/unoffered in namespace default, unless";
    assert_contains(&editor.try_out(&manifest).await.unwrap_err(), words);
    providers.create(provider.clone()).await;
    s.create_ready("applied", spec.clone()).await;
    assert_contains(&editor.try_out(&manifest).await.unwrap_err(), words);
    assert_contains(
        &editor.try_patch(&s, "applied", &json!({"spec": {"hcl": ID}})).await.unwrap_err(),
        words,
    );
    editor.try_patch(&s, "applied", &json!({"spec": {"deleteResource": false}})).await.unwrap();

    providers.patch("unoffered", json!({"spec": {"allowedNamespaces": {}}})).await;
    until("the offer to count", async || editor.try_out(&manifest).await).await;
    providers.patch("unoffered", json!({"spec": {"allowedNamespaces": null}})).await;
    until_true("the offer to end", async || editor.try_out(&manifest).await.is_err()).await;
    assert!(!json!(s.api_in(ROLES, "default").list().await).to_string().contains("unoffered"));

    // The name alone could now mean either Provider.
    s.api(PROVIDERS).create(provider).await;
    s.create("either", spec).await;
    s.says("either", "InvalidSpec", "Provider unoffered/unoffered or Provider default/unoffered").await;
    assert_eq!(s.after_a_reconcile("applied").await.reason(), "Applied");

    providers.delete("unoffered").await;
    kubectl(&format!("delete conf/applied -n unoffered --as {} --timeout=2m", editor.user)).await;
    s.finish().await;
}

#[tokio::test]
async fn a_value_from_a_secret_needs_its_authors_right_and_the_outputs_stay_in_the_namespace() {
    let s = Scenario::new("value-from").await;
    let editor = Tenant::new(&s, "edit").await;
    let author = Tenant::new(&s, "terraform-controller-edit").await;
    s.put("Secret", "token", json!({"k": "canary-token"})).await;
    let mut spec = json!({"hcl": ECHO, "JobEnv": {"TF_VAR_v": {"valueFrom": {"secretKeyRef": {"name": "token", "key": "k"}}}}});
    let refusal = author.try_out(&s.manifest("c", spec.clone())).await.unwrap_err();
    assert_contains(&refusal, "valueFrom in spec.JobEnv needs the right to get secrets");

    spec["writeConnectionSecretToRef"] = json!({"name": "value-from"});
    editor.apply(&s.manifest("c", spec)).await.unwrap();
    assert_eq!(s.ready("c").await["status"]["apply"]["outputs"]["v"], json!({"sensitive": true}));
    assert_eq!(s.api(SECRETS).get("value-from").await.data("v"), "canary-token");
    assert_eq!(s.api_in(SECRETS, "default").get("value-from").await, Value::Null);
    s.finish().await;
}

#[tokio::test]
async fn a_rejection_is_reported_as_it_has_counted() {
    let s = Scenario::new("answers").await;
    let tf = Plugin::new("-n answers");
    s.create("c", json!({"hcl": s.cloud.slow_module(), "requireApproval": "Always"})).await;
    let id = s.awaiting_approval("c").await.plan()["id"].clone();

    // The approved run has no pod yet, and so cannot have begun.
    kubectl("create quota no-pods -n answers --hard pods=0").await;
    tf.ok("approve c --yes").await;
    s.until("c", "starting", |config| config.runs() == 2).await;
    assert_contains(&tf.ok("reject c --yes").await, "Rejected plan");
    assert_eq!(s.reason("c", "Rejected").await.plan()["decision"], "Rejected");
    kubectl("delete quota no-pods -n answers").await;

    s.reconcile("c").await;
    assert_eq!(s.awaiting_approval("c").await.plan()["id"], id);
    tf.ok("approve c --yes").await;
    s.cloud.until_held(1).await;
    tf.fails("reject c --yes", 1, "too late").await;
    s.cloud.release();
    s.ready("c").await;
    let runs = tf.json("runs c").await;
    let decisions = |index: usize| {
        Vec::from_iter(runs["items"][index]["reviews"].items().iter().map(|review| review["decision"].text()))
    };
    assert_eq!((decisions(0), decisions(2)), (vec!["Approved", "RejectedTooLate"], vec!["Rejected"]));
    assert_eq!(s.api(APPROVALS).list().await, [Value::Null; 0]);
    s.edit("c", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn nothing_is_made_again_after_the_controllers_secrets_were_rolled_back() {
    let s = Scenario::new("rolled-back").await;
    let tf = Plugin::new("-n rolled-back");
    s.create_ready("c", json!({"hcl": ECHO})).await;
    let earlier = [s.secrets_named("tfstate-").await, s.secrets_named("tf-ledger-").await].concat();
    s.edit("c", json!({"hcl": ([ECHO, &s.cloud.mark("db")].concat())})).await;
    s.ready("c").await;
    std::fs::write(tf.file("latest"), tf.ok("state pull c").await).unwrap();

    for secret in &earlier {
        s.api_in(SECRETS, HOME).patch(secret.name(), json!({"data": secret["data"]})).await;
    }
    let stopped = s.says("c", "StateConflict", "rolled back to before run 2").await;
    assert_eq!((stopped.runs(), stopped["status"]["runs"][0]["result"].text()), (2, "Succeeded"));
    tf.ok("state push c latest --yes").await;
    assert_eq!((s.ready("c").await.runs(), s.cloud.life_of("db")), (3, (1, 0)));
    s.finish().await;
}

#[tokio::test]
async fn a_namespace_that_is_made_again_gets_a_kept_state_only_from_an_administrator() {
    let s = Scenario::new("inherited").await;
    let id = s.create_ready("c", json!({"hcl": ID, "deleteResource": false})).await.output("id").to_owned();
    kubectl("delete namespace inherited --timeout=2m").await;
    s.api_in(NAMESPACES, "").create(json!({"metadata": {"name": "inherited"}})).await;
    let mut ledger = String::new();
    let packed = decode(&s.secrets_named("tf-ledger-").await[0]["data"]["ledger"]);
    std::io::Read::read_to_string(&mut flate2::read::GzDecoder::new(&packed[..]), &mut ledger).unwrap();
    assert!(!ledger.contains("canary"), "{ledger}");

    let tenant = Tenant::new(&s, "admin").await;
    tenant.apply(&s.manifest("c", json!({"hcl": ID}))).await.unwrap();
    let refused = s.says("c", "StateConflict", "An earlier namespace of this name").await;
    assert_eq!((refused.runs(), &refused["status"]["apply"]["outputs"]), (0, &Value::Null));

    let command = refused.message().split('`').nth(1).unwrap();
    let shell = Plugin::new("");
    assert_contains(
        &shell.in_shell(&format!("{command} --as {}", tenant.user), "").await.err,
        "in all namespaces",
    );
    shell.in_shell(command, "").await.assert_succeeded();
    assert_eq!(s.ready("c").await.output("id"), id);
    s.finish().await;
}
