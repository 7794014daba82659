//! Who may approve, and what the history says of an approval.

use crate::support::api::APPROVALS;
use crate::support::cluster::{helm_install, try_run};
use crate::support::plugin::{Plugin, squeezed};
use crate::support::tenant::Tenant;
use crate::support::*;

/// A ServiceAccount with one binding, and the plugin with that ServiceAccount's token.
async fn person(name: &str, role: &str) -> (Tenant, Plugin) {
    kubectl(&format!("create serviceaccount {name} -n reviews")).await;
    kubectl(&format!("create rolebinding {name} -n reviews {role} --serviceaccount reviews:{name}")).await;
    let user = format!("system:serviceaccount:reviews:{name}");
    let can = format!("kubectl auth can-i list configurations -n reviews --as {user}");
    until("the role to count", async || try_run(&can, "").await).await;

    let tf = Plugin::new("-n reviews --kubeconfig own");
    let mut config: Value = serde_json::from_str(&kubectl("config view --raw -o json").await).unwrap();
    config["users"][0]["user"] =
        json!({"token": kubectl(&format!("create token {name} -n reviews")).await.trim()});
    std::fs::write(tf.file("own"), config.to_string()).unwrap();
    (Tenant { user }, tf)
}

#[tokio::test]
async fn approving_editing_and_reading_plans_are_three_rights_and_the_history_says_who_approved() {
    let values = "--set rbac.reviewerRoles=true,runHistoryLimit=4";
    let s = Scenario::alone_with("reviews", values).await;
    let (author, as_author) = person("author", "--clusterrole edit").await;
    let (approver, as_approver) = person("approver", "--clusterrole terraform-controller-approve").await;
    s.put("Secret", "other", json!({"a": "b"})).await;
    let manifest =
        |v: &str| s.manifest("c", json!({"hcl": ECHO, "variable": {"v": v}, "requireApproval": "Always"}));
    author.apply(&manifest("one")).await.unwrap();
    let id = s.awaiting_approval("c").await.plan()["id"].clone();

    let (reviewer, as_reviewer) = person("reviewer", "--role terraform-controller-review").await;
    assert_contains(&as_reviewer.ok("plan c").await, "\"one\"");
    assert_contains(&as_reviewer.ok("logs c --run 1").await, "== plan");
    try_run(&format!("kubectl get secret other -n reviews --as {}", reviewer.user), "").await.unwrap_err();
    as_reviewer.fails("approve c --yes", 4, "approvals").await;
    as_author.fails("approve c --yes", 4, "approvals").await;
    approver.apply(&manifest("theirs")).await.unwrap_err();

    let approval = |name: &str, groups: &[&str], configuration: &str| {
        let spec = json!({"configuration": configuration, "plan": id, "approver": name, "groups": groups});
        json!({"apiVersion": "terraform.core.oam.dev/v1beta2", "kind": "Approval", "metadata": s.reference("a"), "spec": spec})
    };
    kubectl("create role approvals -n reviews --verb=create,get --resource=approvals").await;
    kubectl("create rolebinding approvals -n reviews --role approvals --serviceaccount reviews:author").await;
    for (who, manifest, words) in [
        (&approver, approval(&author.user, &[], "c"), "must be your own name"),
        (&approver, approval(&approver.user, &["dba"], "c"), "groups that you are in"),
        (&author, approval(&author.user, &[], "c"), "needs the right to approve configurations/c"),
    ] {
        let refusal = async || {
            who.try_out(&manifest).await.err().filter(|error| error.contains(words)).ok_or_else(String::new)
        };
        until(words, refusal).await;
    }
    approver.apply(&approval(&approver.user, &[], "another")).await.unwrap();
    let change = s.api(APPROVALS).send("PATCH", "/a", &json!({"spec": {"configuration": "c"}})).await;
    assert_contains(&change.unwrap_err().to_string(), "cannot be changed");
    s.api(APPROVALS).delete("a").await;

    as_approver.ok("reject c --yes -m 'Not on a Friday'").await;
    s.says("c", "Rejected", "by system:serviceaccount:reviews:approver: \"Not on a Friday\"").await;
    author.apply(&manifest("two")).await.unwrap();
    s.awaiting_approval("c").await;
    as_approver.ok("approve c --yes --wait --comment Fine").await;
    let runs = as_reviewer.json("runs c").await;
    let review = &runs["items"][0]["reviews"][0];
    let shown = ["approver", "identity", "decision", "comment"].map(|field| review[field].text());
    assert_eq!(shown, [&*approver.user, "Proven", "Approved", "Fine"]);
    assert!(review["groups"].items().contains(&json!("system:serviceaccounts:reviews")));
    assert_eq!(runs["items"][2]["reviews"][0]["decision"], "Rejected");
    assert_eq!(s.api(APPROVALS).list().await, [Value::Null; 0]);

    helm_install(&format!("--wait {values},admissionPolicies.warnOnly=true")).await;
    author.apply(&manifest("three")).await.unwrap();
    let mut forged = approval("the boss", &[], "c");
    forged["spec"]["plan"] = s.awaiting_approval("c").await.plan()["id"].clone();
    until("only a warning", async || author.apply(&forged).await).await;
    s.shows("c", "v", "three").await;
    author.apply(&manifest("four")).await.unwrap();
    s.approve("c").await;
    s.shows("c", "v", "four").await;
    let table = squeezed(&as_reviewer.ok("runs c").await);
    assert!(table.contains("the boss (unproven)") && table.contains("anonymous"), "{table}");
    assert_eq!(as_reviewer.json("runs c").await["items"].items().len(), 4);

    s.delete_and_wait("c").await;
    let role = s.api(api::ROLES);
    role.until("terraform-controller-review", "without Secrets", |object| {
        !object.to_string().contains("secrets")
    })
    .await;
    s.finish().await;
}
